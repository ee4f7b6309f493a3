# The real bpftrace on probes_fixture.c, which PROGRAM names.
# shellcheck shell=bash

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

events() {
    grep -E '^(start|done|park) ' "$1" | sort
}

test_each_sleep_fires_its_probes_and_nothing_else_does() {
    need_bpftrace

    local program
    program=$(realpath "${PROGRAM:?}")
    bpftrace -o "$SCRATCH/traced" -c "$program" -e "
        usdt:\"$program\":xtc:lock__wait__start /pid == cpid/ {
            @open[arg0, arg3] = 1;
            printf(\"start %lx %d %d %lx\n\", arg0, arg1, arg2, arg3);
        }
        usdt:\"$program\":xtc:lock__wait__done /pid == cpid/ {
            if (@open[arg0, arg3] != 1) { printf(\"done with no start\n\"); }
            @open[arg0, arg3] = 0;
            printf(\"done %lx %d %d %lx\n\", arg0, arg1, arg2, arg3);
        }
        usdt:\"$program\":xtc:fiber__park /pid == cpid/ {
            printf(\"park %lx %d %lx\n\", arg0, arg1, arg2);
        }" >"$SCRATCH/expected"
    grep -qx finished "$SCRATCH/expected" || fail "the program did not finish"
    diff -u <(events "$SCRATCH/expected") <(events "$SCRATCH/traced")
}
