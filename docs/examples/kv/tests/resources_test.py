"""What clients cost in memory and descriptors. --churn=N sets how many connect in turn."""

import contextlib
import os
import resource
import socket
import struct
import time
from pathlib import Path

from harness import SANITIZED, SETTINGS, TIMEOUT_S, Case, Server, encode, main, wait_until

MIB = 2**20


class Resources(Case):
    def assert_grew_less(self, server: Server, before: int, limit: int) -> None:
        # A sanitizer keeps freed memory, and adds its own.
        if not SANITIZED:
            self.assertLess(server.resident_bytes() - before, limit)

    def dial(self, server: Server, request: bytes) -> socket.socket:
        client = socket.create_connection(("127.0.0.1", server.port), TIMEOUT_S)
        client.sendall(request)
        self.assertEqual(client.recv(1), b"+")
        return client

    def test_idle_connections(self) -> None:
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        count = 200 if SANITIZED else 10_000
        if hard < count + 100 or os.sysconf("SC_PAGESIZE") != 4096:
            self.skipTest("this needs more descriptors, and 4 KiB pages")
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, hard))  # kv must raise it
        server = self.start("--fsync", "no")
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        before = server.resident_bytes()
        with contextlib.ExitStack() as clients:
            for _ in range(count):
                clients.enter_context(self.dial(server, b"SET k v\r\nGET k\r\nWHAT\r\n"))
            print(f"{(server.resident_bytes() - before) // count} bytes for each of {count}")
            # Unoptimised frames reach a second page of each stack.
            self.assert_grew_less(server, before, count * (12000 if "debug" in SETTINGS else 8000))
            self.assertEqual(server.stop(), 0)

    def test_connections_in_turn(self) -> None:
        server = self.start("--fsync", "no", "--loops", "2")
        n_sockets = server.n_sockets()

        def churn(count: int) -> tuple[int, int]:
            for n in range(count):
                with self.dial(
                    server, (b"SET k v\r\n", b"PING\r\n*1\r\n", b"QUIT\r\n")[n % 3]
                ) as c:
                    # Most end in a reset, since a close holds its port for a minute.
                    if n % 16 != 0:
                        c.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            wait_until(lambda: server.n_sockets() == n_sockets)
            resident, n_open = server.resident_bytes(), server.n_descriptors()
            print(f"after {count} more: {resident} bytes resident, {n_open} descriptors")
            return resident, n_open

        before, n_descriptors = churn(200 if SANITIZED else 1000)
        count = 500 if SANITIZED else int(SETTINGS["churn"])
        # On io_uring, the acceptor has a descriptor of its own just while it waits.
        self.assertAlmostEqual(churn(count)[1], n_descriptors, delta=1)
        self.assert_grew_less(server, before, MIB // 4 + 2 * count)

    def test_a_client_that_never_reads(self) -> None:
        server = self.start("--fsync", "no")
        other = self.connect(server)
        other.call("SET", "k", bytes(100_000))
        before = server.resident_bytes()
        for request in (b"GET k\r\n", b"INCR n\r\nGET k\r\n"):
            greedy = self.connect(server).socket
            greedy.settimeout(0.1)
            with self.assertRaises(socket.timeout):
                for _ in range(10_000):
                    greedy.sendall(request * 10_000)
            self.assertEqual(other.pipeline(("SET", "a", 1), ("GET", "a")), ["+OK", b"1"])
        self.assert_grew_less(server, before, 8 * MIB)

    def test_headers_reserve_nothing(self) -> None:
        def mapped_bytes() -> int:
            pages = int(Path(f"/proc/{server.pid}/statm").read_text().split()[0])
            return pages * os.sysconf("SC_PAGESIZE")

        server = self.start()
        self.connect(server).call("PING")
        before = mapped_bytes()
        for _ in range(20):
            client = self.connect(server)
            client.send(b"PING\r\n*16000000\r\n$500000000\r\nabc")
            self.assertEqual(client.read(), "+PONG")
        self.assertEqual(self.connect(server).call("PING"), "+PONG")
        self.assertLess(mapped_bytes() - before, 400 * MIB)

    def test_expired_keys_and_quiet_buffers_are_freed(self) -> None:
        if SANITIZED:
            self.skipTest("a sanitizer keeps freed memory")
        # With this, glibc gives each large block back as it is freed.
        self.env["MALLOC_MMAP_THRESHOLD_"] = "65536"
        server = self.start("--fsync", "no")
        before = server.resident_bytes()
        for key in range(20):
            client = self.connect(server)
            client.send(encode("SET", key, bytes(400_000), "PX", 50))
            self.assertEqual(client.read(), "+OK")
        wait_until(lambda: server.resident_bytes() - before < 3 * MIB)

    def test_connections_are_spread_over_the_loops(self) -> None:
        def wakes() -> dict[str, int]:
            return {
                task.name: int((task / "status").read_text().split("ctxt_switches:")[1].split()[0])
                for task in Path(f"/proc/{server.pid}/task").iterdir()
                # The history's thread wakes whenever a loop is busy.
                if (task / "comm").read_text() != "xtc-history\n"
            }

        server = self.start("--loops", "3")
        clients = [self.connect(server) for _ in range(3)]
        before = wakes()
        for _ in range(50):
            for client in clients:
                client.call("PING")
            time.sleep(0.001)  # lets each loop go back to sleep
        woken = [task for task, count in wakes().items() if count - before.get(task, 0) >= 10]
        self.assertEqual(len(woken), 3)


if __name__ == "__main__":
    main()
