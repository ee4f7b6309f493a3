#include "tools/xtc/views/groups.h"

#include <stdlib.h>
#include <string.h>

#include "tools/xtc/views/memory.h"

static size_t stem_length(const char *name) {
    size_t length = strcspn(name, "0123456789[");

    while (length != 0 && strchr(" -_#:./", name[length - 1]) != NULL) {
        length--;
    }
    return length != 0 ? length : strlen(name);
}

struct words group_name_of(struct target *target, const struct task *task) {
    return task->name[0] != '\0' ? words_format("%.*s", (int)stem_length(task->name), task->name)
                                 : words_label(target, task);
}

/* FNV-1a of the name's stem; or for a task without a name, its entry function. */
static uint64_t group_key_of(const struct task *task) {
    uint64_t key = UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0, length = stem_length(task->name); i < length; i++) {
        key = (key ^ (uint8_t)task->name[i]) * UINT64_C(0x100000001b3);
    }
    return task->name[0] != '\0' ? key : task->entry;
}

struct task *groups_of(struct target *target, const struct task **tasks, size_t n_tasks,
                       size_t *count) {
    size_t *sizes = zeroed(n_tasks, sizeof *sizes);
    struct task *groups = NULL;
    struct index by_key = {0};

    *count = 0;
    for (size_t i = 0; i < n_tasks; i++) {
        uint64_t key = group_key_of(tasks[i]);
        size_t at = index_find(&by_key, key);

        if (at == INDEX_NONE) {
            index_put(&by_key, key, at = (*count)++);
            groups = with_room(groups, at, sizeof *groups);
            groups[at] = *tasks[i];
        } else if (groups != NULL) {
            groups[at].share += tasks[i]->share;
            groups[at].accept_rate += tasks[i]->accept_rate;
            groups[at].run_ns += tasks[i]->run_ns;
            groups[at].info.mbox_len += tasks[i]->info.mbox_len;
        }
        sizes[at]++;
    }
    for (size_t i = 0; i < *count; i++) {
        struct words name =
            words_format("%s (%zu)", group_name_of(target, &groups[i]).text, sizes[i]);

        groups[i].name = arena_copy(&target->scan.arena, name.text, strlen(name.text) + 1);
    }
    index_free(&by_key);
    free(sizes);
    return groups;
}
