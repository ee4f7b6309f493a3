"""The notes, or the DOF, in what Bazel builds in the probe mode that the first argument names."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from unittest import SkipTest

from xtcabi import cases, dof, elf, interface, notes, recipe, sites, specimen
from xtcabi.cases import expect_none

MODE = sys.argv[1]


def check(path: Path) -> None:
    try:
        found, table = notes.read(path), dof.read(path)
    except elf.IntermediateCodeError:
        raise SkipTest("link-time optimisation makes the notes at the link") from None
    if MODE == "none":
        expect_none(f"{each.name} has a site in a build without probes" for each in found + table)
    elif table and MODE == "dtrace":
        expect_none(dof.problems(table, interface.golden()))
    else:
        expect_none(sites.problems(found, interface.golden(), semaphores=MODE == "dtrace"))


def check_product(name: str, _: Path) -> None:
    check(Path(f"probes/abi/{MODE}_products/{name}"))


def test_a_site_of_every_probe(scratch: Path) -> None:
    abi = interface.golden()
    path = recipe.load(MODE).compile_text(specimen.source(abi), scratch / "sites.o", "-O2")
    # With a real DTrace, a site is a call until `dtrace -G` has rewritten the object.
    calls = {s.name for s in elf.load(path)[0].symbols if s.name.startswith("__dtrace_")}
    if calls and MODE == "dtrace":
        wanted = {f"__dtrace_{abi.provider}___{name}" for name in abi.probes}
        expect_none(f"{name} is either not called or not a probe" for name in calls ^ wanted)
    else:
        check(path)


if __name__ == "__main__":
    products = {
        "test_the_archive": partial(check_product, "libxtc.a"),
        "test_the_shared_library": partial(check_product, "libxtc.so"),
        "test_a_linked_program": partial(check_product, "whole_api"),
    }
    cases.main(products | cases.named_tests(globals()))
