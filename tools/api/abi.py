"""Usage: abi.py GCC INCLUDE_FOLDER LIBRARY [GCC_OPTION]...

Prints all that a compiled program depends on: each exported symbol with its version and type, each
struct's layout, and each typedef, enumerator, macro and inline function. gcc and binutils are the
only readers of the headers here.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

_ENTRY = re.compile(r" <(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
_ATTRIBUTE = re.compile(r"\s+<[0-9a-f]+>\s+DW_AT_(\w+)\s*: (?:\([^)]*\):? )*(.*)")
_KEYWORDS = {"structure_type": "struct", "union_type": "union", "enumeration_type": "enum"}


@dataclass
class Node:
    """An entry of the debug information."""

    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Node] = field(default_factory=list)
    type: Node | None = None

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def number(self, attribute: str) -> int:
        return int(self.attributes.get(attribute, "0"), 0)


def _run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def _read_debug_info(obj: Path) -> list[Node]:
    by_offset: dict[int, Node] = {}
    ancestors: list[Node] = []
    for line in _run("readelf", "--debug-dump=info", obj).splitlines():
        if entry := _ENTRY.match(line):
            node = by_offset[int(entry[2], 16)] = Node(entry[3])
            del ancestors[int(entry[1]) :]
            if ancestors:
                ancestors[-1].children.append(node)
            ancestors.append(node)
        elif attribute := _ATTRIBUTE.match(line):
            ancestors[-1].attributes[attribute[1]] = attribute[2].strip()
    for node in by_offset.values():
        if "type" in node.attributes:
            node.type = by_offset[int(node.attributes["type"].strip("<>"), 16)]
    return ancestors[0].children


def _spell(node: Node | None) -> str:
    """A type, to be read from right to left."""
    if node is None:
        return "void"
    if node.tag in _KEYWORDS:
        return f"{_KEYWORDS[node.tag]} {node.name}"
    if node.tag == "subroutine_type":
        return f"{_spell(node.type)}({', '.join(_spell(each.type) for each in node.children)})"
    if node.tag == "array_type":
        bounds = "".join(f"[{each.number('upper_bound') + 1}]" for each in node.children)
        return _spell(node.type) + bounds
    suffix = {"pointer_type": "*", "const_type": " const", "volatile_type": " volatile"}
    return _spell(node.type) + suffix[node.tag] if node.tag in suffix else node.name


def _oddities(node: Node) -> str:
    names = ("alignment", "bit_size", "data_bit_offset")
    return "".join(f", {name} {node.number(name)}" for name in names if name in node.attributes)


def _inline_functions(source: str) -> Iterator[str]:
    for text in re.findall(r"(?ms)^static inline [^(]*\bxtc_.*?^}", source):
        yield " ".join(text.split())


def _types(nodes: list[Node]) -> Iterator[str]:
    for node in nodes:
        if node.tag == "enumeration_type":
            for value in (each for each in node.children if each.name.startswith("XTC_")):
                size = node.number("byte_size")
                yield f"enumerator {value.name} = {value.number('const_value')}, in {size} bytes"
        elif not node.name.startswith("xtc_"):
            continue
        elif node.tag == "typedef":
            yield f"typedef {node.name}: {_spell(node.type)}"
        elif node.tag in _KEYWORDS and node.children:
            yield f"{_spell(node)}: {node.number('byte_size')} bytes{_oddities(node)}"
            for member in node.children:
                offset = member.number("data_member_location")
                spelling = _spell(member.type) + _oddities(member)
                yield f"{_spell(node)}: at {offset:4} {member.name}: {spelling}"


def _symbols(library: str, prototypes: str) -> Iterator[str]:
    types = {
        name: f"{result.strip()} {parameters}"
        for result, name, parameters in re.findall(r"extern (.*?)(xtc_\w+) (\(.*\));", prototypes)
    }
    listing = _run(
        "nm", "-DP", "--extern-only", "--defined-only", "--with-symbol-versions", library
    )
    for symbol, kind, *place in map(str.split, listing.splitlines()):
        if kind == "T":
            signature = types.get(symbol.partition("@")[0], "undeclared")
            # On x86-64 a va_list is an array, which a parameter's type shows as a pointer.
            yield f"function {symbol}: {signature.replace('__va_list_tag *', 'va_list')}"
        elif kind != "A":
            yield f"variable {symbol}: {int(place[1], 16)} bytes"


def _macros(definitions: str) -> Iterator[str]:
    for name, value in re.findall(r"(?m)^#define (XTC_\S+) (\S.*)", definitions):
        if not name.startswith("XTC_VERSION_"):
            yield f"macro {name} = {value}"


def main(gcc: str, include_folder: str, library: str, *options: str) -> None:
    command = [gcc, "-std=c11", *options, "-I", include_folder]
    command += ["-x", "c", f"{include_folder}/xtc.h"]
    with tempfile.TemporaryDirectory() as scratch:
        obj, prototypes = Path(scratch, "xtc.o"), Path(scratch, "prototypes")
        debug = ["-g", "-fno-eliminate-unused-debug-types"]
        _run(*command, *debug, "-aux-info", prototypes, "-c", "-o", obj)
        lines = {
            *_symbols(library, prototypes.read_text()),
            *_types(_read_debug_info(obj)),
            *_inline_functions(_run(*command, "-P", "-E")),
            *_macros(_run(*command, "-dM", "-E")),
        }
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
