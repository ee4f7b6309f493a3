"""What is measured, and the targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field

LIBXTC = "libxtc"
# The peers whose tasks can wait for messages. oneTBB's only fork and join.
RUNTIMES = ("go", "tokio", "erlang", "boost")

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
    # The peers that run it, but for those that are left out.
    peers: tuple[str, ...] = RUNTIMES
    # The peer that the targets are about, if that is not the fastest.
    against: str | None = None
    # The peers' workload, if that has another name.
    peers_name: str | None = None

    def runs_on(self, runtime: str) -> bool:
        """Whether that runtime's program has this workload."""
        is_peer = runtime in self.peers and runtime not in self.left_out
        return runtime == LIBXTC or (self.own_baseline is None and is_peer)

    def name_in(self, runtime: str) -> str:
        """What that runtime's program calls this workload."""
        return self.name if runtime == LIBXTC else self.peers_name or self.name


@dataclass(frozen=True)
class Footprint:
    """A measure of the memory per waiting process: the worst of its variants."""

    name: str
    variants: tuple[str, ...]
    peers: tuple[str, ...]
    target_bytes: int


BASIC = {1: 0.8, 2: 0.9}
MIXED = {1: 1.0, 2: 1.0}
NO_CHANNELS = {"erlang": "it has no channels"}
NO_GROUPS = {"erlang": "it has no groups"}

WORKLOADS = (
    Workload("yield", "a yield, as two tasks alternate", BASIC),
    Workload("pingpong", "an 8-byte round trip", BASIC),
    Workload("ring", "a hop of a token through 1,000 tasks", BASIC),
    Workload("fanin", "a 64-byte message from one of 8 senders, at capacity 4,096", BASIC),
    Workload("fanin-wait", "the same, from senders that wait for room", MIXED, peers_name="fanin"),
    Workload("spawn", "a task that sends once and exits, in batches of 1,000", BASIC),
    Workload("timeout", "an 8-byte round trip with a 1 s timeout on each receive", BASIC),
    Workload(
        "mutex",
        "a hold of a mutex by one of 64 tasks, which yields in each 16th",
        BASIC,
        left_out={"erlang": "it has no mutex"},
    ),
    Workload(
        "tree",
        "one of a million leaves, summed ten to a task",
        {1: 1.0, 2: 0.7},
        fixed_ops=10**6,
        peers=(*RUNTIMES, "tbb"),
        against="tokio",
    ),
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
        {1: 1.0, 2: 1.2},
        fixed_ops=10**5,
        per_op=False,
    ),
    Workload(
        "trickle",
        "the CPU time for a message, when one comes each millisecond",
        {2: 1.0},
        threads=2,
        fixed_ops=1000,
        peers=("go",),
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
        speed_up=1 / 0.55,
        peers=(*RUNTIMES, "tbb"),
    ),
    Workload("call", "an 8-byte call to a server and its reply", {1: 1.5}, own_baseline="pingpong"),
    Workload(
        "crossing",
        "pingpong between processes pinned to two loops",
        {2: 4.0},
        own_baseline="cacheline",
        threads=2,
    ),
)

# The workloads whose ratios on one thread have a geometric mean, and its highest allowed value.
MEAN_OF = tuple(workload.name for workload in WORKLOADS if workload.targets is BASIC)
MEAN_TARGET = 0.35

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

# What the work of an application is shaped like (shapes.py), and what one item of each is.
SHAPES = {
    "pipeline": "an 8-byte word through 4 stages, each of which works on it",
    "scatter": "a word to each of 4 standing workers, and their answers",
    "fresh": "the same with 4 workers that are spawned for it",
    "clients": "one of 64 clients works, and then calls their one server",
}

SHAPE_TARGET = 1.0
SHAPE_MEAN_TARGET = 0.7
# The highest allowed time on two loops over that on one, with at least this much work in a piece.
SCALING_TARGET = 0.55
SCALING_WORK_NS = 15_000

NAMES = (*(w.name for w in WORKLOADS), *SHAPES, *(f.name for f in FOOTPRINTS), IDLE)
