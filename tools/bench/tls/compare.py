"""TLS: the gateway beside nginx and Go, streams beside plain OpenSSL, and an idle connection."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TypeVar

from backends import MissingProgramError, Nginx, find_program
from xtcbench import install, machine
from xtcbench.build import build
from xtcbench.measure import rotated
from xtcbench.peers import EXECUTABLE, Go, cache_root
from xtcbench.program import BenchError, output_of

sys.path.append("docs/examples/gateway")
from running import running

T = TypeVar("T")

CONNECTIONS = 64
IDLE_CONNECTIONS = 2000
BULK_BYTES = 512 << 20


def _interleave(runs: Mapping[str, Callable[[], T]], rounds: int) -> dict[str, list[T]]:
    samples: dict[str, list[T]] = {name: [] for name in runs}
    for turn in range(rounds):
        for name in rotated(list(runs), turn):
            samples[name].append(runs[name]())
    return samples


def _ratio(ours: list[float], theirs: list[float]) -> str:
    ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


@contextlib.contextmanager
def _on_cpu(index: int) -> Iterator[None]:
    """Programs that are started meanwhile stay on that one of the usable CPUs."""
    usable = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {sorted(usable)[index]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, usable)


def _cpu_ns(pid: int) -> int:
    stats = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in stats)


def _wrk(pid: int, port: int, seconds: int) -> tuple[float, float]:
    """Returns the requests a second, and the server's CPU time for each in µs."""
    before = _cpu_ns(pid)
    command = [find_program("wrk", "wrk"), "-t1", f"-c{CONNECTIONS}", f"-d{seconds}"]
    with _on_cpu(-1):
        said = output_of([*command, f"https://127.0.0.1:{port}/"])
    figures = re.search(r"(?s)(\d+) requests in.*Requests/sec:\s*(\S+)", said)
    if not figures or "Socket errors" in said or "Non-2xx" in said:
        raise BenchError(f"wrk had failures: {said}")
    return float(figures[2]), (_cpu_ns(pid) - before) / int(figures[1]) / 1000


def _gateway(program: str, certificate: Path) -> list[str]:
    return [program, f"--cert={certificate}", "--upstream=unused", "--port=0", "--loops=1"]


def _requests(arguments: argparse.Namespace, nginx: Nginx) -> None:
    assert nginx.process
    servers = {"nginx": (nginx.process.pid, nginx.tls_port)}
    commands = {"libxtc": _gateway(arguments.gateway, nginx.certificate)}
    if version := install.find(Go(), may_install=arguments.install):
        build(Go(), version, Path("tools/bench/tls/go"), cache_root() / "bench-tls")
        program = cache_root() / "bench-tls/go" / EXECUTABLE
        commands[f"Go {version}"] = [str(program), str(nginx.certificate)]
    with contextlib.ExitStack() as stack:
        for name, command in commands.items():
            with _on_cpu(0):
                server = stack.enter_context(running(command))
            servers[name] = (server.process.pid, server.port)
        runs = {name: partial(_wrk, *place, arguments.seconds) for name, place in servers.items()}
        samples = _interleave(runs, arguments.rounds)
    print(f"\n{CONNECTIONS} kept-alive connections; the server has one CPU, and wrk another")
    for name, each in samples.items():
        rates, cpu_us = [rate for rate, _ in each], [us for _, us in each]
        ours = _ratio([rate for rate, _ in samples["libxtc"]], rates)
        print(f"  {name:10} {statistics.median(rates):8,.0f} a second", end="")
        print(f"  {statistics.median(cpu_us):5.1f} µs of CPU each  libxtc's rate: {ours}")


def _bulk(arguments: argparse.Namespace, nginx: Nginx) -> None:
    def rate(kind: str, size: int) -> float:
        command = [arguments.bulk, kind, str(nginx.certificate), str(size), str(BULK_BYTES)]
        return BULK_BYTES * 1000 / int(output_of(command))

    print("\nBulk data from one thread to another, in MB a second")
    for size in (16 << 10, 256 << 10):
        runs = {kind: partial(rate, kind, size) for kind in ("libxtc", "openssl")}
        ours, theirs = _interleave(runs, arguments.rounds).values()
        print(f"  writes of {size >> 10:3} KiB: libxtc {statistics.median(ours):,.0f}", end="")
        print(f", blocking OpenSSL {statistics.median(theirs):,.0f}: {_ratio(ours, theirs)}")


def _idle(arguments: argparse.Namespace, nginx: Nginx) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    command = [*_gateway(arguments.gateway, nginx.certificate), "--idle-ms=600000"]
    with running(command) as server, contextlib.ExitStack() as stack:
        resident = []
        for count in (100, IDLE_CONNECTIONS):
            for _ in range(count):
                client = stack.enter_context(contextlib.closing(server.connect(nginx.certificate)))
                client.request("GET", "/")
                client.getresponse().read()
            time.sleep(1.5)  # a handler gives up its deep pages of stack after an idle second
            resident.append(server.resident_bytes())
    each = (resident[1] - resident[0]) / IDLE_CONNECTIONS
    print(f"\nAn idle connection to the gateway, after a request: {each:,.0f} bytes")


def main() -> None:
    parts = {"requests": _requests, "bulk": _bulk, "idle": _idle}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateway", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--bulk", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--seconds", type=int, default=2, help="of each run of wrk")
    parser.add_argument("--install", action="store_true", help="install Go if it is missing")
    arguments = parser.parse_args()
    print(machine.describe())
    with contextlib.ExitStack() as stack:
        with _on_cpu(0):
            nginx = stack.enter_context(Nginx())
        for name, part in parts.items():
            if arguments.only in (None, name):
                part(arguments, nginx)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, MissingProgramError) as error:
        sys.exit(f"bench: {error}")
