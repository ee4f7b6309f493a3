/* `xtc record` writes a profile, and `xtc timeline` writes the recorder's events. */
#include "tools/xtc/command.h"
#include "tools/xtc/profile.h"
#include "tools/xtc/recording.h"
#include "tools/xtc/text/options.h"

#define LONGEST_NS (24 * 3600 * XTC_SEC)

static int begin_profile(struct client *client, struct recording *recording) {
    return client_begin_profile(client, recording->mode, recording->hz);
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

static int fetch_timeline(struct client *client, FILE *out, const char *path) {
    (void)path;
    return client_timeline(client, out);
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
