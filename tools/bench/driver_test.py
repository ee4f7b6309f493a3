"""Tests the driver on made-up programs and figures."""

import json
import os
import tempfile
import unittest
from pathlib import Path

from xtcbench import install, measure, report, shapes
from xtcbench.build import build
from xtcbench.catalog import FIXED_ROUNDS_MAX, LIBXTC, MEAN_OF, Footprint, Workload
from xtcbench.peers import PEERS, Peer
from xtcbench.program import BenchError, Program, output_of, parse_figures
from xtcbench.results import ONE_LOOP, STYLES, Bytes, Idle, Memory, Results, Shape, Speed

WORKLOAD = Workload("hop", "a hop", {1: 0.5})
FOOTPRINT = Footprint("asleep", ("early", "late"), ("go",), 512)


def speed(ours: float, threads: int = 1) -> Speed:
    samples = {LIBXTC: [ours, 1.0, 900.0], "go": [1.0, 60.0, 70.0], "boost": [40.0, 39.0, 800.0]}
    return Speed(WORKLOAD, threads, samples)


def steady_program(runtime: str, ns_per_op: int, log: list[str]) -> Program:
    def command(workload: str, ops: int, threads: int) -> list[str]:
        log.append(f"{runtime} {workload} {threads}")
        return ["echo", f"ops={ops} elapsed_ns={ops * ns_per_op}"]

    return Program(runtime, command)


class ProgramTest(unittest.TestCase):
    def test_figures_come_in_the_order_asked_for(self) -> None:
        self.assertEqual(parse_figures("ops=1000 a=5 b=-7", 1000, ["b", "a"]), [-7, 5])

    def test_any_other_line_is_refused(self) -> None:
        for line in ("", "ops=2000 a=5", "ops=1000", "a=5", "ops=1000 a=x", "ops=1000 a=5\noops"):
            with self.subTest(line=line), self.assertRaises(BenchError):
                parse_figures(line, 1000, ["a"])

    def test_a_failure_counts_even_after_good_figures(self) -> None:
        script = "echo ops=1000; echo wrong checksum >&2; exit 3"
        program = Program("go", lambda *_: ["sh", "-c", script])
        with self.assertRaisesRegex(BenchError, "status 3:\nops=1000\nwrong checksum"):
            program.run("hop", 1000, 1, [])

    def test_only_the_child_is_confined(self) -> None:
        allowed = os.sched_getaffinity(0)
        line = output_of(["grep", "Cpus_allowed_list", "/proc/self/status"], n_cpus=1)
        self.assertEqual(line.split()[1], str(max(allowed)))
        self.assertEqual(os.sched_getaffinity(0), allowed)


