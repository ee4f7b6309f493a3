# What can be checked of the scripts with no tracer: their probes, arguments and codes.
# shellcheck shell=bash

check() {
    need python3
    python3 -B tools/dtrace/check_scripts.py probes/xtc_probes.d probes/codes.h "$@"
}

test_the_scripts_agree_with_the_provider() {
    check tools/dtrace/*.d tools/bpftrace/*.bt
}

test_both_families_have_the_same_scripts_on_the_same_probes() {
    diff <(cd tools/dtrace && grep -Po '^xtc.target:::\K[a-z-]+' -- *.d | sed 's/\.d:/ /; s/-/__/g' | sort -u) \
        <(cd tools/bpftrace && grep -Po '^usdt:.1:xtc:\K\w+' -- *.bt | sed 's/\.bt:/ /' | sort -u)
}

# control SCRIPT EDIT PROBLEM: the script, as sed edits it, fails so.
control() {
    local broken=$SCRATCH/${1##*/}
    sed "$2" "tools/$1" >"$broken"
    need python3
    ! check "$broken" >"$SCRATCH/problems" || fail "$2 went unnoticed"
    grep -qF "$3" "$SCRATCH/problems" || fail "no '$3' in: $(cat "$SCRATCH/problems")"
}

test_control_a_wrong_probe_fails() {
    control dtrace/xtc_park_latency.d s/fiber-wake/fiber-woke/ "fiber-woke is not a probe"
    control dtrace/xtc_park_latency.d s/fiber-wake/fiber__wake/ "fiber__wake is not a probe"
    control dtrace/xtc_park_latency.d 's/.target//' "xtc:::fiber-park is not a probe"
    control dtrace/xtc_park_latency.d 's/fiber-park$/& { x = arg9; }/' "a line of its own"
}

test_control_a_wrong_argument_fails() {
    control dtrace/xtc_aio_latency.d 's/started\[arg0/started[arg1/' "blocking-start has no arg1"
    control dtrace/xtc_lost_wake.d 's/= task_of\[arg0/= task_of[arg2/' "timer-cancel has no arg2"
    control dtrace/xtc_aio_latency.d 's/(int)arg2/arg2/' "(res): needs the cast"
    control dtrace/xtc_lock_contention.d 's/(int)arg1/(int)arg2/' "(mode): is no index of kind_name"
    control dtrace/xtc_park_latency.d 's/arg2 != 2/arg2 != 3/' "(how): has no code 3"
}

test_control_a_misread_string_fails() {
    control dtrace/xtc_timer_lateness.d s/timer-cancel/sim-nondeterminism/ "(what): a string"
    control dtrace/xtc_timer_lateness.d 's/arg2 + 1/copyinstr(arg2)/' "(task): a string"
}

test_control_a_key_that_oracle_misreads_fails() {
    control dtrace/xtc_lock_contention.d 's/unsigned long long,/uint64_t,/' "a typedef name before a comma"
}

test_control_a_wrong_table_fails() {
    control dtrace/xtc_aio_latency.d 's/"fsync"/"fdatasync"/' "op_name differs"
    control dtrace/xtc_lost_wake.d '/"future"/d' "reason_name differs"
    control bpftrace/xtc_lock_contention.bt 's/name\[4\]/name[5]/' "kind_name differs"
}
