#include "tools/xtc/views/screen.h"

#include <curses.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/escape.h"
#include "tools/xtc/text/human.h"

enum { PAIR_ACTIVE = 1, PAIR_ALARM };
enum { NAME_WIDTH_MAX = 32, WAIT_WIDTH_MIN = 24, CELL_GAP = 2, ESCAPE_DELAY_MS = 50 };

static SCREEN *terminal;
static bool is_coloured;

bool screen_begin(void) {
    const char *no_colour = getenv("NO_COLOR");

    if ((terminal = newterm(NULL, stdout, stdin)) == NULL) {
        return false;
    }
    (void)cbreak();
    (void)noecho();
    (void)keypad(stdscr, TRUE);
    (void)nodelay(stdscr, TRUE);
    (void)set_escdelay(ESCAPE_DELAY_MS);
    (void)curs_set(0);
    is_coloured = (no_colour == NULL || no_colour[0] == '\0') && has_colors() &&
                  start_color() == OK && use_default_colors() == OK;
    if (is_coloured) {
        (void)init_pair(PAIR_ACTIVE, COLOR_GREEN, -1);
        (void)init_pair(PAIR_ALARM, COLOR_RED, -1);
    }
    return true;
}

void screen_end(void) {
    if (terminal != NULL) {
        (void)endwin();
        delscreen(terminal);
        terminal = NULL;
    }
}

static attr_t colour(int pair) {
    return is_coloured ? (attr_t)COLOR_PAIR(pair) : A_NORMAL;
}

/* Draws a text, which it escapes and cuts to fit both `width` and the window. */
static void put(int y, int x, int width, bool is_right_aligned, const char *text) {
    char escaped[ESCAPED_SIZE(sizeof(struct words))];
    int used = 0;
    size_t bytes;

    if (y >= LINES || x >= COLS || (is_right_aligned && x + width > COLS)) {
        return;
    }
    width = width < COLS - x ? width : COLS - x;
    bytes = text_fit(text_escape(escaped, sizeof escaped, text), width, &used);
    (void)mvaddnstr(y, is_right_aligned ? x + width - used : x, escaped, (int)bytes);
}

static void begin_line(int y, attr_t attributes) {
    (void)attrset(attributes);
    if (y < LINES) {
        (void)mvhline(y, 0, ' ' | attributes, COLS);
    }
}

static void put_line(int y, attr_t attributes, const char *text) {
    begin_line(y, attributes);
    put(y, 0, COLS, false, text);
}

static int widest(int width, const char *text, int most) {
    char escaped[ESCAPED_SIZE(sizeof(struct words))];
    int needed = text_width(text_escape(escaped, sizeof escaped, text));

    needed = needed < most ? needed : most;
    return needed > width ? needed : width;
}

/* ---- The head ---- */

static void draw_title(const struct screen *screen) {
    const struct program *program = &screen->target.scan.program;

    put_line(0, A_BOLD,
             words_format("%s (%d)  up %s  %s process%s  resident %s  %s", program->name,
                          program->pid, human_ns(program->uptime_ns).text,
                          human_count((uint64_t)program->n_procs).text,
                          program->n_procs == 1 ? "" : "es",
                          program->resident_bytes != 0 ? human_bytes(program->resident_bytes).text
                                                       : "unknown",
                          pool_line(&program->pool).text)
                 .text);
}

/* Returns the next free line. */
static int draw_banner(const struct screen *screen) {
    if (screen->banner.text[0] == '\0') {
        return 1;
    }
    put_line(1, A_BOLD | A_REVERSE | colour(PAIR_ALARM), screen->banner.text);
    return 2;
}

static int by_load(const void *left, const void *right) {
    const struct loop *a = left, *b = right;

    return a->busy != b->busy ? (a->busy < b->busy ? 1 : -1) : a->detail.number - b->detail.number;
}

/*
 * Draws the loops from line `y`, and returns the next free line. If they do not all fit, it shows
 * the busiest.
 */
