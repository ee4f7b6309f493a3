"""Starts kv and talks to it. A test's arguments are --kv=PATH and other settings of that form."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Union

import junit

SETTINGS = dict(word[2:].split("=", 1) for word in sys.argv[1:] if word[:2] == "--" and "=" in word)
SANITIZED = SETTINGS.get("sanitized") == "1"
TIMEOUT_S = 50

# ThreadSanitizer would sleep for a second at each exit of a server.
os.environ["TSAN_OPTIONS"] = os.environ.get("TSAN_OPTIONS", "") + ":atexit_sleep_ms=0"

Word = Union[bytes, str, int]
# A status or an error is a str that keeps its + or -.
Reply = Union[None, int, str, bytes, list["Reply"], dict["Reply", "Reply"]]


def encode(*words: Word) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts)


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the condition never held")
        time.sleep(0.002)


class Client:
    def __init__(self, port: int, host: str = "127.0.0.1") -> None:
        self.socket = socket.create_connection((host, port), TIMEOUT_S)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")

    def close(self) -> None:
        self.input.close()
        self.socket.close()

    def send(self, data: bytes) -> None:
        self.socket.sendall(data)

    def read(self) -> Reply:
        line = self.input.readline()
        if not line.endswith(b"\r\n"):
            raise ConnectionError("the server closed the connection")
        kind, text = line[:1], line[1:-2]
        if kind == b":":
            return int(text)
        if kind == b"_":
            return None
        if kind == b"*":
            return None if int(text) < 0 else [self.read() for _ in range(int(text))]
        if kind == b"%":
            return {self.read(): self.read() for _ in range(int(text))}
        if kind in (b"$", b"="):
            return None if int(text) < 0 else self.input.read(int(text) + 2)[:-2]
        return line[:-2].decode("latin-1")

    def call(self, *words: Word) -> Reply:
        self.send(encode(*words))
        return self.read()

    def pipeline(self, *requests: tuple[Word, ...]) -> list[Reply]:
        self.send(b"".join(encode(*request) for request in requests))
        return [self.read() for _ in requests]


class Server:
    """Its stderr is a pipe, so that a limit on the size of its files does not cut messages."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env={**os.environ, **env}
        )
        self.pid = self.process.pid
        self.errors = ""
        self.collector = threading.Thread(target=self._collect)
        self.collector.start()
        assert self.process.stdout
        with self.process.stdout as output:
            self.banner = output.readline().decode()
        self.port = int(self.banner.rsplit(":", 1)[1]) if self.banner else 0

    def _collect(self) -> None:
        assert self.process.stderr
        with self.process.stderr as lines:
            for line in lines:
                self.errors += line.decode()

    def wait(self) -> int:
        status = self.process.wait(TIMEOUT_S)
        self.collector.join()
        return status

    def stop(self, signo: int = signal.SIGTERM) -> int:
        self.process.send_signal(signo)
        # ThreadSanitizer puts a handler off until its thread next calls libc, which an idle loop
        # may never do. Another signal interrupts the loop's wait.
        for _ in range(5 if SANITIZED else 0):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(2)
            self.process.send_signal(signo)
        return self.wait()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def resident_bytes(self) -> int:
        rollup = Path(f"/proc/{self.pid}/smaps_rollup").read_text()
        return int(rollup.split("Rss:")[1].split()[0]) * 1024

    def n_descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))

    def n_sockets(self) -> int:
        return sum(path.is_socket() for path in Path(f"/proc/{self.pid}/fd").iterdir())


class Case(unittest.TestCase):
    """A server that is still running when its test ends must then stop cleanly."""

    def setUp(self) -> None:
        temporary = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
        self.addCleanup(temporary.cleanup)
        self.temporary = Path(temporary.name)
        self.dir = self.temporary / "data"
        self.log = self.dir / "kv.log"
        self.program = SETTINGS["kv"]
        self.env: dict[str, str] = {}

    def launch(self, *options: str) -> Server:
        server = Server([self.program, "--port", "0", "--dir", str(self.dir), *options], self.env)
        self.addCleanup(self._finish, server)
        return server

    def start(self, *options: str) -> Server:
        server = self.launch(*options)
        if not server.port:
            self.fail(f"kv ended with {server.wait()}: {server.errors}")
        return server

    def assert_refuses_to_start(self, message: str, *options: str) -> None:
        server = self.launch(*options)
        self.assertEqual(server.banner, "")
        self.assertEqual(server.wait(), 1, server.errors)
        self.assertIn(message, server.errors)

    def connect(self, server: Server) -> Client:
        client = Client(server.port)
        self.addCleanup(client.close)
        return client

    def _finish(self, server: Server) -> None:
        try:
            if server.process.returncode is None:
                self.assertEqual(server.stop(), 0, server.errors)
            self.assertNotIn("Sanitizer", server.errors)
        finally:
            with contextlib.suppress(ProcessLookupError):
                server.process.kill()


def main() -> None:
    junit.run([word for word in sys.argv[1:] if not word.startswith("--")])
