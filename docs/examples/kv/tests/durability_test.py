"""Kills, torn and damaged logs, a full disk, and failures injected by faults.c."""

import contextlib
import random
import resource
import select
import signal
import struct
import subprocess
import threading
from pathlib import Path

from harness import SANITIZED, SETTINGS, TIMEOUT_S, Case, Client, Server, encode, main, wait_until

FILE_HEADER = b"xtckvlog\1\0\0\0"
NEVER = 2**63 - 1
REFUSED = "-MISCONF Errors writing to the AOF file: "


def siphash13(k0: int, data: bytes) -> int:
    mask = 2**64 - 1
    v = [k0 ^ 0x736F6D6570736575, 0x646F72616E646F6D, k0 ^ 0x6C7967656E657261, 0x7465646279746573]

    def rotate(word: int, bits: int) -> int:
        return (word << bits | word >> (64 - bits)) & mask

    def mix() -> None:
        for a, b, bits, turn in ((0, 1, 13, 32), (2, 3, 16, 0), (0, 3, 21, 0), (2, 1, 17, 32)):
            v[a] = (v[a] + v[b]) & mask
            v[b] = rotate(v[b], bits) ^ v[a]
            v[a] = rotate(v[a], turn)

    padded = data + bytes(7 - len(data) % 8) + bytes([len(data) & 255])
    for (word,) in struct.iter_unpack("<Q", padded):
        v[3] ^= word
        mix()
        v[0] ^= word
    v[2] ^= 255
    for _ in range(3):
        mix()
    return v[0] ^ v[1] ^ v[2] ^ v[3]


def with_record(log: bytes, *changes: tuple[bytes, bytes]) -> bytes:
    """Appends a record by the description in README.md."""
    body = b"".join(struct.pack("<qII", NEVER, len(k), len(v)) + k + v for k, v in changes)
    header = b"\xffrec" + struct.pack("<QQ", len(body), siphash13(len(log), body))
    return log + header + struct.pack("<Q", siphash13(len(log), header))[:4] + body


class Writer(threading.Thread):
    """Writes a new key, a pair of keys and two counters, over and over, until the server goes."""

    def __init__(self, port: int, name: str) -> None:
        super().__init__(name=name)
        self.client = Client(port)
        self.n_acknowledged = 0
        self.wrong = None
        self.start()

    def run(self) -> None:
        with contextlib.suppress(ConnectionError), contextlib.closing(self.client):
            while not self.wrong:
                n = self.n_acknowledged + 1
                replies = self.client.pipeline(
                    ("SET", f"{self.name}/{n}", str(n) * 50),
                    ("MSET", f"{self.name}/a", n, f"{self.name}/b", n),
                    ("MULTI",),
                    ("INCR", f"{self.name}/count"),
                    ("DECR", f"{self.name}/debt"),
                    ("EXEC",),
                )
                if replies == ["+OK", "+OK", "+OK", "+QUEUED", "+QUEUED", [n, -n]]:
                    self.n_acknowledged = n
                else:
                    self.wrong = replies


