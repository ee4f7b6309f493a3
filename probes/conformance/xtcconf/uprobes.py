"""The kernel's list of uprobe events, which the whole machine shares."""

from __future__ import annotations

import fcntl
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import SkipTest

from .workload import FOLDER, need_to_run

GROUP = "sdt_xtc"

_TRACEFS = "/sys/kernel/tracing"
_EVENTS = Path(_TRACEFS, "uprobe_events")
_MOUNT = f"test -e {_EVENTS} || mount -t tracefs tracefs {_TRACEFS}"
_INSIDE = "XTC_CONFORMANCE_HAS_OWN_MOUNTS"


@cache
def need() -> None:
    need_to_run("perf", ["unshare", "-m", "sh", "-c", f"{_MOUNT} && ls {_EVENTS}"])


def restart_with_tracefs(command: list[str]) -> None:
    """Becomes `command`, in a mount namespace that has tracefs. Returns there, or if it cannot."""
    if _INSIDE in os.environ:
        subprocess.run(["sh", "-c", _MOUNT], check=True)
        return
    try:
        need()
    except SkipTest:
        return
    os.execvpe("unshare", ["unshare", "-m", *command], {**os.environ, _INSIDE: "1"})


def listed(listing: str, *, ours: bool) -> list[str]:
    """The events of the provider that are, or are not, on a copy of the workload."""
    rows = [line.partition(" ") for line in listing.splitlines()]
    names = {
        head.removeprefix(f"p:{GROUP}/")
        for head, _, target in rows
        if head.startswith(f"p:{GROUP}/") and (f"/{FOLDER}/" in target) == ours
    }
    return sorted(names)


def ours() -> list[str]:
    return listed(_EVENTS.read_text(), ours=True)


def _remove_ours() -> None:
    # Never O_TRUNC, which would remove everyone's events.
    events = os.open(_EVENTS, os.O_WRONLY | os.O_APPEND)
    try:
        for name in set(ours()) - set(listed(_EVENTS.read_text(), ours=False)):
            os.write(events, f"-:{GROUP}/{name}\n".encode())
    finally:
        os.close(events)


@contextmanager
def reserved() -> Iterator[None]:
    """Has the provider's event names to itself, and leaves none defined.

    Every mount of tracefs shows the same file, so a lock on it holds across namespaces, and ends
    with its holder. Whatever of ours is there once we have it was left by a test that was killed.
    """
    need()
    with _EVENTS.open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _remove_ours()
        if others := listed(_EVENTS.read_text(), ours=False):
            raise SkipTest(f"another program has {GROUP} events: {', '.join(others)}")
        try:
            yield
        finally:
            _remove_ours()
