# shellcheck shell=bash
# Each fiber keeps its own C++ exceptions when the C++ runtime comes with a plug-in.

# Builds ./host, ./cxx.so with the linker options given, and ./c.so, and goes to their folder.
build() {
    local first
    read -r first _ <<<"${HEADERS:?}"
    cp "${SHARED:?}" "$SCRATCH/libxtc.so.2"
    "$CC" -std=c11 -Wall -Wextra -Werror -I"${first%/*}" xtc/sched/plugin_host_fixture.c \
        "$SCRATCH/libxtc.so.2" -Wl,-rpath,"$SCRATCH" -ldl -o "$SCRATCH/host"
    "$CC" -xc++ -shared -fPIC xtc/sched/plugin_fixture.cc "$@" -o "$SCRATCH/cxx.so"
    "$CC" -xc -shared -fPIC - -o "$SCRATCH/c.so" <<<"_Thread_local int number;"
    cd "$SCRATCH" || fail "no scratch folder"
}

test_a_runtime_that_is_opened_before_or_during_the_run() {
    build -lstdc++
    expect_equal "before the run" 123 "$(./host early ./cxx.so)"
    expect_equal "in a process" 123 "$(./host late ./cxx.so)"
}

test_a_runtime_that_follows_few_or_many_c_plugins() {
    build -lstdc++
    for number in {1..40}; do
        cp c.so "c$number.so"
    done
    expect_equal "after one" 123 "$(./host late ./cxx.so ./c1.so)"
    expect_equal "after three" 123 "$(./host late ./cxx.so ./c{1..3}.so)"
    expect_equal "after forty" 123 "$(./host late ./cxx.so ./c{1..40}.so)"
}

test_a_runtime_that_is_linked_into_the_plugin() {
    [[ -f $("$CC" -print-file-name=libstdc++.a) ]] || skip "there is no static libstdc++"
    build -l:libstdc++.a
    expect_equal "in place of a C plug-in" 123 "$(./host late ./cxx.so ./c.so)"
}
