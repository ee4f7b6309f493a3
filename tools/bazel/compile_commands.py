#!/usr/bin/env python3
"""Writes compile_commands.json at the top of the checkout, for clang-tidy and for editors."""

from __future__ import annotations

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
QUERY = 'mnemonic("CppCompile", //...)'
TRANSITIONED = re.compile(r"-ST-[0-9a-f]+/")

# Options that only make sense inside a Bazel action, and how many values follow each.
DROPPED = {"-MD": 0, "-MF": 1, "-o": 1}


def bazel(command: str, *arguments: str) -> str:
    """Runs a Bazel command in the clang configuration, and returns what it prints."""
    quiet = ["--noshow_progress", "--ui_event_filters=-info"]
    line = [str(ROOT / "tools/bazelw"), command, "--config=clang", *quiet, *arguments]
    return subprocess.run(line, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def relocate(arguments: list[str], output_base: str, output_path: str) -> list[str]:
    """Turns an action's command into one that works from the top of the checkout."""
    result = []
    skip = 0
    for argument in arguments:
        if skip:
            skip -= 1
        elif argument in DROPPED:
            skip = DROPPED[argument]
        else:
            path = re.sub(r"^(-I)?external/", rf"\g<1>{output_base}/external/", argument)
            result.append(re.sub(r"^(-I)?bazel-out/", rf"\g<1>{output_path}/", path))
    return result


def main() -> None:
    # Sources include generated headers, which must exist before anything can be parsed.
    bazel(
        "build", "--output_groups=compilation_prerequisites_INTERNAL_", "--show_result=0", "//..."
    )
    info = bazel("info", "output_base", "output_path")
    output_base, output_path = (line.split(": ", 1)[1] for line in info.splitlines())
    graph = json.loads(bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", QUERY))

    entries = {}
    for action in graph["actions"]:
        arguments = relocate(action["arguments"], output_base, output_path)
        source = arguments[arguments.index("-c") + 1]
        # A target that pins a probe mode compiles its sources again, in a tree whose generated
        # headers may not have been built. Such a file takes its plain command, or a neighbour's.
        if not any(TRANSITIONED.search(argument) for argument in arguments):
            entries[source] = {"directory": str(ROOT), "file": source, "arguments": arguments}
    database = [entries[source] for source in sorted(entries)]
    (ROOT / "compile_commands.json").write_text(json.dumps(database, indent=1) + "\n")


if __name__ == "__main__":
    main()
