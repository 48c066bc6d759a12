"""What the benchmark ran on."""

import os
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import numpy as np
from pytest_benchmark.plugin import pytest_benchmark_generate_machine_info
from threadpoolctl import threadpool_info

from bench.call import Call

VECTORS = {"avx512f": "AVX-512", "avx2": "AVX2"}


def cores():
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def describe():
    packages = ("fastil", "numba", "numpy", "scipy", "jax", "quantecon", "stormpy")
    # OPENBLAS_CORETYPE can hold BLAS to an older processor's kernels, which would weaken NumPy.
    blas = {
        f"{pool['internal_api']} ({pool.get('architecture', 'default')} kernels)"
        for pool in threadpool_info()
        if pool["user_api"] == "blas"
    }
    software = [f"{package} {version(package)}" for package in packages] + sorted(blas)
    cpu = pytest_benchmark_generate_machine_info()["cpu"]
    # A virtual machine gives processors years apart the same name.
    widest = [name for flag, name in VECTORS.items() if flag in cpu.get("flags", ())][:1]
    hardware = [str(cpu.get("brand_raw")), *widest, f"{cores()} cores"]
    return f"{', '.join(hardware)}; {', '.join(software)}."


def memory_bandwidth():
    """Bytes a second that all cores together read from an array far larger than any cache."""
    numbers = np.ones(2**27)
    shares = np.array_split(numbers, cores())
    with ThreadPoolExecutor(len(shares)) as pool:
        return numbers.nbytes / Call(lambda: list(pool.map(np.max, shares))).best(5)
