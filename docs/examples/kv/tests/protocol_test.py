"""What clients and operators see: commands, errors, the Redis tools and the command line."""

import random
import re
import shutil
import socket
import subprocess
import time

from harness import SANITIZED, TIMEOUT_S, Case, Client, encode, main, wait_until

NOT_INTEGER = b"-ERR value is not an integer or out of range\r\n"
SYNTAX = b"-ERR syntax error\r\n"
BAD_EXPIRY = b"-ERR invalid expire time in 'set' command\r\n"
OK = b"+OK\r\n"
NIL = b"$-1\r\n"
QUEUED = b"+QUEUED\r\n"
ABORTED = "-EXECABORT Transaction discarded because of previous errors."


def arity(name: bytes) -> bytes:
    return b"-ERR wrong number of arguments for '%s' command\r\n" % name


def unknown(name: bytes, args: bytes) -> bytes:
    return b"-ERR unknown command '%s', with args beginning with: %s\r\n" % (name, args)


def protocol(why: bytes) -> bytes:
    return b"-ERR Protocol error: %s\r\n" % why


# One conversation, in order.
DIALOGUE = [
    (b"PING\r\n", b"+PONG\r\n"),
    (b"\r\n\n  \r\n*0\r\n*-1\r\n pInG \t hi\n", b"$2\r\nhi\r\n"),
    (b"PING a b\r\n", arity(b"ping")),
    (encode("ECHO", b""), b"$0\r\n\r\n"),
    (b'ECHO "a b\\x41\\xzz\\n\\"\\q"\r\n', b'$10\r\na bAxzz\n"q\r\n'),
    (b"ECHO 'it\\'s\\n'\r\n", b"$6\r\nit's\\n\r\n"),
    (b'ECHO a"b c"\r\n', b"$4\r\nab c\r\n"),
    (b'ECHO ""\r\n', b"$0\r\n\r\n"),
    (b"GET k\r\n", b"$-1\r\n"),
    (encode("SET", b"\0\r\n", b"\xff\r\n\0"), OK),
    (encode("GET", b"\0\r\n"), b"$4\r\n\xff\r\n\0\r\n"),
    (encode("SET", b"", b"") + encode("GET", b""), OK + b"$0\r\n\r\n"),
    (b"SET k v ex 100\r\nSET k v Px 100000\r\nSET k v EX x EX 100\r\n", OK * 3),
    (b"SET k v EX\r\nSET k v EX 1 PX 1\r\nSET k v FOO\r\nSET k v EX x FOO\r\n", SYNTAX * 4),
    (b"SET k v EX 1.5\r\nSET k v PX +1\r\nSET k v EX 9223372036854775808\r\n", NOT_INTEGER * 3),
    (b"SET k v EX 0\r\nSET k v PX -1\r\nSET k v EX 9223372036854776\r\n", BAD_EXPIRY * 3),
    (b"INCR k\r\nGET k\r\n", NOT_INTEGER + b"$1\r\nv\r\n"),
    (b"INCR n\r\nINCR n\r\nGET n\r\n", b":1\r\n:2\r\n$1\r\n2\r\n"),
    *[
        (encode("SET", "n", text) + b"INCR n\r\n", OK + NOT_INTEGER)
        for text in ("", " 1", "1 ", "01", "-0", "-", "+1", "1e3", 2**63, -(2**63) - 1, 10**20)
    ],
    (b"SET n -9223372036854775808\r\nINCR n\r\n", OK + b":-9223372036854775807\r\n"),
    (b"SET n 9223372036854775806\r\nINCR n\r\n", OK + b":9223372036854775807\r\n"),
    (b"INCR n\r\n", b"-ERR increment or decrement would overflow\r\n"),
    (b"MSET a 1 b 2 a 3\r\nMGET a x b\r\n", OK + b"*3\r\n$1\r\n3\r\n$-1\r\n$1\r\n2\r\n"),
    (b"EXISTS a a x\r\nDBSIZE\r\nDEL a a b x\r\nDBSIZE\r\n", b":2\r\n:6\r\n:2\r\n:4\r\n"),
    (b"MSET a 1 b\r\nEXISTS a\r\n", arity(b"mset") + b":0\r\n"),
    *[
        (name.upper() + b"\r\n", arity(name))
        for name in b"get set del exists incr mget mset echo config".split()
    ],
    (
        b"SET s 1 XX\r\nSET s 2 NX\r\nSET s 3 NX\r\nSET s 4 XX GET\r\n",
        NIL + OK + NIL + b"$1\r\n2\r\n",
    ),
    (b"SET s 5 NX XX\r\nSET s 5 KEEPTTL EX 1\r\nSET s 5 EX 1 PXAT 1\r\n", SYNTAX * 3),
    (b"INCRBY s 6\r\nDECRBY s 3\r\nDECR s\r\nINCRBY s x\r\n", b":10\r\n:7\r\n:6\r\n" + NOT_INTEGER),
    (b"SET s 1 EXAT 99999999999\r\nEXISTS s\r\n", OK + b":1\r\n"),
    (b"SET s 1 PXAT 99999999999\r\nEXISTS s\r\n", OK + b":0\r\n"),
    (b"EXEC\r\nDISCARD\r\n", b"-ERR EXEC without MULTI\r\n-ERR DISCARD without MULTI\r\n"),
    (b"MULTI\r\nSET t 1\r\nDISCARD\r\nGET t\r\n", OK + QUEUED + OK + NIL),
    (b"MULTI\r\nMULTI\r\nEXEC\r\n", OK + b"-ERR MULTI calls can not be nested\r\n*0\r\n"),
    (b"MULTI\r\nINCR t\r\nINCR k\r\nDEL t\r\n", OK + QUEUED * 3),
    (b"EXEC\r\n", b"*3\r\n:1\r\n" + NOT_INTEGER + b":1\r\n"),
    (b"WATCH k\r\nSET k v\r\nMULTI\r\nDEL k\r\nEXEC\r\n", OK * 3 + QUEUED + b"*-1\r\n"),
    (b"MULTI\r\nSET t 1\r\nRESET\r\nGET t\r\n", OK + QUEUED + b"+RESET\r\n" + NIL),
    (b"SELECT 0\r\nCLIENT GETNAME\r\nCLIENT SETNAME me\r\n", OK + NIL + OK),
    (b"CLIENT GETNAME\r\nCLIENT\r\n", b"$2\r\nme\r\n" + arity(b"client")),
    (b"HELLO 4\r\n", b"-NOPROTO unsupported protocol version\r\n"),
    (b"GET a b\r\nDBSIZE x\r\n", arity(b"get") + arity(b"dbsize")),
    (b"CONFIG GET\r\nCONFIG GET nothing\r\n", arity(b"config|get") + b"*0\r\n"),
    (b"GE\r\nGETT a b\r\n", unknown(b"GE", b"") + unknown(b"GETT", b"'a' 'b' ")),
    (encode(b"a\r\nb", b"c\0d"), unknown(b"a  b", b"'c' ")),
    (
        encode("x" * 200, "y" * 100, "z" * 100, "w"),
        unknown(b"x" * 128, b"'" + b"y" * 100 + b"' '" + b"z" * 25 + b"' "),
    ),
]

