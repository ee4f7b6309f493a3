"""The loops and tasks of the program, at the moment when it stopped."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import gdb

from . import memory
from .memory import Layout, Record, chain, members
from .text import escape

# The state word's flags, from xtc/sched/state.h.
PARKED, KILLED, MAIL_OPEN = 0x1, 0x4, 0x40
STACKLESS, ASYNC, PROC = range(3)
STACK_MIN = 16 << 10
WAITS_MESSAGE = 1
GENERATION_BITS = 22
UNBOUNDED = (1 << 64) - 1


class Loop:
    def __init__(self, runtime: Runtime, executor: Record, number: int, record: Record) -> None:
        self.runtime = runtime
        self.executor = executor
        self.record = record
        # An executor's number counts in the order of making, among those that are left.
        self.name = f"{number}.{record['index']}" if record["index"] >= 0 else str(number)

    @property
    def is_running(self) -> bool:
        return self.executor["status"] in (2, 3)

    @property
    def current(self) -> Task | None:
        return self.runtime.by_address.get(self.record["current"])

    def n_ready(self) -> int:
        record, task = self.record, self.runtime.layout("xtc__task")
        count = record["stealable.tail"] - record["stealable.head"] + record["backlog.count"]
        count += record["pinned_branches.count"] + record["stealable_branches.count"]
        for first in (record["pinned.first"], record["inbox"]):
            count += sum(1 for _ in chain(task, first, "next"))
        if record["picker"]:
            count += self.runtime.layout("xtc__picker").at(record["picker"])["n_queued"]
        return count

    def activity(self) -> str:
        if not self.is_running:
            return "not being run"
        if self.current is not None:
            return f"running {self.current}"
        if self.record["sleeping"]:
            return "asleep"
        return "idle" if self.record["is_idle"] else "in the scheduler or a timer's function"


class Task:
    """A process, a fiber or a stackless task. Only a process has the fields beyond `task`."""

    def __init__(self, runtime: Runtime, record: Record) -> None:
        self.runtime = runtime
        self.record = record
        self.id = record["task.id"]
        self.kind = record["task.kind"]
        self.state = record["task.state"]

    @cached_property
    def waiter(self) -> Record | None:
        """What lies on a parked fiber's stack. None for a receive, or without the stack."""
        if not self.record["task.park_reason"] or self.record["task.wait_kind"] == WAITS_MESSAGE:
            return None
        layout = self.runtime.layout
        waiter = layout("xtc__fiber").at(self.record["task.fiber"])["waiter"]
        return layout("xtc__waiter").at(waiter) if waiter else None

    @cached_property
    def name(self) -> bytes:
        if self.kind != PROC:
            return b""
        extra = self.record["extra"]
        if extra and (long_name := self.runtime.layout("xtc__proc_extra").at(extra)["long_name"]):
            return memory.read_text(long_name)
        return self.record.raw("short_name").split(b"\0")[0]

    def __str__(self) -> str:
        noun = ("task", "fiber", "process")[self.kind]
        return f"{noun} {self.id}" + (f" ({escape(self.name)})" if self.name else "")

    @property
    def loop(self) -> Loop | None:
        return self.runtime.loops.get(self.record["task.loop"])

    @property
    def is_parked(self) -> bool:
        return bool(self.state & PARKED)

    @property
    def is_on_loop(self) -> bool:
        """Whether a loop is running it, or has yet to leave it: its saved frame is stale."""
        loop = self.loop
        return loop is not None and self.record.address in (
            loop.record["current"],
            loop.record["leaving"],
        )

    @property
    def is_running(self) -> bool:
        return not self.is_parked and self.is_on_loop

    @property
    def has_timer(self) -> bool:
        return self.record["task.timer.id"] != 0

    @property
    def depth(self) -> int:
        return self.record["mailbox.n_accepted"] - self.record["mailbox.n_taken"]

    @property
    def capacity(self) -> int | str:
        return "unbounded" if (cap := self.record["mailbox.cap"]) == UNBOUNDED else cap

    def stack(self) -> range | None:
        """None before its first turn, while it hibernates, and for a stackless task.

        It is empty if a core file has zeros in its place.
        """
        if not (fiber := self.record["task.fiber"]):
            return None
        top = self.runtime.layout("xtc__fiber").at(fiber)["stack_top"]
        return range(top - (STACK_MIN << self.record["task.stack_class"]), top) if top else range(0)

    def function(self) -> str:
        with memory.in_c():
            return str(gdb.parse_and_eval(f"(void (*)(void *)) {self.record['task.fn.proc']:#x}"))

    def run_state(self) -> str:
        if self.is_parked:
            is_hibernating = self.kind == PROC and not self.record["task.fiber"]
            return "hibernating" if is_hibernating else "parked"
        return "running" if self.is_running else "ready"

    def messages(self) -> Iterator[Record]:
        """The oldest first."""
        for part in ("own", "incoming"):
            first = self.record[f"mailbox.{part}.first"]
            yield from chain(self.runtime.layout("xtc__block"), first, "next")

    def relations(self) -> Iterator[tuple[str, int, int]]:
        """Each as what this process does, the other's pid, and a monitor's reference or 0."""
        ends = self.runtime.layout("xtc__relation_end")
        for end in chain(ends, self.record["relations"], "next"):
            relation = self.runtime.layout("xtc__relation").at(end["relation"])
            first = relation.address_of("ends")
            far = ends.at(first + ends.size if end.address == first else first)
            pid = self.record.layout.at(far["proc"])["task.id"]
            if relation["kind"] == 0:
                yield "linked to", pid, 0
            else:
                verb = "monitors" if end.address == first else "monitored by"
                yield verb, pid, relation["active_ref"]

    def locks(self) -> Iterator[tuple[Record, bool]]:
        """Those that it holds, each with whether it does so alone."""
        layout = self.runtime.layout
        if (own := self.record["task.locals"]) and (
            holder := layout("xtc__locals").at(own)["locks"]
        ):
            for hold in members(
                layout("xtc__hold"), layout("xtc__holder").at(holder), "held", "in_holder"
            ):
                yield layout("xtc__lock").at(hold["lock"]), bool(hold["exclusive"])


