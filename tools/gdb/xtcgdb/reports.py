"""The lines that each listing prints."""

from __future__ import annotations

import itertools
import struct
from collections import Counter
from collections.abc import Iterator, Sequence

import gdb

from . import frames, memory
from .memory import Record
from .runtime import KILLED, PROC, Loop, Runtime, Task
from .text import count, escape, table
from .waits import Waits, kind_of, lock_text

PREVIEW_BYTES = 48
SIMULATED = 0x02  # among a loop's slow paths
SIGNAL, CALL = 1, 2
MESSAGE_KINDS = ("message", "signal", "call", "cast", "stop", "call", "call")
DOWN_KINDS = ("returned", "exited", "killed", "had already ended")


def cut_short(shown: int, total: int, how: str) -> Iterator[str]:
    if total > shown:
        yield f"... and {total - shown} more; `{how}` lists them all."


def threads_of_loops() -> dict[int, int]:
    """gdb's number of each loop's thread. Empty where gdb cannot read thread-locals."""
    numbers = {}
    with frames.selection_kept(), memory.in_c():
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            try:
                numbers[int(gdb.parse_and_eval("xtc__this_thread_tls.loop"))] = thread.num
            except gdb.error:
                continue
    return numbers


def loops(runtime: Runtime) -> Iterator[str]:
    threads = threads_of_loops()

    def row(loop: Loop) -> Sequence[object]:
        record, poller = loop.record, loop.record["polling.poller"]
        return (
            loop.name,
            threads.get(record.address, "-"),
            record["owned.n_procs"],
            loop.n_ready(),
            runtime.layout("xtc__poller").at(poller)["n_pending"] if poller else 0,
            record["tasks_run"],
            runtime.layout("xtc__loop_record").at(record["observer"])["n_steals"],
            loop.activity() + (" (simulated)" if record["slow_paths"] & SIMULATED else ""),
        )

    heads = ("LOOP", "THREAD", "PROCS", "READY", "I/O", "TURNS", "STEALS", "STATE")
    yield from table(heads, [row(loop) for loop in runtime.loops.values()])


def procs(runtime: Runtime, limit: int) -> Iterator[str]:
    ranked = sorted((t for t in runtime.by_id.values() if t.kind == PROC), key=lambda t: -t.depth)
    waits = Waits(runtime)
    rows = [
        (
            task.id,
            escape(task.name) or "-",
            task.depth,
            task.capacity,
            task.loop.name if task.loop else "-",
            task.run_state(),
            waits.text(task),
        )
        for task in ranked[:limit]
    ]
    if rows:
        yield from table(("PID", "NAME", "MAIL", "CAP", "LOOP", "STATE", "WAITS FOR"), rows)
    yield from cut_short(limit, len(ranked), "xtc-procs all")
    n_others = len(runtime.by_id) - len(ranked)
    yield count(len(ranked), "process", "processes") + (
        f", and {count(n_others, 'other task')}." if n_others else "."
    )


def traits(task: Task) -> Iterator[str]:
    fields = {"migratable": "migratable", "daemon": "daemon", "unwinds": "unwinds on a kill"}
    yield from (text for field, text in fields.items() if task.record[f"task.{field}"])
    if task.kind == PROC and task.record["traps_exits"]:
        yield "traps exits"
    if task.record["task.mask_depth"]:
        yield "masked"
    if task.record["task.exiting"]:
        yield f"exiting with reason {task.record['task.exit_reason']}"
    elif task.state & KILLED:
        yield f"killed with reason {struct.unpack('<i', struct.pack('<I', task.state >> 32))[0]}"


def proc(runtime: Runtime, task: Task, limit: int) -> Iterator[str]:
    record, stack = task.record, task.stack()
    wait = Waits(runtime).text(task)
    facts = [
        ("state", ", ".join([task.run_state(), *traits(task)])),
        ("waits for", wait),
        ("loop", task.loop.name if task.loop else ""),
        ("function", task.function()),
        ("argument", f"{record['task.arg']:#x}"),
        ("stack", f"{len(stack) >> 10} KiB, from {stack.start:#x}" if stack else ""),
    ]
    if task.kind == PROC:
        mail = f"{task.depth} unread of {task.capacity}; peak {record['mailbox.peak']}, "
        mail += f"{record['mailbox.n_accepted']} accepted, {record['mailbox.n_refused']} refused"
        facts.append(("mailbox", mail))
    facts += [
        ("holds", lock_text(lock) + ("" if alone else ", shared")) for lock, alone in task.locks()
    ]
    relations = sorted(task.relations()) if task.kind == PROC else []
    for verb, pid, ref in relations[:limit]:
        facts.append((verb, runtime.describe(pid) + (f", ref {ref}" if ref else "")))
    yield str(task)
    yield from (f"  {label + ':':<14}{value}" for label, value in facts if value)
    yield from cut_short(limit, len(relations), f"xtc-proc {task.id} all")


