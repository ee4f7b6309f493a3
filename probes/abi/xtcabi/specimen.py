"""A C file with one site for each probe."""

from __future__ import annotations

from .interface import Interface

# The arguments are calls to undefined functions whose names start so.
ARGUMENT = "specimen_argument"


def source(abi: Interface) -> str:
    lines = [
        '#include "probes/probes.h"',
        f"short {ARGUMENT}_number(void);",
        f"const char *{ARGUMENT}_string(void);",
    ]
    for name in abi.probes:
        kinds = ["string" if shape == "string" else "number" for shape in abi.shapes(name)]
        operands = [name.replace("__", "_").upper(), *(f"{ARGUMENT}_{kind}()" for kind in kinds)]
        lines.append(f"void fire_{name}(void) {{ XTC_PROBE({', '.join(operands)}); }}")
    return "\n".join(lines) + "\n"
