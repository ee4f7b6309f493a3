# shellcheck shell=bash
# Reaching, profiling and dumping a program where servers run: as a daemon, as another user, in a
# jail or a container, and across a deployment.

# The helpers of the commands' own test, without its cases.
# shellcheck source=/dev/null
source <(sed '/^test_/,$d' tools/xtc/commands_test.sh)

# eventually COMMAND...: for what the program does in its own time, such as making a socket again.
eventually() {
    local end=$((SECONDS + 30))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || fail "never: $*, which says: $("$@" 2>&1)"
        sleep 0.05
    done
}

need_root() {
    need setpriv
    if ((EUID != 0)) || ! unshare -m true 2>/dev/null; then
        skip "users and namespaces need root"
    fi
}

# expect_symbols FILE SYMBOL...
expect_symbols() {
    local symbol
    perf report -f -i "$1" --stdio --no-children --sort sym -g none </dev/null >"$SCRATCH/report"
    for symbol in "${@:2}"; do
        grep -q "$symbol" "$SCRATCH/report" || fail "no $symbol in: $(<"$SCRATCH/report")"
    done
}

# expect_recording PID SYMBOL...
expect_recording() {
    "$XTC" record "$1" --seconds 0.4 --hz 1000 -o "$SCRATCH/recorded"
    expect_symbols "$SCRATCH/recorded" "${@:2}"
}

# Waits until the fixture has computed for long enough to be in a profile.
has_computed() {
    (($(cut -d' ' -f14 "/proc/$1/stat") >= 20))
}

# As a deployment does.
replace() {
    cp "$XTC" "$1.new"
    mv -f "$1.new" "$1"
}

test_a_daemon_has_its_socket_and_its_profile_where_it_was_started() {
    need perf
    prepare && cd "$PLACE" || return
    start env XTC_ADMIN=Yes XTC_ADMIN_DIR=sockets XTC_PROFILE=on XTC_PROFILE_HZ=$'999\r' STEPS=daemon
    expect_failure 0 grinder "$XTC" ps "$SERVER"
    eventually has_computed "$SERVER"
    finish
    eventually test -e perf.data
    expect_symbols perf.data grind_away
    expect_equal "the files" "fixture perf.data sockets xtc" "$(shopt -s dotglob && echo *)"
}

test_a_daemon_takes_over_what_the_program_had_turned_on() {
    export XTC_ADMIN=0
    prepare && cd "$PLACE" || return
    ulimit -c 0
    start env OWN_SOCKET=own/socket OWN_DUMP=%p.json STEPS=daemon,abort
    eventually "$XTC" ps own/socket
    finish
    eventually grep -q grinder "$SERVER.json"
}

test_programs_that_share_a_profiles_path_each_keep_theirs() {
    prepare
    start env XTC_PROFILE="$PLACE/shared"
    XTC_PROFILE=$PLACE/shared "$PLACE/fixture" </dev/null
    finish
    expect_equal "the files" PERFILE2PERFILE2 "$(head -qc 8 "$PLACE"/shared "$PLACE"/shared.1)"
    grep -q "is now shared.1" "$SCRATCH/reports" || fail "$(<"$SCRATCH/reports")"
}

test_a_signal_ends_the_program_and_leaves_its_profile() {
    local signal status
    need perf
    prepare
    for signal in HUP INT TERM; do
        status=0
        start env --default-signal XTC_PROFILE="$PLACE/$signal" XTC_PROFILE_HZ=999
        eventually has_computed "$PROGRAM"
        kill -s "$signal" "$PROGRAM" "$PROGRAM"
        wait "$PROGRAM" || status=$?
        expect_equal "the status" $((128 + $(kill -l "$signal"))) "$status"
        expect_symbols "$PLACE/$signal" grind_away
    done
    expect_equal "the sockets of the dead" "$PROGRAM.sock" "$(ls -A "$XTC_ADMIN_DIR")"
}

test_an_ignored_signal_stays_ignored_and_a_kill_leaves_no_draft() {
    prepare
    mkdir "$PLACE/out"
    start env --ignore-signal=HUP XTC_PROFILE="$PLACE/out/perf.data"
    kill -HUP "$PROGRAM"
    expect_failure 0 grinder "$XTC" ps "$PROGRAM"
    kill -KILL "$PROGRAM"
    expect_equal "what is left" "" "$(ls -A "$PLACE/out")"
}

test_a_socket_that_is_removed_comes_back() {
    prepare && start
    rm "$XTC_ADMIN_DIR/$PROGRAM.sock"
    eventually "$XTC" metrics "$PROGRAM"
    eventually rm -r "$XTC_ADMIN_DIR" # the socket may come back before its directory is gone
    eventually env -u XTC_ADMIN_DIR "$XTC" metrics "$PROGRAM"
    finish
    expect_equal "what is left" "" "$(ls -A "$XTC_ADMIN_DIR")"
}

test_a_replaced_program_keeps_its_symbols() {
    need perf
    prepare && start
    replace "$PLACE/fixture"
    expect_recording "$PROGRAM" grind_away
    expect_failure 0 await_end_of_input "$XTC" stacks "$PROGRAM"
}

