/* `xtc record` writes a profile, and `xtc timeline` writes the recorder's events. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/xtc/command.h"
#include "tools/xtc/connection.h"
#include "tools/xtc/profile.h"
#include "tools/xtc/recording.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/text/output.h"

#define LONGEST_NS (24 * 3600 * XTC_SEC)

struct span_search {
    const char *name;
    uint64_t key;
};

/* A name that differs only in letter case will do, if none is exact. */
static void match_span(struct xtc__span_summary *summary, void *user) {
    struct span_search *search = user;

    if (strcmp(summary->name, search->name) == 0 ||
        (search->key == 0 && strcasecmp(summary->name, search->name) == 0)) {
        search->key = summary->key;
    }
}

static int limit_to_span(struct client *client, const char *name) {
    struct span_search search = {name, 0};
    int code = client_spans(
        client, &(struct xtc__record_reader){.span_summary = match_span, .user = &search});

    if (code == EXIT_OK && search.key == 0) {
        return connection_fail(EXIT_FAILED, "no span is named '%s'; `xtc slow` lists the names",
                               name);
    }
    return code == EXIT_OK ? client_limit_profile(client, search.key) : code;
}

static int begin_profile(struct client *client, struct recording *recording) {
    int code = recording->span != NULL ? limit_to_span(client, recording->span) : EXIT_OK;

    return code == EXIT_OK ? client_begin_profile(client, recording->mode, recording->hz) : code;
}

int command_record(int argc, char **argv) {
    static const char *const modes[] = {
        [XTC_PROF_CPU] = "cpu", [XTC_PROF_PARKED] = "parked", [XTC_PROF_WALL] = "wall", NULL};
    struct recording recording = {.path = "perf.data",
                                  .how_to_read = "read it with: perf report -i",
                                  .begin = begin_profile,
                                  .fetch = profile_fetch,
                                  .duration_ns = 10 * XTC_SEC};
    int64_t hz = XTC_PROF_HZ_DEFAULT;
    int mode = XTC_PROF_CPU, code;
    const struct option_spec options[] = {
        {.name = "mode",
         .value = "MODE",
         .help = "computing (the default), waiting, or both",
         .choice = &mode,
         .choices = modes},
        {.name = "seconds",
         .value = "N",
         .help = "for how long (default 10)",
         .duration_ns = &recording.duration_ns,
         .min = XTC_MS,
         .max = LONGEST_NS},
        {.name = "span",
         .value = "NAME",
         .help = "only the time in spans of that name",
         .text = &recording.span},
        {.name = "hz",
         .value = "N",
         .help = "samples a second (default 99)",
         .number = &hz,
         .min = 1,
         .max = XTC_PROF_HZ_MAX},
        {.name = "output",
         .letter = 'o',
         .value = "FILE",
         .help = "where to write it (default perf.data)",
         .text = &recording.path},
        {0},
    };
    const struct usage usage = {.command = "record",
                                .about =
                                    "Records a profile, in which each process is a named thread.",
                                .options = options,
                                .target = &recording.target};

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    recording.mode = (xtc_prof_mode_t)mode;
    recording.hz = (int)hz;
    return recording_run(&recording);
}

static int begin_timeline(struct client *client, struct recording *recording) {
    struct program program;
    int code = client_program(client, &program);

    if (recording->duration_ns == 0 && !program.is_recording) {
        recording->duration_ns = XTC_SEC;
    }
    return code == EXIT_OK && recording->duration_ns != 0 ? client_record_all(client) : code;
}

/* Returns a number from the head of a timeline, or 0. `key` has its quotes and its colon. */
static long long number_in_head(const char *timeline, const char *key) {
    const char *found = strstr(timeline, key);

    return found != NULL ? strtoll(found + strlen(key), NULL, 10) : 0;
}

static int fetch_timeline(struct client *client, FILE *out, const char *path) {
    char *timeline = NULL;
    size_t size = 0;
    FILE *copy = open_memstream(&timeline, &size);
    int code = copy != NULL ? client_timeline(client, copy) : EXIT_OK;
    long long n_dropped;

    (void)path;
    if (copy == NULL || (ferror(copy) | fclose(copy)) != 0) {
        free(timeline);
        return connection_fail(EXIT_FAILED, "out of memory");
    }
    (void)fwrite(timeline, 1, size, out);
    if (code == EXIT_OK && (n_dropped = number_in_head(timeline, "\"dropped\":")) != 0) {
        (void)complain(
            EXIT_OK, "%lld earlier events were overwritten; the timeline is whole for its last %s",
            n_dropped, human_ns(number_in_head(timeline, "\"whole_for_ns\":")).text);
    }
    free(timeline);
    return code;
}

int command_timeline(int argc, char **argv) {
    struct recording recording = {.path = "trace.json",
                                  .how_to_read = "at https://ui.perfetto.dev, open",
                                  .begin = begin_timeline,
                                  .fetch = fetch_timeline};
    const struct option_spec options[] = {
        {.name = "seconds",
         .value = "N",
         .help = "record for so long first (default 1, or 0 if it is on)",
         .duration_ns = &recording.duration_ns,
         .min = XTC_MS,
         .max = LONGEST_NS},
        {.name = "output",
         .letter = 'o',
         .value = "FILE",
         .help = "where to write it (default trace.json; - is stdout)",
         .text = &recording.path},
        {0},
    };
    const struct usage usage = {
        .command = "timeline",
        .about =
            "Writes what the flight recorder holds: the latest turns and messages of each loop.",
        .options = options,
        .target = &recording.target};
    int code;

    return options_parse(&usage, argc, argv, &code) ? recording_run(&recording) : code;
}
