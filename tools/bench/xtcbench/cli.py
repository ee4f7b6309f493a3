"""The command line."""

import argparse
import sys
from pathlib import Path

from xtcbench import catalog, install, machine, measure, report, shapes
from xtcbench.build import build
from xtcbench.catalog import LIBXTC, OPS_UNIT
from xtcbench.peers import PEERS, cache_root
from xtcbench.program import BenchError, Program, native_command
from xtcbench.results import Results

PEER_SOURCES = Path(__file__).parent.parent / "peers"
MAX_SECONDS = 60


def _parser() -> argparse.ArgumentParser:
    described = {w.name: w.operation for w in catalog.WORKLOADS} | catalog.SHAPES
    operations = "\n".join(f"  {name:<10} {operation}" for name, operation in described.items())
    parser = argparse.ArgumentParser(
        prog="bench",
        description="Compares libxtc with its peers. The method is in tools/bench/bench.py.",
        epilog=f"one operation is:\n{operations}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add(
        "--workloads",
        nargs="+",
        choices=catalog.NAMES,
        default=catalog.NAMES,
        metavar="NAME",
        help="any of %(choices)s (default: all)",
    )
    add(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=list(PEERS),
        metavar="PEER",
        help="any of %(choices)s, or no name for libxtc alone (default: all)",
    )
    add("--rounds", type=int, default=7, metavar="N", help="timed runs of each (default: 7)")
    add("--threads", type=int, nargs="+", default=[1], metavar="N", help="a table for each N")
    add("--seconds", type=float, default=0.15, help="the length of a timed run (default: 0.15)")
    add("--processes", type=int, default=10**6, metavar="N", help="for memory (default: 1000000)")
    add("--json", action="store_true", help="print every sample as JSON, in place of the tables")
    add("--install", action="store_true", help="install missing peers with micromamba or apt-get")
    # Bazel's launcher passes these.
    add("--libxtc", type=Path, required=True, help=argparse.SUPPRESS)
    add("--probes", required=True, help=argparse.SUPPRESS)
    add("--debug-build", action="store_true", help=argparse.SUPPRESS)
    return parser


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _parser()
    options = parser.parse_args(argv)
    if min(options.rounds, *options.threads) < 1:
        parser.error("--rounds and --threads must be at least 1")
    if not 0 < options.seconds <= MAX_SECONDS:
        parser.error(f"--seconds must be above 0 and at most {MAX_SECONDS}")
    if options.processes < 1 or options.processes % OPS_UNIT != 0:
        parser.error(f"--processes must be a positive multiple of {OPS_UNIT}")
    return options


def _peer_programs(options: argparse.Namespace, results: Results) -> list[Program]:
    """Builds the chosen peers, and notes in `results` their versions and those that are missing."""
    programs = []
    for peer in (peer for name, peer in PEERS.items() if name in options.peers):
        version = install.find(peer, may_install=options.install)
        if version is None:
            results.missing[peer.name] = install.advice(peer)
        else:
            results.versions[peer.name] = version
            programs.append(build(peer, version, PEER_SOURCES / peer.name, cache_root() / "bench"))
    return programs


def _run(options: argparse.Namespace) -> Results:
    mode = "a DEBUG OR SANITIZER build" if options.debug_build else "optimised"
    results = Results(machine.describe(), {LIBXTC: f"{mode}, probes={options.probes}"})
    libxtc = Program(LIBXTC, native_command(options.libxtc.resolve()))
    programs = [libxtc, *_peer_programs(options, results)]
    if timed := [workload for workload in catalog.WORKLOADS if workload.name in options.workloads]:
        for n in dict.fromkeys(options.threads):
            results.speeds += measure.speeds(programs, timed, n, options.rounds, options.seconds)
        results.switch_ns = measure.bare_switch(libxtc, options.rounds, options.seconds)
    if chosen := [name for name in catalog.SHAPES if name in options.workloads]:
        results.shapes = shapes.measure(programs, chosen, options.rounds, options.seconds)
    for footprint in catalog.FOOTPRINTS:
        if footprint.name in options.workloads:
            results.memories.append(measure.memory(programs, footprint, options.processes))
    if catalog.IDLE in options.workloads:
        results.idle = measure.idle(libxtc)
    return results


def main(argv: list[str]) -> int:
    """Runs the benchmark. A missed target or a missing peer is a result, not a failure."""
    options = _parse(argv)
    try:
        results = _run(options)
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    print(report.as_json(results) if options.json else report.as_markdown(results))
    return 0
