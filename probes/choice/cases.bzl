"""Puts requests for a probe mode to made-up hosts, for real target platforms."""

load("//probes:mode.bzl", "probe_choice")

_PLATFORMS = "//command_line_option:platforms"
_OVERRIDE = str(Label("//probes:override"))

_BARE = {
    "cpu": "x86_64",
    "dtrace": "",
    "dtrace_is_named": False,
    "dtrace_problem": "there is no program 'dtrace'",
    "has_sdt_header": False,
    "os": "linux",
}

_HOSTS = {
    "bare": _BARE,
    "freebsd": _BARE | {"dtrace": "/usr/sbin/dtrace", "os": "freebsd"},
    "full": _BARE | {"dtrace": "/usr/bin/dtrace", "has_sdt_header": True},
    "header": _BARE | {"has_sdt_header": True},
    "named": _BARE | {"dtrace": "/opt/dtrace", "dtrace_is_named": True},
}

def _configure_impl(_settings, attr):
    return {_OVERRIDE: attr.request, _PLATFORMS: [attr.platform]}

_configure = transition(implementation = _configure_impl, inputs = [], outputs = [_OVERRIDE, _PLATFORMS])

def _outcome_impl(ctx):
    outcome = ctx.actions.declare_file("outcomes/" + ctx.label.name)
    ctx.actions.symlink(output = outcome, target_file = ctx.files.choice[0])
    return [DefaultInfo(files = depset([outcome]))]

_outcome = rule(
    implementation = _outcome_impl,
    attrs = {
        "choice": attr.label(cfg = _configure),
        "platform": attr.label(),
        "request": attr.string(),
    },
)

def outcomes(name, cases):
    """A file outcomes/HOST-PLATFORM-REQUEST for each case, with the mode or the refusal.

    Args:
        name: The name of a filegroup of them all.
        cases: Strings of the form HOST-PLATFORM-REQUEST.
    """
    for host, found in _HOSTS.items():
        probe_choice(name = host, host = found)
    for case in cases:
        host, platform, request = case.split("-")
        _outcome(name = case, choice = host, platform = Label("//platforms:" + platform), request = request)
    native.filegroup(name = name, srcs = cases)
