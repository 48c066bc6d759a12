"""The benchmark's models and policies, as plain arrays that fastil and every peer start from.

To profile one, from the repository's root:

    import fastil as il
    from bench.models import load

    model = load("grid316")
    il.evaluate(model.mdp, model.policy("stationary_stochastic"))
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

import fastil as il
from bench.call import Call

POLICIES = (
    "stationary_stochastic",
    "stationary_deterministic",
    "varying_stochastic",
    "varying_deterministic",
)


@dataclass(frozen=True, eq=False)
class Model:
    """`transitions` is (S*A, S), sparse or dense; a row's missing mass ends the episode."""

    transitions: sparse.csr_array | np.ndarray
    cost: np.ndarray
    start: np.ndarray
    horizon: int
    allowed: np.ndarray
    stop: np.ndarray | None = None

    @property
    def n_states(self):
        return self.cost.shape[0]

    @property
    def n_actions(self):
        return self.cost.shape[1]

    @property
    def is_dense(self):
        return isinstance(self.transitions, np.ndarray)

    def build(self):
        """A new MDP, with nothing prepared yet."""
        transitions = self.transitions
        return il.MDP(
            transitions.reshape(*self.cost.shape, -1) if self.is_dense else transitions,
            cost=self.cost,
            start=self.start,
            horizon=self.horizon,
            allowed=None if self.allowed.all() else self.allowed,
            stop=self.stop,
        )

    @cached_property
    def mdp(self):
        return self.build()

    def policy(self, kind):
        """A new fastil policy, of one of the kinds in POLICIES."""
        return as_policy(getattr(self, kind))

    def call(self, work, kind):
        """fastil's public function `work`, on the built model and a new policy each time."""
        if work == "solve":
            return Call(il.solve, lambda: (self.mdp,), lambda solution: solution.values[0])
        return Call(getattr(il, work), lambda: (self.mdp, self.policy(kind)))

    def episode_costs(self, demonstrations):
        costs = self.cost[demonstrations.state, demonstrations.action]
        return np.bincount(demonstrations.episode, costs)

    def tables(self, count, seed):
        """`count` random (S, A) tables of probabilities."""
        tables = np.random.default_rng(seed).uniform(0.1, 1, (count, *self.cost.shape))
        tables *= self.allowed
        tables /= np.einsum("nsa->ns", tables)[..., None]
        return tables

    @cached_property
    def stationary_stochastic(self):
        return self.tables(1, seed=1)[0]

    @cached_property
    def stationary_deterministic(self):
        return self.tables(1, seed=2)[0].argmax(axis=1)

    @cached_property
    def varying_stochastic(self):
        # Drawing gigabytes of new numbers would take longer than the rows that use them.
        return self.tables(7, seed=3)[np.arange(self.horizon) % 7]

    @cached_property
    def varying_deterministic(self):
        """An optimal policy, because that is the usual expert."""
        cost = np.where(self.allowed, self.cost, np.inf)
        actions = np.empty((self.horizon, self.n_states), np.min_scalar_type(-self.n_actions))
        values, states = np.zeros(self.n_states), np.arange(self.n_states)
        for step in reversed(range(self.horizon)):
            q = cost + (self.transitions @ values).reshape(cost.shape)
            actions[step] = q.argmin(axis=1)
            values = q[states, actions[step]]
        return actions


def is_deterministic(policy):
    return policy.dtype.kind == "i"


def is_stationary(policy):
    return policy.ndim == (1 if is_deterministic(policy) else 2)


def as_policy(array):
    make = il.Policy.from_actions if is_deterministic(array) else il.Policy.from_probabilities
    return make(array)


def _matrix(successors, probabilities):
    """The transitions that list K successors, possibly repeated, for each state and action."""
    n_states, n_actions, width = successors.shape
    matrix = sparse.csr_array(
        (
            np.broadcast_to(probabilities, successors.shape).flatten(),
            successors.astype(np.int32).ravel(),
            np.arange(0, successors.size + 1, width, dtype=np.int32),
        ),
        shape=(n_states * n_actions, n_states),
    )
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


