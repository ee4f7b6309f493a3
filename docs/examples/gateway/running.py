"""A gateway in a child process, for the tests, the drill and the benchmark."""

from __future__ import annotations

import contextlib
import http.client
import re
import ssl
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from backends import PATIENCE_S


def wait_until(condition: Callable[[], object]) -> None:
    """Raises TimeoutError if it never holds."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.01)


@dataclass
class Running:
    """A server that has logged its port."""

    process: subprocess.Popen[bytes]
    log_path: Path
    port: int = 0

    def log(self) -> str:
        """Its stderr so far."""
        return self.log_path.read_text(errors="replace")

    def connect(self, certificate: Path) -> http.client.HTTPSConnection:
        """The connection opens at its first request."""
        context = ssl.create_default_context(cafile=certificate)
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, timeout=PATIENCE_S, context=context
        )

    def n_descriptors(self) -> int:
        """How many it has open."""
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def resident_bytes(self) -> int:
        """Its memory, with its page tables."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        rollup = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text()
        return 1024 * sum(map(int, re.findall(r"(?m)^(?:Rss|VmPTE):\s*(\d+)", status + rollup)))


@contextlib.contextmanager
def running(command: list[str]) -> Iterator[Running]:
    """Starts a server, and kills it at the end if it is still there."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log) as process:
        server = Running(process, Path(log.name))
        try:
            wait_until(lambda: "listening on port" in server.log() or process.poll() is not None)
            if not (port := re.search(r"listening on port (\d+)", server.log())):
                raise RuntimeError(f"it did not start: {server.log()}")
            server.port = int(port[1])
            yield server
        finally:
            process.kill()
