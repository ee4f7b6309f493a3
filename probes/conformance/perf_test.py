"""The workload under the real perf. The arguments are the probe mode and the soname."""

from __future__ import annotations

import re
import signal
import sys
from pathlib import Path

sys.path.append("probes/abi")

from xtcabi import cases, interface
from xtcconf import uprobes, workload
from xtcconf.uprobes import GROUP

MODE, SONAME = sys.argv[1:3]
PROBES = sorted(interface.golden().probes)

# Pipes would stand in for perf.data. The last two spare the time that others' programs would take.
RECORD = ["perf", "record", "-o", "perf.data", "--no-buildid-cache", "--no-bpf-event"]
SCRIPT = ["perf", "script", "-i", "perf.data", "-F"]


def install(scratch: Path, linkage: str) -> workload.Workload:
    uprobes.need()
    program = workload.install(scratch, MODE, linkage, SONAME)
    program.run("perf", "buildid-cache", "--add", f"./{program.probed.name}")
    return program


def collapsed(names: list[str]) -> list[str]:
    """Some versions of perf make one underscore of two in an event's name."""
    return sorted(name.replace("__", "_") for name in names)


def names_in(text: str) -> list[str]:
    return re.findall(rf"\b{GROUP}:(\w+)", text)


def record_all(program: workload.Workload) -> None:
    with uprobes.reserved():
        listing = program.run("perf", "list", f"{GROUP}:*")
        assert sorted(names_in(listing)) == PROBES, listing
        additions = [f"--add={GROUP}:{probe}" for probe in PROBES]
        program.run("perf", "probe", "-x", program.probed, *additions)
        events = uprobes.ours()
        assert collapsed(events) == collapsed(PROBES), events
        program.run(*RECORD, "-m", "8M", "-e", f"{GROUP}:*", "./server")
        sampled = set(names_in(program.run(*SCRIPT, "event")))
        assert sampled == set(events), f"no sample of {set(events) - sampled}"


def test_all_are_listed_and_recorded_in_one_run(scratch: Path) -> None:
    # Each event takes the kernel a while to close, so each mode takes one linkage.
    record_all(install(scratch, "static" if MODE == "sdt" else "shared"))


def test_example_one_probe_with_its_stacks(scratch: Path) -> None:
    program = install(scratch, "static")
    with uprobes.reserved():
        program.run("perf", "probe", "-x", "./server", f"{GROUP}:msg__send")
        (event,) = uprobes.ours()
        assert collapsed([event]) == ["msg_send"]
        program.run(*RECORD, "-m", "8M", "-e", f"{GROUP}:{event}", "-g", "./server")
        samples = program.run(*SCRIPT, "event,trace,ip,sym").split("\n\n")
    # The first message of the workload has five bytes, and comes from the process `converse`.
    assert re.search(r"arg3=(0x)?5\b", samples[0]) and "converse" in samples[0], samples[0]


if __name__ == "__main__":
    uprobes.restart_with_tracefs([sys.executable, "-B", *sys.argv])
    # Bazel ends a test that is out of time with this signal, and the events must still go.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    cases.main(cases.named_tests(globals()))
