"""Cuts a tracer's output into the scenes that the workload announced."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple, Union

Value = Union[int, str]

MARK = "mark"


class Event(NamedTuple):
    thread: int
    probe: str
    args: tuple[Value, ...]

    def __str__(self) -> str:
        return " ".join(map(str, [f"@{self.thread}", self.probe, *self.args]))


@dataclass
class Scene:
    tags: list[str]
    known: dict[str, int] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)

    def __str__(self) -> str:
        return f"scene '{' '.join(self.tags)}'"


@dataclass
class Run:
    mode: str = ""
    scenes: list[Scene] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)  # The reason, by tag.


class IncompleteError(Exception):
    """The trace is not all that the workload fired, so nothing can be said of it."""


def words(text: str) -> list[str]:
    return re.findall(r'"[^"]*"|\S+', text)


def parse_value(word: str) -> Value:
    return word.strip('"') if word.startswith('"') else int(word, 0)


def parse_event(line: str) -> Event:
    thread, probe, *args = words(line)
    return Event(int(thread), probe, tuple(map(parse_value, args)))


def _parse_workload(printed: str) -> Run:
    run = Run()
    for line in printed.splitlines():
        keyword, name, *rest = line.split()
        if keyword == "mode":
            run.mode = name
        elif keyword == "scene":
            run.scenes.append(Scene([name, *rest]))
        elif keyword == "know":
            run.scenes[-1].known[name] = int(rest[0])
        elif keyword == "skip":
            run.skipped[name] = " ".join(rest)
        else:
            raise ValueError(f"the workload printed '{line}'")
    if not run.scenes or run.scenes[-1].tags != ["end"]:
        raise IncompleteError("the workload did not reach its end")
    return run


def _parse_events(traced: str) -> list[Event]:
    """The kernel counts each thread's events apart from the buffer, which shows any loss."""
    events = [parse_event(line) for line in traced.splitlines() if line[:1].isdigit()]
    counts = re.findall(r"^@fired\[(\d+)\]: (\d+)$", traced, flags=re.MULTILINE)
    fired = {int(thread): int(count) for thread, count in counts}
    seen = dict(Counter(event.thread for event in events))
    if seen != fired:
        raise IncompleteError(f"events were lost: the threads fired {fired}; seen were {seen}")
    return events


def cut(printed: str, traced: str) -> Run:
    run = _parse_workload(printed)
    events = _parse_events(traced)
    marks = [at for at, event in enumerate(events) if event.probe == MARK]
    if len(marks) != len(run.scenes) or marks[0] != 0 or marks[-1] != len(events) - 1:
        raise IncompleteError(f"the trace's marks do not enclose {len(run.scenes)} scenes")
    for scene, start, end in zip(run.scenes, marks, marks[1:]):
        scene.events = events[start + 1 : end]
    run.scenes.pop()
    return run
