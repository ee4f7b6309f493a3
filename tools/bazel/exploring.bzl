"""The exploring build: the runtime as the simulator tests it hardest.

Each atomic operation is a switch point, each queue and batch is tiny, and XTC_DEBUG is on.
See platforms/compiler.h.
"""

_FLAG = str(Label("//tools/bazel:exploring"))

exploring_flag = rule(
    doc = "The setting that selects that build.",
    implementation = lambda _ctx: [],
    build_setting = config.bool(flag = True),
)

def _exploring_binary_impl(ctx):
    program = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = program, target_file = ctx.executable.binary, is_executable = True)
    return [DefaultInfo(executable = program)]

exploring_binary = rule(
    doc = "A program, with itself and the runtime built that way.",
    implementation = _exploring_binary_impl,
    attrs = {
        "binary": attr.label(
            cfg = transition(implementation = lambda _settings, _attr: {_FLAG: True}, inputs = [], outputs = [_FLAG]),
            executable = True,
            mandatory = True,
        ),
    },
    executable = True,
)