# After each of these the server hangs up.
ENDINGS = [
    (b"QUIT\r\nPING\r\n", OK),
    (b"POST / HTTP/1.1\r\nSET http 1\r\n", b""),
    (b"PING\r\n*x\r\nPING\r\n", b"+PONG\r\n" + protocol(b"invalid multibulk length")),
    (b"*99999999999\r\n", protocol(b"invalid multibulk length")),
    (b"*1\r\n:1\r\n", protocol(b"expected '$', got ':'")),
    (b"*1\r\n\r\n", protocol(b"expected '$', got ' '")),
    (b"*1\r\n$-1\r\n", protocol(b"invalid bulk length")),
    (b"*1\r\n$536870913\r\n", protocol(b"invalid bulk length")),
    (b'ECHO "a\r\n', protocol(b"unbalanced quotes in request")),
    (b"ECHO 'a'b\r\n", protocol(b"unbalanced quotes in request")),
    (b"x" * 65537, protocol(b"too big inline request")),
]

# Redis lets these pass, or waits for more.
STRICTER_ENDINGS = [
    (
        b"CLIENT REPLY OFF\r\nDEL k\r\n",
        b"-ERR kv cannot turn replies off; closing the connection\r\n",
    ),
    (b"*1\r\n$4\r\nPINGxx", protocol(b"invalid CRLF in request")),
    (b"*1\n", protocol(b"invalid multibulk length")),
    (b"*1\r\n$" + b"1" * 100, protocol(b"invalid bulk length")),
    (b"*16777217\r\n", protocol(b"invalid multibulk length")),
    # The error must get through, although the client is still sending.
    (b"*1\r\n$999999999\r\n" + b"x" * 8_000_000, protocol(b"invalid bulk length")),
]


