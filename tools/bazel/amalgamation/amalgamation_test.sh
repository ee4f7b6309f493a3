# Builds a program from the amalgamation's folder alone, by each documented route.
# shellcheck shell=bash

unpack() {
    local files
    read -r -a files <<<"$AMALGAMATION"
    cp "${files[@]}" tools/bazel/amalgamation/consumer.c "$SCRATCH"
    cd "$SCRATCH" || exit
}

# expect_mode MODE OBJECT...: links the consumer, runs it, and looks for the notes.
expect_mode() {
    local notes=0
    "$CC" -O2 consumer.c "${@:2}" -o consumer
    expect_equal "the probe mode" "$1" "$(./consumer)"
    [[ $1 == none ]] || notes=1
    expect_equal "msg__send notes" "$notes" "$(readelf -n consumer | grep -c 'Name: msg__send')"
}

test_a_plain_cc_needs_only_libc() {
    unpack
    "$CC" -c xtc.c
    expect_mode none xtc.o
    expect_equal "libraries" "[libc.so.6]" "$(readelf -d consumer | awk '/NEEDED/ { print $5 }')"
}

test_optimised_with_notes_and_no_warning() {
    unpack
    "$CC" -std=c11 -O2 -Wall -Wextra -Werror -fPIC -DXTC_PROBES_SDT -c xtc.c
    expect_mode sdt xtc.o
}

test_liburing_is_one_flag() {
    [[ -f /usr/include/liburing.h ]] || skip "liburing is not installed"
    unpack
    "$CC" -std=c11 -Wall -Wextra -Werror -DXTC_HAVE_LIBURING -c xtc.c
    [[ $(nm -u xtc.o) == *io_uring_queue_init_params* ]] || fail "it does not use liburing"
    expect_mode none xtc.o -luring
}

test_the_dtrace_route() {
    need dtrace
    unpack
    sh xtc_probes.sh header xtc_probes.d xtc_probes_dtrace.h
    "$CC" -DXTC_HAVE_DTRACE -c xtc.c
    sh xtc_probes.sh object xtc_probes.d probes.o xtc.o
    expect_mode dtrace xtc.o probes.o
}

test_the_same_file_runs_on_aarch64() {
    need aarch64-linux-gnu-gcc qemu-aarch64
    unpack
    aarch64-linux-gnu-gcc -static consumer.c xtc.c -o consumer
    expect_equal "the probe mode" none "$(qemu-aarch64 ./consumer)"
}

test_the_header_is_also_cxx() {
    unpack
    echo 'int main() { return xtc_self() != XTC_PID_NONE; }' |
        "$CC" -x c++ -std=c++17 -Wall -Wextra -pedantic -Werror -fsyntax-only -include xtc.hpp -
}
