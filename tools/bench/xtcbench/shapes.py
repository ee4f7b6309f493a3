"""Work that is shaped like an application, on two threads, beside Go.

A shape passes 8-byte words between tasks, through queues that hold 128. Each piece of work in it is
a chain of arithmetic, whose number of steps is chosen to take a given time. libxtc runs each shape
in four styles: through mailboxes or channels, with pinned or migratable processes. In all four the
processes are dealt to the loops in turn, so with pinned ones every hop of a pipeline crosses cores.
"""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from xtcbench.catalog import LIBXTC
from xtcbench.measure import calibrate, ns_per_op, progress, rotated
from xtcbench.program import Program
from xtcbench.results import ONE_LOOP, PEER, STYLES, Shape

WORK_NS = (0, 400, 4_000, 15_000, 100_000)
THREADS = 2
OPS_UNIT = 10
# Fewer items than this would not fill a pipeline's queues.
OPS_MIN = 400


@dataclass(frozen=True)
class _Run:
    """One column of one row."""

    column: str
    program: Program
    workload: str
    threads: int

    def time(self, ops: int) -> float:
        return ns_per_op(self.program, self.workload, ops, self.threads)

    def ops_for(self, seconds: float) -> int:
        ops = calibrate(self.program, self.workload, self.threads, seconds, OPS_UNIT)
        return max(ops, OPS_MIN)


def _runs(programs: Sequence[Program], shape: str, steps: int) -> list[_Run]:
    [libxtc] = (program for program in programs if program.runtime == LIBXTC)
    name = f"{shape}:{steps}"
    return [
        *(_Run(style, libxtc, f"{name}:{style}", THREADS) for style in STYLES),
        _Run(ONE_LOOP, libxtc, f"{name}:{STYLES[0]}", 1),
        *(_Run(PEER, program, name, THREADS) for program in programs if program.runtime == PEER),
    ]


def measure(
    programs: Sequence[Program], names: Sequence[str], rounds: int, seconds: float
) -> list[Shape]:
    """Times the shapes with each size of work, in interleaved rounds. libxtc's program is first."""
    progress("pilot runs of the shapes")
    n_steps = calibrate(programs[0], "steps", 1, seconds)
    step_ns = statistics.median(ns_per_op(programs[0], "steps", n_steps, 1) for _ in range(rounds))
    plans = []
    for name in names:
        for work_ns in WORK_NS:
            runs = _runs(programs, name, round(work_ns / step_ns))
            row = Shape(name, work_ns, {run.column: [] for run in runs})
            plans.append((row, [(run, run.ops_for(seconds)) for run in runs]))
    for turn in range(rounds):
        progress(f"round {turn + 1} of {rounds}")
        for row, sized_runs in plans:
            for run, ops in rotated(sized_runs, turn):
                row.samples[run.column].append(run.time(ops))
    return [row for row, _ in plans]
