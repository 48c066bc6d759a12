"""A brief pass in one call gives the twin's value, and the bits of the backups that it replaces."""

from unittest import mock

import pytest

import fastil as il
from fastil.exact import chains, passes, values
from fastil.kernels import transitions
from fastil.kernels.brief import brief_value
from fastil.kernels.bundles import Bundle
from fastil.kernels.layout import Layout
from fastil.kernels.moves import Moves
from tests.kernels.test_moves import moves_case, small_models_count  # noqa: F401
from tests.oracles import dense
from tests.oracles.cases import POLICIES, assert_close, random_case


@pytest.mark.usefixtures("small_models_count")
@pytest.mark.parametrize("form", [Layout, Bundle, Moves])
@pytest.mark.parametrize("seed", range(2 * len(POLICIES)))
def test_every_form_and_kind_of_policy(seed, form, monkeypatch):
    features = {"n_states": (15, 17, 49), "horizon": (1, 2, 9), "per_step": [(), ("payoff",)]}
    case = moves_case(seed, **features) if form is Moves else random_case(seed, **features)
    if form is not Moves:
        monkeypatch.setattr(transitions.Transitions, "moves", None)
    monkeypatch.setattr(transitions, "BUNDLE_PADDING", 10**9 * (form is Bundle))
    monkeypatch.setattr(chains, "CHAIN_WORK", 10**9)
    monkeypatch.setattr(values, "brief_value", spy := mock.Mock(wraps=brief_value))
    policy, table = case.policy(POLICIES[seed % len(POLICIES)])
    found = il.evaluate(case.mdp, policy)
    spy.assert_called_once_with(form)
    assert_close(found, dense.evaluate(case.twin, table))
    monkeypatch.setattr(values, "is_brief", lambda _: False)
    monkeypatch.setattr(passes, "picking_pays", lambda *_: False)
    assert il.evaluate(case.mdp, policy) == found


def test_dynamics_that_vary_and_long_horizons_are_not_brief():
    assert not chains.is_brief(random_case(0, horizon=3, per_step=("transitions",)).mdp)
    assert chains.is_brief(il.problems.three_state(horizon=10).mdp)
    assert not chains.is_brief(il.problems.three_state(horizon=10**6).mdp)
