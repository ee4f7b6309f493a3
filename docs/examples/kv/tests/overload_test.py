"""Past a limit, kv refuses work, keeps what it has acknowledged, and takes work again later."""

import contextlib
import resource
import select

from harness import SANITIZED, TIMEOUT_S, Case, Client, Server, encode, main, wait_until

MIB = 2**20
VALUE = bytes(range(250)) * 200
REFUSAL = "-OOM command not allowed when used memory > 'maxmemory'."


class Overload(Case):
    def fill(self, client: Client) -> int:
        """Returns how many values were taken before the first refusal."""
        for count in range(100_000):
            reply = client.call("SET", count, VALUE)
            if reply != "+OK":
                self.assertEqual(reply, REFUSAL)
                return count
        self.fail("kv never refused a write")

    def crowd(self, server: Server, clients: contextlib.ExitStack) -> None:
        """Has clients begin more long requests than fit, and waits until one is turned away."""
        sockets = []
        for _ in range(48):
            client = Client(server.port)
            clients.callback(client.close)
            sockets.append(client.socket)
            with contextlib.suppress(ConnectionError):
                client.send(encode("ECHO", bytes(2 * MIB))[:-1])
            if select.select(sockets, [], [], 0)[0]:
                break
        answered = select.select(sockets, [], [], TIMEOUT_S)[0]
        self.assertEqual(answered[0].recv(100).decode(), REFUSAL + "\r\n")

    def overload_and_recover(self, least_bytes: int, *options: str) -> None:
        server = self.start("--fsync", "no", "--loops", "2", *options)
        client = self.connect(server)
        count = self.fill(client)
        self.assertGreater(count * len(VALUE), least_bytes)
        self.assertEqual(client.call("MSET", "a", VALUE, "b", VALUE), REFUSAL)
        self.assertEqual(self.connect(server).call("GET", 0), VALUE)
        n_sockets = server.n_sockets()
        with contextlib.ExitStack() as clients:
            self.crowd(server, clients)
            self.assertEqual(client.pipeline(("DEL", 0), ("DBSIZE",)), [1, count - 1])
        wait_until(lambda: server.n_sockets() == n_sockets)
        self.assertEqual(client.call("DEL", *range(count // 2)), count // 2 - 1)
        self.assertEqual(client.call("SET", "after", VALUE), "+OK")
        self.assertEqual(server.stop(), 0, server.errors)
        self.assertNotIn("exited with reason", server.errors)

        client = self.connect(self.start(*options))
        self.assertEqual(client.call("DBSIZE"), count - count // 2 + 1)
        self.assertEqual(client.call("MGET", count - 1, count, "after"), [VALUE, None, VALUE])

    def test_the_memory_cap(self) -> None:
        self.overload_and_recover(10 * MIB, "--memory", "32")

    def test_a_long_delete_or_echo_is_refused_too(self) -> None:
        server = self.start("--fsync", "no", "--memory", "32")
        client = self.connect(server)
        keys = [b"%d" % n + VALUE for n in range(210)]
        for key in keys:
            self.assertEqual(client.call("SET", key, ""), "+OK")
        self.assertEqual(client.call("DEL", *keys[:140]), REFUSAL)
        self.assertEqual(client.call("ECHO", bytes(6 * MIB)), REFUSAL)
        self.assertEqual(self.connect(server).call("DEL", *keys[:10]), 10)

    def test_a_transaction_that_does_not_fit_is_refused_whole(self) -> None:
        client = self.connect(self.start("--fsync", "no", "--memory", "32"))
        for count, last, why in [(100, "+QUEUED", REFUSAL[1:]), (400, "-OOM", "previous errors")]:
            client.call("MULTI")
            replies = [client.call("SET", key, VALUE) for key in range(count)]
            self.assertIn(last, replies[-1])
            self.assertRegex(client.call("EXEC"), f"^-EXECABORT .*{why}")
            self.assertEqual(client.call("DBSIZE"), 0)

    def test_a_limit_on_the_address_space(self) -> None:
        if SANITIZED:
            self.skipTest("a sanitizer maps terabytes")
        limited = self.temporary / "limited"
        limited.write_text(f'#!/bin/sh\nulimit -v {512 * 1024} && exec {self.program} "$@"\n')
        limited.chmod(0o700)
        self.program = str(limited)
        self.overload_and_recover(80 * MIB)

    def test_a_limit_on_descriptors(self) -> None:
        server = self.start("--loops", "2")
        first, second = self.connect(server), self.connect(server)
        self.assertEqual((first.call("SET", "k", 1), second.call("INCR", "k")), ("+OK", 2))
        limit = server.n_descriptors() + 10
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (limit, limit))
        crowd = [self.connect(server) for _ in range(40)]
        for client in crowd:
            client.send(encode("INCR", "n"))
        wait_until(lambda: "open files" in server.errors)
        self.assertEqual(first.call("INCR", "k"), 3)
        counts = []
        for client in crowd:
            counts.append(client.read())
            client.close()
        self.assertCountEqual(counts, range(1, 41))


if __name__ == "__main__":
    main()
