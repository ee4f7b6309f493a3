"""What must hold of the notes of a whole library or program."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from . import elf
from .interface import GOLDEN, RULE, Interface
from .notes import Note

_NOP = {elf.X86_64: b"\x90", elf.AARCH64: b"\x1f\x20\x03\xd5"}

# A register, or a load at a fixed distance from one. perf skips constants, and tracers misread
# %ah and its kin, indexed loads and loads relative to a symbol.
_X86_REGISTER = r"%(?:[re]?(?:[abcd]x|[sd]i|[sb]p)|[abcd]l|[sd]il|[sb]pl|r(?:[89]|1[0-5])[dwb]?)"
_ARM_REGISTER = r"(?:[xw](?:[12]?\d|30)|sp)"
_OPERAND = {
    elf.X86_64: re.compile(rf"{_X86_REGISTER}|(?:-?\d+)?\({_X86_REGISTER}\)"),
    elf.AARCH64: re.compile(rf"{_ARM_REGISTER}|\[{_ARM_REGISTER}(?:, -?\d+)?\]"),
}


def _count_problems(notes: Sequence[Note], abi: Interface) -> Iterator[str]:
    counts = Counter(note.name for note in notes)
    for name in abi.probes:
        if not counts[name]:
            yield f"{name} has no site. {RULE}"
        if counts[name] > 1:
            yield (
                f"{name} has {counts[name]} sites, and perf can enable only a probe that has one; "
                "see XTC_PROBE_SITE and XTC_OPAQUE in platforms/compiler.h"
            )


def _signature_problems(note: Note, abi: Interface) -> Iterator[str]:
    if note.provider != abi.provider or note.name not in abi.probes:
        yield f"{note.provider}:{note.name} is not in {GOLDEN}. {RULE}"
        return
    sizes = [argument.partition("@")[0] for argument in note.arguments]
    recorded = ["8" if shape == "string" else shape for shape in abi.shapes(note.name)]
    if sizes != recorded:
        yield f"{note.name} has arguments of sizes {sizes}, not {recorded}. {RULE}"


def _site_problems(note: Note) -> Iterator[str]:
    if not note.code.startswith(_NOP[note.machine]):
        yield f"{note.name} is not at a nop, but at {note.code.hex() or 'no code'}"
    for argument in note.arguments:
        if not _OPERAND[note.machine].fullmatch(argument.partition("@")[2]):
            yield f"{note.name} has the operand {argument}, which not every tracer can read"
    base = note.base
    if not (base and base.section and base.section.name == ".stapsdt.base" and base.offset == 0):
        yield f"{note.name} has a base that is not the address of .stapsdt.base"


def _semaphore_problems(note: Note, is_wanted: bool) -> Iterator[str]:
    own = f"{note.provider}_{note.name}_semaphore"
    if note.semaphore is None:
        if is_wanted:
            yield f"{note.name} has no semaphore"
    elif not is_wanted:
        yield f"{note.name} has a semaphore in a build that should have none"
    elif own not in note.semaphore.symbols:
        yield f"{note.name} has a semaphore that is not {own}"
    elif note.semaphore.section and note.semaphore.section.name != ".probes":
        yield f"{note.name} has its semaphore outside .probes, where tracers do not look"


def problems(notes: Sequence[Note], abi: Interface, *, semaphores: bool) -> Iterator[str]:
    yield from _count_problems(notes, abi)
    for note in notes:
        yield from _signature_problems(note, abi)
        yield from _site_problems(note)
        yield from _semaphore_problems(note, semaphores)
