"""Turns --define probes into a backend, or into a refusal."""

load("@xtc_probe_tools//:host.bzl", "HOST")
load("//platforms:systems.bzl", "TARGET_CPU", "TARGET_OS")

MODES = ["none", "sdt", "dtrace"]

# With --gc-sections, lld and gold drop the section from which tracers find each site, and the
# one that holds the semaphores and the anchor.
_KEEP_BASE = "-Wl,--undefined=_.stapsdt.base"
_KEEP_SEMAPHORES = "-Wl,--undefined=xtc__probes_anchor"

# perf lists no probe of a file whose build id has only the 8 bytes that lld gives by default.
_LONG_BUILD_ID = "-Wl,--build-id=sha1"

# lld and gold refuse a relocation in the .SUNW_dof section that Oracle's dtrace makes.
_GNU_LD = "-fuse-ld=bfd"

_DTRACE_ON_LINUX = [_GNU_LD if HOST["dtrace_is_oracle"] else _KEEP_BASE, _KEEP_SEMAPHORES, _LONG_BUILD_ID]

def link_flags(render = list):
    """Returns a select() of what each mode asks of a link, with each list passed through `render`."""
    return select({
        Label(":sdt"): render([_KEEP_BASE, _LONG_BUILD_ID]),
        Label(":dtrace_on_linux"): render(_DTRACE_ON_LINUX),
        "//conditions:default": render([]),
    })

_SYNONYMS = {"no": "none", "yes": "dtrace"}

# Every value of --define probes.
REQUESTS = MODES + _SYNONYMS.keys() + ["auto"]

_DTRACE_SYSTEMS = ["linux", "freebsd", "illumos", "macos"]

ProbeRequestInfo = provider(doc = "The value of a probe_override.", fields = ["value"])

ProbeChoiceInfo = provider(
    doc = "What came of a request for a probe mode.",
    fields = {"mode": "One of MODES, or None.", "refusal": "Why there is no mode, or None."},
)

def _objection(mode, os, is_cross, host):
    """Returns why one of MODES cannot be built, or None."""
    if mode == "sdt" and os != "linux":
        return "needs Linux, and the target is %s; use probes=dtrace" % os

    # A cross compiler has headers of its own, so there it is backend_sdt.h that refuses.
    if mode == "sdt" and not is_cross and not host["has_sdt_header"]:
        return "needs <sys/sdt.h>; install systemtap-sdt-dev or systemtap-sdt-devel"
    if mode != "dtrace":
        return None
    if os not in _DTRACE_SYSTEMS:
        return "has a recipe only for " + ", ".join(_DTRACE_SYSTEMS)
    if not host["dtrace"]:
        return "needs a dtrace program; install one, or name it with --repo_env=DTRACE=PATH: " + host["dtrace_problem"]
    if os != host["os"] and not host["dtrace_is_named"]:
        return "cannot use the host's dtrace for %s; name one with --repo_env=DTRACE=PATH" % os
    return None

def _choose(request, os, cpu, host):
    mode = _SYNONYMS.get(request, request)
    is_cross = (os, cpu) != (host["os"], host["cpu"])
    if mode not in MODES + ["auto"]:
        objection = "is not a probe mode; use one of: none, no, sdt, dtrace, yes, auto"
    elif mode != "none" and os == "windows":
        objection = "is refused: there are no probes on Windows"
    elif mode == "auto":
        candidates = ["none"] if is_cross else ["dtrace", "sdt", "none"]
        mode = [each for each in candidates if not _objection(each, os, is_cross, host)][0]
        objection = None
    else:
        objection = _objection(mode, os, is_cross, host)
    if objection:
        return ProbeChoiceInfo(mode = None, refusal = "--define probes=%s %s" % (request, objection))
    return ProbeChoiceInfo(mode = mode, refusal = None)

def _probe_override_impl(ctx):
    return [ProbeRequestInfo(value = ctx.build_setting_value)]

probe_override = rule(
    implementation = _probe_override_impl,
    doc = "Takes the place of --define probes unless empty. A transition cannot set a define.",
    build_setting = config.string(flag = True),
)

def _probe_choice_impl(ctx):
    request = ctx.attr.request or ctx.attr._override[ProbeRequestInfo].value or ctx.var.get("probes", "none")
    choice = _choose(request, ctx.attr.os, ctx.attr.cpu, json.decode(ctx.attr.host))
    report = ctx.actions.declare_file(ctx.label.name + ".txt")
    ctx.actions.write(report, (choice.mode or choice.refusal) + "\n")
    return [
        choice,
        config_common.FeatureFlagInfo(value = choice.mode or "refused"),
        DefaultInfo(files = depset([report])),
    ]

_probe_choice = rule(
    implementation = _probe_choice_impl,
    attrs = {
        "cpu": attr.string(),
        "host": attr.string(),
        "os": attr.string(),
        "request": attr.string(),
        "_override": attr.label(default = ":override"),
    },
)

def probe_choice(name, request = "", host = HOST, **kwargs):
    """Weighs a request against the target platform and the host, and never fails.

    Its file holds the mode or the refusal. A config_setting sees the mode, or "refused".

    Args:
        name: The target's name.
        request: A value of --define probes; by default, the build's own.
        host: What detect.bzl found.
        **kwargs: Common attributes.
    """
    _probe_choice(name = name, cpu = TARGET_CPU, host = json.encode(host), os = TARGET_OS, request = request, **kwargs)

def _probe_mode_impl(ctx):
    choice = ctx.attr.choice[ProbeChoiceInfo]
    if choice.refusal:
        fail(choice.refusal)
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\necho %s\n" % choice.mode, is_executable = True)
    return [config_common.FeatureFlagInfo(value = choice.mode), DefaultInfo(executable = script)]

probe_mode = rule(
    implementation = _probe_mode_impl,
    doc = "The mode, for config_settings, so that a refusal stops whatever selects on it. Run, it prints the mode.",
    attrs = {"choice": attr.label(mandatory = True, providers = [ProbeChoiceInfo])},
    executable = True,
)
