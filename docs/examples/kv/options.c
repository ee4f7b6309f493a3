#include "docs/examples/kv/options.h"

#include <getopt.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

#include "docs/examples/kv/parser.h"

#define USAGE                                                                                      \
    "usage: kv --port N --dir DIR [--bind HOST] [--loops N] [--memory MIB] [--fsync always|no]\n"  \
    "       kv --repair --dir DIR\n"

enum { MIN_MEMORY_MIB = 32 };

static const char help[] =
    USAGE "\n"
          "A key-value server that speaks the Redis protocol. It prints its address when it is\n"
          "ready, and stops on SIGTERM or SIGINT.\n"
          "\n"
          "  --port N        the TCP port; 0 picks a free one\n"
          "  --dir DIR       where the log is kept; made if it is missing\n"
          "  --bind HOST     the address to listen on (127.0.0.1)\n"
          "  --loops N       how many threads serve clients (1)\n"
          "  --memory MIB    the most memory to use, half of it for data (no limit)\n"
          "  --fsync always  a write is synced before it is acknowledged (the default)\n"
          "  --fsync no      it is only written: safe if kv dies, but not if the machine does\n"
          "  --repair        keep a copy of a damaged log, salvage its intact records and exit\n";

__attribute__((format(printf, 1, 2))) static _Noreturn void reject(const char *format, ...) {
    va_list args;

    va_start(args, format);
    fputs("kv: ", stderr);
    vfprintf(stderr, format, args);
    fputs("\n" USAGE, stderr);
    va_end(args);
    exit(2);
}

static int number(const char *option, const char *text, int min, int max) {
    int64_t value;

    if (!kv_parse_integer((struct kv_bytes){text, strlen(text)}, &value) || value < min ||
        value > max) {
        reject("%s takes a number from %d to %d, not '%s'", option, min, max, text);
    }
    return (int)value;
}

static const char *name(const char *option, const char *text) {
    if (text[0] == '\0') {
        reject("%s needs a value", option);
    }
    return text;
}

static bool syncs(const char *text) {
    if (strcmp(text, "always") != 0 && strcmp(text, "no") != 0) {
        reject("--fsync takes always or no, not '%s'", text);
    }
    return strcmp(text, "always") == 0;
}

struct kv_options kv_options_parse(int argc, char **argv) {
    static const struct option known[] = {
        {"port", required_argument, NULL, 'p'},
        {"dir", required_argument, NULL, 'd'},
        {"bind", required_argument, NULL, 'b'},
        {"loops", required_argument, NULL, 'l'},
        {"memory", required_argument, NULL, 'm'},
        {"fsync", required_argument, NULL, 'f'},
        {"repair", no_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct kv_options options = {{.host = "127.0.0.1", .port = -1, .syncs = true}, .n_loops = 1};

    for (int at = 1, key; (key = getopt_long(argc, argv, "+:h", known, NULL)) != -1; at = optind) {
        switch (key) {
        case 'p':
            options.config.port = number("--port", optarg, 0, 65535);
            break;
        case 'd':
            options.config.dir = name("--dir", optarg);
            break;
        case 'b':
            options.config.host = name("--bind", optarg);
            break;
        case 'l':
            options.n_loops = number("--loops", optarg, 1, XTC_EXEC_LOOPS_MAX);
            break;
        case 'm':
            options.max_memory_mib = number("--memory", optarg, MIN_MEMORY_MIB, INT32_MAX);
            break;
        case 'f':
            options.config.syncs = syncs(optarg);
            break;
        case 'r':
            options.repairs = true;
            break;
        case 'h':
            fputs(help, stdout);
            exit(0);
        case ':':
            reject("%s needs a value", argv[at]);
        default:
            reject("unknown option '%s'", argv[at]);
        }
    }
    if (optind < argc) {
        reject("unexpected argument '%s'", argv[optind]);
    }
    if (options.config.port < 0 && !options.repairs) {
        reject("--port is required");
    }
    if (options.config.dir == NULL) {
        reject("--dir is required");
    }
    return options;
}
