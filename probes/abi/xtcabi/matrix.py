"""Builds the library with a chosen compiler, optimisation and linker, and checks the notes."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from . import interface, notes, recipe, sites
from .cases import Case, expect_none, need
from .recipe import run

DEFAULT = "default"  # As a compiler, Bazel's. As a linker, the compiler's.
MODULES = "modules"
AMALGAMATION = "amalgamation"

_LEVELS = {"O0": ["-O0"], "O2": ["-O2"], "O3": ["-O3"], "lto": ["-O2", "-flto"]}
_DEFINES = {"sdt": "-DXTC_PROBES_SDT", "dtrace": "-DXTC_HAVE_DTRACE"}
_SECTIONS = ["-ffunction-sections", "-fdata-sections"]
_PROGRAM = Path("probes/abi/whole_api.c")
_KINDS = {
    "static": ["-static"],
    "pie": ["-pie"],
    "shared": ["-shared"],
    # A program that uses none of the library, so that the linker drops all that it may.
    "sparse": ["-pie"],
}
KINDS = ("static", "pie", "shared")


@dataclass(frozen=True)
class Build:
    form: str
    mode: str
    compiler: str
    level: str

    @property
    def cc(self) -> str:
        return recipe.load(self.mode).compiler if self.compiler == DEFAULT else self.compiler


def _dtrace_step(step: str, output: Path, *objects: Path) -> Path:
    need("dtrace")
    shipped = Path(AMALGAMATION).absolute()
    script, provider = shipped / "xtc_probes.sh", shipped / "xtc_probes.d"
    run("sh", script, step, provider, output, *objects, cwd=output.parent)
    return output


def _compile_modules(build: Build, folder: Path) -> list[Path]:
    library = replace(recipe.load(build.mode), compiler=build.cc)
    return [
        library.compile(unit, folder / f"{index}.o", *_LEVELS[build.level], *_SECTIONS)
        for index, unit in enumerate(library.units)
    ]


def _compile_amalgamation(build: Build, folder: Path) -> list[Path]:
    for shipped in Path(AMALGAMATION).iterdir():
        shutil.copy(shipped, folder)
    command = [build.cc, *_LEVELS[build.level], *_SECTIONS, "-fPIC", "-c", "xtc.c"]
    if build.mode == "dtrace":
        _dtrace_step("header", folder / "xtc_probes_dtrace.h")
    run(*command, _DEFINES[build.mode], cwd=folder)
    return [folder / "xtc.o"]


@cache
def _objects(build: Build) -> list[Path]:
    folder = Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))
    objects = (_compile_modules if build.form == MODULES else _compile_amalgamation)(build, folder)
    if build.mode == "dtrace":
        objects.append(_dtrace_step("object", folder / "probes.o", *objects))
    return objects


def _check(build: Build, linker: str, kind: str, scratch: Path) -> None:
    need(build.cc)
    flags = [*_LEVELS[build.level], *_KINDS[kind]]
    if linker != DEFAULT:
        need(f"ld.{linker}")
        flags.append(f"-fuse-ld={linker}")
    if kind == "sparse":
        (scratch / "main.c").write_text("int main(void) { return 0; }\n")
        flags += ["-fPIE", str(scratch / "main.c")]
    elif kind != "shared":
        flags += ["-fPIE", f"-I{AMALGAMATION}", str(_PROGRAM)]
    flags += [*map(str, _objects(build)), *recipe.load(build.mode).link_flags]
    run(build.cc, *flags, "-Wl,--gc-sections", "-o", scratch / kind)
    found = notes.read(scratch / kind)
    semaphores = build.mode == "dtrace"
    expect_none(sites.problems(found, interface.golden(), semaphores=semaphores))


def cases_for(build: Build, links: Iterable[tuple[str, str]]) -> dict[str, Case]:
    """Returns a case for each linker and kind of output. They share one compilation."""
    prefix = f"test_{build.form}_{build.mode}_{build.compiler}_{build.level}"
    return {f"{prefix}_{ld}_{kind}": partial(_check, build, ld, kind) for ld, kind in links}
