"""What each parked task waits for, and who is in its way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from .memory import Record, chain
from .runtime import MAIL_WANTED, PROC, STACKLESS, Runtime, Task

# The park reasons of the probes.
MAILBOX, SLEEP, FD, AIO, BLOCKING, SYNC, LWLOCK, LOCKMGR, FUTURE = range(1, 10)

LOCK_KINDS = {1: "mutex", 2: "read-write lock", 3: "lwlock"}
OBJECTS = {
    SYNC: "the lock, semaphore, condition or the like",
    LWLOCK: "the lwlock",
    LOCKMGR: "a lock of the lock manager",
    FUTURE: "the future or supervisor",
}
NAMED_MAX = 3


def lock_text(lock: Record) -> str:
    return f"the {LOCK_KINDS.get(lock['kind'], 'lock')} at {lock.address:#x}"


class Waits:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self._locks: dict[int, Record] = {}
        self._holders: dict[int, list[Task]] = defaultdict(list)
        self._watched: dict[int, Task] = {}  # by the address of a task that calls or joins it
        self._saved: set[int] = set()  # those whose calls anyone may answer
        for task in runtime.by_id.values():
            for lock, _ in task.locks():
                self._locks[lock.address] = lock
                self._holders[lock.address].append(task)
            if task.kind == PROC and (first := task.record["mailbox.watchers"]):
                for watcher in chain(runtime.layout("xtc__watcher"), first, "next"):
                    self._watched[watcher["waiter.task"]] = task
                    self._note_if_saved(watcher)

    def _note_if_saved(self, watcher: Record) -> None:
        caller = self.runtime.by_address.get(watcher["waiter.task"])
        if caller is not None and caller.why == MAILBOX:
            call = self.runtime.layout("xtc__call_record").around("watcher", watcher.address)
            if call["saved"]:
                self._saved.add(caller.id)

    def _mailbox_owner(self, task: Task) -> Task | None:
        state_offset = task.record.layout.offset("task.state")
        return self.runtime.by_address.get(task.record["task.park_object"] - state_offset)

    def blockers(self, task: Task) -> list[Task]:
        """The tasks that must act before a parked one can go on, as far as they are known."""
        target = task.record["task.park_object"]
        if task.why in (SYNC, LWLOCK) and target in self._locks:
            return self._holders[target]
        other = self._watched.get(task.record.address)
        if task.why == SYNC:
            other = self._mailbox_owner(task)
        elif task.why == FUTURE and other is None:
            other = self.runtime.by_id.get(target)
        return [other] if other is not None else []

    def is_idle(self, task: Task) -> bool:
        """Whether it only waits for mail."""
        return task.why == MAILBOX and not self.blockers(task)

    def has_source(self, task: Task) -> bool:
        """Whether a timer, the kernel or the pool will wake it, with no help from another task."""
        own = task.record["task.locals"] if task.kind == STACKLESS else 0
        if own and self.runtime.layout("xtc__locals").at(own)["fd_watch"]:
            return True
        return task.has_timer or task.why in (FD, AIO, BLOCKING)

    def _object_text(self, task: Task) -> str:
        target = task.record["task.park_object"]
        blockers = self.blockers(task)
        who = ", ".join(map(str, blockers[:NAMED_MAX]))
        who += f" and {len(blockers) - NAMED_MAX} more" if len(blockers) > NAMED_MAX else ""
        if task.why in (SYNC, LWLOCK) and target in self._locks:
            return f"{lock_text(self._locks[target])}, held by {who}"
        if blockers:
            return {MAILBOX: "a reply from ", SYNC: "room in the mailbox of "}.get(
                task.why, "the end of "
            ) + who
        if task.why == MAILBOX:
            passed_over = task.state & MAIL_WANTED and task.depth
            return "a message that matches" if passed_over else "a message"
        if task.why in OBJECTS:
            return f"{OBJECTS[task.why]} at {target:#x}"
        return {
            SLEEP: "the end of a sleep" if task.has_timer else "the end of an endless sleep",
            FD: f"descriptor {target}",
            AIO: "a file operation",
            BLOCKING: "the blocking pool",
        }.get(task.why, "a wake")

    def text(self, task: Task) -> str:
        """What it waits for; empty if it is not parked."""
        if not task.is_parked:
            return ""
        is_timed = task.has_timer and task.why != SLEEP
        return self._object_text(task) + (", or a timeout" if is_timed else "")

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
                    pending.append(iter([] if task.id in self._saved else self.blockers(task)))
