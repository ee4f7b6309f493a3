/* Stubs for systems other than Linux, which never report a plug-in. */
#include "platforms/unwind/plugins.h"

const void *const *xtc__plugins_flag(void) {
    static const void *const none = NULL;

    return &none;
}

bool xtc__plugins_changed(struct xtc__plugins *seen) {
    (void)seen;
    return false;
}

void *xtc__plugins_find_with_tls(const char *symbol) {
    (void)symbol;
    return NULL;
}
