"""Throwaway servers on loopback. Each lives in a new folder, and ends with its `with` block."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Self

PATIENCE_S = 60
PASSWORD = "throwaway"


class MissingProgramError(Exception):
    """Its text says what to install."""


def find_program(name: str, debian_package: str) -> str:
    """Looks on PATH, and where Debian keeps servers."""
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    folders = [os.environ.get("PATH", ""), "/usr/sbin", *map(str, versions)]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise MissingProgramError(f"{name} is not installed (Debian: {debian_package})")


def free_port() -> int:
    """Returns a port that nothing is listening on now."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def make_certificate(path: Path) -> Path:
    """Writes a key and a self-signed certificate for localhost, both to one file."""
    command = [find_program("openssl", "openssl"), "req", "-x509", "-nodes", "-days", "30"]
    command += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-subj", "/CN=localhost"]
    command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-keyout", "-"]
    path.touch(0o600)
    path.write_bytes(subprocess.run(command, check=True, capture_output=True).stdout)
    return path


class Server(ABC):
    """A server that can be stopped, frozen and started again on the same port."""

    name: str
    stop_signal = signal.SIGTERM
    user: str | None = None

    def __init__(self) -> None:
        self.port = free_port()
        self.folder = Path()
        self.process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        # Another user has to reach it, and the path of a socket in it has to be short.
        self.folder = Path(tempfile.mkdtemp(prefix=f"xtc-{self.name}-", dir="/tmp"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *unused: object) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    @property
    def log(self) -> Path:
        """Its stdout and stderr."""
        return self.folder / "log"

    @abstractmethod
    def prepare(self) -> None:
        """Fills the folder, before the first start."""

    @abstractmethod
    def command(self) -> list[str]:
        """Returns the command that runs it in the foreground."""

    def is_ready(self) -> bool:
        """Whether it serves clients."""
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self) -> None:
        """Returns once it is ready."""
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                user=self.user,
            )
        deadline = time.monotonic() + PATIENCE_S
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{self.name} did not start: {self.log.read_text()}")
            time.sleep(0.02)

    def stop(self) -> None:
        """Does nothing if it is not running."""
        if self.process:
            self.signal_all(signal.SIGCONT)
            self.process.send_signal(self.stop_signal)
            self.process.wait(PATIENCE_S)
            self.process = None

    def _children(self) -> Iterator[int]:
        assert self.process
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == self.process.pid:
                    yield int(stat.parent.name)

    def signal_all(self, signo: int) -> None:
        """Signals it and its children, as to freeze or thaw it."""
        assert self.process
        self.process.send_signal(signo)
        for child in self._children():
            with contextlib.suppress(ProcessLookupError):
                os.kill(child, signo)


class Postgres(Server):
    """It asks for a password, and offers TLS."""

    name = "postgres"
    stop_signal = signal.SIGINT  # its fast shutdown
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    @property
    def conninfo(self) -> str:
        """For libpq."""
        return f"host=localhost port={self.port} user=app password={PASSWORD} dbname=postgres"

    def prepare(self) -> None:
        (self.folder / "password").write_text(PASSWORD)
        make_certificate(self.folder / "server.pem")
        if self.user:
            for path in [self.folder, *self.folder.iterdir()]:
                shutil.chown(path, self.user)
        command = [find_program("initdb", "postgresql"), "--no-sync", "--username=app", "data"]
        command += ["--auth=scram-sha-256", "--pwfile=password", "--no-locale", "--encoding=UTF8"]
        subprocess.run(
            command, check=True, stdout=subprocess.DEVNULL, cwd=self.folder, user=self.user
        )

    def command(self) -> list[str]:
        certificate = self.folder / "server.pem"
        command = [find_program("postgres", "postgresql"), "-D", "data", "-F", "-l"]
        command += ["-h", "127.0.0.1", "-p", str(self.port), "-k", str(self.folder)]
        return [*command, f"--ssl_cert_file={certificate}", f"--ssl_key_file={certificate}"]

    def is_ready(self) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return "\nready" in (self.folder / "data/postmaster.pid").read_text()
        return False

    def run_sql(self, sql: str) -> str:
        """Returns what psql prints."""
        command = [find_program("psql", "postgresql"), "-XAtc", sql, self.conninfo]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


class Redis(Server):
    """It asks for a password, and saves nothing."""

    name = "redis"

    def prepare(self) -> None:
        (self.folder / "redis.conf").write_text(
            f'bind 127.0.0.1\nport {self.port}\nunixsocket socket\nsave ""\n'
            f"requirepass {PASSWORD}\n"
        )

    def command(self) -> list[str]:
        return [find_program("redis-server", "redis-server"), "./redis.conf"]


class Nginx(Server):
    """One process that answers over HTTP on `port`, and over HTTPS on `tls_port`."""

    name = "nginx"

    def __init__(self) -> None:
        super().__init__()
        self.tls_port = self.port
        while self.tls_port == self.port:
            self.tls_port = free_port()

    @property
    def certificate(self) -> Path:
        """With its key."""
        return self.folder / "server.pem"

    def prepare(self) -> None:
        make_certificate(self.certificate)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (self.folder / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid nginx.pid;
            events {{ worker_connections 4096; }}
            http {{
                {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                access_log off; keepalive_requests 1000000000; default_type text/plain;
                server {{
                    listen 127.0.0.1:{self.port}; listen 127.0.0.1:{self.tls_port} ssl;
                    ssl_certificate server.pem; ssl_certificate_key server.pem;
                    ssl_protocols TLSv1.2 TLSv1.3;
                    location / {{ return 200 "Hello, world\\n"; }}
                    location /connection {{ return 200 "$connection"; }}
                    location /cookie {{ add_header Set-Cookie a=b; return 200 "$http_cookie"; }}
                    location /offers/ {{ return 200 "free shipping"; }}
                    location /secure {{ return 302 https://localhost:{self.tls_port}/; }}
                }}
            }}""")

    def command(self) -> list[str]:
        program = find_program("nginx", "nginx")
        return [program, "-p", f"{self.folder}/", "-c", "nginx.conf", "-e", "stderr"]
