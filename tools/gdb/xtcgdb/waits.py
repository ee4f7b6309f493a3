"""What each parked task waits for, and who is in its way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from . import memory
from .memory import Record
from .runtime import STACKLESS, Runtime, Task
from .text import escape
from .wait_kinds import KINDS, Kind

LOCK_KINDS = {1: "mutex", 2: "read-write lock", 3: "lwlock"}
WAKE = next(kind for kind in KINDS.values() if kind.word == "wake")
NAMED_MAX = 3
SCOPE_GROUP = 1


def lock_text(lock: Record) -> str:
    return f"the {LOCK_KINDS.get(lock['kind'], 'lock')} at {lock.address:#x}"


def kind_of(task: Task) -> Kind:
    """That of a fiber's wait, or else WAKE."""
    return KINDS[task.record["task.wait_kind"]] if task.record["task.park_reason"] else WAKE


class Waits:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._locks: dict[int, Record] = {}
        self._holders: dict[int, list[Task]] = defaultdict(list)
        self._children: dict[int, list[Task]] = defaultdict(list)
        for task in runtime.by_id.values():
            if task.record["task.scope"] & SCOPE_GROUP:
                child = runtime.layout("xtc__group_child").at(task.record["task.arg"])
                self._children[child["group"]].append(task)
            for lock, _ in task.locks():
                self._locks[lock.address] = lock
                self._holders[lock.address].append(task)

    def _is_saved_call(self, task: Task) -> bool:
        """Whether anyone may answer its call. A call that waits for room has no `describe`."""
        if task.waiter is None or kind_of(task).word != "reply":
            return False
        layout = self.runtime.layout
        if not layout("xtc__wait_ops").at(task.waiter["wait.ops"])["describe"]:
            return False
        return bool(layout("xtc__call_record").around("node.waiter", task.waiter.address)["saved"])

    def blockers(self, task: Task) -> list[Task]:
        """The tasks that must act before a parked one can go on, as far as they are known."""
        if kind_of(task).subject == "task":
            peer = self.runtime.by_id.get(task.waiter["wait.peer"]) if task.waiter else None
            return [peer] if peer is not None else []
        target = task.record["task.wait_object"]
        if kind_of(task).word == "join":
            return self._children[self.runtime.slot("GROUPS", "xtc__group", target).address]
        return self._holders.get(target, []) if kind_of(task).blockers else []

    def is_idle(self, task: Task) -> bool:
        """Whether it only waits for mail."""
        return kind_of(task).word == "message"

    def has_source(self, task: Task) -> bool:
        """Whether a timer, the kernel or the pool will wake it, with no help from another task."""
        own = task.record["task.locals"] if task.kind == STACKLESS else 0
        if own and self.runtime.layout("xtc__locals").at(own)["fd_wait"]:
            return True
        return task.has_timer or kind_of(task).ended_by in ("poller", "pool")

    def _handle_text(self, kind: Kind, handle: int) -> str:
        if kind.word == "select":
            return f"the cases at {handle:#x}"
        if kind.word == "program":
            return "that it has started"
        if kind.word == "pool_item":
            name = self.runtime.layout("xtc_pool").at(handle)["opts.name"]
            return escape(memory.read_text(name))
        if kind.word in ("join", "group_room"):
            group = self.runtime.slot("GROUPS", "xtc__group", handle)
            name, state = group["child_opts.name"], f"{group['n_places']} running"
        else:
            chan = self.runtime.slot("CHANNELS", "xtc__chan", handle)
            name, state = chan["limit"], f"{chan['len']} of {chan['cap']}"
        return f"{escape(memory.read_text(name) if name else b'') or hex(handle)} ({state})"

    def _label(self, task: Task) -> str:
        """What xtc_wait_label() calls the wait; empty if it has no such name."""
        own = task.record["task.locals"]
        if not own or kind_of(task).word not in ("fd", "select", "pool"):
            return ""
        label = self.runtime.layout("xtc__locals").at(own)["wait_label"]
        return escape(memory.read_text(label)) if label else ""

    def _object_text(self, task: Task) -> str:
        kind = kind_of(task)
        target = task.record["task.wait_object"]
        blockers = self.blockers(task)
        who = ", ".join(map(str, blockers[:NAMED_MAX]))
        who += f" and {len(blockers) - NAMED_MAX} more" if len(blockers) > NAMED_MAX else ""
        if kind.blockers and target in self._locks:
            return f"{lock_text(self._locks[target])}, {kind.blockers} {who}"
        if kind.subject == "text":
            return f"{kind.phrase} {self._handle_text(kind, target)}"
        if kind.word == "message" and task.depth:
            return "a message that matches"
        if kind.word == "sleep" and not task.has_timer:
            return "the end of an endless sleep"
        subjects = {"task": who or "a task", "number": str(target), "address": f"{target:#x}"}
        return f"{kind.phrase} {subjects.get(kind.subject, '')}".rstrip()

    def text(self, task: Task) -> str:
        """What it waits for; empty if it is not parked."""
        if not task.is_parked:
            return ""
        is_timed = task.has_timer and kind_of(task).word != "sleep"
        what = self._label(task) or self._object_text(task)
        return what + (", or a timeout" if is_timed else "")

    def cycles(self) -> Iterator[list[Task]]:
        """Rings of tasks that each wait for the next with no timeout. No task is in two."""
        done: set[int] = set()
        reported: set[int] = set()
        for start in self.runtime.by_id.values():
            path: list[Task] = []
            places: dict[int, int] = {}
            pending = [iter([start])]
            while pending:
                task = next(pending[-1], None)
                if task is None:
                    pending.pop()
                    if path:
                        del places[path.pop().id]
                elif task.id in places:
                    cycle = path[places[task.id] :]
                    if reported.isdisjoint(member.id for member in cycle):
                        reported.update(member.id for member in cycle)
                        yield cycle
                elif task.id not in done and task.is_parked and not task.has_timer:
                    done.add(task.id)
                    places[task.id] = len(path)
                    path.append(task)
                    pending.append(iter([] if self._is_saved_call(task) else self.blockers(task)))
