# The real gdb on fixture.c, which PROGRAM names: live, attached, and on core files.
# shellcheck shell=bash

WAITER="'the waiter, whose name is longer than fits in a slot'"

need_gdb() {
    need gdb
    gdb -q -nx -batch -ex 'python print("yes")' 2>&1 | grep -x yes >/dev/null ||
        skip "this gdb has no Python"
    gdb -q -nx -batch -ex run --args true 2>&1 | grep 'exited normally' >/dev/null ||
        skip "gdb may not trace a program here"
}

# debug GDB_ARGUMENT... -- COMMAND...: leaves the Nth command's output in $SCRATCH/N.
debug() {
    local arguments=() commands=() count=0 command
    for (( ; $# > 0; )); do
        [[ $1 != -- ]] || break
        arguments+=("$1")
        shift
    done
    for command in "${@:2}"; do
        commands+=(-ex "echo \\n@@ $((++count))\\n" -ex "$command")
    done
    PYTHONDONTWRITEBYTECODE=1 gdb -q -nx -batch -x "${SCRIPT:-tools/gdb/xtc_gdb.py}" \
        "${arguments[@]}" "${commands[@]}" </dev/null >"$SCRATCH/all" 2>&1 || true
    rm -f "$SCRATCH"/[0-9]*
    awk -v dir="$SCRATCH" '/^@@ / { file = dir "/" $2; printf "" >file; next }
        file != "" && $0 != "" { print >file }' "$SCRATCH/all"
    ! grep -E 'Python Exception|Traceback' "$SCRATCH/all" || fail "the script crashed"
}

# says N PATTERN...: that command printed lines that match these, in this order.
says() {
    local file=$SCRATCH/$1 from=1 pattern line
    for pattern in "${@:2}"; do
        line=$(tail -n "+$from" "$file" | grep -nE -- "$pattern" | sed -n '1s/:.*//p') ||
            fail "no /$pattern/ from line $from of: $(cat "$file")"
        from=$((from + line))
    done
}

omits() {
    ! grep -E -- "$2" "$SCRATCH/$1" || fail "command $1 printed /$2/"
}

# fact NAME: what the fixture printed about that.
fact() {
    sed -n "s/^$1 //p" "$SCRATCH/facts"
}

# The backtrace of command N ends at a fiber's entry, with nothing made up beyond it.
ends_cleanly() {
    grep '^#' "$SCRATCH/$1" | tail -n 1 | grep -E 'xtc[._]+context_(re)?start' >/dev/null ||
        fail "it does not end at the entry: $(cat "$SCRATCH/$1")"
    omits "$1" 'Backtrace stopped|corrupt'
}

# examine GDB_ARGUMENT...: the same must hold however gdb came by the program.
examine() {
    local hog='process [0-9]+ \(hog\)' backlog victim
    debug "$@" -- xtc-loops 'xtc-procs 3' 'xtc-procs all' "xtc-proc $WAITER" 'xtc-proc victim' \
        'xtc-mailbox backlog' xtc-stranded "xtc-bt $WAITER" 'xtc-bt hog' 'xtc-proc left' \
        "xtc-frame $WAITER 0 -- frame function place_order" 'xtc-bt bear\x0a\x1b' 'thread apply all bt'
    backlog="process $(fact backlog) \\(backlog\\)"
    victim="process $(fact victim) \\(victim\\)"
    says 1 '^1\.0 +[0-9]+ +66 +0 +1 ' "^1\\.1 +[0-9]+ +7 +2 +0 .*running $hog"
    says 2 "^$(fact backlog) +backlog +4 +4096 +1.1 +ready" "^$(fact victim) +victim +1 " \
        'and 70 more' '^73 processes, and 1 other task'
    says 3 'bear\\x0a\\x1b .*hibernating' "reader .*parked +descriptor $(fact fd)$"
    says 3 "hog .*running$"
    expect_equal "the crowd" 60 "$(grep -c 'crowd .*the end of a sleep' "$SCRATCH/3")"
    says 4 "^process $(fact waiter) " 'parked, traps exits' 'a message$' '<place_order>' \
        "linked to: +$backlog" "monitors: +$victim, ref $(fact ref)$"
    says 5 "monitored by: +process $(fact waiter) .*ref $(fact ref)$"
    says 6 'has 4 unread' '^1 +signal .*DOWN .* exited, reason 9' "^2 +message +$hog +5 .*\"first\"$" \
        '^3 .*"\\x1b\[2J\\xff"$' '^4 .*"last"$'
    says 7 '^Deadlocked' '\(left\) waits for the mutex at .*\(right\)$' \
        '\(right\) waits for the mutex at .*\(left\)$' \
        '^Woken' "$victim is ready on loop 1.1, which is running $hog" \
        '^Not to be woken' "^  1 task with a timer or I/O on loop 1.1, which is running $hog" \
        '^Not woken' "fiber $(fact fiber) waits for the end of an endless sleep" \
        '\(caller\) waits for a reply from .*\(server\)$' '^Waiting for mail' 'the waiter'
    says 7 '^Not woken' '\(holder\) waits for a reply from .*\(saver\)$'
    omits 7 'crowd|reader'
    says 8 'parked$' '^#0 ' 'await_delivery' '^ +n_attempts = 42$' 'place_order ' \
        'order = \{quantity = 7, item = .*"widget"\}'
    omits 8 '^#.*(crunch|hog)|\?\?'
    ends_cleanly 8
    says 9 'running on thread' 'crunch ' 'n_rounds = 1234'
    ends_cleanly 9
    says 10 'waits for: +the mutex' 'holds: +the mutex'
    says 11 'place_order '
    says 12 'hibernating, and has no stack.*<nap>'
    says 13 'crunch ' # the threads have their own frames back
    omits 13 'place_order'
    ! grep -q $'\x1b' "$SCRATCH/all" || fail "an escape code reached the terminal"
}

# live ENDING: the arguments that run the fixture in gdb until it stops.
live() {
    LIVE=("${PROGRAM:?}" -ex "run $1 >$SCRATCH/facts")
}

test_a_live_program() {
    need_gdb
    live trap
    examine "${LIVE[@]}"
}

test_a_program_that_is_attached_to_and_goes_on_afterwards() {
    local pid
    need_gdb
    mkfifo "$SCRATCH/pipe"
    "$PROGRAM" spin >"$SCRATCH/pipe" &
    pid=$!
    # shellcheck disable=SC2064
    trap "kill $pid" EXIT
    sed /^ready/q "$SCRATCH/pipe" >"$SCRATCH/facts"
    gdb -q -nx -batch -p "$pid" >/dev/null 2>&1 || skip "gdb may not attach here"
    examine -p "$pid"
    kill -0 "$pid"
}

# crash ENDING: has the kernel write the fixture's core file to $SCRATCH/core.
crash() {
    local program
    program=$(realpath "$PROGRAM")
    mkdir "$SCRATCH/crash"
    ulimit -c unlimited || skip "core files are not allowed here"
    [[ $(</proc/sys/kernel/core_pattern) == [!/\|]* ]] || skip "the kernel sends core files elsewhere"
    ! (cd "$SCRATCH/crash" && exec "$program" "$1") >"$SCRATCH/facts" 2>"$SCRATCH/stderr" ||
        fail "it did not crash"
    mv "$SCRATCH"/crash/* "$SCRATCH/core"
}

test_the_kernels_core_file() {
    need_gdb
    crash abort
    examine "$PROGRAM" "$SCRATCH/core"
}

test_the_core_file_of_a_stack_overflow() {
    need_gdb
    crash overflow
    debug "$PROGRAM" "$SCRATCH/core" -- 'xtc-bt hog 3' 'xtc-bt hog all'
    says 1 'running on thread' '^#2 .*recurse' 'and more frames'
    ends_cleanly 2
}

test_a_core_file_from_xtc_gcore() {
    need_gdb
    live trap
    debug "${LIVE[@]}" -- "xtc-gcore $SCRATCH/core"
    says 1 'with 73 stacks'
    examine "$PROGRAM" "$SCRATCH/core"
}

test_a_core_file_from_gcore_has_the_records_and_says_if_it_lacks_the_stacks() {
    need_gdb
    live trap
    debug "${LIVE[@]}" -- "gcore $SCRATCH/core"
    debug "$PROGRAM" "$SCRATCH/core" -- xtc-procs "xtc-bt $WAITER" xtc-stranded 'xtc-proc left'
    says 1 'backlog +4 ' '^73 processes'
    says 2 'n_attempts = 42|missing from this core file.*xtc-gcore'
    says 3 '^Deadlocked'
    says 4 'holds: +the mutex'
}

test_channels_and_groups_are_named_and_a_join_is_part_of_a_deadlock() {
    need_gdb
    live groups
    debug "${LIVE[@]}" -- xtc-stranded
    says 1 '^Deadlocked' '\(owner\) is joining group workers \(2 running\)$' \
        '\(workers\) waits for the mutex .*\(owner\)$' \
        '^Not woken' '\(workers\) is receiving from channel jobs \(0 of 64\)$'
}

test_a_daemon_that_waits_for_mail_is_among_the_stranded() {
    need_gdb
    live groups
    debug "${LIVE[@]}" -- xtc-stranded
    says 1 '^Waiting for mail with no timeout' '\(janitor\) '
}

test_a_plain_backtrace_ends_at_the_fibers_entry_and_the_selection_is_kept() {
    need_gdb
    live trap
    debug "${LIVE[@]}" -- bt 'frame function crunch' 'xtc-bt left' xtc-loops 'print n_rounds' \
        "xtc-bt $WAITER"
    says 1 'crunch ' 'hog '
    ends_cleanly 1
    says 5 '= 1234$'
    debug "${LIVE[@]}" -- \
        "xtc-frame $WAITER $(sed -n 's/^#\([0-9]*\) .*place_order .*/\1/p' "$SCRATCH/6") -- p order.item"
    says 1 '"widget"$'
}

test_a_process_is_named_by_pid_or_name_and_mistakes_are_explained() {
    need_gdb
    live trap
    debug "${LIVE[@]}" -- xtc-loops
    debug "${LIVE[@]}" -- "xtc-proc $(fact victim)" "xtc-proc $(printf %#x "$(fact victim)")" \
        'xtc-proc crowd' 'xtc-proc nobody' xtc-bt 'xtc-procs some' "xtc-mailbox $(fact fiber)" \
        "xtc-bt $(fact fiber)" 'xtc-frame left 999 -- info locals' 'xtc-mailbox backlog 1' 'help xtc-bt' \
        'xtc-frame left 0 -- fini' 'xtc-frame left 0 -- p (int)getpid()' 'set language rust' 'xtc-proc left'
    says 1 '\(victim\)$'
    says 2 '\(victim\)$'
    says 3 '^60 processes have that name'
    says 4 '^No live process has the pid or name nobody'
    says 5 '^Usage: xtc-bt '
    says 6 '^Usage: xtc-procs '
    says 7 'has no mailbox'
    says 8 '^fiber .*parked$' 'xtc_proc_sleep '
    says 9 'has no frame 999'
    says 10 'DOWN' 'and 3 more'
    says 11 'with its locals'
    says 12 'would run the program'
    says 13 'Cannot call functions'
    says 15 '<cross>'
}

test_what_is_missing_is_said() {
    local commands=(xtc-loops xtc-procs 'xtc-proc hog' 'xtc-mailbox hog' 'xtc-bt hog' xtc-stranded) n
    need_gdb
    need objcopy
    objcopy --strip-debug "$PROGRAM" "$SCRATCH/no-debug"
    objcopy --strip-all "$PROGRAM" "$SCRATCH/stripped"
    debug "$SCRATCH/no-debug" -ex 'run trap' -- "${commands[@]}"
    for n in {1..6}; do
        says "$n" '^libxtc has no debug information'
        expect_equal lines 1 "$(wc -l <"$SCRATCH/$n")"
    done
    debug "$SCRATCH/stripped" -ex 'run trap' -- xtc-procs
    says 1 'no libxtc here, or it has no symbols'
    debug "$PROGRAM" -- xtc-procs 'break main' run xtc-procs
    says 1 'no process or core file'
    says 4 'has no loop'
}

test_the_dist_archive_has_all_that_it_takes() {
    need_gdb
    tar -C "$SCRATCH" -xzf "${ARCHIVE:?}" --strip-components=1
    "$CC" -g -I"$SCRATCH/include" -o "$SCRATCH/shared" tools/gdb/fixture.c -L"$SCRATCH/lib" -lxtc \
        -Wl,-rpath,"$SCRATCH/lib"
    SCRIPT=$SCRATCH/share/libxtc/gdb/xtc_gdb.py
    examine "$SCRATCH/shared" -ex "run trap >$SCRATCH/facts"
}
