"""Usage: bazel run //tools/bench/observe:history_cost

What an open admin socket, with its history and spans, costs kv and the gateway. Servers with and
without it take the load in turn, and are started afresh several times.
"""

from __future__ import annotations

import contextlib
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

sys.path.append("docs/examples/gateway")
from demo import staged
from running import running

STARTS = 12
PAIRS = 5  # for each start
IDLE_S = 5

# Each yields a server's pid and port. A load takes the port, and returns its count and its rate.
Start = Callable[[], contextlib.AbstractContextManager[tuple[int, int]]]
Load = Callable[[int], tuple[int, float]]


def sum_over_threads(pid: int, file: str, pattern: str) -> int:
    texts = (path.read_text() for path in Path(f"/proc/{pid}/task").glob(f"*/{file}"))
    return sum(int(number) for text in texts for number in re.findall(pattern, text))


def cpu_ns(pid: int) -> int:
    return sum_over_threads(pid, "schedstat", r"^\d+")


def wake_rate(pid: int) -> float:
    pattern = r"(?m)^voluntary_ctxt_switches:\s*(\d+)"
    before = sum_over_threads(pid, "status", pattern)
    time.sleep(IDLE_S)
    return (sum_over_threads(pid, "status", pattern) - before) / IDLE_S


@contextlib.contextmanager
def pair_of(start: Start) -> Iterator[list[tuple[int, int]]]:
    """A server without the socket, and one with it."""
    with contextlib.ExitStack() as stack:
        servers = []
        for setting in "01":
            os.environ["XTC_ADMIN"] = setting
            servers.append(stack.enter_context(start()))
        yield servers


def spell(server: tuple[int, int], load: Load) -> tuple[float, float]:
    """Returns the requests a second, and the server's CPU time for each."""
    before_ns = cpu_ns(server[0])
    count, rate = load(server[1])
    return rate, (cpu_ns(server[0]) - before_ns) / count


def compare(name: str, start: Start, load: Load) -> None:
    rates, costs = [], []
    for _ in range(STARTS):
        with pair_of(start) as servers:
            for turn in range(PAIRS + 1):
                order = 1 if turn % 2 else -1
                without, with_it = [spell(server, load) for server in servers[::order]][::order]
                if turn != 0:  # the first warms them up
                    rates.append(100 * (with_it[0] / without[0] - 1))
                    costs.append(100 * (with_it[1] / without[1] - 1))
    for what, values in (("throughput", rates), ("CPU time a request", costs)):
        low, middle, high = statistics.quantiles(values)
        print(f"{name}: {what} {middle:+.1f}% (quartiles {low:+.1f}% and {high:+.1f}%)", flush=True)


def load_kv(port: int) -> tuple[int, float]:
    count = 40_000
    command = ["redis-benchmark", "-h", "127.0.0.1", "-p", str(port), "--csv", "-t", "get"]
    output = subprocess.check_output([*command, "-n", str(count)], text=True)
    return count, float(output.splitlines()[-1].split(",")[1].strip('"'))


def load_gateway(port: int) -> tuple[int, float]:
    command = ["wrk", "-t1", "-c16", "-d1s", f"https://127.0.0.1:{port}/users/1"]
    output = subprocess.check_output(command, text=True)
    (count,), (rate,) = (
        re.findall(r"(\d+) requests in", output),
        re.findall(r"/sec:\s*([\d.]+)\n", output),
    )
    if "Non-2xx" in output:
        raise RuntimeError(f"some requests failed:\n{output}")
    return int(count), float(rate)


def main(kv: str, gateway: str) -> None:
    @contextlib.contextmanager
    def start_kv() -> Iterator[tuple[int, int]]:
        with tempfile.TemporaryDirectory() as folder:
            command = [kv, "--port", "0", "--dir", folder, "--loops", "1"]
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
                assert server.stdout is not None
                try:
                    yield server.pid, int(server.stdout.readline().rsplit(":", 1)[1])
                finally:
                    server.kill()

    with tempfile.TemporaryDirectory(dir="/tmp") as sockets, staged() as stage:

        @contextlib.contextmanager
        def start_gateway() -> Iterator[tuple[int, int]]:
            with running([gateway, *stage.options(), "--port", "0"]) as server:
                yield server.process.pid, server.port

        os.environ["XTC_ADMIN_DIR"] = sockets
        with pair_of(start_gateway) as servers:
            time.sleep(1)
            without, with_it = (wake_rate(pid) for pid, _ in servers)
        print(f"an idle gateway wakes {with_it:.1f} times a second, and else {without:.1f}")
        compare("kv", start_kv, load_kv)
        compare("gateway", start_gateway, load_gateway)


if __name__ == "__main__":
    main(*sys.argv[1:])
