"""A C and C++ toolchain made of programs that are installed on the host."""

load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@rules_cc//cc:defs.bzl", "cc_toolchain")

TOOLS = ["ar", "cpp", "dwp", "gcc", "gcov", "ld", "llvm-cov", "nm", "objcopy", "objdump", "strip"]

def cross_toolchain(name, constraints, cpu, files, **config):
    """Declares the toolchain NAME.

    Args:
        name: For --extra_toolchains.
        constraints: Of the platforms that it builds for.
        cpu: As the compiler names it.
        files: The scripts of this package that it runs.
        **config: Attributes of Bazel's cc_toolchain_config.
    """
    native.toolchain(
        name = name,
        target_compatible_with = constraints,
        toolchain = name + "_cc",
        toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
    )
    native.filegroup(name = name + "_files", srcs = files)
    cc_toolchain(
        name = name + "_cc",
        toolchain_config = name + "_config",
        **{kind + "_files": name + "_files" for kind in ["all", "ar", "compiler", "dwp", "linker", "objcopy", "strip"]}
    )
    cc_toolchain_config(
        name = name + "_config",
        abi_libc_version = "unknown",
        abi_version = "unknown",
        cpu = cpu,
        dbg_compile_flags = ["-g"],
        host_system_name = "local",
        opt_compile_flags = ["-O2", "-DNDEBUG"],
        target_libc = "unknown",
        target_system_name = name,
        toolchain_identifier = name,
        **config
    )
