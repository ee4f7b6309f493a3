# What the tour prints.
# shellcheck shell=bash

TOUR=docs/examples/tour
export TMPDIR=$TEST_TMPDIR

test_ranks_the_slow_process_first() {
    "$TOUR" | tee "$SCRATCH/output" | sed -n '/^NAME /,/^$/p' | sed '1d;$d' >"$SCRATCH/rows"
    cat "$SCRATCH/output"
    expect_equal "the first row" store "$(awk 'NR == 1 { print $1 }' "$SCRATCH/rows")"
    expect_equal "the names" "double increment source store" \
        "$(awk '{ print $1 }' "$SCRATCH/rows" | sort | xargs)"
    expect_equal "the source's state" running "$(awk '$1 == "source" { print $3 }' "$SCRATCH/rows")"
    awk '{ print $4 }' "$SCRATCH/rows" | sort -crn || fail "the rows are not ranked by depth"
}

test_delivers_every_message_and_leaves_stderr_empty() {
    "$TOUR" >"$SCRATCH/output" 2>"$SCRATCH/errors"
    # The first 400 odd numbers, each passed on three times, and a DOWN for each worker.
    expect_equal "the totals" "The store's sum is 160000. The processes sent 1203 messages." \
        "$(grep ' sum ' "$SCRATCH/output")"
    expect_equal "stderr" "" "$(cat "$SCRATCH/errors")"
}

test_restarts_the_worker_after_each_crash() {
    local crash="xtc: process PID (worker) exited with reason 42"
    local restart="xtc: supervisor PID (supervisor) restarts child PID (worker),"
    restart+=" which ended with reason 42"
    "$TOUR" | grep -E "^(xtc: |The worker)" | sed -E 's/[0-9]+ \(/PID (/g' >"$SCRATCH/story"
    printf '%s\n' "$crash" "$restart" "$crash" "$restart" "The worker's run number 3 succeeds." |
        diff -u - "$SCRATCH/story"
}

test_prints_a_command_that_reads_its_profile() {
    need perf
    "$TOUR" | grep '^perf report ' >"$SCRATCH/pasted"
    HOME=$SCRATCH bash "$SCRATCH/pasted" >"$SCRATCH/report" 2>"$SCRATCH/errors"
    expect_equal "stderr" "" "$(cat "$SCRATCH/errors")"
    grep -qE 'store +\[\.\] parked_on_sleep' "$SCRATCH/report" || fail "$(cat "$SCRATCH/report")"
}

test_says_how_to_trace_this_build() {
    local advice
    advice=$("$TOUR" | tail -n 2)
    if [[ $(probes/mode.sh) != none ]]; then
        [[ $advice == *"bpftrace -c '$(realpath "$TOUR")'"* ]] || fail "no command in: $advice"
    else
        [[ $advice == *"--define probes=sdt" ]] || fail "no way to get probes in: $advice"
    fi
}
