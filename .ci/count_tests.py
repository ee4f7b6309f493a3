#!/usr/bin/env python3
"""Prints "PASSED FAILED SKIPPED" for the test cases of one run.

The argument is Bazel's build event file, or one JUnit report. Going by the events, and not by what
lies in bazel-testlogs, leaves out the reports of other runs. A skip that allowed_skips.txt does not
list counts as a failure. Each failure is named on the standard error.
"""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

ALLOWED_SKIPS = Path(__file__).with_name("allowed_skips.txt")


def skip_outcome(name: str, message: str) -> str:
    lines = ALLOWED_SKIPS.read_text().splitlines()
    if any(re.search(line, message) for line in lines if line and not line.startswith("#")):
        return "skipped"
    print(f"{name} was skipped, which {ALLOWED_SKIPS} does not allow: {message}", file=sys.stderr)
    return "failed"


def outcome(case: ElementTree.Element) -> str:
    name = f"{case.get('classname', '')} {case.get('name')}".strip()
    if case.find("failure") is not None or case.find("error") is not None:
        print(f"{name} failed", file=sys.stderr)
        return "failed"
    if (skip := case.find("skipped")) is not None:
        return skip_outcome(name, skip.get("message", ""))
    return skip_outcome(name, "it is disabled") if case.get("status") == "notrun" else "passed"


def count_report(path: str) -> Counter[str]:
    try:
        return Counter(outcome(case) for case in ElementTree.parse(path).iter("testcase"))
    except ElementTree.ParseError as error:
        print(f"{path} cannot be read: {error}", file=sys.stderr)
        return Counter(failed=1)


def count_program(label: str, result: dict[str, Any]) -> Counter[str]:
    """Counts the cases of one run of one test program."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            counts += count_report(unquote(urlparse(output["uri"]).path))
    # A program can fail after its last case has passed, as it does when a leak is found at exit.
    if result.get("status") != "PASSED":
        print(f"{label}: {result.get('status')}", file=sys.stderr)
        counts["failed"] = max(counts["failed"], 1)
    return counts


def count_unbuilt(events: list[dict[str, Any]]) -> Counter[str]:
    """Counts the test programs that Bazel skipped as incompatible, whose cases are unknown."""
    tests = {
        event["id"]["targetConfigured"]["label"]
        for event in events
        if event.get("configured", {}).get("targetKind", "").endswith("_test rule")
    }
    skipped = {
        event["id"].get("targetCompleted", {}).get("label")
        for event in events
        if event.get("aborted", {}).get("reason") == "SKIPPED"
    }
    return Counter(skip_outcome(label, f"{label} is incompatible") for label in tests & skipped)


def count_run(path: str) -> Counter[str]:
    events = [json.loads(line) for line in Path(path).read_text().splitlines()]
    programs = (
        count_program(event["id"]["testResult"]["label"], event["testResult"])
        for event in events
        if "testResult" in event
    )
    return sum(programs, count_unbuilt(events))


def main() -> None:
    total = count_report(sys.argv[1]) if sys.argv[1].endswith(".xml") else count_run(sys.argv[1])
    print(total["passed"], total["failed"], total["skipped"])


if __name__ == "__main__":
    main()
