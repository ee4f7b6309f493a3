"""Measures what the probes of an sdt build cost on pingpong while no tracer is attached.

Instructions are counted by callgrind, which also says how often each site's no-op ran. Time is the
median of the ratios of many short runs, made in pairs whose order alternates.
"""

import argparse
import re
import statistics
import sys
from pathlib import Path

from xtcbench.callgrind import instruction_counts
from xtcbench.program import BenchError, Program, native_command, output_of

WORKLOAD = "pingpong"
COUNTED_OPS = 200_000
TIMED_OPS = 200_000


def site_addresses(program: Path) -> list[int]:
    """Returns the address of each probe site."""
    notes = output_of(["readelf", "-n", str(program)])
    return [int(address, 16) for address in re.findall(r"Location: (0x[0-9a-f]+)", notes)]


def time_ratio(without: Path, with_probes: Path, rounds: int) -> float:
    """Returns the time with probes over the time without."""
    ratios = []
    for turn in range(rounds):
        order = [without, with_probes] if turn % 2 else [with_probes, without]
        elapsed = {
            path: Program("libxtc", native_command(path)).run(
                WORKLOAD, TIMED_OPS, 1, ["elapsed_ns"]
            )
            for path in order
        }
        ratios.append(elapsed[with_probes][0] / elapsed[without][0])
    return statistics.median(ratios)


def main() -> int:
    """Prints the two figures."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("none", type=Path, help="the workloads program, built without probes")
    parser.add_argument("sdt", type=Path, help="the same, built with sdt probes")
    parser.add_argument("--rounds", type=int, default=301, help="pairs of timed runs")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1")
    without, with_probes = arguments.none.resolve(), arguments.sdt.resolve()
    try:
        counts = instruction_counts(with_probes, WORKLOAD, COUNTED_OPS)
        crossed = sum(counts[address] for address in site_addresses(with_probes))
        if crossed == 0:
            raise BenchError(f"{with_probes} crossed no probe site")
        extra = counts.total() - instruction_counts(without, WORKLOAD, COUNTED_OPS).total()
        print(f"instructions per site crossed: {extra / crossed:+.1f} ({crossed:,} crossings)")
        print(f"time: {time_ratio(without, with_probes, arguments.rounds) - 1:+.1%}")
    except BenchError as error:
        print(f"probe_cost: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
