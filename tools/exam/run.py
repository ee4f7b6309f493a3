#!/usr/bin/env python3
"""Runs `xtc why` against sick and healthy programs, and marks its answers.

    bazel run //tools/exam -- [--runs N] [--jobs N] [NAME...]

To add a program, put it in sick/ or healthy/. Its head comment gives these directives:

    kind: blocking     sick only: the kind of the first finding
    culprit: journal   sick only: text in that finding's JSON; left out if nobody can be named
    after: 3           seconds from its start until `xtc why` runs; 3 if left out
    alone: yes         it needs the cores to itself

A healthy program must give no finding.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).parent
DIRECTIVE = re.compile(r"^ \* ([a-z]+): (.*\S)", re.MULTILINE)
DEFAULT_AFTER_S = 3
WHY_TIMEOUT_S = 30


@dataclass(frozen=True)
class Program:
    name: str  # of its binary, such as sick_hot_loop
    kind: str | None  # None if it is healthy
    culprit: str
    after_s: float
    is_alone: bool

    def is_called(self, name: str) -> bool:
        return name in (self.name, *self.name.split("_", 1))


@dataclass(frozen=True)
class Result:
    program: Program
    fault: str | None  # None if it passed
    output: str


def read_program(source: Path) -> Program:
    """Raises ValueError if the directives make no sense."""
    directives = dict(DIRECTIVE.findall(source.read_text().partition("*/")[0]))
    is_sick = source.parent.name == "sick"
    allowed = {"after", "alone", "kind", "culprit"} if is_sick else {"after", "alone"}
    if unknown := sorted(directives.keys() - allowed):
        raise ValueError(f"{source}: '{unknown[0]}' is no directive of such a program")
    if is_sick and "kind" not in directives:
        raise ValueError(f"{source}: a sick program needs a kind")
    if not re.fullmatch(r"\d+(\.\d+)?", directives.get("after", "0")):
        raise ValueError(f"{source}: 'after' takes a number of seconds")
    if directives.get("alone", "no") not in ("yes", "no"):
        raise ValueError(f"{source}: 'alone' takes yes or no")
    return Program(
        name=f"{source.parent.name}_{source.stem}",
        kind=directives.get("kind"),
        culprit=directives.get("culprit", ""),
        after_s=float(directives.get("after", DEFAULT_AFTER_S)),
        is_alone=directives.get("alone") == "yes",
    )


def choose_programs(names: list[str]) -> list[Program]:
    sources = sorted([*SOURCES.glob("sick/*.c"), *SOURCES.glob("healthy/*.c")])
    programs = [read_program(source) for source in sources]
    if not programs:
        raise ValueError(f"there are no programs under {SOURCES}")
    for name in names:
        if not any(program.is_called(name) for program in programs):
            raise ValueError(f"there is no program '{name}'")
    return [each for each in programs if not names or any(map(each.is_called, names))]


def judge(program: Program, status: int, answer: str) -> str | None:
    """Says what is wrong with an answer of `xtc why --json`, or returns None."""
    try:
        findings = json.loads(answer)["findings"]
        kinds = [finding["kind"] for finding in findings]
    except (ValueError, KeyError, TypeError):
        return f"xtc why gave status {status} and no list of findings"
    if kinds[:1] != ([program.kind] if program.kind else []):
        return f"expected {program.kind or 'nothing'}, found {', '.join(kinds) or 'nothing'}"
    if findings and program.culprit not in json.dumps(findings[0], ensure_ascii=False):
        return f"the first finding does not name '{program.culprit}'"
    if status != (1 if findings else 0):
        return f"the findings are right, but the status is {status}"
    return None


def ask_why(program: Program, xtc: Path, pid: int, environment: dict[str, str]) -> Result:
    try:
        why = subprocess.run(
            [str(xtc), "why", "--json", str(pid)],
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=WHY_TIMEOUT_S,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Result(program, f"xtc why took over {WHY_TIMEOUT_S} s", "")
    return Result(program, judge(program, why.returncode, why.stdout), why.stdout + why.stderr)


def examine(program: Program, xtc: Path, binaries: Path) -> Result:
    # It is under /tmp because the path of a socket must be short.
    with tempfile.TemporaryDirectory(prefix="xtc-exam-", dir="/tmp") as folder:
        environment = {**os.environ, "XTC_ADMIN": "1", "XTC_ADMIN_DIR": folder}
        log_path = Path(folder, "log")
        with log_path.open("wb") as log:
            child = subprocess.Popen(
                [binaries / program.name],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            time.sleep(program.after_s)
            result = ask_why(program, xtc, child.pid, environment)
            status = child.poll()
        finally:
            child.kill()
            child.wait()
        fault = result.fault if status is None else f"the program ended with status {status}"
        return Result(program, fault, result.output + log_path.read_text(errors="replace"))


def run_once(programs: list[Program], xtc: Path, binaries: Path, jobs: int) -> Iterator[Result]:
    together = sorted((each for each in programs if not each.is_alone), key=lambda p: -p.after_s)
    pool = ThreadPoolExecutor(jobs)
    try:
        for done in as_completed([pool.submit(examine, each, xtc, binaries) for each in together]):
            yield done.result()
    finally:
        pool.shutdown(cancel_futures=True)
    yield from (examine(each, xtc, binaries) for each in programs if each.is_alone)


def report(result: Result) -> None:
    program = result.program
    if result.fault is None:
        print(f"ok    {program.name:32} {program.kind or 'nothing found'}", flush=True)
    else:
        details = "".join(f"\n      {line}" for line in result.output.splitlines())
        print(f"FAIL  {program.name:32} {result.fault}{details}", flush=True)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="exam", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--xtc", type=Path, required=True, metavar="PATH", help="the xtc command")
    add("--programs", type=Path, required=True, metavar="DIR", help="has sick_NAME, healthy_NAME")
    add("--runs", type=positive, default=1, metavar="N", help="how many runs (default 1)")
    add("--jobs", type=positive, default=8, metavar="N", help="programs at a time (default 8)")
    add("names", nargs="*", metavar="NAME", help="such as hot_loop, sick_hot_loop, or healthy")
    options = parser.parse_args()
    xtc, binaries = options.xtc.absolute(), options.programs.absolute()
    try:
        programs = choose_programs(options.names)
    except ValueError as error:
        parser.error(str(error))
    for path in [xtc, *(binaries / program.name for program in programs)]:
        if not (path.is_file() and os.access(path, os.X_OK)):
            parser.error(f"{path} is not an executable file")

    n_failed = 0
    for _ in range(options.runs):
        for result in run_once(programs, xtc, binaries, options.jobs):
            report(result)
            n_failed += result.fault is not None
    print(f"{options.runs * len(programs) - n_failed} passed, {n_failed} failed")
    return 1 if n_failed else 0


if __name__ == "__main__":
    sys.exit(main())
