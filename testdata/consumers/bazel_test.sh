# shellcheck shell=bash
# Bazel projects that take libxtc from a git repository. It runs Bazel, so .ci/full runs it directly.

# shellcheck source=testdata/consumers/common.sh
source testdata/consumers/common.sh

CHECKOUT=$PWD

# A repository with the checkout's files as they are now, committed or not.
publish() {
    local git=(git -C "$SCRATCH/libxtc" -c user.name=test -c user.email=test@localhost)
    mkdir "$SCRATCH/libxtc"
    git ls-files -z --cached --others --exclude-standard |
        tar --null --ignore-failed-read -T - -cf - | tar -C "$SCRATCH/libxtc" -xf -
    "${git[@]}" init -q
    "${git[@]}" add -A
    "${git[@]}" commit -qm snapshot
    "${git[@]}" rev-parse HEAD
}

# start ROUTE: makes the project, with only the file for that route.
# Its .bazelrc has what this machine needs to run Bazel at all, and no way to get GoogleTest.
start() {
    local commit machine=$CHECKOUT/.bazelrc.machine
    tools/bazelw version >/dev/null
    commit=$(publish)
    enter bazel
    sed -i "s|LIBXTC_COMMIT|$commit|; s|LIBXTC_GIT_URL|file://$SCRATCH/libxtc|" MODULE.bazel WORKSPACE
    cp "$CHECKOUT/.bazelversion" .
    grep -E '^(startup|common)' "$machine" | sed '/googletest/d; s/^common:workspace/common/' >.bazelrc || true
    if [[ $1 == bzlmod ]]; then
        rm WORKSPACE
    else
        rm MODULE.bazel
        sed -i /override_module/d .bazelrc
        echo "common --noenable_bzlmod --enable_workspace" >>.bazelrc
    fi
    BAZEL=("$(sed -n 's/^# bazel: //p' "$machine")" --output_base="$SCRATCH/output")
    trap '"${BAZEL[@]}" clean --expunge' EXIT
}

# check MODE OPTION...
check() {
    "${BAZEL[@]}" build --noshow_progress //:app //:app_cxx "${@:2}" 2>&1 | tee log
    ! grep -v 'discarding analysis cache' log | grep -i warning: || fail "the build warned"
    expect_answers "$1" bazel-bin/app bazel-bin/app_cxx
    if [[ $1 == none ]]; then
        expect_probes none bazel-bin/app bazel-bin/app_cxx
    else
        [[ $(readelf -n bazel-bin/app) == *msg__send* ]] || fail "the C program has no probes"
        [[ $(readelf -n bazel-bin/app_cxx) == *fiber__park* ]] || fail "nor has the C++ one"
        [[ $(readelf -SW bazel-bin/app) == *.stapsdt.base* ]] || fail "tracers cannot place them"
    fi
}

check_the_writer_alone() {
    "${BAZEL[@]}" build --noshow_progress //:writer
    expect_equal "objects of the runtime" "" \
        "$(find -L bazel-bin/ -name '*.o' -path '*/xtc/*' ! -name 'errno_location.*')"
    bazel-bin/writer perf.data
    expect_equal "the sample" "7/7" "$(perf script -i perf.data -F pid,tid | tr -d ' ')"
}

check_the_adapters() {
    cp "$CONSUMERS/adapters/adapters.c" "$CONSUMERS"/secure/secure.* .
    "${BAZEL[@]}" build --noshow_progress //:adapters //:secure //:secure_cxx "$@"
    expect_secure_answers bazel-bin
    expect_equal output "4 too late" "$(bazel-bin/adapters)"
}

# With a compiler for which hiredis has no header.
check_a_missing_library() {
    mkdir hidden hidden/hiredis
    echo '#error' >hidden/hiredis/hiredis.h
    printf '#!/bin/sh\nexec gcc -I%q "$@"\n' "$PWD/hidden" >hidden/gcc
    chmod +x hidden/gcc
    ! "${BAZEL[@]}" build --nobuild --repo_env=CC="$PWD/hidden/gcc" //:adapters 2>log || fail "it built"
    grep -q install_libhiredis-dev log || fail "$(<log)"
    "${BAZEL[@]}" build --nobuild --repo_env=CC="$PWD/hidden/gcc" @libxtc//:dist
}

