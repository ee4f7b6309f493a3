/* Prints the library's probe mode. It makes a loop, so that it links members that have sites. */
#include <stdio.h>
#include <xtc.h>

int main(void) {
    xtc_loop_t *loop;

    puts(xtc_probes_mode());
    return xtc_loop_init(&loop) != XTC_OK || xtc_loop_fini(loop) != XTC_OK;
}
