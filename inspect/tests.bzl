"""The tests of inspection, which use only the public API."""

load("//tools/bazel:defs.bzl", "xtc_test", "xtc_test_library")

# Each concept's test is in CONCEPT_test.cc, and has these dependencies beyond the usual ones.
_CONCEPTS = {
    "churn": [],
    "loop_info": [],
    "manual_examples": [":manual_examples"],
    "proc_info": [],
    "runtime_info": [],
    "walk": [],
}

def inspect_tests(name):
    """Declares a test for each concept.

    Args:
      name: the test suite that holds them all.
    """
    xtc_test_library(
        name = "test_support",
        hdrs = ["test_support.h"],
        deps = [
            "//xtc:libxtc",
            "//xtc/testing",
        ],
    )
    xtc_test_library(
        name = "manual_examples",
        srcs = ["manual_examples.c"],
        hdrs = ["manual_examples.h"],
        deps = ["//xtc:libxtc"],
    )
    for concept, deps in _CONCEPTS.items():
        xtc_test(
            name = concept + "_test",
            srcs = [concept + "_test.cc"],
            deps = deps + [":test_support"],
        )
    native.test_suite(
        name = name,
        tests = [concept + "_test" for concept in _CONCEPTS],
    )
