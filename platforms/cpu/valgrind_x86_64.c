/* valgrind's client requests on x86-64, written out so that its headers are not needed. */
#include "platforms/cpu/sanitizer.h"

uintptr_t xtc__valgrind_request(uintptr_t request, uintptr_t arg1, uintptr_t arg2) {
    volatile uintptr_t block[6] = {request, arg1, arg2, 0, 0, 0};
    uintptr_t result = 0;

    /*
     * valgrind recognises this sequence. On a real CPU it does nothing, because the rotations add
     * up to 128 bits.
     */
    __asm__ volatile("rolq $3, %%rdi\n\trolq $13, %%rdi\n\trolq $61, %%rdi\n\trolq $51, %%rdi\n\t"
                     "xchgq %%rbx, %%rbx"
                     : "+d"(result)
                     : "a"(block)
                     : "cc", "memory");
    return result;
}
