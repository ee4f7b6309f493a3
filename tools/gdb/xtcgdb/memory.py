"""Structs read as bytes, with their layout from the debug information.

A gdb.Value for each field would take minutes on a million processes.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import gdb

NO_LIBRARY = (
    "There is no libxtc here, or it has no symbols. Run or attach to the program, or open its core "
    "file, with binaries that are not stripped."
)
NO_DEBUG_INFO = (
    "libxtc has no debug information here, so its records cannot be read. Use the library of the "
    "dist archive, or build with `-c dbg` or `--copt=-g --strip=never`, and do not strip it."
)


def read(address: int, size: int) -> bytes:
    if address < 0:
        raise gdb.MemoryError(f"Cannot access memory at address {address:#x}")
    return bytes(gdb.selected_inferior().read_memory(address, size)) if size else b""


def read_text(address: int, limit: int = 256) -> bytes:
    """The bytes before a NUL. They are read one by one, as the mapping may end after it."""
    text = b""
    while len(text) < limit and (byte := read(address + len(text), 1)) != b"\0":
        text += byte
    return text


@contextmanager
def in_c() -> Iterator[None]:
    """Has gdb parse and print as C, whatever the language of the selected frame."""
    language = gdb.parameter("language")
    gdb.execute("set language c", to_string=True)
    try:
        yield
    finally:
        gdb.execute(f"set language {language}", to_string=True)


def has_symbol(name: str) -> bool:
    try:
        gdb.execute(f"info address {name}", to_string=True)
    except gdb.error:
        return False
    return True


def _find_field(struct: gdb.Type, name: str) -> tuple[int, gdb.Type] | None:
    """A field's offset and type. It may lie in a union that has no name."""
    for field in struct.fields():
        kind = field.type.strip_typedefs()
        if field.name == name:
            return field.bitpos // 8, kind
        if field.name is None and (inner := _find_field(kind, name)) is not None:
            return field.bitpos // 8 + inner[0], inner[1]
    return None


class Layout:
    """The fields of one struct, each named by a path such as "task.timer.id"."""

    def __init__(self, struct: gdb.Type) -> None:
        self._struct = struct.strip_typedefs()
        self._places: dict[str, tuple[int, int, bool]] = {}
        self.size = int(self._struct.sizeof)

    def place(self, path: str) -> tuple[int, int, bool]:
        """The field's offset and size, and whether it is signed."""
        if path not in self._places:
            offset, kind = 0, self._struct
            for name in path.split("."):
                found = _find_field(kind, name)
                if found is None:
                    raise gdb.GdbError(
                        f"{self._struct} has no {path}: use the xtc_gdb.py that came with libxtc."
                    )
                offset += found[0]
                kind = found[1]
            is_signed = kind.code == gdb.TYPE_CODE_INT and int(gdb.Value(-1).cast(kind)) < 0
            self._places[path] = (offset, int(kind.sizeof), is_signed)
        return self._places[path]

    def offset(self, path: str) -> int:
        return self.place(path)[0]

    def at(self, address: int) -> Record:
        return Record(self, address)

    def around(self, path: str, address: int) -> Record:
        """The struct whose field `path` is at `address`."""
        return Record(self, address - self.offset(path))


class Record:
    """One struct's bytes. Indexing gives an integer or a pointer among them."""

    __slots__ = ("address", "data", "layout")

    def __init__(self, layout: Layout, address: int) -> None:
        self.layout = layout
        self.address = address
        self.data = read(address, layout.size)

    def __getitem__(self, path: str) -> int:
        offset, size, is_signed = self.layout.place(path)
        return int.from_bytes(self.data[offset : offset + size], "little", signed=is_signed)

    def raw(self, path: str) -> bytes:
        offset, size, _ = self.layout.place(path)
        return self.data[offset : offset + size]

    def address_of(self, path: str) -> int:
        return self.address + self.layout.offset(path)


def chain(
    layout: Layout, first: int, link: str, *, inside: str = "", end: int = 0
) -> Iterator[Record]:
    """Follows `link` from `first` until `end`. The links point at the field `inside`, if given.

    A program that was stopped in the middle of a change may have a broken list. That is said, and
    what came before is kept.
    """
    shift = layout.offset(inside) if inside else 0
    seen = set()
    node = first
    while node != end:
        try:
            if node in seen:
                raise gdb.MemoryError("it runs in a circle")
            seen.add(node)
            record = layout.at(node - shift)
        except gdb.MemoryError as cause:
            gdb.write(f"warning: a list is cut short at {node:#x}: {cause}\n")
            return
        yield record
        node = record[link]


def members(layout: Layout, owner: Record, head: str, node: str) -> Iterator[Record]:
    """The members of the struct xtc__list `head` of `owner`, which are linked through `node`."""
    return chain(
        layout, owner[f"{head}.next"], f"{node}.next", inside=node, end=owner.address_of(head)
    )
