"""The log and xtc_main(), from outside a real program."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from datetime import datetime, timezone
from pathlib import Path

sys.path.append("docs/examples/kv/tests")
import junit

PATIENCE_S = 30


class Case(unittest.TestCase):
    def start(self, *arguments, stderr=subprocess.PIPE, **env):
        program = subprocess.Popen(
            ["xtc/app/fixture", *arguments],
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            env={**os.environ, "XTC_ADMIN": "0", **env},
        )
        self.addCleanup(program.__exit__, None, None, None)
        self.addCleanup(program.kill)
        return program

    def errors(self, *arguments, **env):
        return self.start(*arguments, **env).communicate(timeout=PATIENCE_S)[1].splitlines()


class Log(Case):
    def test_json_stays_json_with_reports_and_any_text(self):
        entries = [json.loads(line) for line in self.errors("flood", "500", XTC_LOG_FORMAT=" JSON")]
        self.assertEqual(len(entries), 1000)
        self.assertEqual(entries[0]["message"], 'line 0 says "a\nb\ufffd"')
        then = datetime.strptime(entries[0]["time"], "%Y-%m-%dT%H:%M:%S.%f%z")
        self.assertLess(abs((datetime.now(timezone.utc) - then).total_seconds()), 60)
        for pid in {entry["pid"] for entry in entries}:
            numbers = [int(each["message"].split()[1]) for each in entries if each["pid"] == pid]
            self.assertEqual(numbers, list(range(500)))
        report = json.loads(self.errors("levels", XTC_LOG_FORMAT="json")[-1])
        self.assertIn("this is not a stream", report["message"])

    def test_the_level_comes_from_the_environment(self):
        for level, count in (("Debug", 4), ("", 3), ("WARNING", 2), ("error", 1)):
            self.assertEqual(len(self.errors("levels", XTC_LOG_LEVEL=level)), count + 1)
        self.assertIn("XTC_LOG_LEVEL is not", self.errors("levels", XTC_LOG_LEVEL="loud")[0])

    def test_a_stalled_reader_costs_lines_that_are_counted_and_no_wait(self):
        program = self.start("flood", "20000")
        n_dropped = int(program.stdout.readline())
        text = program.stderr.read()
        self.assertGreater(n_dropped, 0)
        self.assertEqual(sum(map(int, re.findall(r"(\d+) lines were dropped", text))), n_dropped)
        self.assertEqual(text.count(" says "), 40000 - n_dropped)

    def test_a_crash_loses_no_line(self):
        with tempfile.TemporaryFile("w+") as file:
            self.assertEqual(self.start("crash", "5000", stderr=file).wait(), -signal.SIGABRT)
            file.seek(0)
            self.assertEqual(file.read().count(" says "), 5000)


class Main(Case):
    def test_the_end_of_the_grace_ends_a_program_whose_loop_is_stuck(self):
        program = self.start("hog", "50")
        program.stdout.readline()
        program.send_signal(signal.SIGTERM)
        self.assertEqual(program.wait(PATIENCE_S), -signal.SIGTERM)
        self.assertRegex(
            program.stderr.read(), r"0.05 s is over, with 1 task left: main \(\d+, run"
        )
        self.assertEqual(program.stdout.read(), "buffered\n")

    def test_a_second_signal_does_too(self):
        program = self.start("hog", "3600000")
        program.stdout.readline()
        program.send_signal(signal.SIGINT)
        program.send_signal(signal.SIGTERM)
        self.assertIn(-program.wait(PATIENCE_S), (signal.SIGINT, signal.SIGTERM))
        self.assertIn("a second signal came, with 1 task left", program.stderr.read())

    def test_the_admin_socket_is_open_unless_it_is_turned_off(self):
        for setting, count in (("", 1), ("off", 0)):
            with tempfile.TemporaryDirectory(dir="/tmp") as folder:
                program = self.start("idle", XTC_ADMIN=setting, XTC_ADMIN_DIR=folder)
                program.stdout.readline()
                self.assertEqual(len(list(Path(folder).glob("*.sock"))), count)
                program.send_signal(signal.SIGTERM)
                self.assertEqual(program.wait(PATIENCE_S), 0)
                self.assertEqual(list(Path(folder).iterdir()), [])


if __name__ == "__main__":
    junit.run(sys.argv[1:])
