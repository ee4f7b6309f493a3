"""Holds a timeline to the rules by which a viewer draws one, and prints what it has."""

from __future__ import annotations

import json
import sys
from collections import Counter, defaultdict
from decimal import Decimal
from pathlib import Path
from typing import Any

Event = dict[str, Any]


def require(condition: bool, what: str, event: Event) -> None:
    if not condition:
        sys.exit(f"{what}: {event}")


def check_nesting(slices: list[Event]) -> None:
    open_ends: list[Decimal] = []
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        while open_ends and open_ends[-1] <= event["ts"]:
            open_ends.pop()
        end = event["ts"] + event["dur"]
        require(event["dur"] > 0, "an empty slice", event)
        require(not open_ends or end <= open_ends[-1], "a slice leaves its parent", event)
        open_ends.append(end)


def count_spans(trace: list[Event], names: dict[int, str]) -> Counter[str]:
    ends_by_id: dict[str, list[Event]] = defaultdict(list)
    for event in trace:
        if event["ph"] in "be":
            ends_by_id[event["id"]].append(event)
    for ends in ends_by_id.values():
        ends.sort(key=lambda event: event["ts"])
        require([end["ph"] for end in ends] == ["b", "e"], "a span lacks an end", ends[0])
        require(ends[0]["name"] == ends[1]["name"], "a span changes its name", ends[0])
    return Counter(f"{begin['name']} in {names[begin['tid']]}" for begin, _ in ends_by_id.values())


def main() -> None:
    trace = json.loads(Path(sys.argv[1]).read_bytes().decode("utf-8"), parse_float=Decimal)
    names: dict[int, str] = {}
    slices: dict[int, list[Event]] = defaultdict(list)
    flows: dict[int, list[Event]] = defaultdict(list)
    for event in trace["traceEvents"]:
        if event["name"] == "thread_name":
            name = event["args"]["name"]
            names[event["tid"]] = name.rpartition(" ")[0] if event["pid"] == 2 else name
        elif event["ph"] == "X":
            slices[event["tid"]].append(event)
        elif event["ph"] in "sf":
            flows[event["id"]].append(event)
    marks = {(s["tid"], s["ts"], s["name"]) for track in slices.values() for s in track}
    arrows: Counter[str] = Counter()
    for ends in flows.values():
        ends.sort(key=lambda event: event["ts"])
        require([end["ph"] for end in ends] == ["s", "f"], "an arrow lacks an end", ends[0])
        for end, mark in zip(ends, ["send", "receive"], strict=True):
            require((end["tid"], end["ts"], mark) in marks, "an arrow ends in no slice", end)
        arrows[" -> ".join(names[end["tid"]] for end in ends)] += 1
    lines = [f"format {trace['otherData']['xtc_format']}"]
    for tid, track in slices.items():
        check_nesting(track)
        lines.append(f"track {names[tid]}")
    lines += [f"arrows {ends}: {count}" for ends, count in arrows.items()]
    spans = count_spans(trace["traceEvents"], names)
    lines += [f"spans {what}: {count}" for what, count in spans.items()]
    sys.stdout.buffer.write("".join(line + "\n" for line in sorted(lines)).encode())


if __name__ == "__main__":
    main()