static int draw_loops(struct screen *screen, int y) {
    static const int widths[N_LOOP_COLUMNS] = {4, 4, 7, 5, 5, 8, 5, 5, 1024};
    struct scan *scan = &screen->target.scan;
    size_t room = (size_t)LINES / 4, count = scan->n_loops < room ? scan->n_loops : room;

    if (count < scan->n_loops) {
        qsort(scan->loops, scan->n_loops, sizeof *scan->loops, by_load);
    }
    for (size_t row = 0; row <= count && count != 0; row++, y++) {
        const struct loop *loop = row != 0 ? &scan->loops[row - 1] : NULL;

        begin_line(y, loop == NULL                                  ? A_UNDERLINE
                      : loop->detail.stalled_ns >= XTC_LONG_TURN_NS ? colour(PAIR_ALARM)
                                                                    : A_NORMAL);
        for (int column = 0, x = 0; column < N_LOOP_COLUMNS; x += widths[column++] + CELL_GAP) {
            put(y, x, widths[column], loop_columns[column].is_right_aligned,
                loop != NULL ? loop_cell(&screen->target, loop, (enum loop_column)column).text
                             : loop_columns[column].title);
        }
    }
    if (count != 0 && count < scan->n_loops) {
        put_line(y++, A_NORMAL, words_format("and %zu less busy", scan->n_loops - count).text);
    }
    return y + (count != 0);
}

/* ---- The list ---- */

/*
 * Sets the width of each column. In a narrow window, the columns in `spare` are dropped in that
 * order until the last column, the wait, has enough room. A dropped column gets width 0.
 */
static void choose_widths(struct screen *screen, size_t n_shown, int *widths) {
    static const enum task_column spare[] = {TASK_SPAWNED, TASK_RUN,    TASK_STATE, TASK_LOOP,
                                             TASK_RATE,    TASK_PARKED, TASK_PID};
    int total = WAIT_WIDTH_MIN;

    for (int column = 0; column < TASK_WAIT; column++) {
        widths[column] = (int)strlen(task_columns[column].title) +
                         (column == TASK_MAILBOX || column == TASK_RATE || column == TASK_RUN);
        for (size_t i = 0; i < n_shown; i++) {
            widths[column] =
                widest(widths[column],
                       task_cell(&screen->target, screen->rows[screen->first_shown + i],
                                 (enum task_column)column)
                           .text,
                       NAME_WIDTH_MAX);
        }
        total += widths[column] + CELL_GAP;
    }
    for (size_t i = 0;
         i < sizeof spare / sizeof spare[0] && total > COLS - (i == 0 ? WAIT_WIDTH_MIN : 0); i++) {
        total -= widths[spare[i]] + CELL_GAP;
        widths[spare[i]] = 0;
    }
    widths[TASK_WAIT] = COLS;
}

/* Draws a task's row, or the column titles if `task` is NULL. */
static void draw_row(struct screen *screen, int y, const struct task *task, const int *widths) {
    for (int column = 0, x = 0; column < N_TASK_COLUMNS; column++) {
        if (task != NULL && column == TASK_WAIT) {
            put(y, x, COLS, false, words_short_wait(&screen->target, task).text);
        } else if (widths[column] != 0) {
            put(y, x, widths[column], task_columns[column].is_right_aligned,
                task != NULL ? task_cell(&screen->target, task, (enum task_column)column).text
                             : task_columns[column].title);
            x += widths[column] + CELL_GAP;
        }
    }
}

static void draw_list(struct screen *screen) {
    int y = draw_loops(screen, draw_banner(screen)), widths[N_TASK_COLUMNS];
    size_t room = (size_t)(screen->page_rows = LINES - y - 2 > 1 ? LINES - y - 2 : 1);
    size_t n_shown = screen->n_rows < room ? screen->n_rows : room;

    if (screen->selected >= screen->first_shown + room ||
        screen->first_shown + n_shown > screen->n_rows) {
        screen->first_shown =
            screen->selected >= n_shown && n_shown != 0 ? screen->selected + 1 - n_shown : 0;
    }
    screen->first_shown =
        screen->selected < screen->first_shown ? screen->selected : screen->first_shown;
    choose_widths(screen, n_shown, widths);
    begin_line(y, A_UNDERLINE);
    draw_row(screen, y++, NULL, widths);
    for (size_t i = screen->first_shown; i < screen->first_shown + n_shown; i++, y++) {
        const struct task *task = screen->rows[i];
        bool is_full = task->info.mbox_len != 0 && task->info.mbox_len >= task->info.mbox_cap / 2;

        begin_line(y, (i == screen->selected ? A_REVERSE : A_NORMAL) |
                          (is_full           ? colour(PAIR_ALARM)
                           : task->share > 0 ? colour(PAIR_ACTIVE)
                                             : A_NORMAL));
        draw_row(screen, y, task, widths);
    }
}

/* ---- The other pages ---- */

