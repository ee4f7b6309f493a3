/* Fiber-local storage. A key is an index and a serial number, so a deleted key matches no value. */
#include <string.h>

#include "xtc/base/fork.h"
#include "xtc/mem/block.h"
#include "xtc/sched/fiber.h"
#include "xtc/sched/locals.h"

typedef void (*fls_destructor_fn)(void *value);

static struct {
    xtc__spinlock_t lock; /* protects the rest */
    uint64_t n_made;
    struct {
        xtc_fls_key_t key; /* may also be read atomically without the lock; 0 when free */
        fls_destructor_fn destructor;
    } entries[XTC_FLS_KEYS_MAX];
} fls_keys;

static void fls_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&fls_keys.lock, XTC__RANK_LEAF);
    } else {
        xtc__spin_unlock(&fls_keys.lock, XTC__RANK_LEAF);
    }
}

static void fls_lock(void) {
    xtc__fork_register(XTC__FORK_FLS_KEYS, fls_fork);
    xtc__spin_lock(&fls_keys.lock, XTC__RANK_LEAF);
}

static uint32_t fls_index(xtc_fls_key_t key) {
    return (uint32_t)(key % XTC_FLS_KEYS_MAX);
}

static bool fls_is_live(xtc_fls_key_t key) {
    return key != 0 && XTC_LOAD(&fls_keys.entries[fls_index(key)].key, RELAXED) == key;
}

int xtc_fls_key_create(xtc_fls_key_t *out, void (*destructor)(void *value)) {
    uint32_t index = 0;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    fls_lock();
    while (index < XTC_FLS_KEYS_MAX && fls_keys.entries[index].key != 0) {
        index++;
    }
    if (index < XTC_FLS_KEYS_MAX) {
        *out = ++fls_keys.n_made * XTC_FLS_KEYS_MAX + index;
        fls_keys.entries[index].destructor = destructor;
        XTC_STORE(&fls_keys.entries[index].key, *out, RELAXED);
    }
    xtc__spin_unlock(&fls_keys.lock, XTC__RANK_LEAF);
    if (index == XTC_FLS_KEYS_MAX) {
        return xtc__fail_with(XTC_E_RESOURCE, __func__, "all %" PRIu64 " keys are in use",
                              XTC_FLS_KEYS_MAX, 0);
    }
    return XTC_OK;
}

int xtc_fls_key_delete(xtc_fls_key_t key) {
    bool live;

    fls_lock();
    live = fls_is_live(key);
    if (live) {
        XTC_STORE(&fls_keys.entries[fls_index(key)].key, 0, RELAXED);
    }
    xtc__spin_unlock(&fls_keys.lock, XTC__RANK_LEAF);
    return live ? XTC_OK : xtc__fail(XTC_E_INVAL, __func__, "there is no such key");
}

/*
 * Returns the running fiber, or NULL. Unlike xtc__current_fiber(), it accepts a fiber that has no
 * stack, so that the hooks of one that could not get a stack still reach its values.
 */
static struct xtc__task *fls_owner(void) {
    struct xtc__task *task = xtc__current();

    return task != NULL && task->kind != XTC__TASK_STACKLESS ? task : NULL;
}

static bool fls_grow(const char *call, struct xtc__locals *locals, uint32_t index) {
    uint32_t count = index >= 2 * locals->n_values ? index + 1 : 2 * locals->n_values;
    struct xtc__fls_value *values = xtc__alloc(call, count * sizeof *values);

    if (values == NULL) {
        return false;
    }
    memset(values, 0, count * sizeof *values);
    if (locals->values != NULL) {
        memcpy(values, locals->values, locals->n_values * sizeof *values);
    }
    xtc_free(locals->values);
    locals->values = values;
    locals->n_values = count;
    return true;
}

int xtc_fls_set(xtc_fls_key_t key, void *value) {
    struct xtc__task *task = fls_owner();
    uint32_t index = fls_index(key);
    struct xtc__locals *locals;

    if (task == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is not a fiber");
    }
    if (!fls_is_live(key)) {
        return xtc__fail(XTC_E_INVAL, __func__, "there is no such key");
    }
    locals = xtc__locals_of(__func__, task);
    if (locals == NULL || (index >= locals->n_values && !fls_grow(__func__, locals, index))) {
        return XTC_E_NOMEM;
    }
    locals->values[index] = (struct xtc__fls_value){key, value};
    return XTC_OK;
}

void *xtc_fls_get(xtc_fls_key_t key) {
    const struct xtc__task *task = fls_owner();
    const struct xtc__locals *locals = task != NULL ? task->locals : NULL;
    uint32_t index = fls_index(key);

    if (locals == NULL || index >= locals->n_values || locals->values[index].key != key ||
        !fls_is_live(key)) {
        return NULL;
    }
    return locals->values[index].value;
}

static fls_destructor_fn fls_destructor(xtc_fls_key_t key) {
    fls_destructor_fn destructor;

    fls_lock();
    destructor = fls_is_live(key) ? fls_keys.entries[fls_index(key)].destructor : NULL;
    xtc__spin_unlock(&fls_keys.lock, XTC__RANK_LEAF);
    return destructor;
}

bool xtc__fls_has_destructor(xtc_fls_key_t key) {
    return fls_destructor(key) != NULL;
}

bool xtc__fls_destroy_values(struct xtc__locals *locals) {
    bool any = false;

    /* A destructor may set values, and so move the array. */
    for (uint32_t index = 0; index < locals->n_values; index++) {
        struct xtc__fls_value held = locals->values[index];
        fls_destructor_fn destructor = held.value != NULL ? fls_destructor(held.key) : NULL;

        if (destructor != NULL) {
            locals->values[index].value = NULL;
            destructor(held.value);
            any = true;
        }
    }
    return any;
}
