"""Runs unittest cases and reports each to Bazel, so that a skip counts as one."""

import os
import sys
import unittest
from xml.etree import ElementTree


def _names(suite: unittest.TestSuite | unittest.TestCase) -> list[str]:
    if isinstance(suite, unittest.TestCase):
        return [suite.id()]
    return [name for each in suite for name in _names(each)]


def run(selected: list[str]) -> None:
    """Runs the main module's cases, or the selected ones, and exits."""
    loader, module = unittest.defaultTestLoader, sys.modules["__main__"]
    suite = (
        loader.loadTestsFromNames(selected, module)
        if selected
        else loader.loadTestsFromModule(module)
    )
    names = _names(suite)
    result = unittest.TextTestRunner(verbosity=2).run(suite)
    report = ElementTree.Element("testsuite")
    cases = {name: ElementTree.SubElement(report, "testcase", name=name) for name in names}
    for tag, found in (("skipped", result.skipped), ("failure", result.failures + result.errors)):
        for test, message in found:
            # A subtest's id is its case's, and then its parameters.
            name = test.id().split()[0]
            if name not in cases:
                cases[name] = ElementTree.SubElement(report, "testcase", name=name)
            ElementTree.SubElement(cases[name], tag, message=message.strip().split("\n")[-1])
    if path := os.environ.get("XML_OUTPUT_FILE"):
        ElementTree.ElementTree(report).write(path)
    sys.exit(not result.wasSuccessful())
