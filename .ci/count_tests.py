#!/usr/bin/env python3
"""Prints "PASSED FAILED SKIPPED" for the test cases of one Bazel run, given its build event file.

Going by the events, and not by what lies in bazel-testlogs, leaves out the reports of other runs.
"""

from __future__ import annotations

import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    if case.find("skipped") is not None or case.get("status") == "notrun":
        return "skipped"
    return "passed"


def count_program(result: dict[str, Any]) -> Counter[str]:
    """Counts the cases of one run of one test program."""
    counts: Counter[str] = Counter()
    for output in result.get("testActionOutput", []):
        if output["name"] == "test.xml":
            try:
                report = ElementTree.parse(unquote(urlparse(output["uri"]).path))
            except ElementTree.ParseError:
                return Counter(failed=1)
            counts.update(outcome(case) for case in report.iter("testcase"))
    # A program can fail after its last case has passed, as it does when a leak is found at exit.
    if result.get("status") != "PASSED" and not counts["failed"]:
        counts["failed"] = 1
    return counts


def count_unbuilt(events: list[dict[str, Any]]) -> int:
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
    return len(tests & skipped)


def main() -> None:
    events = [json.loads(line) for line in Path(sys.argv[1]).read_text().splitlines()]
    total = Counter(skipped=count_unbuilt(events))
    for event in events:
        if "testResult" in event:
            total += count_program(event["testResult"])
    print(total["passed"], total["failed"], total["skipped"])


if __name__ == "__main__":
    main()
