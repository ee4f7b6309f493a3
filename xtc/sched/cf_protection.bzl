"""A target as it is built with control-flow protection."""

_COPT = "//command_line_option:copt"

def _add_cf_protection(settings, _attr):
    return {_COPT: settings[_COPT] + ["-fcf-protection=full"]}

def _with_cf_protection_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files.target))]

with_cf_protection = rule(
    doc = "The files of a target, as built with --copt=-fcf-protection=full.",
    implementation = _with_cf_protection_impl,
    attrs = {
        "target": attr.label(
            cfg = transition(implementation = _add_cf_protection, inputs = [_COPT], outputs = [_COPT]),
        ),
    },
)
