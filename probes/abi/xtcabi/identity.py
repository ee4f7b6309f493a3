"""Compares the library's objects with those of sources that have no probe sites."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from . import elf
from .erase import without_sites
from .recipe import Recipe, Unit, run

_MACROS = Path("probes/probes.h")
# With the macros gone, a site that was missed cannot vanish by itself.
_WITHOUT_MACROS = '#include <stddef.h>\n#include <stdint.h>\n#define XTC__PROBE_MODE "none"\n'


def erased_copy(recipe: Recipe, root: Path) -> tuple[Recipe, set[Path]]:
    """Returns the library without its sites, and the files that this changed."""
    bare = recipe.copied_to(root)
    changed = set()
    for name in map(Path, recipe.inputs):
        text = (root / name).read_text()
        if name == _MACROS:
            erased = _WITHOUT_MACROS
        elif name.parent == _MACROS.parent and name.suffix == ".h":
            continue
        else:
            erased = without_sites(text)
        if erased != text:
            (root / name).write_text(erased)
            changed.add(name)
    return bare, changed


def traces_of_sites(
    recipe: Recipe, units: Sequence[Unit], levels: Sequence[str], scratch: Path
) -> Iterator[str]:
    bare, changed = erased_copy(recipe, scratch / "bare")
    # Any other unit would be compiled twice from the very same bytes.
    affected = [unit for unit in units if recipe.files_read_by(unit) & changed]
    if not affected:
        yield "no probe site was found to remove"
    for unit in affected:
        for level in levels:
            with_sites = recipe.compile(unit, scratch / "unit.o", level).read_bytes()
            if with_sites != bare.compile(unit, scratch / "unit.o", level).read_bytes():
                yield f"{unit.source} at {level} differs from the same file without probe sites"


def _built_objects(recipe: Recipe, scratch: Path) -> dict[str, bytes]:
    """Leaves out debug information, which names the output folder of each configuration."""
    objects = {}
    for unit in recipe.units:
        path = recipe.root / unit.object
        (image,) = elf.load(path)
        if any(section.name.startswith(".debug_") for section in image.sections):
            run("objcopy", "--strip-debug", path, scratch / "stripped.o")
            path = scratch / "stripped.o"
        objects[unit.source] = path.read_bytes()
    return objects


def built_differences(first: Recipe, second: Recipe, scratch: Path) -> Iterator[str]:
    """Compares the objects that Bazel itself built in two modes."""
    ours, theirs = _built_objects(first, scratch), _built_objects(second, scratch)
    for source in sorted(ours.keys() | theirs.keys()):
        if ours.get(source) != theirs.get(source):
            yield f"{source} differs between {first.root.name} and {second.root.name}"
