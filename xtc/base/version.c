/* The public calls that give the library's version. */
#include "xtc/base/error.h"

const char *xtc_version_string(void) {
    return XTC_VERSION_STRING;
}

int xtc_version_components(int *major, int *minor, int *patch) {
    if (major == NULL || minor == NULL || patch == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "an output is NULL");
    }
    *major = XTC_VERSION_MAJOR;
    *minor = XTC_VERSION_MINOR;
    *patch = XTC_VERSION_PATCH;
    return XTC_OK;
}
