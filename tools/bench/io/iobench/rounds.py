"""Timing programs against each other."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from xtcbench.measure import PILOT_SHARE, rotated

FIRST_PILOT_OPS = 1000


@dataclass(frozen=True)
class Sample:
    """One timed run. The CPU time is the server's, in all its threads."""

    ops: int
    elapsed_ns: float
    cpu_ns: float
    p50_ns: float | None = None
    p99_ns: float | None = None

    @property
    def per_second(self) -> float:
        """The rate of operations."""
        return self.ops * 1e9 / self.elapsed_ns


# Does about that many operations.
Run = Callable[[int], Sample]


@dataclass(frozen=True)
class Medians:
    """A program's samples, with each figure's median taken on its own."""

    per_second: float
    cpu_us: float
    busy: float
    p50_us: float | None
    p99_us: float | None


def medians(samples: list[Sample]) -> Medians:
    """Sums up one program's rounds."""

    def latency_us(times_ns: list[float | None]) -> float | None:
        known = [ns for ns in times_ns if ns is not None]
        return statistics.median(known) / 1000 if known else None

    return Medians(
        per_second=statistics.median(s.per_second for s in samples),
        cpu_us=statistics.median(s.cpu_ns / 1000 / s.ops for s in samples),
        busy=statistics.median(s.cpu_ns / s.elapsed_ns for s in samples),
        p50_us=latency_us([s.p50_ns for s in samples]),
        p99_us=latency_us([s.p99_ns for s in samples]),
    )


def calibrate(run: Run, seconds: float) -> int:
    """Returns the number of operations that a program does in about `seconds`."""
    pilot_ops = FIRST_PILOT_OPS
    while True:
        pilot = run(pilot_ops)
        ops = seconds * pilot.per_second
        if pilot.ops >= ops * PILOT_SHARE:
            return max(round(ops), FIRST_PILOT_OPS)
        pilot_ops *= 10


def interleave(runs: Mapping[str, Run], rounds: int, seconds: float) -> dict[str, list[Sample]]:
    """Returns each program's samples, one for each round."""
    ops = {name: calibrate(run, seconds) for name, run in runs.items()}
    samples: dict[str, list[Sample]] = {name: [] for name in runs}
    for turn in range(rounds):
        for name in rotated(list(runs), turn):
            samples[name].append(runs[name](ops[name]))
    return samples