test_a_program_and_a_library_that_are_replaced_during_a_profile_keep_their_symbols() {
    need perf && need_root
    prepare
    cp "$LIBRARY" "$PLACE/library.so"
    start env XTC_PROFILE="$PLACE/perf.data" XTC_PROFILE_HZ=999 PLUGIN="$PLACE/library.so"
    eventually has_computed "$PROGRAM"
    replace "$PLACE/fixture"
    rm "$PLACE/library.so"
    eventually sh -c "'$XTC' stacks $PROGRAM | grep burn_in_library"
    finish
    expect_symbols "$PLACE/perf.data" grind_away burn_in_library
}

# Runs a command with the fixture's view of the files.
inside() {
    nsenter --target "$PROGRAM" --mount --wd "$@"
}

# start_with_private_tmp [VARIABLE=VALUE]...: as systemd's PrivateTmp does. It may hide $SCRATCH, so
# it has a folder for root's files.
start_with_private_tmp() {
    unset XTC_ADMIN_DIR
    cd "$PLACE" || return
    # shellcheck disable=SC2016
    start env "$@" unshare -m sh -c \
        'mount -t tmpfs none /tmp && mkdir -m 755 /tmp/root && exec ./fixture'
}

test_after_setuid_root_and_the_new_user_alone_are_served() {
    need_root
    prepare && start_with_private_tmp STEPS=setuid
    exec 4<"/proc/$PROGRAM/root/tmp"
    expect_failure 0 app_requests_total "$XTC" metrics "$PROGRAM"
    eventually inside "${NOBODY[@]}" ./xtc metrics "$PROGRAM"
    inside "${NOBODY[@]}" ./xtc record "$PROGRAM" --seconds 0.05 -o /tmp/perf.data
    expect_failure 3 "is another user's" \
        inside setpriv --reuid=65533 --regid=65533 --clear-groups ./xtc metrics "$PROGRAM"
    expect_equal "its lines in the list" 1 "$("$XTC" ls | grep -c "^ *$PROGRAM  fixture")"
    exec 5<"/proc/$PROGRAM/ns/mnt" # which keeps that /tmp
    finish
    expect_equal "the sockets" "" "$(find /dev/fd/4/ -type s)"
}

test_a_user_whom_the_server_only_acts_for_is_not_served() {
    need_root
    prepare && start_with_private_tmp STEPS=seteuid
    # The program looks after its sockets between any two clients.
    expect_failure 0 app_requests_total "$XTC" metrics "$PROGRAM"
    expect_failure 0 app_requests_total "$XTC" metrics "$PROGRAM"
    expect_failure 3 "no admin socket" inside "${NOBODY[@]}" ./xtc metrics "$PROGRAM"
}

test_after_setuid_files_that_cannot_be_put_in_place_go_to_tmp() {
    local ending file
    need_root
    prepare
    ulimit -c 0
    for ending in exit abort; do
        start_with_private_tmp "STEPS=setuid,$ending" XTC_PROFILE=1 XTC_TAIL=/tmp/root/crash.json
        exec 4<"/proc/$PROGRAM/root/tmp" 5<"/proc/$PROGRAM/ns/mnt"
        finish || [[ $ending == abort ]]
        file=$(sed -n 's|.* is in /tmp/\([^,/]*\).*|\1|p' "$SCRATCH/reports")
        [[ -f /dev/fd/4/$file && -s /dev/fd/4/$file ]] || fail "$(<"$SCRATCH/reports")"
    done
}

test_a_program_in_an_empty_jail_is_reached_and_profiled() {
    need perf && need_root
    prepare
    mkdir "$PLACE/jail"
    start env JAIL="$PLACE/jail" STEPS=setuid
    expect_recording "$PROGRAM" grind_away
    expect_failure 0 await_end_of_input "$XTC" stacks "$PROGRAM"
    kill -KILL "$PROGRAM"
}

test_files_arrive_from_a_jail() {
    need perf && need_root
    prepare && cd "$PLACE" || return
    mkdir jail
    ulimit -c 0
    start env JAIL=jail XTC_PROFILE=perf.data XTC_PROFILE_HZ=999
    eventually has_computed "$PROGRAM"
    kill -TERM "$PROGRAM"
    wait "$PROGRAM" || true
    expect_symbols perf.data grind_away
    start env JAIL=jail XTC_TAIL=crash.json STEPS=abort
    finish || true
    grep -q grinder crash.json || fail "$(<"$SCRATCH/reports")"
}

test_containers_with_one_pid_share_a_directory_and_have_symbols() {
    local name pids=()
    need perf pgrep python3 && need_root
    prepare
    mkdir "$PLACE/app"
    for name in first second; do
        # shellcheck disable=SC2016
        start unshare -pfm --mount-proc --kill-child sh -c \
            'cd "${0%/*}" && mount -t tmpfs none app && cp fixture "app/$1" && exec "app/$1"' \
            "$PLACE/" "$name"
        pids+=("$(pgrep -P "$PROGRAM")")
        [[ $name == second ]] || exec 4>&3
    done
    expect_equal listing "[(${pids[0]}, 'first'), (${pids[1]}, 'second')]" \
        "$("$XTC" ls --json | query 'sorted(((p["pid"], p["name"]) for p in it), key=lambda p: p[1])')"
    expect_failure 0 app_requests_total "$XTC" metrics "${pids[0]}"
    expect_recording "${pids[1]}" grind_away
    [[ -f $(echo "$SCRATCH"/recorded.code/*/second) ]] || fail "the first program was recorded"
}
