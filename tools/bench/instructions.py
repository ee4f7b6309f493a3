"""Counts the instructions of an operation in each workload, and holds them to the recorded counts.

callgrind counts those of an sdt build, the workload's own among them, and not libc's. Two runs of
different lengths are subtracted, which leaves out the start. Counts belong to one compiler and CPU:
with another, they are printed and not judged.
"""

import argparse
import os
import platform
import re
import sys
from pathlib import Path

from xtcbench.callgrind import instruction_counts
from xtcbench.catalog import MEAN_OF
from xtcbench.program import BenchError, output_of
from xtcbench.report import table

WORKLOADS = (*MEAN_OF, "call", "4k")
SHORT_OPS, LONG_OPS = 20_000, 120_000
# A program warms up on a tenth more.
COUNTED_OPS = (LONG_OPS - SHORT_OPS) * 1.1
TOLERANCE = 0.03


def toolchain(program: Path) -> str:
    """Names the compilers that built the program, and the CPU."""
    comment = output_of(["readelf", "-p", ".comment", str(program)])
    compilers = re.findall(r"(GCC|clang version)\D*(\d+)", comment)
    return ", ".join([*sorted({" ".join(each) for each in compilers}), platform.machine()])


def per_op(program: Path, workload: str) -> float:
    """Returns the instructions of one operation."""
    short, long = (instruction_counts(program, workload, n).total() for n in (SHORT_OPS, LONG_OPS))
    return (long - short) / COUNTED_OPS


def main() -> int:
    """Prints the counts. Fails if one has moved, either way."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the workloads program")
    parser.add_argument("record", type=Path, help="the recorded counts")
    parser.add_argument("--update", action="store_true", help="record the counts in the checkout")
    arguments = parser.parse_args()
    try:
        built_with = toolchain(arguments.program.resolve())
        counts = {name: per_op(arguments.program.resolve(), name) for name in WORKLOADS}
    except BenchError as error:
        print(f"instructions: {error}", file=sys.stderr)
        return 1
    if arguments.update:
        lines = [built_with, *(f"{name} {count:.0f}" for name, count in counts.items())]
        checkout = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."))
        (checkout / arguments.record).write_text("\n".join(lines) + "\n")
    recorded_with, *lines = arguments.record.read_text().splitlines()
    recorded = {name: int(count) for name, count in map(str.split, lines)}
    changes = {name: counts[name] / recorded[name] - 1 for name in WORKLOADS}
    rows = [[n, str(recorded[n]), f"{counts[n]:.0f}", f"{changes[n]:+.1%}"] for n in WORKLOADS]
    print(table([["workload", "recorded", "now", "change"], *rows]))
    if built_with != recorded_with:
        print(f"not judged: recorded with {recorded_with}, but built with {built_with}")
        return 0
    moved = [name for name in WORKLOADS if abs(changes[name]) > TOLERANCE]
    if moved:
        print(f"{', '.join(moved)} moved by over {TOLERANCE:.0%}; if that is meant, pass --update")
    return 1 if moved else 0


if __name__ == "__main__":
    sys.exit(main())
