"""The values of --define probes, and what they ask of a link."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

# With --gc-sections, lld and gold drop the section from which tracers find each site.
SDT_LINKOPT = "-Wl,--undefined=_.stapsdt.base"

_MODES = ["none", "no", "sdt"]

def _probe_mode_check_impl(ctx):
    mode = ctx.var.get("probes", "none")
    if mode not in _MODES:
        fail("--define probes=%s is not a probe mode; use one of: %s" % (mode, ", ".join(_MODES)))
    return [CcInfo()]

probe_mode_check = rule(
    implementation = _probe_mode_check_impl,
    doc = "An empty C library that refuses an unknown mode, which select() would take for the default.",
    provides = [CcInfo],
)
