"""Backups on moves take whole slices with AVX-512, and halves without. Any machine tries both."""

import numpy as np

import fastil as il
from fastil.kernels.moves import Moves
from fastil.kernels.primitives import NARROW
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case
from tests.robustness.processes import output_of, start

OTHER_WIDTH = """
from fastil.kernels import compiler
compiler.HAS_WIDE_REGISTERS = not compiler.HAS_WIDE_REGISTERS
from tests.robustness.test_widths import NARROW, answers, np
np.save({path!r}, np.append(NARROW, answers()))
"""


def answers():
    found = []
    for seed, n_actions in enumerate([3, 4, 4, 4]):
        shape = {"n_states": 300, "n_actions": n_actions, "horizon": 3, "per_step": ()}
        case = random_case(seed, **shape, successors="moves", forbid=None, payoff_by="action")
        assert isinstance(case.mdp.prepared.dynamics[0].transitions.backups, Moves)
        solution, (best, values) = il.solve(case.mdp), dense.solve(case.twin)
        assert_close(solution.values, values)
        np.testing.assert_array_equal(solution.policy.actions, best.argmax(axis=2))
        policy, table = case.policy("mixture")
        found += solution.values, il.state_values(case.mdp, policy)
        assert_close(found[-1], dense.state_values(case.twin, table))
    return np.ravel(found)


def test_the_other_width_gives_the_twins_answer_and_the_same_bits(tmp_path):
    path = tmp_path / "answers.npy"
    # The cache is keyed on the processor's own width.
    output_of(start(OTHER_WIDTH.format(path=str(path)), NUMBA_CACHE_DIR=tmp_path))
    width, *found = np.load(path)
    assert width != NARROW
    np.testing.assert_array_equal(found, answers())
