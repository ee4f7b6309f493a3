# The real perf and samply on our files, as an unprivileged user. SAMPLY may name the latter.
# shellcheck shell=bash

# Copies the programs to a folder that such a user can reach, and goes there.
enter() {
    need perf
    HERE=$(mktemp -d /tmp/xtc-prof-XXXXXX)
    trap 'rm -rf "$HERE"' EXIT
    cp -L "${FIXTURE:?}" "$HERE/fixture"
    cp -L "${BARE_FIXTURE:?}" "$HERE/bare"
    cp -L "${LIBRARY:?}" "$HERE/library.so"
    cp -L "${WRITER:?}" "$HERE/writer"
    chmod 777 "$HERE"
    cd "$HERE" || exit
    USER_PREFIX=(env "HOME=$HERE")
    if ((EUID == 0)); then
        need setpriv
        USER_PREFIX=(setpriv --reuid=65534 --regid=65534 --clear-groups "${USER_PREFIX[@]}")
    fi
}

# quietly COMMAND...: it must succeed, and write nothing to stderr. perf would read a piped stdin.
quietly() {
    "${USER_PREFIX[@]}" "$@" </dev/null 2>"$SCRATCH/errors" || fail "$* failed: $(cat "$SCRATCH/errors")"
    expect_equal "stderr of $*" "" "$(cat "$SCRATCH/errors")" >&2
}

# profile MODE HZ COMMAND...: leaves perf.data, the program's output, and a line in `stacks` for
# each sample: NAME PERIOD LEAF<CALLER<...
profile() {
    quietly XTC_PROFILE=perf.data "XTC_PROFILE_MODE=$1" "XTC_PROFILE_HZ=$2" "${@:3}" >output
    fold_stacks
}

fold_stacks() {
    quietly perf script -F comm,period,ip,sym >script.txt
    awk 'BEGIN { RS = ""; FS = "\n" } {
        split($1, head, " ")
        line = head[1] " " head[2] " "
        for (i = 2; i <= NF; i++) {
            split($i, frame, " ")
            sub(/\..*/, "", frame[2])
            line = line frame[2] "<"
        }
        print line
    }' script.txt >stacks
}

# Milliseconds in the samples whose lines match.
time_in() {
    awk -v pattern="$1" '$0 ~ pattern { sum += $2 } END { printf "%d", sum / 1e6 }' stacks
}

# expect_near WHAT WANTED MARGIN VALUE
expect_near() {
    awk -v w="$2" -v m="$3" -v v="$4" 'BEGIN { exit !(v != "" && v >= w - m && v <= w + m) }' ||
        fail "$1 is '$4', not within $3 of $2:"$'\n'"$(cut -d' ' -f1,3 stacks | sort | uniq -c | sort -rn | head)"
}

test_two_processes_on_a_thread_show_their_shares_and_callers() {
    enter
    quietly XTC_PROFILE=perf.data ./fixture shares
    fold_stacks
    quietly perf report --stdio --no-children -g none --sort comm,sym >report.txt
    expect_near heavy 75 5 "$(awk '$2 == "heavy" && $4 ~ /^burn_much(\.|$)/ { print $1 + 0 }' report.txt)"
    expect_near light 25 5 "$(awk '$2 == "light" && $4 ~ /^burn_little(\.|$)/ { print $1 + 0 }' report.txt)"
    expect_near "the whole chain" 750 50 "$(time_in '^heavy .* burn_much<burn_much_caller<heavy_main<')"
    quietly perf report --stdio --no-children -g caller --sort comm,sym >report.txt
    [[ $(grep -A1 -w light_main report.txt) == *burn_little_caller* ]] ||
        fail "no callers in: $(cat report.txt)"
    expect_equal "the mode and owner" "600 $("${USER_PREFIX[@]}" id -u)" "$(stat -c '%a %u' perf.data)"
    quietly perf buildid-list >ids
    grep -qx "$(readelf -n fixture | awk '/Build ID/ { print $3 }') *$HERE/fixture" ids ||
        fail "not the program's build id: $(cat ids)"
}

test_equal_work_on_loops_a_timer_and_the_pool_has_equal_shares() {
    enter
    profile cpu 999 ./fixture threads
    local who
    for who in '^first ' '^second ' '^xtc-blocking .*<equal_job<' '^xtc-loop-2 .*<burn_in_timer<'; do
        expect_near "$who" 300 30 "$(time_in "$who")"
    done
    expect_equal "periods" 1001001 "$(cut -d' ' -f2 stacks | sort -u)"
}

test_a_wait_on_a_lock_shows_its_time_and_stack() {
    enter
    profile parked 99 ./fixture lock
    local waited_ms=$(($(cat output) / 1000000))
    expect_near "the wait" "$waited_ms" 40 \
        "$(time_in '^waiter .* parked_on_sync<.*<take_the_lock<waiter_main<')"
    expect_near "the sleep" "$waited_ms" 40 "$(time_in '^holder .* parked_on_sleep<.*<holder_main<')"
    (($(time_in '^idler .* parked_on_mailbox<.*idler_main<') > waited_ms)) || fail "no open wait"
    (($(time_in '^hiber.x1b.2Jnator .* parked_on_mailbox<idler_main<$') > waited_ms)) ||
        fail "no hibernation, or its name is not escaped"
    expect_equal "CPU time" 0 "$(time_in burn_much)"
}

