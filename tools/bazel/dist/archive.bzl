"""A gzipped tar file whose bytes depend on nothing but the files in it."""

def _dist_archive_impl(ctx):
    arguments = ctx.actions.args()
    arguments.add_all([ctx.file._pack, ctx.outputs.out, ctx.attr.top])
    for target, destination in ctx.attr.files.items():
        for file in target.files.to_list():
            is_named = destination.endswith("/") and not file.is_directory
            path = destination + file.basename if is_named else destination
            arguments.add_all(["merge" if file.is_directory else "copy", file.path, path])
    for path, target in ctx.attr.symlinks.items():
        arguments.add_all(["link", target, path])
    ctx.actions.run_shell(
        command = 'sh "$@"',
        arguments = [arguments],
        inputs = ctx.files.files + [ctx.file._pack],
        outputs = [ctx.outputs.out],
        mnemonic = "DistArchive",
        use_default_shell_env = True,
    )

dist_archive = rule(
    implementation = _dist_archive_impl,
    attrs = {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Where each target goes: a path, or a directory if it ends in a slash. A folder gives its files.",
        ),
        "out": attr.output(mandatory = True),
        "symlinks": attr.string_dict(doc = "Each link's path, and what it points to."),
        "top": attr.string(mandatory = True, doc = "The directory that holds everything."),
        "_pack": attr.label(default = ":pack.sh", allow_single_file = True),
    },
)
