"""Writing the results as Markdown or JSON."""

from __future__ import annotations

import json
import statistics
from collections.abc import Sequence
from dataclasses import asdict
from itertools import groupby

from xtcbench.report import ABSENT, VERDICTS, table, times

from iobench.results import IDLE_TARGET_BYTES, IDLE_TARGET_SLOWDOWN, Comparison, Crowd, Results
from iobench.rounds import medians

CAPTIONS = {
    "kv": "Requests from redis-benchmark",
    "echo": "Echoes of 64 bytes",
    "reads": "Random reads of 4 KiB, 64 at a time",
}


def _row(comparison: Comparison, program: str) -> dict[str, str]:
    figures = medians(comparison.samples[program])
    is_ours = program == comparison.ours
    row = {
        "case": comparison.case if is_ours else "",
        "program": program,
        "per second": f"{figures.per_second:,.0f}",
        "CPU each, us": f"{figures.cpu_us:.2f}",
        "busy": f"{figures.busy:.0%}",
    }
    if figures.p50_us is not None:
        row |= {"p50, us": f"{figures.p50_us:,.0f}", "p99, us": f"{figures.p99_us:,.0f}"}
    return row | {
        "our rate": ABSENT if is_ours else times(comparison.ratio(program)),
        "quartiles": ABSENT if is_ours else "{:.2f}-{:.2f}".format(*comparison.spread(program)),
        "target": times(comparison.targets.get(program)),
        "met": VERDICTS[comparison.met(program)],
    }


def _comparison_section(comparisons: Sequence[Comparison]) -> str:
    first = comparisons[0]
    rows = [_row(each, program) for each in comparisons for program in each.samples]
    caption = f"{CAPTIONS[first.workload]}, median of {len(first.samples[first.ours])}"
    return f"{caption}:\n\n{table([list(rows[0]), *(list(row.values()) for row in rows)])}"


def _crowd_section(crowds: Sequence[Crowd]) -> str:
    header = ["server", "resident bytes each", "target", "met"]
    header += ["round trip without, us", "with, us", "ratio", "target", "met"]
    rows = [
        [
            crowd.server,
            f"{crowd.bytes_each:,.0f}",
            f"{IDLE_TARGET_BYTES:,}",
            VERDICTS[crowd.memory_met],
            f"{statistics.median(crowd.alone_ns) / 1000:.1f}",
            f"{statistics.median(crowd.crowded_ns) / 1000:.1f}",
            times(crowd.slowdown),
            times(IDLE_TARGET_SLOWDOWN),
            VERDICTS[crowd.slowdown_met],
        ]
        for crowd in crowds
    ]
    caption = f"{crowds[0].connections:,} idle connections, median of {len(crowds[0].alone_ns)}"
    return f"{caption}:\n\n{table([header, *rows])}"


def as_markdown(results: Results) -> str:
    """Returns the tables, and what they were measured on."""
    by_workload = groupby(results.comparisons, key=lambda comparison: comparison.workload)
    sections = [_comparison_section(list(comparisons)) for _, comparisons in by_workload]
    if results.crowds:
        sections.append(_crowd_section(results.crowds))
    notes = "\n".join(f"- {subject}: {note}" for subject, note in results.notes.items())
    return "\n\n".join([*sections, notes])


def as_json(results: Results) -> str:
    """Returns every sample."""
    return json.dumps(asdict(results), indent=2)
