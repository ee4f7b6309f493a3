"""Turns the text of a header's comments into mdoc(7)."""

from __future__ import annotations

import re
from collections.abc import Iterator

# Each takes along what touches it, so that no space comes between them.
_MARKED = re.compile(
    r"(?P<before>[^\s`<]*?)"
    r"(?:`(?P<code>[^`]+)`|<(?P<header>xtc\w*)\.h>|\b(?P<call>\w+)\(\)|\b(?P<name>XTC_\w+))"
    r"(?P<after>[^\s`]*)"
)


def escape(text: str) -> str:
    return text.replace("\\", r"\e")


def _text_line(text: str) -> str:
    return (r"\&" if text.startswith((".", "'")) else "") + escape(text)


def quoted(text: str) -> str:
    """As one argument of a macro, which is never taken for another macro or for punctuation."""
    return '"\\&' + escape(text).replace('"', r"\(dq") + '"'


def _marked_line(match: re.Match[str]) -> str:
    if match["code"]:
        macro = f"Fa {quoted(match['code'])}"
    elif match["header"]:
        macro = f"Xr {match['header']} 3"
    else:
        macro = f"Fn {match['call']}" if match["call"] else f"Dv {match['name']}"
    before = f"No {quoted(match['before'])} Ns " if match["before"] else ""
    after = match["after"]
    if after and set(after) <= set(".,:;)"):
        return f".{before}{macro} {' '.join(after)}"
    return f".{before}{macro}" + (f" Ns No {quoted(after)}" if after else "")


def prose(text: str) -> Iterator[str]:
    for sentence in re.split(r"(?<=[.?]) (?=[A-Z`x])", " ".join(text.split())):
        at = 0
        for match in _MARKED.finditer(sentence):
            if plain := sentence[at : match.start()].strip():
                yield _text_line(plain)
            yield _marked_line(match)
            at = match.end()
        if plain := sentence[at:].strip():
            yield _text_line(plain)


def literal(text: str) -> Iterator[str]:
    yield ".Bd -literal"
    yield from map(_text_line, text.split("\n"))
    yield ".Ed"


def comment(lines: list[str]) -> Iterator[str]:
    """Paragraphs, lists whose items start " - ", and indented rows of a term and its meaning."""
    for index, paragraph in enumerate("\n".join(lines).split("\n\n")):
        rows = paragraph.split("\n")
        n_prose = next((i for i, row in enumerate(rows) if row.startswith(" ")), len(rows))
        if index > 0 and n_prose > 0:
            yield ".Pp"
        yield from prose(" ".join(rows[:n_prose]))
        rest = "\n".join(rows[n_prose:])
        if rest.startswith(" - "):
            yield ".Bl -bullet"
            for item in re.split(r"(?m)^ - ", rest)[1:]:
                yield ".It"
                yield from prose(item)
            yield ".El"
        elif rest:
            yield ".Bl -tag -width 20n"
            for row in rows[n_prose:]:
                term, meaning = row.strip().split("  ", 1)
                yield f".It Li {quoted(term)}"
                yield from prose(meaning)
            yield ".El"
