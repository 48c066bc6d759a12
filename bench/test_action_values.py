"""A stationary policy's action values and gradient on a dense model, beside BLAS."""

from functools import partial

import numpy as np
import pytest

import fastil as il
from bench.call import Call
from bench.models import as_policy, load
from bench.peers.loops import Blas
from bench.rows import Row, Target, cases


def _chain_and_values(peer, table):
    """The chain, and V_{t+1} for each step."""
    model, chain = peer.model, peer.mix(table.T)
    cost, values = np.einsum("sa,sa->s", table, model.cost), np.zeros((model.horizon, len(table)))
    for step in range(model.horizon - 1, 0, -1):
        values[step - 1] = cost + chain @ values[step]
    return chain, values


def action_values(peer, table):
    model, (_, values) = peer.model, _chain_and_values(peer, table)
    found = (values @ model.transitions.T).reshape(-1, *table.shape)
    found += model.cost
    return found


def value_and_gradient(peer, table):
    model, (chain, values) = peer.model, _chain_and_values(peer, table)
    masses = np.empty(values.shape)
    masses[0] = model.start
    for step in range(1, model.horizon):
        masses[step] = masses[step - 1] @ chain
    ahead = model.transitions.reshape(*table.shape, -1) @ (masses.T @ values)[:, :, None]
    visits = masses.sum(axis=0)[:, None]
    return np.vdot(visits * table, model.cost), ahead[:, :, 0] + visits * model.cost


def _flat(result):
    return np.append(*result) if isinstance(result, tuple) else result.ravel()


def prepare(name, work, contender):
    model = load(name)
    table = model.stationary_stochastic
    if contender == "numpy":
        return Call(partial(work, Blas(model), table), read=_flat)
    return Call(getattr(il, work.__name__), lambda: (model.mdp, as_policy(table)), _flat)


def rows():
    for name in "dense300", "dense500", "dense1000":
        for work in action_values, value_and_gradient:
            case, preparing = "stationary_stochastic", partial(prepare, name, work)
            yield Row("dense", name, work.__name__, case, ("numpy",), (Target(1),), preparing)


@pytest.mark.parametrize(("row", "contender"), cases(rows()))
def test_action_values(race, row, contender):
    race(row, contender)
