#include "tools/xtc/views/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

enum { HOLDERS_NAMED = 2 };

struct words words_format(const char *format, ...) {
    struct words words;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

const char *words_entry(struct target *target, const struct task *task) {
    const struct place *places;
    size_t count = target_places(target, task->entry, &places);

    return places[count - 1].function;
}

struct words words_label(struct target *target, const struct task *task) {
    return task->name[0] != '\0' ? words_format("%s", task->name)
                                 : words_format("[%s]", words_entry(target, task));
}

struct words words_who(struct target *target, xtc_pid_t pid) {
    const struct task *task = look_find(&target->look, pid);

    if (task == NULL) {
        return pid == XTC_PID_NONE ? words_format("a thread") : words_format("task %" PRIu64, pid);
    }
    return words_format("%s (%" PRIu64 ")", words_label(target, task).text, pid);
}

const char *words_state(const struct task *task) {
    if (task->info.run_state == XTC_PROC_PARKED) {
        return task->hibernating ? "hibernating" : "parked";
    }
    return task->info.run_state == XTC_PROC_RUNNING ? "running" : "ready";
}

static const struct {
    const char *kind, *phrase;
} waits[] = {
    [XTC_WAITS_NOTHING] = {"nothing", ""},
    [XTC_WAITS_MESSAGE] = {"message", "a message"},
    [XTC_WAITS_REPLY] = {"reply", "a reply from"},
    [XTC_WAITS_DEFERRED] = {"deferred", "a deferred reply from"},
    [XTC_WAITS_ROOM] = {"room", "room in the mailbox of"},
    [XTC_WAITS_EXIT] = {"exit", "the end of"},
    [XTC_WAITS_SLEEP] = {"sleep", "the end of a sleep"},
    [XTC_WAITS_FD] = {"fd", "descriptor"},
    [XTC_WAITS_FILE] = {"file", "a file operation"},
    [XTC_WAITS_POOL] = {"pool", "the blocking pool"},
    [XTC_WAITS_MUTEX] = {"mutex", "mutex"},
    [XTC_WAITS_RWLOCK] = {"rwlock", "read-write lock"},
    [XTC_WAITS_LWLOCK] = {"lwlock", "lwlock"},
    [XTC_WAITS_LOCKMGR] = {"lockmgr", "a lock of manager"},
    [XTC_WAITS_SYNC] = {"sync", "semaphore, condition or the like"},
    [XTC_WAITS_FUTURE] = {"future", "future"},
    [XTC_WAITS_WAKE] = {"wake", "a wake"},
};

/* A newer program may have kinds that this command has not heard of. */
static bool is_known(xtc_waits_for_t waits_for) {
    return (size_t)waits_for < sizeof waits / sizeof waits[0];
}

const char *words_wait_kind(xtc_waits_for_t waits_for) {
    return is_known(waits_for) ? waits[waits_for].kind : "other";
}

static struct words name_holders(struct target *target, const struct task *task) {
    struct words words = {""};

    for (int i = 0; i < task->n_blockers && i < HOLDERS_NAMED; i++) {
        const char *lead = task->waits_for == XTC_WAITS_LOCKMGR ? ", behind " : ", held by ";

        words = words_format("%s%s%s", words.text, i == 0 ? lead : ", ",
                             words_who(target, task->blockers[i]).text);
    }
    return task->n_blockers > HOLDERS_NAMED ? words_format("%s and others", words.text) : words;
}

struct words words_wait(struct target *target, const struct task *task) {
    xtc_waits_for_t what = task->waits_for;
    const char *phrase = is_known(what) ? waits[what].phrase : "something else";
    const char *timeout = task->has_timeout && what != XTC_WAITS_SLEEP ? ", or a timeout" : "";

    if (what >= XTC_WAITS_REPLY && what <= XTC_WAITS_EXIT) {
        return words_format("%s %s%s", phrase, words_who(target, task->wait_object).text, timeout);
    }
    if (what >= XTC_WAITS_MUTEX && what <= XTC_WAITS_FUTURE) {
        return words_format("%s %#" PRIx64 "%s%s", phrase, task->wait_object,
                            name_holders(target, task).text, timeout);
    }
    if (what == XTC_WAITS_FD) {
        return words_format("%s %" PRIu64 "%s", phrase, task->wait_object, timeout);
    }
    if (what == XTC_WAITS_SLEEP && !task->has_timeout) {
        return words_format("the end of an endless sleep");
    }
    return words_format(
        "%s%s%s", phrase,
        what == XTC_WAITS_MESSAGE && task->info.mbox_saved != 0 ? " that matches" : "", timeout);
}

struct words words_short_wait(struct target *target, const struct task *task) {
    if (task_waits_for_lock(task) && task->n_blockers != 0) {
        return words_format("%s%s", words_wait_kind(task->waits_for),
                            name_holders(target, task).text + 1);
    }
    return words_wait(target, task);
}

struct words words_doing(struct target *target, const struct task *task) {
    if (task->info.run_state == XTC_PROC_PARKED) {
        return words_format("waits for %s", words_wait(target, task).text);
    }
    return words_format(
        "%s on loop %d",
        task->info.run_state == XTC_PROC_RUNNING ? "is running" : "waits for a turn", task->loop);
}

struct words words_place(const struct place *place) {
    return place->file != NULL
               ? words_format("%s at %s:%d", place->function, place->file, place->line)
               : words_format("%s", place->function);
}

struct words words_spawn_site(struct target *target, const struct task *task) {
    const struct place *places;
    const char *slash;

    if (task->spawn_site == 0) {
        return (struct words){""};
    }
    (void)target_places(target, task->spawn_site, &places);
    slash = places->file != NULL ? strrchr(places->file, '/') : NULL;
    return places->file != NULL
               ? words_format("%s:%d", slash != NULL ? slash + 1 : places->file, places->line)
               : words_format("%s", places->function);
}
