"""Makes one static and one shared library out of many cc_library targets.

A cc_library cannot do this: its archive leaves out its dependencies.
"""

load("@rules_cc//cc:action_names.bzl", "ACTION_NAMES")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//probes:dtrace.bzl", "dtrace_archive")

def _collect(modules):
    """Returns the modules' objects, link flags and the files that those name, with their dependencies'."""
    merged = cc_common.merge_cc_infos(cc_infos = [module[CcInfo] for module in modules])
    objects = []
    flags = []
    inputs = []
    for linker_input in merged.linking_context.linker_inputs.to_list():
        for library in linker_input.libraries:
            # Position-independent, so that the archive can also go into a user's shared object.
            objects.extend(library.pic_objects or library.objects or [])
        flags.extend(linker_input.user_link_flags)
        inputs.extend(linker_input.additional_inputs)

    # Every module asks for -pthread. Other flags may come in pairs, and so are kept as they are.
    return objects, ["-pthread"] + [flag for flag in flags if flag != "-pthread"], inputs

def _name_members(ctx, objects):
    """Gives each object a name that is unique, since an archive records base names alone."""
    members = []
    for obj in objects:
        parts = obj.owner.package.split("/") + [obj.short_path.split("/_objs/")[-1]]
        name = "-".join(parts).replace("/", "-").replace(".pic.", ".")
        member = ctx.actions.declare_file("_members/%s/%s" % (ctx.label.name, name))
        ctx.actions.symlink(output = member, target_file = obj)
        members.append(member)
    return members

def _library_objects_impl(ctx):
    objects, _, _ = _collect(ctx.attr.modules)
    return [DefaultInfo(files = depset(_name_members(ctx, objects)))]

_library_objects = rule(
    implementation = _library_objects_impl,
    attrs = {"modules": attr.label_list(mandatory = True, providers = [CcInfo])},
)

def _archive(ctx, toolchain, features):
    archive = ctx.actions.declare_file("lib%s.a" % ctx.attr.library_name)
    if ctx.file.probed_archive:
        ctx.actions.run_shell(
            command = 'cp "$1" "$2"',
            arguments = [ctx.file.probed_archive.path, archive.path],
            inputs = [ctx.file.probed_archive],
            outputs = [archive],
            mnemonic = "CopyArchive",
            use_default_shell_env = True,
        )
        return archive
    members = ctx.files.members
    action = {"action_name": ACTION_NAMES.cpp_link_static_library, "feature_configuration": features}
    variables = cc_common.create_link_variables(
        cc_toolchain = toolchain,
        feature_configuration = features,
        is_using_linker = False,
        output_file = archive.path,
    )
    arguments = ctx.actions.args()
    arguments.add_all(cc_common.get_memory_inefficient_command_line(variables = variables, **action))
    arguments.add_all(members)
    ctx.actions.run(
        executable = cc_common.get_tool_for_action(**action),
        arguments = [arguments],
        env = cc_common.get_environment_variables(variables = variables, **action),
        inputs = depset(members, transitive = [toolchain.all_files]),
        outputs = [archive],
        mnemonic = "CppArchive",
        use_default_shell_env = True,
    )
    return archive

def _linking_context(ctx, toolchain, features, archive, flags = [], inputs = [], alwayslink = False):
    library = cc_common.create_library_to_link(
        actions = ctx.actions,
        alwayslink = alwayslink,
        cc_toolchain = toolchain,
        feature_configuration = features,
        pic_static_library = archive,
    )
    linker_input = cc_common.create_linker_input(
        owner = ctx.label,
        additional_inputs = depset(inputs),
        libraries = depset([library]),
        user_link_flags = flags,
    )
    return cc_common.create_linking_context(linker_inputs = depset([linker_input]))

