# shellcheck shell=bash
# Checks of --define probes that need a Bazel command line of their own. None compiles anything.

# expect_mode MODE OPTION...
expect_mode() {
    local mode
    mode=$(tools/bazelw run //probes:mode --noshow_progress "${@:2}") || return
    echo "${*:2}: $mode"
    [[ $mode == "$1" ]]
}

# expect_refusal MESSAGE TARGET OPTION...: --nobuild stops after analysis.
expect_refusal() {
    local output
    if output=$(tools/bazelw build --nobuild "${@:2}" 2>&1) || ! grep -m1 -F "$1" <<<"$output"; then
        echo "${*:2} was not refused with '$1': $output"
        return 1
    fi
}

# Prints the path of a compiler that finds no system header.
headerless_compiler() {
    printf '#!/bin/sh\nexec cc -nostdinc "$@"\n' >"${scratch:?}/headerless-cc"
    chmod +x "$scratch/headerless-cc"
    echo "$scratch/headerless-cc"
}

auto_chooses() {
    local auto=(--define probes=auto)
    expect_mode dtrace "${auto[@]}" &&
        expect_mode dtrace "${auto[@]}" --config=workspace &&
        expect_mode none "${auto[@]}" --platforms=//platforms:freebsd_x86_64 &&
        expect_mode sdt "${auto[@]}" --repo_env=DTRACEFLAGS=--no-such-flag &&
        expect_mode sdt "${auto[@]}" --repo_env=DTRACE=false &&
        expect_mode none "${auto[@]}" --repo_env=DTRACE=false --repo_env=CC="$(headerless_compiler)"
}

# The headerless compiler is no use as a toolchain, so that case asks for the mode alone.
bad_requests_are_refused() {
    expect_refusal "probes=std is not a probe mode" //xtc:libxtc --define probes=std &&
        expect_refusal "there is no program 'no-dtrace'" //xtc:libxtc --define probes=yes \
            --repo_env=DTRACE=no-dtrace &&
        expect_refusal "needs <sys/sdt.h>" //probes:mode --define probes=sdt \
            --repo_env=CC="$(headerless_compiler)" &&
        expect_refusal "needs Linux" //xtc:libxtc --define probes=sdt \
            --platforms=//platforms:macos_aarch64 &&
        expect_refusal "no probes on Windows" //xtc:libxtc --define probes=dtrace \
            --platforms=//platforms:windows_x86_64
}

# With a stand-in for Oracle's dtrace, which makes DOF and no notes.
abi_holds_with_dof() {
    bazel_test //probes:abi_tests --repo_env=DTRACEFLAGS=-xsystem=oracle \
        --repo_env=DTRACE="$PWD/probes/recipes/standin_dtrace.sh"
}
