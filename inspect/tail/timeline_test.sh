# shellcheck shell=bash
# The recorder's dump, on request and at a crash, from a program that never turns it on.

# run_fixture HOW: prints the exit status. Its output is in $SCRATCH/out and $SCRATCH/err.
run_fixture() {
    local program status=0
    program=$(realpath "$FIXTURE")
    ulimit -c 0
    (cd "$SCRATCH" && XTC_TAIL=${TAIL:-crash-%p.json} exec "$program" "$1" >out 2>err) || status=$?
    echo "$status"
}

expect_whole_story() {
    local echo='a "b"\\x0a\x1b[31m\xff é'
    need python3
    expect_equal "the timeline" "arrows $echo -> asker: 5
arrows asker -> $echo: 5
format 1
spans $echo in asker: 5
track $echo
track asker
track gone
track loop 0
track loop 1" "$(python3 "$SUMMARISE" "$1")"
}

test_a_dump_has_named_processes_and_arrows() {
    expect_equal status 0 "$(run_fixture dump)"
    expect_whole_story "$SCRATCH/out"
}

test_an_abort_dumps_and_still_ends_the_program() {
    expect_equal status 134 "$(run_fixture abort)"
    expect_whole_story "$SCRATCH"/crash-[0-9]*.json
    grep -q '"name":"asker".*"then":"crashes"' "$SCRATCH"/crash-*.json || fail "no crash is marked"
    grep -q "timeline is in .*/crash-" "$SCRATCH/err" || fail "$(<"$SCRATCH/err")"
}

test_a_stack_overflow_dumps_and_is_still_named() {
    expect_equal status 139 "$(run_fixture overflow)"
    expect_whole_story "$SCRATCH"/crash-[0-9]*.json
    grep -q "stack overflow in process .* (asker)" "$SCRATCH/err" || fail "$(<"$SCRATCH/err")"
}

test_the_programs_own_handler_runs_after_the_dump() {
    expect_equal status 42 "$(run_fixture handled)"
    expect_whole_story "$SCRATCH"/crash-[0-9]*.json
}

test_a_fifo_that_nobody_reads_does_not_hold_up_the_end() {
    mkfifo "$SCRATCH/fifo"
    exec 3<>"$SCRATCH/fifo"
    expect_equal status 134 "$(TAIL=fifo run_fixture abort)"
    grep -q "kept the flight recorder's timeline from" "$SCRATCH/err" || fail "$(<"$SCRATCH/err")"
}

test_a_clean_exit_writes_nothing() {
    expect_equal status 0 "$(run_fixture exit)"
    expect_equal files "err out" "$(cd "$SCRATCH" && echo *)"
}

test_a_bad_path_is_reported_at_the_start() {
    expect_equal status 0 "$(TAIL=missing/file run_fixture exit)"
    grep -q "XTC_TAIL is ignored: .*missing/" "$SCRATCH/err" || fail "$(<"$SCRATCH/err")"
}
