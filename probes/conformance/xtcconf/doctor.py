"""Spoils a correct scene in each way that a view claims to notice."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .trace import Event, Run, Scene, Value
from .views import ANY, Pattern, View, scene_problems

Forgery = tuple[str, list[Event]]


def _wrong(word: str, value: Value) -> Value:
    if isinstance(value, str):
        return value + "?"
    if word.startswith("?"):
        return int(value == 0)
    return -2 if ".." in word else value + 1


def _altered(event: Event, pattern: Pattern) -> Iterator[Event]:
    if pattern.thread != ANY:
        yield event._replace(thread=event.thread + 1)
    for at, word in enumerate(pattern.args):
        if word != ANY:
            wrong = _wrong(word, event.args[at])
            yield event._replace(args=(*event.args[:at], wrong, *event.args[at + 1 :]))


def _forgeries(scene: Scene, view: View, probes: Mapping[str, Sequence[str]]) -> Iterator[Forgery]:
    events = scene.events
    shown = [at for at, event in enumerate(events) if view.shows(event, scene)]
    for at, pattern in zip(shown, view.expected(scene)):
        before, event, after = events[:at], events[at], events[at + 1 :]
        yield f"without {event}", before + after
        yield f"with {event} twice", [*before, event, event, *after]
        for wrong in _altered(event, pattern):
            yield f"with {wrong} for {event}", [*before, wrong, *after]
    for first, second in zip(shown, shown[1:]):
        if events[first].probe != events[second].probe:
            swapped = list(events)
            swapped[first], swapped[second] = events[second], events[first]
            yield f"with {events[second]} too early", swapped
    for probe, arguments in probes.items():
        stray = Event(1, probe, (1,) * len(arguments))
        if view.shows(stray, scene):
            yield f"with {stray}", [*events, stray]


def unnoticed(
    run: Run, views: Sequence[View], probes: Mapping[str, Sequence[str]]
) -> Iterator[str]:
    for view in views:
        scene = next(filter(view.applies_to, run.scenes))
        forgeries = list(_forgeries(scene, view, probes))
        if not forgeries:
            yield f"{view.place} cannot be broken"
        for how, events in forgeries:
            if not any(scene_problems(replace(scene, events=events), [view])):
                yield f"{view.place} accepts {scene} {how}"
