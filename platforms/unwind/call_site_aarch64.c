#include "platforms/unwind/call_site.h"

/*
 * On aarch64 no check is needed. Compilers put a frame's saved frame pointer and return address
 * below its local buffers, so the search finds the right pair before any stale one.
 */
enum xtc__call_match xtc__call_site_match(uintptr_t return_address, uintptr_t pc) {
    (void)return_address;
    (void)pc;
    return XTC__CALL_POSSIBLE;
}
