"""The whole library as xtc.c and xtc.h."""

load(":sources.bzl", "SourcesInfo", "sources_aspect")

def _include_name(source):
    """Returns the path by which the library includes a file, also when it is an external repository."""
    path = source.short_path
    return path.split("/", 2)[2] if path.startswith("../") else path

def _amalgamation_impl(ctx):
    sources = depset(ctx.files.extra_sources, transitive = [ctx.attr.library[SourcesInfo].files])

    # Sorted, so that the result is the same whichever platform and probe mode built it.
    by_name = {_include_name(source): source.path for source in sources.to_list()}
    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest")
    ctx.actions.write(manifest, "".join(["%s\t%s\n" % item for item in sorted(by_name.items())]))

    outputs = [ctx.actions.declare_file(ctx.label.name + "/" + name) for name in ["xtc.c", "xtc.h"]]
    ctx.actions.run_shell(
        command = 'LC_ALL=C awk -v source="$1" -v header="$2" -v licence="$3" -f "$4" "$5"',
        arguments = [file.path for file in outputs + [ctx.file.licence, ctx.file._script, manifest]],
        inputs = depset([ctx.file.licence, ctx.file._script, manifest], transitive = [sources]),
        outputs = outputs,
        mnemonic = "Amalgamate",
        use_default_shell_env = True,
    )
    for companion in ctx.files.companions:
        copy = ctx.actions.declare_file(ctx.label.name + "/" + companion.basename)
        ctx.actions.expand_template(template = companion, output = copy)
        outputs.append(copy)
    return [DefaultInfo(files = depset(outputs))]

amalgamation = rule(
    implementation = _amalgamation_impl,
    doc = "Makes the folder NAME. It follows the library's modules by itself.",
    attrs = {
        "companions": attr.label_list(allow_files = True, doc = "Copied beside the two files."),
        "extra_sources": attr.label_list(allow_files = True, doc = "Those that a select() hides."),
        "library": attr.label(mandatory = True, aspects = [sources_aspect]),
        "licence": attr.label(mandatory = True, allow_single_file = True),
        "_script": attr.label(default = ":amalgamate.awk", allow_single_file = True),
    },
)
