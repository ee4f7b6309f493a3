# Runs the command that the tour prints under the real bpftrace. TOUR is a build with probes.
# shellcheck shell=bash

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

test_the_printed_command_counts_every_message() {
    need_bpftrace

    local sent
    export TMPDIR=$SCRATCH
    "$TOUR" >"$SCRATCH/output"
    sent=$(sed -n 's/.* sent \([0-9]*\) messages\.$/\1/p' "$SCRATCH/output")
    ((sent > 0)) || fail "the tour gave no count"
    sed -n '/^bpftrace /,$p' "$SCRATCH/output" >"$SCRATCH/pasted"
    (cd / && bash "$SCRATCH/pasted") | tee "$SCRATCH/traced"
    expect_equal "bpftrace's count" "@messages: $sent" "$(grep '^@messages' "$SCRATCH/traced")"
}
