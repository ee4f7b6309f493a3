"""The command line."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from pathlib import Path

from xtcbench import install, machine
from xtcbench.build import build
from xtcbench.catalog import LIBXTC
from xtcbench.peers import EXECUTABLE, Peer, Tool, cache_root
from xtcbench.program import BenchError

from iobench import report, workloads
from iobench.peers import GO, LIBURING, LIBUV, PEERS, REDIS
from iobench.results import Results
from iobench.servers import kv_command, serving

SOURCES = Path(__file__).parent.parent / "programs"
WORKLOADS = ("kv", "echo", "reads", "idle")
MAX_SECONDS = 10


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="io",
        description="Compares libxtc's I/O with peers. The method is in tools/bench/io/main.py.",
    )
    add = parser.add_argument
    any_of = "any of %(choices)s (default: all)"
    add("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help=any_of)
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), metavar="PEER", help=any_of)
    add("--backend", choices=("uring", "epoll", "poll"), help="sets XTC_IO_BACKEND")
    add("--rounds", type=int, default=21, metavar="N", help="timed runs of each (default: 21)")
    add("--seconds", type=float, default=0.1, help="the length of a timed run (default: 0.1)")
    add("--connections", type=int, default=10_000, metavar="N", help="for idle (default: 10000)")
    add("--dir", type=Path, default=Path("/var/tmp"), help="on the disk to use (default: /var/tmp)")
    add("--json", action="store_true", help="print every sample as JSON, in place of the tables")
    add("--install", action="store_true", help="install missing peers with micromamba or apt-get")
    # Bazel's launcher passes these.
    for program in ("--bare", "--canned", "--echo", "--kv", "--load", "--reads"):
        add(program, type=os.path.abspath, required=True, help=argparse.SUPPRESS)
    add("--probes", required=True, help=argparse.SUPPRESS)
    add("--debug-build", action="store_true", help=argparse.SUPPRESS)
    return parser


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args(argv)
    if min(options.rounds, options.connections) < 1:
        parser.error("--rounds and --connections must be at least 1")
    if not 0 < options.seconds <= MAX_SECONDS:
        parser.error(f"--seconds must be above 0 and at most {MAX_SECONDS}")
    # The launcher has left the directory that the user was in.
    options.dir = Path(os.environ.get("BUILD_WORKING_DIRECTORY", Path.cwd())) / options.dir
    if not options.dir.is_dir():
        parser.error(f"--dir: {options.dir} is not a directory")
    return options


def _find(peer: Tool, options: argparse.Namespace, results: Results) -> str | None:
    """Returns a peer's version if it was chosen and is there, and notes that in `results`."""
    if peer.name not in options.peers:
        return None
    version = install.find(peer, may_install=options.install)
    results.notes[peer.title] = version or f"**not run**; {install.advice(peer)}"
    return version


def _built(peers: list[Peer], options: argparse.Namespace, results: Results) -> dict[str, Path]:
    """Builds those of `peers` that can run, and returns their programs by title."""
    cache = cache_root() / "bench-io"
    programs = {}
    for peer in peers:
        if version := _find(peer, options, results):
            build(peer, version, SOURCES, cache)
            programs[peer.title] = cache / peer.name / EXECUTABLE
    return programs


def _describe_libxtc(options: argparse.Namespace, scratch: Path) -> str:
    mode = "a DEBUG OR SANITIZER build" if options.debug_build else "optimised"
    with serving([options.echo], scratch) as server:
        return f"{mode}, probes={options.probes}, {server.greeting.split()[-1]}"


def _run(options: argparse.Namespace, scratch: Path) -> Results:
    results = Results({"Machine": machine.describe(), LIBXTC: _describe_libxtc(options, scratch)})
    if len(os.sched_getaffinity(0)) == 1:
        results.notes["Warning"] = "each server shared its CPU with the load"
    setting = workloads.Setting(scratch, options.load, options.rounds, options.seconds)
    if "kv" in options.workloads:
        if _find(REDIS, options, results):
            results.comparisons += workloads.kv(setting, options.kv, options.canned)
        else:
            results.notes["kv"] = "**not run**; its load comes from the peer redis"
    if "echo" in options.workloads:
        peers = _built([LIBUV, GO], options, results)
        programs = {LIBXTC: options.echo, workloads.BARE: options.bare, **peers}
        results.comparisons.append(workloads.echo(setting, programs))
    if "reads" in options.workloads:
        programs = {LIBXTC: options.reads, **_built([LIBURING], options, results)}
        modes = workloads.READS_MODES
        results.comparisons += workloads.reads(setting, programs, modes, workloads.FILE_BLOCKS)
    if "idle" in options.workloads:
        results.crowds = [
            workloads.idle(setting, "echo", [options.echo], "raw", options.connections),
            workloads.idle(
                setting, "kv", kv_command(options.kv, "no"), "resp", options.connections
            ),
        ]
    return results


def main(argv: list[str]) -> int:
    """Runs the benchmark. A missed target or a missing peer is a result, not a failure."""
    options = _parse(argv)
    if options.backend:
        os.environ["XTC_IO_BACKEND"] = options.backend
    try:
        with tempfile.TemporaryDirectory(prefix="xtc-bench-", dir=options.dir) as scratch:
            results = _run(options, Path(scratch))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    print(report.as_json(results) if options.json else report.as_markdown(results))
    return 0
