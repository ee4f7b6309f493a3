/* A library that fixture.c opens while it is being profiled. */
#include <stdint.h>

uint64_t burn_in_library(uint64_t rounds);

uint64_t burn_in_library(uint64_t rounds) {
    volatile uint64_t sum = 0;

    while (rounds-- > 0) {
        sum += rounds;
    }
    return sum;
}
