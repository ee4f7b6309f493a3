"""Decodes SystemTap SDT notes: what a tracer learns about each probe site."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import elf

_OWNER = b"stapsdt\0"
_NT_STAPSDT = 3
_HEADER_BYTES = 12
_ADDRESS_BYTES = 8
_LONGEST_NOP_BYTES = 4


@dataclass(frozen=True)
class Note:
    provider: str
    name: str
    arguments: tuple[str, ...]  # Each is SIZE@OPERAND, and SIZE is negative if it is signed.
    machine: str
    code: bytes  # What is at the site; empty if that is not in a section of code.
    site: elf.Place | None
    base: elf.Place | None
    semaphore: elf.Place | None


def _padded(size: int) -> int:
    return (size + 3) & ~3


def _code_at(image: elf.Elf, site: elf.Place | None) -> bytes:
    if site is None or site.section is None or not site.section.is_code:
        return b""
    return image.contents(site.section)[site.offset : site.offset + _LONGEST_NOP_BYTES]


def _decode(image: elf.Elf, section: elf.Section) -> Iterator[Note]:
    data = image.contents(section)
    at = 0
    while at < len(data):
        owner_size, size, kind = struct.unpack_from("<III", data, at)
        owner_at = at + _HEADER_BYTES
        body_at = owner_at + _padded(owner_size)
        if data[owner_at : owner_at + owner_size] != _OWNER or kind != _NT_STAPSDT:
            raise ValueError(f"{section.name} holds something else than version 3 SDT notes")
        site, base, semaphore = (
            image.pointee(section, body_at + i * _ADDRESS_BYTES) for i in range(3)
        )
        strings = data[body_at + 3 * _ADDRESS_BYTES : body_at + size].decode()
        provider, name, text = strings.split("\0")[:3]
        # An aarch64 load has a space in it.
        arguments = tuple(re.split(r"(?<!,) ", text)) if text else ()
        code = _code_at(image, site)
        yield Note(provider, name, arguments, image.machine, code, site, base, semaphore)
        at = body_at + _padded(size)


def read(path: Path) -> list[Note]:
    """Returns the notes of an object, an archive, a shared library or a program."""
    return [
        note
        for image in elf.load(path)
        for section in image.sections
        if section.name == ".note.stapsdt"
        for note in _decode(image, section)
    ]
