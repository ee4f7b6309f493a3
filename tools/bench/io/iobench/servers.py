"""Starting, watching and stopping servers."""

from __future__ import annotations

import os
import re
import shlex
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from xtcbench.program import BenchError, confined_to

LOOPBACK = "127.0.0.1"
PATIENCE_S = 30
ADDRESS = r"127\.0\.0\.1:(\d+)\s"
# Redis names its port before it has bound it.
REDIS_READY = r"(?s)port=(\d+).*Ready to accept connections"


@dataclass(frozen=True)
class Server:
    """A running server of ours."""

    pid: int
    port: int
    # What it had printed when it was ready.
    greeting: str

    def cpu_ns(self) -> int:
        """The CPU time of all its threads."""
        # Python lacks clock_getcpuclockid(), which gives this on Linux.
        return time.clock_gettime_ns(~self.pid << 3 | 2)

    def resident_bytes(self) -> int:
        """The size of its resident set, counted page by page."""
        words = Path(f"/proc/{self.pid}/smaps_rollup").read_text().split()
        return int(words[words.index("Rss:") + 1]) * 1024


def _await_ready(process: subprocess.Popen[bytes], log: Path, ready: str) -> Server:
    deadline = time.monotonic() + PATIENCE_S
    while process.poll() is None and time.monotonic() < deadline:
        said = log.read_text(errors="replace")
        if port := re.search(ready, said):
            return Server(process.pid, int(port[1]), said)
        time.sleep(0.005)
    raise BenchError("the server did not start")


@contextmanager
def serving(command: Sequence[str], scratch: Path, ready: str = ADDRESS) -> Iterator[Server]:
    """Runs a server in a new directory, and yields it once its output has its port in `ready`.

    It gets the first CPU, since output_of() gives the load the last.
    """
    with tempfile.TemporaryDirectory(dir=scratch) as directory:
        log = Path(directory) / "output"
        try:
            with log.open("wb") as output, confined_to([min(os.sched_getaffinity(0))]):
                process = subprocess.Popen(command, cwd=directory, stdout=output, stderr=output)
        except OSError as error:
            raise BenchError(f"{shlex.join(command)}: {error}") from error
        try:
            yield _await_ready(process, log, ready)
        except (BenchError, OSError) as error:
            status = process.poll()
            state = "was running" if status is None else f"ended with status {status}"
            said = log.read_text(errors="replace").strip()[-500:]
            raise BenchError(f"{error}\n{shlex.join(command)} {state}: {said}") from error
        finally:
            process.kill()
            process.wait()


def kv_command(kv: Path, fsync: str) -> list[str]:
    """Returns the command of kv on one loop."""
    return [str(kv), "--port", "0", "--dir", ".", "--loops", "1", "--fsync", fsync]


def redis_command(appendfsync: str | None) -> list[str]:
    """Returns the command of a Redis that never forks, with no log if `appendfsync` is None."""
    # Port 0 would turn TCP off. If another program takes this one first, Redis fails to start.
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port = probe.getsockname()[1]
    log = ["--appendonly", "yes", "--appendfsync", appendfsync] if appendfsync else []
    return [
        *("redis-server", "--bind", LOOPBACK, "--port", str(port), "--save", ""),
        *("--auto-aof-rewrite-percentage", "0", *log),
    ]
