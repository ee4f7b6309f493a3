"""Runs test cases and reports each one, skips included, to Bazel as JUnit XML."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
import traceback
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Callable
from unittest import SkipTest
from xml.etree import ElementTree

# A case is given an empty folder of its own.
Case = Callable[[Path], None]


def need(*programs: str) -> None:
    for program in programs:
        if shutil.which(program) is None:
            raise SkipTest(f"{program} is not installed")


def expect_none(problems: Iterable[str]) -> None:
    found = list(problems)
    if found:
        raise AssertionError("\n" + "\n".join(found))


def expect_problem(problems: Iterable[str], *phrases: str) -> None:
    """For controls: one of the problems must hold all the phrases."""
    found = list(problems)
    if not any(all(phrase in problem for phrase in phrases) for problem in found):
        raise AssertionError(f"no problem mentions {phrases}; found {found}")


def replace_once(text: str, old: str, new: str) -> str:
    if text.count(old) != 1:
        raise AssertionError(f"{old!r} occurs {text.count(old)} times")
    return text.replace(old, new)


def named_tests(namespace: Mapping[str, Any]) -> dict[str, Case]:
    return {name: case for name, case in namespace.items() if name.startswith("test_")}


def run_case(case: Case, element: ElementTree.Element) -> str:
    try:
        with tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR")) as scratch:
            case(Path(scratch))
    except SkipTest as reason:
        ElementTree.SubElement(element, "skipped", message=str(reason))
        return f"SKIPPED: {reason}"
    except Exception as error:
        traceback.print_exc()
        ElementTree.SubElement(element, "failure", message=str(error))
        return "FAILED"
    return "OK"


def main(cases: Mapping[str, Case]) -> None:
    target = os.environ.get("TEST_TARGET", sys.argv[0])
    report = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(report, "testsuite", name=target)
    outcomes = []
    for name, case in cases.items():
        element = ElementTree.SubElement(suite, "testcase", name=name, classname=target)
        outcomes.append(run_case(case, element))
        print(f"[ {outcomes[-1]} ] {name}", file=sys.stderr)
    if "XML_OUTPUT_FILE" in os.environ:
        ElementTree.ElementTree(report).write(os.environ["XML_OUTPUT_FILE"])
    sys.exit(not outcomes or "FAILED" in outcomes)
