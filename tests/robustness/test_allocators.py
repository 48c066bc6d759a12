"""Kernels free what they allocate, and do not use it afterwards, which most allocators let pass."""

import ast
from pathlib import Path

import numpy as np
import pytest
from numba.core.runtime import rtsys

import fastil as il
import fastil.kernels
from tests.robustness.calls import all_answers, large_answers, large_model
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


def count_allocations():
    all_answers(), large_answers(large_model(), il.Tabular()), bound()
    counts = rtsys.get_allocation_stats()
    print(counts.alloc, counts.free)


def test_kernels_free_all_that_they_allocate():
    allocated, freed = map(int, run_apart(count_allocations, NUMBA_NRT_STATS=1).split())
    assert allocated == freed > 0


def unkept_loans(source):
    """The lines with a `borrow` whose array may be freed before the end of a turn of a loop."""
    tree = ast.parse(source)
    parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}

    def loops_around(node):
        while node := parents.get(node):
            if isinstance(node, ast.For | ast.While):
                yield node

    def is_kept(call):
        function = next(top for top in tree.body if top.lineno <= call.lineno <= top.end_lineno)
        name = ast.unparse(call.args[0])
        named = [node for node in ast.walk(function) if getattr(node, "id", None) == name]
        made = [node for node in named if isinstance(node.ctx, ast.Store)]
        if len(made) != 1 or any(loops_around(made[0])):
            return False
        if not (loops := list(loops_around(call))):
            return any(node.lineno > call.lineno for node in named)
        return not any(
            isinstance(node, ast.Return | ast.Break)
            and node.lineno > call.lineno
            and (isinstance(node, ast.Return) or next(loops_around(node)) is loops[-1])
            for node in ast.walk(loops[-1])
        )

    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    return [
        call.lineno for call in calls if ast.unparse(call.func) == "borrow" and not is_kept(call)
    ]


def test_every_borrowed_array_outlives_its_loan():
    sources = Path(fastil.kernels.__file__).parent.glob("*.py")
    found = {source.name: unkept_loans(source.read_bytes()) for source in sources}
    assert {name: lines for name, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    "body",
    [
        "room = make()\n use(borrow(room))",
        "for _ in steps:\n  room = make()\n  use(borrow(room))",
        "room = make()\n for _ in steps:\n  lent = borrow(room)\n  if done: return use(lent)",
    ],
)
def test_a_loan_that_outlives_its_array_is_found(body):
    assert unkept_loans(f"def kernel():\n {body}")
