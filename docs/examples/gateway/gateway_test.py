"""The gateway with real back ends and real clients."""

import contextlib
import json
import signal
import socket
import ssl
import subprocess
import sys
import unittest

from backends import PASSWORD, MissingProgramError, find_program, make_certificate
from demo import staged
from running import running, wait_until

sys.path.append("docs/examples/kv/tests")
import junit

GATEWAY = "docs/examples/gateway/gateway"


class Gateway(unittest.TestCase):
    missing = None

    @classmethod
    def setUpClass(cls):
        try:
            cls.curl = find_program("curl", "curl")
            cls.stage = cls.enterClassContext(staged())
        except MissingProgramError as error:
            cls.missing = str(error)

    def start(self, *options):
        if self.missing:
            self.skipTest(self.missing)
        command = [GATEWAY, *self.stage.options(), "--port=0", "--deadline-ms=30000", *options]
        self.gateway = self.enterContext(running(command))
        self.addCleanup(self.expect_clean_end)
        self.client = self.connect()

    def expect_clean_end(self):
        self.gateway.process.terminate()
        self.assertEqual(self.gateway.process.wait(), 0, self.gateway.log())
        self.assertNotIn(PASSWORD, self.gateway.log())

    def connect(self):
        return self.enterContext(contextlib.closing(self.gateway.connect(self.stage.certificate)))

    def get(self, path, client=None):
        (client or self.client).request("GET", path)
        response = (client or self.client).getresponse()
        return response.status, response.read().decode()

    def exchange(self, request):
        """Returns all that the gateway sends, which must end with TLS's closing message."""
        context = ssl.create_default_context(cafile=self.stage.certificate)
        with (
            socket.create_connection(("127.0.0.1", self.gateway.port), 60) as plain,
            context.wrap_socket(plain, False, True, False, "localhost") as client,
        ):
            client.sendall(request)
            return b"".join(iter(lambda: client.recv(65536), b"")).decode()

    @contextlib.contextmanager
    def frozen(self, server):
        server.signal_all(signal.SIGSTOP)
        try:
            yield
        finally:
            server.signal_all(signal.SIGCONT)

    def processes(self):
        command = ["tools/xtc/xtc", "ps", str(self.gateway.process.pid)]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def test_curl_gets_all_three_answers_as_json(self):
        self.start()
        self.stage.postgres.run_sql("""UPDATE users SET name = E'Zoë "z"\\n' WHERE id = 7""")
        url = f"https://localhost:{self.gateway.port}/users/7?x=1"
        command = [self.curl, "-sS", "--cacert", self.stage.certificate, url, url]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        expected = [{"name": 'Zoë "z"\n', "visits": n, "offer": "free shipping"} for n in (1, 2)]
        self.assertEqual([json.loads(line) for line in lines], expected)
        wait_until(lambda: "user 7: 200 in" in self.gateway.log())

    def test_the_manuals_programs(self):
        self.start()
        stage = self.stage
        secure = ["docs/examples/tls/secure", stage.certificate]
        self.assertEqual(subprocess.check_output(secure, text=True), "TLSv1.3: hello\n")
        lookup = ["docs/examples/clients/lookup", stage.postgres.conninfo, str(stage.redis.port)]
        said = subprocess.check_output([*lookup, f"http://localhost:{stage.nginx.port}"], text=True)
        self.assertCountEqual(said.splitlines(), ["PostgreSQL: 42", "Redis: hello", "Hello, world"])

    def test_other_paths(self):
        self.start()
        self.assertEqual(self.get("/"), (200, "Hello, world\n"))
        for path in ("/users/5000", "/users/", "/users/1'--", "/users/" + "9" * 30, "/u"):
            self.assertEqual(self.get(path)[0], 404, path)
        self.client.request("GET", "/metrics")
        response = self.client.getresponse()
        self.assertIn("version=0.0.4", response.getheader("Content-Type"))
        metrics = response.read().decode()
        self.assertIn("gateway_lookup_seconds_count 1", metrics)
        self.assertIn('xtc_span_seconds_count{span="user"} 1', metrics)

    def test_pipelined_requests_and_head(self):
        self.start()
        text = self.exchange(
            b"\r\nHEAD / HTTP/1.1\r\n\r\nGET / HTTP/1.1\r\nconnection: CLOSE\r\n\r\n"
        )
        self.assertEqual((text.count("200 OK"), text.count("Hello")), (2, 1), text)

    def test_bad_requests_are_refused_and_end_the_connection(self):
        self.start()
        for status, request in (
            (400, b"nonsense\r\n\r\n"),
            (400, b"GET / HTTP/1.1\r\nContent-Length: 18\r\n\r\nGET / HTTP/1.1\r\n\r\n"),
            (400, b"GET / HTTP/1.1\r\nTransfer-Encoding: odd\r\n\r\n"),
            (405, b"POST / HTTP/1.1\r\nContent-Length: 100000\r\n\r\n" + b"x" * 100000),
            (431, b"GET / HTTP/1.1\r\nA: " + b"x" * 100000),
        ):
            text = self.exchange(request)
            self.assertEqual((int(text.split()[1]), text.count("HTTP/1.1")), (status, 1), text)

    def test_a_silent_client_is_dropped(self):
        self.start("--idle-ms=50")
        self.assertEqual(self.exchange(b""), "")
        self.assertEqual(self.exchange(b"GET / HT"), "")

    def test_each_back_end_may_stop_and_come_back(self):
        self.start()
        for server in (self.stage.postgres, self.stage.redis, self.stage.nginx):
            self.assertEqual(self.get("/users/1")[0], 200)
            server.stop()
            status = self.get("/users/1")[0]
            server.start()
            self.assertEqual((status, self.get("/users/1")[0]), (502, 200), server.name)

    def test_a_frozen_back_end_costs_only_the_deadline(self):
        self.start("--deadline-ms=300")
        for server in (self.stage.postgres, self.stage.redis, self.stage.nginx):
            wait_until(lambda: self.get("/users/1")[0] == 200)
            with self.frozen(server):
                self.assertEqual([self.get("/users/1")[0] for _ in range(2)], [504, 504])
        wait_until(lambda: self.get("/users/2")[0] == 200)

    def test_ps_names_the_waits_and_sigterm_lets_the_request_finish(self):
        self.start()
        self.assertEqual(self.get("/users/1")[0], 200)
        idle = self.connect()
        self.assertEqual(self.get("/", idle)[0], 200)
        waits = ("a PostgreSQL reply", "a Redis reply", "an HTTP reply")
        stage = self.stage
        with self.frozen(stage.postgres), self.frozen(stage.redis), self.frozen(stage.nginx):
            self.client.request("GET", "/users/1")
            wait_until(lambda: all(map(self.processes().__contains__, waits)))
            self.assertNotRegex(self.processes(), f"SELECT|INCR|{PASSWORD}")
            self.gateway.process.terminate()
            self.assertEqual(idle.sock.recv(1), b"")
        response = self.client.getresponse()
        self.assertEqual((response.status, response.getheader("Connection")), (200, "close"))
        self.assertEqual(json.load(response)["name"], "user 1")
        self.gateway.process.wait()

    def test_sighup_reloads_the_certificate_and_keeps_connections(self):
        self.start()
        self.assertEqual(self.get("/")[0], 200)
        self.stage.certificate.write_text("damaged")
        self.gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "the old certificate stays" in self.gateway.log())
        make_certificate(self.stage.certificate)
        with self.assertRaises(ssl.SSLCertVerificationError):
            self.get("/", self.connect())
        self.gateway.process.send_signal(signal.SIGHUP)
        wait_until(lambda: "is reloaded" in self.gateway.log())
        self.assertEqual((self.get("/")[0], self.get("/", self.connect())[0]), (200, 200))


if __name__ == "__main__":
    junit.run(sys.argv[1:])