def from_matrix(transitions, horizon, *, cost=None, can_start=True, allowed=None):
    """Costs and the spread start are random, so that ties do not decide any answer."""
    rng = np.random.default_rng(4)
    n_pairs, n_states = transitions.shape
    shape = (n_states, n_pairs // n_states)
    start = rng.uniform(0.5, 1, n_states) * can_start
    return Model(
        transitions,
        rng.random(shape) if cost is None else cost,
        start / start.sum(),
        horizon,
        np.ones(shape, bool) if allowed is None else allowed,
    )


def grid(side, horizon, shuffled=False):
    """Four moves that slip to each side with chance 0.1. A tenth of the cells are walls."""
    rng = np.random.default_rng(5)
    cells = np.arange(side * side, dtype=np.int32)
    is_open = rng.random(cells.size) > 0.1
    row, column = np.divmod(cells, side)
    moves = []
    for down, right in (-1, 0), (0, 1), (1, 0), (0, -1):
        target = (row + down).clip(0, side - 1) * side + (column + right).clip(0, side - 1)
        moves.append(np.where(is_open[target], target, cells))
    successors = np.stack(moves, axis=1)[:, (np.arange(4)[:, None] + [-1, 0, 1]) % 4]
    if shuffled:
        order = rng.permutation(cells)
        successors, is_open = np.argsort(order)[successors[order]], is_open[order]
    return from_matrix(_matrix(successors, [0.1, 0.8, 0.1]), horizon, can_start=is_open)


def random_sparse(n_states, horizon, seed=6, n_actions=4):
    """Each action has five successors anywhere."""
    rng = np.random.default_rng(seed)
    successors = rng.integers(n_states, size=(n_states, n_actions, 5))
    chances = rng.dirichlet(np.ones(5), (n_states, n_actions))
    return from_matrix(_matrix(successors, chances), horizon)


def queue(n_states, horizon):
    """One arrival and one departure at most in a step; faster service costs more."""
    length = np.arange(n_states)[:, None]
    arrival, service = 0.45, np.array([0.2, 0.4, 0.6, 0.8])
    down, up = service * (1 - arrival), arrival * (1 - service)
    successors = np.repeat((length + np.arange(-1, 2)).clip(0, n_states - 1)[:, None], 4, axis=1)
    transitions = _matrix(successors, np.stack([down, 1 - down - up, up], axis=1))
    return from_matrix(transitions, horizon, cost=100 * (length / n_states) ** 2 + 0.2 * service**2)


def mountain_car(side, horizon):
    """Moore's car on a grid of places and speeds, with each step shared among the four nearest."""
    place, speed = np.meshgrid(*np.linspace([-1.2, -0.07], [0.6, 0.07], side).T, indexing="ij")
    force = 0.001 * np.arange(-1, 2) - 0.0025 * np.cos(3 * place.reshape(-1, 1))
    speed = (speed.reshape(-1, 1) + force).clip(-0.07, 0.07)
    place = (place.reshape(-1, 1) + speed).clip(-1.2, 0.6)
    scaled = np.stack([(place + 1.2) / 1.8, (speed + 0.07) / 0.14]) * (side - 1)
    corner = scaled.astype(int).clip(max=side - 2)
    x, y = (scaled - corner).clip(0, 1)
    chances = np.stack([(1 - x) * (1 - y), (1 - x) * y, x * (1 - y), x * y], axis=2)
    successors = np.add.outer(corner[0] * side + corner[1], [0, 1, side, side + 1])
    return from_matrix(_matrix(successors, chances), horizon)


def dense(n_states, horizon):
    rng = np.random.default_rng(7)
    return from_matrix(rng.dirichlet(np.ones(n_states), n_states * 4), horizon)


def taxi():
    import gymnasium

    env = gymnasium.make("Taxi-v4")
    table = env.unwrapped.P
    outcomes = np.array([[table[s][a] for a in table[s]] for s in range(len(table))])
    chance, successors, reward, done = np.moveaxis(outcomes, -1, 0)
    model = from_matrix(
        _matrix(successors, chance * (1 - done)),
        env.spec.max_episode_steps,
        cost=-(chance * reward).sum(axis=2),
    )
    start = env.unwrapped.initial_state_distrib
    return replace(model, start=start, stop=(chance * done).sum(axis=2))


def firewire(horizon):
    """The root contention protocol that ships with stormpy: one to three choices in a state."""
    import stormpy
    from stormpy.examples.files import prism_mdp_firewire

    program = stormpy.parse_prism_program(prism_mdp_firewire)
    built = stormpy.build_model(stormpy.instantiate_constants(program, "delay=36,fast=0.5")[0])
    choices = np.diff(built.nondeterministic_choice_indices)
    allowed = np.arange(choices.max()) < choices[:, None]
    pairs = np.flatnonzero(allowed)
    matrix = built.transition_matrix
    rows = np.repeat(pairs, [len(matrix.get_row(row)) for row in range(pairs.size)])
    columns, chances = zip(*((entry.column, entry.value) for entry in matrix), strict=True)
    transitions = sparse.csr_array(
        (chances, np.array([rows, columns], np.int32)), shape=(allowed.size, len(allowed))
    )
    cost = np.zeros(allowed.shape)
    cost[allowed] = built.reward_models["time"].state_action_rewards
    return from_matrix(transitions, horizon, cost=cost, allowed=allowed)


def from_one_state(model):
    start = np.zeros(model.n_states)
    start[np.flatnonzero(model.start)[0]] = 1
    return replace(model, start=start)


# The sparse models that the geometric means are taken over.
SPARSE = {
    "taxi": taxi,
    "grid32": lambda: grid(32, 200),
    "random1k": lambda: random_sparse(1_000, 100),
    "grid316": lambda: grid(316, 200),
    "shuffled316": lambda: grid(316, 200, shuffled=True),
    "queue100k": lambda: queue(100_000, 200),
    "random100k": lambda: random_sparse(100_000, 100),
    "firewire": lambda: firewire(100),
    "grid1000": lambda: grid(1000, 50),
}
POINT_START = {
    "point_grid316": lambda: from_one_state(load("grid316")),
    "point_firewire": lambda: from_one_state(load("firewire")),
}
# The second is over before any pass settles.
DENSE = {"dense500": lambda: dense(500, 100), "dense300": lambda: dense(300, 10)}
MODELS = {
    **SPARSE,
    **POINT_START,
    **DENSE,
    "dense1000": lambda: dense(1000, 50),
    "lattice10": lambda: grid(10, 50),
    "garnet100": lambda: random_sparse(100, 50),
    "random10k": lambda: random_sparse(10_000, 1000),
    "actions50": lambda: random_sparse(2_000, 50, n_actions=50),
    "car300": lambda: mountain_car(300, 200),
    "lattice100": lambda: grid(100, 200),
}
# Those with few diagonals, on which the peers also have banded forms.
BANDED = {"grid32", "grid316", "grid1000", "point_grid316", "queue100k"}


@lru_cache(maxsize=1)
def load(name, horizon=None):
    """The named model. Only the latest is kept, because its policies can take gigabytes."""
    model = MODELS[name]()
    return model if horizon is None else replace(model, horizon=horizon)
