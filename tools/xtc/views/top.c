/* `xtc top` shows a program live. This file handles the keys and the refreshes; screen.c draws. */
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/text/output.h"
#include "tools/xtc/views/groups.h"
#include "tools/xtc/views/screen.h"
#include "tools/xtc/why/searches.h"

/* The first refresh has no rates, so the second comes sooner. */
#define SECOND_REFRESH_NS (XTC_SEC / 4)

/* The longest that one poll lasts, so that a signal that comes just before it is soon noticed. */
enum { POLL_MAX_MS = 250 };
enum { KEY_ESCAPE = 27, KEY_DELETE = 127 };

/* The banner is renewed once there are this many scans, over at least a second. */
enum { BANNER_SCANS = 4 };

static volatile sig_atomic_t is_over;

static void on_signal(int signo) {
    (void)signo;
    is_over = 1;
}

static void group_rows(struct screen *screen) {
    free(screen->groups);
    screen->groups = groups_of(&screen->target, screen->rows, screen->n_rows, &screen->n_rows);
    for (size_t i = 0; i < screen->n_rows; i++) {
        screen->rows[i] = &screen->groups[i];
    }
    tasks_sort(screen->rows, screen->n_rows, screen->key);
}

static void choose_rows(struct screen *screen) {
    free(screen->rows);
    screen->rows = tasks_chosen(&screen->target, screen->filter, screen->key, &screen->n_rows);
    if (screen->is_grouped) {
        group_rows(screen);
    }
    screen->selected = screen->selected < screen->n_rows ? screen->selected
                                                         : screen->n_rows - (screen->n_rows != 0);
    for (size_t i = 0; i < screen->n_rows && screen->followed != XTC_PID_NONE; i++) {
        screen->selected = screen->rows[i]->info.pid == screen->followed ? i : screen->selected;
    }
}

static void start_over(struct screen *screen) {
    screen->selected = 0;
    screen->followed = XTC_PID_NONE;
    choose_rows(screen);
}

static int fetch_stack(struct screen *screen) {
    int code = target_list_code(&screen->target);

    return code == EXIT_OK
               ? client_task_stack(screen->target.client, screen->followed, &screen->stack)
               : code;
}

static bool is_banner_due(const struct scan *scan) {
    return scan->n_scans >= BANNER_SCANS && scan_looked_ns(scan) >= XTC_SEC;
}

static int renew_banner(struct screen *screen) {
    struct findings findings = {0};
    int code = history_read(screen->target.client, &screen->target.history);

    code = code == EXIT_OK ? diagnose(&screen->target, &findings) : code;
    screen->banner =
        findings.count == 0
            ? (struct words){""}
            : words_format("xtc why, 1 of %zu: %s%s", findings.count + findings.n_left_out,
                           findings.all->is_over ? "Earlier: " : "", findings.all->headline.text);
    findings_free(&findings);
    return code;
}

static int scan_and_sort(struct screen *screen) {
    struct scan *scan = &screen->target.scan;
    int64_t start_ns = xtc_clock_mono();
    int code;

    if (is_banner_due(scan)) {
        scan_restart_trends(scan);
    }
    code = scan_again(screen->target.client, scan, SCAN_ALL_TASKS);
    code = code == EXIT_OK && is_banner_due(scan) ? renew_banner(screen) : code;
    choose_rows(screen);
    code = code == EXIT_OK && screen->page == PAGE_TASK ? fetch_stack(screen) : code;
    screen->refresh_ns = xtc_clock_mono() - start_ns;
    return code;
}

static void type_filter(struct screen *screen, int key) {
    size_t length = strlen(screen->filter);

    if (key == KEY_BACKSPACE || key == KEY_DELETE || key == '\b') {
        while (length != 0 && (screen->filter[--length] & 0xc0) == 0x80) {
        }
    } else if (key >= ' ' && key <= 0xff && length + 1 < sizeof screen->filter) {
        screen->filter[length++] = (char)key;
    } else {
        screen->is_typing = key != '\n' && key != KEY_ENTER && key != KEY_ESCAPE;
        length = key == KEY_ESCAPE ? 0 : length;
    }
    screen->filter[length] = '\0';
    start_over(screen);
}

/* Returns how many rows a key moves by, or 0 if it is not a key for moving. */
static ptrdiff_t step_of(const struct screen *screen, int key) {
    switch (key) {
    case KEY_UP:
    case 'k':
        return -1;
    case KEY_DOWN:
    case 'j':
        return 1;
    case KEY_PPAGE:
        return -screen->page_rows;
    case KEY_NPAGE:
        return screen->page_rows;
    case KEY_HOME:
        return -INT32_MAX;
    case KEY_END:
        return INT32_MAX;
    default:
        return 0;
    }
}

static size_t moved(size_t from, ptrdiff_t step, size_t last) {
    ptrdiff_t to = (ptrdiff_t)from + step;

    return to < 0 ? 0 : (size_t)to < last ? (size_t)to : last;
}

static void open_group(struct screen *screen) {
    const struct task *first =
        scan_find(&screen->target.scan, screen->rows[screen->selected]->info.pid);

    (void)snprintf(screen->filter, sizeof screen->filter, "%.*s", (int)sizeof screen->filter - 1,
                   group_name_of(&screen->target, first).text);
    screen->is_grouped = false;
    start_over(screen);
}

