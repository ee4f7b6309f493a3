/* What `top` shows, and drawing it. */
#ifndef XTC_TOOLS_XTC_VIEWS_SCREEN_H
#define XTC_TOOLS_XTC_VIEWS_SCREEN_H

#include "tools/xtc/views/columns.h"
#include "tools/xtc/views/frames.h"

struct screen {
    struct target target;
    enum { PAGE_LIST, PAGE_TASK, PAGE_HELP } page;
    enum sort_key key;
    char filter[128];
    bool is_typing, is_paused, is_grouped;
    struct words banner; /* the worst that `xtc why` would find, or empty */
    int64_t refresh_ns;  /* how long the last refresh took */

    const struct task **rows; /* the tasks to list; they point into the latest scan or `groups` */
    struct task *groups;
    size_t n_rows;
    size_t selected, first_shown;
    /* The selection follows this task. With XTC_PID_NONE, it stays on the first row. */
    xtc_pid_t followed;
    int page_rows; /* how many rows fitted at the last drawing */

    struct stack stack; /* of the task that is open */
    size_t stack_scroll;
};

/* Sets up the terminal. Returns false if its type is not known. */
bool screen_begin(void);
void screen_end(void);
void screen_draw(struct screen *screen);

#endif
