"""The manual's echo and chat servers, in C and in C++, with real clients."""

import select
import signal
import socket
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

sys.path.append("docs/examples/kv/tests")
import junit

PATIENCE_S = 30


class Servers:
    def start(self, name, *arguments):
        command = [f"{self.folder}/{name}", *arguments]
        self.server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.kill)
        self.port = int(self.server.stderr.readline().split("listening on port ")[1])

    def connect(self):
        client = socket.create_connection(("127.0.0.1", self.port), PATIENCE_S)
        self.addCleanup(client.close)
        return client

    def expect_clean_end(self):
        self.assertEqual((self.server.wait(PATIENCE_S), self.server.stderr.read()), (0, ""))

    def hear(self, speaker, listener):
        """Speaks until the listener has joined the chat, and then reads all that it was sent."""
        deadline = time.monotonic() + PATIENCE_S
        while not select.select([listener], [], [], 0.01)[0]:
            self.assertLess(time.monotonic(), deadline)
            speaker.sendall(b"anyone?\n")
        speaker.sendall(b"over\n")
        self.assertIn(b"over\n", listener.makefile("rb"))

    def test_they_are_short(self):
        for name, most in (("echo", 30), ("chat", 60)):
            source = Path(self.folder, name + self.extension)
            self.assertLessEqual(len(source.read_text().splitlines()), most)

    def test_echo_returns_every_byte_and_finishes_after_sigterm(self):
        self.start("echo")
        client, data = self.connect(), bytes(range(256)) * 4000
        sender = threading.Thread(target=client.sendall, args=(data,))
        sender.start()
        self.assertEqual(client.makefile("rb").read(len(data)), data)
        sender.join()
        self.server.send_signal(signal.SIGTERM)
        client.sendall(b"last")
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(client.makefile("rb").read(), b"last")
        self.expect_clean_end()

    def test_a_taken_port_is_explained(self):
        self.start("echo")
        command = [f"{self.folder}/echo", str(self.port)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn(f"127.0.0.1:{self.port}: address already in use", done.stderr)

    def test_chat_passes_whole_lines_on_and_closes_at_sigterm(self):
        self.start("chat")
        first, second = self.connect(), self.connect()
        self.hear(first, second)
        second.sendall(b"half a ")
        first.sendall(b"meanwhile\n")
        self.assertEqual(second.makefile("rb").readline(), b"meanwhile\n")
        second.sendall(b"line\nand more\n")
        lines = first.makefile("rb")
        self.assertEqual([lines.readline(), lines.readline()], [b"half a line\n", b"and more\n"])
        self.server.send_signal(signal.SIGTERM)
        self.assertEqual((lines.read(), second.recv(1)), (b"", b""))
        self.expect_clean_end()

    def test_chat_has_a_hundred_seats(self):
        self.start("chat")
        seated = [self.connect() for _ in range(100)]
        late = self.connect()
        self.hear(seated[0], seated[-1])
        self.assertEqual(select.select([late], [], [], 0.1)[0], [])
        seated[1].close()
        self.hear(seated[0], late)

    def test_chat_drops_an_idle_client(self):
        self.start("chat", "0", "1")
        started = time.monotonic()
        self.assertEqual(self.connect().recv(1), b"")
        self.assertGreaterEqual(time.monotonic() - started, 1)


class InC(Servers, unittest.TestCase):
    folder, extension = "docs/examples/services", ".c"


class InCxx(Servers, unittest.TestCase):
    folder, extension = "docs/examples/cxx", ".cc"


if __name__ == "__main__":
    junit.run(sys.argv[1:])