class MeasureTest(unittest.TestCase):
    def test_calibration_fills_the_time_in_whole_units(self) -> None:
        for ns_per_op, ops in ((3, 33_333_000), (1000, 100_000), (10**9, 1000)):
            program = steady_program("go", ns_per_op, [])
            self.assertEqual(measure.calibrate(program, "hop", 1, 0.1), ops)

    def test_rounds_interleave_and_rotate(self) -> None:
        log: list[str] = []
        programs = [steady_program(LIBXTC, 20, log), steady_program("go", 50, log)]
        [row] = measure.speeds(programs, [WORKLOAD], threads=2, rounds=2, seconds=0.1)
        self.assertEqual(log[-4:], ["libxtc hop 2", "go hop 2", "go hop 2", "libxtc hop 2"])
        self.assertEqual(row.samples, {LIBXTC: [20, 20], "go": [50, 50]})

    def test_a_peer_without_the_workload_is_left_out_visibly(self) -> None:
        log: list[str] = []
        workload = Workload("hold", "a hold", {}, left_out={"erlang": "it has no lock"})
        programs = [steady_program(LIBXTC, 20, log), steady_program("erlang", 50, log)]
        rows = measure.speeds(programs, [workload, WORKLOAD], threads=1, rounds=1, seconds=0.1)
        self.assertNotIn("erlang hold 1", log)
        text = " ".join(report.as_markdown(Results("", {}, speeds=rows)).split())
        self.assertIn("| hold | 20.0 | - | - |", text)
        self.assertIn("| hop | 20.0 | 50.0 | Erlang |", text)
        self.assertIn("- hold: Erlang is left out; it has no lock", text)

    def test_our_own_baseline_is_timed_beside_the_workload(self) -> None:
        log: list[str] = []
        workload = Workload("ask", "a question", {1: 1.5}, own_baseline="hop")
        programs = [steady_program(LIBXTC, 20, log), steady_program("go", 50, log)]
        [row] = measure.speeds(programs, [workload], threads=1, rounds=2, seconds=0.1)
        self.assertEqual(log[-4:], ["libxtc ask 1", "libxtc hop 1"] * 2)
        self.assertEqual((row.samples, row.own_baseline_samples), ({LIBXTC: [20, 20]}, [20, 20]))
        slow = Speed(workload, 1, {LIBXTC: [40.0]}, [25.0])
        self.assertEqual((slow.ratio, slow.met), (1.6, False))

    def test_a_fixed_size_has_no_pilot_and_few_rounds(self) -> None:
        log: list[str] = []
        late = Workload("late", "", {}, fixed_ops=3000, per_op=False)
        elsewhere = Workload("across", "", {}, threads=2)
        programs = [steady_program(LIBXTC, 20, log)]
        [row] = measure.speeds(programs, [late, elsewhere], threads=1, rounds=9, seconds=0.1)
        self.assertEqual(log, ["libxtc late 1"] * FIXED_ROUNDS_MAX)
        self.assertEqual(row.medians, {LIBXTC: 60_000})

    def test_a_shape_gets_the_steps_that_fill_its_work(self) -> None:
        log: list[str] = []
        programs = [steady_program(LIBXTC, 20, log), steady_program("go", 50, log)]
        rows = shapes.measure(programs, ["fresh"], rounds=1, seconds=0.00001)
        self.assertEqual([row.work_ns for row in rows], list(shapes.WORK_NS))
        self.assertEqual(
            log[-3:],
            [
                "libxtc fresh:5000:chan:migratable 2",
                "libxtc fresh:5000:mail:pinned 1",
                "go fresh:5000 2",
            ],
        )
        self.assertAlmostEqual(Results("", {}, shapes=rows).mean_shape_ratio, 0.4)

    def test_memory_is_per_process_in_the_runtimes_that_have_the_measure(self) -> None:
        line = "ops=1000 resident_bytes=300000 page_table_bytes=8000"
        programs = [Program(name, lambda *_: ["echo", line]) for name in (LIBXTC, "go", "boost")]
        memory = measure.memory(programs, FOOTPRINT, 1000)
        self.assertEqual(memory.worst, {LIBXTC: Bytes(300, 8), "go": Bytes(300, 8)})


class ResultsTest(unittest.TestCase):
    def test_the_ratio_is_to_the_peer_with_the_lowest_median(self) -> None:
        self.assertEqual((speed(10).fastest_peer, speed(10).ratio), ("boost", 0.25))

    def test_the_mean_is_geometric_and_needs_every_basic_workload(self) -> None:
        ours = [5.0, 320.0, *[40.0] * (len(MEAN_OF) - 2)]
        speeds = [
            Speed(Workload(name, "", {}), 1, {LIBXTC: [ns], "go": [80.0]})
            for name, ns in zip(MEAN_OF, ours)
        ]
        self.assertAlmostEqual(Results("", {}, speeds=speeds).mean_ratio, 0.5)
        self.assertIsNone(Results("", {}, speeds=speeds[1:]).mean_ratio)

    def test_a_speed_up_compares_us_with_ourselves(self) -> None:
        workload = Workload("crunch", "", {}, speed_up=1.8)
        speeds = [Speed(workload, 1, {LIBXTC: [30.0]}), Speed(workload, 2, {LIBXTC: [20.0]})]
        text = report.as_markdown(Results("", {}, speeds=speeds))
        self.assertIn("- crunch is 1.50x as fast on two threads; target 1.80x, met: NO", text)
        self.assertEqual(Results("", {}, speeds=speeds[1:]).speed_ups, [])

    def test_a_workload_may_name_the_peer_that_it_is_held_against(self) -> None:
        samples = {LIBXTC: [10.0], "go": [40.0], "tbb": [5.0]}
        self.assertEqual(Speed(Workload("tree", "", {}, against="go"), 1, samples).ratio, 0.25)

    def test_the_worst_style_of_a_shape_is_judged(self) -> None:
        ours = dict(zip(STYLES, ([50.0], [52.0], [90.0], [51.0])))
        row = Shape("fresh", 15_000, ours | {ONE_LOOP: [100.0], "go": [120.0]})
        text = " ".join(report.as_markdown(Results("", {}, shapes=[row])).split())
        self.assertIn("| 90 | 51 | 100 | 120 | 0.75x | yes | 0.90x | NO |", text)

    def test_the_verdict_is_not_rounded(self) -> None:
        self.assertIs(speed(20).met, True)
        self.assertIs(speed(20.01).met, False)

    def test_no_verdict_without_a_target_or_a_peer(self) -> None:
        self.assertIsNone(speed(10, threads=2).met)
        self.assertIsNone(Speed(WORKLOAD, 1, {LIBXTC: [10.0]}).met)

    def test_the_worse_variant_counts(self) -> None:
        variants = {"early": Bytes(300, 90), "late": Bytes(600, 10)}
        memory = Memory(FOOTPRINT, 1000, {LIBXTC: variants})
        self.assertEqual((memory.worst[LIBXTC], memory.met), (Bytes(600, 10), False))


