"""Usage: why_cost.py OBSERVE XTC

What `xtc why` takes on a million processes, and how long it holds a loop that spawns. Spells with
and without it alternate, on one run of the program.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

PROCESSES = 1_000_000
PAIRS = 5


def longest_pause_ms(program: subprocess.Popen[str]) -> float:
    """Since the last call."""
    assert program.stdin is not None and program.stdout is not None
    print(file=program.stdin, flush=True)
    return int(program.stdout.readline()) / 1e6


def run_why(xtc: str, pid: int) -> tuple[float, float]:
    """Returns its seconds in all, and its peak memory in MB."""
    start = time.monotonic()
    with subprocess.Popen([xtc, "why", "--json", str(pid)], stdout=subprocess.PIPE) as why:
        assert why.stdout is not None
        json.load(why.stdout)
        _, _, usage = os.wait4(why.pid, 0)
    return time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6


def main() -> None:
    observe, xtc = sys.argv[1:]
    rows: list[tuple[float, ...]] = []
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:
        os.environ.update(XTC_ADMIN="1", XTC_ADMIN_DIR=sockets)
        pipe = subprocess.PIPE
        command = [observe, "spawn", str(PROCESSES)]
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as program:
            for _ in range(PAIRS):
                longest_pause_ms(program)
                seconds, megabytes = run_why(xtc, program.pid)
                watched_ms = longest_pause_ms(program)
                time.sleep(seconds)
                rows.append((seconds, megabytes, watched_ms, longest_pause_ms(program)))
    seconds, megabytes, watched_ms, alone_ms = map(statistics.median, zip(*rows, strict=True))
    print(f"xtc why takes {seconds:.2f} s, of which it looks for 1 s, and {megabytes:.0f} MB")
    print(f"the loop's longest pause is {watched_ms:.2f} ms meanwhile, and else {alone_ms:.2f} ms")


if __name__ == "__main__":
    main()
