"""Reading and checking costs and rewards. Inside fastil a reward is a negated cost."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastil.kernels.buffers import Flags, Floats, padded, zeros
from fastil.model.dynamics import own_csr
from fastil.model.inputs import as_floats, locate
from fastil.model.names import Names
from fastil.model.per_step import map_steps, steps_of
from fastil.support.memory import ensure_room

SIGNS = {"cost": 1.0, "reward": -1.0}


def choose_payoff(cost: Any, reward: Any) -> tuple[str, Any]:
    if (cost is None) == (reward is None):
        found = "neither" if cost is None else "both"
        raise ValueError(f"Give exactly one of cost= and reward=; got {found}.")
    return ("cost", cost) if reward is None else ("reward", reward)


def _average_over_arrivals(payoff: Any, matrix: Any) -> Floats:
    """Weigh an `(S*A, S)` payoff by each arrival's chance. Impossible arrivals do not count."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    possible = matrix.data != 0
    rows, arrivals = rows[possible], matrix.indices[possible]
    if not len(rows):
        return np.zeros(matrix.shape[0])
    with np.errstate(invalid="ignore", over="ignore"):
        amounts = matrix.data[possible] * payoff[rows, arrivals]
    return np.bincount(rows, amounts, matrix.shape[0]).astype(np.float64, copy=False)


def _expected(value: Any, matrix: Any, name: str) -> Floats:
    """The `(S, A)` expected payoff."""
    n_states = matrix.shape[1]
    shape = n_states, matrix.shape[0] // n_states
    if sparse.issparse(value):
        value = own_csr(value, name)
        if value.shape == matrix.shape:
            return _average_over_arrivals(value, matrix).reshape(shape)
        if value.shape != shape:
            raise ValueError(
                f"{name}: has shape {value.shape}, but if sparse needs {matrix.shape}."
            )
        value = value.toarray()
    array = as_floats(value, name)
    if array.shape == shape:
        return array
    if array.shape == (n_states,):
        return np.broadcast_to(array[:, None], shape)
    if array.shape == (*shape, n_states):
        expected = _average_over_arrivals(array.reshape(matrix.shape), matrix).reshape(shape)
        # An action that is infinite wherever it leads may have an empty row.
        is_even = (array == array[:, :, :1]).all(axis=2)
        return np.where(is_even & np.isinf(array[:, :, 0]), array[:, :, 0], expected)
    raise ValueError(
        f"{name}: has shape {array.shape}, but needs {(n_states,)} by state, {shape} by state and "
        f"action, or {(*shape, n_states)} by arrival. For one array per step, use PerStep."
    )


class Payoff(NamedTuple):
    """A cost or reward as the user gave it."""

    sense: str
    steps: tuple[Any, ...]

    @classmethod
    def read(cls, cost: Any, reward: Any, horizon: int) -> "Payoff":
        sense, value = choose_payoff(cost, reward)
        return cls(sense, steps_of(value, horizon, sense))

    def _tables(self, matrices: tuple[Any, ...]) -> tuple[Floats, ...]:
        def convert(where: str, value: Any, matrix: Any) -> Floats:
            return _expected(value, matrix, self.sense + where)

        def is_by_arrival(where: str, value: Any) -> bool:
            return sparse.issparse(value) or as_floats(value, self.sense + where).ndim == 3

        by_arrival = len(matrices) > 1 and any(map_steps(is_by_arrival, self.steps))
        return map_steps(convert, self.steps, matrices if by_arrival else matrices[:1])

    def narrow(self, allowed: Flags, matrices: tuple[Any, ...], names: Names) -> Flags:
        """`allowed` without the actions that an infinite cost forbids."""
        worst = SIGNS[self.sense] * np.inf
        barred = map_steps(lambda _, table: (table == worst) & allowed, self._tables(matrices))
        for step, others in enumerate(barred):
            if others is not barred[0] and (others != barred[0]).any():
                raise ValueError(
                    f"{self.sense}: {names.pair(*locate(others != barred[0]))} is infinite at only "
                    f"one of steps 0 and {step}. An action is forbidden at all steps or at none."
                )
        narrowed: Flags = np.logical_and(allowed, ~barred[0], order="C")
        # Along a short axis, einsum's "or" is several times as fast as any().
        if not narrowed.all() and not (has_action := np.einsum("sa->s", narrowed)).all():
            raise ValueError(
                f"allowed: {names.state(int(has_action.argmin()))} has no allowed action. If the "
                "episode ends there, allow one action, with stop = 1 and a finite cost."
            )
        return narrowed

    def costs(self, allowed: Flags, matrices: tuple[Any, ...], names: Names) -> Floats:
        """`(1 or T, A, padded S)` expected costs, 0 where forbidden."""
        tables = self._tables(matrices)
        n_states, n_actions = allowed.shape
        shape = len(tables), n_actions, padded(n_states)
        ensure_room(shape, self.sense, "Use fewer steps, or one array for all of them.")
        costs = zeros(*shape)
        for step, table in enumerate(tables):
            np.multiply(table.T, SIGNS[self.sense], out=costs[step, :, :n_states], where=allowed.T)
        if not np.isfinite(costs).all():
            step, action, state = locate(~np.isfinite(costs))
            where = f" at step {step}" if len(tables) > 1 else ""
            raise ValueError(
                f"{self.sense}{where}: {names.pair(state, action)} has "
                f"{tables[step][state, action]}. It must be finite, or "
                f"{SIGNS[self.sense] * np.inf} to forbid the action."
            )
        return costs
