# Runs the command that the tour prints under the real bpftrace. PROBES is the probe mode.
# shellcheck shell=bash

CAP_SYS_ADMIN=21

need_privilege() {
    local capabilities
    capabilities=$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
    ((EUID == 0 && (0x$capabilities >> CAP_SYS_ADMIN & 1))) ||
        skip "bpftrace needs root with CAP_SYS_ADMIN"
    bpftrace -e 'BEGIN { exit(); }' >"$SCRATCH/trial" 2>&1 ||
        skip "bpftrace cannot run any program here: $(cat "$SCRATCH/trial")"
}

test_the_printed_command_counts_every_message() {
    [[ $PROBES == sdt ]] || skip "this build has no probes; add --define probes=sdt"
    need bpftrace
    need_privilege

    local sent
    docs/examples/tour >"$SCRATCH/output"
    sent=$(sed -n 's/.* sent \([0-9]*\) messages\.$/\1/p' "$SCRATCH/output")
    ((sent > 0)) || fail "the tour gave no count"
    sed -n '/^bpftrace /,$p' "$SCRATCH/output" >"$SCRATCH/pasted"
    (cd / && bash "$SCRATCH/pasted") | tee "$SCRATCH/traced"
    expect_equal "bpftrace's count" "@messages: $sent" "$(grep '^@messages' "$SCRATCH/traced")"
}
