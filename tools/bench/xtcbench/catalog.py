"""What is measured, and the targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LIBXTC = "libxtc"

# The programs take only multiples of this many operations.
OPS_UNIT = 1000


@dataclass(frozen=True)
class Workload:
    """A timed workload."""

    name: str
    operation: str
    # By number of threads: the highest allowed ratio of our time to the baseline's.
    targets: Mapping[int, float]
    # By number of threads: the peer that is the baseline, where that is not the fastest one.
    rivals: Mapping[int, str] = field(default_factory=dict)
    # By peer that has no such workload: why not.
    left_out: Mapping[str, str] = field(default_factory=dict)
    # Another workload of libxtc's that is the baseline. No peer runs this one then.
    own_baseline: str | None = None

    def runs_on(self, runtime: str) -> bool:
        """Whether that runtime's program has this workload."""
        return runtime == LIBXTC or (self.own_baseline is None and runtime not in self.left_out)


@dataclass(frozen=True)
class Footprint:
    """A measure of the memory per waiting process: the worst of its variants."""

    name: str
    variants: tuple[str, ...]
    peers: tuple[str, ...]
    target_bytes: int


WORKLOADS = (
    Workload("yield", "a yield, as two tasks alternate", {1: 0.6}),
    Workload("pingpong", "an 8-byte round trip", {1: 0.6}),
    Workload("ring", "a hop of a token through 1,000 tasks", {1: 0.9}),
    Workload("fanin", "a 64-byte message from one of 8 senders, at capacity 4,096", {1: 1.0}),
    Workload("spawn", "a task that sends once and exits, in batches of 1,000", {1: 0.8}),
    Workload("timeout", "an 8-byte round trip with a 1 s timeout on each receive", {1: 0.7}),
    Workload("call", "an 8-byte call to a server and its reply", {1: 1.5}, own_baseline="pingpong"),
    Workload(
        "mutex",
        "a hold of a mutex by one of 64 tasks, which yields in each 16th",
        {1: 0.8, 2: 1.0},
        rivals={2: "go"},
        left_out={"erlang": "it has no mutex"},
    ),
)

FOOTPRINTS = (
    Footprint("parked", ("parked",), ("go", "tokio", "erlang"), 4800),
    Footprint("hibernating", ("hibernate-at-once", "hibernate-after-park"), ("erlang",), 512),
)

IDLE = "idle"
IDLE_THREADS = 2
IDLE_US = 1_000_000
# Not zero, because the process that measures has to sleep and wake.
IDLE_TARGET_CPU_US = 500

NAMES = (*(w.name for w in WORKLOADS), *(f.name for f in FOOTPRINTS), IDLE)
