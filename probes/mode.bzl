"""Refuses a value of --define probes that no backend serves."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

_MODES = ["none", "no", "sdt"]

def _probe_mode_check_impl(ctx):
    mode = ctx.var.get("probes", "none")
    if mode not in _MODES:
        fail("--define probes=%s is not a probe mode; use one of: %s" % (mode, ", ".join(_MODES)))
    return [CcInfo()]

probe_mode_check = rule(
    implementation = _probe_mode_check_impl,
    doc = "An empty C library that fails analysis, where select() would take a typo for the default.",
    provides = [CcInfo],
)
