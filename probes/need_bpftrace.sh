# shellcheck shell=bash
# For shell tests that attach the real bpftrace.

CAP_SYS_ADMIN=21

# Skips the case, saying what is missing, unless bpftrace can run.
need_bpftrace() {
    local capabilities
    need bpftrace
    capabilities=$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
    ((EUID == 0 && (0x$capabilities >> CAP_SYS_ADMIN & 1))) ||
        skip "bpftrace needs root with CAP_SYS_ADMIN"
    bpftrace -e 'BEGIN { exit(); }' >"$SCRATCH/trial" 2>&1 ||
        skip "bpftrace cannot run any program here: $(cat "$SCRATCH/trial")"
}
