"""Reads little-endian 64-bit ELF files, and archives of them."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

X86_64 = 62
AARCH64 = 183

_MAGIC = b"\x7fELF\x02\x01"
_BITCODE_MAGIC = b"BC\xc0\xde"
_ARCHIVE_MAGIC = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60
_ET_REL = 1
_SHT_SYMTAB = 2
_SHT_RELA = 4
_SHF_ALLOC = 2
_SHF_EXECINSTR = 4
_SHF_TLS = 0x400


class IntermediateCodeError(Exception):
    """The object is for link-time optimisation: it holds no machine code."""


@dataclass(frozen=True)
class Section:
    name: str
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & _SHF_EXECINSTR)

    def holds(self, address: int) -> bool:
        is_mapped = self.flags & (_SHF_ALLOC | _SHF_TLS) == _SHF_ALLOC
        return is_mapped and self.address <= address < self.address + self.size


@dataclass(frozen=True)
class Symbol:
    name: str
    section_index: int
    value: int


@dataclass(frozen=True)
class Place:
    """What an address refers to. It has no section if it is undefined or outside the image."""

    section: Section | None
    offset: int
    symbols: tuple[str, ...]


class Elf:
    def __init__(self, data: bytes) -> None:
        if data.startswith(_BITCODE_MAGIC):
            raise IntermediateCodeError
        if not data.startswith(_MAGIC):
            raise ValueError("not a little-endian 64-bit ELF file")
        self.data = data
        kind, self.machine = struct.unpack_from("<HH", data, 16)
        self.is_object = kind == _ET_REL
        (table,) = struct.unpack_from("<Q", data, 40)
        stride, count, names = struct.unpack_from("<HHH", data, 58)
        rows = [struct.unpack_from("<IIQQQQII", data, table + i * stride) for i in range(count)]
        self.sections = [Section(self._string(rows[names][4] + row[0]), *row[1:]) for row in rows]
        if any(section.name.startswith(".gnu.lto_") for section in self.sections):
            raise IntermediateCodeError

    def _string(self, offset: int) -> str:
        return self.data[offset : self.data.index(b"\0", offset)].decode()

    def contents(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    @cached_property
    def symbols(self) -> list[Symbol]:
        return [
            Symbol(self._string(self.sections[table.link].offset + name), index, value)
            for table in self.sections
            if table.kind == _SHT_SYMTAB
            for name, index, value in struct.iter_unpack("<IxxHQ8x", self.contents(table))
        ]

    def pointee(self, section: Section, offset: int) -> Place | None:
        """Follows the address that is stored at `offset` of `section`. None if it is null."""
        if self.is_object:
            return self._relocated(section, offset)
        (address,) = struct.unpack_from("<Q", self.data, section.offset + offset)
        if address == 0:
            return None
        home = next((other for other in self.sections if other.holds(address)), None)
        names = tuple(symbol.name for symbol in self.symbols if symbol.value == address)
        return Place(home, address - (home.address if home else 0), names)

    def _relocated(self, section: Section, offset: int) -> Place | None:
        for table in self.sections:
            if table.kind != _SHT_RELA or self.sections[table.info] is not section:
                continue
            for where, index, addend in struct.iter_unpack("<Q4xIq", self.contents(table)):
                if where == offset:
                    return self._place_near(self.symbols[index], addend)
        return None

    def _place_near(self, symbol: Symbol, addend: int) -> Place:
        if not 0 < symbol.section_index < len(self.sections):
            return Place(None, addend, (symbol.name,))
        spot = (symbol.section_index, symbol.value + addend)
        names = tuple(s.name for s in self.symbols if (s.section_index, s.value) == spot)
        return Place(self.sections[symbol.section_index], symbol.value + addend, names)


def _members(archive: bytes) -> Iterator[bytes]:
    at = len(_ARCHIVE_MAGIC)
    while at < len(archive):
        name, size = archive[at : at + 16].rstrip(), int(archive[at + 48 : at + 58])
        at += _MEMBER_HEADER_BYTES
        if name not in (b"/", b"//", b"/SYM64/"):
            yield archive[at : at + size]
        at += size + size % 2


def load(path: Path) -> list[Elf]:
    """Returns the file itself, or the members of an archive."""
    data = path.read_bytes()
    return [Elf(part) for part in (_members(data) if data.startswith(_ARCHIVE_MAGIC) else [data])]
