"""The workload under the real bpftrace. The arguments are the probe mode and the soname."""

from __future__ import annotations

import os
import re
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from unittest import SkipTest

sys.path.append("probes/abi")

from xtcabi import cases, interface
from xtcabi.cases import expect_none
from xtcconf import bpftrace, doctor, rules, trace, views, workload

MODE, SONAME = sys.argv[1:3]
ABI = interface.golden()
VIEWS = views.load()
EXAMPLE = "usdt:{}:xtc:fiber__park {{ @[arg1] = count(); }}"


def install(scratch: Path, linkage: str) -> workload.Workload:
    bpftrace.need()
    return workload.install(scratch, MODE, linkage, SONAME)


@cache
def traced(linkage: str) -> trace.Run:
    with tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR")) as scratch:
        run = trace.cut(*bpftrace.capture(install(Path(scratch), linkage), ABI.probes))
    assert run.mode == MODE, f"the library's mode is {run.mode}"
    return run


def views_for(run: trace.Run) -> list[views.View]:
    return [view for view in VIEWS if run.skipped.keys().isdisjoint(view.tags)]


def each_scene_fires_what_its_views_say(run: trace.Run) -> None:
    expect_none(views.problems(run, views_for(run), list(ABI.probes)))


def pairs_balance_in_every_scene(run: trace.Run) -> None:
    expect_none(problem for scene in run.scenes for problem in rules.problems(scene))


def every_probe_and_code_is_reached(run: trace.Run) -> None:
    expect_none(rules.unreached(run, list(ABI.probes), ABI.codes))


def the_io_uring_scenes_ran(run: trace.Run) -> None:
    if "uring" in run.skipped:
        raise SkipTest(run.skipped["uring"])
    assert any(scene.tags == ["native_file", "uring"] for scene in run.scenes)


def test_control_each_view_refuses_a_doctored_trace(_: Path) -> None:
    run = traced("static")
    expect_none(doctor.unnoticed(run, views_for(run), ABI.probes))


def expect_each_reason(output: str) -> None:
    reasons = sorted(map(int, re.findall(r"^@\[(\d+)\]: \d+$", output, flags=re.MULTILINE)))
    assert reasons == list(range(1, 13)), output


def test_example_a_program_that_starts_later(scratch: Path) -> None:
    program = install(scratch, "static")
    expect_each_reason(bpftrace.on_later_run(program, EXAMPLE.format("./server")))


def test_example_a_library_whose_program_starts_later(scratch: Path) -> None:
    program = install(scratch, "shared")
    expect_each_reason(bpftrace.on_later_run(program, EXAMPLE.format(f"./{SONAME}")))


def test_example_a_running_program(scratch: Path) -> None:
    expect_each_reason(bpftrace.on_running(install(scratch, "shared"), EXAMPLE.format("*")))


def test_example_a_command(scratch: Path) -> None:
    program = install(scratch, "static")
    expect_each_reason(program.run("bpftrace", "-c", "./server", "-e", EXAMPLE.format("./server")))


if __name__ == "__main__":
    checks = {
        f"test_{linkage}_{check.__name__}": partial(lambda f, of, _: f(traced(of)), check, linkage)
        for linkage in ("static", "shared")
        for check in (
            each_scene_fires_what_its_views_say,
            pairs_balance_in_every_scene,
            every_probe_and_code_is_reached,
            the_io_uring_scenes_ran,
        )
    }
    cases.main(checks | cases.named_tests(globals()))
