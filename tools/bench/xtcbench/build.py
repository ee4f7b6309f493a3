"""Building a peer's program into the cache."""

import fcntl
import hashlib
import shutil
import sys
from pathlib import Path

from xtcbench.peers import Peer
from xtcbench.program import Program, output_of


def _fingerprint(sources: Path, recipe: list[str]) -> str:
    files = sorted(path for path in sources.rglob("*") if path.is_file())
    contents = [(str(path.relative_to(sources)), path.read_bytes()) for path in files]
    return hashlib.sha256(repr((recipe, contents)).encode()).hexdigest()


def build(peer: Peer, version: str, sources: Path, cache: Path) -> Program:
    """Returns a peer's program, built anew if its sources, toolchain or options have changed."""
    directory = cache / peer.name
    stamp = directory / "fingerprint"
    command = peer.build_command(sources)
    fingerprint = _fingerprint(sources, [version, *command])
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / f"{peer.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != fingerprint:
            print(f"bench: building the {peer.title} program", file=sys.stderr)
            shutil.rmtree(directory, ignore_errors=True)
            shutil.copytree(sources, directory)
            output_of(command, cwd=directory)
            stamp.write_text(fingerprint)
    return Program(peer.name, peer.command(directory))
