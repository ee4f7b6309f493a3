"""Tests that use the library as a program does."""

load("//tools/bazel:defs.bzl", "xtc_test")

def xtc_api_test(name, deps = [], **kwargs):
    """The test in NAME.cc, linked with libxtc and the helpers of this package."""
    xtc_test(
        name = name,
        srcs = [name + ".cc"],
        deps = deps + [
            Label("//xtc:libxtc"),
            Label("//xtc/testing"),
        ],
        **kwargs
    )