static int press_in_list(struct screen *screen, int key) {
    if (step_of(screen, key) != 0 && screen->n_rows != 0) {
        screen->selected = moved(screen->selected, step_of(screen, key), screen->n_rows - 1);
        screen->followed =
            key != KEY_HOME ? screen->rows[screen->selected]->info.pid : XTC_PID_NONE;
    } else if ((key == '\n' || key == KEY_ENTER) && screen->n_rows != 0 && screen->is_grouped) {
        open_group(screen);
    } else if ((key == '\n' || key == KEY_ENTER) && screen->n_rows != 0) {
        screen->followed = screen->rows[screen->selected]->info.pid;
        screen->page = PAGE_TASK;
        screen->stack_scroll = 0;
        return fetch_stack(screen);
    } else if (key == 's') {
        screen->key = (enum sort_key)((screen->key + 1) % N_SORT_KEYS);
        start_over(screen);
    } else if (key == 'g') {
        screen->is_grouped = !screen->is_grouped;
        start_over(screen);
    } else if (key == '/' || key == KEY_ESCAPE) {
        screen->is_typing = key == '/';
        screen->filter[0] = '\0';
        start_over(screen);
    } else if (key == '?' || key == 'h') {
        screen->page = PAGE_HELP;
    }
    return EXIT_OK;
}

static int press(struct screen *screen, int key) {
    if (screen->is_typing) {
        type_filter(screen, key);
    } else if (key == 'q') {
        is_over = 1;
    } else if (key == ' ') {
        screen->is_paused = !screen->is_paused;
    } else if (screen->page == PAGE_LIST) {
        return press_in_list(screen, key);
    } else if (key == KEY_ESCAPE || key == '\n' || key == KEY_LEFT) {
        screen->page = PAGE_LIST;
    } else {
        screen->stack_scroll = moved(screen->stack_scroll, step_of(screen, key), INT32_MAX);
    }
    return EXIT_OK;
}

static int run(struct screen *screen, int64_t interval_ns) {
    int64_t next_ns =
        xtc_clock_mono() + (interval_ns < SECOND_REFRESH_NS ? interval_ns : SECOND_REFRESH_NS);
    int code = EXIT_OK;

    screen_draw(screen);
    while (code == EXIT_OK && !is_over) {
        struct pollfd fds[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = client_fd(screen->target.client), .events = POLLIN}};
        int64_t left_ms =
            screen->is_paused ? POLL_MAX_MS : (next_ns - xtc_clock_mono()) / XTC_MS + 1;
        bool has_changed = false;

        (void)poll(fds, 2, left_ms < 0 ? 0 : left_ms < POLL_MAX_MS ? (int)left_ms : POLL_MAX_MS);
        is_over = is_over || (fds[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
        for (int key; code == EXIT_OK && !is_over && (key = getch()) != ERR; has_changed = true) {
            code = press(screen, key);
        }
        if (code == EXIT_OK &&
            (fds[1].revents != 0 || (!screen->is_paused && xtc_clock_mono() >= next_ns))) {
            code = scan_and_sort(screen);
            next_ns = xtc_clock_mono() + interval_ns;
            has_changed = true;
        }
        if (has_changed) {
            screen_draw(screen);
        }
    }
    return code;
}

int command_top(int argc, char **argv) {
    static struct screen screen;
    const struct sigaction ending = {.sa_handler = on_signal};
    int64_t interval_ns = XTC_SEC;
    const char *name = NULL, *filter = "";
    int key = SORT_BUSY, code;
    const struct option_spec options[] = {
        {.name = "interval",
         .value = "SECONDS",
         .help = "between refreshes (default 1)",
         .duration_ns = &interval_ns,
         .min = XTC_SEC / 20,
         .max = 3600 * XTC_SEC},
        {.name = "sort",
         .value = "KEY",
         .help = "the order at first",
         .choice = &key,
         .choices = sort_names},
        {.name = "filter", .value = "TEXT", .help = "the filter at first", .text = &filter},
        {.name = "group", .help = "group the tasks by name at first", .flag = &screen.is_grouped},
        {0},
    };
    const struct usage usage = {.command = "top",
                                .about = "Shows the loops and the processes, live. ? lists its "
                                         "keys. NO_COLOR turns colours off.",
                                .options = options,
                                .target = &name};

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        return complain(EXIT_USAGE,
                        "top needs a terminal; in a script, use `xtc ps` and `xtc loops`");
    }
    screen.key = (enum sort_key)key;
    (void)snprintf(screen.filter, sizeof screen.filter, "%s", filter);
    code = target_open(&screen.target, name);
    code = code == EXIT_OK ? client_watch(screen.target.client) : code;
    code = code == EXIT_OK ? scan_and_sort(&screen) : code;
    (void)sigaction(SIGINT, &ending, NULL);
    (void)sigaction(SIGTERM, &ending, NULL);
    (void)atexit(screen_end);
    if (code == EXIT_OK && !screen_begin()) {
        (void)target_close(&screen.target, code);
        return complain(EXIT_FAILED, "this kind of terminal is not known; check TERM");
    }
    code = code == EXIT_OK ? run(&screen, interval_ns) : code;
    screen_end();
    free(screen.rows);
    free(screen.groups);
    return target_close(&screen.target, code);
}
