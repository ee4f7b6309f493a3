/* The command line, and a child process for each backend and number of loops. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/endurance/run.h"

enum { EXIT_USAGE = 2, EXIT_NO_BACKEND = 3, SECONDS_MAX = 30 * 24 * 3600 };

static const char usage[] =
    "usage: endurance [OPTION]... SECONDS\n"
    "Divides the time among the I/O backends, each with 2 and with 8 loops.\n"
    "  --backend NAME      only uring, epoll or poll\n"
    "  --loops N           only this number of loops\n"
    "  --seed N            for the draws, which are else new each time\n"
    "  --patience SECONDS  how long a wave may take (60)\n"
    "  --plant FAULT       hang, loss or leak, to see a check fail\n";

static const char *const backends[] = {"uring", "epoll", "poll", NULL};
static const char *const plants[] = {"none", "hang", "loss", "leak", NULL};
static const int loop_counts[] = {2, 8};

_Noreturn static void refuse(const char *what, const char *text) {
    (void)fprintf(stderr, "endurance: %s%s\n%s", what, text, usage);
    _Exit(EXIT_USAGE);
}

static int64_t parse_number(const char *text, int64_t max) {
    char *end;
    long long number = strtoll(text, &end, 10);

    if (*end != '\0' || number < 1 || number > max) {
        refuse("not a number, or out of range: ", text);
    }
    return number;
}

static int parse_choice(const char *text, const char *const *choices) {
    for (int i = 0; choices[i] != NULL; i++) {
        if (strcmp(text, choices[i]) == 0) {
            return i;
        }
    }
    refuse("not one of the choices: ", text);
}

static void parse(int argc, char **argv) {
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'}, {"loops", required_argument, NULL, 'l'},
        {"seed", required_argument, NULL, 's'},    {"patience", required_argument, NULL, 'p'},
        {"plant", required_argument, NULL, 'f'},   {NULL, 0, NULL, 0},
    };

    settings = (settings_t){.patience_ns = 60 * XTC_SEC, .seed = (uint64_t)xtc_clock_real()};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'b':
            settings.backend = backends[parse_choice(optarg, backends)];
            break;
        case 'l':
            settings.n_loops = (int)parse_number(optarg, XTC_EXEC_LOOPS_MAX);
            break;
        case 's':
            settings.seed = (uint64_t)parse_number(optarg, INT64_MAX);
            break;
        case 'p':
            settings.patience_ns = parse_number(optarg, SECONDS_MAX) * XTC_SEC;
            break;
        case 'f':
            settings.plant = (plant_t)parse_choice(optarg, plants);
            break;
        default:
            refuse("these are the options", "");
        }
    }
    if (optind != argc - 1) {
        refuse("say once how long to run", "");
    }
    settings.duration_ns = parse_number(argv[optind], SECONDS_MAX) * XTC_SEC;
}

static bool backend_opens(void) {
    xtc_loop_t *loop;
    bool opens = xtc_loop_init(&loop) == XTC_OK;

    if (opens) {
        opens = xtc_io_backend_name(loop) != NULL;
        check(xtc_loop_fini(loop));
    }
    return opens;
}

/* Returns the child's exit status, and 1 for a signal. */
static int run_in_child(void) {
    int status = 0;
    pid_t child;

    (void)fflush(stdout);
    child = fork();
    if (child == 0) {
        EXPECT(setenv("XTC_IO_BACKEND", settings.backend, 1) == 0);
        if (!backend_opens()) {
            printf("%s, %d loops: skipped: %s\n", settings.backend, settings.n_loops,
                   xtc_last_error());
            exit(EXIT_NO_BACKEND);
        }
        run_to_the_end();
        exit(EXIT_SUCCESS);
    }
    if (child < 0 || waitpid(child, &status, 0) != child) {
        perror("endurance: cannot run a child");
        return EXIT_FAILURE;
    }
    if (WIFSIGNALED(status)) {
        (void)fprintf(stderr, "FAILED on %s with %d loops and seed %" PRIu64 ": signal %d\n",
                      settings.backend, settings.n_loops, settings.seed, WTERMSIG(status));
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    static char folder[RUN_PATH_BYTES / 2];
    const char *temporary = getenv("TMPDIR");
    int n_clean = 0;

    parse(argc, argv);
    const settings_t asked = settings;
    const int n_backends = asked.backend != NULL ? 1 : 3;
    const int n_runs = n_backends * (asked.n_loops != 0 ? 1 : 2);

    (void)snprintf(folder, sizeof folder, "%s/xtc-endurance-XXXXXX",
                   temporary != NULL ? temporary : "/tmp");
    settings.folder = mkdtemp(folder);
    if (settings.folder == NULL) {
        perror(folder);
        return EXIT_FAILURE;
    }
    settings.duration_ns /= n_runs;
    for (int run = 0; run < n_runs; run++) {
        settings.backend = asked.backend != NULL ? asked.backend : backends[run % n_backends];
        settings.n_loops = asked.n_loops != 0 ? asked.n_loops : loop_counts[run / n_backends];
        const int status = run_in_child();

        if (status != EXIT_SUCCESS && status != EXIT_NO_BACKEND) {
            return EXIT_FAILURE;
        }
        n_clean += status == EXIT_SUCCESS;
    }
    (void)rmdir(folder);
    printf("%d clean, %d skipped\n", n_clean, n_runs - n_clean);
    return n_clean > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
