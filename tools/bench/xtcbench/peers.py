"""How each peer is found, built and run."""

from __future__ import annotations

import os
import re
import shutil
from abc import ABC, abstractmethod
from pathlib import Path

from xtcbench.catalog import FOOTPRINTS
from xtcbench.program import Command, native_command, output_of

EXECUTABLE = "workloads"


def cache_root() -> Path:
    """Returns the directory for toolchains and built peers."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "libxtc"


def conda_prefix(package: str) -> Path:
    """Returns the directory that a conda-forge package is installed in."""
    return cache_root() / package


class Tool(ABC):
    """Something that a benchmark needs to have installed."""

    name: str
    title: str
    debian_packages: tuple[str, ...]
    # Set where conda-forge's version is preferred to Debian's.
    conda_package: str | None = None

    @abstractmethod
    def version(self) -> str | None:
        """Describes the installed toolchain, or returns None if a part of it is missing."""


class Peer(Tool):
    """A runtime to compare with, and a program of ours to build for it."""

    @abstractmethod
    def build_command(self, sources: Path) -> list[str]:
        """Returns the command that builds the program, when run in a copy of `sources`."""

    def command(self, directory: Path) -> Command:
        """Returns how to run what was built."""
        return native_command(directory / EXECUTABLE)


def _names(directory: Path, pattern: str) -> list[str]:
    return sorted(path.name for path in directory.glob(pattern))


class Go(Peer):
    """Goroutines and channels."""

    name = "go"
    title = "Go"
    debian_packages = ("golang-go",)
    conda_package = "go-nocgo"

    def _go(self) -> str:
        own = conda_prefix(self.conda_package) / "bin" / "go"
        return str(own) if own.exists() else "go"

    def version(self) -> str | None:
        if not shutil.which(self._go()):
            return None
        return output_of([self._go(), "env", "GOVERSION"]).removeprefix("go")

    def build_command(self, sources: Path) -> list[str]:
        # With no go.mod, the program gets the installed version's semantics, its timers included.
        return [self._go(), "build", "-o", EXECUTABLE, *_names(sources, "*.go")]


class Tokio(Peer):
    """Tokio's tasks and channels, from the crates that Debian installs."""

    name = "tokio"
    title = "Tokio"
    debian_packages = ("librust-tokio-dev", "librust-async-channel-dev", "cargo")
    _CRATES = Path("/usr/share/cargo/registry")

    def version(self) -> str | None:
        crates = _names(self._CRATES, "tokio-1.*")
        if not crates or not _names(self._CRATES, "async-channel-1.*"):
            return None
        if not shutil.which("cargo") or not shutil.which("rustc"):
            return None
        rustc = output_of(["rustc", "--version"]).split()[1]
        return f"{crates[-1].removeprefix('tokio-')} (rustc {rustc})"

    def build_command(self, sources: Path) -> list[str]:
        return [
            *("cargo", "build", "--release", "--offline", "--target-dir=target"),
            *("--config", 'source.crates-io.replace-with="debian"'),
            *("--config", f'source.debian.directory="{self._CRATES}"'),
        ]

    def command(self, directory: Path) -> Command:
        return native_command(directory / "target" / "release" / EXECUTABLE)


class Erlang(Peer):
    """Erlang's processes."""

    name = "erlang"
    title = "Erlang"
    debian_packages = ("erlang-base",)
    _DEFAULT_PROCESS_LIMIT = 262_144

    def version(self) -> str | None:
        if not shutil.which("erl") or not shutil.which("erlc"):
            return None
        facts = "[erlang:system_info(Key) || Key <- [otp_release, version, emu_flavor]]"
        script = f'io:format("OTP ~s (erts ~s, ~s)", {facts}), halt().'
        return output_of(["erl", "-noinput", "-eval", script])

    def build_command(self, sources: Path) -> list[str]:
        return ["erlc", "-Werror", *_names(sources, "*.erl")]

    def command(self, directory: Path) -> Command:
        def erl(workload: str, ops: int, threads: int) -> list[str]:
            # A larger process table slows spawns down, so only those that need one get it.
            crowded = workload == "tree" or any(workload in each.variants for each in FOOTPRINTS)
            limit = self._DEFAULT_PROCESS_LIMIT + (ops if crowded else 0)
            return [
                *("erl", "-noinput", "+S", f"{threads}:{threads}", "+P", str(limit)),
                *("-pa", str(directory), "-run", "workloads", "main", workload, str(ops)),
            ]

        return erl


_CXX = ("g++", "-std=c++17", "-O2", "-DNDEBUG", "-flto", "-pthread", "-o", EXECUTABLE)


def _cxx_macros(library: str, header: str) -> dict[str, str]:
    """Returns the macros of a library's header, or none if g++ or the library is missing."""
    if not shutil.which("g++"):
        return {}
    # The compiler gives a library's name back unchanged when it cannot find it.
    if not Path(output_of(["g++", f"-print-file-name={library}"])).is_absolute():
        return {}
    lines = output_of(["g++", "-xc++", "-dM", "-E", f"-include{header}", os.devnull])
    return dict(re.findall(r"#define (\w+) (.*)", lines))


class Boost(Peer):
    """Boost.Fiber's fibers and buffered channels."""

    name = "boost"
    title = "Boost.Fiber"
    debian_packages = ("libboost-fiber-dev", "g++")

    def version(self) -> str | None:
        macros = _cxx_macros("libboost_fiber.a", "boost/version.hpp")
        if not macros:
            return None
        boost = macros["BOOST_LIB_VERSION"].strip('"').replace("_", ".")
        return f"{boost} (g++ {output_of(['g++', '-dumpfullversion'])})"

    def build_command(self, sources: Path) -> list[str]:
        # Boost's shared libraries pay for a call to reach each thread-local.
        return [*_CXX, *_names(sources, "*.cc"), "-l:libboost_fiber.a", "-l:libboost_context.a"]


class Tbb(Peer):
    """oneTBB's task groups."""

    name = "tbb"
    title = "oneTBB"
    debian_packages = ("libtbb-dev", "g++")

    def version(self) -> str | None:
        macros = _cxx_macros("libtbb.so", "oneapi/tbb/version.h")
        return f"{macros['TBB_VERSION_MAJOR']}.{macros['TBB_VERSION_MINOR']}" if macros else None

    def build_command(self, sources: Path) -> list[str]:
        return [*_CXX, *_names(sources, "*.cc"), "-ltbb"]


PEERS = {peer.name: peer for peer in (Go(), Tokio(), Erlang(), Boost(), Tbb())}
