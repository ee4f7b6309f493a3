"""Tables, and the program's bytes as text that a terminal shows and does not obey."""

from __future__ import annotations

from collections.abc import Sequence


def escape(data: bytes) -> str:
    """ASCII, since gdb's own output may be; any other byte is written as \\xNN."""
    return "".join(
        chr(byte) if 0x20 <= byte < 0x7F and byte != 0x5C else f"\\x{byte:02x}" for byte in data
    )


def table(heads: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    """Numbers stand to the right."""
    columns = range(len(heads))
    widths = [max(len(str(row[i])) for row in [heads, *rows]) for i in columns]
    to_right = [bool(rows) and all(isinstance(row[i], int) for row in rows) for i in columns]
    return [
        "  ".join(
            str(row[i]).rjust(widths[i]) if to_right[i] else str(row[i]).ljust(widths[i])
            for i in columns
        ).rstrip()
        for row in [heads, *rows]
    ]


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
