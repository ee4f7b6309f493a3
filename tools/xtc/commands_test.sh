# shellcheck shell=bash
# ls, metrics, record and timeline on a real program, and who may reach one.

NOBODY=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# A directory that is short enough for sockets, and that another user can run programs from.
prepare() {
    PLACE=$(mktemp -d /tmp/xtc-test-XXXXXX)
    trap 'kill -CONT "${PROGRAM:-$BASHPID}" 2>/dev/null || true; rm -rf "$PLACE"' EXIT
    chmod 755 "$PLACE"
    cp "$XTC" "$FIXTURE" "$PLACE"
    export XTC_ADMIN_DIR=$PLACE/sockets XTC_ADMIN=${XTC_ADMIN:-1}
    XTC=$PLACE/xtc
}

# start [LAUNCHER]...: sets PROGRAM to the fixture's pid, and SERVER to the one that it tells, which
# differs in a daemon. It ends with the test, or at `finish`.
start() {
    local line
    rm -f "$SCRATCH/in" "$SCRATCH/out"
    mkfifo "$SCRATCH/in" "$SCRATCH/out"
    "$@" "$PLACE/fixture" <"$SCRATCH/in" >"$SCRATCH/out" 2>"$SCRATCH/reports" &
    PROGRAM=$!
    exec 3>"$SCRATCH/in"
    # shellcheck disable=SC2034
    read -r line SERVER <"$SCRATCH/out"
    expect_equal "its first line" ready "$line"
}

finish() {
    exec 3>&-
    wait "$PROGRAM"
}

# expect_failure STATUS WORDS COMMAND...
expect_failure() {
    local status=0 said
    said=$("${@:3}" 2>&1) || status=$?
    expect_equal "the status of ${*:3}, which said '$said'" "$1" "$status"
    [[ $said == *"$2"* ]] || fail "${*:3} said: $said"
}

# query EXPRESSION < JSON, in which the document is `it`.
query() {
    python3 -c 'import json, sys; it = json.load(sys.stdin); print(ascii(eval(sys.argv[1], {"it": it})))' "$1"
}

test_every_command_has_help_and_refuses_mistakes() {
    local command
    for command in ls top ps loops stacks metrics why slow record timeline; do
        expect_failure 0 "  $command " "$XTC" --help
        expect_failure 0 "xtc $command" "$XTC" "$command" --help
        expect_failure 0 "xtc $command" "$XTC" help "$command"
        expect_failure 2 "--bogus" "$XTC" "$command" --bogus
    done
    expect_failure 2 "is no command" "$XTC" bogus
    expect_failure 2 "Usage" "$XTC"
    expect_failure 0 "xtc 2." "$XTC" --version
}

test_ls_finds_a_program_until_it_exits_and_removes_its_socket() {
    need python3
    prepare && start
    expect_equal listing "[($PROGRAM, 'fixture', 1, 3)]" \
        "$("$XTC" ls --json | query '[(p["pid"], p["name"], p["loops"], p["processes"]) for p in it]')"
    expect_failure 0 "$PROGRAM  fixture" "$XTC" ls
    expect_equal mode 700 "$(stat -c %a "$XTC_ADMIN_DIR")"
    finish
    expect_equal "what is left" "" "$(ls -A "$XTC_ADMIN_DIR")"
    expect_equal listing "[]" "$("$XTC" ls --json | query it)"
    expect_failure 3 "no program has the pid $PROGRAM" "$XTC" metrics "$PROGRAM"
}

test_a_program_without_the_socket_gets_advice() {
    export XTC_ADMIN=maybe
    prepare && start
    expect_failure 3 "XTC_ADMIN=1" "$XTC" metrics "$PROGRAM"
    grep -q 'XTC_ADMIN is "maybe"' "$SCRATCH/reports" || fail "$(<"$SCRATCH/reports")"
}

test_a_program_may_move_the_socket_that_the_variable_started() {
    prepare
    start env OWN_SOCKET="$PLACE/own/socket"
    expect_failure 0 app_requests_total "$XTC" metrics "$PLACE/own/socket"
    expect_equal "what is left" "" "$(ls -A "$XTC_ADMIN_DIR")"
}

test_a_move_that_fails_leaves_the_socket_on() {
    prepare
    start env OWN_SOCKET="$PLACE/socket"
    expect_failure 0 app_requests_total "$XTC" metrics "$PROGRAM"
}

test_ls_passes_over_a_stopped_program() {
    prepare && start
    kill -STOP "$PROGRAM"
    until [[ $(cut -d' ' -f3 "/proc/$PROGRAM/task/"*/stat | sort -u) == T ]]; do sleep 0.01; done
    expect_failure 0 "no program can be reached" "$XTC" ls
}

test_another_user_is_refused_by_the_directory_and_by_the_socket() {
    need setpriv
    ((EUID == 0)) || skip "changing user needs root"
    prepare && start
    expect_failure 3 "is another user's" "${NOBODY[@]}" "$XTC" metrics "$PROGRAM"
    chmod 777 "$XTC_ADMIN_DIR" "$XTC_ADMIN_DIR/$PROGRAM.sock"
    expect_failure 3 "serves only its own user and root" "${NOBODY[@]}" "$XTC" metrics "$PROGRAM"
}