static void draw_stack(struct screen *screen, int y) {
    struct shown shown =
        frames_shown(&screen->target, screen->stack.frames, screen->stack.n_frames, false);

    put_line(y++, A_UNDERLINE, "STACK");
    screen->stack_scroll = screen->stack_scroll < shown.count ? screen->stack_scroll
                                                              : shown.count - (shown.count != 0);
    for (size_t i = screen->stack_scroll; i < shown.count; i++) {
        put_line(y++, A_NORMAL, words_place(shown.places[i]).text);
    }
    if (screen->stack.n_frames < 0) {
        put_line(y, A_NORMAL, frames_failure_text(screen->stack.n_frames));
    }
    free(shown.places);
}

static void draw_task(struct screen *screen) {
    struct target *target = &screen->target;
    const struct task *task = scan_find(&target->scan, screen->followed);
    const xtc_proc_info_t *info = task != NULL ? &task->info : NULL;
    int y = 2;

    if (task == NULL) {
        put_line(y, A_NORMAL, words_format("task %" PRIu64 " has ended", screen->followed).text);
        return;
    }
    put_line(y++, A_BOLD, words_who(target, info->pid).text);
    put_line(y++, A_NORMAL, words_doing(target, task).text);
    put_line(y++, A_NORMAL,
             words_format("parked %s  busy %s  run %s  loop %d%s%s%s",
                          task_cell(target, task, TASK_PARKED).text,
                          task_cell(target, task, TASK_SHARE).text,
                          task_cell(target, task, TASK_RUN).text, task->loop,
                          task->migratable ? "  migratable" : "", task->daemon ? "  daemon" : "",
                          info->kill_pending ? "  killed" : "")
                 .text);
    if (task->kind == XTC_KIND_PROC) {
        put_line(y++, A_NORMAL,
                 words_format("mailbox %zu of %s  peak %zu  accepted %" PRIu64 "  refused %" PRIu64
                              "  passed over %zu",
                              info->mbox_len,
                              info->mbox_cap == XTC_MAILBOX_UNBOUNDED
                                  ? "any"
                                  : words_format("%zu", info->mbox_cap).text,
                              info->mbox_peak, info->mbox_recv_total, info->mbox_drop_total,
                              info->mbox_saved)
                     .text);
        put_line(
            y++, A_NORMAL,
            words_format("spawned at %s", words_spawn_site(target, task->spawn_site).text).text);
    }
    draw_stack(screen, y + 1);
}

static void draw_help(void) {
    static const char *const keys[][2] = {
        {"Up Down j k", "move; also PgUp, PgDn, Home and End"},
        {"Enter", "open a task, with its stack; or list a group's tasks"},
        {"g", "group the tasks by name, or list each again"},
        {"s", "the next order: busy, mailbox, rate, parked, name, pid"},
        {"/", "filter by part of a name, a pid, a state or a kind of wait"},
        {"Esc", "go back, or clear the filter"},
        {"Space", "pause"},
        {"q", "quit"},
        {"", ""},
        {"BUSY", "the share of a loop's time"},
        {"DELAY, P99", "from a wake to the turn: the median and the 99th percentile"},
    };

    for (size_t i = 0; i < sizeof keys / sizeof keys[0]; i++) {
        put_line(2 + (int)i, A_NORMAL, words_format("%-14s%s", keys[i][0], keys[i][1]).text);
    }
}

static struct words foot(const struct screen *screen) {
    if (screen->is_typing) {
        return words_format("filter: %s_", screen->filter);
    }
    if (screen->page != PAGE_LIST) {
        return words_format("Esc back  q quit%s", screen->is_paused ? "  paused" : "");
    }
    return words_format(
        "sort: %s  %s%s%s%s| s sort  g group  / filter  Enter open  ? help  q quit | took %" PRId64
        " ms",
        sort_names[screen->key], screen->filter[0] != '\0' ? "filter: " : "", screen->filter,
        screen->filter[0] != '\0' ? "  " : "", screen->is_paused ? "paused  " : "",
        screen->refresh_ns / XTC_MS);
}

void screen_draw(struct screen *screen) {
    (void)attrset(A_NORMAL);
    (void)erase();
    draw_title(screen);
    if (screen->page == PAGE_LIST) {
        draw_list(screen);
    } else if (screen->page == PAGE_TASK) {
        draw_task(screen);
    } else {
        draw_help();
    }
    put_line(LINES - 1, A_REVERSE, foot(screen).text);
    (void)refresh();
}
