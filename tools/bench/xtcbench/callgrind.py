"""Counting a program's instructions."""

import tempfile
from collections import Counter
from pathlib import Path

from xtcbench.program import native_command, output_of

# A loop sizes its batches by the clock. Slowing that as much as callgrind slows the program, and
# more, gives the full batches of a native run on any machine.
SLOW_CLOCK = ("faketime", "-f", "+0 x0.001")


def instruction_counts(program: Path, workload: str, ops: int) -> Counter[int]:
    """Returns how often each instruction of the program's own file ran."""
    with tempfile.TemporaryDirectory() as directory:
        profile = Path(directory, "profile")
        options = ["dump-instr=yes", "dump-line=no", "compress-pos=no", "compress-strings=no"]
        output_of(
            [*SLOW_CLOCK, "valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={profile}"]
            + [f"--{option}" for option in options]
            + native_command(program)(workload, ops, 1)
        )
        lines = iter(profile.read_text().splitlines())
    counts: Counter[int] = Counter()
    in_program = False
    for line in lines:
        if line.startswith("ob="):
            in_program = line.endswith("/" + program.name)
        elif line.startswith("calls="):
            next(lines)  # the callee's cost, which is counted where it runs
        elif in_program and line.startswith("0x"):
            address, count = line.split()
            counts[int(address, 16)] += int(count)
    return counts
