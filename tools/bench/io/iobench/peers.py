"""How each peer is found and built."""

from __future__ import annotations

import re
import shutil
from pathlib import Path

from xtcbench.peers import EXECUTABLE, Go, Peer, Tool
from xtcbench.program import BenchError, output_of


class Redis(Tool):
    """The server, and the load for it and for kv."""

    name = "redis"
    title = "Redis"
    debian_packages = ("redis-server", "redis-tools")

    def version(self) -> str | None:
        if not shutil.which("redis-server") or not shutil.which("redis-benchmark"):
            return None
        said = output_of(["redis-server", "--version"])
        number = re.search(r"v=(\S+)", said)
        return number[1] if number else said


class CLibrary(Peer):
    """A C library that pkg-config knows by the peer's name."""

    def __init__(self, name: str, debian_package: str, *sources: str) -> None:
        self.name = self.title = name
        self.debian_packages = (debian_package, "pkg-config", "gcc")
        self._sources = sources

    def version(self) -> str | None:
        try:
            library = output_of(["pkg-config", "--modversion", self.name])
            return f"{library} (gcc {output_of(['gcc', '-dumpfullversion'])})"
        except BenchError:
            return None

    def build_command(self, sources: Path) -> list[str]:
        flags = output_of(["pkg-config", "--cflags", "--libs", self.name]).split()
        return ["gcc", "-std=c11", "-D_GNU_SOURCE", "-O2", "-o", EXECUTABLE, *self._sources, *flags]


REDIS = Redis()
LIBUV = CLibrary("libuv", "libuv1-dev", "echo_libuv.c")
LIBURING = CLibrary("liburing", "liburing-dev", "reads.c", "reads_liburing.c")
GO = Go()

PEERS: dict[str, Tool] = {peer.name: peer for peer in (REDIS, LIBUV, GO, LIBURING)}
