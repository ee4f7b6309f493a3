"""Builds a target in a given probe mode, whatever the command line says."""

load(":mode.bzl", "MODES")

_OVERRIDE = str(Label(":override"))

# The mode that the command line comes to.
CURRENT_MODE = select({Label(":" + mode): mode for mode in MODES})

def _set_mode_impl(_settings, attr):
    return {_OVERRIDE: attr.mode}

_set_mode = transition(implementation = _set_mode_impl, inputs = [], outputs = [_OVERRIDE])

def _files_impl(ctx):
    built = ctx.attr.target[0][DefaultInfo]
    links = []
    for file in built.files.to_list():
        link = ctx.actions.declare_file("%s/%s" % (ctx.label.name, file.basename))
        ctx.actions.symlink(output = link, target_file = file)
        links.append(link)
    return [DefaultInfo(files = depset(links), runfiles = ctx.runfiles(links))]

def _executable_impl(ctx):
    built = ctx.attr.target[0][DefaultInfo]
    link = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.symlink(output = link, target_file = built.files_to_run.executable, is_executable = True)
    return [DefaultInfo(executable = link, runfiles = built.default_runfiles)]

_ATTRS = {
    "mode": attr.string(mandatory = True, values = MODES),
    "target": attr.label(mandatory = True, allow_files = True, cfg = _set_mode),
}

_files_with_probes = rule(implementation = _files_impl, attrs = _ATTRS)
_executable_with_probes = rule(implementation = _executable_impl, attrs = _ATTRS, executable = True)

def needs_mode(mode):
    """Returns a target_compatible_with that has Bazel skip a target where `mode` cannot be built."""
    if mode not in ["sdt", "dtrace"]:
        return []
    return select({
        Label(":%s_is_available" % mode): [],
        "//conditions:default": [Label(":needs_" + mode)],
    })

def with_probes(name, target, mode, **kwargs):
    """The files of `target` as built in `mode`, each as NAME/BASENAME.

    The folder keeps the modes apart in a test's runfiles. Where the mode cannot be built, Bazel
    reports every test that depends on this as skipped.

    Args:
        name: The target's name.
        target: What to build.
        mode: "none", "sdt", "dtrace" or CURRENT_MODE.
        **kwargs: Common attributes.
    """
    _files_with_probes(name = name, target = target, mode = mode, target_compatible_with = needs_mode(mode), **kwargs)

def executable_with_probes(name, target, mode, **kwargs):
    """Like with_probes, for a program: NAME is a link to it, and can be run.

    The program itself lies in an output folder that only this mode writes to.

    Args:
        name: The target's name.
        target: The program.
        mode: "none", "sdt", "dtrace" or CURRENT_MODE.
        **kwargs: Common attributes.
    """
    _executable_with_probes(name = name, target = target, mode = mode, target_compatible_with = needs_mode(mode), **kwargs)
