# The real bpftrace on probes_fixture.c, which PROGRAM names.
# shellcheck shell=bash

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

test_the_sites_the_guard_and_virtual_time() {
    local program at
    need_bpftrace
    program=$(realpath "${PROGRAM:?}")
    at="usdt:\"$program\":xtc"
    bpftrace -o "$SCRATCH/traced" -c "$program" -e "
        $at:sim__buggify /pid == cpid/ { printf(\"%llu site %s %d\n\", nsecs, str(arg0), arg1); }
        $at:sim__nondeterminism /pid == cpid/ { printf(\"%llu trip %s\n\", nsecs, str(arg0)); }
        $at:timer__arm /pid == cpid/ { printf(\"%llu arm %d\n\", nsecs, arg1 / 1000000000); }
        $at:timer__fire /pid == cpid/ {
            printf(\"%llu fire %d %d\n\", nsecs, arg1 / 1000000000, arg2 / 1000000000);
        }" >"$SCRATCH/printed"
    grep -qx "on 3 times" "$SCRATCH/printed" || fail "the program did not finish"
    grep '^[0-9]' "$SCRATCH/traced" | sort -n | cut -d' ' -f2- |
        diff -u <(printf '%s\n' "site lit 1" "site dark 0" "trip the moon" "arm 3601" "fire 3601 3601") -
}
