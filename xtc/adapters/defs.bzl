"""Declaring an adapter, and what depends on whether its library is there."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@xtc_probe_tools//:host.bzl", "HOST")
load("//tools/bazel:defs.bzl", "xtc_binary", "xtc_library")
load("//tools/bazel:finished_library.bzl", "finished_library")
load("//tools/bazel:version.bzl", "SONAME", "VERSION")
load("//tools/bench:python.bzl", "python_test")
load(":libraries.bzl", "LIBRARIES")

# The adapters whose library the host has.
PRESENT = [name for name in LIBRARIES if name in HOST["adapters"]]

def needs(*names):
    """A target_compatible_with for what uses these adapters. Bazel's refusal says what to install."""
    missing = [
        Label(":install_" + LIBRARIES[name].debian_package)
        for name in names
        if name not in PRESENT
    ]
    return missing + if_native([], [Label(":build_for_this_machine")])

def if_native(value, otherwise):
    """Only the host's libraries are looked for, so a cross build has no adapters."""
    return select({Label(":is_native"): value, "//conditions:default": otherwise})

def xtc_adapter(name, srcs):
    """libxtc-NAME.a and libxtc-NAME.so, with the header include/xtc_NAME.h.

    Args:
        name: The adapter's name in LIBRARIES.
        srcs: Its sources and private headers.
    """
    library = LIBRARIES[name]
    soname = SONAME.replace("libxtc", "libxtc-" + name)
    cc_library(
        name = "include",
        hdrs = ["include/xtc_%s.h" % name],
        includes = ["include"],
        deps = [Label("//xtc/include")] + ([Label("@xtc_probe_tools//:%s_headers" % name)] if name in PRESENT else []),
    )
    native.exports_files(["include/xtc_%s.h" % name], visibility = [Label("//:__subpackages__")])
    xtc_library(
        name = "objects",
        srcs = srcs,
        linkopts = library.linkopts,
        target_compatible_with = needs(name),
        deps = [":include", Label(":common")],
    )
    finished_library(
        name = name,
        base = Label("//xtc:libxtc"),
        headers = ":include",
        library_name = "xtc-" + name,
        modules = [":objects"],
        shared_link_inputs = [Label("//xtc:exports.map")],
        shared_linkopts = [
            "-Wl,-soname," + soname,
            "-Wl,-z,nodelete",
            # A program's own search path does not apply to what its libraries need.
            "-Wl,-rpath,$ORIGIN",
            "-Wl,--version-script=$(location %s)" % Label("//xtc:exports.map"),
        ],
        soname = soname,
        visibility = ["//visibility:public"],
    )
    for group in ["archive", "shared_library"]:
        native.filegroup(name = group, srcs = [name], output_group = group, visibility = [Label("//:__subpackages__")])

def dist_files():
    """What the adapters add to the dist archive.

    Returns:
        Entries for its `files`, which name the targets dist_NAME_archive and so on.
    """
    files = {}
    for name in PRESENT:
        files[":dist_%s_archive" % name] = "lib/"
        files[":dist_%s_shared_library" % name] = "lib/libxtc-%s.so.%s" % (name, VERSION)
        files["//tools/bazel/dist:pkg_config_" + name] = "lib/pkgconfig/"
        files["//xtc/adapters/%s:include/xtc_%s.h" % (name, name)] = "include/"
    return files

def dist_symlinks():
    """The other names of the adapters' shared libraries.

    Returns:
        Entries for the dist archive's `symlinks`.
    """
    links = {}
    for name in PRESENT:
        stem = "libxtc-%s.so" % name
        soname = SONAME.replace("libxtc.so", stem)
        links["lib/" + stem] = soname
        links["lib/" + soname] = stem + "." + VERSION
    return links

def adapter_test(name, servers, deps):
    """The GoogleTest program NAME.cc, run beside throwaway servers.

    Args:
        name: The test's name.
        servers: Which to start; see //tools/backends.
        deps: Its adapters.
    """
    xtc_binary(
        name = name + "_program",
        testonly = True,
        srcs = [name + ".cc"],
        copts = ["-O0"],
        deps = deps + [Label(":testing"), Label("@googletest//:gtest_main")],
    )
    python_test(
        name = name,
        size = "medium",
        arguments = servers + ["--", "$(rootpath :%s_program)" % name],
        data = [name + "_program", Label("//tools/backends")],
        main = Label("//tools/backends:run_beside.py"),
        # PostgreSQL refuses to run as root, and the sandbox has no other user.
        tags = ["no-sandbox"],
    )
