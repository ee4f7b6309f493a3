"""The probe interface, as the golden file records it and as the sources define it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

GOLDEN = Path("testdata/probes/abi.txt")
DEFINITION = Path("probes/xtc_probes.d")
CODES = Path("probes/codes.h")

FORMAT = "1"
RULE = (
    "Stability rule: the provider's name, the probes' names, their arguments and the numeric "
    "codes are an interface. Probes and codes may be added. Anything else changes only in a minor "
    "release, with a release note, and the arguments of an existing probe are never reordered."
)

_SHAPES = {
    "char *": "string",  # DTrace drops the const.
    "const char *": "string",
    "int": "-4",
    "int32_t": "-4",
    "int64_t": "-8",
    "size_t": "8",
    "uint32_t": "4",
    "uint64_t": "8",
    "uintptr_t": "8",
}


@dataclass(frozen=True)
class Interface:
    provider: str
    probes: dict[str, list[str]]  # Each argument is NAME:SHAPE.
    codes: dict[str, int]

    def shapes(self, probe: str) -> list[str]:
        return [argument.partition(":")[2] for argument in self.probes[probe]]

    def lines(self) -> dict[str, str]:
        """Returns the lines of a golden file, by what each one describes."""
        return {
            "provider": f"provider {self.provider}",
            **{name: " ".join(["probe", name, *rest]) for name, rest in self.probes.items()},
            **{name: f"code {name} {value}" for name, value in self.codes.items()},
        }


def _rows(text: str) -> list[list[str]]:
    return [row for line in text.splitlines() if (row := line.partition("#")[0].split())]


def parse_golden(text: str) -> Interface:
    version, (keyword, provider), *rows = _rows(text)
    if version != ["format", FORMAT] or keyword != "provider":
        raise ValueError(f"{GOLDEN} must start with 'format {FORMAT}' and the provider")
    probes = {row[1]: row[2:] for row in rows if row[0] == "probe"}
    codes = {row[1]: int(row[2]) for row in rows if row[0] == "code"}
    if len(probes) + len(codes) != len(rows):
        raise ValueError(f"{GOLDEN} has a repeated or unknown line")
    return Interface(provider, probes, codes)


def golden() -> Interface:
    return parse_golden(GOLDEN.read_text())


def _uncommented(text: str) -> str:
    return re.sub(r"/\*.*?\*/|//[^\n]*", " ", text, flags=re.DOTALL)


def shape_of(c_type: str) -> str:
    """A type that has no shape is returned as it is, and so matches nothing in the golden file."""
    return _SHAPES.get(c_type, c_type)


def _argument(declaration: str) -> str:
    kind, name = re.split(r"(?=\b\w+$)", declaration.strip())
    return f"{name}:{shape_of(kind.strip())}"


def _parse_codes(header: str) -> Iterator[tuple[str, int]]:
    for body in re.findall(r"\benum\b[^{;]*\{(.*?)\}", _uncommented(header), flags=re.DOTALL):
        for item in filter(None, map(str.strip, body.split(","))):
            match = re.fullmatch(r"(\w+)\s*=\s*(0|-?[1-9]\d*)", item)
            if match is None:
                raise ValueError(f"{CODES}: '{item}' needs a decimal value of its own. {RULE}")
            yield match[1], int(match[2])


def parse_sources(definition: str, codes_header: str) -> Interface:
    definition = _uncommented(definition)
    (provider,) = re.findall(r"\bprovider\s+(\w+)\s*\{", definition)
    probes = {
        name: [_argument(declaration) for declaration in arguments.split(",") if declaration]
        for name, arguments in re.findall(r"\bprobe\s+(\w+)\s*\(([^)]*)\)", definition)
    }
    return Interface(provider, probes, dict(_parse_codes(codes_header)))


def differences(recorded: Interface, defined: Interface) -> Iterator[str]:
    old, new = recorded.lines(), defined.lines()
    for key, line in old.items():
        if key not in new:
            yield f"'{line}' was removed. {RULE}"
        elif new[key] != line:
            yield f"'{line}' became '{new[key]}'. {RULE}"
    for key, line in new.items():
        if key not in old:
            yield f"'{line}' is new: add that line to {GOLDEN}. {RULE}"
