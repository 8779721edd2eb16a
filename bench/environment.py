"""The conditions of a run: set them fairly, and record them."""

import os
import platform
from importlib import metadata
from pathlib import Path
from typing import Any

from bench.contenders import LIBRARIES


def let_blas_choose_its_kernels() -> None:
    """These overrides slow the peers. Every timed process is a child, and inherits the change."""
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(name, None)


def describe_environment() -> dict[str, Any]:
    versions = {"python": platform.python_version()}
    for package in ("numpy", "scipy", *LIBRARIES):
        for distribution in metadata.distributions(name=package):
            versions.setdefault(package, distribution.version)
    return {"cpu": cpu_name(), "cores": usable_cores(), "versions": versions}


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()
