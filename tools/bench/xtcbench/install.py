"""Installing a peer's toolchain."""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys

from xtcbench.peers import Tool, conda_prefix


def _routes(peer: Tool) -> list[list[list[str]]]:
    """Returns the ways to install a peer, best first, each as a list of commands."""
    apt = ["apt-get"] if os.geteuid() == 0 else ["sudo", "apt-get"]
    debian = [[*apt, "update"], [*apt, "install", "-y", *peer.debian_packages]]
    if peer.conda_package is None or not shutil.which("micromamba"):
        return [debian]
    prefix = str(conda_prefix(peer.conda_package))
    conda = ["micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", peer.conda_package]
    return [[conda], debian]


def _succeeds(command: list[str]) -> bool:
    print(f"bench: running {shlex.join(command)}", file=sys.stderr)
    try:
        return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0
    except OSError as error:
        print(f"bench: {error}", file=sys.stderr)
        return False


def install(peer: Tool) -> None:
    """Tries each way until one works. The commands say why they fail."""
    for commands in _routes(peer):
        if all(_succeeds(command) for command in commands):
            return


def advice(peer: Tool) -> str:
    """Says what to install."""
    conda = f"conda-forge's {peer.conda_package} or " if peer.conda_package else ""
    return f"install {conda}Debian's {' and '.join(peer.debian_packages)}, or pass --install"


def find(peer: Tool, *, may_install: bool) -> str | None:
    """Returns a peer's version, or says what to install and returns None."""
    if may_install and peer.version() is None:
        install(peer)
    version = peer.version()
    if version is None:
        print(f"bench: {peer.title} is missing: {advice(peer)}", file=sys.stderr)
    return version
