# shellcheck shell=bash
# Which mode a request comes to, or how it is refused. cases.bzl describes the hosts.

# expect HOST-PLATFORM-REQUEST PATTERN
expect() {
    local outcome
    outcome=$(cat "probes/choice/outcomes/$1")
    # shellcheck disable=SC2053 # It is a pattern.
    [[ $outcome == $2 ]] || fail "$1: expected '$2', got '$outcome'"
}

test_synonyms() {
    expect full-linux_x86_64-no none
    expect full-linux_x86_64-yes dtrace
}

test_auto_takes_dtrace_then_sdt_then_none() {
    expect full-linux_x86_64-auto dtrace
    expect freebsd-freebsd_x86_64-auto dtrace
    expect header-linux_x86_64-auto sdt
    expect bare-linux_x86_64-auto none
}

test_auto_does_not_trust_the_host_for_a_cross_build() {
    expect full-linux_aarch64-auto none
    expect full-freebsd_x86_64-auto none
}

test_an_unknown_value_is_refused() {
    expect full-linux_x86_64-std "--define probes=std is not a probe mode*"
}

test_sdt_needs_linux_and_its_header() {
    expect header-linux_x86_64-sdt sdt
    expect bare-linux_x86_64-sdt "*needs <sys/sdt.h>*"
    expect full-freebsd_x86_64-sdt "*needs Linux, and the target is freebsd*"
    expect full-illumos_x86_64-sdt "*needs Linux, and the target is illumos*"
    expect full-macos_aarch64-sdt "*needs Linux, and the target is macos*"
}

test_sdt_leaves_the_header_to_a_cross_compiler() {
    expect bare-linux_aarch64-sdt sdt
}

test_dtrace_needs_a_program_for_the_target() {
    expect header-linux_x86_64-dtrace "*needs a dtrace program*there is no program 'dtrace'"
    expect full-illumos_x86_64-dtrace "*cannot use the host's dtrace for illumos*"
    expect named-illumos_x86_64-dtrace dtrace
    expect named-macos_aarch64-dtrace dtrace
}

test_windows_has_no_probes() {
    expect full-windows_x86_64-none none
    expect full-windows_x86_64-sdt "*no probes on Windows"
    expect named-windows_x86_64-dtrace "*no probes on Windows"
    expect full-windows_x86_64-auto "*no probes on Windows"
}
