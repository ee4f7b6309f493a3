"""Has whatever depends on a target be linked by GNU ld, whichever linker the toolchain names."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _gnu_ld_impl(ctx):
    # gcc runs a program of this name from a -B folder in preference to any linker.
    linker = ctx.actions.declare_file(ctx.label.name + "/real-ld")
    ctx.actions.expand_template(template = ctx.file._script, output = linker, is_executable = True)
    is_clang = "clang" in find_cc_toolchain(ctx).compiler
    linker_input = cc_common.create_linker_input(
        owner = ctx.label,
        additional_inputs = depset([linker]),
        user_link_flags = ["--ld-path=" + linker.path if is_clang else "-B" + linker.dirname],
    )
    return [CcInfo(linking_context = cc_common.create_linking_context(linker_inputs = depset([linker_input])))]

gnu_ld = rule(
    implementation = _gnu_ld_impl,
    doc = "A dependency that routes the link through gnu_ld.sh, which says why -fuse-ld=bfd is not enough.",
    attrs = {
        "_cc_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
        "_script": attr.label(default = ":gnu_ld.sh", allow_single_file = True),
    },
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)
