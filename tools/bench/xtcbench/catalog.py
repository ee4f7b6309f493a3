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
    # By peer that has no such workload: why not.
    left_out: Mapping[str, str] = field(default_factory=dict)
    # Another workload of libxtc's that is the baseline. No peer runs this one then.
    own_baseline: str | None = None
    # The only number of threads that it runs on, if there is one.
    threads: int | None = None
    # The number of operations, where that is part of the workload. Its runs are long, so few.
    fixed_ops: int | None = None
    # False if the program's figure is not to be divided by the operations.
    per_op: bool = True
    # The least allowed ratio of our time on one thread to ours on two.
    speed_up: float | None = None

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


BASIC = {1: 0.9, 2: 1.0}
MIXED = {1: 1.0, 2: 1.0}
NO_CHANNELS = {"erlang": "it has no channels"}
NO_GROUPS = {"erlang": "it has no groups"}

WORKLOADS = (
    Workload("yield", "a yield, as two tasks alternate", BASIC),
    Workload("pingpong", "an 8-byte round trip", BASIC),
    Workload("ring", "a hop of a token through 1,000 tasks", BASIC),
    Workload("fanin", "a 64-byte message from one of 8 senders, at capacity 4,096", BASIC),
    Workload("spawn", "a task that sends once and exits, in batches of 1,000", BASIC),
    Workload("timeout", "an 8-byte round trip with a 1 s timeout on each receive", BASIC),
    Workload(
        "mutex",
        "a hold of a mutex by one of 64 tasks, which yields in each 16th",
        BASIC,
        left_out={"erlang": "it has no mutex"},
    ),
    Workload("tree", "one of a million leaves, summed ten to a task", MIXED, fixed_ops=10**6),
    Workload("pairs", "a round trip in one of 64 independent pairs", MIXED),
    Workload(
        "uneven",
        "100 steps of arithmetic in one of 50 tasks, half of which have 39 times as many",
        MIXED,
        speed_up=1.8,
    ),
    Workload("4k", "a copy of a 4 KiB buffer sent, and an 8-byte answer", MIXED),
    Workload("64k", "the same with 64 KiB", MIXED),
    Workload(
        "timers",
        "the lateness at p99 of 100,000 sleeps that end within a second",
        MIXED,
        fixed_ops=10**5,
        per_op=False,
    ),
    Workload(
        "rendezvous",
        "an 8-byte round trip on two channels of capacity 0",
        {1: 0.5, 2: 0.7},
        left_out=NO_CHANNELS,
    ),
    Workload(
        "mpmc",
        "an 8-byte item from one of 4 senders to one of 4 receivers, at capacity 128",
        {1: 0.7, 2: 0.8},
        left_out=NO_CHANNELS,
    ),
    Workload(
        "select",
        "a select, with a 1 s timeout, over 4 senders' channels of capacity 1",
        {1: 0.5, 2: 0.7},
        left_out=NO_CHANNELS | {"boost": "it has no select"},
    ),
    Workload(
        "group",
        "a group of 4 children that each add 1, under a 1 s deadline",
        {1: 0.4, 2: 0.7},
        left_out=NO_GROUPS,
    ),
    Workload(
        "forkjoin",
        "the same with 15 us of work in each child",
        {},
        left_out=NO_GROUPS,
        speed_up=1 / 0.6,
    ),
    Workload("call", "an 8-byte call to a server and its reply", {1: 1.5}, own_baseline="pingpong"),
    Workload(
        "crossing",
        "pingpong between processes pinned to two loops",
        {},
        own_baseline="cacheline",
        threads=2,
    ),
)

# The workloads whose ratios on one thread have a geometric mean, and its highest allowed value.
MEAN_OF = tuple(workload.name for workload in WORKLOADS if workload.targets is BASIC)
MEAN_TARGET = 0.5

FIXED_ROUNDS_MAX = 3

# libxtc's program times this too: a switch between two stacks, with no scheduler.
SWITCH = "switch"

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
