"""The finite-horizon Markov decision process."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastil.kernels.buffers import Flags, Floats, Indices, Integers, pad, read_only
from fastil.kernels.series import series_of
from fastil.model import inputs, listings, subsets
from fastil.model.dynamics import Dynamics, check_dynamics, read_matrix
from fastil.model.names import Names, counted, read_names
from fastil.model.payoffs import SIGNS, Payoff
from fastil.model.per_step import PerStep, gathered, map_steps, steps_of
from fastil.model.prepared import Allowed, Prepared
from fastil.support.frozen import Frozen
from fastil.support.lazy import lazy

Start = int | str | ArrayLike


def _read_start(start: Any, n_states: int, names: Names) -> Floats:
    if isinstance(start, str):
        start = names.index_of(start)
    given = inputs.as_numbers(start, "start")
    if given.ndim:
        return pad(inputs.as_distribution(given, n_states, "start", "state"))
    distribution = pad(np.zeros(n_states))
    distribution[inputs.as_count(given.item(), "start", 0, n_states - 1)] = 1.0
    return distribution


def _read_final(final: Any, n_states: int, sign: float) -> Floats:
    array = np.zeros(n_states) if final is None else inputs.as_floats(final, "final")
    inputs.expect_shape(array, (n_states,), "final", "one number for each state")
    inputs.refuse(~np.isfinite(array), array, "final", "finite")
    return pad(sign * array)


def _read_matrices(transitions: Any, horizon: int) -> tuple[Any, ...]:
    steps = steps_of(transitions, horizon, "transitions")
    matrices = map_steps(lambda where, value: read_matrix(value, f"transitions{where}"), steps)
    for step, matrix in enumerate(matrices):
        if matrix.shape != matrices[0].shape:
            raise ValueError(
                f"transitions at step {step}: has (S*A, S) = {matrix.shape}, but step 0 has "
                f"{matrices[0].shape}. All steps need the same states and actions."
            )
    return matrices


def _matrices(dynamics: tuple[Dynamics, ...]) -> tuple[Any, ...]:
    return tuple(step.transitions.matrix for step in dynamics)


class MDP(Frozen):
    """A model with S states, A actions and steps 0 … T−1. It is immutable and owns its data.

    Args:
        transitions: Dense `(S, A, S)`, or SciPy sparse `(S*A, S)` with row `s*A + a`.
        cost, reward: Exactly one. `(S,)`, `(S, A)`, or by arrival state: dense `(S, A, S)` or
            sparse `(S*A, S)`. An infinite cost forbids an action.
        start: A state's index or name, or an `(S,)` distribution.
        horizon: T.
        allowed: `(S, A)` booleans. A forbidden action's row is ignored.
        stop: `(S, A)` chance that the episode ends; that row then sums to `1 − stop`.
        final: `(S,)` cost or reward for the state after the last step.
        discount: Step t counts `discount**t`, and `final` counts `discount**T`.
        state_names, action_names: Used in results and messages.
        action_ids: `(S, A)`: what each state's actions stand for, −1 if nothing.
            `action_names` then names these ids.

    `transitions`, `stop`, `cost` and `reward` may be `PerStep`. Sums within 1e-6 of right are
    rescaled; others are refused.
    """

    n_states: int
    n_actions: int
    horizon: int
    discount: float
    sense: str  # "cost" or "reward"
    start: Floats
    allowed: Flags
    state_names: tuple[str, ...] | None
    action_names: tuple[str, ...] | None
    action_ids: Integers | None
    dynamics_vary: bool
    payoff_varies: bool
    # For fastil's own use.
    names: Names
    prepared: Prepared

    def __init__(
        self,
        transitions: Any,
        *,
        cost: Any = None,
        reward: Any = None,
        start: Start,
        horizon: int,
        allowed: ArrayLike | None = None,
        stop: ArrayLike | PerStep | None = None,
        final: ArrayLike | None = None,
        discount: float = 1.0,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
        action_ids: ArrayLike | None = None,
    ) -> None:
        horizon = inputs.as_count(horizon, "horizon")
        payoff = Payoff.read(cost, reward, horizon)
        matrices = _read_matrices(transitions, horizon)
        n_states = matrices[0].shape[1]
        shape = n_states, matrices[0].shape[0] // n_states
        names = read_names(state_names, action_names, action_ids, shape)
        flags = np.ones(shape, bool) if allowed is None else inputs.as_flags(allowed, "allowed")
        inputs.expect_shape(flags, shape, "allowed", "states by actions")
        flags = payoff.narrow(flags, matrices, names)
        stops = steps_of(stop, horizon, "stop")

        def check(where: str, matrix: Any, stop: Any) -> Dynamics:
            # Checking rescales in place, and several stops may share one matrix.
            return check_dynamics(
                where, matrix.copy() if len(stops) > 1 else matrix, stop, flags, names
            )

        dynamics = map_steps(check, matrices, stops)
        sign = SIGNS[payoff.sense]
        prepared = Prepared(
            dynamics,
            Allowed(flags),
            payoff.costs(flags, _matrices(dynamics), names),
            _read_final(final, n_states, sign),
            _read_start(start, n_states, names),
            sign,
            series_of([step.transitions for step in dynamics]),
        )
        self._fill(prepared, names, horizon, discount)

    def _fill(self, prepared: Prepared, names: Names, horizon: int, discount: float) -> None:
        n_states, n_actions = prepared.allowed.flags.shape
        sense = "cost" if prepared.sign > 0 else "reward"
        largest = max(float(prepared.costs.max()), -float(prepared.costs.min()))
        if largest * horizon + float(np.abs(prepared.final).max()) > inputs.LARGEST_TOTAL:
            raise ValueError(
                f"{sense}: with final, {horizon} steps could add up to more than "
                f"{inputs.LARGEST_TOTAL:g}, which risks overflow. Use smaller units; to forbid an "
                "action, use allowed= or infinity."
            )
        self.__dict__.update(
            n_states=n_states,
            n_actions=n_actions,
            horizon=horizon,
            discount=inputs.as_number(discount, "discount"),
            sense=sense,
            start=read_only(prepared.start[:n_states]),
            allowed=read_only(prepared.allowed.flags),
            state_names=names.states,
            action_names=names.actions,
            action_ids=names.action_ids,
            dynamics_vary=len(prepared.dynamics) > 1,
            payoff_varies=len(prepared.costs) > 1,
            names=names,
            prepared=prepared,
        )

    @classmethod
    def from_transitions(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike | None = None,
        *,
        cost: ArrayLike | None = None,
        reward: ArrayLike | None = None,
        done: ArrayLike | None = None,
        start: Start,
        horizon: int,
        n_states: int | None = None,
        n_actions: int | None = None,
        compact: bool = False,
        final: ArrayLike | None = None,
        discount: float = 1.0,
        state_names: Sequence[str] | None = None,
        action_names: Sequence[str] | None = None,
    ) -> Self:
        """A model from equal-length columns, one row for each transition.

        Repeated rows add up, and pairs never listed are forbidden. A row that is `done` ends the
        episode. A state with no rows allows only action 0, which ends the episode at no cost.
        `compact` numbers the actions within each state; `action_ids` maps them back.
        """
        rows = listings.Rows.read(state, action, next_state, probability, done)
        sizes = listings.size_of(n_states, state_names), listings.size_of(n_actions, action_names)
        return cls(
            **listings.from_rows(rows, cost, reward, sizes, compact),
            start=start,
            horizon=horizon,
            final=final,
            discount=discount,
            state_names=state_names,
            action_names=action_names,
        )

    @classmethod
    def from_action_matrices(
        cls, matrices: Any, *, cost: Any = None, reward: Any = None, **others: Any
    ) -> Self:
        """A model from one `(S, S)` matrix for each action, dense or sparse.

        The cost or reward is `(S,)`, `(S, A)`, or one `(S, S)` matrix for each action. The other
        arguments are `MDP`'s.
        """
        return cls(**listings.from_matrices(matrices, cost, reward), **others)

    def replace(
        self,
        *,
        horizon: int | None = None,
        start: Start | None = None,
        cost: Any = None,
        reward: Any = None,
        final: ArrayLike | None = None,
        discount: float | None = None,
    ) -> Self:
        """A model that shares these dynamics. An action that is forbidden stays forbidden."""
        horizon = self.horizon if horizon is None else inputs.as_count(horizon, "horizon")
        keeps_payoff = cost is None and reward is None
        if horizon != self.horizon and (
            self.dynamics_vary or (self.payoff_varies and keeps_payoff)
        ):
            raise ValueError(
                f"horizon is {horizon}, but the model has PerStep values for {self.horizon} steps. "
                "Make a new MDP with a value for each step."
            )
        prepared = self.prepared
        if not keeps_payoff:
            payoff, matrices = Payoff.read(cost, reward, horizon), _matrices(prepared.dynamics)
            if payoff.sense != self.sense and final is None and prepared.has_final:
                raise ValueError(
                    f"final: the model's is a {self.sense}. With {payoff.sense}=, give final= too."
                )
            flags = payoff.narrow(prepared.allowed.flags, matrices, self.names)
            if not np.array_equal(flags, self.allowed):
                prepared = dataclasses.replace(prepared, allowed=Allowed(flags))
            costs = payoff.costs(flags, matrices, self.names)
            prepared = dataclasses.replace(prepared, costs=costs, sign=SIGNS[payoff.sense])
        if final is not None:
            prepared = dataclasses.replace(
                prepared, final=_read_final(final, self.n_states, prepared.sign)
            )
        if start is not None:
            prepared = dataclasses.replace(
                prepared, start=_read_start(start, self.n_states, self.names)
            )
        return self._of(
            prepared, self.names, horizon, self.discount if discount is None else discount
        )

    @classmethod
    def _of(cls, prepared: Prepared, names: Names, horizon: int, discount: float) -> Self:
        result = object.__new__(cls)
        result._fill(prepared, names, horizon, discount)
        return result

    def _on(self, subset: subsets.Subset | None) -> tuple["MDP", Indices] | None:
        if subset is None:
            return None
        return MDP._of(subset[0], Names(None, None, None), self.horizon, self.discount), subset[1]

    @lazy
    def reachable(self) -> tuple["MDP", Indices] | None:
        """For fastil's own use: see `subsets`."""
        return self._on(subsets.reachable(self.prepared, self.horizon))

    @lazy
    def renumbered(self) -> tuple["MDP", Indices] | None:
        """For fastil's own use: see `subsets`."""
        return self._on(subsets.renumbered(self.prepared, self.horizon))

    def as_step(self, step: Any) -> int:
        """`step`, checked to be one of this model's."""
        return inputs.as_count(step, "step", 0, self.horizon - 1)

    def transitions_at(self, step: int = 0) -> Any:
        """A copy of the `(S*A, S)` SciPy matrix. Forbidden actions have empty rows."""
        matrix = self.prepared.dynamics_at(self.as_step(step)).transitions.matrix.copy()
        if not self.prepared.allowed.is_everything:
            matrix.data *= np.repeat(self.allowed.ravel(), np.diff(matrix.indptr))
            matrix.eliminate_zeros()
        return matrix

    def stop_at(self, step: int = 0) -> Floats:
        """The `(S, A)` chance that the episode ends; 0 where forbidden."""
        stop = self.prepared.dynamics_at(self.as_step(step)).stop
        return np.zeros(self.allowed.shape) if stop is None else stop * self.allowed

    def payoff_at(self, step: int = 0) -> Floats:
        """The `(S, A)` expected cost or reward; 0 where forbidden."""
        costs = self.prepared.costs_at(self.as_step(step))[:, : self.n_states]
        return np.ascontiguousarray(self.prepared.sign * costs.T + 0.0)

    @lazy
    def final(self) -> Floats:
        return read_only(self.prepared.sign * self.prepared.final[: self.n_states] + 0.0)

    def _successor_counts(self) -> Iterator[Integers]:
        """`(S, A)` counts for each distinct matrix. `replace` can forbid a row that it shares."""
        for matrix in {id(m): m for m in _matrices(self.prepared.dynamics)}.values():
            yield np.diff(matrix.indptr).reshape(self.allowed.shape) * self.allowed

    @lazy
    def n_transitions(self) -> int:
        """The number of nonzero transition probabilities, at the step with the most."""
        return max(int(counts.sum()) for counts in self._successor_counts())

    @lazy
    def end_states(self) -> Integers:
        """The states in which every allowed action ends the episode, at no cost."""
        goes_on = np.asarray(self.prepared.costs[:, :, : self.n_states].any(axis=0)).T
        for counts in self._successor_counts():
            goes_on |= counts > 0
        return read_only(np.flatnonzero(~goes_on.any(axis=1)))

    def describe_state(self, state: int) -> str:
        return self.names.state(inputs.as_count(state, "state", 0, self.n_states - 1))

    def describe_action(self, state: int, action: int) -> str:
        return self.names.action(
            inputs.as_count(state, "state", 0, self.n_states - 1),
            inputs.as_count(action, "action", 0, self.n_actions - 1),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Rebuilding leaves the layouts behind, and copies arrays that arrive memory-mapped.
        dynamics = self.prepared.dynamics
        payoff = [self.payoff_at(step) for step in range(len(self.prepared.costs))]
        kept = ["start", "horizon", "allowed", "final", "discount"]
        kept += ["state_names", "action_names", "action_ids"]
        arguments = {name: getattr(self, name) for name in kept}
        arguments |= {self.sense: gathered(payoff), "stop": gathered([d.stop for d in dynamics])}
        return functools.partial(type(self), **arguments), (gathered(_matrices(dynamics)),)

    def __repr__(self) -> str:
        parts = [
            counted(self.n_states, "state"),
            counted(self.n_actions, "action"),
            f"horizon {self.horizon:,}",
            counted(self.n_transitions, "transition"),
            f"{self.sense}s",
        ]
        if self.discount != 1:
            parts.append(f"discount {self.discount:g}")
        if self.dynamics_vary or self.payoff_varies:
            parts.append("time-varying")
        if len(ends := self.end_states):
            shown = [repr(self.state_names[s]) if self.state_names else str(s) for s in ends[:8]]
            more = f" and {len(ends) - 8:,} more" if len(ends) > 8 else ""
            parts.append(f"end states: {', '.join(shown)}{more}")
        return f"MDP({', '.join(parts)})"
