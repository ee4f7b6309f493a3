#include "tools/xtc/views/target.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/output.h"
#include "tools/xtc/views/memory.h"

struct code {
    struct module module;
    bool has_tried;
    struct object *object;
};

struct known {
    struct place *places;
    size_t count;
};

static struct code *code_at(const struct target *target, uint64_t address) {
    for (size_t i = target->n_code; i-- > 0;) {
        if (address >= target->code[i].module.start && address < target->code[i].module.end) {
            return &target->code[i];
        }
    }
    return NULL;
}

bool target_is_code(const struct target *target, uint64_t address) {
    return code_at(target, address) != NULL;
}

static int add_code(const struct module *module, void *user) {
    struct target *target = user;
    const struct code *old = code_at(target, module->start);

    if (old == NULL || old->module.start != module->start ||
        strcmp(old->module.path, module->path) != 0) {
        target->code = with_room(target->code, target->n_code, sizeof *target->code);
        target->code[target->n_code] = (struct code){.module = *module};
        target->code[target->n_code++].module.path = must(strdup(module->path));
        index_free(&target->by_address);
    }
    return EXIT_OK;
}

/* A program that has run out of descriptors cannot list its code, but can still be inspected. */
int target_list_code(struct target *target) {
    int code = client_modules(target->client, add_code, target);

    return code == EXIT_FAILED ? EXIT_OK : code;
}

int target_open(struct target *target, const char *name) {
    int code;

    *target = (struct target){0};
    memory_keep_warm();
    code = client_open(name, &target->client);
    target->pid = code == EXIT_OK ? client_pid(target->client) : 0;
    return code == EXIT_OK ? target_list_code(target) : code;
}

void target_pause(const struct target *target, int64_t ns) {
    if (ns > 0) {
        (void)poll(&(struct pollfd){.fd = client_fd(target->client), .events = POLLIN}, 1,
                   (int)((ns + XTC_MS - 1) / XTC_MS));
    }
}

int target_scan_twice(struct target *target, int64_t interval_ns, bool with_tasks) {
    enum scan_scope scope = with_tasks ? SCAN_ALL_TASKS : SCAN_NO_TASKS;
    int code = interval_ns != 0 ? client_watch(target->client) : EXIT_OK;

    code = code == EXIT_OK ? scan_again(target->client, &target->scan, scope) : code;
    if (code == EXIT_OK && interval_ns != 0) {
        target_pause(target, interval_ns);
        code = scan_again(target->client, &target->scan, scope);
    }
    return code;
}

int target_close(struct target *target, int code) {
    for (struct known *known = target->known;
         known != NULL && known < target->known + target->n_known; known++) {
        for (size_t i = 0; i < known->count; i++) {
            free(known->places[i].function);
            free(known->places[i].file);
        }
        free(known->places);
    }
    for (size_t i = 0; i < target->n_code; i++) {
        object_close(target->code[i].object);
        free((void *)(uintptr_t)target->code[i].module.path);
    }
    free(target->known);
    free(target->code);
    index_free(&target->by_address);
    scan_free(&target->scan);
    history_free(&target->history);
    client_close(target->client);
    return code == EXIT_OK || code == EXIT_FINDINGS ? code : complain(code, "%s", client_error());
}

static struct known resolve(struct target *target, uintptr_t address) {
    struct code *code = code_at(target, address);
    struct known known = {0};

    if (code != NULL && !code->has_tried) {
        code->has_tried = true;
        code->object = object_open(target->pid, &code->module);
    }
    if (code != NULL && code->object != NULL) {
        known.count = object_places(code->object, address, &known.places);
    }
    if (known.count == 0) {
        const char *slash = code != NULL ? strrchr(code->module.path, '/') : NULL;

        known = (struct known){zeroed(1, sizeof *known.places), 1};
        known.places->function =
            code == NULL ? formatted("%#" PRIxPTR, address)
                         : formatted("%s+%#" PRIx64, slash != NULL ? slash + 1 : code->module.path,
                                     address - code->module.start + code->module.offset);
    }
    return known;
}

size_t target_places(struct target *target, uintptr_t address, const struct place **out) {
    size_t at = index_find(&target->by_address, address);

    if (at == INDEX_NONE) {
        at = target->n_known++;
        target->known = with_room(target->known, at, sizeof *target->known);
        target->known[at] = resolve(target, address);
        index_put(&target->by_address, address, at);
    }
    *out = target->known[at].places;
    return target->known[at].count;
}