class Commands(Case):
    def converse(self, port: int, endings: list[tuple[bytes, bytes]]) -> None:
        client = Client(port)
        self.addCleanup(client.close)
        for request, reply in DIALOGUE:
            client.send(request)
            self.assertEqual(client.input.read(len(reply)), reply, request)
        for request, reply in endings:
            other = Client(port)
            self.addCleanup(other.close)
            other.send(request)
            self.assertEqual(other.input.read(), reply, request[:40])
            self.assertEqual(client.call("DBSIZE"), 4)

    def test_replies_and_errors(self) -> None:
        self.converse(self.start().port, ENDINGS + STRICTER_ENDINGS)

    def test_redis_gives_the_same(self) -> None:
        # Redis has one executable, which goes by the name that it is called with. Debian's
        # redis-tools has it too, and unlike redis-server starts no service when it is installed.
        program = shutil.which("redis-server") or shutil.which("redis-check-rdb")
        if program is None:
            self.skipTest("redis-server is not installed")
        if b"v=7." not in subprocess.check_output(
            ["redis-server", "--version"], executable=program
        ):
            self.skipTest("the texts are those of Redis 7")
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            port = placeholder.getsockname()[1]
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
        with subprocess.Popen(
            command, executable=program, cwd=self.temporary, stdout=subprocess.PIPE
        ) as redis:
            try:
                self.assertTrue(any(b"Ready to accept" in line for line in redis.stdout))
                self.converse(port, ENDINGS)
            finally:
                redis.kill()

    def test_one_pipeline_then_a_half_close(self) -> None:
        client = self.connect(self.start())
        client.send(b"".join(request for request, _ in DIALOGUE) + b"*2\r\n$3\r\nGET")
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(client.input.read(), b"".join(reply for _, reply in DIALOGUE))

    def test_large_requests(self) -> None:
        client = self.connect(self.start("--fsync", "no"))
        value = random.Random(1).randbytes(5_000_000)
        replies = client.pipeline(("SET", "k", value), ("GET", "k"), ("INCR", "n"), ("GET", "k"))
        self.assertTrue(replies == ["+OK", value, 1, value])
        self.assertIn("-ERR reply exceeds", client.call("MGET", *["k"] * 1000))
        self.assertEqual(client.call("MSET", *range(40_000)), "+OK")
        self.assertEqual(client.call("DEL", *range(40_000)), 20_000)

    def test_expiry(self) -> None:
        server = self.start()
        client = self.connect(server)
        client.pipeline(
            ("SET", "counter", 1, "PX", 300),
            ("INCR", "counter"),
            ("SET", "counter", 1, "KEEPTTL"),
            ("SET", "kept", 1, "PX", 300),
            ("SET", "kept", 2),
            ("SET", "long", 1, "EX", 1000),
        )
        expired_at = time.time() + 0.302
        server.kill()
        client = self.connect(self.start())
        time.sleep(max(0, expired_at - time.time()))
        self.assertEqual(client.call("DBSIZE"), 2)
        self.assertEqual(client.call("MGET", "counter", "kept", "long"), [None, b"2", b"1"])
        self.assertEqual(client.pipeline(("INCR", "counter"), ("DBSIZE",)), [1, 3])

    def test_dbsize_follows_many_deadlines(self) -> None:
        client = self.connect(self.start("--fsync", "no"))
        rng = random.Random(2)
        lasting = set()
        for _ in range(40):
            requests = []
            for key in rng.choices(range(1000), k=100):
                ms = rng.choice([0, rng.randint(1, 20), rng.randint(10**6, 10**7)])
                requests.append(("SET", key, "v", "PX", ms) if ms else ("DEL", key))
                (lasting.add if ms > 20 else lasting.discard)(key)
            client.pipeline(*requests)
        time.sleep(0.022)
        self.assertEqual(client.call("DBSIZE"), len(lasting))
        self.assertEqual(client.call("EXISTS", *range(1000)), len(lasting))


