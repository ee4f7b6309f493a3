# What the tour prints.
# shellcheck shell=bash

TOUR=docs/examples/tour

test_ranks_the_slow_process_first() {
    "$TOUR" | tee "$SCRATCH/output" | sed -n '/^NAME /,/^$/p' | sed '1d;$d' >"$SCRATCH/rows"
    cat "$SCRATCH/output"
    expect_equal "the first row" store "$(awk 'NR == 1 { print $1 }' "$SCRATCH/rows")"
    expect_equal "the names" "double increment source store" \
        "$(awk '{ print $1 }' "$SCRATCH/rows" | sort | xargs)"
    expect_equal "the source's state" running "$(awk '$1 == "source" { print $3 }' "$SCRATCH/rows")"
    awk '{ print $4 }' "$SCRATCH/rows" | sort -crn || fail "the rows are not ranked by depth"
}

test_delivers_every_message_and_reports_nothing() {
    "$TOUR" >"$SCRATCH/output" 2>"$SCRATCH/errors"
    # The first 400 odd numbers, each passed on three times.
    expect_equal "the totals" "The store's sum is 160000. The processes sent 1200 messages." \
        "$(grep ' sum ' "$SCRATCH/output")"
    expect_equal "stderr" "" "$(cat "$SCRATCH/errors")"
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
