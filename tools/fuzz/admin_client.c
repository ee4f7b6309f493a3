/*
 * The input is what a program answers to the `xtc` command. Its first byte picks a subcommand, for
 * which the rest is cut into frames; or else the rest goes to the client as it is.
 */
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "inspect/admin/wire.h"
#include "tools/fuzz/fuzz.h"
#include "tools/xtc/client.h"
#include "tools/xtc/command.h"

/* Empty answers follow those of the input, so that a subcommand gets as far as printing. */
enum { N_EMPTY_ANSWERS = 100, ANSWERS_BYTES = 64 << 10 };

static const struct {
    int (*run)(int argc, char **argv);
    const char *option;
} commands[] = {
    {command_ps, NULL},         {command_ps, "--json"},    {command_ps, "--tree"},
    {command_loops, NULL},      {command_loops, "--json"}, {command_stacks, NULL},
    {command_stacks, "--json"}, {command_slow, NULL},      {command_slow, "--json"},
    {command_why, NULL},        {command_why, "--json"},
};

enum { N_COMMANDS = sizeof commands / sizeof *commands };

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static int listener;
static uint8_t answers[ANSWERS_BYTES];
static size_t n_answer_bytes;

/* The client pauses only while its socket is quiet, so sending all at once also saves that time. */
static void *play_the_program(void *unused) {
    sigset_t timer; /* libFuzzer's, which would interrupt the calls below */

    EXPECT(sigemptyset(&timer) == 0 && sigaddset(&timer, SIGALRM) == 0);
    EXPECT(pthread_sigmask(SIG_BLOCK, &timer, NULL) == 0);
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; (void)close(fd)) {
        char requests[1024];

        (void)send(fd, answers, n_answer_bytes, MSG_NOSIGNAL);
        (void)shutdown(fd, SHUT_WR);
        while (read(fd, requests, sizeof requests) > 0) {
        }
    }
    return unused;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    pthread_t thread;

    (void)argc, (void)argv;
    (void)snprintf(address.sun_path, sizeof address.sun_path, "./admin-%d.sock", (int)getpid());
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    EXPECT(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0);
    EXPECT(listen(listener, 1) == 0 && pthread_create(&thread, NULL, play_the_program, NULL) == 0);
    return 0;
}

static void add(const void *data, size_t size) {
    if (size != 0 && size <= sizeof answers - n_answer_bytes) {
        memcpy(answers + n_answer_bytes, data, size);
        n_answer_bytes += size;
    }
}

static void add_frame(int type, struct input body) {
    uint8_t head[XTC__WIRE_HEAD_BYTES];

    xtc__wire_write_head(type, body.size, head);
    add(head, sizeof head);
    add(body.data, body.size);
}

static void add_ends(int count) {
    for (int i = 0; i < count; i++) {
        add_frame(XTC__WIRE_END, (struct input){0});
    }
}

static void add_greeting(void) {
    uint8_t body[sizeof(struct xtc__wire_program)];
    struct xtc__wire wire = {body, body + sizeof body, false};

    xtc__wire_pass_program(&wire, &(struct xtc__wire_program){.version = "2.0.0"});
    add_frame(XTC__WIRE_PROGRAM, (struct input){body, (size_t)(wire.at - body)});
    add_ends(1);
}

static int check_module(const struct module *module, void *unused) {
    (void)unused;
    EXPECT(strlen(module->path) < 4096 && module->build_id_size <= sizeof module->build_id);
    return 0;
}

static void list_modules(struct input input) {
    struct client *client;

    add(input.data, input.size);
    EXPECT(client_open(address.sun_path, &client) == EXIT_OK);
    (void)client_modules(client, check_module, NULL);
    client_close(client);
}

/* A subcommand would open the files that MODULE frames name, so it is sent none. */
static void run_command(size_t index, struct input input) {
    char *argv[] = {(char *)"fuzzed", address.sun_path, (char *)commands[index].option, NULL};
    int code;

    add_ends(1);
    while (input.size != 0) {
        const int type = take_byte(&input) % 16;

        if (type == 0 || type == XTC__WIRE_MODULE) {
            add_ends(1);
        } else {
            add_frame(type, take_piece(&input));
        }
    }
    add_ends(N_EMPTY_ANSWERS);
    code = commands[index].run(argv[2] != NULL ? 3 : 2, argv);
    EXPECT(code >= EXIT_OK && code <= EXIT_FAILED && code != EXIT_USAGE);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct input input = {data, size};
    const size_t index = take_byte(&input) % (N_COMMANDS + 1);

    n_answer_bytes = 0;
    add_greeting();
    if (index < N_COMMANDS) {
        run_command(index, input);
    } else {
        list_modules(input);
    }
    return 0;
}
