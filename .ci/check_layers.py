#!/usr/bin/env python3
"""Holds the table of layers in docs/architecture.md to Bazel's graph of //xtc:libxtc."""

import re
import subprocess
import sys
from pathlib import Path

PAGE = Path("docs/architecture.md")
QUERY = 'kind("cc_library", deps(//xtc:libxtc)) intersect //...'
PLAIN_GRAPH = ["--output=graph", "--nograph:factored", "--graph:conditional_edges_limit=0"]


def in_full(label: str) -> str:
    return label if ":" in label else f"{label}:{label.rsplit('/', 1)[1]}"


def listed() -> list[str]:
    """The labels in the table's first column, in order."""
    cells = re.findall(r"^\| (`//[^|]*)\|", PAGE.read_text(), re.MULTILINE)
    return [in_full(label) for label in re.findall(r"`(//[^`]*)`", "".join(cells))]


def main() -> int:
    command = ["tools/bazelw", "query", QUERY, *PLAIN_GRAPH]
    graph = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    built = set(re.findall(r'"(//[^"]*)"', graph))
    place = {label: index for index, label in enumerate(listed())}
    faults = [f"{label} is not listed" for label in sorted(built - place.keys())]
    faults += [f"{label} is no part of the library" for label in sorted(place.keys() - built)]
    faults += [
        f"{user} depends on {used}, which is listed after it"
        for user, used in re.findall(r'"(//[^"]*)" -> "(//[^"]*)"', graph)
        if user in place and place.get(used, 0) > place[user]
    ]
    for fault in faults:
        print(f"{PAGE}: {fault}", file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
