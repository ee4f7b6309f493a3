"""A private copy of the workload, so that a probe on its file can see no other process."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import SkipTest

# The folder of each copy, by which a uprobe event is known to be ours.
FOLDER = "xtc-conformance-workload"

PATIENCE_S = 120
_CAP_SYS_ADMIN = 21


@dataclass(frozen=True)
class Workload:
    program: Path
    probed: Path  # The file that holds the sites.

    @contextmanager
    def start(self, *command: str | Path) -> Iterator[subprocess.Popen[str]]:
        """Starts a command beside the program. Its own home keeps perf's cache private."""
        folder = str(self.program.parent)
        environment = {"PATH": os.environ["PATH"], "HOME": folder, "LD_LIBRARY_PATH": folder}
        with subprocess.Popen(
            command,
            cwd=folder,
            # Room for a whole run's events, even if bpftrace reads none until the end.
            env=environment | {"BPFTRACE_PERF_RB_PAGES": "1024"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def run(self, *command: str | Path) -> str:
        with self.start(*command) as process:
            return output_of(process)


def output_of(process: subprocess.Popen[str]) -> str:
    """Ends the process's input, and waits for it to succeed."""
    output, errors = process.communicate(timeout=PATIENCE_S)
    if process.returncode != 0:
        raise RuntimeError(f"{process.args!r} gave {process.returncode}: {output[-500:]}{errors}")
    return output


def install(scratch: Path, mode: str, linkage: str, soname: str) -> Workload:
    built = Path(f"probes/conformance/{mode}_programs")
    folder = scratch.resolve() / FOLDER
    folder.mkdir()
    shutil.copy(built / linkage, folder / "server")
    if linkage == "static":
        return Workload(folder / "server", folder / "server")
    shutil.copy(built / "libxtc.so", folder / soname)
    return Workload(folder / "server", folder / soname)


def need_to_run(tracer: str, trial: Sequence[str]) -> None:
    """Skips, saying what is missing, unless the tracer has its privilege and `trial` succeeds."""
    for program in (tracer, trial[0]):
        if shutil.which(program) is None:
            raise SkipTest(f"{program} is not installed")
    capabilities = Path("/proc/self/status").read_text().partition("CapEff:")[2].split()[0]
    if os.geteuid() != 0 or not int(capabilities, 16) >> _CAP_SYS_ADMIN & 1:
        raise SkipTest(f"{tracer} needs root with CAP_SYS_ADMIN")
    result = subprocess.run(trial, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SkipTest(f"{tracer} cannot run here: {' '.join(trial)}: {result.stderr}")
