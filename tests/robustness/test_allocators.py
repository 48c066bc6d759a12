"""Kernels use no memory after freeing it, which most allocators would let pass."""

import numpy as np

import fastil as il
from tests.robustness.processes import run_apart

# glibc then unmaps a block of a page or more when it is freed, so that touching it is a crash.
UNMAPPING = {"MALLOC_MMAP_THRESHOLD_": 4096, "MALLOC_TRIM_THRESHOLD_": 0, "MALLOC_TOP_PAD_": 0}


def bound():
    mdp = il.problems.garnet(n_states=2000, horizon=10).mdp
    expert, learner = il.Policy.from_actions(np.zeros(2000)), il.Noisy(il.Tabular(), 0.01)
    return il.smile(mdp, expert, learner, iterations=2, certify=True).certificate.bound


def print_bound():
    print(bound())


def test_a_stationary_certificate_where_freed_memory_is_unmapped():
    assert bound() == float(run_apart(print_bound, **UNMAPPING))