class Transactions(Case):
    def test_a_refused_command_discards_the_whole_transaction(self) -> None:
        client = self.connect(self.start())
        for bad in [
            *["LPUSH l x", "GET", "SET b 1 FOO", "MSET b 1 c", "INCRBY b x"],
            *["CLIENT KILL x", "WATCH a", "SELECT 1"],
        ]:
            replies = client.pipeline(("MULTI",), ("SET", "a", 1), bad.split(), ("EXEC",))
            self.assertEqual((replies[2][:4], replies[3]), ("-ERR", ABORTED), bad)
            self.assertEqual(client.pipeline(("SELECT", 0), ("DBSIZE",)), ["+OK", 0])

    def test_nothing_shows_before_exec_or_after_a_hang_up(self) -> None:
        server = self.start()
        client, other = self.connect(server), self.connect(server)
        client.pipeline(("MULTI",), ("SET", "a", 1))
        self.assertIsNone(other.call("GET", "a"))
        self.assertEqual((client.call("QUIT"), client.input.read()), ("+OK", b""))
        self.assertIsNone(other.call("GET", "a"))

    def test_watch_sees_each_kind_of_change(self) -> None:
        server = self.start("--fsync", "no", "--loops", "2")
        client, other = self.connect(server), self.connect(server)
        for before, meanwhile, runs in [
            ("SET k 1", ["SET other 1", "DEL other", "GET k", "SET k 2 NX"], True),
            ("DEL k", ["SET other 1", "DEL k"], True),
            ("SET k 1", ["SET k 1"], False),
            ("SET k 1", ["DEL k"], False),
            ("DEL k", ["INCR k"], False),
            ("DEL k", ["SET k 1", "DEL k"], False),
        ]:
            client.pipeline(before.split(), ("WATCH", "k"))
            for request in meanwhile:
                other.call(*request.split())
            replies = client.pipeline(("MULTI",), ("SET", "ran", 1), ("EXEC",), ("DEL", "ran"))
            self.assertEqual(replies[2:], [["+OK"], 1] if runs else [None, 0], meanwhile)
        client.pipeline(("SET", "k", 1, "PX", 5), ("WATCH", "k"))
        wait_until(lambda: other.call("EXISTS", "k") == 0)
        self.assertIsNone(client.pipeline(("MULTI",), ("EXEC",))[1])
        client.pipeline(("WATCH", "k"), ("SET", "k", 1), ("UNWATCH",))
        self.assertEqual(client.pipeline(("MULTI",), ("EXEC",))[1], [])


