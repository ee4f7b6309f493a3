"""The commands. Each one's docstring is its help."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Iterable

import gdb
import gdb.unwinder

from . import core, frames, reports
from .runtime import Runtime, Task
from .text import count

LIMIT = 50
ALL = 1 << 30

RESUMING = (
    "advance",
    "continue",
    "finish",
    "jump",
    "nexti",
    "return",
    "run",
    "signal",
    "starti",
    "stepi",
    "until",
)
RESUMING_ALIASES = ("c", "fg", "j", "n", "ni", "r", "s", "si", "u")


class UsageError(Exception):
    pass


def split(argument: str) -> list[str]:
    """Words, of which the first may be quoted. A backslash is itself, so a name can be pasted."""
    if argument[:1] in ("'", '"') and (end := argument.rfind(argument[0])) > 0:
        return [argument[1:end], *argument[end + 1 :].split()]
    return argument.split()


def resumes(command: str) -> bool:
    word = command.split()[0]
    return word in RESUMING_ALIASES or (
        len(word) > 2 and any(name.startswith(word) for name in RESUMING)
    )


def limit_of(words: list[str]) -> int:
    if not words:
        return LIMIT
    if words == ["all"]:
        return ALL
    if len(words) > 1 or not words[0].isdecimal() or int(words[0]) == 0:
        raise UsageError
    return min(int(words[0]), ALL)


def task_and_limit(words: list[str]) -> tuple[Runtime, Task, int]:
    if not words:
        raise UsageError
    limit, runtime = limit_of(words[1:]), Runtime()
    return runtime, runtime.find(words[0]), limit


def loops(argument: str) -> Iterable[str]:
    """List libxtc's loops, and what each is doing.
    Usage: xtc-loops
    Loop 2.1 is the second executor's loop of index 1; a standalone loop has one number.
    """
    if argument:
        raise UsageError
    return reports.loops(Runtime())


def procs(argument: str) -> Iterable[str]:
    """List libxtc's processes, the deepest mailbox first.
    Usage: xtc-procs [COUNT|all]
    """
    limit = limit_of(argument.split())
    return reports.procs(Runtime(), limit)


def proc(argument: str) -> Iterable[str]:
    """Show one process, with its locks, links and monitors.
    Usage: xtc-proc PID|NAME [COUNT|all]
    Quote a name that has spaces.
    """
    return reports.proc(*task_and_limit(split(argument)))


def mailbox(argument: str) -> Iterable[str]:
    """List a process's unread messages, the oldest first.
    Usage: xtc-mailbox PID|NAME [COUNT|all]
    Cast the DATA address to print a message as its own type.
    """
    return reports.mailbox(*task_and_limit(split(argument)))


def bt(argument: str) -> Iterable[str]:
    """Print the backtrace of a process or fiber, parked or not, with its locals.
    Usage: xtc-bt PID|NAME [COUNT|all]
    """
    _, task, limit = task_and_limit(split(argument))
    return reports.backtrace(task, limit)


def frame(argument: str) -> Iterable[str]:
    """Run a gdb command in one frame of a process or fiber.
    Usage: xtc-frame PID|NAME LEVEL -- COMMAND
    LEVEL is a number from xtc-bt. The command may not run the program or call its functions.
    """
    place, _, command = argument.partition(" -- ")
    words = split(place)
    if len(words) != 2 or not words[1].isdecimal() or not command.strip():
        raise UsageError
    if resumes(command):
        raise gdb.GdbError(
            "A fiber's frames can only be looked at, and that would run the program."
        )
    task = Runtime().find(words[0])
    if (stack := task.stack()) is None:
        raise gdb.GdbError(frames.why_stackless(task))
    with frames.visiting(task, stack) as first_level:
        try:
            gdb.execute(f"select-frame {first_level + int(words[1])}")
        except gdb.error:
            raise gdb.GdbError(f"{task} has no frame {words[1]}.") from None
        gdb.execute(f"with may-call-functions off -- {command}")
    return []


def stranded(argument: str) -> Iterable[str]:
    """List the tasks that may never go on, and why.
    Usage: xtc-stranded [COUNT|all]
    Those that a timer, a descriptor or the pool will wake are left out.
    """
    limit = limit_of(argument.split())
    return reports.stranded(Runtime(), limit)


def gcore(argument: str) -> Iterable[str]:
    """Write a core file that has the fibers' stacks, which gcore may leave out.
    Usage: xtc-gcore FILE
    gdb's warnings of failed reads are about the guards between the stacks.
    """
    if not argument:
        raise UsageError
    argument = split(argument)[0] if argument[0] in "'\"" else argument
    try:
        n_stacks = core.write(Runtime(), os.path.expanduser(argument))
    except OSError as cause:
        raise gdb.GdbError(str(cause)) from None
    return [f"Wrote {argument}, with {count(n_stacks, 'stack')}."]


class Command(gdb.Command):
    def __init__(self, run: Callable[[str], Iterable[str]]) -> None:
        self.__doc__ = inspect.cleandoc(run.__doc__ or "")
        self._run = run
        self._usage = self.__doc__.splitlines()[1]
        super().__init__(f"xtc-{run.__name__}", gdb.COMMAND_USER)

    def invoke(self, argument: str, from_tty: bool) -> None:
        self.dont_repeat()
        try:
            for line in self._run(argument.strip()):
                gdb.write(line + "\n")
        except UsageError:
            raise gdb.GdbError(self._usage) from None
        except gdb.error as cause:
            raise gdb.GdbError(str(cause)) from None


def register() -> None:
    gdb.unwinder.register_unwinder(None, frames.UNWINDER, replace=True)
    for run in (loops, procs, proc, mailbox, bt, frame, stranded, gcore):
        Command(run)