def _shared_library(ctx, toolchain, features, objects, flags, inputs):
    contexts = []
    if ctx.file.probed_archive:
        # The objects that dtrace rewrote, never the ones that the compiler made.
        objects = []
        contexts = [_linking_context(ctx, toolchain, features, ctx.file.probed_archive, alwayslink = True)]
    if ctx.attr.base:
        base = ctx.attr.base[OutputGroupInfo].shared_library.to_list()
        flags = [base[0].path] + flags
        inputs = base + inputs
    own_flags = [
        ctx.expand_location(flag, ctx.attr.shared_link_inputs)
        for flag in ctx.attr.shared_linkopts
    ]
    library = cc_common.link(
        name = ctx.attr.library_name,
        actions = ctx.actions,
        additional_inputs = ctx.files.shared_link_inputs + inputs,
        cc_toolchain = toolchain,
        compilation_outputs = cc_common.create_compilation_outputs(
            objects = depset(objects),
            pic_objects = depset(objects),
        ),
        feature_configuration = features,
        linking_contexts = contexts,
        output_type = "dynamic_library",
        user_link_flags = flags + own_flags,
    ).library_to_link
    return library.resolved_symlink_dynamic_library or library.dynamic_library

def _finished_library_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    objects, flags, inputs = _collect(ctx.attr.modules)
    archive = _archive(ctx, toolchain, features)
    shared = _shared_library(ctx, toolchain, features, objects, flags, inputs)

    # The name by which a program that was linked in place looks for the library.
    soname = ctx.actions.declare_file(ctx.attr.soname)
    ctx.actions.symlink(output = soname, target_file = shared)

    own = CcInfo(
        compilation_context = ctx.attr.headers[CcInfo].compilation_context,
        linking_context = _linking_context(ctx, toolchain, features, archive, flags, inputs),
    )
    return [
        DefaultInfo(files = depset([archive, shared, soname])),
        OutputGroupInfo(archive = depset([archive]), shared_library = depset([shared])),
        cc_common.merge_cc_infos(direct_cc_infos = [own], cc_infos = [ctx.attr.base[CcInfo]]) if ctx.attr.base else own,
    ]

_finished_library = rule(
    implementation = _finished_library_impl,
    attrs = {
        "base": attr.label(providers = [CcInfo], doc = "A finished library that this one calls."),
        "headers": attr.label(mandatory = True, providers = [CcInfo], doc = "All that users may include."),
        "library_name": attr.string(mandatory = True, doc = "NAME."),
        "members": attr.label(mandatory = True, doc = "The modules' objects, under unique names."),
        "modules": attr.label_list(mandatory = True, providers = [CcInfo]),
        "probed_archive": attr.label(allow_single_file = [".a"], doc = "What to link in their place."),
        "shared_link_inputs": attr.label_list(allow_files = True, doc = "Files that shared_linkopts name."),
        "shared_linkopts": attr.string_list(doc = "Flags for linking the shared library."),
        "soname": attr.string(mandatory = True, doc = "A second name for the shared library."),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)

def finished_library(name, modules, dtrace_settings = None, testonly = False, **kwargs):
    """Builds libNAME.a and libNAME.so. A target that depends on it links the archive.

    Args:
        name: The target's name.
        modules: The cc_library targets to take the objects of.
        dtrace_settings: For a test of the recipes: run dtrace -G with these, in every mode.
        testonly: As for any rule.
        **kwargs: The attributes of _finished_library.
    """
    members = name + "_members"
    probed = name + "_probed"
    _library_objects(name = members, modules = modules, testonly = testonly)
    if "base" in kwargs:  # the probes are all in that one
        _finished_library(name = name, members = members, modules = modules, testonly = testonly, **kwargs)
        return
    dtrace_archive(
        name = probed,
        out = probed + ".a",
        objects = members,
        settings = dtrace_settings or Label("//probes:dtrace_settings"),
        testonly = testonly,
    )
    _finished_library(
        name = name,
        members = members,
        modules = modules,
        probed_archive = probed if dtrace_settings else select({
            Label("//probes:dtrace"): probed,
            "//conditions:default": None,
        }),
        testonly = testonly,
        **kwargs
    )
