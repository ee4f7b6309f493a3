"""ps, loops, stacks, why, slow and top, on real programs; top in a real terminal."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

sys.path.append("docs/examples/kv/tests")
import junit

XTC, SCENES, KV, SHOP = (str(Path(path).absolute()) for path in sys.argv[1:5])
SOURCE = Path("tools/xtc/views/scenes.c").read_text(errors="replace").splitlines()
AWKWARD = 'a "b"\\x0a\\x1b[31m\\xff é'
PATIENCE_S = 30


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE, 1) if f"/* {comment} */" in line)


class Case(unittest.TestCase):
    def setUp(self):
        self.place = tempfile.mkdtemp(prefix="xtc-test-", dir="/tmp")
        self.addCleanup(shutil.rmtree, self.place)
        self.env = os.environ | {"XTC_ADMIN": "1", "XTC_ADMIN_DIR": self.place, "LC_ALL": "C.UTF-8"}

    def launch(self, *command):
        pipe = subprocess.PIPE
        program = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=self.env, text=True)
        self.addCleanup(program.communicate)
        self.addCleanup(program.kill)
        return program

    def start(self, *scene, program=SCENES):
        self.program = self.launch(program, *map(str, scene))
        return self.program.stdout.readline()

    def xtc(self, command, *options, status=0):
        arguments = [XTC, command, str(self.program.pid), *options]
        done = subprocess.run(arguments, env=self.env, capture_output=True, check=False)
        self.assertIn(done.returncode, status if isinstance(status, tuple) else (status,), done)
        self.assertNotRegex(done.stdout, rb"[\x00-\x09\x0b-\x1f]")
        return done.stdout.decode()

    def json(self, command, *options, status=0):
        return json.loads(self.xtc(command, "--json", *options, status=status))

    def until(self, get, is_right):
        deadline = time.monotonic() + PATIENCE_S
        while not is_right(got := get()):
            self.assertLess(time.monotonic(), deadline, got)
            time.sleep(0.02)
        return got

    def start_crowd(self, count, program=SCENES):
        self.start("crowd", count, program=program)
        self.until(
            lambda: self.json("ps", "--interval=0", "--filter=parked"),
            lambda tasks: len(tasks) == count + 3,
        )


class Listings(Case):
    def test_the_tree_has_supervisors_owners_and_groups(self):
        self.start("workers", 2)
        tasks = self.until(
            lambda: self.json("ps", "--interval=0", "--filter=chan_recv"),
            lambda tasks: len(tasks) == 2,
        )
        self.assertEqual(tasks[0]["wait"]["text"], "receiving from channel jobs (0 of 64)")
        self.assertEqual(tasks[0]["group"]["name"], "workers")
        header, *rows = self.xtc("ps", "--tree", "--interval=0", "--filter=chan_recv").splitlines()
        names = [row[header.index("NAME") : header.index("LOOP")].rstrip() for row in rows]
        expected = ["root", "  dispatcher", "    group workers", "      workers", "      workers"]
        self.assertEqual(names, expected)
        self.assertEqual(rows[1].split()[0], tasks[0]["parent"])

    def test_ps_says_what_each_task_is_doing(self):
        self.start_crowd(3)
        tasks = self.until(lambda: self.json("ps"), lambda tasks: tasks[0]["share"] > 0.5)
        self.assertEqual([task["name"] for task in tasks[:2]], ["spinner", "hoarder"])
        self.assertEqual(tasks[1]["mailbox"]["length"], 42)
        self.assertEqual(tasks[1]["wait"]["kind"], "sleep")
        self.assertGreater(tasks[1]["wait"]["parked_ns"], 200_000_000)
        site = tasks[1]["spawn_site"]
        self.assertEqual((site["function"], site["file"]), ("start", "tools/xtc/views/scenes.c"))
        self.assertIn(line_of("the spawn site") - site["line"], (0, 1, 2))
        self.assertIn('a "b"\n\x1b[31m\\xff é', [task["name"] for task in tasks])
        text = self.xtc("ps", "--interval=0")
        self.assertIn(AWKWARD, text)
        self.assertIn("[take_and_idle]", text)
        self.assertEqual(len(self.json("ps", "--interval=0", "--filter=MEMB", "-n", "2")), 2)

    def test_ps_names_the_holder_of_a_lock(self):
        self.start("held")
        self.until(
            lambda: self.xtc("ps", "--interval=0"),
            lambda text: re.search(r"patient .* mutex 0x\w+, held by dozer", text),
        )

    def test_loops_shows_a_busy_loop(self):
        self.start_crowd(3)
        (loop,) = self.until(
            lambda: self.json("loops")["loops"], lambda loops: loops[0]["turns_per_second"] > 0
        )
        self.assertEqual((loop["processes"], loop["parked"]), (7, 6))
        self.assertGreater(loop["busy"], 0.5)
        self.assertIn("pool: 0 of 64 threads busy", self.xtc("loops", "--interval=0"))

    def test_stacks_are_grouped_with_files_and_lines(self):
        self.start_crowd(50)
        largest = self.json("stacks")[0]
        self.assertEqual(largest["count"], 51)
        places = [
            (f["function"], f["line"]) for f in largest["stack"] if "scenes" in (f["file"] or "")
        ]
        self.assertEqual(places, [("nap", line_of("the nap")), ("idle", line_of("the idle line"))])
        self.assertIn(AWKWARD, self.xtc("stacks"))
        self.assertRegex(self.xtc("stacks", largest["tasks"][0]["pid"]), "^1 task, parked")
        self.xtc("stacks", "12345", status=4)

    def test_a_program_that_was_deleted_keeps_its_names(self):
        copy = shutil.copy(SCENES, self.place)
        self.start_crowd(1, program=copy)
        os.unlink(copy)
        self.assertIn("idle at tools/xtc/views/scenes.c", self.xtc("stacks"))


class Why(Case):
    def expect(self, scene, kind, text, culprits, function=None):
        """Of the first finding. A busy machine may keep a program from its trouble for a while."""

        def is_right(findings):
            if not findings:
                return False
            first = findings[0]
            stacks = [first.get("stack", []), *(culprit["stack"] for culprit in first["culprits"])]
            return (
                first["kind"] == kind
                and re.search(text, first["text"])
                and {culprit["name"] for culprit in first["culprits"]} == set(culprits.split())
                and function in [None, *(frame["function"] for stack in stacks for frame in stack)]
            )

        self.start(*scene.split())
        self.until(lambda: self.json("why", "--seconds=0.3", status=(0, 1))["findings"], is_right)

    def test_a_lock_cycle(self):
        words = "2 tasks .* lock cycle. 1 more task is stuck"
        self.expect("deadlock", "deadlock", words, "deposit withdraw", "take_both")
        text = self.xtc("why", "--seconds=0.25", status=1)
        self.assertRegex(text, r"deposit \(\d+\) waits for mutex 0x\w+, held by withdraw")
        self.assertNotIn("Blocked", text)

    def test_a_lock_cycle_that_times_out_and_tries_again(self):
        self.expect("deadlock 100", "deadlock", "try again", "deposit withdraw")

    def test_a_call_cycle(self):
        self.expect("calls", "deadlock", "call cycle", "orders stock", "xtc_svr_call")

    def test_a_join_of_workers_whose_channel_was_never_closed(self):
        self.expect("unclosed 20", "deadlock", "2 tasks .* 19 more", "dispatcher workers", "drain")
        text = self.xtc("why", "--seconds=0.25", status=1)
        self.assertRegex(text, r"dispatcher \(\d+\) is joining group workers \(20 running\)\n")

    def test_a_join_of_a_child_that_needs_the_owners_lock(self):
        self.expect("locked_join 40", "deadlock", "2 tasks", "owner helper", "join_holding")

    def test_receivers_that_nobody_is_left_to_send_to(self):
        self.expect("standstill", "deadlock", "every task .* 2 wait on a channel", "left right")

    def test_a_send_that_nobody_receives(self):
        self.expect("unheard", "blocked", r"sending to channel results \(0 of 0\)", "producer")

    def test_idle_workers_whose_feeder_is_alive(self):
        self.start("workers", 3)
        self.until(
            lambda: self.json("ps", "--interval=0", "--filter=parked"),
            lambda tasks: len(tasks) == 6,
        )
        self.assertRegex(self.xtc("why", "--seconds=0.3"), "^Nothing is wrong")

    def test_an_idle_worker_whose_feeder_waits_for_mail(self):
        self.start("awaiting_mail")
        self.until(
            lambda: self.json("ps", "--interval=0", "--filter=parked"),
            lambda tasks: len(tasks) == 2,
        )
        self.assertRegex(self.xtc("why", "--seconds=0.3"), "^Nothing is wrong")

    def test_a_long_ring_of_full_mailboxes(self):
        self.expect("ring 5000", "deadlock", "5000 tasks", "link")

    def test_a_lock_that_is_held_through_a_sleep(self):
        self.expect("held", "blocked", "patient", "dozer", "take_and_idle")

    def test_a_hog_that_never_gives_way(self):
        self.expect("hog 3600000", "hog", "without yielding", "cruncher", "crunch")

    def test_a_hog_that_takes_long_turns(self):
        self.expect(
            "hog 50", "hog", r"cruncher .* without yielding \d+ times", "cruncher", "crunch"
        )

    def test_hogs_that_share_a_loop(self):
        self.expect("hogs 4", "hog", "on average", "cruncher")

    def test_a_loop_that_nobody_runs(self):
        self.expect("unattended", "unattended", "loop 1, where 1 task", "")

    def test_a_timer_callback_that_blocks(self):
        self.expect("callback", "blocking", "a timer callback .* blocked in", "", "block_in_pause")

    def test_a_slow_consumer(self):
        self.expect("slow 1000000", "backlog", "keeps growing", "indexer", "consume_slowly")

    def test_a_slow_consumer_that_holds_its_sender_up(self):
        self.expect("slow 32", "backlog", "is full.* 1 sender waits", "indexer")

    def test_a_saturated_pool(self):
        self.expect("pool", "pool", "2 threads are busy, and 3 more", "resolver", "use_pool")

    @unittest.skipUnless(shutil.which("redis-benchmark"), "redis-benchmark is not installed")
    def test_a_healthy_kv_under_load(self):
        options = ["--port", 0, "--dir", f"{self.place}/kv", "--loops", 2, "--fsync", "no"]
        port = self.start(*options, program=KV).rsplit(":", 1)[1].strip()
        load = ["--csv", "-n", "20000000", "-t", "set"]
        benchmark = self.launch("redis-benchmark", "-h", "127.0.0.1", "-p", port, *load)
        self.until(lambda: self.json("ps", "--interval=0"), lambda tasks: len(tasks) > 50)
        self.assertRegex(self.xtc("why", "--seconds=2"), "^Nothing is wrong")
        self.assertIsNone(benchmark.poll())


class Spans(Case):
    """On the service that docs/debugging.md walks through."""

    def setUp(self):
        super().setUp()
        self.program = self.launch(SHOP)
        self.until(lambda: self.xtc("slow", status=(0, 3)), lambda text: "checkout: " in text)

    def slowest_with(self, is_right):
        """The first part that is right, of any slow span, with that span."""

        def find():
            (name,) = self.json("slow", "-n30")
            return [(s, p) for s in name["slowest"] for p in s["parts"] if is_right(s, p)]

        return self.until(find, bool)[0]

    def test_slow_finds_the_one_order_in_5000(self):
        span, part = self.slowest_with(
            lambda _, part: part["kind"] == "wait" and part["name"] == "stock"
        )
        self.assertEqual(int(span["id"]) % 5000, 0)
        self.assertGreater(part["ns"], 20_000_000)
        self.assertIn("reserve", [frame["function"] for frame in part["stack"]])
        total_ns = sum(each["ns"] for each in span["parts"])
        self.assertAlmostEqual(total_ns / span["duration_ns"], 1, delta=0.02)
        (name,) = self.json("slow", "-n30")
        queued = [s["ago_ns"] for s in name["slowest"] if s["parts"][0]["kind"] == "queued"]
        self.assertLess(sum(abs(ago_ns - queued[0]) < part["ns"] / 2 for ago_ns in queued), 3)
        self.assertRegex(self.xtc("slow", "--filter=CHECK"), r"span \d+ took .* times the median")
        self.xtc("slow", "--filter=refund", status=4)

    def test_why_names_the_blocking_call(self):
        def blocking():
            findings = self.json("why", "--seconds=0.25", status=(0, 1))["findings"]
            return [each["text"] for each in findings if each["kind"] == "blocking"]

        self.until(blocking, lambda texts: any(re.search("audit .*nanosleep", t) for t in texts))

    def test_record_takes_only_a_known_name(self):
        path = Path(self.place, "perf.data")
        self.xtc("record", "--span=refund", f"-o{path}", status=4)
        self.assertFalse(path.exists())
        self.xtc("record", "--span=Checkout", "--mode=wall", "--seconds=0.5", f"-o{path}")
        self.assertIn(b"client", path.read_bytes())

    def test_timeline_says_what_it_has_lost(self):
        self.start("hog", 0)
        command = [XTC, "timeline", str(self.program.pid), "-o", f"{self.place}/trace.json"]
        said = subprocess.run(command, env=self.env, capture_output=True, text=True, check=True)
        self.assertRegex(said.stderr, r"\d+ earlier events were overwritten; .* its last \d")


@unittest.skipUnless(shutil.which("tmux"), "tmux is not installed")
class Top(Case):
    def tmux(self, *arguments):
        command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{self.place}/tmux", *arguments]
        env = self.env | {"SHELL": "/bin/sh"}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    def open(self, *settings):
        self.start_crowd(100)
        top = shlex.join(["env", *settings, XTC, "top", str(self.program.pid), "--interval=0.1"])
        shell = f"trap : INT; stty -g; {top}; echo status $?; stty -g; exec sleep 60"
        self.tmux("new-session", "-d", "-x", "140", "-y", "24", shell)
        self.addCleanup(self.tmux, "kill-server")
        self.see(r"WAITS FOR\n.* spinner ")

    def see(self, pattern, *options):
        return self.until(
            lambda: self.tmux("capture-pane", "-p", *options), re.compile(pattern).search
        )

    def assert_ends_with(self, status):
        screen = self.see(rf"status {status}\n\S+\n")
        self.assertNotIn("WAITS FOR", screen)
        modes = re.findall(r"^\w+(?::\w+){9,}$", screen, re.MULTILINE)
        self.assertEqual(modes, [modes[0]] * 2)
        return screen

    def test_sorting_filtering_and_opening(self):
        self.open()
        self.see(r"104 processes(.|\n)* \d+% ")
        self.tmux("send-keys", "s")
        self.see(r"WAITS FOR\n.* hoarder .* 42 (.|\n)*sort: mailbox")
        self.tmux("send-keys", "End")
        self.see(re.escape(AWKWARD))
        self.tmux("send-keys", "/", "hoarx", "BSpace", "Enter")
        self.assertNotIn("member", self.see("filter: hoar  "))
        self.tmux("send-keys", "Enter")
        self.see(rf"mailbox 42 of(.|\n)*idle at \S+scenes.c:{line_of('the idle line')}")
        self.tmux("send-keys", "Left", "?")
        self.see("clear the filter")
        self.tmux("send-keys", "q")
        self.assert_ends_with(0)

    def test_groups(self):
        self.open()
        self.see(r"resident \d")
        self.tmux("send-keys", "g", "/", "memb", "Enter")
        self.see(r"WAITS FOR\n.* member \(100\) .*\n\n")
        self.tmux("send-keys", "Enter")
        self.see(r"(.* member .*\n){5}sort: busy  filter: member ")

    def test_the_banner_has_the_worst_finding(self):
        self.start("deadlock")
        self.tmux("new-session", "-d", shlex.join([XTC, "top", str(self.program.pid)]))
        self.addCleanup(self.tmux, "kill-server")
        self.see("xtc why, 1 of 1: Deadlock: 2 tasks")

    def test_resizing(self):
        self.open()
        self.tmux("resize-window", "-x", "5", "-y", "2")
        self.see(r"^scene\nsort:\n$")
        self.tmux("resize-window", "-x", "50", "-y", "12")
        self.assertNotIn("SPAWNED", self.see("NAME .*WAITS FOR"))
        self.tmux("resize-window", "-x", "160", "-y", "60")
        self.see(r"SPAWNED AT.*(\n.+){54}\nsort: ")
        self.tmux("send-keys", "C-c")
        self.assert_ends_with(0)

    def test_colours(self):
        self.open()
        self.see(r"\x1b\[32m", "-e")

    def test_no_colours_and_no_utf8(self):
        self.open("NO_COLOR=1", "LC_ALL=C")
        self.assertNotRegex(self.see(r"spinner .* [1-9]\d*% ", "-e"), r"\x1b\[[\d;]*3[0-7]m")
        self.tmux("send-keys", "End")
        self.see(re.escape("\\xff \\xc3\\xa9"))

    def test_the_end_of_the_program(self):
        self.open()
        self.program.kill()
        self.assertIn("has ended", self.assert_ends_with(3))

    def test_no_terminal(self):
        self.start("held")
        self.xtc("top", status=2)


if __name__ == "__main__":
    junit.run(sys.argv[5:])
