"""A model made of moves is seen to be one, and gives the dense twin's answers."""

import numpy as np
import pytest

import fastil as il
from fastil.kernels import factoring, flows, series
from fastil.kernels.moves import Moves
from fastil.kernels.pushes import Pushes
from fastil.kernels.transitions import Transitions
from tests.kernels.test_paths import (
    KINDS,
    answers,
    answers_from_action_values,
    check_every_schedule,
)
from tests.oracles import dense
from tests.oracles.cases import assert_close, random_case


@pytest.fixture
def small_models_count(monkeypatch):
    monkeypatch.setattr(factoring, "FEWEST_STATES", 0)
    monkeypatch.setattr(factoring, "GATHERED_SHARE", 1)
    monkeypatch.setattr(factoring, "MOST_PADDING", 100)
    monkeypatch.setattr(flows, "SHARED_ENTRIES", 0)
    monkeypatch.setattr(series, "STRETCH_ITEMS", 0)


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
def test_every_schedule_gives_the_twins_answer_and_the_same_bits(
    seed, ask, small_models_count, monkeypatch
):
    is_pushed = seed % 3 == 1
    monkeypatch.setattr(Transitions, "is_dispersed", is_pushed)
    monkeypatch.setattr(flows, "PUSHED_PARTS", 0)
    for transitions in transitions_of(moves_case(seed).mdp):
        assert isinstance(transitions.flows.matrix, Pushes) == is_pushed
        assert isinstance(transitions.backups, Moves)
        assert transitions.flows.ways is transitions.backups
    check_every_schedule(monkeypatch, seed, ask, moves_case)


@pytest.mark.parametrize("seed", range(8))
def test_states_out_of_reach_get_exactly_no_mass(seed, small_models_count):
    case = moves_case(seed, n_states=200, horizon=9, spread_start=False)
    policy, table = case.policy("varying stochastic")
    expected = dense.state_distributions(case.twin, table)
    np.testing.assert_array_equal(il.state_distributions(case.mdp, policy) == 0, expected == 0)


@pytest.mark.parametrize("state", [0, 9, 100, 199])
@pytest.mark.parametrize("change", [2e-15, 1e-3])
def test_one_state_that_differs_a_little_is_not_passed_over(state, change, small_models_count):
    case = moves_case(1, n_states=200, per_step=(), sparse=False, stop=False)
    matrix = case.arguments["transitions"].copy()
    matrix[state, 1] *= 1 - change
    matrix[state, 1, matrix[state, 1].argmax() - 1] += change
    mdp = il.MDP(**case.arguments | {"transitions": matrix})
    assert transitions_of(case.mdp)[0].moves
    assert transitions_of(mdp)[0].moves is None


def on_a_ring(chances, changed=None):
    """300 states, and two actions that give the `chances` to the next few. One may be `changed`."""
    matrix = np.zeros((300, 2, 300))
    for state in range(300):
        row = changed if changed and state == 200 else chances
        matrix[state][:, (state + 1 + np.arange(len(row))) % 300] = row
    return transitions_of(il.MDP(matrix, cost=np.ones(300), start=0, horizon=2))[0]


def test_a_tiny_chance_is_matched_to_its_own_digits():
    assert on_a_ring([0.5, 0.5, 1e-30]).moves
    assert on_a_ring([0.5, 0.5, 1e-30], [0.5, 0.5, 2e-30]).moves is None


def test_no_move_serves_two_successors():
    assert on_a_ring([0.5, 0.3, 0.2], [0.5, 0.5]).moves.columns[200 // 16, :, 200 % 16].all()
    assert on_a_ring([0.5, 0.4, 0.1], [0.4, 0.4, 0.2]).moves is None


def grid_with_a_hole(slip, horizon):
    """State 19 is the hole."""
    rows = ["S" + "." * 17, ".H.#" + "." * 14, *["." * 18] * 15, "." * 17 + "G"]
    mdp = il.problems.gridworld(layout="/".join(rows), slip=slip, horizon=1).mdp
    return mdp.replace(horizon=horizon)


def test_a_gridworld_with_a_wall_a_hole_and_a_goal_is_made_of_four_moves():
    transitions = transitions_of(grid_with_a_hole(0.3, 5))[0]
    assert transitions.backups is transitions.flows.ways
    assert_close(np.sort(transitions.backups.chances), np.tile([0, 0.15, 0.15, 0.7], (4, 1)))


@pytest.mark.parametrize("slip", [0.1, 0.15, 0.2, 0.3, 1 / 3])
def test_a_state_that_is_never_left_is_exact(slip):
    mdp = grid_with_a_hole(slip, 3000).replace(start=19)
    actions = np.random.default_rng(0).integers(4, size=(mdp.horizon, mdp.n_states))
    for policy in il.Policy.from_actions(actions), il.Policy.from_actions(actions[0]):
        assert il.evaluate(mdp, policy) == mdp.horizon + mdp.final[19]
        assert (il.state_distributions(mdp, policy)[:, 19] == 1).all()
    # Where the value passes through 0, a tie has no width.
    solution = il.solve(mdp.replace(final=np.full(mdp.n_states, -9), horizon=30))
    np.testing.assert_array_equal(solution.values[:, 19], np.arange(21, -10, -1))
    assert not solution.policy.actions[:, 19].any()
