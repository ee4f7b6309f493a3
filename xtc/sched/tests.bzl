"""The tests of the scheduler that use only the public API."""

load("//tools/bazel:defs.bzl", "xtc_binary", "xtc_test")

# Each concept's test is in CONCEPT_test.cc, and has these attributes beyond the usual ones.
_CONCEPTS = {
    "async": {},
    "checkers": {
        "data": [":checkers_fixture"],
        "env": {"CHECKERS_FIXTURE": "$(rootpath :checkers_fixture)"},
    },
    "exec": {},
    "fairness": {},
    "fork": {},
    "locals": {},
    "loop": {},
    "overflow": {},
    "shadow_stack": {
        "data": [":protected_archive"],
        "env": {"PROTECTED_ARCHIVE": "$(rootpath :protected_archive)"},
        "tags": ["no-sanitizer"],
        "target_compatible_with": ["@platforms//cpu:x86_64"],
    },
    "steal": {},
    "switch": {"copts": ["-O2"]},
    "task": {},
    "timer": {},
}

_COPT = "//command_line_option:copt"

def _add_cf_protection(settings, _attr):
    return {_COPT: settings[_COPT] + ["-fcf-protection=full"]}

def _with_cf_protection_impl(ctx):
    return [DefaultInfo(files = depset(ctx.files.target))]

_with_cf_protection = rule(
    doc = "The files of a target, as built with --copt=-fcf-protection=full.",
    implementation = _with_cf_protection_impl,
    attrs = {
        "target": attr.label(
            cfg = transition(implementation = _add_cf_protection, inputs = [_COPT], outputs = [_COPT]),
        ),
    },
)

def sched_tests(name):
    """Declares a test for each concept.

    Args:
      name: the test suite that holds them all.
    """
    xtc_binary(
        name = "checkers_fixture",
        testonly = True,
        srcs = ["checkers_fixture.c"],
        deps = ["//xtc:libxtc"],
    )
    _with_cf_protection(
        name = "protected_archive",
        testonly = True,
        tags = ["manual"],
        target = "//xtc:archive",
    )
    for concept, attributes in _CONCEPTS.items():
        xtc_test(
            name = concept + "_test",
            srcs = [concept + "_test.cc"],
            deps = [
                "//xtc:libxtc",
                "//xtc/testing",
            ],
            **attributes
        )
    native.test_suite(
        name = name,
        tests = [concept + "_test" for concept in _CONCEPTS],
    )
