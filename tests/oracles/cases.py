"""Seeded random models and policies, each built twice: for fastil and for the oracles.

    case = random_case(seed, n_states=17, stop=True)    # the seed picks the other features
    policy, table = case.policy("mixture")
    assert_close(il.evaluate(case.mdp, policy), dense.evaluate(case.twin, table))

`cases(...)` is the same as a Hypothesis strategy.
"""

from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

import fastil as il
from tests.oracles import dense

FEATURES = {
    "n_states": (5, 1, 2, 3, 8, 15, 16, 17, 31, 32, 33, 49),
    "n_actions": (3, 1, 2, 4, 5),
    "horizon": (4, 1, 2, 3, 6),
    "successors": ("scattered", "banded", "single", "ragged", "all"),
    "sparse": (True, False),
    "sense": ("cost", "reward"),
    "payoff_by": ("action", "state", "arrival"),
    "lowest_cost": (0.0, -1.0),
    "forbid": (None, "allowed", "infinity"),
    "stop": (False, True),
    "final": (False, True),
    "discount": (1.0, 0.75, 0.5, 0.0),
    "per_step": ((), ("payoff",), ("transitions",), ("transitions", "stop", "payoff")),
    "spread_start": (True, False),
    # Eighths make every sum exact in floating point, and exact ties common.
    "eighths": (False, True),
}
# Small enough to list every trajectory.
TINY = {"n_states": (2, 1, 3), "n_actions": (2, 1, 3), "horizon": (2, 1, 3), "eighths": True}
# The kernels take states 16 at a time.
EDGE_SIZES = (1, 2, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 127, 129, 511, 512, 513)

BASIC_POLICIES = ("deterministic", "stochastic", "varying deterministic", "varying stochastic")
MIXTURES = {
    "stationary mixture": ("deterministic", "stochastic", "deterministic"),
    "mixture": ("varying deterministic", "stochastic"),
    "nested mixture": ("mixture", "varying deterministic", "varying stochastic", "splice"),
}
POLICIES = (*BASIC_POLICIES, "uniform", *MIXTURES, "splice", "deterministic splice")
STATIONARY_POLICIES = ("deterministic", "stochastic", "uniform", "stationary mixture")


def assert_close(actual, expected, tolerance=1e-11):
    """Same shape, no NaN, and equal to `tolerance`, both absolute and relative."""
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def _distributions(rng, support, eighths):
    """A random distribution on each row of `support`."""
    rows = dense.normalised(support * rng.uniform(0.05, 1, support.shape), 0)
    if not eighths:
        return rows
    return np.diff(np.round(8 * rows.cumsum(axis=-1)), prepend=0) / 8


def _some_of(rng, choices, share):
    """About `share` of the true entries in each row of `choices`, and at least one."""
    scores = np.where(choices, rng.random(choices.shape), np.inf)
    return (scores < share) | (scores == scores.min(axis=-1, keepdims=True))


def _numbers(rng, shape, lowest, eighths):
    numbers = rng.uniform(lowest, 2, shape)
    return np.round(8 * numbers) / 8 if eighths else numbers


def _successors(rng, pattern, shape):
    n_states, n_actions = shape[-2:]
    anywhere = np.ones((*shape, n_states), bool)
    if pattern == "banded":
        shifts = rng.integers(-3, 4, (shape[0], 1, n_actions, 3))
        arrivals = np.clip(np.arange(n_states)[:, None, None] + shifts, 0, n_states - 1)
        return np.eye(n_states, dtype=bool)[arrivals].any(axis=-2)
    if pattern == "ragged":
        # A few states lead everywhere and most lead to state 0: long rows and a long column.
        support = _some_of(rng, anywhere, 1 / n_states)
        support[:, rng.integers(n_states, size=2), 0] = True
        support[..., 0] |= rng.random(shape) < 0.7
        return support
    return _some_of(rng, anywhere, {"single": 0, "scattered": 2 / n_states, "all": 1}[pattern])


