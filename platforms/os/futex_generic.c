#include "platforms/os/futex.h"

int64_t xtc__futex_slack_ns(void) {
    return 0;
}