class Handshake(Case):
    def test_hello_switches_the_protocol(self) -> None:
        client = self.connect(self.start())
        probe = (
            b"GET k\r\nCONFIG GET save\r\nINFO cluster\r\nWATCH w\r\nSET w 1\r\nMULTI\r\nEXEC\r\n"
        )
        save, info = b"$4\r\nsave\r\n$0\r\n\r\n", b"# Cluster\r\ncluster_enabled:0\r\n\r\n"
        resp2 = NIL + b"*2\r\n" + save + b"$30\r\n" + info + OK * 3 + b"*-1\r\n"
        resp3 = b"_\r\n%1\r\n" + save + b"=34\r\ntxt:" + info + OK * 3 + b"_\r\n"
        hello = client.call("HELLO", 3, "SETNAME", "me")
        self.assertEqual((hello[b"proto"], hello[b"id"]), (3, client.call("CLIENT", "ID")))
        self.assertIn(
            "no authentication", client.call("HELLO", 2, "SETNAME", "x", "AUTH", "u", "p")
        )
        self.assertEqual((client.call("HELLO"), client.call("CLIENT", "GETNAME")), (hello, b"me"))
        client.send(probe)
        self.assertEqual(client.input.read(len(resp3)), resp3)
        self.assertEqual(client.call("HELLO", 2)[4:6], [b"proto", 2])
        client.send(probe)
        self.assertEqual(client.input.read(len(resp2)), resp2)

    def test_info_and_client(self) -> None:
        server = self.start()
        client = self.connect(server)
        info = client.pipeline(("SET", "a", 1), ("SET", "b", 1, "EX", 999), ("INFO",))[2]
        for line in (b"loading:0", b"role:master", b"db0:keys=2,expires=1"):
            self.assertIn(line, info.split(b"\r\n"))
        self.assertEqual(client.call("INFO", "ALL")[-50:], info[-50:])
        self.assertEqual(client.call("INFO", "nothing"), b"")
        self.assertEqual(client.call("CLIENT", "SETINFO", "LIB-NAME", "any"), "+OK")
        self.assertIn("cannot contain spaces", client.call("CLIENT", "SETNAME", "a b"))
        self.assertIn("no authentication", client.call("AUTH", "secret"))
        self.assertNotEqual(client.call("CLIENT", "ID"), self.connect(server).call("CLIENT", "ID"))

    def test_requests_for_another_database_do_not_reach_this_one(self) -> None:
        client = self.connect(self.start())
        client.call("SET", "k", "kept")
        replies = client.pipeline(("SELECT", 1), ("DEL", "k"), ("GET", "k"))
        self.assertEqual(replies[0], "-ERR DB index is out of range")
        for reply in replies[1:]:
            self.assertIn("SELECT was refused", reply)
        self.assertEqual(client.pipeline(("SELECT", 0), ("GET", "k")), ["+OK", b"kept"])