class ReportTest(unittest.TestCase):
    results = Results(
        machine="an abacus",
        versions={LIBXTC: "probes=sdt", "go": "1.0"},
        missing={"erlang": install.advice(PEERS["erlang"])},
        speeds=[speed(30), speed(10, threads=2)],
        memories=[Memory(FOOTPRINT, 1000, {LIBXTC: {"early": Bytes(300, 8)}})],
        idle=Idle(cpu_us=9000, sleeps=100),
        switch_ns=4.0,
    )

    def test_columns_line_up(self) -> None:
        lines = report.table([["a", "wide"], ["long", "1"]]).splitlines()
        self.assertEqual(lines, ["| a    | wide |", "| ---- | ---: |", "| long |    1 |"])

    def test_markdown_has_every_result(self) -> None:
        lines = [" ".join(line.split()) for line in report.as_markdown(self.results).splitlines()]
        for line in (
            "| workload | libxtc | Go | Boost.Fiber | against | ratio | target | met | switches |",
            "| hop | 30.0 | 60.0 | 40.0 | Boost.Fiber | 0.75x | 0.50x | NO | 7.5 |",
            "Nanoseconds per operation on 2 threads, median of 3:",
            "| hop | 10.0 | 60.0 | 40.0 | Boost.Fiber | 0.25x | - | - | 2.5 |",
            "| asleep | 300 (+8) | 512 | yes |",
            "| libxtc | 100 | 9,000 | 500 | NO |",
            "- Machine: an abacus",
            "- libxtc: probes=sdt",
            "- Erlang: **not run**; install Debian's erlang-base, or pass --install",
        ):
            self.assertIn(line, lines)

    def test_json_has_samples_and_verdicts(self) -> None:
        document = json.loads(report.as_json(self.results))
        first = document["speeds"][0]
        self.assertEqual(first["samples"]["go"], [1, 60, 70])
        self.assertEqual((first["ratio"], first["met"]), (0.75, False))
        self.assertEqual((document["memories"][0]["met"], document["idle"]["met"]), (True, False))
        self.assertEqual(list(document["missing"]), ["erlang"])


class CountedPeer(Peer):
    """A peer whose build adds a line to a file beside its directory, and needs a source."""

    name = title = "counted"

    def version(self) -> str:
        return "1"

    def build_command(self, sources: Path) -> list[str]:
        return ["sh", "-c", "echo >>../builds && test -s source"]


class BuildTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.sources = Path(scratch.name) / "sources"
        self.cache = Path(scratch.name) / "cache"
        self.sources.mkdir()

    def builds_after(self, source: str, version: str) -> int:
        (self.sources / "source").write_text(source)
        build(CountedPeer(), version, self.sources, self.cache)
        return len((self.cache / "builds").read_text())

    def test_only_a_change_rebuilds(self) -> None:
        steps = [("a", "1"), ("a", "1"), ("b", "1"), ("b", "2")]
        self.assertEqual([self.builds_after(*step) for step in steps], [1, 1, 2, 3])

    def test_a_failed_build_is_not_kept(self) -> None:
        for _ in range(2):
            with self.assertRaises(BenchError):
                self.builds_after("", "1")


if __name__ == "__main__":
    unittest.main()