def signal_text(runtime: Runtime, data: bytes) -> str:
    if data[:1] == b"D":
        ref, pid, reason, kind = struct.unpack("<QQiB", data[1:])
        head = f"DOWN ref {ref}"
    else:
        reason, pid, kind = struct.unpack("<iQB", data[1:])
        head = "EXIT"
    return f"{head}: {runtime.describe(pid)} {DOWN_KINDS[kind]}, reason {reason}"


def message_row(runtime: Runtime, number: int, message: Record) -> Sequence[object]:
    kind, address = message["kind"], message.address + message.layout.size
    size = message["size"] - (8 if kind == CALL else 0)  # a call ends in its token
    data = memory.read(address, min(size, PREVIEW_BYTES))
    if kind == SIGNAL:
        content = signal_text(runtime, data)
    else:
        content = f'"{escape(data)}"' + ("..." if size > PREVIEW_BYTES else "")
    sender = runtime.describe(message["from"])
    return (number, MESSAGE_KINDS[kind], sender, size, f"{address:#x}", content)


def mailbox(runtime: Runtime, task: Task, limit: int) -> Iterator[str]:
    if task.kind != PROC:
        raise gdb.GdbError(f"{task} is not a process, so it has no mailbox.")
    yield f"{task} has {count(task.depth, 'unread message')}."
    messages = itertools.islice(task.messages(), limit)
    if rows := [message_row(runtime, number, each) for number, each in enumerate(messages, 1)]:
        yield from table(("#", "KIND", "FROM", "BYTES", "DATA", "CONTENT"), rows)
    yield from cut_short(limit, task.depth, f"xtc-mailbox {task.id} all")


def section(title: str, lines: Sequence[str], limit: int) -> Iterator[str]:
    if lines:
        yield title
        yield from (f"  {line}" for line in lines[:limit])
        yield from (f"  {line}" for line in cut_short(limit, len(lines), "xtc-stranded all"))


def stranded(runtime: Runtime, limit: int) -> Iterator[str]:
    waits = Waits(runtime)
    cycles = list(waits.cycles())
    in_cycles = {task.id for cycle in cycles for task in cycle}
    tasks = [task for task in runtime.by_id.values() if task.id not in in_cycles]
    alone = [task for task in tasks if task.is_parked and not waits.has_source(task)]

    def waiting(group: Sequence[Task]) -> list[str]:
        return [f"{task} {kind_of(task).verb} {waits.text(task)}" for task in group]

    woken = [
        f"{task} is ready on loop {task.loop.name}, which is {task.loop.activity()}"
        for task in tasks
        if task.run_state() == "ready" and task.loop is not None
    ]
    held_up = Counter(
        task.loop
        for task in tasks
        if task.is_parked and (task.has_timer or kind_of(task).ended_by == "poller")
        if task.loop is not None and task.loop.current is not None
    )
    idle = [task for task in alone if waits.is_idle(task)]
    lines = [
        *(
            line
            for cycle in cycles[:limit]
            for line in section("Deadlocked:", waiting(cycle), limit)
        ),
        *cut_short(limit, len(cycles), "xtc-stranded all"),
        *section("Woken or new, and not yet run:", woken, limit),
        *section(
            "Not to be woken while a turn lasts:",
            [
                f"{count(number, 'task')} with a timer or I/O on loop {loop.name}, which is "
                + loop.activity()
                for loop, number in held_up.items()
                if loop is not None
            ],
            limit,
        ),
        *section(
            "Not woken, and only another task or thread can do it:",
            waiting([task for task in alone if not waits.is_idle(task)]),
            limit,
        ),
        *section(
            "Waiting for mail with no timeout, as an idle process also does:",
            waiting(sorted(idle, key=lambda task: -task.depth)),
            limit,
        ),
    ]
    yield from lines or ["Nothing is stranded."]


def backtrace(task: Task, limit: int) -> Iterator[str]:
    if (stack := task.stack()) is None:
        yield frames.why_stackless(task)
        return
    with frames.visiting(task, stack) as first_level:
        where = f" on thread {gdb.selected_thread().num}" if first_level == 0 else ""
        lines = list(frames.backtrace(first_level, limit))
    yield f"{task}, {task.run_state()}{where}"
    yield from lines
