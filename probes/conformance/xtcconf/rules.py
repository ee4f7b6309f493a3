"""What must hold in every scene, whatever its views show; and what a whole run must reach."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from .trace import Event, Run, Scene, Value


@dataclass(frozen=True)
class Pair:
    """Events are joined on the arguments in `key`, and agree on those in `same`."""

    opener: str
    closers: tuple[str, ...]
    key: tuple[int, ...] = (0,)
    same: tuple[int, ...] = ()


PAIRS = [
    Pair("proc__spawn", ("proc__exit",)),
    Pair("fiber__park", ("fiber__resume",), same=(1, 2)),
    Pair("task__run__start", ("task__run__done",), same=(1,)),
    # By loop, too: it runs one task at a time.
    Pair("task__run__start", ("task__run__done",), key=(1,), same=(0,)),
    Pair("lock__wait__start", ("lock__wait__done",), key=(0, 3), same=(1, 2)),
    Pair("timer__arm", ("timer__fire", "timer__cancel"), same=(1,)),
    Pair("aio__submit", ("aio__done",), same=(1,)),
    Pair("blocking__start", ("blocking__done",)),
]

# The probe and the argument that pass each family of the golden file's codes.
CODE_ARGUMENTS = {
    "XTC__WHY_": ("fiber__park", 1),
    "XTC__HOW_": ("fiber__wake", 2),
    "XTC__VERDICT_": ("task__run__done", 2),
    "XTC__LANE_": ("task__run__start", 2),
    "XTC__AIO_": ("aio__submit", 1),
    "XTC__LOCK_": ("lock__wait__start", 1),
}


def _pair_problems(events: Sequence[Event], pair: Pair) -> Iterator[str]:
    unclosed: dict[tuple[Value, ...], Event] = {}
    for event in events:
        if event.probe != pair.opener and event.probe not in pair.closers:
            continue
        key = tuple(event.args[at] for at in pair.key)
        opener = unclosed.pop(key, None)
        if event.probe == pair.opener:
            unclosed[key] = event
            if opener is not None:
                yield f"{event} comes while {opener} is open"
        elif opener is None:
            yield f"{event} closes nothing"
        elif any(opener.args[at] != event.args[at] for at in pair.same if at < len(event.args)):
            yield f"{event} disagrees with {opener}"
    for opener in unclosed.values():
        yield f"{opener} is never closed"


def _wake_problems(events: Sequence[Event]) -> Iterator[str]:
    """What tells a wake that never came from one that was lost."""
    asleep: set[Value] = set()
    for event in events:
        task = event.args[0]
        if event.probe == "fiber__park":
            asleep.add(task)
        elif event.probe == "fiber__wake" and event.args[2] != 2:
            if task not in asleep:
                yield f"{event} queues a fiber that is not parked"
            asleep.discard(task)
        elif event.probe == "fiber__resume" and task in asleep:
            yield f"{event} follows no wake"


def _value_problems(event: Event) -> Iterator[str]:
    if event.probe == "timer__fire" and int(event.args[2]) < int(event.args[1]):
        yield f"{event} is early"
    if event.probe == "loop__poll" and event.args[1] != -1 and int(event.args[1]) <= 0:
        yield f"{event} did not block"


def problems(scene: Scene) -> Iterator[str]:
    found = [problem for pair in PAIRS for problem in _pair_problems(scene.events, pair)]
    found += _wake_problems(scene.events)
    found += [problem for event in scene.events for problem in _value_problems(event)]
    return (f"{scene}: {problem}" for problem in found)


def unreached(run: Run, probes: Sequence[str], codes: Mapping[str, int]) -> Iterator[str]:
    events = [event for scene in run.scenes for event in scene.events]
    for probe in sorted(set(probes) - {event.probe for event in events}):
        yield f"{probe} never fired"
    for name, code in codes.items():
        probe, at = CODE_ARGUMENTS[name[: name.index("_", len("XTC__")) + 1]]
        if not any(event.probe == probe and event.args[at] == code for event in events):
            yield f"{probe} never passed {name}"
