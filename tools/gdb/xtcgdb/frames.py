"""A fiber's frames, shown as the current thread's for the length of one command.

No register is written, which a core file would not allow. An unwinder makes the fiber the caller of
the thread's innermost frame, and gdb unwinds the rest as usual.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import gdb
import gdb.unwinder

from . import memory
from .runtime import STACKLESS, Task

# What the switch leaves on a stack (platforms/cpu/context_*.c): its size, and its registers.
SWITCH_FRAMES = {
    "i386:x86-64": (64, ["", "r15", "r14", "r13", "r12", "rbx", "rbp", "rip"]),
    "aarch64": (176, ["x29", "pc", *(f"x{n}" for n in range(19, 29))]),
}

# How far out to look for a fiber's stack, past signal handlers, and how far an overflow may reach.
THREAD_FRAMES_MAX = 32
OVERFLOW_BYTES = 64 << 10

OWN_SOURCE = re.compile(
    r"xtc[._]+context_(re)?start| at (\S*/)?"
    r"(xtc/(base|mem|sched|proc|lock|blocking|io|aio|sup|sim)/\S+|xtc\.c):\d+$"
)


class FrameId:
    def __init__(self, sp: gdb.Value, pc: gdb.Value) -> None:
        self.sp = sp
        self.pc = pc


class FiberUnwinder(gdb.unwinder.Unwinder):
    def __init__(self) -> None:
        super().__init__("libxtc fiber")
        self.enabled = False
        self.registers: dict[str, int] = {}
        self.innermost = (0, 0)

    def __call__(self, pending: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        sp, pc = pending.read_register("sp"), pending.read_register("pc")
        if (int(sp), int(pc)) != self.innermost:
            return None
        # Below the fiber's frames, or gdb would take its stack for a corrupt one.
        info = pending.create_unwind_info(
            FrameId(gdb.Value(self.registers["sp"] - 8).cast(sp.type), pc)
        )
        for name, value in self.registers.items():
            info.add_saved_register(name, gdb.Value(value).cast(pending.read_register(name).type))
        return info


UNWINDER = FiberUnwinder()


def saved_registers(task: Task) -> dict[str, int]:
    architecture = gdb.newest_frame().architecture().name()
    if architecture not in SWITCH_FRAMES:
        raise gdb.GdbError(f"libxtc has no switch for {architecture}.")
    size, names = SWITCH_FRAMES[architecture]
    sp = task.record["task.sp"]
    saved = memory.read(sp, size)
    registers = {
        name: int.from_bytes(saved[8 * i : 8 * i + 8], "little")
        for i, name in enumerate(names)
        if name
    }
    return registers | {"sp": sp + size}


def is_on_stack(task: Task, stack: range, sp: int) -> bool:
    if sp in stack:
        return True
    # Below it is an overflow, unless a switch has yet to leave the neighbouring stack.
    return (
        task.is_running
        and stack.start - OVERFLOW_BYTES <= sp < stack.start
        and not any(sp in (other.stack() or ()) for other in task.runtime.by_id.values())
    )


def thread_on(task: Task, stack: range) -> gdb.InferiorThread | None:
    """The thread that is on the task's stack. Any may be left selected."""
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        frame: gdb.Frame | None = gdb.newest_frame()
        for _ in range(THREAD_FRAMES_MAX if task.is_running else 1):
            if frame is None:
                break
            if is_on_stack(task, stack, int(frame.read_register("sp"))):
                return thread
            frame = frame.older()
    return None


@contextmanager
def selection_kept() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        frame = gdb.newest_frame()
        while frame.level() < level and (older := frame.older()) is not None:
            frame = older
        frame.select()


def why_stackless(task: Task) -> str:
    if task.kind == STACKLESS:
        return f"{task} is a stackless task."
    function = task.function()
    if task.record["task.park_reason"]:
        return f"{task} is hibernating, and has no stack. It will go on at {function}."
    return f"{task} has not started, and has no stack. It will start at {function}."


@contextmanager
def visiting(task: Task, stack: range) -> Iterator[int]:
    """Makes gdb's frames those of the task. Yields the level of the first that is its own."""
    if not stack:
        raise gdb.GdbError(
            f"The stack of {task} is missing from this core file. gcore leaves stacks out where "
            "there are guard regions; write the file with xtc-gcore, or let the kernel write it."
        )
    with selection_kept():
        home = gdb.selected_thread()
        if thread_on(task, stack) is not None:
            yield 0
            return
        home.switch()
        if task.is_on_loop:
            raise gdb.GdbError(
                f"{task} is in the middle of a switch, or on a simulated loop that is not the one "
                "running. Let the program go on a little."
            )
        newest = gdb.newest_frame()
        UNWINDER.innermost = (int(newest.read_register("sp")), int(newest.read_register("pc")))
        UNWINDER.registers = saved_registers(task)
        UNWINDER.enabled = True
        gdb.invalidate_cached_frames()
        try:
            frame: gdb.Frame | None = gdb.newest_frame()
            while frame is not None and int(frame.read_register("sp")) not in stack:
                frame = frame.older()
            if frame is None:
                raise gdb.GdbError(f"gdb cannot unwind the stack of {task}.")
            yield frame.level()
        finally:
            UNWINDER.enabled = False
            gdb.invalidate_cached_frames()


def backtrace(first_level: int, limit: int) -> Iterator[str]:
    """gdb's own lines, numbered from `first_level`, without the locals of the library's frames."""
    printed = gdb.execute(f"backtrace -full {first_level + limit + 1}", to_string=True) or ""
    is_shown = has_locals = False
    for line in printed.splitlines():
        if head := re.match(r"#(\d+) +(.*)", line):
            level = int(head[1]) - first_level
            if level == limit:
                yield "... and more frames; add `all` to list them."
                return
            is_shown = level >= 0
            has_locals = is_shown and not OWN_SOURCE.search(line)
            if is_shown:
                yield f"#{level:<2} {head[2]}"
        elif line.startswith(" "):
            if has_locals:
                yield line
        elif is_shown and not line.startswith("No "):
            yield line
