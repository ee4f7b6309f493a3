# shellcheck shell=bash
# Short runs of the endurance program: it is clean, and its checks can fail.

endure() {
    TMPDIR=$SCRATCH "$ENDURANCE" "$@" >"$SCRATCH/output" 2>&1
}

expect_output() {
    grep -qE -- "$1" "$SCRATCH/output" || fail "no '$1' in: $(<"$SCRATCH/output")"
}

expect_a_failure() {
    ! endure --backend poll --loops 2 "$@" || fail "it passed: $(<"$SCRATCH/output")"
}

test_each_backend_is_clean_with_2_and_8_loops() {
    endure --seed 1 2 || fail "$(<"$SCRATCH/output")"
    expect_output '^epoll, 2 loops: [1-9][0-9]* waves, [1-9][0-9]* messages'
    expect_output '^poll, 8 loops: [1-9][0-9]* waves, [1-9][0-9]* messages'
    expect_output '^(6 clean, 0|4 clean, 2) skipped'
}

test_a_hang_ends_in_a_dump() {
    expect_a_failure --plant hang --patience 2 1
    expect_output 'it hangs'
    expect_output ' actor: loop [0-9]+, state [0-9], waits for'
    grep -q traceEvents "$SCRATCH"/xtc-endurance-*/timeline.json || fail "no timeline"
}

test_a_lost_message_is_noticed() {
    expect_a_failure --plant loss 1
    expect_output 'actor [0-9]+ got .* in place of'
}

test_memory_and_descriptors_stay_flat() {
    endure --backend epoll --loops 2 --seed 2 5 || fail "$(<"$SCRATCH/output")"
    grep -q 'KiB in use' "$SCRATCH/output" || skip "too few waves to judge them"
}

test_a_leak_is_noticed() {
    if endure --backend poll --loops 2 --plant leak 5; then
        grep -q 'KiB in use' "$SCRATCH/output" || skip "too few waves to judge the memory"
        fail "it passed: $(<"$SCRATCH/output")"
    fi
    expect_output 'KiB in use have grown'
}

test_bad_arguments_get_the_usage() {
    local arguments
    for arguments in "" 0 1x "1 2" "--backend select 1" "--loops 0 1" "--what 1"; do
        # shellcheck disable=SC2086
        ! endure $arguments || fail "it took '$arguments'"
        expect_output '^usage: endurance'
    done
}
