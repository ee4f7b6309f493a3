"""Decodes DOF, the DTrace Object Format: the table of probes that a real `dtrace -G` makes."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import elf
from .interface import GOLDEN, RULE, Interface, shape_of

SECTION = ".SUNW_dof"

# The layouts of <sys/dtrace.h>, without the fields that the checks do not read.
_IDENT = b"\x7fDOF\x02\x01"  # the magic, then "64-bit" and "little-endian"
_HEADER = struct.Struct("<24xIIQ")  # the size, the number and the offset of the section headers
_SECTION_HEADER = struct.Struct("<I8xIQQ")  # type, size of an entry, offset, size
_PROVIDER = struct.Struct("<II8xI")  # its section of strings, its section of probes, its name
_PROBE = struct.Struct("<12xII12xBxH")  # name, first type, number of arguments, number of sites
_TYPE_PROVIDER = 15


@dataclass(frozen=True)
class Probe:
    """The sites of one probe in one function."""

    provider: str
    name: str  # With the provider file's double underscores, for which DOF has hyphens.
    types: tuple[str, ...]
    n_sites: int


@dataclass(frozen=True)
class _Section:
    kind: int
    entry_size: int
    data: bytes

    def strings(self, offset: int, count: int = 1) -> list[str]:
        return [text.decode() for text in self.data[offset:].split(b"\0", count)[:count]]


def _sections(table: bytes) -> Iterator[_Section]:
    header_size, count, first = _HEADER.unpack_from(table)
    for at in range(first, first + count * header_size, header_size):
        kind, entry_size, offset, size = _SECTION_HEADER.unpack_from(table, at)
        if offset + size > len(table):
            raise ValueError(f"{SECTION} is cut short")
        yield _Section(kind, entry_size, table[offset : offset + size])


def decode(table: bytes) -> Iterator[Probe]:
    if not table.startswith(_IDENT):
        raise ValueError(f"{SECTION} does not hold DOF for a 64-bit little-endian CPU")
    sections = list(_sections(table))
    for provider in (section for section in sections if section.kind == _TYPE_PROVIDER):
        strings_index, probes_index, name_at = _PROVIDER.unpack_from(provider.data)
        text, entries = sections[strings_index], sections[probes_index]
        (provider_name,) = text.strings(name_at)
        for at in range(0, len(entries.data), entries.entry_size):
            name_at, types_at, n_types, n_sites = _PROBE.unpack_from(entries.data, at)
            name = text.strings(name_at)[0].replace("-", "__")
            yield Probe(provider_name, name, tuple(text.strings(types_at, n_types)), n_sites)


def read(path: Path) -> list[Probe]:
    """Returns the probes in the DOF of an object, an archive, a shared library or a program."""
    return [
        probe
        for image in elf.load(path)
        for section in image.sections
        if section.name == SECTION
        for probe in decode(image.contents(section))
    ]


def problems(probes: Sequence[Probe], abi: Interface) -> Iterator[str]:
    n_sites: Counter[str] = Counter()
    for probe in probes:
        if probe.provider != abi.provider or probe.name not in abi.probes:
            yield f"{probe.provider}:{probe.name} is not in {GOLDEN}. {RULE}"
            continue
        n_sites[probe.name] += probe.n_sites
        if [shape_of(kind) for kind in probe.types] != abi.shapes(probe.name):
            yield (
                f"{probe.name} has arguments of types {list(probe.types)}, "
                f"and not of shapes {abi.shapes(probe.name)}. {RULE}"
            )
    yield from (f"{name} has no site. {RULE}" for name in abi.probes if not n_sites[name])
