"""Tests the driver's logic, and runs libxtc's programs at a tiny size. It needs no peer."""

import contextlib
import io
import json
import os
import sys
import tempfile
import unittest
from functools import partial
from pathlib import Path
from unittest import mock

from iobench import cli, clients, report, rounds, workloads
from iobench.results import Comparison, Crowd, Results
from iobench.rounds import Sample
from iobench.servers import kv_command, serving
from xtcbench.program import BenchError

ARGUMENTS = sys.argv[1:]
GIVEN = dict(argument.removeprefix("--").split("=") for argument in ARGUMENTS)
KV, LOAD, READS = (Path(GIVEN[name]).absolute() for name in ("kv", "load", "reads"))

# Serves one connection, and answers every message with the first.
STALE_SERVER = """
import socket
listener = socket.create_server(("127.0.0.1", 0))
print("127.0.0.1:%d" % listener.getsockname()[1], flush=True)
connection, _ = listener.accept()
first = connection.recv(64, socket.MSG_WAITALL)
while connection.send(first) and connection.recv(64, socket.MSG_WAITALL):
    pass
"""


def at_rates(*per_second: int) -> list[Sample]:
    return [Sample(rate, 1e9, 5e8) for rate in per_second]


def cells(results: Results) -> list[list[str]]:
    lines = [line for line in report.as_markdown(results).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[2:]]


class LogicTest(unittest.TestCase):
    def test_rounds_rotate_and_fill_the_time(self) -> None:
        calls = []

        def run(name: str, ns_each: int, ops: int) -> Sample:
            calls.append((name, ops))
            return Sample(ops, ops * ns_each, 0)

        runs = {"fast": partial(run, "fast", 100), "slow": partial(run, "slow", 50_000)}
        samples = rounds.interleave(runs, 3, 0.5)
        fast, slow = ("fast", 5_000_000), ("slow", 10_000)
        self.assertEqual(calls[-6:], [fast, slow, slow, fast, fast, slow])
        self.assertEqual([sample.ops for sample in samples["slow"]], [10_000] * 3)

    def test_targets_are_judged_on_median_rates(self) -> None:
        samples = {
            "ours": at_rates(1, 900, 1000, 1100, 9000),
            "level": at_rates(*[1000] * 5),
            "ahead": at_rates(1250, 1125, 1250, 1250, 1250),
            "shown": at_rates(*[500] * 5),
        }
        comparison = Comparison("kv", "GET", samples, {"level": 1.0, "ahead": 0.85, "absent": 1.0})
        self.assertEqual(
            cells(Results({}, [comparison])),
            [
                ["GET", "ours", "1,000", "500.00", "50%", "-", "-", "-", "-"],
                ["", "level", "1,000", "500.00", "50%", "1.00x", "0.90-1.10", "1.00x", "yes"],
                ["", "ahead", "1,250", "400.00", "50%", "0.80x", "0.80-0.88", "0.85x", "NO"],
                ["", "shown", "500", "1000.00", "50%", "2.00x", "1.80-2.20", "-", "-"],
            ],
        )

    def test_memory_and_slowdown_are_judged_apart(self) -> None:
        crowds = [Crowd("big", 9, 8000, [2000], [2000]), Crowd("slow", 9, 7999, [2000], [3000])]
        self.assertEqual(
            cells(Results({}, crowds=crowds)),
            [
                ["big", "8,000", "8,000", "NO", "2.0", "2.0", "1.00x", "1.10x", "yes"],
                ["slow", "7,999", "8,000", "yes", "2.0", "3.0", "1.50x", "1.10x", "NO"],
            ],
        )

    def test_reads_the_rate_of_redis_benchmark(self) -> None:
        header = '"test","rps","avg_latency_ms"'
        self.assertEqual(clients.parse_redis_rate(f'{header}\n"GET","1250.50","0.2"'), 1250.5)
        for output in ("", header):
            with self.assertRaisesRegex(BenchError, "expected a rate"):
                clients.parse_redis_rate(output)


class ProgramsTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory(dir=os.environ.get("TEST_TMPDIR"))
        self.addCleanup(directory.cleanup)
        self.scratch = Path(directory.name)

    def bench(self, *words: str) -> str:
        tiny = ["--rounds=2", "--seconds=0.001", "--connections=50", f"--dir={self.scratch}"]
        with mock.patch.dict(os.environ), contextlib.redirect_stdout(io.StringIO()) as output:
            self.assertEqual(cli.main([*ARGUMENTS, *tiny, *words]), 0)
        self.assertEqual(list(self.scratch.iterdir()), [])
        return output.getvalue()

    def test_echo_and_idle_run_on_the_chosen_backend(self) -> None:
        words = ["--workloads", "echo", "idle", "--backend=epoll", "--json", "--peers"]
        results = json.loads(self.bench(*words))
        self.assertIn("backend=epoll", results["notes"]["libxtc"])
        [_, sample] = results["comparisons"][0]["samples"]["libxtc"]
        self.assertGreater(sample["cpu_ns"], 0)
        self.assertTrue(0 < sample["p50_ns"] <= sample["p99_ns"])
        self.assertEqual([crowd["server"] for crowd in results["crowds"]], ["echo", "kv"])
        for crowd in results["crowds"]:
            self.assertGreater(crowd["bytes_each"], 0)
            self.assertEqual(len(crowd["crowded_ns"]), 2)

    def test_missing_peers_are_named_with_their_packages(self) -> None:
        with mock.patch.dict(os.environ, PATH=str(self.scratch)):
            output = self.bench("--workloads", "kv", "echo", "--peers", "redis", "libuv")
        self.assertIn("- Redis: **not run**; install Debian's redis-server", output)
        self.assertIn("- libuv: **not run**; install Debian's libuv1-dev", output)
        self.assertRegex(output, r"\| 128 connections \| +libxtc \|")

    def test_kv_takes_the_keys_and_its_cpu_time_counts(self) -> None:
        with serving(kv_command(KV, "no"), self.scratch) as server:
            before_ns = server.cpu_ns()
            clients.fill(server)
            self.assertGreater(server.cpu_ns(), before_ns)

    def test_reads_bring_the_right_blocks(self) -> None:
        setting = workloads.Setting(self.scratch, LOAD, rounds=1, seconds=0.001)
        [comparison] = workloads.reads(setting, {"libxtc": READS}, {"case": "cached"}, n_blocks=16)
        self.assertGreater(comparison.samples["libxtc"][0].cpu_ns, 0)

    def test_a_wrong_block_is_caught(self) -> None:
        file = self.scratch / "zeros"
        file.write_bytes(bytes(16 * workloads.BLOCK_BYTES))
        with self.assertRaisesRegex(BenchError, "the wrong block"):
            workloads.read_blocks(READS, str(file), "cached", 100)

    def test_a_stale_echo_is_caught_and_the_server_stopped(self) -> None:
        stale = serving([sys.executable, "-c", STALE_SERVER], self.scratch)
        with self.assertRaisesRegex(BenchError, "a reply differs"), stale as server:
            clients.echoes(LOAD, "raw", server, 1, 2)
        self.assertFalse(Path(f"/proc/{server.pid}").exists())

    def test_a_server_that_cannot_start_is_quoted(self) -> None:
        failing = serving([sys.executable, "-c", "raise SystemExit('no' + ' room')"], self.scratch)
        with self.assertRaisesRegex(BenchError, "ended with status 1: no room"), failing:
            pass


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
