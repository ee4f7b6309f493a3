"""What was measured, and what follows from it."""

from __future__ import annotations

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field

from iobench.rounds import Sample, medians

IDLE_TARGET_BYTES = 8000
# "No slower", with room for the noise between two copies of one server.
IDLE_TARGET_SLOWDOWN = 1.1


@dataclass(frozen=True)
class Comparison:
    """One case of a workload."""

    workload: str
    case: str
    # By program, ours first.
    samples: dict[str, list[Sample]]
    # By rival: the lowest allowed ratio of our rate to its.
    targets: Mapping[str, float]

    @property
    def ours(self) -> str:
        """The name of libxtc's program."""
        return next(iter(self.samples))

    def ratio(self, rival: str) -> float:
        """Our median rate divided by a rival's."""
        return medians(self.samples[self.ours]).per_second / medians(self.samples[rival]).per_second

    def spread(self, rival: str) -> tuple[float, float]:
        """The lower and upper quartiles of that ratio, taken round by round."""
        pairs = zip(self.samples[self.ours], self.samples[rival])
        ratios = sorted(ours.per_second / theirs.per_second for ours, theirs in pairs)
        quarter = len(ratios) // 4
        return ratios[quarter], ratios[-1 - quarter]

    def met(self, rival: str) -> bool | None:
        """Whether the target against a rival is met, if there is one."""
        return self.ratio(rival) >= self.targets[rival] if rival in self.targets else None


@dataclass(frozen=True)
class Crowd:
    """One server with idle connections."""

    server: str
    connections: int
    bytes_each: float
    # By round: the active connection's median round trip, without and with the idle ones.
    alone_ns: list[float]
    crowded_ns: list[float]

    @property
    def slowdown(self) -> float:
        """The round trip among the idle connections, divided by that without them."""
        return statistics.median(self.crowded_ns) / statistics.median(self.alone_ns)

    @property
    def memory_met(self) -> bool:
        """Whether a connection is as small as the target."""
        return self.bytes_each < IDLE_TARGET_BYTES

    @property
    def slowdown_met(self) -> bool:
        """Whether the active connection kept its pace."""
        return self.slowdown <= IDLE_TARGET_SLOWDOWN


@dataclass
class Results:
    """A whole run of the benchmark."""

    # By subject: the machine, the versions, and what was not run.
    notes: dict[str, str]
    comparisons: list[Comparison] = field(default_factory=list)
    crowds: list[Crowd] = field(default_factory=list)