test_scans_do_not_keep_step_with_periodic_waits() {
    enter
    profile parked 500 ./fixture periodic
    expect_near "the waits" $(($(cat output) / 1000000)) 200 "$(time_in '^periodic ')"
}

test_a_program_whose_main_thread_ends_still_exits() {
    enter
    profile wall 99 timeout -s KILL 20 ./fixture pthread_exit
}

test_wall_mode_has_both() {
    enter
    profile wall 499 ./fixture lock
    expect_near "CPU time" 100 20 "$(time_in '^holder .*burn_much_caller')"
    expect_near "the wait" $(($(cat output) / 1000000)) 40 "$(time_in '^waiter ')"
}

test_thousands_of_waits_add_up_in_a_small_file() {
    enter
    profile parked 99 ./fixture crowd
    local waited_ms=$(($(cat output) / 1000000)) name
    for name in even odd; do
        expect_near "$name" "$waited_ms" $((waited_ms / 4)) $(($(time_in "^$name ") / 2500))
    done
    (($(wc -l <stacks) < waited_ms * 20)) || fail "$(wc -l <stacks) samples"
}

test_millions_of_parks_make_no_more_samples() {
    enter
    profile parked 999 ./fixture pingpong
    (($(wc -l <stacks) < 2000)) || fail "$(wc -l <stacks) samples"
    local all whole
    all=$(time_in '^p[io]ng ')
    whole=$(time_in '^p[io]ng .* parked_on_mailbox<.*<pingpong_main<')
    ((all > 100 && whole > all * 9 / 10)) || fail "$whole of $all ms have their stack"
}

# `bare` is not position-independent, and has no frame pointers.
test_late_libraries_libc_and_large_frames_are_unwound() {
    enter
    local program
    for program in bare fixture; do
        profile cpu 999 "./$program" unwinding "$HERE/library.so"
        expect_near "$program's library" 150 30 "$(time_in '^loader .* burn_in_library<unwinding_main<')"
        (($(time_in '^sorter .*<compare_slowly<.*<unwinding_main<') > 100)) || fail "not through qsort"
    done
    expect_near "a large frame" 150 30 \
        "$(time_in '^deep .*burn_much_caller<below_a_large_frame<unwinding_main<')"
}

test_perf_reads_every_kind_of_record() {
    enter
    quietly ./writer perf.data 0
    quietly perf script -F comm,pid,tid,cpu,period,ip,dso >script.txt
    expect_equal samples 50 "$(grep -cE '^a-name-longer-than-sixteen +100/4194305 +\[002\] +1000 *$' script.txt)"
    quietly perf report --stdio --header >report.txt
    expect_equal "facts in the report" 3 \
        "$(grep -oE 'hostname : some-host|nrcpus online : 3|eight.so' report.txt | sort -u | wc -l)"
    quietly perf buildid-list | awk '{ print $1, $2 }' | sort >ids
    diff -u - ids <<<"$(printf '08%.0s' {1..8}) /none/eight.so
$(printf '10%.0s' {1..16}) /none/sixteen.so
$(printf '14%.0s' {1..20}) /none/twenty.so"
}

test_perf_names_a_kernel_frame() {
    enter
    USER_PREFIX=(env "HOME=$HERE")
    local address
    address=$(awk '$3 == "schedule" { print $1 }' /proc/kallsyms)
    [[ $address == *[1-9a-f]* ]] || skip "the kernel's addresses need root"
    quietly ./writer perf.data "$address"
    quietly perf script -F ip,sym,dso >script.txt
    expect_equal "kernel frames" 50 "$(grep -c "$address schedule (\[kernel.kallsyms\])" script.txt)"
    expect_equal "user frames" 50 "$(grep -c eight.so script.txt)"
}

test_samply_finds_as_many_samples() {
    local samply=${SAMPLY:-samply}
    need "$samply" python3
    enter
    cp "$(command -v "$samply")" samply
    profile wall 499 ./fixture lock
    "${USER_PREFIX[@]}" ./samply import perf.data --save-only -o profile.json
    expect_equal samples "$(wc -l <stacks)" "$(python3 -c '
import json
print(sum(sum(t["samples"]["weight"]) for t in json.load(open("profile.json"))["threads"]))')"
}

test_a_mistake_in_the_environment_is_reported_and_the_program_runs() {
    enter
    local setting
    for setting in XTC_PROFILE_MODE=fast XTC_PROFILE_HZ=99999999 XTC_PROFILE_HZ=9x XTC_PROFILE=no/folder; do
        env XTC_PROFILE=perf.data "$setting" ./fixture 2>errors
        grep -q "no profile is made: ${setting%=*}.*${setting#*=}" errors || fail "$(cat errors)"
    done
    [[ ! -e perf.data ]] || fail "there is a profile"
    quietly sh -c 'echo $$ >pid; XTC_PROFILE=%p.%p XTC_PROFILE_HZ=0 XTC_PROFILE_MODE=off exec ./fixture'
    [[ -s $(cat pid).$(cat pid) ]] || fail "%p is not the pid: $(ls)"
}
