"""What was measured, and what follows from it."""

from __future__ import annotations

import statistics
from dataclasses import dataclass, field

from xtcbench.catalog import IDLE_TARGET_CPU_US, LIBXTC, MEAN_OF, Footprint, Workload


@dataclass(frozen=True)
class Speed:
    """One workload on one number of threads."""

    workload: Workload
    threads: int
    # By runtime: nanoseconds per operation, one for each round.
    samples: dict[str, list[float]]
    # Likewise for the workload's own baseline, if it has one.
    own_baseline_samples: list[float] = field(default_factory=list)

    @property
    def medians(self) -> dict[str, float]:
        """By runtime, the median of its samples."""
        return {runtime: statistics.median(times) for runtime, times in self.samples.items()}

    @property
    def fastest_peer(self) -> str | None:
        """The peer with the lowest median, if any ran, unless the workload names its own."""
        if self.workload.against in self.samples:
            return self.workload.against
        peers = {runtime: ns for runtime, ns in self.medians.items() if runtime != LIBXTC}
        return min(peers, key=peers.__getitem__, default=None)

    @property
    def ratio(self) -> float | None:
        """Our median divided by the baseline's."""
        if self.own_baseline_samples:
            return self.medians[LIBXTC] / statistics.median(self.own_baseline_samples)
        peer = self.fastest_peer
        return None if peer is None else self.medians[LIBXTC] / self.medians[peer]

    @property
    def target(self) -> float | None:
        """The highest allowed ratio, if this number of threads has one."""
        return self.workload.targets.get(self.threads)

    @property
    def met(self) -> bool | None:
        """Whether the target is met, if there is one and a baseline."""
        return None if self.ratio is None or self.target is None else self.ratio <= self.target


# The columns of a shape: libxtc's four styles, the first of them on one loop, and the peer.
STYLES = ("mail:pinned", "mail:migratable", "chan:pinned", "chan:migratable")
ONE_LOOP = "one loop"
PEER = "go"


@dataclass(frozen=True)
class Shape:
    """One shape with one size of work."""

    name: str
    work_ns: int
    # By column: nanoseconds per item, one for each round.
    samples: dict[str, list[float]]

    @property
    def medians(self) -> dict[str, float]:
        """By column, the median of its samples."""
        return {column: statistics.median(times) for column, times in self.samples.items()}

    def ratios(self, column: str) -> list[float]:
        """Each style's median divided by that of `column`, or none if that did not run."""
        medians = self.medians
        return [medians[style] / medians[column] for style in STYLES if column in medians]


@dataclass(frozen=True, order=True)
class Bytes:
    """The memory of one waiting process."""

    resident: float
    page_tables: float


@dataclass(frozen=True)
class Memory:
    """One memory measure."""

    footprint: Footprint
    processes: int
    # By runtime, then by variant.
    samples: dict[str, dict[str, Bytes]]

    @property
    def worst(self) -> dict[str, Bytes]:
        """By runtime, the variant with the most resident memory."""
        return {runtime: max(variants.values()) for runtime, variants in self.samples.items()}

    @property
    def met(self) -> bool:
        """Whether our worst variant is within the target."""
        return self.worst[LIBXTC].resident <= self.footprint.target_bytes


@dataclass(frozen=True)
class Idle:
    """A second of an idle executor."""

    cpu_us: float
    sleeps: int

    @property
    def met(self) -> bool:
        """Whether the CPU time is within the target."""
        return self.cpu_us <= IDLE_TARGET_CPU_US


@dataclass
class Results:
    """A whole run of the benchmark."""

    machine: str
    # By runtime, for those that ran.
    versions: dict[str, str]
    # By peer that was asked for and is not installed: what to install.
    missing: dict[str, str] = field(default_factory=dict)
    speeds: list[Speed] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)
    memories: list[Memory] = field(default_factory=list)
    idle: Idle | None = None
    switch_ns: float | None = None

    @property
    def mean_ratio(self) -> float | None:
        """The geometric mean of the basic workloads' ratios on one thread, if all have one."""
        ratios = [
            speed.ratio
            for speed in self.speeds
            if speed.threads == 1 and speed.workload.name in MEAN_OF and speed.ratio
        ]
        return statistics.geometric_mean(ratios) if len(ratios) == len(MEAN_OF) else None

    @property
    def mean_shape_ratio(self) -> float | None:
        """The geometric mean of every style of every shape over the peer, if that ran."""
        ratios = [ratio for shape in self.shapes for ratio in shape.ratios(PEER)]
        return statistics.geometric_mean(ratios) if ratios else None

    @property
    def speed_ups(self) -> list[tuple[Workload, float]]:
        """Our time on one thread over ours on two, for the workloads with a target for that."""
        ours = {(s.workload.name, s.threads): s.medians[LIBXTC] for s in self.speeds}
        return [
            (speed.workload, ours[speed.workload.name, 1] / ours[speed.workload.name, 2])
            for speed in self.speeds
            if speed.workload.speed_up and speed.threads == 2 and (speed.workload.name, 1) in ours
        ]
