"""Runs a script with the python3 on PATH, so that libxtc needs no Python rules."""

# PYTHONPATH lets a script anywhere import xtcbench and backends.
_LAUNCHER = """#!/bin/sh
set -eu
cd "${{TEST_SRCDIR:-$0.runfiles}}/{workspace}"
exec env PYTHONPATH=tools/bench:tools/backends python3 -B {main} {arguments} "$@"
"""

def _launcher_impl(ctx):
    variables = {"PROBES": ctx.var.get("probes", "none")}
    arguments = [
        ctx.expand_make_variables("arguments", ctx.expand_location(text, ctx.attr.data), variables)
        for text in ctx.attr.arguments
    ]
    launcher = ctx.actions.declare_file(ctx.label.name)
    script = _LAUNCHER.format(
        workspace = ctx.workspace_name,
        main = ctx.file.main.short_path,
        arguments = " ".join(arguments),
    )
    ctx.actions.write(launcher, script, is_executable = True)
    runfiles = ctx.runfiles([ctx.file.main] + ctx.files.data)
    return [DefaultInfo(executable = launcher, runfiles = runfiles)]

_ATTRS = {
    "arguments": attr.string_list(
        doc = "Shell words that come first. $(rootpath) and $(PROBES), the probe mode, expand.",
    ),
    "data": attr.label_list(allow_files = True),
    "main": attr.label(allow_single_file = [".py"], mandatory = True),
}

python_program = rule(implementation = _launcher_impl, attrs = _ATTRS, executable = True)

python_test = rule(implementation = _launcher_impl, attrs = _ATTRS, test = True)
