"""Runs each of libxtc's workloads at a tiny size, for the checks that it makes itself."""

import sys
import unittest
from itertools import product
from pathlib import Path

from xtcbench import catalog
from xtcbench.program import BenchError, Program, native_command
from xtcbench.results import STYLES

OPS = 2 * catalog.OPS_UNIT
THREADS = (1, 2)


class WorkloadsTest(unittest.TestCase):
    program = Program(catalog.LIBXTC, native_command(Path(sys.argv[1]).resolve()))

    def test_timed_workloads_pass_their_checks(self) -> None:
        for workload in catalog.WORKLOADS:
            for threads in (workload.threads,) if workload.threads else THREADS:
                with self.subTest(workload=workload.name, threads=threads):
                    ops = min(OPS, workload.fixed_ops or OPS)
                    [elapsed_ns] = self.program.run(workload.name, ops, threads, ["elapsed_ns"])
                    self.assertGreater(elapsed_ns, 0)

    def test_each_shape_passes_its_check_in_each_style(self) -> None:
        for shape, style, threads in product(catalog.SHAPES, STYLES, THREADS):
            with self.subTest(shape=shape, style=style, threads=threads):
                [elapsed_ns] = self.program.run(f"{shape}:50:{style}", OPS, threads, ["elapsed_ns"])
                self.assertGreater(elapsed_ns, 0)

    def test_the_floor_between_cores_passes_its_check(self) -> None:
        self.assertGreater(self.program.run("cacheline", OPS, 2, ["elapsed_ns"])[0], 0)

    def test_waiting_processes_take_memory_and_answer(self) -> None:
        for variant in (name for each in catalog.FOOTPRINTS for name in each.variants):
            with self.subTest(variant=variant):
                keys = ["resident_bytes", "page_table_bytes"]
                resident_bytes, _ = self.program.run(variant, OPS, 1, keys)
                self.assertGreater(resident_bytes, 0)

    def test_processes_answer_after_idling(self) -> None:
        cpu_ns, _ = self.program.run(catalog.IDLE, OPS, catalog.IDLE_THREADS, ["cpu_ns", "sleeps"])
        self.assertGreater(cpu_ns, 0)  # the process that measures has to sleep and wake

    def test_bad_arguments_get_the_usage(self) -> None:
        names = [(name, OPS) for name in ("nothing", "fresh:0", "fresh:0:mail:", "x:0:mail:pinned")]
        for name, ops in (*names, ("ring", 0), ("ring", OPS + 1), ("ring", -OPS)):
            with self.subTest(name=name, ops=ops), self.assertRaisesRegex(BenchError, "usage:"):
                self.program.run(name, ops, 1, [])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
