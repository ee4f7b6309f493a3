"""Checks tracer scripts against the provider. Usage: check_scripts.py PROVIDER CODES SCRIPT...

It prints each problem, and fails if there is one. It is no compiler of either language.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple


class Argument(NamedTuple):
    type: str
    name: str


Probes = dict[str, list[Argument]]
Tables = dict[str, dict[int, str]]

# The arguments that hold codes, and their prefixes in codes.h. A script's table is ARGUMENT_name.
PREFIXES = {"reason": "WHY", "how": "HOW", "kind": "LOCK", "op": "AIO"}

# A clause starts at a probe description, and ends with a brace in the first column.
CLAUSE = re.compile(r"^((?:[\w$]+:\S+,\n)*[\w$]+:\S+)\n(.*?)^\}", re.MULTILINE | re.DOTALL)


def read(path: str) -> str:
    return re.sub(r"/\*.*?\*/", "", Path(path).read_text(), flags=re.DOTALL)


def parse_provider(text: str) -> Probes:
    return {
        name: [Argument(*found) for found in re.findall(r"(\w[^,]*?) ?(\w+)(?:,|$)", arguments)]
        for name, arguments in re.findall(r"\bprobe (\w+)\(([^)]*)\)", text)
    }


def parse_codes(text: str) -> Tables:
    return {
        argument: {
            int(code): name.lower()
            for name, code in re.findall(rf"XTC__{prefix}_(\w+) = (\d+)", text)
        }
        for argument, prefix in PREFIXES.items()
    }


def probe_name(description: str, is_d: bool) -> str | None:
    if is_d:
        match = re.fullmatch(r"xtc\$target:::([a-z-]+)", description)
        return match[1].replace("-", "__") if match else None
    match = re.fullmatch(r"usdt:\$1:xtc:(\w+)", description)
    return match[1] if match else None


def check_use(use: re.Match[str], argument: Argument, codes: Tables, is_d: bool) -> Iterator[str]:
    before, after = use.string[: use.start()], use.string[use.end() :]
    copier = "copyinstr(" if is_d else "str("
    if (argument.type == "const char *") != before.endswith(copier):
        yield f"a string, and only a string, goes through {copier})"
    # DTrace leaves the upper half of a 32-bit argument as it finds it.
    if is_d and argument.type == "int" and not before.endswith("(int)"):
        yield "needs the cast (int)"
    table = re.search(r"(\w+)_name\[(?:\(\w+\))?$", before)
    if table and table[1] != argument.name:
        yield f"is no index of {table[1]}_name"
    literal = re.match(r" [!=]= (\d+)", after)
    if literal and argument.name in codes and int(literal[1]) not in codes[argument.name]:
        yield f"has no code {literal[1]}"


def check_clauses(text: str, probes: Probes, codes: Tables, is_d: bool) -> Iterator[str]:
    for descriptions, body in CLAUSE.findall(text):
        for description in descriptions.split(",\n"):
            if description in ("dtrace:::BEGIN", "dtrace:::END"):
                continue
            arguments = probes.get(probe_name(description, is_d) or "")
            if arguments is None:
                yield f"{description} is not a probe"
                continue
            for use in re.finditer(r"\barg(\d+)\b", body):
                if int(use[1]) >= len(arguments):
                    yield f"{description} has no {use[0]}"
                    continue
                argument = arguments[int(use[1])]
                for problem in check_use(use, argument, codes, is_d):
                    yield f"{description}: {use[0]} ({argument.name}): {problem}"


def check_script(path: str, probes: Probes, codes: Tables) -> Iterator[str]:
    text = read(path)
    mentioned = len(re.findall(r"xtc(?:\$target)?:", text))
    parsed = sum(descriptions.count("xtc") for descriptions, _ in CLAUSE.findall(text))
    if mentioned == 0 or parsed < mentioned:
        yield "put each probe description on a line of its own"
    if path.endswith(".d") and re.search(r"^\w[\w ]* \w+\[[^\]]*_t,", text, re.MULTILINE):
        yield "Oracle's DTrace misreads a typedef name before a comma in an array's keys"
    yield from check_clauses(text, probes, codes, path.endswith(".d"))
    for table in sorted(set(re.findall(r"(\w+)_name\[", text))):
        rows = re.findall(rf'\b{table}_name\[(\d+)\] = "(\w*)"', text)
        if sorted((int(code), name) for code, name in rows) != sorted(codes.get(table, {}).items()):
            yield f"{table}_name differs from codes.h"


def main(provider: str, header: str, *scripts: str) -> int:
    probes, codes = parse_provider(read(provider)), parse_codes(read(header))
    problems = [f"{path}: {each}" for path in scripts for each in check_script(path, probes, codes)]
    for problem in problems:
        print(problem)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
