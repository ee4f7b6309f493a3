"""The sites hold under every pair of compiler, optimisation, linker and kind of output."""

from __future__ import annotations

from itertools import product

from xtcabi import cases
from xtcabi.matrix import AMALGAMATION, KINDS, MODULES, Build, cases_for

EVERY_LINK = list(product(["bfd", "gold", "lld"], (*KINDS, "sparse")))

# A link-time optimising link costs as much as a compilation, and lld cannot read gcc's objects.
BUILDS = {
    **{
        Build(MODULES, "sdt", compiler, level): EVERY_LINK
        for compiler, level in product(["gcc", "clang"], ["O0", "O2", "O3"])
    },
    Build(MODULES, "sdt", "gcc", "lto"): [("bfd", "shared"), ("gold", "pie")],
    Build(MODULES, "sdt", "clang", "lto"): [("lld", "static"), ("lld", "shared")],
    Build(MODULES, "dtrace", "clang", "lto"): [("lld", "pie")],
    Build(AMALGAMATION, "sdt", "gcc", "O3"): EVERY_LINK,
    Build(AMALGAMATION, "sdt", "gcc", "lto"): [("bfd", "static")],
    Build(AMALGAMATION, "sdt", "clang", "O2"): EVERY_LINK,
    Build(AMALGAMATION, "sdt", "clang", "lto"): [("lld", "pie")],
    Build(AMALGAMATION, "dtrace", "gcc", "O2"): EVERY_LINK,
    Build(AMALGAMATION, "dtrace", "clang", "O0"): EVERY_LINK,
}

if __name__ == "__main__":
    cases.main({name: case for row in BUILDS.items() for name, case in cases_for(*row).items()})
