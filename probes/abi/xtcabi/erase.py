"""Removes the probe sites from C source. Every other line keeps its number."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*' | \w+ | [()]""",
    re.DOTALL | re.VERBOSE,
)
_REPLACEMENTS = {"XTC_PROBE": "", "XTC_PROBE_ENABLED": "0"}


def without_sites(source: str) -> str:
    kept = []
    position = 0
    tokens = _TOKEN.finditer(source)
    for macro in tokens:
        if macro[0] not in _REPLACEMENTS:
            continue
        depth = 0
        for token in tokens:
            depth += {"(": 1, ")": -1}.get(token[0], 0)
            if depth == 0:
                break
        if depth != 0 or not source[macro.end() :].lstrip().startswith("("):
            raise ValueError(f"{macro[0]} has no complete list of arguments")
        line_ends = re.findall(r"\\?\n", source[macro.start() : token.end()])
        kept += [source[position : macro.start()], _REPLACEMENTS[macro[0]], *line_ends]
        position = token.end()
    return "".join(kept) + source[position:]
