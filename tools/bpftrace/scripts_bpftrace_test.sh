# Each script under the real bpftrace, on the scenes of scenes.c and on races.c.
#
# A planted delay is at least 70 ms. What is healthy is held to the time that the scene itself
# measured around it, so no case has a margin that load could use up.
# shellcheck shell=bash

# shellcheck source=probes/need_bpftrace.sh
source probes/need_bpftrace.sh

LAUNCHER=tools/bpftrace/xtc-bpftrace
STATIC=$(realpath "${SDT_PROGRAM:?}")
SHARED=$TEST_TMPDIR/shared_scenes
RACES=$(realpath "${RACES_PROGRAM:?}")
PLANTED_US=65536

begin() {
    need_bpftrace
    children=()
    trap 'kill "${children[@]}" 2>/dev/null || true' EXIT
    report=$SCRATCH/report
}

# The scenes on a dtrace build's libxtc.so. STATIC has an sdt build's archive.
build_shared() {
    local folder=$PWD/tools/bpftrace/dtrace_library
    [[ -e $SHARED ]] || "$CC" -O1 -fno-omit-frame-pointer -Ixtc/include tools/bpftrace/scenes.c \
        -o "$SHARED" -L"$folder" -Wl,-rpath,"$folder" -l:libxtc.so -pthread
}

# await PATTERN FILE PID: until the process has written such a line.
await() {
    until grep -qs "$1" "$2"; do
        kill -0 "$3" 2>/dev/null || grep -qs "$1" "$2" || fail "no '$1' in: $(cat "$2")"
        sleep 0.02
    done
}

# on_command SCRIPT PROGRAM [ARGUMENT]...
on_command() {
    facts=$report
    "$LAUNCHER" "$1" -c "${@:2}" </dev/null >"$report"
    cat "$report"
}

# attach SCRIPT PROGRAM SCENE: attaches once the scene is ready, and lets it play.
attach() {
    facts=$SCRATCH/facts
    mkfifo "$SCRATCH/cues"
    "${@:2}" <"$SCRATCH/cues" >"$facts" &
    program=$!
    children+=("$program")
    exec 3>"$SCRATCH/cues"
    await '^ready' "$facts" "$program"
    ! grep -q '^refused' "$facts" || skip "$(grep '^refused' "$facts")"
    "$LAUNCHER" "$1" -p "$program" >"$report" 3>&- &
    tracer=$!
    children+=("$tracer")
    await '^Tracing' "$report" "$tracer"
    echo >&3
    await '^played' "$facts" "$program"
}

# Ends the program, and with it the trace.
detach() {
    exec 3>&-
    wait "$program"
    wait "$tracer"
    cat "$facts" "$report"
}

# Another process of the same program, which parks and waits for locks until the case ends.
start_bystander() {
    mkfifo "$SCRATCH/silence"
    "$1" busy <>"$SCRATCH/silence" >"$SCRATCH/bystander" &
    children+=($!)
    await '^ready' "$SCRATCH/bystander" $!
}

fact() {
    sed -n "s/^$1=//p" "$facts"
}

# value KEY: what the report has for it, or 0.
value() {
    awk -v key="$1: " 'index($0, key) == 1 { n = $NF } END { print n == "" ? 0 : n }' "$report"
}

