"""Usage: run_beside.py SERVER -- COMMAND...

Runs a command beside a throwaway postgres, redis or nginx. SERVER_PORT, SERVER_FOLDER and the like
tell it where that is. If the server is not installed, SERVER_MISSING says so instead.
"""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys

from backends import PASSWORD, MissingProgramError, Nginx, Postgres, Redis, Server

KINDS: dict[str, type[Server]] = {"nginx": Nginx, "postgres": Postgres, "redis": Redis}


def main(name: str, command: list[str]) -> int:
    with contextlib.ExitStack() as stack:
        try:
            server = stack.enter_context(KINDS[name]())
            os.environ["SERVER_PORT"] = str(server.port)
            os.environ["SERVER_FOLDER"] = str(server.folder)
            os.environ["SERVER_PASSWORD"] = PASSWORD
            if isinstance(server, Nginx):
                os.environ["SERVER_TLS_PORT"] = str(server.tls_port)
        except MissingProgramError as error:
            os.environ["SERVER_MISSING"] = str(error)
        return subprocess.run(command, check=False).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[3:]))
