"""Builds a target with debug information, whatever the command line says."""

_COPT = "//command_line_option:copt"
_STRIP = "//command_line_option:strip"

_add_debug_info = transition(
    implementation = lambda settings, _attr: {_COPT: settings[_COPT] + ["-g"], _STRIP: "never"},
    inputs = [_COPT],
    outputs = [_COPT, _STRIP],
)

def _with_debug_info_impl(ctx):
    files = ctx.attr.target[0][DefaultInfo].files
    return [DefaultInfo(files = files, runfiles = ctx.runfiles(transitive_files = files))]

with_debug_info = rule(
    doc = "The files of `target`, compiled with -g and not stripped.",
    implementation = _with_debug_info_impl,
    attrs = {"target": attr.label(mandatory = True, cfg = _add_debug_info)},
)
