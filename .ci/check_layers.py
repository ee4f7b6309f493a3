#!/usr/bin/env python3
"""Holds the table of layers in docs/architecture.md to Bazel's graph of //xtc:libxtc.

It also holds each #include to the headers that a package exports, which Bazel does not do for gcc.
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PAGE = Path("docs/architecture.md")
QUERY = 'kind("cc_library", deps(//xtc:libxtc)) intersect //...'

# Its headers are only for the targets that name it themselves.
INTERNALS = "//xtc/sched:internals"


@dataclass(frozen=True)
class Library:
    srcs: list[str]
    hdrs: list[str]
    deps: list[str]


def in_full(label: str) -> str:
    return label if ":" in label else f"{label}:{label.rsplit('/', 1)[1]}"


def path_of(label: str) -> str:
    return label.removeprefix("//").replace(":", "/")


def listed() -> list[str]:
    """The labels in the table's first column, in order."""
    cells = re.findall(r"^\| (`//[^|]*)\|", PAGE.read_text(), re.MULTILINE)
    return [in_full(label) for label in re.findall(r"`(//[^`]*)`", "".join(cells))]


def built() -> dict[str, Library]:
    command = ["tools/bazelw", "query", QUERY, "--output=xml"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def labels(rule: ElementTree.Element, name: str) -> list[str]:
        return [label.attrib["value"] for label in rule.findall(f"list[@name='{name}']/label")]

    return {
        rule.attrib["name"]: Library(*(labels(rule, name) for name in ("srcs", "hdrs", "deps")))
        for rule in ElementTree.fromstring(output).iter("rule")
    }


def order_faults(libraries: dict[str, Library]) -> Iterator[str]:
    place = {label: index for index, label in enumerate(listed())}
    for label in sorted(libraries.keys() - place.keys()):
        yield f"{PAGE}: {label} is not listed"
    for label in sorted(place.keys() - libraries.keys()):
        yield f"{PAGE}: {label} is no part of the library"
    for user in sorted(libraries.keys() & place.keys()):
        for used in libraries[user].deps:
            if place.get(used, 0) > place[user]:
                yield f"{PAGE}: {user} depends on {used}, which is listed after it"


def exported_to(user: str, libraries: dict[str, Library]) -> set[str]:
    """The headers of all that `user` depends on."""
    reached: set[str] = set()
    pending = [user]
    while pending:
        found = (set(libraries[pending.pop()].deps) & libraries.keys()) - reached
        reached |= found
        pending += found
    if INTERNALS not in libraries[user].deps:
        reached.discard(INTERNALS)
    return {path_of(header) for label in reached for header in libraries[label].hdrs}


def include_faults(libraries: dict[str, Library]) -> Iterator[str]:
    for label, library in libraries.items():
        own = {path_of(file) for file in library.srcs + library.hdrs}
        allowed = own | exported_to(label, libraries)
        # //xtc/sched only names some of the files of its internals.
        sources = own - {path_of(h) for h in libraries[INTERNALS].hdrs if label != INTERNALS}
        for source in sorted(filter(Path.is_file, map(Path, sources))):
            for header in re.findall(r'^#include "(.*/.*)"', source.read_text(), re.MULTILINE):
                if header not in allowed:
                    yield f"{source} includes {header}, which is not exported to {label}"


def main() -> int:
    libraries = built()
    faults = [*order_faults(libraries), *include_faults(libraries)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
