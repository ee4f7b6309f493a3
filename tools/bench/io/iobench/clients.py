"""Putting load on a server."""

from __future__ import annotations

import csv
import resource
import socket
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from xtcbench.program import BenchError, output_of, parse_figures

from iobench.rounds import Sample
from iobench.servers import LOOPBACK, PATIENCE_S, Server

N_KEYS = 10_000
REDIS_CONNECTIONS = 50
SPARE_DESCRIPTORS = 200
# By protocol: a request and its reply.
GREETINGS = {"raw": (b"hello", b"hello"), "resp": (b"*1\r\n$4\r\nPING\r\n", b"+PONG\r\n")}


def echoes(load: Path, protocol: str, server: Server, connections: int, ops: int) -> Sample:
    """Runs programs/load.c."""
    command = [str(word) for word in (load, protocol, server.port, server.pid, connections, ops)]
    keys = ["elapsed_ns", "cpu_ns", "p50_ns", "p99_ns"]
    return Sample(ops, *parse_figures(output_of(command, n_cpus=1), ops, keys))


def parse_redis_rate(output: str) -> float:
    """Returns the requests per second in redis-benchmark's CSV."""
    try:
        return float(list(csv.reader(output.splitlines()))[-1][1])
    except (IndexError, ValueError) as error:
        raise BenchError(f"expected a rate from redis-benchmark, but got {output!r}") from error


def redis_benchmark(server: Server, test: str, pipeline: int, ops: int) -> Sample:
    """Runs one of redis-benchmark's tests, which fails if a reply is an error."""
    # Whole pipelines, and enough to last some milliseconds, which is the unit of its clock.
    batch = REDIS_CONNECTIONS * pipeline
    ops = max(ops // batch, 20) * batch
    command = ["redis-benchmark", "-h", LOOPBACK, "-p", str(server.port), "--csv", "-t", test]
    command += ["-c", str(REDIS_CONNECTIONS), "-P", str(pipeline), "-r", str(N_KEYS)]
    start_cpu_ns = server.cpu_ns()
    rate = parse_redis_rate(output_of([*command, "-n", str(ops)], n_cpus=1))
    return Sample(ops, ops * 1e9 / rate, server.cpu_ns() - start_cpu_ns)


def _connect(server: Server) -> socket.socket:
    connection = socket.create_connection((LOOPBACK, server.port), PATIENCE_S)
    # Closing resets it, or thousands of ports would be tied up for a minute.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    return connection


def _exchange(connection: socket.socket, request: bytes, expected: bytes) -> None:
    connection.sendall(request)
    reply = b""
    while reply != expected:
        more = connection.recv(len(expected))
        reply += more
        if not more or not expected.startswith(reply):
            raise BenchError(f"expected the reply {expected[:40]!r}, but got {reply[-80:]!r}")


def fill(server: Server) -> None:
    """Sets every key that redis-benchmark will ask for."""
    command = b"*3\r\n$3\r\nSET\r\n$16\r\nkey:%012d\r\n$3\r\nxxx\r\n"
    step = 500
    with _connect(server) as connection:
        for first in range(0, N_KEYS, step):
            requests = b"".join(command % key for key in range(first, first + step))
            _exchange(connection, requests, b"+OK\r\n" * step)


def allow_connections(n: int) -> None:
    """Raises the limit on descriptors, here and for the servers that start later."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = n + SPARE_DESCRIPTORS
    if hard < needed:
        raise BenchError(f"{n} connections need {needed} descriptors, but `ulimit -Hn` is {hard}")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, needed), hard))


@contextmanager
def idling(server: Server, protocol: str, n: int) -> Iterator[None]:
    """Holds `n` connections. Each makes a request before, and another after to show it was kept."""
    with ExitStack() as stack:
        connections = []
        for _ in range(n):
            connections.append(stack.enter_context(_connect(server)))
            _exchange(connections[-1], *GREETINGS[protocol])
        yield
        for connection in connections:
            _exchange(connection, *GREETINGS[protocol])