test_a_user_needs_no_privilege_and_root_is_served_too() {
    need setpriv
    ((EUID == 0)) || skip "changing user needs root"
    prepare
    install -d -m 700 -o 65534 "$XTC_ADMIN_DIR"
    start "${NOBODY[@]}"
    expect_failure 0 grinder "${NOBODY[@]}" "$XTC" stacks "$PROGRAM"
    expect_failure 0 app_requests_total "$XTC" metrics "$PROGRAM"
}

test_the_default_place_is_found_behind_a_private_tmp() {
    unshare -m true 2>/dev/null || skip "no mount namespace can be made"
    prepare
    unset XTC_ADMIN_DIR
    # shellcheck disable=SC2016
    start unshare -m sh -c 'cd "${0%/*}" && mount -t tmpfs none /tmp && exec ./fixture'
    [[ -S /proc/$PROGRAM/root/tmp/xtc-$EUID/$PROGRAM.sock ]] || fail "the socket is elsewhere"
    expect_failure 0 app_requests_total "$XTC" metrics "$PROGRAM"
}

test_the_librarys_threads_do_not_keep_a_program_alive() {
    prepare
    timeout 30 "$PLACE/fixture" leave
    expect_equal "what is left" "" "$(ls -A "$XTC_ADMIN_DIR")"
}

test_promtool_accepts_the_metrics() {
    need "${PROMTOOL:=promtool}"
    prepare && start
    "$XTC" metrics "$PROGRAM" >"$SCRATCH/text"
    grep -c '^xtc_mailbox_deepest_messages{name="a \\"b' "$SCRATCH/text"
    "$PROMTOOL" check metrics <"$SCRATCH/text"
}

test_metrics_as_json_keep_names_as_text() {
    need python3
    prepare && start
    expect_equal samples \
        '[(3, ['\''a "b"\\\\x0a\\x1b[31m\\xff \xe9'\'']), (-4, []), (1.5, ['\''a "b"\\\\x0a\\x1b[31m\\xff \xe9'\''])]' \
        "$("$XTC" metrics "$XTC_ADMIN_DIR/$PROGRAM.sock" --json | query \
            '[(s["value"], list(s["labels"].values())) for s in it if s["name"][0] == "a" and s["name"][-6:] not in ("bucket", "_count")]')"
}

test_perf_reads_a_recording() {
    local mode
    need perf
    prepare && start
    for mode in cpu:grind_away parked:parked_on_sleep; do
        "$XTC" record "$PROGRAM" --mode "${mode%:*}" --seconds 0.5 --hz 1000 -o "$SCRATCH/perf.data"
        perf report -i "$SCRATCH/perf.data" --stdio --sort comm,sym -g none </dev/null >"$SCRATCH/report"
        grep -q "grinder .*${mode#*:}" "$SCRATCH/report" || fail "$(<"$SCRATCH/report")"
    done
    expect_equal "what is left" "$PROGRAM.sock" "$(ls -A "$XTC_ADMIN_DIR")"
}

# begin_recording: sets RECORDER to the pid of a long `xtc record`, once it is under way.
begin_recording() {
    "$XTC" record "$PROGRAM" --seconds 600 -o "$SCRATCH/perf.data" 2>"$SCRATCH/said" 3>&- &
    RECORDER=$!
    until grep -qs recording "$SCRATCH/said"; do kill -0 "$RECORDER" && sleep 0.01; done
}

test_a_recording_that_is_ended_early_is_whole() {
    prepare && start
    expect_failure 4 "cannot write" "$XTC" record "$PROGRAM" -o "$SCRATCH/missing/perf.data"
    begin_recording
    expect_failure 4 "another client is recording" "$XTC" record "$PROGRAM" -o "$SCRATCH/second"
    kill -TERM "$RECORDER"
    wait "$RECORDER"
    expect_equal magic PERFILE2 "$(head -c 8 "$SCRATCH/perf.data")"
}

test_a_recording_that_loses_its_program_keeps_the_old_file() {
    local status=0
    prepare && start
    echo old >"$SCRATCH/perf.data"
    begin_recording
    finish
    wait "$RECORDER" || status=$?
    expect_equal status 3 "$status"
    expect_equal files old "$(cat "$SCRATCH"/perf.data*)"
    expect_equal "what is left" "" "$(ls -A "$XTC_ADMIN_DIR")"
}

test_a_timeline_has_named_processes_and_arrows() {
    need python3
    prepare && start
    "$XTC" timeline "$PROGRAM" --seconds 0.5 -o "$SCRATCH/trace.json"
    expect_equal events "[True, True]" "$(query \
        '[any(e["name"] == name for e in it["traceEvents"]) for name in ("grinder", "message")]' <"$SCRATCH/trace.json")"
}
