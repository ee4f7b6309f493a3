# Follows docs/tutorial.md, step by step.
# shellcheck shell=bash

PAGE=$PWD/docs/tutorial.md
EXAMPLES=$PWD/docs/examples/tutorial
OFFICE=$PWD/${OFFICE:?}
XTC=$PWD/tools/xtc/xtc

# block KIND N: prints the page's Nth block of that kind.
block() {
    awk -v fence="\`\`\`$1" -v wanted="$2" '
        /^```/ { is_wanted = $0 == fence && ++count == wanted; next }
        is_wanted' "$PAGE"
}

test_the_listings_are_the_files() {
    local n=0 file
    for file in office.h office.c main.c seats_test.c; do
        n=$((n + 1))
        block c "$n" | diff -u - "$EXAMPLES/$file"
    done
}

test_the_sweep_fails_as_the_page_says() {
    ! "$EXAMPLES/seats_test" 2>"$SCRATCH/printed" || fail "no seed failed"
    block text 1 | diff -u - "$SCRATCH/printed"
}

test_the_replay_has_the_pages_trace() {
    local settings
    read -r -a settings < <(block sh 2 | grep -oE '(XTC_SIM_[A-Z]+=[0-9]+ )+')
    ! env "${settings[@]}" "$EXAMPLES/seats_test" 2>"$SCRATCH/printed" || fail "the seed passed"
    grep -E "$(block sh 2 | cut -s -d "'" -f 2)" "$SCRATCH/printed" | diff -u <(block text 2) -
}

test_every_seed_passes_with_the_pages_fixes() {
    XTC_SIM_SEEDS=1-1000 "$EXAMPLES/fixed_seats_test"
}

# start PROGRAM: sets `office` to its pid, and opens descriptor 3 to it.
start() {
    local line
    cd "$SCRATCH" || exit
    XTC_ADMIN_DIR=$(mktemp -d /tmp/xtc-test-XXXXXX)
    export XTC_ADMIN_DIR
    mkfifo log
    "$1" 0 2>log &
    office=$!
    trap 'kill "$office"; wait "$office"; rm -r "$XTC_ADMIN_DIR"' EXIT
    exec 4<log
    read -r line <&4
    exec 3<>"/dev/tcp/127.0.0.1/${line##* }"
}

# buy N: prints the last seat.
buy() {
    seq "$1" >&3
    head -n "$1" <&3 | tail -n 1 | tr -d ' '
}

test_the_fixed_office_sells_each_seat_once() {
    start "$EXAMPLES/fixed_office"
    expect_equal "the last seat" 1001 "$(buy 1001)"
    expect_equal "the journal" "$(seq 1001)" "$(tr -d ' ' <journal)"
}

# A turn's stack is sampled, and on a busy machine other sales can be slower, so it may take a few.
test_xtc_slow_and_why_lead_to_the_blocking_call() {
    local command
    start "$OFFICE"
    for command in "slow -n 30" why; do
        for _ in $(seq 10); do
            buy 1000 >/dev/null
            # shellcheck disable=SC2086
            "$XTC" $command "$office" >printed || true
            ! grep -q 'notify_manager at .*office\.c:11$' printed || continue 2
        done
        fail "xtc $command printed: $(<printed)"
    done
}
