/* Tests the runtime by simulating one random program (program.h) for each of many seeds. */
#include <stdio.h>
#include <string.h>

#include "xtc/sim/explore/program.h"

enum { QUICK_SEEDS = 10000 };

static const char usage[] =
    "usage: explore [--tally | --hashes]\n"
    "Runs a quick sweep, or the seeds of XTC_SIM_SEEDS=A-B or XTC_SIM_SEED=N.\n"
    "  --tally   count each kind of outcome, and fail if one never came up\n"
    "  --hashes  print each seed and the hash of its run\n";

int main(int argc, char **argv) {
    bool tallies = argc == 2 && strcmp(argv[1], "--tally") == 0;
    bool hashes = argc == 2 && strcmp(argv[1], "--hashes") == 0;

    if (argc > 1 && !tallies && !hashes) {
        (void)fputs(usage, stderr);
        return 2;
    }
    program_warm_up();
    if (xtc_sim_sweep(1, QUICK_SEEDS, program_run, hashes ? stdout : NULL, NULL) != XTC_OK) {
        (void)fprintf(stderr, "%s\n", xtc_last_error());
        return 1;
    }
    return tallies && !tally_print() ? 1 : 0;
}
