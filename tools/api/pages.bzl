"""A folder of man pages, made from the public headers."""

def _header_pages_impl(ctx):
    folder = ctx.actions.declare_directory(ctx.label.name)
    main = [file for file in ctx.files._generator if file.basename == "pages.py"]
    ctx.actions.run_shell(
        command = 'python3 -B "$@"',
        arguments = [main[0].path, folder.path, ctx.attr.date] + [file.path for file in ctx.files.headers],
        inputs = ctx.files.headers + ctx.files._generator,
        outputs = [folder],
        mnemonic = "ManPages",
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([folder]))]

header_pages = rule(
    implementation = _header_pages_impl,
    attrs = {
        "date": attr.string(mandatory = True, doc = "As mdoc's .Dd takes it."),
        "headers": attr.label_list(mandatory = True),
        "_generator": attr.label(default = ":generator"),
    },
)
