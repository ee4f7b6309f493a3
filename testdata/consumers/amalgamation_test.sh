# shellcheck shell=bash
# Projects that keep xtc.c and xtc.h among their own sources.

# shellcheck source=testdata/consumers/common.sh
source testdata/consumers/common.sh

vendor() {
    local files
    read -r -a files <<<"$AMALGAMATION"
    files=("${files[@]/#/$PWD/}")
    enter ""
    cp -L "${files[@]}" .
}

test_one_command_for_c_and_for_cxx() {
    need c++
    vendor
    "$CC" -I. -fstack-clash-protection app.c xtc.c -pthread -o app
    "$CC" -I. -fstack-clash-protection app.cc xtc.c -pthread -lstdc++ -DXTC_PROBES_SDT -o app_cxx
    expect_equal "C's answer" "C 42" "$(./app | cut -d' ' -f1,2)"
    expect_equal "C++'s answer" "C++ 42 sdt" "$(./app_cxx | cut -d' ' -f1,2,4)"
    expect_probes none app
    expect_probes sdt app_cxx
}

test_a_service() {
    vendor
    "$CC" -I. "$CONSUMERS/../../docs/examples/greeter.c" xtc.c -pthread -o greeter
    expect_equal "its clients' lines" "hello hello hello" "$(./greeter | xargs)"
}

test_musl_gcc() {
    need musl-gcc
    vendor
    musl-gcc -I. -Wall -Wextra -Werror -static app.c xtc.c -o app
    expect_equal "the answer" "C 42" "$(./app | cut -d' ' -f1,2)"
}
