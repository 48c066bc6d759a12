"""A model made of moves is seen to be one, and gives the dense twin's answers."""

import numpy as np
import pytest

import fastil as il
from fastil.kernels import factoring, flows
from fastil.kernels.moves import Moves
from tests.kernels.test_paths import (
    KINDS,
    answers,
    answers_from_action_values,
    check_every_schedule,
)
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture(autouse=True)
def small_models_count(monkeypatch):
    monkeypatch.setattr(factoring, "FEWEST_STATES", 0)
    monkeypatch.setattr(factoring, "GATHERED_SHARE", 1)
    monkeypatch.setattr(flows, "SHARED_ENTRIES", 0)


def transitions_of(mdp):
    return [dynamics.transitions for dynamics in mdp.prepared.dynamics]


def moves_case(seed, **fixed):
    features = {
        "n_states": (15, 16, 17, 49, 200, 257),
        "n_actions": (2, 3, 4, 5, 9),
        "horizon": (1, 2, 9, 11),
        "per_step": [(), (), ("payoff",), ("transitions", "stop")],
    }
    return random_case(
        seed, **features | fixed, successors="moves", forbid=None, payoff_by="action"
    )


@pytest.mark.parametrize("ask", [answers, answers_from_action_values])
@pytest.mark.parametrize("seed", range(len(KINDS)))
def test_every_schedule_gives_the_twins_answer_and_the_same_bits(seed, ask, monkeypatch):
    for transitions in transitions_of(moves_case(seed).mdp):
        assert isinstance(transitions.backups, Moves)
        assert transitions.flows.ways is transitions.backups
    check_every_schedule(monkeypatch, seed, ask, moves_case)


@pytest.mark.parametrize("seed", range(8))
def test_states_out_of_reach_get_exactly_no_mass(seed):
    case = moves_case(seed, n_states=200, horizon=9, spread_start=False)
    policy, table = case.policy("varying stochastic")
    expected = dense.state_distributions(case.twin, table)
    np.testing.assert_array_equal(il.state_distributions(case.mdp, policy) == 0, expected == 0)


@pytest.mark.parametrize("state", [0, 9, 100, 199])
@pytest.mark.parametrize("change", [1e-14, 1e-3])
def test_one_state_that_differs_a_little_is_not_passed_over(state, change):
    case = moves_case(1, n_states=200, per_step=(), sparse=False, stop=False)
    matrix = case.arguments["transitions"].copy()
    matrix[state, 1] *= 1 - change
    matrix[state, 1, matrix[state, 1].argmax() - 1] += change
    mdp = il.MDP(**case.arguments | {"transitions": matrix})
    assert transitions_of(case.mdp)[0].moves
    assert transitions_of(mdp)[0].moves is None


def test_a_gridworld_with_walls_holes_and_a_goal_is_made_of_four_moves():
    layout = "S.#...#./..H...#./#...#.../...#..H./.#.....G"
    mdp = il.problems.gridworld(layout=layout, slip=0.3).mdp
    chances = transitions_of(mdp)[0].moves.chances
    assert_close(np.sort(chances), np.tile([0, 0.15, 0.15, 0.7], (4, 1)))
