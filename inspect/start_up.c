/*
 * Starts the profiler, the recorder and the admin socket if environment variables ask for them, so
 * that a program can have them without any change to its code.
 */
#include "inspect/admin/admin.h"
#include "inspect/backtrace/backtrace.h"
#include "inspect/prof/prof.h"
#include "inspect/tail/tail.h"
#include "xtc/base/setting.h"
#include "xtc/sched/exec/create.h"

/*
 * A relative path in one of these variables refers to the directory in which the program started. A
 * daemon leaves that directory before it makes a loop, so this also runs as the library is loaded,
 * to remember it.
 */
__attribute__((constructor)) static void start_up_fix_directory(void) {
    static const char *const paths[] = {"XTC_PROFILE", "XTC_TAIL", "XTC_ADMIN_DIR"};

    for (size_t i = 0; i < sizeof paths / sizeof paths[0]; i++) {
        if (!xtc__setting_is_off(xtc__setting_read(paths[i]))) {
            xtc__setting_fix_directory();
        }
    }
}

void xtc__start_from_environment(void) {
    XTC_POKE(&xtc__stack_copy_unwind, xtc__backtrace_of_copy);
    start_up_fix_directory();
    xtc__prof_start_from_environment();
    xtc__tail_start_from_environment();
    xtc__admin_start_from_environment();
}
