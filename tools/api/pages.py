"""Usage: pages.py FOLDER DATE HEADER...

Writes a man page for each public header, and for each function a page that leads there.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import mdoc
from header import Entry, Function, parse

# What apropos(1) prints.
SUMMARIES = {
    "xtc": "every header of libxtc",
    "xtc_adapter": "for code that drives another library",
    "xtc_admin": "the socket through which xtc(1) sees into a program",
    "xtc_aio": "file operations that park a fiber",
    "xtc_async": "fibers, their stacks and their local storage",
    "xtc_base": "rules for every call; errors, memory, clocks and reports",
    "xtc_blocking": "a pool of threads for calls that block",
    "xtc_chan": "channels between fibers and threads",
    "xtc_cmd": "child programs",
    "xtc_curl": "HTTP and other transfers, through libcurl",
    "xtc_deadline": "a time limit for all that a fiber does",
    "xtc_exec": "loops on several threads, and lanes",
    "xtc_future": "futures and promises",
    "xtc_group": "children that are joined or cancelled together",
    "xtc_hiredis": "Redis, through hiredis",
    "xtc_inspect": "snapshots and stacks of live processes and loops",
    "xtc_io": "I/O backends, and signals as messages",
    "xtc_lockmgr": "a lock manager that detects deadlocks",
    "xtc_log": "the log",
    "xtc_loop": "loops, stackless tasks, wakers and timers",
    "xtc_lwlock": "a read-write lock to embed by value",
    "xtc_main": "the start and the end of a program",
    "xtc_net": "TCP, UDP and Unix sockets",
    "xtc_orc": "supervisors",
    "xtc_perfdata": "a writer of perf.data files",
    "xtc_pool": "pools of connections and the like",
    "xtc_pq": "PostgreSQL, through libpq",
    "xtc_preempt": "preemption, and reports of processes that hold a loop",
    "xtc_proc": "processes, messages, links and monitors",
    "xtc_prof": "the profiler",
    "xtc_reg": "names for processes",
    "xtc_reply": "one answer, past the mailbox",
    "xtc_runtime": "the machine and the runtime's use of it",
    "xtc_select": "waiting for the first of several things",
    "xtc_serve": "a process for each connection",
    "xtc_sim": "the deterministic simulator",
    "xtc_slab": "caches of objects of one size",
    "xtc_span": "marking requests, to find why one was slow",
    "xtc_stats": "counters, gauges, histograms and Prometheus text",
    "xtc_stream": "connections and pipes that close themselves",
    "xtc_svr": "servers that handle calls and casts",
    "xtc_sync": "mutexes, conditions, semaphores, barriers and gates",
    "xtc_tail": "the flight recorder",
    "xtc_tls": "TLS on streams, through OpenSSL",
    "xtc_trace": "each receive with the send that caused it",
}


def _synopsis(function: Function) -> Iterator[str]:
    yield f'.Ft "{function.result}"'
    yield f".Fo {function.name}"
    yield from (f'.Fa "{parameter}"' for parameter in function.parameters)
    yield ".Fc"


def _describe(entry: Entry) -> Iterator[str]:
    title, _, more = entry.title.partition(". ")
    if title:
        yield f".Ss {title}"
        yield from mdoc.prose(more)
    definitions = entry.definitions + [text + ";" for text in entry.variables.values()]
    if entry.functions:
        yield ".Pp"
        yield ".Bl -tag -width 4n -compact"
        for function in entry.functions:
            parameters = " ".join(f'"{parameter}"' for parameter in function.parameters)
            yield f'.It Ft "{function.result}" Fn {function.name} {parameters}'
        yield from mdoc.comment(entry.comment)
        yield ".El"
    if definitions:
        yield from mdoc.literal("\n".join(definitions))
    if entry.comment and not entry.functions:
        yield ".Bd -ragged -offset 6n -compact" if definitions else ".Bd -ragged"
        yield from mdoc.comment(entry.comment)
        yield ".Ed"


def _references(name: str, text: str, homes: dict[str, str]) -> list[str]:
    """The pages of the headers that it includes or names, and of the functions that it mentions."""
    named = set(re.findall(r"<(xtc\w*)\.h>", text))
    called = {homes[call] for call in re.findall(r"(xtc_\w+)\(\)", text) if call in homes}
    return sorted((named | called | {"xtc_base"}) - {name})


def _page(name: str, entries: list[Entry], references: list[str], date: str) -> Iterator[str]:
    functions = [function for entry in entries for function in entry.functions]
    names = [name] + [function.name for function in functions if function.name != name]
    yield from [f".Dd {date}", f".Dt {name.upper()} 3", ".Os libxtc", ".Sh NAME"]
    yield " ,\n".join(f".Nm {each}" for each in names)
    yield from [f".Nd {SUMMARIES[name]}", ".Sh SYNOPSIS", f".In {name}.h"]
    for entry in entries:
        yield from (f".Vt {text} ;" for text in entry.variables.values())
    for function in functions:
        yield from _synopsis(function)
    yield ".Sh DESCRIPTION"
    yield from mdoc.comment(entries[0].comment)
    previous = ""
    for line in (line for entry in entries[1:] for line in _describe(entry)):
        if line != ".Pp" or not previous.startswith(".Ss "):
            yield line
        previous = line
    yield ".Sh SEE ALSO"
    yield from (f".Xr {other} 3 ," for other in references)
    yield ".Xr xtc 7"


def main(folder: Path, date: str, headers: list[Path]) -> None:
    texts = {path.stem: path.read_text() for path in headers}
    entries = {}
    for name, text in texts.items():
        if name not in SUMMARIES:
            sys.exit(f"{name}.h needs a line in SUMMARIES, in tools/api/pages.py")
        try:
            entries[name] = parse(text)
        except ValueError as error:
            sys.exit(f"{name}.h: {error}")
    homes = {
        function.name: name
        for name in texts
        for entry in entries[name]
        for function in entry.functions
    }
    folder.mkdir(parents=True, exist_ok=True)
    for function, home in homes.items():
        (folder / f"{function}.3").write_text(f".so man3/{home}.3\n")
    for name, text in texts.items():
        lines = _page(name, entries[name], _references(name, text, homes), date)
        (folder / f"{name}.3").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], [Path(argument) for argument in sys.argv[3:]])
