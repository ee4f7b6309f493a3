# The real bpftrace on probes_fixture.c, which PROGRAM names.
# shellcheck shell=bash

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

test_lanes_and_both_kinds_of_tick_are_counted_exactly() {
    need_bpftrace

    local program
    program=$(realpath "${PROGRAM:?}")
    bpftrace -o "$SCRATCH/traced" -c "$program" -e "
        usdt:\"$program\":xtc:task__run__start /pid == cpid && (int32)arg1 == -1/ {
            @lane[(int64)(int32)arg2] = count();
        }
        usdt:\"$program\":xtc:preempt__tick /pid == cpid/ { @tick[arg0] = count(); }
        " >"$SCRATCH/expected"
    grep -qx finished "$SCRATCH/expected" || fail "the program did not finish"
    diff -u <(grep '^@' "$SCRATCH/expected" | sort) <(grep '^@' "$SCRATCH/traced" | sort)
}
