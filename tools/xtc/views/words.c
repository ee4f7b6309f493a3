#include "tools/xtc/views/words.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "tools/xtc/text/cxx_name.h"

enum { HOLDERS_NAMED = 2 };

struct words words_format(const char *format, ...) {
    struct words words;
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

static struct words short_name(const char *function) {
    struct words copy = words_format("%s", function);

    return words_format("%s", cxx_name_shorten(copy.text));
}

const char *words_entry(struct target *target, const struct task *task) {
    const struct place *places;
    size_t count = target_places(target, task->entry, &places);

    return places[count - 1].function;
}

struct words words_label(struct target *target, const struct task *task) {
    return task->name[0] != '\0' ? words_format("%s", task->name)
                                 : words_format("[%s]", short_name(words_entry(target, task)).text);
}

struct words words_who(struct target *target, xtc_pid_t pid) {
    const struct task *task = scan_find(&target->scan, pid);

    if (task == NULL) {
        return pid == XTC_PID_NONE ? words_format("a thread") : words_format("task %" PRIu64, pid);
    }
    return words_format("%s (%" PRIu64 ")", words_label(target, task).text, pid);
}

struct words words_past_label(struct target *target, const struct xtc__who *who) {
    return who->pid != XTC_PID_NONE
               ? words_label(target, &(struct task){.name = who->name, .entry = who->entry})
               : words_format("a timer callback");
}

struct words words_past_who(struct target *target, const struct xtc__who *who) {
    struct words label = words_past_label(target, who);

    return who->pid != XTC_PID_NONE ? words_format("%s (%" PRIu64 ")", label.text, who->pid)
                                    : label;
}

const char *words_state(const struct task *task) {
    if (task->info.run_state == XTC_PROC_PARKED) {
        return task->hibernating ? "hibernating" : "parked";
    }
    return task->info.run_state == XTC_PROC_RUNNING ? "running" : "ready";
}

const char *words_wait_kind(xtc_waits_for_t waits_for) {
    return scan_wait_kind(waits_for)->word;
}

static struct words name_holders(struct target *target, const struct task *task) {
    const char *lead = scan_wait_kind(task->waits_for)->blockers;
    struct words words = {""};

    for (int i = 0; lead[0] != '\0' && i < task->n_blockers && i < HOLDERS_NAMED; i++) {
        words = words_format("%s, %s%s%s", words.text, i == 0 ? lead : "", i == 0 ? " " : "",
                             words_who(target, task->blockers[i]).text);
    }
    return lead[0] != '\0' && task->n_blockers > HOLDERS_NAMED
               ? words_format("%s and others", words.text)
               : words;
}

static struct words name_subject(struct target *target, const struct task *task) {
    switch (scan_wait_kind(task->waits_for)->subject) {
    case XTC__SUBJECT_TASK:
        return words_format(" %s", words_who(target, task->wait_object).text);
    case XTC__SUBJECT_ADDRESS:
        return words_format(" %#" PRIx64, task->wait_object);
    case XTC__SUBJECT_TEXT:
        return words_format("%s%s", task->waits_for != XTC_WAITS_LABELLED ? " " : "",
                            task->wait_text);
    case XTC__SUBJECT_NUMBER:
        return words_format(" %" PRIu64, task->wait_object);
    default:
        return words_format("%s", task->waits_for == XTC_WAITS_MESSAGE && task->info.mbox_saved != 0
                                      ? " that matches"
                                      : "");
    }
}

struct words words_wait(struct target *target, const struct task *task) {
    bool is_sleep = task->waits_for == XTC_WAITS_SLEEP;

    if (is_sleep && !task->has_timeout) {
        return words_format("the end of an endless sleep");
    }
    return words_format("%s%s%s%s", scan_wait_kind(task->waits_for)->phrase,
                        name_subject(target, task).text, name_holders(target, task).text,
                        task->has_timeout && !is_sleep ? ", or a timeout" : "");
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
        return words_format("%s %s", scan_wait_kind(task->waits_for)->verb,
                            words_wait(target, task).text);
    }
    return words_format(
        "%s on loop %d",
        task->info.run_state == XTC_PROC_RUNNING ? "is running" : "waits for a turn", task->loop);
}

struct words words_place(const struct place *place) {
    return place->file != NULL ? words_format("%s at %s:%d", short_name(place->function).text,
                                              place->file, place->line)
                               : short_name(place->function);
}

struct words words_spawn_site(struct target *target, uintptr_t address) {
    const struct place *places;
    const char *slash;
    size_t count;

    if (address == 0) {
        return (struct words){""};
    }
    count = target_places(target, address, &places);
    while (--count != 0 && places->file != NULL && strstr(places->file, "xtc.hpp") != NULL) {
        places++;
    }
    slash = places->file != NULL ? strrchr(places->file, '/') : NULL;
    return places->file != NULL
               ? words_format("%s:%d", slash != NULL ? slash + 1 : places->file, places->line)
               : short_name(places->function);
}
