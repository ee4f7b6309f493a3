/*
 * A process sorts a large table over and over and never yields. The time goes to qsort().
 *
 * kind: hog
 * culprit: leaderboard
 * after: 2
 * alone: yes
 */
#include <stdlib.h>

#include "tools/exam/service.h"

enum { N_SCORES = 100000 };

static int compare(const void *left, const void *right) {
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;

    return (a > b) - (a < b);
}

static void leaderboard(void *arg) {
    static unsigned scores[N_SCORES];

    (void)arg;
    for (unsigned seed = 1;;) {
        for (int i = 0; i < N_SCORES; i++) {
            scores[i] = seed = seed * 1664525 + 1013904223;
        }
        qsort(scores, N_SCORES, sizeof *scores, compare);
    }
}

static void start(void) {
    spawn(1, "leaderboard", leaderboard, NULL);
}

int main(void) {
    return run_in_service(start);
}
