"""Each rule for the notes is seen to fail, on a file that was built or patched to break it."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest import SkipTest

from xtcabi import cases, elf, interface, notes, recipe, sites, specimen
from xtcabi.cases import expect_none, expect_problem
from xtcabi.interface import RULE

ABI = interface.golden()
SDT = recipe.load("sdt")
# The site of alloc__fail, which takes one unsigned 8-byte argument, is left to each case.
OTHERS = "".join(
    line for line in specimen.source(ABI).splitlines(keepends=True) if "ALLOC_FAIL" not in line
)
GOOD = "XTC_PROBE(ALLOC_FAIL, n);"
SEMAPHORE = """
#undef _SDT_SEMAPHORE
#define _SDT_SEMAPHORE(provider, name) _SDT_ASM_1(_SDT_ASM_ADDR {0})
__attribute__((section("{1}"))) static volatile unsigned short {0} __asm__("{0}");
{0} = 0;
"""

# Each control: the statements in place of a good site, and what the failure must say.
BREAKAGES = {
    "no_site": ("", "alloc__fail has no site", RULE),
    "two_sites": (GOOD + GOOD, "alloc__fail has 2 sites"),
    "another_provider": ("STAP_PROBE1(ytc, alloc__fail, n);", "ytc:alloc__fail is not in", RULE),
    "unknown_probe": (GOOD + "STAP_PROBE1(xtc, a__b, n);", "xtc:a__b is not in", RULE),
    "removed_argument": ("STAP_PROBE(xtc, alloc__fail);", "sizes []", RULE),
    "added_argument": ("STAP_PROBE2(xtc, alloc__fail, n, n);", "sizes ['8', '8']", RULE),
    "changed_size": ("STAP_PROBE1(xtc, alloc__fail, (unsigned)n);", "sizes ['4']", RULE),
    "changed_sign": ("STAP_PROBE1(xtc, alloc__fail, (long)n);", "sizes ['-8']", RULE),
    "constant_operand": (
        "#undef STAP_SDT_ARG_CONSTRAINT\n#define STAP_SDT_ARG_CONSTRAINT n\n"
        "STAP_PROBE1(xtc, alloc__fail, 7UL);",
        "not every tracer can read",
    ),
    "unwanted_semaphore": (
        SEMAPHORE.format("xtc_alloc__fail_semaphore", ".probes") + GOOD,
        "should have none",
    ),
}


def build(statements: str, scratch: Path) -> Path:
    text = f"{OTHERS}void fire(size_t n) {{\n{statements}\n}}\n"
    return SDT.compile_text(text, scratch / "sites.o", "-O0")


def link(obj: Path, *flags: str) -> Path:
    recipe.run(SDT.compiler, "-shared", obj, *flags, "-o", obj.with_suffix(".so"))
    return obj.with_suffix(".so")


def object_and_library(statements: str, scratch: Path) -> list[Path]:
    obj = build(statements, scratch)
    return [obj, link(obj)]


def problems(path: Path, semaphores: bool = False) -> list[str]:
    return list(sites.problems(notes.read(path), ABI, semaphores=semaphores))


def control(statements: str, phrases: list[str], scratch: Path) -> None:
    for path in object_and_library(statements, scratch):
        expect_problem(problems(path), *phrases)


def test_good_sites_of_every_probe_pass(scratch: Path) -> None:
    for path in object_and_library(GOOD, scratch):
        expect_none(problems(path))


def test_control_a_site_that_is_no_nop(scratch: Path) -> None:
    for path in object_and_library(GOOD, scratch):
        note = notes.read(path)[0]
        data = bytearray(path.read_bytes())
        data[note.site.section.offset + note.site.offset] ^= 0xFF
        path.write_bytes(data)
        expect_problem(problems(path), f"{note.name} is not at a nop")


def test_control_a_base_that_is_elsewhere(scratch: Path) -> None:
    library = link(build(GOOD, scratch))
    address = notes.read(library)[0].base.section.address
    (image,) = elf.load(library)
    (section,) = (s for s in image.sections if s.name == ".note.stapsdt")
    good = image.contents(section)
    bad = good.replace(address.to_bytes(8, "little"), (address + 1).to_bytes(8, "little"))
    library.write_bytes(image.data.replace(good, bad))
    expect_problem(problems(library), "not the address of .stapsdt.base")


def test_control_a_base_that_the_linker_dropped(scratch: Path) -> None:
    cases.need("ld.lld")
    library = link(build(GOOD, scratch), "-fuse-ld=lld", "-Wl,--gc-sections")
    if any(section.name == ".stapsdt.base" for section in elf.load(library)[0].sections):
        raise SkipTest("this linker keeps .stapsdt.base unasked")
    expect_problem(problems(library), "not the address of .stapsdt.base")


def test_control_a_site_that_the_linker_dropped(scratch: Path) -> None:
    cases.need("ld.lld")
    library = link(build(GOOD, scratch), "-fuse-ld=lld", "-Wl,--gc-sections", *SDT.link_flags)
    expect_problem(problems(library), "is not at a nop, but at no code")


def test_control_semaphores_that_are_missing_or_wrong(scratch: Path) -> None:
    for statements, phrase in {
        "": "alloc__fail has no semaphore",
        SEMAPHORE.format("xtc_msg__send_semaphore", ".probes"): "not xtc_alloc__fail_semaphore",
        SEMAPHORE.format("xtc_alloc__fail_semaphore", ".data"): "outside .probes",
    }.items():
        for path in object_and_library(statements + GOOD, scratch):
            expect_problem(problems(path, semaphores=True), phrase)


def test_only_registers_and_plain_loads_are_operands(scratch: Path) -> None:
    note = notes.read(build(GOOD, scratch))[-1]

    def is_refused(machine: int, operand: str) -> bool:
        changed = replace(note, machine=machine, arguments=(f"8@{operand}",))
        found = sites.problems([changed], ABI, semaphores=False)
        return any("not every tracer can read" in problem for problem in found)

    for machine, good, bad in (
        (
            elf.X86_64,
            ["%rax", "%r15d", "%sil", "-8(%rbp)", "(%rdi)"],
            ["$1", "%ah", "%xmm0", "x(%rip)", "8(%rip)", "8(%rax,%rbx,8)", "%fs:8", ""],
        ),
        (elf.AARCH64, ["x0", "x30", "[sp, 8]", "[x1]"], ["1", "v0", "[x0, x1]", "[x0, #:lo12:x]"]),
    ):
        assert [operand for operand in good + bad if is_refused(machine, operand)] == bad


if __name__ == "__main__":
    controls = {
        f"test_control_{name}": partial(control, statements, phrases)
        for name, (statements, *phrases) in BREAKAGES.items()
    }
    cases.main(cases.named_tests(globals()) | controls)
