"""The expected events in workload/*.txt, and their comparison with a scene's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import zip_longest
from pathlib import Path

from .trace import Event, Run, Scene, Value, parse_value, words

ANY = "_"


@dataclass(frozen=True)
class Pattern:
    thread: str
    probe: str
    args: list[str]
    times: str

    def __str__(self) -> str:
        return " ".join([f"@{self.thread}", self.probe, *self.args])


def _value(word: str, scene: Scene) -> Value:
    return scene.known[word] if word[0].isalpha() else parse_value(word)


@dataclass
class View:
    """All the events of some probes, in order, in each scene that has all the tags."""

    place: str
    tags: list[str]
    probes: list[str]
    subject: str | None
    patterns: list[Pattern] = field(default_factory=list)

    def applies_to(self, scene: Scene) -> bool:
        return set(self.tags) <= set(scene.tags)

    def watches(self, probe: str) -> bool:
        return any(fnmatchcase(probe, glob) for glob in self.probes)

    def shows(self, event: Event, scene: Scene) -> bool:
        return self.watches(event.probe) and (
            self.subject is None or _value(self.subject, scene) in event.args
        )

    def expected(self, scene: Scene) -> list[Pattern]:
        return [each for each in self.patterns for _ in range(int(_value(each.times, scene)))]


def parse(name: str, text: str) -> list[View]:
    views: list[View] = []
    for number, line in enumerate(text.splitlines(), 1):
        if header := re.fullmatch(r"\[(.+)\] (.+?)(?: of (\S+))?", line):
            views.append(View(f"{name}:{number}", header[1].split(), header[2].split(), header[3]))
        elif row := re.fullmatch(r"(?:@(\w+) )?(\w+) (.+?)(?: times (\w+))?", line):
            views[-1].patterns.append(Pattern(row[1] or ANY, row[2], words(row[3]), row[4] or "1"))
        elif line and not line.startswith("#"):
            raise ValueError(f"{name}:{number}: neither a view nor an event: {line}")
    return views


def load() -> list[View]:
    paths = sorted(Path("testdata/probes/workload").glob("*.txt"))
    return [view for path in paths for view in parse(path.name, path.read_text())]


def _fits(word: str, value: Value, scene: Scene, bound: dict[str, Value]) -> bool:
    if word == ANY:
        return True
    if word.startswith("?"):
        name = word[1:]
        return bound.setdefault(name, value) == value if name in bound or value != 0 else False
    low, dots, high = word.partition("..")
    if dots:
        return int(_value(low, scene)) <= int(value) <= int(_value(high, scene))
    return _value(word, scene) == value


def _matches(pattern: Pattern, event: Event, scene: Scene, bound: dict[str, Value]) -> bool:
    pairs = zip([pattern.thread, *pattern.args], (event.thread, *event.args))
    return (pattern.probe, len(pattern.args)) == (event.probe, len(event.args)) and all(
        _fits(word, value, scene, bound) for word, value in pairs
    )


def scene_problems(scene: Scene, views: Sequence[View]) -> Iterator[str]:
    bound: dict[str, Value] = dict(scene.known)
    applying = [view for view in views if view.applies_to(scene)]
    if not applying:
        yield f"{scene} has no view"
    for view in applying:
        shown = [event for event in scene.events if view.shows(event, scene)]
        for pattern, event in zip_longest(view.expected(scene), shown):
            if pattern is None or event is None or not _matches(pattern, event, scene, bound):
                listing = "".join(f"\n    {each}" for each in shown)
                yield (
                    f"{view.place}: {scene}: expected {pattern or 'no more'}, "
                    f"found {event or 'no more'}; with {bound}, among:{listing}"
                )
                break


def problems(run: Run, views: Sequence[View], probes: Sequence[str]) -> Iterator[str]:
    for view in views:
        if not any(map(view.applies_to, run.scenes)):
            yield f"{view.place} has no scene"
        for glob in view.probes:
            if not any(fnmatchcase(probe, glob) for probe in probes):
                yield f"{view.place}: {glob} names no probe"
    for scene in run.scenes:
        yield from scene_problems(scene, views)
