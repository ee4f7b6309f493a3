"""The macros that declare libxtc's libraries, programs and tests.

Each takes the attributes of the rule that it wraps. Options given by the caller follow the
shared ones, and so override them.
"""

load("@rules_cc//cc:cc_binary.bzl", "cc_binary")
load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:cc_test.bzl", "cc_test")
load(":copts.bzl", "CONLYOPTS", "COPTS", "CXXOPTS", "LOCAL_DEFINES", "OPTIMISED", "RUNTIME_COPTS", "SWITCHING_DEFINES", "SWITCHING_PACKAGES")

def _attributes(given, copts):
    """Returns the caller's attributes on top of the shared ones."""

    # Hidden symbols do not resolve across the shared objects that Bazel makes per library.
    attributes = {"linkstatic": True} | given
    shared = {
        "conlyopts": CONLYOPTS,
        "copts": copts,
        "cxxopts": CXXOPTS,
        "linkopts": ["-pthread"],
        "local_defines": LOCAL_DEFINES,
    }
    for key, value in shared.items():
        attributes[key] = value + given.get(key, [])
    return attributes

def xtc_library(name, **kwargs):
    """A part of the runtime: C11, optimised unless under -c dbg, with hidden symbols."""
    if "/".join(native.package_name().split("/")[:2]) in SWITCHING_PACKAGES:
        kwargs["local_defines"] = SWITCHING_DEFINES + kwargs.get("local_defines", [])
    cc_library(name = name, **_attributes(kwargs, COPTS + OPTIMISED + RUNTIME_COPTS))

def xtc_binary(name, **kwargs):
    """A C11 or C++17 program, optimised unless under -c dbg."""
    cc_binary(name = name, **_attributes(kwargs, COPTS + OPTIMISED))

def xtc_test(name, deps = [], size = "small", **kwargs):
    """A C++17 GoogleTest program; GoogleTest supplies main() unless the sources do."""
    cc_test(
        name = name,
        size = size,
        deps = deps + [Label("@googletest//:gtest_main")],
        **_attributes(kwargs, COPTS)
    )

def xtc_test_library(name, deps = [], **kwargs):
    """Helpers that tests share. They may use GoogleTest."""
    cc_library(
        name = name,
        testonly = True,
        deps = deps + [Label("@googletest//:gtest")],
        **_attributes(kwargs, COPTS)
    )
