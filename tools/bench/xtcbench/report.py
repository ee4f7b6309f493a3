"""Writing the results as Markdown or JSON."""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from xtcbench import catalog
from xtcbench.catalog import IDLE_TARGET_CPU_US, IDLE_THREADS, LIBXTC, MEAN_OF, MEAN_TARGET
from xtcbench.peers import PEERS
from xtcbench.results import ONE_LOOP, PEER, STYLES, Bytes, Idle, Memory, Results, Shape, Speed

ABSENT = "-"
VERDICTS = {True: "yes", False: "NO", None: ABSENT}


def _title(runtime: str) -> str:
    return runtime if runtime == LIBXTC else PEERS[runtime].title


def table(rows: Sequence[Sequence[str]]) -> str:
    """Lays out a header and its rows, with every column but the first aligned right."""
    widths = [max(3, *map(len, column)) for column in zip(*rows)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def line(row: Sequence[str]) -> str:
        cells = [row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(line, [rows[0], rule, *rows[1:]]))


def times(ratio: float | None) -> str:
    """Writes a ratio."""
    return ABSENT if ratio is None else f"{ratio:.2f}x"


def _baseline(speed: Speed) -> str:
    if speed.workload.own_baseline:
        baseline_ns = statistics.median(speed.own_baseline_samples)
        return f"{speed.workload.own_baseline}, {baseline_ns:,.1f}"
    return _title(speed.fastest_peer) if speed.fastest_peer else ABSENT


def _in_switches(speed: Speed, switch_ns: float | None) -> str:
    if switch_ns is None or not speed.workload.per_op:
        return ABSENT
    return f"{speed.medians[LIBXTC] / switch_ns:,.1f}"


def _speed_section(speeds: Sequence[Speed], switch_ns: float | None) -> str:
    first = speeds[0]
    runtimes = list(dict.fromkeys(runtime for speed in speeds for runtime in speed.samples))
    rows = [["workload", *map(_title, runtimes), "against", "ratio", "target", "met", "switches"]]
    rows += [
        [
            speed.workload.name,
            *(f"{speed.medians[r]:,.1f}" if r in speed.samples else ABSENT for r in runtimes),
            _baseline(speed),
            times(speed.ratio),
            times(speed.target),
            VERDICTS[speed.met],
            _in_switches(speed, switch_ns),
        ]
        for speed in speeds
    ]
    threads = "one thread" if first.threads == 1 else f"{first.threads} threads"
    rounds = len(first.samples[LIBXTC])
    return f"Nanoseconds per operation on {threads}, median of {rounds}:\n\n{table(rows)}"


def _worst(ratios: Sequence[float], target: float) -> list[str]:
    return [times(max(ratios)), VERDICTS[max(ratios) <= target]] if ratios else [ABSENT, ABSENT]


def _shape_section(shapes: Sequence[Shape]) -> str:
    columns = [*STYLES, ONE_LOOP, PEER]
    titles = [*STYLES, ONE_LOOP, _title(PEER)]
    rows = [["shape", "work, us", *titles, f"worst over {_title(PEER)}", "met", "over one", "met"]]
    for shape in shapes:
        computes = shape.work_ns >= catalog.SCALING_WORK_NS
        rows.append(
            [
                shape.name,
                f"{shape.work_ns / 1000:g}",
                *(f"{shape.medians[c]:,.0f}" if c in shape.samples else ABSENT for c in columns),
                *_worst(shape.ratios(PEER), catalog.SHAPE_TARGET),
                *_worst(shape.ratios(ONE_LOOP) if computes else [], catalog.SCALING_TARGET),
            ]
        )
    rounds = len(shapes[0].samples[ONE_LOOP])
    return f"Nanoseconds per item on two threads, median of {rounds}:\n\n{table(rows)}"


def _derived(results: Results) -> list[str]:
    lines = []
    if results.switch_ns is not None:
        lines.append(f"- A bare switch takes {results.switch_ns:.1f} ns")
    if (mean := results.mean_ratio) is not None:
        verdict = f"target {times(MEAN_TARGET)}, met: {VERDICTS[mean <= MEAN_TARGET]}"
        lines.append(f"- Geometric mean of {', '.join(MEAN_OF)}: {times(mean)}; {verdict}")
    if (mean := results.mean_shape_ratio) is not None:
        target = catalog.SHAPE_MEAN_TARGET
        verdict = f"target {times(target)}, met: {VERDICTS[mean <= target]}"
        lines.append(
            f"- Geometric mean of the shapes over {_title(PEER)}: {times(mean)}; {verdict}"
        )
    for workload, ratio in results.speed_ups:
        least = workload.speed_up or 0
        verdict = f"target {times(least)}, met: {VERDICTS[ratio >= least]}"
        lines.append(f"- {workload.name} is {times(ratio)} as fast on two threads; {verdict}")
    return lines


def _bytes(each: Bytes | None) -> str:
    return ABSENT if each is None else f"{each.resident:,.0f} (+{each.page_tables:,.0f})"


def _memory_section(memories: Sequence[Memory]) -> str:
    runtimes = list(dict.fromkeys(runtime for memory in memories for runtime in memory.samples))
    rows = [["state", *map(_title, runtimes), "target", "met"]]
    rows += [
        [
            memory.footprint.name,
            *(_bytes(memory.worst.get(runtime)) for runtime in runtimes),
            f"{memory.footprint.target_bytes:,}",
            VERDICTS[memory.met],
        ]
        for memory in memories
    ]
    caption = f"Resident bytes (and page tables) for each of {memories[0].processes:,} processes"
    return f"{caption}:\n\n{table(rows)}"


def _idle_section(idle: Idle) -> str:
    figures = [f"{figure:,.0f}" for figure in (idle.sleeps, idle.cpu_us, IDLE_TARGET_CPU_US)]
    rows = [
        ["runtime", "thread sleeps", "CPU, us", "target", "met"],
        [LIBXTC, *figures, VERDICTS[idle.met]],
    ]
    return f"A second of an idle executor with {IDLE_THREADS} loops:\n\n{table(rows)}"


def as_markdown(results: Results) -> str:
    """Returns the tables, and what they were measured on."""
    by_threads = groupby(results.speeds, key=lambda speed: speed.threads)
    sections = [_speed_section(list(speeds), results.switch_ns) for _, speeds in by_threads]
    if results.shapes:
        sections.append(_shape_section(results.shapes))
    if results.memories:
        sections.append(_memory_section(results.memories))
    if results.idle:
        sections.append(_idle_section(results.idle))
    notes = [*_derived(results), f"- Machine: {results.machine}"]
    notes += [f"- {_title(name)}: {version}" for name, version in results.versions.items()]
    notes += [f"- {_title(name)}: **not run**; {fix}" for name, fix in results.missing.items()]
    notes += dict.fromkeys(
        f"- {speed.workload.name}: {_title(peer)} is left out; {why}"
        for speed in results.speeds
        for peer, why in speed.workload.left_out.items()
    )
    return "\n\n".join([*sections, "\n".join(notes)])


def as_json(results: Results) -> str:
    """Returns every sample, with the figures that the tables derive from them."""
    document = asdict(results)
    for entry, speed in zip(document["speeds"], results.speeds):
        entry.update(medians=speed.medians, fastest_peer=speed.fastest_peer, ratio=speed.ratio)
        entry.update(target=speed.target, met=speed.met)
    for entry, memory in zip(document["memories"], results.memories):
        entry.update(met=memory.met)
    for entry, shape in zip(document["shapes"], results.shapes):
        entry.update(medians=shape.medians)
    document.update(mean_ratio=results.mean_ratio, mean_shape_ratio=results.mean_shape_ratio)
    if results.idle:
        document["idle"].update(met=results.idle.met)
    return json.dumps(document, indent=2)