class Tools(Case):
    def run_tool(self, name: str, port: int, *args: str, stdin: bytes = b"") -> str:
        if not shutil.which(name):
            self.skipTest(f"{name} is not installed")
        command = [name, "-h", "127.0.0.1", "-p", str(port), *args]
        done = subprocess.run(
            command, input=stdin, capture_output=True, timeout=TIMEOUT_S, check=True
        )
        self.assertEqual(done.stderr, b"")
        return done.stdout.decode()

    def test_redis_cli(self) -> None:
        port = self.start().port
        self.assertEqual(self.run_tool("redis-cli", port, "set", "a", "b c"), "OK\n")
        self.assertEqual(self.run_tool("redis-cli", port, stdin=b"get a\nincr n\n"), "b c\n1\n")
        load = b"".join(encode("SET", key, key) for key in range(5000))
        output = self.run_tool("redis-cli", port, "--pipe", stdin=load)
        self.assertIn("errors: 0, replies: 5000", output)
        self.assertEqual(self.run_tool("redis-cli", port, "dbsize"), "5002\n")

    def test_processes(self) -> None:
        server = self.start()
        lines = self.run_tool("redis-cli", server.port, "processes").splitlines()
        states = {line.split("name=")[1].split()[0]: line.split()[1] for line in lines}
        self.assertEqual(sorted(states), ["kv", "kv.acceptor", "kv.conn", "kv.writer", "main"])
        self.assertEqual(states["kv.conn"], "state=running")
        client = self.connect(server)
        waiting = r"state=socket mailbox=0 [^']* name=kv.acceptor"
        wait_until(lambda: re.search(waiting, repr(client.call("PROCESSES"))))
        replies = client.pipeline(("ECHO", "a"), ("PROCESSES",), ("ECHO", "b"))
        self.assertEqual((replies[0], replies[2]), (b"a", b"b"))

    def test_redis_benchmark(self) -> None:
        server = self.start("--loops", "3")
        count = 800 if SANITIZED else 2400
        for depth in ("1", "16"):
            options = ["--csv", "-n", str(count), "-P", depth, "-t", "ping,set,get,incr,mset"]
            output = self.run_tool("redis-benchmark", server.port, *options)
            names = [line.split(",")[0].strip('"') for line in output.splitlines()[1:]]
            self.assertEqual(
                names, ["PING_INLINE", "PING_MBULK", "SET", "GET", "INCR", "MSET (10 keys)"]
            )
        self.assertEqual(self.connect(server).call("INCR", "counter:__rand_int__"), 2 * count + 1)


class CommandLine(Case):
    def run_kv(self, *args: str) -> subprocess.CompletedProcess:
        command = [self.program, *args]
        return subprocess.run(
            command, capture_output=True, text=True, timeout=TIMEOUT_S, check=False
        )

    def test_help(self) -> None:
        done = self.run_kv("--help")
        self.assertEqual((done.returncode, done.stdout[:10]), (0, "usage: kv "))

    def test_bad_arguments(self) -> None:
        good = ["--port", "0", "--dir", str(self.dir)]
        for args, message in [
            (good[:2], "--dir is required"),
            (good[2:], "--port is required"),
            ([*good, "--port", "65536"], "--port takes a number from 0 to 65535, not '65536'"),
            ([*good, "--loops", "0"], "--loops takes a number from 1"),
            ([*good, "--loops", "2x"], "not '2x'"),
            ([*good, "--fsync", "maybe"], "--fsync takes always or no"),
            ([*good, "--loops"], "--loops needs a value"),
            ([*good, "--dir", ""], "--dir needs a value"),
            ([*good, "--what"], "unknown option '--what'"),
            ([*good, "extra"], "unexpected argument 'extra'"),
        ]:
            done = self.run_kv(*args)
            self.assertEqual(done.returncode, 2, args)
            self.assertIn(message, done.stderr)
        self.assertFalse(self.dir.exists())

    def test_address(self) -> None:
        server = self.start()
        self.assertEqual(server.banner, f"kv listening on 127.0.0.1:{server.port}\n")
        server.stop()
        server = self.start("--bind", "127.0.0.2")
        client = Client(server.port, "127.0.0.2")
        self.addCleanup(client.close)
        self.assertEqual(client.call("PING"), "+PONG")

    def test_port_or_directory_in_use(self) -> None:
        server = self.start()
        self.assert_refuses_to_start(f"{self.dir} is in use by another kv")
        other = ["--dir", str(self.temporary / "other"), "--port", str(server.port)]
        self.assert_refuses_to_start(f"127.0.0.1:{server.port}: address already in use", *other)
        self.assertEqual(self.connect(server).call("SET", "k", "v"), "+OK")

    def test_unusable_directory(self) -> None:
        self.assert_refuses_to_start("No such file or directory", "--dir", str(self.dir / "a/b"))
        self.log.mkdir(parents=True)
        self.assert_refuses_to_start(f"cannot open {self.log}: Is a directory")
        (self.dir / "file").touch()
        self.assert_refuses_to_start("Not a directory", "--dir", str(self.dir / "file"))


if __name__ == "__main__":
    main()
