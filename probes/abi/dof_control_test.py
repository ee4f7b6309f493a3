"""Each rule for DOF is seen to fail, on the table of a provider file changed to break it."""

from __future__ import annotations

import subprocess
import sys
from functools import partial
from pathlib import Path

from xtcabi import cases, dof, interface
from xtcabi.cases import expect_none, expect_problem, replace_once
from xtcabi.interface import RULE

ABI = interface.golden()
GOOD = interface.DEFINITION.read_text()
SITES = "\n".join(name.replace("__", "-") for name in [*ABI.probes, "a__b"])
ALLOC_FAIL = "probe alloc__fail(size_t bytes);"

# Each control: a piece of the provider file, what takes its place, and what the failure must say.
BREAKAGES = {
    "another_provider": ("provider xtc {", "provider ytc {", "ytc:alloc__fail is not in"),
    "unknown_probe": (ALLOC_FAIL, ALLOC_FAIL + "\nprobe a__b(int n);", "xtc:a__b is not in"),
    "no_site": (ALLOC_FAIL, "", "alloc__fail has no site"),
    "removed_argument": (ALLOC_FAIL, "probe alloc__fail();", "types []"),
    "added_argument": ("fail(size_t bytes)", "fail(size_t bytes, int n)", "['size_t', 'int']"),
    "changed_size": ("fail(size_t", "fail(uint32_t", "types ['uint32_t']"),
    "changed_sign": ("fail(size_t", "fail(int64_t", "types ['int64_t']"),
    "number_for_a_string": ("const char *what", "uintptr_t what", "not of shapes ['string']"),
}


def table_of(definition: str, scratch: Path) -> bytes:
    (scratch / "provider.d").write_text(definition)
    command = [sys.executable, "probes/recipes/standin_dof.py", scratch / "provider.d"]
    return subprocess.check_output(command, input=SITES.encode())


def problems(table: bytes) -> list[str]:
    try:
        return list(dof.problems(list(dof.decode(table)), ABI))
    except ValueError as error:
        return [str(error)]


def control(old: str, new: str, phrase: str, scratch: Path) -> None:
    expect_problem(problems(table_of(replace_once(GOOD, old, new), scratch)), phrase, RULE)


def test_the_table_of_the_provider_file_passes(scratch: Path) -> None:
    expect_none(problems(table_of(GOOD, scratch)))


def test_control_a_damaged_table(scratch: Path) -> None:
    table = table_of(GOOD, scratch)
    expect_problem(problems(table[:-1]), "cut short")
    expect_problem(problems(b"\0" + table[1:]), "does not hold DOF")


if __name__ == "__main__":
    controls = {f"test_control_{name}": partial(control, *row) for name, row in BREAKAGES.items()}
    cases.main(cases.named_tests(globals()) | controls)
