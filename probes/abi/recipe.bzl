"""Records how Bazel compiles a library, so that a test can compile it again in other ways."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

_UnitsInfo = provider(
    doc = "The compilations of a target and of all that it depends on.",
    fields = {
        "inputs": "A depset of sources and headers.",
        "units": "A depset of structs of source, object and command.",
    },
)

_EDGES = ["deps", "implementation_deps", "modules"]

def _own_units(target, sources):
    by_path = {source.path: source for source in sources}
    units = {}
    for action in target.actions:
        if action.mnemonic != "CppCompile":
            continue
        command = action.argv
        source = by_path[command[command.index("-c") + 1]]
        (obj,) = [output for output in action.outputs.to_list() if output.extension == "o"]

        # The library takes the position-independent object where there are two.
        if source not in units or obj.basename.endswith(".pic.o"):
            units[source] = struct(source = source, object = obj, command = tuple(command))
    return units.values()

def _units_aspect_impl(target, ctx):
    sources = getattr(ctx.rule.files, "srcs", [])
    headers = [target[CcInfo].compilation_context.headers] if CcInfo in target else []
    below = [
        dep[_UnitsInfo]
        for edge in _EDGES
        for dep in getattr(ctx.rule.attr, edge, [])
        if _UnitsInfo in dep
    ]
    return [_UnitsInfo(
        inputs = depset(sources, transitive = headers + [info.inputs for info in below]),
        units = depset(_own_units(target, sources), transitive = [info.units for info in below]),
    )]

_units_aspect = aspect(implementation = _units_aspect_impl, attr_aspects = _EDGES)

def _recipe_impl(ctx):
    units = ctx.attr.library[_UnitsInfo].units.to_list()
    inputs = ctx.attr.library[_UnitsInfo].inputs.to_list()
    index = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(index, json.encode({
        "inputs": [source.path for source in inputs],
        "link_flags": [
            flag
            for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
            for flag in linker_input.user_link_flags
        ],
        "units": [
            {"command": unit.command, "object": unit.object.path, "source": unit.source.path}
            for unit in units
        ],
    }))
    members = [index] + inputs + [unit.object for unit in units]
    archive = ctx.actions.declare_file(ctx.label.name + ".tar")
    ctx.actions.run_shell(
        command = 'tar -chf "$@"',
        arguments = [file.path for file in [archive] + members],
        inputs = members,
        outputs = [archive],
        mnemonic = "Recipe",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([archive]))]

recipe = rule(
    implementation = _recipe_impl,
    doc = "Makes NAME.tar: an index in JSON, then the sources and objects that it names.",
    attrs = {"library": attr.label(mandatory = True, aspects = [_units_aspect])},
)
