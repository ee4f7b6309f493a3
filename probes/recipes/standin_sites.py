"""Rewrites x86-64 objects in place as Oracle's dtrace -G does. Usage: standin_sites.py OBJECT...

Each call to a probe becomes no-op instructions, and its relocation one of type NONE. Its symbol
becomes absolute, with a hyphen for each double underscore of the probe's name, which is printed.
"""

import struct
import sys
from pathlib import Path

SHT_RELA = 4
SHN_ABS = 0xFFF1
ENTRY_BYTES = 24  # of a symbol, and of a relocation
CALL = 0xE8


def replacement(symbol: bytes, opcode: int) -> bytes:
    code = b"\x31\xc0" if symbol.startswith(b"__dtraceenabled") else b""  # xor %eax, %eax
    return (code if opcode == CALL else code + b"\xc3").ljust(5, b"\x90")  # a tail call returns


def rewrite(image: bytearray) -> None:
    (table,) = struct.unpack_from("<Q", image, 0x28)
    (count,) = struct.unpack_from("<H", image, 0x3C)
    # Each is its type, offset, size, link and info.
    sections = [struct.unpack_from("<4xI16xQQII", image, table + 64 * i) for i in range(count)]
    for kind, start, size, link, info in sections:
        if kind != SHT_RELA:
            continue
        symbols, strings = sections[link][1], sections[sections[link][3]][1]
        for relocation in range(start, start + size, ENTRY_BYTES):
            place, _, index = struct.unpack_from("<QII", image, relocation)
            entry = symbols + ENTRY_BYTES * index
            name = strings + struct.unpack_from("<I", image, entry)[0]
            symbol = bytes(image[name : image.index(0, name)])
            if not symbol.startswith(b"__dtrace"):
                continue
            site = sections[info][1] + place - 1
            image[site : site + 5] = replacement(symbol, image[site])
            struct.pack_into("<I", image, relocation + 8, 0)
            struct.pack_into("<H", image, entry + 6, SHN_ABS)
            provider, _, probe = symbol.partition(b"___")
            probe = probe.replace(b"__", b"-")
            image[name : name + len(symbol)] = (provider + b"___" + probe).ljust(len(symbol), b"\0")
            print(probe.decode())


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        contents = bytearray(path.read_bytes())
        rewrite(contents)
        path.write_bytes(contents)