expect_nothing_fetched_for_tests() {
    [[ -n $(find "$SCRATCH/output/external" -maxdepth 1 -name 'libxtc*') ]] || fail "no libxtc there"
    expect_equal "fetched" "" "$(find "$SCRATCH/output/external" -maxdepth 1 -name '*googletest*')"
}

test_bzlmod() {
    need git perf readelf dtrace
    start bzlmod
    check_the_writer_alone
    check none
    check_the_adapters
    check sdt --define probes=sdt -c opt
    check dtrace --define probes=dtrace -c opt
    check_a_missing_library
    expect_nothing_fetched_for_tests
}

test_workspace() {
    need git perf readelf dtrace
    start workspace
    check_the_writer_alone
    check sdt --define probes=sdt --define io_uring=no
    [[ $(readelf -d bazel-bin/app) != *liburing* ]] || fail "it links liburing"
    check dtrace --define probes=dtrace -c opt
    check_the_adapters --define probes=dtrace -c opt
    expect_nothing_fetched_for_tests
}

# expect_dof FILE...
expect_dof() {
    local file
    for file; do
        [[ $(readelf -p .SUNW_dof "$file") == *msg-send* ]] || fail "$file has no probes"
    done
}

# With a stand-in for that dtrace. The program has a library of its own, as most do.
# The mount is for a checkout under /tmp, which the sandbox would hide.
test_oracles_dtrace_needs_no_flag_from_the_user() {
    local oracle=(--define probes=auto --repo_env=DTRACEFLAGS=-xsystem=oracle
        --repo_env=DTRACE="$CHECKOUT/probes/recipes/standin_dtrace.sh"
        --sandbox_add_mount_pair="$CHECKOUT/probes")
    need git readelf python3 pkg-config make cmake ld.lld
    [[ $(uname -m) == x86_64 ]] || skip "the stand-in rewrites only x86-64 code"
    start bzlmod
    echo 'cc_library(name = "own", srcs = ["app.c"], deps = ["@libxtc//xtc:libxtc"])' >>BUILD.bazel
    echo 'cc_binary(name = "app_with_library", deps = [":own"])' >>BUILD.bazel
    "${BAZEL[@]}" build --noshow_progress "${oracle[@]}" //:app_with_library //:app_cxx @libxtc//:dist
    expect_answers dtrace bazel-bin/app_with_library bazel-bin/app_cxx
    expect_dof bazel-bin/app_with_library bazel-bin/app_cxx

    # These projects prefer lld.
    mkdir dist
    tar -C dist -xzf bazel-bin/external/libxtc*/libxtc.tar.gz --strip-components=1
    expect_dof dist/lib/libxtc.so
    PKG_CONFIG_LIBDIR=$PWD/dist/lib/pkgconfig make -f "$CONSUMERS/pkg-config/Makefile" \
        PACKAGE=xtc-static CFLAGS=-fuse-ld=lld CXXFLAGS=-fuse-ld=lld
    expect_answers dtrace ./app ./app_cxx
    expect_dof app app_cxx
    cp "$CONSUMERS/cmake/CMakeLists.txt" .
    cmake -B cmake -DCMAKE_PREFIX_PATH="$PWD/dist" -DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld
    cmake --build cmake
    expect_answers dtrace cmake/app_static cmake/app_cxx_static
    expect_dof cmake/app_static
}

test_the_manual_shows_these_projects() {
    local file
    for file in MODULE.bazel WORKSPACE BUILD.bazel; do
        expect_listed docs/using.md "$CONSUMERS/bazel/$file"
    done
    expect_listed README.md "$CONSUMERS/bazel/MODULE.bazel"
}
