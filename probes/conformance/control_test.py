"""Each rule of the checker refuses a trace that breaks it. This needs no tracer."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

sys.path.append("probes/abi")

from xtcabi import cases, interface
from xtcabi.cases import expect_none, expect_problem, replace_once
from xtcconf import doctor, rules, trace, uprobes, views

ABI = interface.golden()

PRINTED = "mode sdt\nscene demo\nknow task 7\nscene end\n"
EVENTS = """\
1 proc__spawn 7 0
1 task__run__start 7 0 -1
1 lock__wait__start 80 1 0 7
1 timer__arm 90 100 7
1 aio__submit 60 1 3 10
1 fiber__park 7 6 80
1 task__run__done 7 0 2
1 loop__poll 0 50 0
2 blocking__start 70
2 blocking__done 70 0
1 timer__fire 90 100 105
1 fiber__wake 7 0 0
2 task__run__start 7 1 -1
2 fiber__resume 7 6 80
2 aio__done 60 1 10
2 lock__wait__done 80 1 0 7
2 proc__exit 7 0
2 task__run__done 7 1 0
"""
VIEW = "[demo] timer__*\n@1 timer__arm ?timer 100 task\ntimer__fire ?timer _ 100..110\n"

# What is replaced, by what, and the complaint.
BREAKS = {
    "no_exit": ("2 proc__exit 7 0\n", "", "proc__spawn 7 0 is never closed"),
    "no_resume": ("2 fiber__resume 7 6 80\n", "", "fiber__park 7 6 80 is never closed"),
    "no_park": ("1 fiber__park 7 6 80\n", "", "fiber__resume 7 6 80 closes nothing"),
    "other_reason": ("resume 7 6", "resume 7 5", "disagrees"),
    "other_object": ("resume 7 6 80", "resume 7 6 81", "disagrees"),
    "no_end_of_turn": ("1 task__run__done 7 0 2\n", "", "start 7 0 -1 is open"),
    "turn_changes_loop": ("done 7 1 0", "done 7 2 0", "disagrees"),
    "two_turns_on_a_loop": ("1 timer__arm", "1 task__run__start 8 0 -1\n1 timer__arm", "is open"),
    "no_end_of_lock_wait": ("2 lock__wait__done 80 1 0 7\n", "", "80 1 0 7 is never closed"),
    "other_mode": ("done 80 1 0", "done 80 1 1", "disagrees"),
    "no_fire": ("1 timer__fire 90 100 105\n", "", "timer__arm 90 100 7 is never closed"),
    "fire_and_cancel": ("2 proc__exit", "2 timer__cancel 90\n2 proc__exit", "closes nothing"),
    "other_deadline": ("fire 90 100", "fire 90 101", "disagrees"),
    "early_fire": ("100 105", "100 99", "is early"),
    "other_operation": ("done 60 1", "done 60 0", "disagrees"),
    "no_end_of_job": ("2 blocking__done 70 0\n", "", "blocking__start 70 is never closed"),
    "no_wake": ("wake 7 0 0", "wake 7 0 2", "follows no wake"),
    "two_wakes": ("1 fiber__wake", "1 fiber__wake 7 0 1\n1 fiber__wake", "is not parked"),
    "poll_without_wait": ("poll 0 50", "poll 0 0", "did not block"),
}


def traced(events: str) -> str:
    lines = ["1 mark", *events.splitlines(), "1 mark"]
    counts = [f"@fired[{t}]: {sum(line[0] == t for line in lines)}" for t in "12"]
    return "\n".join(["attached", *lines, "", *counts])


def run_of(events: str = EVENTS) -> trace.Run:
    return trace.cut(PRINTED, traced(events))


def view_problems(text: str, events: str = EVENTS) -> list[str]:
    return list(views.problems(run_of(events), views.parse("demo", text), list(ABI.probes)))


def test_a_correct_trace_passes(_: Path) -> None:
    expect_none(rules.problems(run_of().scenes[0]))
    expect_none(view_problems(VIEW))


def control(old: str, new: str, complaint: str, _: Path) -> None:
    expect_problem(rules.problems(run_of(replace_once(EVENTS, old, new)).scenes[0]), complaint)


def test_a_view_refuses_each_forgery(_: Path) -> None:
    expect_none(doctor.unnoticed(run_of(), views.parse("demo", VIEW), ABI.probes))
    expect_problem(view_problems(VIEW, replace_once(EVENTS, "fire 90", "fire 91")), "expected")
    expect_problem(view_problems(VIEW, replace_once(EVENTS, "105", "111")), "expected")


def test_a_view_that_checks_nothing_is_found(_: Path) -> None:
    expect_problem(view_problems(VIEW + "[other] *\n"), "has no scene")
    expect_problem(view_problems(VIEW + "[demo] timer_arm\n"), "names no probe")
    expect_problem(view_problems(""), "has no view")


def test_a_probe_or_code_that_is_not_reached_is_found(_: Path) -> None:
    found = list(rules.unreached(run_of(), list(ABI.probes), ABI.codes))
    expect_problem(found, "sched__steal never fired")
    expect_problem(found, "never passed XTC__HOW_LATCHED")
    assert not any("XTC__HOW_LOCAL" in problem or "timer__arm" in problem for problem in found)


def test_an_incomplete_trace_is_refused(_: Path) -> None:
    whole = traced(EVENTS)
    for printed, events, complaint in [
        (PRINTED, replace_once(whole, "1 loop__poll 0 50 0", "Lost 1 events"), "were lost"),
        (PRINTED, whole.partition("@fired")[0], "were lost"),
        ("scene first\n" + PRINTED, whole, "marks"),
        (replace_once(PRINTED, "scene end\n", ""), whole, "did not reach its end"),
    ]:
        try:
            trace.cut(printed, events)
        except trace.IncompleteError as error:
            expect_problem([str(error)], complaint)
        else:
            raise AssertionError(f"no complaint that {complaint}")


def test_only_events_on_the_workload_are_ours(_: Path) -> None:
    listing = (
        "p:sdt_xtc/msg__send /tmp/a/xtc-conformance-workload/server:0x10 arg1=%ax:u64\n"
        "p:sdt_xtc/msg__recv /usr/bin/server:0x20\n"
        "p:other/main /tmp/a/xtc-conformance-workload/server:0x30\n"
    )
    assert uprobes.listed(listing, ours=True) == ["msg__send"]
    assert uprobes.listed(listing, ours=False) == ["msg__recv"]


if __name__ == "__main__":
    controls = {f"test_control_{name}": partial(control, *row) for name, row in BREAKS.items()}
    cases.main(cases.named_tests(globals()) | controls)
