"""A model as the kernels read it."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fastil.kernels.buffers import NO_ROWS, Flags, Floats, Support, pad
from fastil.kernels.series import Series
from fastil.kernels.transitions import Transitions
from fastil.model.dynamics import Dynamics
from fastil.support.lazy import lazy


class Allowed:
    """The actions that each state allows. Models that share it accept the same policies."""

    def __init__(self, flags: Flags) -> None:
        self.flags = flags
        self.n_states, self.n_actions = flags.shape
        self.n_pairs = int(np.count_nonzero(flags))
        self.is_everything = self.n_pairs == flags.size

    @lazy
    def forbidden(self) -> Floats:
        """A table that is 1 where forbidden."""
        return pad(~self.flags.T)

    @lazy
    def forbidden_bits(self) -> Support:
        return np.packbits(self.forbidden > 0, axis=1, bitorder="little").view(np.uint16)

    @lazy
    def forbidden_if_any(self) -> Floats:
        return NO_ROWS if self.is_everything else self.forbidden

    @lazy
    def counts(self) -> Floats:
        """How many actions each state allows."""
        counts: Floats = self.n_actions - self.forbidden.sum(axis=0)[: self.n_states]
        return counts

    @lazy
    def uniform(self) -> Floats:
        """The table of the policy that is uniform over the allowed actions."""
        return pad(self.flags.T / self.counts)


@dataclass(frozen=True, eq=False)
class Prepared:
    """Padded arrays, in costs: `sign` turns a cost into the user's units."""

    dynamics: tuple[Dynamics, ...]  # One for each step, or one for all.
    allowed: Allowed
    costs: Floats  # (1 or T, A, padded S), 0 where forbidden
    final: Floats
    start: Floats
    sign: float
    series: Series | None = None  # If the dynamics change often.

    @lazy
    def barred_costs(self) -> Floats:
        """`costs`, infinite where forbidden."""
        if self.allowed.is_everything:
            return self.costs
        return pad(np.where(self.allowed.forbidden, np.inf, self.costs))

    @lazy
    def has_final(self) -> bool:
        return bool(self.final.any())

    @lazy
    def n_starts(self) -> int:
        return int(np.count_nonzero(self.start))

    @lazy
    def items(self) -> int:
        """The most entries and padded pairs that a step has."""
        return max(step.transitions.items for step in self.dynamics)

    @lazy
    def entries_per_policy(self) -> int:
        """About how many of the first step's entries a deterministic policy uses."""
        entries = len(self.dynamics[0].transitions.successors)
        return int(entries * self.allowed.n_states // self.allowed.n_pairs)

    def dynamics_at(self, step: int) -> Dynamics:
        return self.dynamics[min(step, len(self.dynamics) - 1)]

    def costs_at(self, step: int) -> Floats:
        costs: Floats = self.costs[min(step, len(self.costs) - 1)]
        return costs

    def stretches(self, begin: int, end: int) -> list[tuple[Dynamics, int, int]]:
        """Cut the steps from `begin` to `end` where the dynamics change."""
        dynamics = self.dynamics
        if len(dynamics) == 1:
            return [(dynamics[0], begin, end)]
        cuts = (step for step in range(begin + 1, end) if dynamics[step] is not dynamics[step - 1])
        return [(dynamics[first], first, last) for first, last in pairwise((begin, *cuts, end))]

    def sweeps(self, begin: int, end: int) -> list[tuple[Transitions | Series, int, int]]:
        """As `stretches`, for a kernel that takes every action, and so can take a series."""
        # One step does not repay stacking them all.
        if self.series and end - begin > 1:
            return [(self.series, begin, end)]
        return [(step.transitions, first, last) for step, first, last in self.stretches(begin, end)]
