"""A test written in bash, for checks that drive the compiler and the binary tools."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")

def _xtc_shell_test_impl(ctx):
    toolchain = find_cc_toolchain(ctx)
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(
        launcher,
        "#!/usr/bin/env bash\nexec bash %s %s\n" % (ctx.file._runner.short_path, ctx.file.src.short_path),
        is_executable = True,
    )
    environment = {"CC": toolchain.compiler_executable}
    for name, value in ctx.attr.env.items():
        environment[name] = ctx.expand_location(value, ctx.attr.data)
    runfiles = ctx.runfiles(
        [ctx.file._runner, ctx.file.src] + ctx.files.data,
        transitive_files = toolchain.all_files,
    ).merge_all([target[DefaultInfo].default_runfiles for target in ctx.attr.data])
    return [
        DefaultInfo(executable = launcher, runfiles = runfiles),
        RunEnvironmentInfo(environment = environment),
    ]

xtc_shell_test = rule(
    implementation = _xtc_shell_test_impl,
    doc = "Runs each test_* function of `src` as a case; see run_shell_test.sh. CC is the C compiler.",
    attrs = {
        "data": attr.label_list(allow_files = True),
        "env": attr.string_dict(doc = "Variables to set, with $(rootpath) expanded."),
        "src": attr.label(mandatory = True, allow_single_file = [".sh"]),
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_runner": attr.label(default = ":run_shell_test.sh", allow_single_file = True),
    },
    test = True,
    toolchains = use_cc_toolchain(),
)
