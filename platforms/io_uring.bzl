"""Turns --define io_uring into a yes or a no."""

load("@xtc_probe_tools//:host.bzl", "HOST")
load(":systems.bzl", "TARGET_CPU", "TARGET_OS")

def _io_uring_choice_impl(ctx):
    request = ctx.var.get("io_uring", "auto")
    is_native = (ctx.attr.os, ctx.attr.cpu) == (HOST["os"], HOST["cpu"])
    if request == "auto":
        request = "yes" if is_native and HOST["has_liburing"] else "no"
    elif request not in ["yes", "no"]:
        fail("--define io_uring=%s is not known; use one of: yes, no, auto" % request)
    elif request == "yes" and ctx.attr.os != "linux":
        fail("--define io_uring=yes needs Linux, and the target is " + ctx.attr.os)
    elif request == "yes" and is_native and not HOST["has_liburing"]:
        fail("--define io_uring=yes needs liburing 2.3 or later; install liburing-dev or liburing-devel")
    return [config_common.FeatureFlagInfo(value = request)]

_io_uring_choice = rule(
    implementation = _io_uring_choice_impl,
    attrs = {"cpu": attr.string(), "os": attr.string()},
)

def io_uring_choice(name):
    """A target for a config_setting's flag_values, where it is "yes" or "no"."""
    _io_uring_choice(name = name, cpu = TARGET_CPU, os = TARGET_OS)
