"""The genrules of the dtrace backend."""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

_ARCHIVER = Label(":probed_archive.sh")
_PROVIDER = Label(":xtc_probes.d")
_SETTINGS = Label(":dtrace_settings")
_STEPS = Label(":xtc_probes.sh")

def _quoted(text):
    return "'%s'" % text.replace("'", "'\\''")

def _dtrace_settings_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain)
    action = {"action_name": ACTION_NAMES.c_compile, "feature_configuration": features}

    # The toolchain's flags name the target. The user's, such as -flto, are left out.
    variables = cc_common.create_compile_variables(cc_toolchain = toolchain, feature_configuration = features)
    flags = cc_common.get_memory_inefficient_command_line(variables = variables, **action)
    settings = {
        "AR": toolchain.ar_executable,
        "CC": cc_common.get_tool_for_action(**action),
        "CFLAGS": " ".join([flag for flag in flags if not flag.startswith("-D__")] + ["-w"]),
        "DTRACE": ctx.file.program.path if ctx.file.program else ctx.attr.path,
        "DTRACEFLAGS": ctx.attr.flags,
        "XTC_PROBES_OS": ctx.attr.os,
    }
    exports = " ".join(["%s=%s" % (name, _quoted(value)) for name, value in settings.items()])
    return [
        DefaultInfo(files = depset(ctx.files.program, transitive = [toolchain.all_files])),
        platform_common.TemplateVariableInfo({"DTRACE_SETTINGS": exports.replace("$", "$$")}),
    ]

dtrace_settings = rule(
    implementation = _dtrace_settings_impl,
    doc = "The environment of xtc_probes.sh, as $(DTRACE_SETTINGS), and the files that it names.",
    attrs = {
        "flags": attr.string(doc = "DTRACEFLAGS."),
        "os": attr.string(mandatory = True, doc = "Whose recipe to follow."),
        "path": attr.string(doc = "The host's dtrace."),
        "program": attr.label(allow_single_file = True, doc = "A dtrace to run in its place."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    toolchains = use_cc_toolchain(),
)

def _genrule(name, out, srcs, command, settings, **kwargs):
    native.genrule(
        name = name,
        srcs = [_PROVIDER, _STEPS, settings] + srcs,
        outs = [out],
        cmd = "$(DTRACE_SETTINGS) sh " + command,
        # Built only for a target that selects it: other modes may have no dtrace.
        tags = ["manual"],
        toolchains = [settings],
        **kwargs
    )

def dtrace_header(name, out, settings = _SETTINGS, **kwargs):
    """Runs dtrace -h."""
    command = "$(location %s) header $(location %s) $@" % (_STEPS, _PROVIDER)
    _genrule(name, out, [], command, settings, **kwargs)

def dtrace_archive(name, out, objects = None, settings = _SETTINGS, **kwargs):
    """Runs dtrace -G over copies of the files of `objects`, and archives them with its output.

    Args:
        name: The genrule's name.
        out: The archive.
        objects: A target whose files have unique base names, or None.
        settings: A dtrace_settings.
        **kwargs: Common attributes.
    """
    command = "$(location %s) $(location %s) $(location %s) $@" % (_ARCHIVER, _STEPS, _PROVIDER)
    if objects:
        command += " $(locations %s)" % objects
    _genrule(name, out, [_ARCHIVER] + ([objects] if objects else []), command, settings, **kwargs)
