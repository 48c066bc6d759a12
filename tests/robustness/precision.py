"""Rounding error over 100,000 steps, against extended precision.

`python -m tests.robustness.precision` prints the table in docs/limits.md.

The reference makes each row of probabilities sum to 1 in `np.longdouble`, so the rounding of the
inputs counts as fastil's error. It takes powers of a policy's chain by squaring, and plans step by
step. An error is relative, entry by entry. With costs of both signs, a policy's value can cancel
to nothing, so its error is relative to its value for the costs' magnitudes.
"""

import numpy as np

import fastil as il

HORIZON, STATES, ACTIONS = 100_000, 12, 2
SMALLEST_NORMAL = np.finfo(np.float64).tiny


def _rows(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def ordinary(rng):
    shape = STATES, ACTIONS, STATES
    transitions = _rows(rng.random(shape) * (rng.random(shape) < 0.4) + np.eye(STATES)[:, None] / 9)
    return transitions, rng.random(shape[:2])


def wide_costs(rng):
    transitions, costs = ordinary(rng)
    return transitions, rng.permutation(np.logspace(-12, 12, costs.size)).reshape(costs.shape)


def both_signs(rng):
    transitions, costs = wide_costs(rng)
    return transitions, costs * rng.choice([-1, 1], costs.shape)


def rare_costs(rng):
    """Only the last two states cost anything; each is 1e-300 times as likely as the one before."""
    transitions, costs = ordinary(rng)
    transitions[:, :, 0] += 0.1
    transitions[:, :, -2:] = costs[:-2] = 0
    transitions[:-2, :, -2] = transitions[-2, :, -1] = 1e-300
    return _rows(transitions), costs


def one_cost(rng):
    """The same 0.1 is added at every step, so that rounding errors do not average out."""
    transitions, costs = ordinary(rng)
    return transitions, np.full(costs.shape, 0.1)


MODELS = {
    "Costs from 0 to 1": ordinary,
    "Costs from 1e-12 to 1e12": wide_costs,
    "The same, of both signs": both_signs,
    "Probabilities of 1e-300": rare_costs,
    "Every cost 0.1": one_cost,
}


def _visits(chain):
    """Σ_t P^t for t below the horizon, and P^(T−1)."""
    identity = np.eye(STATES, dtype=chain.dtype)
    doubled = np.block([[chain, identity], [0 * identity, identity]])
    power = np.linalg.matrix_power(doubled, HORIZON - 1)
    last = power[:STATES, :STATES]
    return power[:STATES, STATES:] + last, last


def _optimum(transitions, costs):
    values = np.zeros(STATES, np.longdouble)
    for _ in range(HORIZON):
        values = (costs + transitions @ values).min(axis=1)
    return values


def _error(actual, exact, size=None):
    """Entries that float64 cannot hold in full are measured against the least that it can."""
    size = np.maximum(np.abs(exact) if size is None else size, SMALLEST_NORMAL)
    return float(np.max(np.abs(actual - exact) / size))


def errors(make, seed):
    """The largest error in values, in distributions, and in optimal values."""
    rng = np.random.default_rng(seed)
    (transitions, costs), table = make(rng), _rows(rng.random((STATES, ACTIONS)))
    mdp = il.MDP(transitions, cost=costs, start=0, horizon=HORIZON)
    transitions, chances = _rows(transitions.astype(np.longdouble)), _rows(np.longdouble(table))
    visits, last = _visits(np.einsum("sa,saz->sz", chances, transitions))
    values, sizes = (visits @ (chances * part).sum(axis=1) for part in (costs, np.abs(costs)))

    # Stationary and time-varying policies take different paths, and so do batches.
    policies = [il.Policy.from_probabilities(p) for p in (table, np.tile(table, (HORIZON, 1, 1)))]
    totals = il.evaluate_many(mdp, [table] * 6), il.deviations(mdp, *policies[:1] * 2, 3).values
    in_values = [_error(total, values[0], sizes[0]) for total in totals]
    in_distributions = []
    for policy in policies:
        in_values += [
            _error(il.evaluate(mdp, policy), values[0], sizes[0]),
            _error(il.state_values(mdp, policy)[0], values, sizes),
        ]
        in_distributions += [
            _error(il.state_distributions(mdp, policy)[-1], last[0]),
            _error(il.average_distribution(mdp, policy), visits[0] / HORIZON),
            _error(il.occupancy(mdp, policy), visits[0][:, None] * chances),
        ]
    optimum = _optimum(transitions, costs.astype(np.longdouble))
    # A cost for each step keeps planning from settling.
    unsettled = mdp.replace(cost=il.PerStep([costs] * HORIZON))
    planned = max(_error(il.solve(model).values[0], optimum) for model in (mdp, unsettled))
    return np.max(in_values), np.max(in_distributions), planned


def drift(width):
    """The error where rows of `width` successors are each off by a rounding for every entry."""
    transitions = np.full((width, 1, width), 1 / width)
    transitions[:, :, 0] += 0.9 * width * np.finfo(np.float64).eps
    mdp = il.MDP(transitions, cost=np.ones(width), start=0, horizon=HORIZON)
    # A table for each step keeps the values from settling.
    policy = il.Policy.from_probabilities(np.ones((HORIZON, width, 1)))
    return abs(il.evaluate(mdp, policy) / HORIZON - 1)


if __name__ == "__main__":
    for name, make in MODELS.items():
        worst = np.max([errors(make, seed) for seed in range(10)], axis=0)
        print("|", " | ".join([name, *(f"{error:.1e}" for error in worst)]), "|")
    for width in (10, 100):
        print(f"Rows of {width} successors, all too heavy: {drift(width):.1e}")