class Runtime:
    """Raises gdb.GdbError, with the cause, if there is nothing that it can read."""

    def __init__(self) -> None:
        self._layouts: dict[str, Layout] = {}
        if not gdb.selected_inferior().threads():
            raise gdb.GdbError("There is no process or core file. Run, attach or open one.")
        symbol = gdb.lookup_global_symbol("xtc__registry") or gdb.lookup_static_symbol(
            "xtc__registry"
        )
        if symbol is None:
            is_there = memory.has_symbol("xtc__registry") or memory.has_symbol("xtc_loop_init")
            raise gdb.GdbError(memory.NO_DEBUG_INFO if is_there else memory.NO_LIBRARY)
        registry = self.layout("xtc__registry").at(int(symbol.value().address))
        loops = self.layout("xtc_loop")
        self.loops: dict[int, Loop] = {}
        for number, executor in enumerate(
            members(self.layout("xtc_exec"), registry, "live", "registry"), 1
        ):
            for index in range(executor["n_loops"]):
                record = loops.at(executor["loops"] + index * loops.size)
                self.loops[record.address] = Loop(self, executor, number, record)
        if not self.loops:
            raise gdb.GdbError("The program has no loop: it has made none, or finished them all.")

    def layout(self, struct: str) -> Layout:
        if struct not in self._layouts:
            try:
                kind = gdb.lookup_type(f"struct {struct}")
            except gdb.error:
                raise gdb.GdbError(memory.NO_DEBUG_INFO) from None
            self._layouts[struct] = Layout(kind)
        return self._layouts[struct]

    def slot(self, table: str, struct: str, token: int) -> Record:
        """What a token names in one of the slot tables (xtc/mem/slots.h)."""
        layout = self.layout(struct)
        number = (token & 0xFFFFFFFF) >> GENERATION_BITS
        with memory.in_c():
            chunk = gdb.parse_and_eval(f"xtc__slot_tables[XTC__SLOTS_{table}].chunks[{number}]")
        return layout.at(int(chunk) + (token >> 32 & 0xFFFF) * layout.size)

    @cached_property
    def by_address(self) -> dict[int, Task]:
        """Every live task. An ended one stays in its loop's list until its result is taken."""
        records = (
            record
            for loop in self.loops.values()
            for record in members(
                self.layout("xtc__proc"), loop.record, "owned.tasks", "task.owned_link"
            )
        )
        return {record.address: Task(self, record) for record in records if record["task.state"]}

    @cached_property
    def by_id(self) -> dict[int, Task]:
        return {task.id: task for task in self.by_address.values()}

    def describe(self, pid: int) -> str:
        if pid == 0:
            return "outside any process"
        return str(self.by_id.get(pid) or f"process {pid} (ended)")

    def find(self, word: str) -> Task:
        """The task with that pid or token, or else the one process with that name."""
        try:
            number = int(word, 16 if word.startswith("0x") else 10)
        except ValueError:
            number = None
        if number in self.by_id:
            return self.by_id[number]
        wanted = word.encode("utf-8", "surrogateescape")
        found = [
            t
            for t in self.by_id.values()
            if t.name and (t.name == wanted or escape(t.name) == word)
        ]
        if len(found) > 1:
            pids = ", ".join(str(task.id) for task in found[:5]) + (
                ", ..." if len(found) > 5 else ""
            )
            raise gdb.GdbError(f"{len(found)} processes have that name. Give a pid: {pids}")
        if not found:
            raise gdb.GdbError(
                f"No live process has the pid or name {escape(wanted)}. See xtc-procs."
            )
        return found[0]
