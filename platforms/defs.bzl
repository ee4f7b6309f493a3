"""The library of a package below //platforms."""

load("//tools/bazel:defs.bzl", "xtc_library")

VISIBILITY = [
    "//inspect:__subpackages__",
    "//platforms:__subpackages__",
    "//probes:__subpackages__",
    "//testdata:__subpackages__",
    "//tools:__subpackages__",
    "//xtc:__subpackages__",
]

NO_SUCH_CPU = "libxtc runs on x86-64 and aarch64"

def platform_library(name, srcs = [], exclude = [], deps = [], **kwargs):
    """Compiles those of the package's files whose last word suits the target.

    That word is a system, a CPU, "posix" for everywhere, "generic" for every system but Linux, or
    "elf" for every one but macOS.

    Args:
        name: The library's name.
        srcs: Sources that are chosen in another way.
        exclude: Patterns of files to leave out.
        deps: What it needs besides //platforms:compiler.
        **kwargs: As for xtc_library.
    """

    def files(*words):
        return native.glob(["*_%s.*" % word for word in words], exclude, allow_empty = True)

    by_system = select(
        {
            Label(":is_freebsd"): files("generic", "freebsd", "elf"),
            Label(":is_illumos"): files("generic", "illumos", "elf"),
            Label(":is_linux"): files("linux", "elf"),
            Label(":is_macos"): files("generic", "macos"),
        },
        no_match_error = "libxtc builds for Linux, FreeBSD, macOS and illumos",
    )
    by_cpu = select(
        {Label("@platforms//cpu:" + cpu): files(cpu) for cpu in ["aarch64", "x86_64"]},
        no_match_error = NO_SUCH_CPU,
    )
    xtc_library(
        name = name,
        srcs = files("posix") + by_system + by_cpu + srcs,
        visibility = VISIBILITY,
        deps = deps + [Label(":compiler")],
        **kwargs
    )

    # For the amalgamation, which holds the files of every platform, and for //platforms:generic_test.
    native.filegroup(
        name = "every_platform",
        srcs = native.glob(["*.c", "*.h"]),
        visibility = [Label(":__pkg__")],
    )
    native.filegroup(
        name = "generic",
        srcs = files("generic"),
        visibility = [Label(":__pkg__")],
    )
