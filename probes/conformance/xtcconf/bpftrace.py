"""Runs the workload under the real bpftrace."""

from __future__ import annotations

import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache

from .trace import MARK
from .workload import Workload, need_to_run, output_of

# By the golden file's shapes.
_FORMATS = {
    "-4": ("%d", "(int32){}"),
    "4": ("%u", "(uint32){}"),
    "-8": ("%lld", "{}"),
    "8": ("%llu", "{}"),
    "string": ('\\"%s\\"', "str({})"),
}


@cache
def need() -> None:
    need_to_run("bpftrace", ["bpftrace", "-e", "BEGIN { exit(); }"])


def _clause(point: str, name: str, arguments: Sequence[str], pid: int) -> str:
    formats = [_FORMATS[argument.partition(":")[2]] for argument in arguments]
    text = " ".join(["%d", name, *(conversion for conversion, _ in formats)])
    values = ", ".join(["tid", *(cast.format(f"arg{at}") for at, (_, cast) in enumerate(formats))])
    return f'{point} /pid == {pid}/ {{ @fired[tid] = count(); printf("{text}\\n", {values}); }}\n'


@contextmanager
def _attached(workload: Workload, script: str, *options: str) -> Iterator[subprocess.Popen[str]]:
    # bpftrace prints nothing of a script's until it has attached every probe.
    script += ' BEGIN { printf("attached\\n"); }'
    with workload.start("bpftrace", "-B", "line", *options, "-e", script) as tracer:
        assert tracer.stdout is not None
        if "attached\n" not in tracer.stdout:
            raise RuntimeError(f"bpftrace did not attach: {tracer.communicate()}")
        yield tracer


@contextmanager
def _waiting(workload: Workload) -> Iterator[tuple[subprocess.Popen[str], str]]:
    """The workload and its first line, after which its library is mapped and it waits."""
    with workload.start(workload.program) as process:
        assert process.stdout is not None
        yield process, process.stdout.readline()


def capture(workload: Workload, probes: Mapping[str, Sequence[str]]) -> tuple[str, str]:
    """Returns what the workload printed, and every event that it fired."""
    with _waiting(workload) as (process, first_line):
        script = _clause(f'uprobe:"{workload.program}":conformance_mark', MARK, [], process.pid)
        for name, arguments in probes.items():
            script += _clause(f'usdt:"{workload.probed}":xtc:{name}', name, arguments, process.pid)
        with _attached(workload, script, "-p", str(process.pid)) as tracer:
            return first_line + output_of(process), output_of(tracer)


def on_later_run(workload: Workload, script: str) -> str:
    with _attached(workload, script) as tracer:
        workload.run(workload.program)
        tracer.send_signal(signal.SIGINT)
        return output_of(tracer)


def on_running(workload: Workload, script: str) -> str:
    with _waiting(workload) as (process, _):
        options = ["-p", str(process.pid)]
        with _attached(workload, script, *options) as tracer:
            output_of(process)
            return output_of(tracer)