# count_from KEY FLOOR: how many of a histogram's samples are in buckets from FLOOR up.
count_from() {
    awk -v key="$1:" -v floor="$2" '
        /^@/ { inside = index($0, key) == 1 }
        inside && /^\[/ {
            low = substr($1, 2)
            low *= low ~ /K/ ? 1024 : low ~ /M/ ? 1048576 : 1
            sub(/ *\|.*/, "")
            if (low >= floor) n += $NF
        }
        END { print n + 0 }' "$report"
}

keys() {
    sed -n "s/^$1\[\(.*\)\]:.*/\1/p" "$report" | sort
}

expect_at_least() {
    (($3 >= $2)) || fail "$1: expected at least $2, got $3"
}

# expect_maps NAME...: the report is complete, and has no map but these.
expect_maps() {
    ! grep -q INCOMPLETE "$report" || fail "the report is incomplete"
    expect_equal "other maps" "" "$(grep -o '^@[a-z_]*' "$report" | grep -vxFf <(printf '@%s\n' "$@"))"
}

expect_park_scene() {
    expect_maps parks waiting_us runnable_us worst_runnable_us_by_pid
    expect_equal reasons $'mailbox\nsync' "$(keys @parks)"
    expect_equal "mailbox parks" "$1" "$(value '@parks[mailbox]')"
    expect_equal "sync parks" 1 "$(value '@parks[sync]')"
    expect_at_least starved $PLANTED_US "$(value "@worst_runnable_us_by_pid[$(fact starved)]")"
    expect_at_least "slow to run" 1 "$(count_from '@runnable_us[mailbox]' $PLANTED_US)"
    expect_equal "long waits" 1 "$(count_from '@waiting_us[sync]' $PLANTED_US)"
    expect_equal "blamed on the loop" 0 "$(count_from '@runnable_us[sync]' "$(fact bound_us)")"
}

test_park_latency_leaves_out_an_earlier_park_and_another_process() {
    begin
    start_bystander "$STATIC"
    attach xtc_park_latency "$STATIC" park
    detach
    expect_park_scene 1
}

test_park_latency_follows_a_command_with_a_shared_library_from_its_start() {
    begin
    build_shared
    start_bystander "$SHARED"
    on_command xtc_park_latency "$SHARED" park
    expect_park_scene 2
}

test_park_latency_parts_a_wait_at_the_wake_that_ended_it() {
    begin
    on_command xtc_park_latency "$RACES"
    expect_equal "before the latched wake" 1 "$(count_from '@waiting_us[sync]' $PLANTED_US)"
    expect_equal "after it" 1 "$(count_from '@runnable_us[sync]' $PLANTED_US)"
    expect_equal "past a stray wake" 1 "$(count_from '@waiting_us[future]' $PLANTED_US)"
}

test_lock_contention_names_the_lock_its_waiters_and_their_stack() {
    local lock number
    begin
    build_shared
    attach xtc_lock_contention "$SHARED" lock
    await update_account "$report" "$tracer"
    detach
    expect_maps wait_us waits_by_lock total_us_by_lock total_us_by_stack total_us_by_pid
    lock="amutex, $(fact mutex)"
    expect_equal locks "$lock" "$(keys @waits_by_lock)"
    expect_equal waits 3 "$(value "@waits_by_lock[$lock]")"
    expect_equal "long waits" 3 "$(count_from '@wait_us[amutex]' $PLANTED_US)"
    expect_equal waiters "$(fact waiter | sort)" "$(keys @total_us_by_pid)"
    number=$(awk '/^stack/ { number = $2 + 0 } /update_account/ { print number }' "$report")
    expect_at_least "the stack's time" $((3 * PLANTED_US)) "$(value "@total_us_by_stack[$lock, $number]")"
    ! grep -q read_index "$report" || fail "a reader that met no writer is blamed"
}

test_lock_contention_follows_a_waiter_to_another_thread() {
    begin
    on_command xtc_lock_contention "$RACES"
    expect_at_least "the wait" $((2 * PLANTED_US)) "$(value '@total_us_by_lock[amutex, 0x1000]')"
}

test_timer_lateness_finds_the_sleeper_behind_a_hog() {
    begin
    attach xtc_timer_lateness "$STATIC" timer
    detach
    expect_maps timers late_us worst_late_us_by_pid
    expect_equal cancelled 1 "$(value '@timers[cancelled]')"
    expect_equal fired 4 "$(value '@timers[fired]')"
    expect_equal earlier 1 "$(count_from '@late_us[armed before the trace]' 0)"
    expect_equal callbacks 1 "$(count_from '@late_us[callback]' 0)"
    expect_equal sleeps 2 "$(count_from '@late_us[task]' 0)"
    expect_at_least late $PLANTED_US "$(value "@worst_late_us_by_pid[$(fact late)]")"
    expect_at_least punctual "$(value "@worst_late_us_by_pid[$(fact punctual)]")" "$(fact bound_us)"
}

test_aio_latency_finds_the_slow_read_and_the_failure() {
    begin
    XTC_IO_BACKEND=uring attach xtc_aio_latency "$STATIC" ring
    detach
    expect_maps aio_us aio_failures pool_queue_us pool_run_us pool_longest_queue
    expect_equal operations $'fsync\npread\npwrite' "$(keys @aio_us)"
    expect_equal reads 1 "$(count_from '@aio_us[pread]' 0)"
    expect_equal "slow reads" 1 "$(count_from '@aio_us[pread]' $PLANTED_US)"
    expect_equal "slow writes" 0 "$(count_from '@aio_us[pwrite]' "$(fact bound_us)")"
    expect_equal failures fsync "$(keys @aio_failures)"
}

test_aio_latency_finds_a_job_that_queues_behind_a_slow_one() {
    begin
    on_command xtc_aio_latency "$STATIC" pool
    expect_maps pool_queue_us pool_run_us pool_longest_queue
    expect_equal queued 2 "$(count_from @pool_queue_us 0)"
    expect_equal ran 2 "$(count_from @pool_run_us 0)"
    expect_at_least "long in the queue" 1 "$(count_from @pool_queue_us $PLANTED_US)"
    expect_at_least "long on a thread" 1 "$(count_from @pool_run_us $PLANTED_US)"
}

test_aio_latency_does_with_the_probes_that_a_static_link_kept() {
    begin
    on_command xtc_aio_latency "$RACES"
    expect_maps pool_run_us
    expect_equal ran 1 "$(count_from @pool_run_us 0)"
}

test_lost_wake_tells_never_woken_from_never_resumed() {
    begin
    attach xtc_lost_wake "$STATIC" wake
    detach
    expect_maps never_woken woken_not_resumed
    expect_equal "never woken" "$(fact forgotten), sync, $(fact mutex)" "$(keys @never_woken)"
    expect_equal "never resumed" "$(printf '%s, -1\n' "$(fact early_victim)" "$(fact victim)" | sort)" \
        "$(keys @woken_not_resumed)"
}

expect_nobody_stranded() {
    grep -q '^Woken but never resumed' "$report" || fail "there is no report"
    expect_maps
}

test_lost_wake_blames_neither_a_healthy_command_nor_another_process() {
    begin
    start_bystander "$STATIC"
    on_command xtc_lost_wake "$STATIC" wake healthy
    grep -qx played "$report" || fail "the scene did not finish"
    expect_nobody_stranded
}

test_lost_wake_blames_nobody_after_attaching_amid_migrations() {
    begin
    attach xtc_lost_wake "$STATIC" busy
    detach
    expect_nobody_stranded
}

test_lost_wake_marks_a_wake_that_was_latched_during_the_park() {
    begin
    on_command xtc_lost_wake "$RACES"
    expect_maps never_woken latched
    expect_equal parked "3, mailbox, 0x0" "$(keys @never_woken)"
    expect_equal latched 3 "$(keys @latched)"
}

test_the_launcher_makes_room_for_a_crowd() {
    begin
    on_command xtc_lost_wake "$STATIC" crowd >/dev/null
    expect_maps never_woken
    expect_equal receivers 5000 "$(keys @never_woken | grep -c mailbox)"
}

test_each_script_says_when_its_maps_are_full() {
    local script
    begin
    for script in tools/bpftrace/*.bt; do
        BPFTRACE_MAP_KEYS_MAX=32 bpftrace -c "$STATIC crowd" "$script" "$STATIC" </dev/null >"$report"
        grep -q '^INCOMPLETE.*BPFTRACE_MAP_KEYS_MAX' "$report" || fail "$script is silent"
    done
}

# expect_refusal MESSAGE ARGUMENT...
expect_refusal() {
    ! "$LAUNCHER" "${@:2}" 2>"$SCRATCH/error" || fail "accepted: ${*:2}"
    grep -qF "$1" "$SCRATCH/error" || fail "no '$1' in: $(cat "$SCRATCH/error")"
}

test_the_launcher_says_that_a_program_was_replaced() {
    begin
    cp "$STATIC" "$SCRATCH/replaced"
    start_bystander "$SCRATCH/replaced"
    rm -f "$SCRATCH/replaced"
    expect_refusal "replaced was deleted or replaced" xtc_lost_wake -p "${children[0]}"
}

test_the_launcher_says_what_is_wrong() {
    need bpftrace
    expect_refusal usage: xtc_lost_wake
    expect_refusal "no script xtc_other" xtc_other -p $$
    expect_refusal "no process self" xtc_lost_wake -p self
    expect_refusal "has no libxtc probes" xtc_lost_wake -p $$
    expect_refusal "has no libxtc probes" xtc_lost_wake -c true
    expect_refusal "no program $SCRATCH/none" xtc_lost_wake -c "$SCRATCH/none"
    expect_refusal "cannot pass 'a b'" xtc_lost_wake -c "$STATIC" "a b"
    # shellcheck disable=SC2016
    echo 'usdt:$1:xtc:sup__restart' >"$SCRATCH/restarts.bt"
    expect_refusal "does not link the part" "$SCRATCH/restarts.bt" -c "$RACES"
}
