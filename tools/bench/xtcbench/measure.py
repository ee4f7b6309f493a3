"""Taking the measurements."""

import statistics
import sys
from collections.abc import Sequence
from typing import TypeVar

from xtcbench import catalog
from xtcbench.catalog import LIBXTC, OPS_UNIT, Footprint, Workload
from xtcbench.program import Program
from xtcbench.results import Bytes, Idle, Memory, Speed

FIRST_PILOT_UNITS = 5
# A pilot run that fills this much of the wanted time is long enough to scale from.
PILOT_SHARE = 0.1

T = TypeVar("T")


def progress(text: str) -> None:
    """Says what is being done, apart from the results."""
    print(f"bench: {text}", file=sys.stderr)


def rotated(items: Sequence[T], turn: int) -> list[T]:
    """Returns the order of a round, in which each item takes its turn to go first."""
    first = turn % len(items)
    return [*items[first:], *items[:first]]


def ns_per_op(program: Program, workload: str, ops: int, threads: int) -> float:
    """Runs a workload once."""
    [elapsed_ns] = program.run(workload, ops, threads, ["elapsed_ns"])
    return max(elapsed_ns, 1) / ops


def calibrate(
    program: Program, workload: str, threads: int, seconds: float, unit: int = OPS_UNIT
) -> int:
    """Returns the number of operations that a program does in about `seconds`."""
    pilot_ops = FIRST_PILOT_UNITS * unit
    while True:
        ops = seconds * 1e9 / ns_per_op(program, workload, pilot_ops, threads)
        if pilot_ops >= ops * PILOT_SHARE:
            return max(round(ops / unit), 1) * unit
        pilot_ops *= 10


def speeds(
    programs: Sequence[Program],
    workloads: Sequence[Workload],
    threads: int,
    rounds: int,
    seconds: float,
) -> list[Speed]:
    """Times the workloads in interleaved rounds."""
    progress(f"pilot runs, {threads} thread(s)")
    workloads = [workload for workload in workloads if workload.threads in (None, threads)]
    ops = {
        (workload.name, program.runtime): workload.fixed_ops
        or calibrate(program, workload.name_in(program.runtime), threads, seconds)
        for workload in workloads
        for program in programs
        if workload.runs_on(program.runtime)
    }
    rows = [
        Speed(workload, threads, {p.runtime: [] for p in programs if workload.runs_on(p.runtime)})
        for workload in workloads
    ]
    for turn in range(rounds):
        progress(f"round {turn + 1} of {rounds}")
        for row in rows:
            if row.workload.fixed_ops and turn >= catalog.FIXED_ROUNDS_MAX:
                continue
            for program in rotated(programs, turn):
                if program.runtime in row.samples:
                    _add_sample(row, program, ops[row.workload.name, program.runtime])
    return rows


def _add_sample(row: Speed, program: Program, ops: int) -> None:
    ns = ns_per_op(program, row.workload.name_in(program.runtime), ops, row.threads)
    row.samples[program.runtime].append(ns if row.workload.per_op else ns * ops)
    if baseline := row.workload.own_baseline:
        row.own_baseline_samples.append(ns_per_op(program, baseline, ops, row.threads))


def bare_switch(libxtc: Program, rounds: int, seconds: float) -> float:
    """Returns the median time of a switch between two stacks."""
    ops = calibrate(libxtc, catalog.SWITCH, 1, seconds)
    return statistics.median(ns_per_op(libxtc, catalog.SWITCH, ops, 1) for _ in range(rounds))


def _bytes_each(program: Program, variant: str, processes: int) -> Bytes:
    progress(f"{variant}, {program.runtime}")
    resident, tables = program.run(variant, processes, 1, ["resident_bytes", "page_table_bytes"])
    return Bytes(resident / processes, tables / processes)


def memory(programs: Sequence[Program], footprint: Footprint, processes: int) -> Memory:
    """Measures each variant once, in the runtimes that have it."""
    samples = {
        program.runtime: {
            name: _bytes_each(program, name, processes) for name in footprint.variants
        }
        for program in programs
        if program.runtime in (LIBXTC, *footprint.peers)
    }
    return Memory(footprint, processes, samples)


def idle(libxtc: Program) -> Idle:
    """Measures an idle executor."""
    progress(catalog.IDLE)
    keys = ["cpu_ns", "sleeps"]
    cpu_ns, sleeps = libxtc.run(catalog.IDLE, catalog.IDLE_US, catalog.IDLE_THREADS, keys)
    return Idle(cpu_ns / 1000, sleeps)
