"""Running a runtime's program, and reading its figures."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RUN_TIMEOUT_S = 600

Command = Callable[[str, int, int], list[str]]


class BenchError(Exception):
    """A failure that ends the benchmark, in words for the user."""


@contextmanager
def confined_to(cpus: Iterable[int]) -> Iterator[None]:
    """Confines the calling thread for a while, and for good the children that it starts then."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def output_of(command: Sequence[str], *, cwd: Path | None = None, n_cpus: int = 0) -> str:
    """Returns what a command prints, confined to `n_cpus` CPUs unless that is 0."""
    try:
        # It gets the last CPUs, since the first takes most interrupts.
        with confined_to(sorted(os.sched_getaffinity(0))[-n_cpus:]):
            done = subprocess.run(
                command, cwd=cwd, capture_output=True, text=True, timeout=RUN_TIMEOUT_S, check=False
            )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise BenchError(f"{shlex.join(command)}: {error}") from error
    if done.returncode != 0:
        said = (done.stdout + done.stderr).strip()
        raise BenchError(f"{shlex.join(command)} ended with status {done.returncode}:\n{said}")
    return done.stdout.strip()


def parse_figures(line: str, ops: int, keys: Sequence[str]) -> list[int]:
    """Returns the figures under `keys` in a program's line, which must be for `ops` operations."""
    if re.fullmatch(r"\w+=-?\d+( \w+=-?\d+)*", line):
        figures = {key: int(value) for key, value in (word.split("=") for word in line.split())}
        if figures.get("ops") == ops and all(key in figures for key in keys):
            return [figures[key] for key in keys]
    raise BenchError(f"expected ops={ops} with {' and '.join(keys)}, but got {line!r}")


def native_command(path: Path) -> Command:
    """Returns the command of a program that takes NAME OPS THREADS."""
    return lambda workload, ops, threads: [str(path), workload, str(ops), str(threads)]


@dataclass(frozen=True)
class Program:
    """One runtime's workloads, ready to run."""

    runtime: str
    command: Command

    def run(self, workload: str, ops: int, threads: int, keys: Sequence[str]) -> list[int]:
        """Runs a workload with a CPU for each thread, and returns the figures under `keys`."""
        line = output_of(self.command(workload, ops, threads), n_cpus=threads)
        return parse_figures(line, ops, keys)
