"""Every exact call at the sizes where the kernels' slices and windows begin and end."""

import pytest

import fastil as il
from fastil.exact import brief
from tests.oracles import dense
from tests.oracles.cases import EDGE_SIZES, FEATURES, assert_close, random_case

ONE_POLICY_CALLS = (
    "evaluate",
    "state_distributions",
    "average_distribution",
    "occupancy",
    "state_values",
    "action_values",
)


@pytest.mark.parametrize("n_states", EDGE_SIZES)
@pytest.mark.parametrize("successors", FEATURES["successors"])
def test_every_call_agrees_with_the_dense_twin(n_states, successors, monkeypatch):
    case = random_case(
        10 * n_states + FEATURES["successors"].index(successors),
        n_states=n_states,
        successors=successors,
        n_actions=(2, 3),
        horizon=3,
        sparse=True,
        spread_start=True,
        eighths=False,
        discount=(1.0, 0.75),
    )
    mdp, twin = case.mdp, case.twin
    for kind in ("deterministic", "varying deterministic", "stochastic", "mixture"):
        policy, table = case.policy(kind)
        for name in ONE_POLICY_CALLS:
            expected = getattr(dense, name)(twin, table)
            # In one call, and then as a longer pass would go.
            for work in 10**9, 0:
                monkeypatch.setattr(brief, "BRIEF_WORK", work)
                assert_close(getattr(il, name)(mdp, policy), expected)

    other, other_table = case.policy("stochastic")
    assert_close(il.solve(mdp).values, dense.solve(twin)[1])
    assert_close(il.solve(mdp).policy.probabilities(mdp), dense.solve(twin)[0])
    assert_close(il.solve(mdp, temperature=0.5).values, dense.solve(twin, 0.5)[1])
    assert_close(il.value_and_gradient(mdp, policy)[1], dense.gradient(twin, table))
    assert_close(il.evaluate_many(mdp, other_table), [dense.evaluate(twin, other_table)] * 3)
    assert_close(il.mistakes(mdp, policy, other), dense.mistakes(twin, table, other_table))
    values, distributions = dense.deviations(twin, table, other_table)
    result = il.deviations(mdp, policy, other)
    assert_close(result.values, values)
    assert_close(result.distributions, distributions)
