"""The tests of processes that use only the public API."""

load("//tools/bazel:defs.bzl", "xtc_test")

# Each concept's test is in CONCEPT_test.cc, and has these attributes beyond the usual ones.
_CONCEPTS = {
    "churn": {},
    "exit": {},
    # A sanitizer needs mappings of its own for each fiber.
    "guards": {"tags": ["no-sanitizer"]},
    "hibernate": {},
    "kill": {},
    "limits": {},
    "link": {},
    "mailbox": {},
    "mailbox_model": {},
    "million": {
        "size": "medium",
        "tags": ["no-sanitizer"],
    },
    "monitor": {},
    "property": {},
    "recv": {},
    "spawn": {},
}

def proc_tests(name):
    """Declares a test for each concept.

    Args:
      name: the test suite that holds them all.
    """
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
