"""Usage: demo.py GATEWAY [OPTION]...

Runs the gateway with throwaway back ends and a certificate, until Ctrl-C.
"""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from backends import PASSWORD, MissingProgramError, Nginx, Postgres, Redis, make_certificate

USERS = """CREATE TABLE users (id bigint PRIMARY KEY, name text NOT NULL);
           INSERT INTO users SELECT id, 'user ' || id FROM generate_series(1, 1000) AS id"""


@dataclass(frozen=True)
class Stage:
    """All that the gateway needs."""

    postgres: Postgres
    redis: Redis
    nginx: Nginx
    certificate: Path

    def options(self) -> list[str]:
        """The gateway's options that lead to these. The passwords are in the environment."""
        conninfo = f"host=localhost port={self.postgres.port} user=app dbname=postgres"
        options = ["--cert", str(self.certificate), "--postgres", conninfo]
        options += ["--redis-port", str(self.redis.port)]
        return [*options, "--upstream", f"http://localhost:{self.nginx.port}"]


@contextlib.contextmanager
def staged() -> Iterator[Stage]:
    """Starts the back ends."""
    os.environ.update(PGPASSWORD=PASSWORD, REDIS_PASSWORD=PASSWORD, no_proxy="localhost")
    with Postgres() as postgres, Redis() as redis, Nginx() as nginx:
        postgres.run_sql(USERS)
        yield Stage(postgres, redis, nginx, make_certificate(nginx.folder / "gateway.pem"))


def main(gateway: str, options: list[str]) -> int:
    with staged() as stage:
        print(f"Try: curl --cacert {stage.certificate} https://localhost:8443/users/1", flush=True)
        with subprocess.Popen([gateway, *stage.options(), *options]) as process:
            signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it the gateway too
            signal.signal(signal.SIGTERM, lambda *unused: process.terminate())
            return process.wait()


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1], sys.argv[2:]))
    except MissingProgramError as error:
        sys.exit(str(error))