class Kills(Case):
    def check(self, server: Server, writers: list[Writer]) -> None:
        client = self.connect(server)
        for writer in writers:
            self.assertIsNone(writer.wrong)
            numbers = range(1, writer.n_acknowledged + 1)
            keys = [f"{writer.name}/{end}" for end in ("a", "b", "count", "debt", *numbers)]
            a, b, count, debt, *values = client.call("MGET", *keys)
            self.assertEqual(values, [b"%d" % n * 50 for n in numbers])
            self.assertEqual((a, int(count)), (b, -int(debt)))
            self.assertIn(int(a) - writer.n_acknowledged, (0, 1))
            self.assertIn(int(count) - writer.n_acknowledged, (0, 1))

    def load(self, server: Server, name: str, goal: int) -> list[Writer]:
        writers = [Writer(server.port, f"{name}.{i}") for i in range(4)]
        wait_until(lambda: all(w.n_acknowledged >= goal or not w.is_alive() for w in writers))
        return writers

    def kill_repeatedly(self, backend: str) -> None:
        self.env["XTC_IO_BACKEND"] = backend
        server = self.launch()
        if not server.port and backend == "uring":
            server.wait()
            self.assertIn("uring", server.errors)
            self.skipTest(server.errors)
        rng = random.Random(backend)
        writers = []
        for turn in range(4 if SANITIZED else 16):
            writers += self.load(server, str(turn), rng.randint(1, 30))
            server.kill()
            for writer in writers:
                writer.join()
            options = ["--loops", "13"[turn % 2], "--fsync", ("always", "no")[turn // 2 % 2]]
            server = self.start(*options, "--port", str(server.port))
            self.check(server, writers)

    def test_uring(self) -> None:
        self.kill_repeatedly("uring")

    def test_epoll(self) -> None:
        self.kill_repeatedly("epoll")

    def test_poll(self) -> None:
        self.kill_repeatedly("poll")

    def test_a_signal_stops_it_cleanly_under_load(self) -> None:
        for signo, loops in ((signal.SIGTERM, "1"), (signal.SIGTERM, "3"), (signal.SIGINT, "2")):
            server = self.start("--loops", loops)
            self.connect(server).send(b"*2\r\n$3\r\nGET")
            writers = self.load(server, loops, 10)
            self.assertEqual((server.stop(signo), server.errors), (0, ""))
            for writer in writers:
                writer.join()
            server = self.start()
            self.check(server, writers)
            self.assertEqual((server.stop(), server.errors), (0, ""))


class Recovery(Case):
    def setUp(self) -> None:
        super().setUp()
        self.dir.mkdir()
        self.first = with_record(FILE_HEADER, (b"a", b"1"))
        self.both = with_record(self.first, (b"b", b"2"), (b"c", b"3"))

    def test_the_format_is_as_documented(self) -> None:
        server = self.start()
        self.connect(server).call("SET", "key", "a value of some length")
        server.stop()
        expected = with_record(with_record(FILE_HEADER), (b"key", b"a value of some length"))
        self.assertEqual(self.log.read_bytes(), with_record(expected))
        self.assertEqual((self.dir / "kv.log.size").read_text(), f"{len(expected) + 24}\n")

    def test_a_log_that_release_1_wrote(self) -> None:
        self.log.write_bytes((Path(__file__).parent / "written_by_1.0.0.bin").read_bytes())
        expected = {
            "a": b"1",
            "b": None,
            "n": b"2",
            b"\0\xff": bytes(600),
            "late": b"z",
            "soon": None,
        }
        for _ in range(2):
            server = self.start()
            replies = self.connect(server).pipeline(("MGET", *expected), ("DBSIZE",))
            self.assertEqual(replies, [list(expected.values()), 4])
            self.assertEqual((server.stop(), server.errors), (0, ""))

    def test_a_tail_torn_at_every_length(self) -> None:
        for length in range(len(self.first) + 1, len(self.both), 5 if SANITIZED else 1):
            for zeros in (b"", bytes(100)):
                self.log.write_bytes(self.both[:length] + zeros)
                server = self.start("--fsync", "no")
                replies = self.connect(server).pipeline(("MGET", *"abc"), ("SET", "d", 4))
                self.assertEqual(replies, [[b"1", None, None], "+OK"])
                server.kill()
                self.assertRegex(server.errors, f"torn tail of .* at offset {len(self.first)};")
                self.assertEqual(self.log.read_bytes(), with_record(self.first, (b"d", b"4")))
                kept = Path(server.errors.split("kept in ")[1].strip()).read_bytes()
                self.assertEqual(kept, self.both[len(self.first) : length].rstrip(b"\0"))

    def test_a_tail_with_any_one_sector_unwritten(self) -> None:
        # With the second length, the header of the torn record lies in two sectors.
        for length in (1, 450):
            first = with_record(FILE_HEADER, (b"a", b"1" * length))
            for sector in range(0, 2048, 512):
                log = bytearray(with_record(first, (b"b", b"2" * 2000)))
                start = max(sector, len(first))
                log[start : sector + 512] = bytes(sector + 512 - start)
                self.log.write_bytes(log)
                server = self.start()
                self.assertEqual(self.connect(server).call("MGET", *"ab"), [b"1" * length, None])
                server.kill()
                self.assertIn("torn tail", server.errors)

    def test_a_tail_that_cannot_be_kept_is_not_cut(self) -> None:
        self.log.write_bytes(self.both[:-1])
        self.program, self.env["KV_FAULTS"] = SETTINGS["faulty"], str(self.temporary)
        (self.temporary / "fail-fsync").touch()
        self.assert_refuses_to_start("kv.log.torn.1: Input/output error")
        self.assertEqual(self.log.read_bytes(), self.both[:-1])

    def test_a_log_that_has_shrunk_since_the_stop_is_reported(self) -> None:
        for rest in (self.first, self.first[:5], b"", None):
            self.log.write_bytes(self.both)
            self.start().stop()
            self.log.unlink()
            if rest is not None:
                self.log.write_bytes(rest)
            server = self.start()
            server.stop()
            self.assertIn(f"had {len(self.both) + 24} bytes when kv stopped", server.errors)

    def test_damage_to_any_byte(self) -> None:
        for at in range(0, len(self.both), 5 if SANITIZED else 1):
            log = bytearray(self.both)
            log[at] ^= 0x10
            self.log.write_bytes(log)
            message = (
                "not a kv log: wrong magic at offset 0"
                if at < 8
                else f"unknown version {1 ^ 0x10 << 8 * (at - 8)} at offset 8"
                if at < 12
                else f"corrupt record at offset {12 if at < len(self.first) else len(self.first)};"
            )
            self.assert_refuses_to_start(f"{self.log}: {message}")
            self.assertEqual(self.log.read_bytes(), log)

    def test_a_start_compacts(self) -> None:
        log = FILE_HEADER
        for digit in b"123":
            log = with_record(log, (b"k", bytes([digit]) * 30_000))
        self.log.write_bytes(with_record(log, (b"k", b"last")))
        self.start().stop()
        compacted = with_record(with_record(FILE_HEADER, (b"k", b"last")))
        self.assertEqual(self.log.read_bytes(), compacted)

    def test_overwrites_leave_the_log_bounded(self) -> None:
        server = self.start("--fsync", "no")
        client = self.connect(server)
        client.pipeline(("MSET", *range(2000)), ("DEL", 0))
        for n in range(40):
            client.call("SET", "k", bytes([n]) * 2**20)
            self.assertLess(self.log.stat().st_size, 20 * 2**20)
        server.kill()
        client = self.connect(self.start())
        self.assertTrue(client.call("GET", "k") == bytes([39]) * 2**20)
        self.assertEqual(client.pipeline(("DBSIZE",), ("MGET", 0, 2)), [1000, [None, b"3"]])


def spoil(kind: str, log: bytes, at: int, rng: random.Random) -> bytes:
    """Returns the log with damage from `at` on."""
    n = rng.choice([1, 2, 30, 700])
    if kind == "insert":
        return log[:at] + rng.choice([rng.randbytes(n), b"x" * n]) + log[at:]
    if kind == "repeat":
        return log[:at] + log[max(at - n, 0) : at] + log[at:]
    if kind == "delete":
        end = min(at + n, len(log) - 24)  # to take the seal too would be to truncate
        return log[:at] + log[end:]
    new = {
        "flip": bytes([log[at] ^ 1 << rng.randrange(8)]),
        "overwrite": rng.randbytes(n),
        "zero": bytes(rng.choice([512, 4096])),
        "length": struct.pack("<Q", len(log) + rng.randrange(2 ** rng.randrange(1, 60))),
    }[kind][: len(log) - at]
    return log[:at] + new + log[at + len(new) :]


class Damage(Case):
    KINDS = ("insert", "repeat", "delete", "flip", "overwrite", "zero", "length")

    def setUp(self) -> None:
        super().setUp()
        self.dir.mkdir()

    def repair(self, status: int = 0) -> str:
        command = [self.program, "--repair", "--dir", str(self.dir)]
        done = subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stderr

    def assert_holds(self, expected: dict[bytes, bytes]) -> None:
        server = self.start("--fsync", "no")
        replies = self.connect(server).pipeline(("DBSIZE",), *[("GET", key) for key in expected])
        server.kill()
        self.assertEqual(replies, [len(expected), *expected.values()])
        self.assertEqual(server.errors, "")

    def check_seed(self, seed: int) -> None:
        rng = random.Random(seed)
        kind = self.KINDS[seed % len(self.KINDS)]
        log, records = FILE_HEADER, []
        for n in range(rng.randint(2, 30)):
            value = rng.randbytes(rng.choice([0, 8, 300]))
            changes = ((b"shared%d" % rng.randrange(3), b"%d" % n), (b"own%d" % n, value))
            start, log = len(log), with_record(log, *changes)
            records.append((start, log[start:], changes))
        start = rng.choice([rng.choice(records)[0], records[-1][0], 0 if kind != "length" else 12])
        at = start + 4 if kind == "length" else min(start + rng.randrange(1, 90), len(log) - 1)
        log = with_record(log)
        damaged = spoil(kind, log, at, rng)
        if damaged == log:
            return
        self.log.write_bytes(damaged)
        (self.dir / "kv.log.size").write_text(f"{len(log)}\n")

        first = next(i for i, (a, b) in enumerate(zip(log, damaged + b"?")) if a != b)
        starts = [0, 8, *[start for start, _, _ in records], len(log) - 24]
        self.assert_refuses_to_start(f"at offset {max(s for s in starts if s <= first)};")
        self.assertEqual(self.log.read_bytes(), damaged)

        intact = [changes for _, record, changes in records if record in damaged]
        if (
            not intact
            and not damaged.startswith(FILE_HEADER)
            and log[-24:] != damaged[len(log) - 24 :]
        ):
            self.assertIn("neither the header nor any record", self.repair(1))
            self.assertEqual(self.log.read_bytes(), damaged)
            return
        original = Path(self.repair().split("kept in ")[1].strip())
        self.assertEqual(original.read_bytes(), damaged)
        self.assert_holds(dict(change for changes in intact for change in changes))

    def test_any_damage_is_refused_and_repair_salvages_each_intact_record(self) -> None:
        for seed in range(int(SETTINGS.get("seeds", 14 if SANITIZED else 56))):
            with self.subTest(seed=seed):
                self.check_seed(seed)

    def test_records_that_have_changed_places_apply_in_their_first_order(self) -> None:
        first = with_record(FILE_HEADER, (b"k", b"old"))
        both = with_record(first, (b"k", b"new"))
        self.log.write_bytes(FILE_HEADER + both[len(first) :] + first[12:])
        self.assertIn(f"the record at offset 12 was written at {len(first)}", self.repair())
        self.assert_holds({b"k": b"new"})

    def test_repair_takes_nothing_from_a_value_that_is_a_log(self) -> None:
        first = with_record(FILE_HEADER, (b"a", b"1"))
        inner = with_record(with_record(first, (b"a", b"inner")), (b"b", b"inner"))
        middle = with_record(first, (b"copy", inner))
        log = bytearray(with_record(middle, (b"c", b"3")))
        log[len(first) : len(first) + 24] = bytes(24)
        self.log.write_bytes(log)
        gap = f"leaving out {len(middle) - len(first)} bytes at offset {len(first)}\n"
        self.assertIn(gap, self.repair())
        self.assert_holds({b"a": b"1", b"c": b"3"})

    def test_repair_changes_nothing_that_it_need_not_or_cannot_mend(self) -> None:
        self.assertIn("No such file", self.repair(1))
        for log, status, message in [
            (with_record(FILE_HEADER, (b"a", b"1")) + bytes(999), 0, "needs no repair"),
            (b"xtckvlog\2\0\0\0 of some later release", 1, "left as it is"),
            (bytes(999), 1, "neither the header nor any record"),
        ]:
            self.log.write_bytes(log)
            self.assertIn(message, self.repair(status))
            self.assertEqual((list(self.dir.iterdir()), self.log.read_bytes()), ([self.log], log))
        self.log.unlink()
        self.start()
        self.assertIn("in use by another kv", self.repair(1))


class FullDisk(Case):
    def test_overwrites_are_compacted_away_to_make_room(self) -> None:
        for mode in ("always", "no"):
            server = self.start("--fsync", mode)
            client = self.connect(server)
            resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (9000, resource.RLIM_INFINITY))
            for n in range(30):
                self.assertEqual(client.call("SET", "k", f"{n:1000}"), "+OK")
            server.kill()
        self.assertEqual(int(self.connect(self.start()).call("GET", "k")), 29)

    def fill(self, *options: str) -> None:
        server = self.start(*options)
        client = self.connect(server)
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (5000, resource.RLIM_INFINITY))
        replies = [client.call("SET", key, "v" * 1000) for key in range(6)]
        refused = REFUSED + "File too large"
        self.assertEqual(replies, ["+OK"] * 4 + [refused] * 2)
        self.assertEqual(
            client.pipeline(
                ("EXISTS", 0), ("DEL", 0), ("SET", 4, "v" * 1000), ("EXISTS", 0, 4), ("DBSIZE",)
            ),
            [1, refused, refused, 1, 4],
        )
        resource.prlimit(server.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        self.assertEqual(client.call("SET", 6, "v"), "+OK")
        server.kill()
        self.assertRegex(
            server.errors, r"^.*WARN  kv.writer\(\d+\): cannot write .*refusing writes\n.*again\n$"
        )
        server = self.start()
        found = self.connect(server).pipeline(*[("EXISTS", key) for key in range(7)])
        self.assertEqual(found, [1, 1, 1, 1, 0, 0, 1])
        self.assertEqual((server.stop(), server.errors), (0, ""))

    def test_synced(self) -> None:
        self.fill()

    def test_unsynced_on_several_loops(self) -> None:
        self.fill("--fsync", "no", "--loops", "2")


class Faults(Case):
    def setUp(self) -> None:
        super().setUp()
        self.program = SETTINGS["faulty"]
        self.env["KV_FAULTS"] = str(self.temporary)

    def calls(self) -> list[str]:
        return (self.temporary / "calls").read_text().split()

    @contextlib.contextmanager
    def fault(self, name: str) -> object:
        (self.temporary / "calls").write_text("")
        (self.temporary / name).touch()
        yield
        (self.temporary / name).unlink()

    def test_nothing_shows_before_it_is_in_the_log(self) -> None:
        for mode, call in (("always", "fdatasync"), ("no", "pwrite")):
            server = self.start("--fsync", mode)
            writer, follower, reader = (self.connect(server) for _ in range(3))
            with self.fault(f"hold-{call}"):
                writer.send(encode("INCR", mode))
                wait_until(lambda call=call: call in self.calls())
                follower.send(encode("INCR", mode))
                self.assertIsNone(reader.call("GET", mode))
                self.assertEqual(select.select([writer.socket, follower.socket], [], [], 0)[0], [])
            self.assertEqual((writer.read(), follower.read()), (1, 2))
            server.stop()

    def test_pipelines_and_clients_share_commits(self) -> None:
        server = self.start()
        first, *others = (self.connect(server) for _ in range(10))
        for client in others:
            client.call("PING")
        with self.fault("hold-fdatasync"):
            first.send(b"".join(encode("INCR", "n") + encode("GET", "n") for _ in range(200)))
            wait_until(lambda: "fdatasync" in self.calls())
            for client in others:
                client.send(encode("INCR", "n"))
            self.connect(server).call("PING")  # by its reply, the loop has seen the others
        self.assertEqual([first.read() for _ in range(400)][-2:], [200, b"200"])
        self.assertEqual(sorted(client.read() for client in others), list(range(201, 210)))
        self.assertEqual(self.calls().count("fdatasync"), 2)

    def test_a_file_whose_sync_failed_is_replaced(self) -> None:
        server = self.start()
        client = self.connect(server)
        client.call("SET", "a", 1)
        refused = REFUSED + "Input/output error"
        with self.fault("fail-fdatasync"):
            self.assertEqual(client.pipeline(("INCR", "a"), ("GET", "a")), [refused, b"1"])
        for step in ("pwrite", "fsync", "rename", "sync_dir"):
            with self.fault(f"fail-{step}"):
                self.assertEqual(client.call("SET", "b", 1), refused)
                self.assertNotIn("fdatasync", self.calls())
        with self.fault("none"):
            self.assertEqual(client.call("SET", "c", 1), "+OK")
        steps = [call for call in self.calls() if call != "pwrite"]
        self.assertEqual(steps, ["fsync", "rename", "sync_dir", "fdatasync"])
        server.kill()
        self.assertEqual(self.connect(self.start()).call("MGET", *"abc"), [b"1", None, b"1"])

    def test_a_transaction_is_refused_whole_when_its_commit_fails(self) -> None:
        client = self.connect(self.start())
        client.pipeline(("SET", "a", 1), ("WATCH", "a"), ("MULTI",), ("INCR", "a"))
        with self.fault("fail-pwrite"):
            replies = client.pipeline(
                *[("SET", "b", 1), ("EXEC",), ("GET", "z"), ("CLIENT", "GETNAME")],
                *[("CLIENT", "SETNAME", "x"), ("MULTI",), ("INCR", "c")],
            )
        aborted = f"-EXECABORT Transaction discarded because of: {REFUSED[1:]}Input/output error"
        self.assertEqual(replies, ["+QUEUED", aborted, None, None, "+OK", "+OK", "+QUEUED"])
        replies = client.pipeline(("EXEC",), ("MGET", *"abc"), ("CLIENT", "GETNAME"))
        self.assertEqual(replies, [[1], [b"1", None, b"1"], b"x"])

    def test_a_transaction_is_one_record(self) -> None:
        server = self.start()
        client = self.connect(server)
        client.call("SET", "big", bytes(100_000))  # its reply would pause a plain pipeline
        client.pipeline(("MULTI",), ("SET", "a", 1), ("GET", "big"), ("SET", "b", 1))
        with self.fault("none"):
            self.assertEqual(client.call("EXEC"), ["+OK", bytes(100_000), "+OK"])
        self.assertEqual(self.calls().count("fdatasync"), 1)
        server.kill()
        self.log.write_bytes(self.log.read_bytes().rstrip(b"\0")[:-1])
        self.assertEqual(self.connect(self.start()).call("EXISTS", "big", "a", "b"), 1)

    def test_a_refused_write_stays_gone_after_a_kill(self) -> None:
        server = self.start()
        with self.fault("fail-fdatasync"):
            self.assertIn(REFUSED, self.connect(server).call("SET", "a", 1))
        server.kill()
        self.assertIsNone(self.connect(self.start()).call("GET", "a"))

    def test_a_kill_at_each_step_of_a_compaction(self) -> None:
        self.dir.mkdir()
        log = with_record(with_record(FILE_HEADER, (b"k", bytes(70_000))), (b"k", b"v"))
        for step in ("pwrite", "rename", "sync_dir"):
            self.log.write_bytes(log)
            with self.fault(f"kill-{step}"):
                self.assertEqual(self.launch().wait(), -signal.SIGKILL)
            server = self.start()
            self.assertEqual(self.connect(server).call("GET", "k"), b"v")
            self.assertEqual(list(self.dir.iterdir()), [self.log])
            server.stop()

    def test_the_writer_restarts_until_the_supervisor_gives_up(self) -> None:
        server = self.start("--loops", "2")
        self.connect(server).call("SET", "a", 1)
        with self.fault("crash-fdatasync"):
            for written in range(1, 5):
                client = self.connect(server)
                self.assertEqual(client.call("GET", "a"), b"%d" % written)
                idle = self.connect(server)
                idle.call("PING")
                self.assertRaises(ConnectionError, client.call, "SET", "a", written + 1)
                self.assertRaises(ConnectionError, idle.read)
            self.assertEqual(server.wait(), 1)
        self.assertIn("gives up", server.errors)


if __name__ == "__main__":
    main()
