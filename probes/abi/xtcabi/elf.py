"""What the checks ask of an ELF file, or of an archive of them. pyelftools does the parsing."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile

X86_64 = "EM_X86_64"
AARCH64 = "EM_AARCH64"

_BITCODE_MAGIC = b"BC\xc0\xde"
_ARCHIVE_MAGIC = b"!<arch>\n"
_MEMBER_HEADER_BYTES = 60


class IntermediateCodeError(Exception):
    """The object is for link-time optimisation: it holds no machine code."""


@dataclass(frozen=True)
class Section:
    index: int
    name: str
    flags: int
    address: int
    offset: int
    size: int

    @property
    def is_code(self) -> bool:
        return bool(self.flags & SH_FLAGS.SHF_EXECINSTR)

    def holds(self, address: int) -> bool:
        is_mapped = self.flags & SH_FLAGS.SHF_ALLOC and not self.flags & SH_FLAGS.SHF_TLS
        return bool(is_mapped) and self.address <= address < self.address + self.size


@dataclass(frozen=True)
class Symbol:
    name: str
    section_index: int | str  # A string, such as SHN_UNDEF, if it is in no section.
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
        self.data = data
        self._file = ELFFile(io.BytesIO(data))
        self.machine: str = self._file["e_machine"]
        self.sections = [
            Section(i, s.name, s["sh_flags"], s["sh_addr"], s["sh_offset"], s["sh_size"])
            for i, s in enumerate(self._file.iter_sections())
        ]
        self._relocation_tables = list(self._file.iter_sections("SHT_RELA"))
        if any(section.name.startswith(".gnu.lto_") for section in self.sections):
            raise IntermediateCodeError

    def contents(self, section: Section) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    @cached_property
    def symbols(self) -> list[Symbol]:
        return [
            Symbol(symbol.name, symbol["st_shndx"], symbol["st_value"])
            for table in self._file.iter_sections("SHT_SYMTAB")
            for symbol in table.iter_symbols()
        ]

    def pointee(self, section: Section, offset: int) -> Place | None:
        """Follows the address that is stored at `offset` of `section`. None if it is null."""
        if self._file["e_type"] == "ET_REL":
            return self._relocated(section, offset)
        address = int.from_bytes(self.contents(section)[offset : offset + 8], "little")
        if address == 0:
            return None
        home = next((other for other in self.sections if other.holds(address)), None)
        names = tuple(symbol.name for symbol in self.symbols if symbol.value == address)
        return Place(home, address - (home.address if home else 0), names)

    def _relocated(self, section: Section, offset: int) -> Place | None:
        entries = (
            entry
            for table in self._relocation_tables
            if table["sh_info"] == section.index
            for entry in table.iter_relocations()
            if entry["r_offset"] == offset
        )
        entry = next(entries, None)
        if entry is None:
            return None
        return self._place_near(self.symbols[entry["r_info_sym"]], entry["r_addend"])

    def _place_near(self, symbol: Symbol, addend: int) -> Place:
        if isinstance(symbol.section_index, str):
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
