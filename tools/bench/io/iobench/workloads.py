"""The workloads, and their targets."""

from __future__ import annotations

import os
import struct
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from xtcbench.measure import progress
from xtcbench.program import output_of, parse_figures

from iobench import clients
from iobench.peers import GO, LIBURING, LIBUV
from iobench.results import Comparison, Crowd
from iobench.rounds import Run, Sample, interleave
from iobench.servers import REDIS_READY, kv_command, redis_command, serving

ECHO_CONNECTIONS = 128
BARE = "libxtc, bare descriptors"
ECHO_TARGETS = {BARE: 0.97, LIBUV.title: 1.0, GO.title: 1.1}

BLOCK_BYTES = 4096
FILE_BLOCKS = 32_768
READS_MODES = {"page cache": "cached", "O_DIRECT": "direct"}
READS_TARGETS = {LIBURING.title: 0.85}


@dataclass(frozen=True)
class KvCase:
    """One of redis-benchmark's tests."""

    name: str
    test: str
    pipeline: int
    fsync: str
    target: float


KV_CASES = (
    KvCase("GET", "get", 1, "no", 1.0),
    KvCase("SET", "set", 1, "no", 1.0),
    KvCase("GET -P 16", "get", 16, "no", 1.3),
    KvCase("SET -P 16", "set", 16, "no", 1.3),
    KvCase("SET, synced", "set", 1, "always", 1.0),
)

# By kv's --fsync: each Redis that runs beside it, with its appendfsync. The first is the target's.
REDISES: dict[str, dict[str, str | None]] = {
    "no": {"Redis": None, "Redis, appendfsync no": "no"},
    "always": {"Redis, appendfsync always": "always"},
}


@dataclass(frozen=True)
class Setting:
    """What the workloads have in common."""

    scratch: Path
    load: Path
    rounds: int
    seconds: float

    def time(self, runs: Mapping[str, Run]) -> dict[str, list[Sample]]:
        """Times the programs in interleaved rounds."""
        return interleave(runs, self.rounds, self.seconds)


def kv(setting: Setting, program: Path, canned: Path) -> Iterator[Comparison]:
    """Compares kv with Redis. Each case has new servers, so none pays for another's log."""
    for case in KV_CASES:
        progress(f"kv, {case.name}")
        redises = REDISES[case.fsync]
        with ExitStack() as stack:
            start = stack.enter_context
            servers = {"kv": start(serving(kv_command(program, case.fsync), setting.scratch))}
            for name, policy in redises.items():
                servers[name] = start(serving(redis_command(policy), setting.scratch, REDIS_READY))
            runs: dict[str, Run] = {}
            for name, server in servers.items():
                clients.fill(server)
                runs[name] = partial(clients.redis_benchmark, server, case.test, case.pipeline)
            if case.pipeline > 1:
                server = start(serving([str(canned), case.test], setting.scratch))
                runs["canned replies"] = partial(
                    clients.redis_benchmark, server, case.test, case.pipeline
                )
            samples = setting.time(runs)
        yield Comparison("kv", case.name, samples, {next(iter(redises)): case.target})


def echo(setting: Setting, programs: Mapping[str, Path]) -> Comparison:
    """Compares echo servers, of which libxtc's is the first."""
    progress("echo")
    with ExitStack() as stack:
        runs: dict[str, Run] = {}
        for name, program in programs.items():
            server = stack.enter_context(serving([str(program)], setting.scratch))
            runs[name] = partial(clients.echoes, setting.load, "raw", server, ECHO_CONNECTIONS)
        return Comparison(
            "echo", f"{ECHO_CONNECTIONS} connections", setting.time(runs), ECHO_TARGETS
        )


def read_blocks(program: Path, file: str, mode: str, ops: int) -> Sample:
    """Runs a program that is built on programs/reads.c."""
    line = output_of([str(program), file, mode, str(ops)], n_cpus=1)
    return Sample(ops, *parse_figures(line, ops, ["elapsed_ns", "cpu_ns"]))


def reads(
    setting: Setting, programs: Mapping[str, Path], modes: Mapping[str, str], n_blocks: int
) -> Iterator[Comparison]:
    """Compares readers of a file, of which libxtc's is the first. `modes` is by case."""
    with tempfile.NamedTemporaryFile(dir=setting.scratch) as file:
        for number in range(n_blocks):
            file.write(struct.pack("=q", number).ljust(BLOCK_BYTES, b"x"))
        file.flush()
        os.fsync(file.fileno())
        for case, mode in modes.items():
            progress(f"reads, {case}")
            runs = {name: partial(read_blocks, p, file.name, mode) for name, p in programs.items()}
            yield Comparison("reads", case, setting.time(runs), READS_TARGETS)


def idle(setting: Setting, name: str, command: list[str], protocol: str, n: int) -> Crowd:
    """Compares a server that has `n` idle connections with a copy that has none."""
    progress(f"idle, {name}")
    clients.allow_connections(n)
    with serving(command, setting.scratch) as alone, serving(command, setting.scratch) as crowded:
        runs = {
            "alone": partial(clients.echoes, setting.load, protocol, alone, 1),
            "crowded": partial(clients.echoes, setting.load, protocol, crowded, 1),
        }
        bytes_before = crowded.resident_bytes()
        with clients.idling(crowded, protocol, n):
            bytes_each = (crowded.resident_bytes() - bytes_before) / n
            samples = setting.time(runs)
    alone_ns, crowded_ns = ([s.p50_ns for s in samples[key] if s.p50_ns] for key in runs)
    return Crowd(name, n, bytes_each, alone_ns, crowded_ns)
