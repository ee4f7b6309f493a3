"""Reads a public header as a run of comments, each with the declarations that it describes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

_COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
_TITLE = re.compile(r"---- (.*) ----")
_FUNCTION = re.compile(r"(?:XTC_API|static inline) (.*?) ?(xtc_\w+)\((.*?)\)(?:;| \{.*)")
_VARIABLE = re.compile(r"XTC_API (extern .*\b(xtc_\w+));")
# What only a compiler needs to see. Of an #if, the manual keeps the part for any compiler.
_SCAFFOLDING = re.compile(
    r"^#ifdef __cplusplus\n.*?^#endif\n|^#if defined\(__GNUC__\)\n.*?^#else\n"
    r"|^(?:#(?:include|ifndef|endif|pragma|undef)|#define XTC_(?:\w+_)?H$|#define XTC_API$"
    r"|/\* clang-format |/\* g\+\+ -Wshadow )"
    r"[^\n]*\n",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Function:
    name: str
    result: str
    parameters: list[str]


@dataclass
class Entry:
    """A comment and what follows it up to a blank line. Any part may be missing."""

    title: str = ""
    comment: list[str] = field(default_factory=list)
    functions: list[Function] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    definitions: list[str] = field(default_factory=list)


def _comment_lines(comment: str) -> list[str]:
    lines = [re.sub(r"^ \*( |$)|^ ", "", line).rstrip() for line in comment[2:-2].split("\n")]
    return "\n".join(lines).strip("\n").split("\n")


def _split_parameters(text: str) -> list[str]:
    parameters = [""]
    for part in text.split(", "):
        if parameters[-1].count("(") > parameters[-1].count(")"):
            parameters[-1] += ", " + part
        else:
            parameters.append(part)
    return parameters[1:]


def _is_whole(piece: str) -> bool:
    code = _COMMENT.sub("", piece).strip()
    if "/*" in code or code.count("{") != code.count("}"):
        return False
    return not code.endswith("\\") if code.startswith("#") else code[-1:] in ("", ";", "}")


def _pieces(text: str) -> Iterator[str]:
    """Yields each comment, declaration and blank line of the top level."""
    lines: list[str] = []
    for line in text.splitlines():
        lines.append(line)
        if _is_whole("\n".join(lines)):
            yield "\n".join(lines)
            lines = []
    if lines:
        raise ValueError(f"this does not end: {lines[0]}")


def _add_declaration(entry: Entry, piece: str) -> None:
    flat = " ".join(piece.split())
    if variable := _VARIABLE.fullmatch(flat):
        entry.variables[variable[2]] = variable[1]
    elif function := _FUNCTION.fullmatch(flat):
        entry.functions.append(Function(function[2], function[1], _split_parameters(function[3])))
    elif flat.startswith(("#define ", "typedef ", "enum ", "struct ")):
        entry.definitions.append(piece)
    else:
        raise ValueError(f"not a declaration that the manual can show: {flat}")


def parse(text: str) -> list[Entry]:
    """The first entry is the header's own comment."""
    head = _COMMENT.match(text)
    if head is None:
        raise ValueError("it does not open with a comment")
    entries = [Entry(comment=_comment_lines(head[0])), Entry()]
    for piece in _pieces(_SCAFFOLDING.sub("", text[head.end() :])):
        if piece.startswith("/*"):
            lines = _comment_lines(piece)
            title = _TITLE.fullmatch(lines[0])
            entries.append(Entry(title[1], lines[2:]) if title else Entry(comment=lines))
        elif piece:
            _add_declaration(entries[-1], piece)
        else:
            entries.append(Entry())
    return [entry for entry in entries if entry != Entry()]
