# shellcheck shell=bash
# A program that is built with ThreadSanitizer, against a libxtc.a that is not.

# Builds $SCRATCH/fixture.
build_with_tsan() {
    local first libraries=()
    need clang
    need nm
    echo 'int main(void) { return 0; }' >"$SCRATCH/trial.c"
    { clang -fsanitize=thread "$SCRATCH/trial.c" -o "$SCRATCH/trial" && "$SCRATCH/trial"; } ||
        skip "ThreadSanitizer does not work here"
    nm "$ARCHIVE" >"$SCRATCH/symbols" 2>/dev/null || true
    ! grep -qF '.gnu.lto_' "$ARCHIVE" || skip "only gcc can link this archive"
    ! grep -q ' U io_uring_' "$SCRATCH/symbols" || libraries=(-luring)
    read -r first _ <<<"$HEADERS"
    clang -std=c11 -g -O1 -fsanitize=thread -Wall -Wextra -Werror -I"${first%/*}" \
        xtc/tsan_fixture.c "$ARCHIVE" -o "$SCRATCH/fixture" -pthread "${libraries[@]}"
}

# run_fixture ARGUMENT...: prints the exit status. Its output is in $SCRATCH/out.
run_fixture() {
    local status=0
    TSAN_OPTIONS=exitcode=66:atexit_sleep_ms=0 "$SCRATCH/fixture" "$@" >"$SCRATCH/out" 2>&1 ||
        status=$?
    echo "$status"
}

test_what_the_library_orders_is_no_race() {
    local sockets
    build_with_tsan
    [[ $(run_fixture orderly) == 0 ]] || fail "$(<"$SCRATCH/out")"
    sockets=$(mktemp -d /tmp/xtc-test-XXXXXX)
    [[ $(run_fixture orderly "$sockets/s" && rm -r "$sockets") == 0 ]] ||
        fail "with the admin socket: $(<"$SCRATCH/out")"
}

test_a_real_race_is_still_found() {
    build_with_tsan
    expect_equal status 66 "$(run_fixture racy)"
    grep -q "WARNING: ThreadSanitizer: data race" "$SCRATCH/out" || fail "$(<"$SCRATCH/out")"
}
