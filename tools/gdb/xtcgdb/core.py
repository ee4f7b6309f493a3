"""Writing a core file that has the fibers' stacks.

gdb copies each mapping until the first page that it cannot read, and leaves zeros for the rest. A
guard region is such a page, and lies inside its mapping.
"""

from __future__ import annotations

import bisect
import struct
from typing import BinaryIO

import gdb

from . import memory
from .runtime import Runtime

PT_LOAD = 1
PN_XNUM = 0xFFFF
RED_ZONE_BYTES = 128


def segments(core: BinaryIO) -> list[tuple[int, int, int]]:
    """The address, size and offset of each piece of memory in a 64-bit ELF file, in order."""
    header = core.read(64)
    table, sections = struct.unpack_from("<QQ", header, 32)
    entry_bytes, count = struct.unpack_from("<HH", header, 54)
    if count == PN_XNUM:  # then the first section's header has the number
        core.seek(sections + 44)
        (count,) = struct.unpack("<I", core.read(4))
    core.seek(table)
    entries = [struct.unpack_from("<IIQQQQ", core.read(entry_bytes)) for _ in range(count)]
    return sorted((at, size, offset) for kind, _, offset, at, _, size in entries if kind == PT_LOAD)


def write(runtime: Runtime, path: str) -> int:
    """Returns how many stacks it has."""
    gdb.execute(f"generate-core-file {path}", to_string=True)
    n_stacks = 0
    with open(path, "r+b") as core:
        pieces = segments(core)
        starts = [start for start, _, _ in pieces]
        for task in runtime.by_id.values():
            if (stack := task.stack()) is None:
                continue
            low = max(stack.start, task.record["task.sp"] - RED_ZONE_BYTES)
            if task.is_on_loop or low >= stack.stop:
                low = stack.start
            start, size, offset = pieces[bisect.bisect_right(starts, low) - 1]
            if start <= low and stack.stop <= start + size:
                core.seek(offset + low - start)
                core.write(memory.read(low, stack.stop - low))
                n_stacks += 1
    return n_stacks
