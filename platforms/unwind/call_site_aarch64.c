#include "platforms/unwind/call_site.h"

/* Compilers put a frame's record below its buffers here, so the lowest one is the right one. */
enum xtc__call_match xtc__call_site_match(uintptr_t return_address, uintptr_t pc) {
    (void)return_address;
    (void)pc;
    return XTC__CALL_POSSIBLE;
}
