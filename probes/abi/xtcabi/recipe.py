"""Compiles the library's sources again, with the commands that recipe.bzl recorded."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

# Options that name files, that the caller chooses, or that only one compiler knows.
_DROPPED_WITH_VALUE = {"-MF", "-c", "-o"}
_DROPPED = re.compile(
    r"-MD|-[OWg].*|-flto.*|-frandom-seed=.*|-fcolor-diagnostics|-fno-canonical-system-headers"
)


def run(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done.stdout


def _portable(options: Sequence[str]) -> Iterator[str]:
    words = iter(options)
    for word in words:
        if word in _DROPPED_WITH_VALUE:
            next(words)
        elif not _DROPPED.fullmatch(word):
            yield word


@dataclass(frozen=True)
class Unit:
    source: str
    object: str
    options: tuple[str, ...]


@dataclass(frozen=True)
class Recipe:
    root: Path  # The paths of inputs and units start here.
    compiler: str
    inputs: list[str]
    units: list[Unit]
    link_flags: list[str]

    def compile(self, unit: Unit, output: Path, *options: str) -> Path:
        """The unit's own options come last, so that its -fno-lto holds."""
        command = [self.compiler, "-g0", "-w", *options, *unit.options]
        run(*command, "-c", unit.source, "-o", output, cwd=self.root)
        return output

    def files_read_by(self, unit: Unit) -> set[Path]:
        rule = run(self.compiler, "-w", *unit.options, "-MM", unit.source, cwd=self.root)
        return {Path(word) for word in rule.split()[1:] if word != "\\"}

    def unit_with_a_site(self) -> Unit:
        return next(u for u in self.units if "XTC_PROBE(" in (self.root / u.source).read_text())

    def compile_text(self, text: str, output: Path, *options: str) -> Path:
        """Compiles `text` as if it were a file of the library."""
        source = output.with_suffix(".c")
        source.write_text(text)
        return self.compile(replace(self.unit_with_a_site(), source=str(source)), output, *options)

    def copied_to(self, root: Path) -> Recipe:
        for name in self.inputs:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes((self.root / name).read_bytes())
        return replace(self, root=root)


@cache
def load(mode: str) -> Recipe:
    """Unpacks the recipe of a probe mode. That of "current" follows the command line."""
    archive = "probes/abi/" + ("recipe.tar" if mode == "current" else f"{mode}_recipe/recipe.tar")
    root = Path(os.environ["TEST_TMPDIR"]) / mode
    root.mkdir()
    index = run("tar", "-xvf", archive, "-C", root).splitlines()[0]
    recorded = json.loads((root / index).read_text())
    units = [
        Unit(unit["source"], unit["object"], tuple(_portable(unit["command"][1:])))
        for unit in recorded["units"]
    ]
    compiler = recorded["units"][0]["command"][0]
    return Recipe(root, compiler, recorded["inputs"], units, recorded["link_flags"])
