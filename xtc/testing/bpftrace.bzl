"""Tests that put the real bpftrace on a small program."""

load("//probes:variant.bzl", "executable_with_probes")
load("//tools/bazel:defs.bzl", "xtc_binary")
load("//tools/bazel:shell_test.bzl", "xtc_shell_test")

def xtc_bpftrace_test(name, fixture):
    """The cases in NAME.sh, to which PROGRAM names FIXTURE.c built with sdt probes."""
    xtc_binary(
        name = fixture,
        srcs = [fixture + ".c"],
        tags = ["manual"],
        deps = [Label("//xtc:libxtc")],
    )
    executable_with_probes(name = fixture + "_sdt", mode = "sdt", tags = ["manual"], target = fixture)
    xtc_shell_test(
        name = name,
        size = "small",
        src = name + ".sh",
        data = [fixture + "_sdt", Label("//probes:need_bpftrace.sh")],
        env = {"PROGRAM": "$(rootpath %s_sdt)" % fixture},
        # A sandbox's user namespace cannot load BPF programs.
        tags = ["no-sandbox", "no-sanitizer"],
    )
