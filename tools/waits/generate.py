#!/usr/bin/env python3
"""Rewrites every list of waits in the checkout from the table in table.py.

With --check it changes nothing, and fails if a list is out of date.
"""

from __future__ import annotations

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from table import KINDS, REASONS

TRACER_SCRIPTS = (
    "tools/bpftrace/xtc_lost_wake.bt",
    "tools/bpftrace/xtc_park_latency.bt",
    "tools/dtrace/xtc_lost_wake.d",
    "tools/dtrace/xtc_park_latency.d",
)


def enumerators(rows: list[tuple[str, int, str]]) -> list[str]:
    """The body of a public enum, which has no comma at its end."""
    codes = [f"    {name} = {value}," for name, value, _ in rows]
    codes[-1] = codes[-1].rstrip(",")
    return [
        f"{code} /* {comment} */" if comment else code
        for code, (_, _, comment) in zip(codes, rows, strict=True)
    ]


def words(text: str) -> list[str]:
    """A list without its layout, which is the formatter's to change."""
    return text.replace("\\\n", "\n").split()


def c_kinds() -> Iterator[str]:
    for kind in KINDS:
        reason = f"XTC__WHY_{kind.reason.name}" if kind.reason else "0"
        yield f"    [XTC_WAITS_{kind.name}] = {{{reason}, XTC__SUBJECT_{kind.subject.upper()},"
        yield f'        "{kind.name.lower()}", "{kind.phrase}", "{kind.blockers}", "{kind.verb}"}},'


def c_reasons() -> Iterator[str]:
    for reason in REASONS:
        ended_by = f"XTC__ENDED_BY_{reason.ended_by.upper()}"
        yield f"    [XTC__WHY_{reason.name}] = {{XTC_PARK_{reason.park[0]}, {ended_by},"
        yield f'        "{reason.waits}", "resumes from {reason.resumes_from}"}},'


def python_kinds() -> Iterator[str]:
    for kind in KINDS:
        ended_by = kind.reason.ended_by if kind.reason else "task"
        texts = (kind.name.lower(), kind.phrase, kind.subject, kind.blockers, ended_by, kind.verb)
        quoted = ", ".join(f'"{text}"' for text in texts)
        yield f"    {kind.number}: Kind({quoted}),"


def lists() -> Iterator[tuple[str, str, list[str]]]:
    """Each list as its file, a pattern whose group is the list, and the lines that belong there."""
    parks = [("NONE", 0, ""), *sorted((r.park for r in REASONS), key=lambda park: park[1])]
    header = "xtc/include/xtc_inspect.h"
    yield (
        header,
        r"enum xtc_proc_park \{\n(.*?)\}",
        enumerators([(f"XTC_PARK_{name}", value, comment) for name, value, comment in parks]),
    )
    yield (
        header,
        r"enum xtc_waits_for \{\n(.*?)\}",
        enumerators([(f"XTC_WAITS_{kind.name}", kind.number, kind.comment) for kind in KINDS]),
    )
    yield (
        "probes/codes.h",
        r"enum xtc__why \{\n(.*?)\}",
        [f"    XTC__WHY_{reason.name} = {reason.code}," for reason in REASONS],
    )
    yield "xtc/sched/wait_kinds.c", r"xtc__wait_kinds\[\] = \{\n(.*?)^\};", [*c_kinds()]
    yield "xtc/sched/wait_kinds.c", r"xtc__park_reasons\[\] = \{\n(.*?)^\};", [*c_reasons()]
    yield (
        "inspect/prof/parked.c",
        r"#define PARKED_EACH_REASON\(X\) \\\n(.*?)^\n",
        [f"    X({reason.name.lower()}, XTC__WHY_{reason.name}) \\" for reason in REASONS],
    )
    yield "tools/gdb/xtcgdb/wait_kinds.py", r"KINDS = \{\n(.*?)^\}", [*python_kinds()]
    yield (
        "docs/man/xtc_usdt.3",
        r"Sy waiting in Ta Sy object\n(.*?)^\.El",
        [f".It {r.code} Ta {r.name.lower()} Ta {' Ta '.join(r.manual)}" for r in REASONS],
    )
    for script in TRACER_SCRIPTS:
        sigil = "@" if script.endswith(".bt") else ""
        yield (
            script,
            r"((?:^    @?reason_name\[\d+\] = [^\n]*\n)+)",
            [f'    {sigil}reason_name[{r.code}] = "{r.name.lower()}";' for r in REASONS],
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    status = 0
    for name, pattern, lines in lists():
        path = Path(__file__).parents[2] / name
        text = path.read_text()
        found = re.search(pattern, text, re.DOTALL | re.MULTILINE)
        if found is None:
            sys.exit(f"{name} has no list that matches {pattern}")
        wanted = "".join(line + "\n" for line in lines)
        if words(found[1]) == words(wanted):
            continue
        if only_checks:
            print(f"{name} differs from the table; run tools/waits/generate.py", file=sys.stderr)
            status = 1
        else:
            path.write_text(text[: found.start(1)] + wanted + text[found.end(1) :])
    return status


if __name__ == "__main__":
    sys.exit(main())
