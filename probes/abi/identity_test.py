"""Without probes, a site leaves nothing in the library's objects."""

from __future__ import annotations

import sys
from pathlib import Path
from unittest import SkipTest

from xtcabi import cases, elf, identity, interface, recipe, specimen
from xtcabi.cases import expect_none, expect_problem, replace_once
from xtcabi.erase import without_sites
from xtcabi.recipe import Recipe

NONE = recipe.load("none")


def traces_in_one_unit(library: Recipe, level: str, scratch: Path) -> list[str]:
    return list(identity.traces_of_sites(library, [library.unit_with_a_site()], [level], scratch))


def with_a_backend_that_evaluates(scratch: Path) -> Recipe:
    broken = NONE.copied_to(scratch / "broken")
    header = broken.root / "probes/backend_none.h"
    header.write_text(replace_once(header.read_text(), "(void)sizeof(", "(void)("))
    return broken


def evaluated_arguments(library: Recipe, scratch: Path) -> list[str]:
    text = specimen.source(interface.golden())
    (image,) = elf.load(library.compile_text(text, scratch / "sites.o", "-O0"))
    return [f"{s.name} is called" for s in image.symbols if s.name.startswith(specimen.ARGUMENT)]


def built_differences(mode: str, scratch: Path) -> list[str]:
    cases.need("objcopy")
    try:
        return list(identity.built_differences(recipe.load(mode), NONE, scratch))
    except elf.IntermediateCodeError:
        raise SkipTest("objects for link-time optimisation hold their own paths") from None


def test_objects_equal_those_of_sources_without_sites(scratch: Path) -> None:
    expect_none(identity.traces_of_sites(NONE, NONE.units, ["-O0", "-O2"], scratch))


def test_control_sdt_objects_differ_from_those_without_sites(scratch: Path) -> None:
    for level in ("-O0", "-O2"):
        expect_problem(traces_in_one_unit(recipe.load("sdt"), level, scratch), "differs")


def test_control_a_backend_that_leaves_code_differs(scratch: Path) -> None:
    broken = with_a_backend_that_evaluates(scratch)
    expect_problem(traces_in_one_unit(broken, "-O2", scratch), "differs")


def test_control_a_library_without_sites_proves_nothing(scratch: Path) -> None:
    bare, _ = identity.erased_copy(NONE, scratch / "first")
    problems = identity.traces_of_sites(bare, [NONE.unit_with_a_site()], ["-O0"], scratch)
    expect_problem(problems, "no probe site was found")


def test_the_default_build_is_that_of_probes_none(scratch: Path) -> None:
    if sys.argv[1] != "none":
        raise SkipTest(f"--define probes={sys.argv[1]} has replaced the default build")
    expect_none(built_differences("current", scratch))


def test_control_the_sdt_build_is_not_that_of_probes_none(scratch: Path) -> None:
    expect_problem(built_differences("sdt", scratch), NONE.unit_with_a_site().source, "differs")


def test_no_argument_of_any_probe_is_evaluated(scratch: Path) -> None:
    expect_none(evaluated_arguments(NONE, scratch))


def test_control_an_evaluated_argument_is_seen(scratch: Path) -> None:
    broken = with_a_backend_that_evaluates(scratch)
    expect_problem(evaluated_arguments(broken, scratch), "is called")


def test_erasing_takes_sites_and_nothing_else(_: Path) -> None:
    untouched = 'XTC_PROBE_SITE f("XTC_PROBE(A)"); /* XTC_PROBE(B) */ // XTC_PROBE(C)\n'
    for source, expected in {
        untouched: untouched,
        "a; XTC_PROBE(A, f(\")\", ')'),\n (b) /* ) */); c;": "a; \n; c;",
        "if (XTC_PROBE_ENABLED(A)) XTC_PROBE (A, 1);": "if (0) ;",
        "#define M XTC_PROBE(A, \\\n 1); b": "#define M \\\n; b",
    }.items():
        assert without_sites(source) == expected, without_sites(source)


if __name__ == "__main__":
    cases.main(cases.named_tests(globals()))
