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
    bool is_typing, is_paused;
    int64_t refresh_ns; /* what the last one took */

    const struct task **rows; /* of the look */
    size_t n_rows;
    size_t selected, first_shown;
    xtc_pid_t followed; /* the selection stays on it; XTC_PID_NONE stays on the first row */
    int page_rows;      /* as last drawn */

    struct stack stack; /* of the task that is open */
    size_t stack_scroll;
};

/* False if the terminal is not known. */
bool screen_begin(void);
void screen_end(void);
void screen_draw(struct screen *screen);

#endif
