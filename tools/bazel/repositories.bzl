"""External repositories for WORKSPACE builds, at the versions that MODULE.bazel pins."""

load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
load("//probes:detect.bzl", "probe_tools_repository")

def xtc_dependencies():
    """Declares what building the library needs, unless the workspace already has it."""
    maybe(
        http_archive,
        name = "rules_cc",
        sha256 = "b8b918a85f9144c01f6cfe0f45e4f2838c7413961a8ff23bc0c6cdf8bb07a3b6",
        strip_prefix = "rules_cc-0.1.5",
        urls = ["https://github.com/bazelbuild/rules_cc/releases/download/0.1.5/rules_cc-0.1.5.tar.gz"],
    )
    maybe(probe_tools_repository, name = "xtc_probe_tools")

def xtc_test_dependencies():
    """Declares what only libxtc's own tests need."""
    maybe(
        http_archive,
        name = "googletest",
        sha256 = "8ad598c73ad796e0d8280b082cebd82a630d73e73cd3c70057938a6501bba5d7",
        strip_prefix = "googletest-1.14.0",
        urls = ["https://github.com/google/googletest/archive/refs/tags/v1.14.0.tar.gz"],
    )
