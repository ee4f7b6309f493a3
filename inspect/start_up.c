/* What the environment can turn on in a program that never names it. */
#include "inspect/admin/admin.h"
#include "inspect/prof/prof.h"
#include "inspect/tail/tail.h"
#include "xtc/base/hooks.h"

void xtc__start_from_environment(void) {
    xtc__prof_start_from_environment();
    xtc__tail_start_from_environment();
    xtc__admin_start_from_environment();
}
