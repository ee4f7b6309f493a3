"""Describing the machine."""

import os
import platform
import re
from pathlib import Path


def describe() -> str:
    """Returns the CPU, the memory and the kernel, in one line."""
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = f"{model[1]} ({platform.machine()})" if model else platform.machine()
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    cpus = len(os.sched_getaffinity(0))
    return f"{cpu}, {cpus} CPUs, {gib:.0f} GiB, {platform.system()} {platform.release()}"