def _moves(rng, spec):
    """One step's transitions and stop, with every action a mixture of the same few moves.

    A move is a shift, unless it is blocked, jumps or ends the episode. State 9 shows them all.
    """
    shifts = rng.choice(np.arange(-5, 6), rng.integers(2, 5), replace=False)
    states, shape = np.arange(spec.n_states)[:, None], (spec.n_states, len(shifts))
    shifted = states + shifts
    targets = np.where((rng.random(shape) < 0.2) | (shifted < 0), states, shifted)
    targets = np.where(targets < spec.n_states, targets, states)
    jumps = rng.random(shape) < rng.choice([0, 0.02])
    targets[jumps] = rng.integers(spec.n_states, size=jumps.sum())
    targets[rng.random(shape) < 0.1 * spec.stop] = spec.n_states
    targets[9] = shifted[9]
    chances = _distributions(rng, np.ones((spec.n_actions, len(shifts))), False)
    outcomes = chances @ np.eye(spec.n_states + 1)[targets]
    return outcomes[..., :-1], outcomes[..., -1]


def _afterstates(rng, spec, allowed):
    """One step's transitions and stop, with each pair taking one of no more rows than states."""
    count = rng.choice([spec.n_states, 1 + spec.n_states // 3])
    support = _successors(rng, rng.choice(["banded", "ragged", "all"]), (1, spec.n_states, 1))
    stop = rng.choice([0, 0, 0, 0.125, 1] if spec.stop else [0.0], count)
    rows = _distributions(rng, support[0, :count, 0], spec.eighths) * (1 - stop)[:, None]
    ordered = np.add.outer(np.arange(spec.n_states), np.arange(spec.n_actions)).clip(max=count - 1)
    chosen = ordered if rng.random() < 0.5 else rng.integers(count, size=allowed.shape)
    return rows[chosen] * allowed[..., None], stop[chosen] * allowed


def _dynamics(rng, spec, allowed):
    """Transitions and stop, whose first axis has length 1 unless they vary."""
    steps = spec.horizon if "transitions" in spec.per_step else 1
    if spec.successors == "moves":
        return map(np.array, zip(*(_moves(rng, spec) for _ in range(steps)), strict=True))
    if spec.successors == "afterstates":
        drawn = [_afterstates(rng, spec, allowed) for _ in range(steps)]
        return map(np.array, zip(*drawn, strict=True))
    support = _successors(rng, spec.successors, (steps, *allowed.shape))
    stop_shape = (spec.horizon if "stop" in spec.per_step else 1, *allowed.shape)
    stop = rng.choice([0, 0, 0, 0.125, 0.5, 1] if spec.stop else [0.0], stop_shape) * allowed
    continuing = (allowed * (1 - stop))[..., None]
    return _distributions(rng, support, spec.eighths) * continuing, stop


def _payoffs(rng, spec, allowed, transitions):
    """Payoffs in the shape that a user gives, and their expectation for each action."""
    steps = spec.horizon if "payoff" in spec.per_step else 1
    axes = {"state": 1, "action": 2, "arrival": 3}[spec.payoff_by]
    given = _numbers(rng, (steps, *transitions.shape[1 : 1 + axes]), spec.lowest_cost, spec.eighths)
    given *= spec.sign
    if spec.payoff_by == "arrival":
        return given, (given * transitions).sum(axis=3)
    expected = given.reshape(steps, spec.n_states, -1) * allowed
    return given, expected


@dataclass(frozen=True)
class Case:
    """A random model. `mdp` is fastil's, made from `arguments`; `twin` is the oracles'."""

    seed: int
    features: dict
    twin: dense.Model = field(repr=False)
    _by_step: dict = field(repr=False)
    _fixed: dict = field(repr=False)

    @property
    def arguments(self):
        """Keyword arguments for `MDP`."""
        varying = {
            name: il.PerStep(steps) if varies else steps[0]
            for name, (steps, varies) in self._by_step.items()
        }
        return varying | self._fixed

    @cached_property
    def mdp(self):
        return il.MDP(**self.arguments)

    def rng(self, *keys):
        """A generator of this case's own, for anything else that a test needs."""
        return np.random.default_rng([self.seed, 1, *keys])

    def policy(self, kind="varying stochastic", seed=0):
        """A random policy of one of the `POLICIES` kinds, and its (T, S, A) table."""
        return self._policy(kind, self.rng(POLICIES.index(kind), seed))

    def _policy(self, kind, rng):
        twin, eighths = self.twin, self.features["eighths"]
        if kind == "uniform":
            return il.Policy.uniform(self.mdp), dense.every_step(twin, dense.uniform(twin.allowed))
        if kind in MIXTURES:
            members, tables = zip(*(self._policy(k, rng) for k in MIXTURES[kind]), strict=True)
            weights = _distributions(rng, np.ones(len(members)), eighths)
            return il.StepMixture(members, weights), np.tensordot(weights, tables, 1)
        if kind.endswith("splice"):
            base, base_table = self._policy("varying deterministic", rng)
            other, table = self._policy("stochastic" if kind == "splice" else "deterministic", rng)
            steps = np.flatnonzero(rng.random(twin.horizon) < 0.5).tolist()
            return il.splice(self.mdp, base, other, steps), dense.splice(base_table, table, steps)
        choices = dense.every_step(twin, twin.allowed) if "varying" in kind else twin.allowed
        if "deterministic" in kind:
            table = _some_of(rng, choices, 0).astype(float)
            return il.Policy.from_actions(table.argmax(axis=-1)), dense.every_step(twin, table)
        table = _distributions(rng, _some_of(rng, choices, 0.8), eighths)
        return il.Policy.from_probabilities(table), dense.every_step(twin, table)


def _options(fixed):
    """Each feature's possible values. A list or tuple offers several, except in `per_step`."""
    if unknown := fixed.keys() - FEATURES.keys():
        raise TypeError(f"unknown features {sorted(unknown)}")
    several = {"per_step": list}
    return FEATURES | {
        name: value if isinstance(value, several.get(name, (list, tuple))) else [value]
        for name, value in fixed.items()
    }


def random_case(seed, **fixed):
    """The case for this seed, with any of the `FEATURES` fixed or limited to some values."""
    rng = np.random.default_rng(seed)
    features = {name: some[rng.integers(len(some))] for name, some in _options(fixed).items()}
    return _build(seed, features)


def cases(**fixed):
    """A Hypothesis strategy for cases, which takes the same arguments as `random_case`."""
    features = {name: st.sampled_from(some) for name, some in _options(fixed).items()}
    return st.builds(_build, st.integers(0, 2**32), st.fixed_dictionaries(features))


def policy_kinds(kinds=POLICIES):
    return st.sampled_from(kinds)


def _build(seed, features):
    rng = np.random.default_rng([seed, 0])
    spec = SimpleNamespace(**features, sign=1 if features["sense"] == "cost" else -1)
    n_states, shape = spec.n_states, (spec.horizon, spec.n_states, spec.n_actions)

    allowed = _some_of(rng, np.ones(shape[1:], bool), 0.6 if spec.forbid else 1)
    transitions, stop = _dynamics(rng, spec, allowed)
    given, expected = _payoffs(rng, spec, allowed, transitions)
    starts = _some_of(rng, np.ones(n_states, bool), 0.6 if spec.spread_start else 0)
    start = _distributions(rng, starts, spec.eighths)
    final = spec.final * spec.sign * _numbers(rng, n_states, spec.lowest_cost, spec.eighths)
    twin = dense.Model(
        np.broadcast_to(transitions, (*shape, n_states)),
        np.broadcast_to(stop, shape),
        np.broadcast_to(expected, shape),
        allowed,
        start,
        final,
        spec.discount,
        spec.sign,
    )

    fixed = {
        "start": start if spec.spread_start else int(start.argmax()),
        "horizon": spec.horizon,
        "discount": spec.discount,
    }
    if spec.final:
        fixed["final"] = final
    if spec.forbid == "infinity" and spec.payoff_by == "action":
        given = np.where(allowed, given, spec.sign * np.inf)
    elif spec.forbid:
        fixed["allowed"] = allowed
    matrices = [
        sparse.csr_array(step.reshape(-1, n_states)) if spec.sparse else step
        for step in transitions
    ]
    by_step = {
        "transitions": (matrices, "transitions" in spec.per_step),
        spec.sense: (list(given), "payoff" in spec.per_step),
    }
    if spec.stop:
        by_step["stop"] = (list(stop), "stop" in spec.per_step)
    return Case(seed, features, twin, by_step, fixed)
