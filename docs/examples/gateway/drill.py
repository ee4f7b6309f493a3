"""Stops, freezes and restarts each of the gateway's back ends, under load.

It fails if a request outlasts its deadline, a loop is held, the gateway does not recover by itself,
or descriptors or memory are left over.
"""

from __future__ import annotations

import argparse
import http.client
import json
import os
import re
import signal
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

from backends import Server
from demo import Stage, staged
from running import Running, running, wait_until

DEADLINE_MS = 200
LATE_MS = 100  # what a busy machine may add to a deadline
CLIENTS = 16
PAUSE_S = 0.005
PHASE_S = 1.5
POOLED_DESCRIPTORS = 8 + 8 + 3 * CLIENTS  # libcurl keeps a socket pair with each connection
GROWTH_MAX = 4 << 20


class Load:
    """Clients that each keep a connection, and check that every answer is their own."""

    def __init__(self, connect: Callable[[], http.client.HTTPSConnection]) -> None:
        self.statuses: list[int] = []
        self.faults: list[str] = []
        self._is_over = threading.Event()
        self._threads = [
            threading.Thread(target=self._ask, args=(connect(), user), daemon=True)
            for user in range(1, CLIENTS + 1)
        ]
        for thread in self._threads:
            thread.start()

    def _ask(self, client: http.client.HTTPSConnection, user: int) -> None:
        try:
            while not self._is_over.wait(PAUSE_S):
                client.request("GET", f"/users/{user}")
                response = client.getresponse()
                answer = json.load(response)
                if response.status == 200 and answer["name"] != f"user {user}":
                    self.faults.append(f"user {user} got {answer}")
                self.statuses.append(response.status)
        except (OSError, http.client.HTTPException) as error:
            self.faults.append(f"a client lost its connection: {error}")
        client.close()

    def sample(self) -> Counter[int]:
        """The statuses of a phase, without those of requests that began before it."""
        time.sleep(2 * DEADLINE_MS / 1000)
        start = len(self.statuses)
        time.sleep(PHASE_S)
        return Counter(self.statuses[start:])

    def await_health(self) -> float:
        """Returns the seconds until many requests in a row have succeeded."""
        start, since = time.monotonic(), len(self.statuses)
        wait_until(lambda: self.statuses[since:][-4 * CLIENTS :] == [200] * 4 * CLIENTS)
        return time.monotonic() - start

    def stop(self) -> None:
        self._is_over.set()
        for thread in self._threads:
            thread.join()


def _upset(server: Server, load: Load) -> Iterator[str]:
    """Yields what went wrong."""
    for state, status, cause, cure in (
        ("stopped", 502, server.stop, server.start),
        (
            "frozen",
            504,
            lambda: server.signal_all(signal.SIGSTOP),
            lambda: server.signal_all(signal.SIGCONT),
        ),
    ):
        cause()
        statuses = load.sample()
        cure()
        print(f"{server.name} {state}: {dict(statuses)}; well {load.await_health():.2f} s after")
        if statuses[200] or not statuses[status]:
            yield f"with {server.name} {state}, the statuses were {dict(statuses)}"


def _round(stage: Stage, gateway: Running) -> Iterator[str]:
    load = Load(lambda: gateway.connect(stage.certificate))
    load.await_health()
    for server in (stage.postgres, stage.redis, stage.nginx):
        yield from _upset(server, load)
    load.stop()
    yield from load.faults


def _drill(stage: Stage, gateway: Running, rounds: int) -> Iterator[str]:
    at_start = gateway.n_descriptors()
    resident = []
    for _ in range(rounds):
        yield from _round(stage, gateway)
        time.sleep(1)
        resident.append(gateway.resident_bytes())
        print(f"{gateway.n_descriptors()} descriptors, {resident[-1] >> 10} KiB resident")
    if gateway.n_descriptors() > at_start + POOLED_DESCRIPTORS + 8:
        yield f"it has {gateway.n_descriptors()} descriptors, and began with {at_start}"
    if resident[-1] - resident[0] > GROWTH_MAX:
        yield "its memory has grown"
    gateway.process.terminate()
    if gateway.process.wait() != 0:
        yield f"it ended badly: {gateway.log()[-4000:]}"
    times_us = [int(us) for us in re.findall(r": \d+ in (\d+) us", gateway.log())]
    print(f"{len(times_us)} requests; the slowest took {max(times_us) / 1000:.1f} ms")
    if max(times_us) > (DEADLINE_MS + LATE_MS) * 1000:
        yield f"a request outlasted its deadline of {DEADLINE_MS} ms"
    yield from (line for line in gateway.log().splitlines() if "is hogging" in line)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gateway")
    parser.add_argument("--hog-ms", default="10", help="for how long a loop may be held")
    parser.add_argument("--rounds", type=int, default=2)
    arguments = parser.parse_args()
    with staged() as stage:
        command = [arguments.gateway, *stage.options(), "--port=0", "--loops=2"]
        command += [f"--deadline-ms={DEADLINE_MS}", f"--hog-ms={arguments.hog_ms}"]
        with running(command) as gateway:
            # A loop that only waits for a CPU would count as held, so the others give way.
            os.nice(19)
            for server in (stage.postgres, stage.redis, stage.nginx):
                server.stop()
                server.start()
            faults = list(_drill(stage, gateway, arguments.rounds))
    print("\n".join(faults) or "no faults")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
