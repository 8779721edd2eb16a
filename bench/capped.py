"""A fit on a file, in a process that may allocate only a part of the file's size. Linux only."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from bench.contenders import ours
from bench.judge import judge
from bench.memory import resident_mb, size_mb
from bench.trial import Outcome
from bench.workloads import WORKLOADS

# Room for a fit and its threads' stacks, where the file is so small that the imports fill the cap.
LEAST_ROOM_MB = 50


def fit_under_cap(
    name: str, seed: int, stretch: float, times_the_cap: int
) -> tuple[Outcome, float]:
    """Return the outcome, and the megabytes that its whole process was allowed."""
    workload = WORKLOADS[name]
    problem = workload.build(seed, stretch)
    file_mb = size_mb(problem.X)
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as pool:
        path = Path(folder) / "X.npy"
        np.save(path, problem.X)
        cap_mb = pool.submit(cap_memory, file_mb / times_the_cap).result()
        try:
            seconds, model = pool.submit(fit_file, path, workload.k).result()
        except MemoryError as error:
            return Outcome("failed", note=f"MemoryError: {error}"), cap_mb
    described = ours().import_adapter().describe(model, problem)
    quality = judge(problem, described)
    return Outcome("done", seconds, 1, quality, described.iterations, file_mb), cap_mb


def cap_memory(wanted_mb: float) -> float:
    """RLIMIT_DATA counts all private writable memory, but not the kernel's cache of a file."""
    ours().import_adapter()
    cap = int(1e6 * max(wanted_mb, resident_mb("VmData") + LEAST_ROOM_MB))
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    try:
        np.empty(cap, np.uint8)
    except MemoryError:
        return cap / 1e6
    raise RuntimeError("This kernel does not enforce RLIMIT_DATA.")


def fit_file(path: Path, k: int) -> tuple[float, Any]:
    contender = ours(n_threads=2)
    start = time.perf_counter()
    model = contender.import_adapter().fit(np.load(path, mmap_mode="r"), k, **contender.settings)
    return time.perf_counter() - start, model
