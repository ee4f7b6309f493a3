"""What `xtc top` costs a busy program that has 100,000 processes, and how long its first
refresh takes.

Usage: top_cost.py OBSERVE XTC. Spells with and without it alternate, on one run of the program.
"""

from __future__ import annotations

import os
import pty
import re
import select
import statistics
import subprocess
import sys
import tempfile
import termios
import time

PROCESSES = 100_000
PAIRS = 15
SPELL_SECONDS = 3.0


def progress(program: subprocess.Popen[str]) -> tuple[int, int]:
    """Returns the program's round trips so far, and its clock."""
    assert program.stdin is not None and program.stdout is not None
    print(file=program.stdin, flush=True)
    trips, now_ns = program.stdout.readline().split()
    return int(trips), int(now_ns)


def epoch(program: subprocess.Popen[str], terminal: int | None) -> tuple[float, bytes]:
    """Returns the program's rate over a epoch, and what was drawn on the terminal meanwhile."""
    drawn = b""
    trips, start_ns = progress(program)
    end = time.monotonic() + SPELL_SECONDS
    while (left := end - time.monotonic()) > 0:
        if select.select([] if terminal is None else [terminal], [], [], left)[0]:
            assert terminal is not None
            drawn += os.read(terminal, 1 << 16)
    more_trips, end_ns = progress(program)
    return (more_trips - trips) / (end_ns - start_ns), drawn


def main() -> None:
    observe, xtc = sys.argv[1:]
    ratios: list[float] = []
    refreshes: list[int] = []
    terminal, its_side = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 160))
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        env = os.environ | {"XTC_ADMIN": "1", "XTC_ADMIN_DIR": sockets, "TERM": "xterm"}
        pipe = subprocess.PIPE
        command = [observe, "serve", str(PROCESSES)]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, text=True) as program:
            for _ in range(PAIRS):
                alone, _ = epoch(program, None)
                command = [xtc, "top", str(program.pid)]
                with subprocess.Popen(command, stdin=its_side, stdout=its_side, env=env) as top:
                    watched, drawn = epoch(program, terminal)
                    top.terminate()
                ratios.append(alone / watched)
                refreshes += map(int, re.findall(rb"took (\d+) ms", drawn))
    print(f"xtc top costs the program {100 * (statistics.median(ratios) - 1):+.1f}%")
    print(
        f"the first refresh takes {statistics.median(refreshes)} ms, and at most {max(refreshes)}"
    )


if __name__ == "__main__":
    main()
