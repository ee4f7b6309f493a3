/* valgrind's client requests on aarch64, written out so that its headers are not needed. */
#include "platforms/cpu/sanitizer.h"

uintptr_t xtc__valgrind_request(uintptr_t request, uintptr_t arg1, uintptr_t arg2) {
    volatile uintptr_t block[6] = {request, arg1, arg2, 0, 0, 0};
    register uintptr_t result __asm__("x3") = 0;
    register volatile uintptr_t *address __asm__("x4") = block;

    /*
     * valgrind recognises this sequence. On a real CPU it does nothing, because the rotations add
     * up to 128 bits.
     */
    __asm__ volatile("ror x12, x12, #3\n\tror x12, x12, #13\n\t"
                     "ror x12, x12, #51\n\tror x12, x12, #61\n\torr x10, x10, x10"
                     : "+r"(result)
                     : "r"(address)
                     : "cc", "memory");
    return result;
}
