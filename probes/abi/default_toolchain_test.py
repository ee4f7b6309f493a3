"""The part of the matrix that needs only the default compiler and its linker."""

from __future__ import annotations

from xtcabi import cases
from xtcabi.matrix import AMALGAMATION, DEFAULT, KINDS, MODULES, Build, cases_for

LINKS = [(DEFAULT, kind) for kind in KINDS]

if __name__ == "__main__":
    cases.main(
        cases_for(Build(MODULES, "sdt", DEFAULT, "O0"), LINKS)
        | cases_for(Build(AMALGAMATION, "sdt", DEFAULT, "O2"), LINKS)
    )
