"""The notes in what Bazel builds in the probe mode that the first argument names."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path
from unittest import SkipTest

from xtcabi import cases, elf, interface, notes, recipe, sites, specimen
from xtcabi.cases import expect_none

MODE = sys.argv[1]


def check(path: Path) -> None:
    try:
        found = notes.read(path)
    except elf.IntermediateCodeError:
        raise SkipTest("link-time optimisation makes the notes at the link") from None
    if MODE == "none":
        expect_none(f"{note.name} has a site in a build without probes" for note in found)
    else:
        expect_none(sites.problems(found, interface.golden(), semaphores=MODE == "dtrace"))


def check_product(name: str, _: Path) -> None:
    check(Path(f"probes/abi/{MODE}_products/{name}"))


def test_a_site_of_every_probe(scratch: Path) -> None:
    text = specimen.source(interface.golden())
    check(recipe.load(MODE).compile_text(text, scratch / "sites.o", "-O2"))


if __name__ == "__main__":
    products = {
        "test_the_archive": partial(check_product, "libxtc.a"),
        "test_the_shared_library": partial(check_product, "libxtc.so"),
        "test_a_linked_program": partial(check_product, "whole_api"),
    }
    cases.main(products | cases.named_tests(globals()))
