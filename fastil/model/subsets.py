"""A prepared model's copy on fewer states, or on the same states in a better order."""

import numpy as np

from fastil.kernels.buffers import Indices
from fastil.kernels.neighbourhoods import reached
from fastil.kernels.selecting import take_states
from fastil.kernels.transitions import Transitions
from fastil.model.dynamics import Dynamics
from fastil.model.prepared import Allowed, Prepared

# Leaving out the states that cannot be reached pays while less than this share of them stays. A
# long horizon repays a larger copy.
REACHED_SHARE = 1 / 8
LONG_REACHED_SHARE = 1 / 3
# With fewer states, or multiply-adds in a pass, no copy is repaid.
REACHED_STATES = 4_000
REACHED_WORK = 20_000_000
# Renumbering a policy and its results takes as long as several steps.
RENUMBERED_STEPS = 10


def _copy(prepared: Prepared, kept: Transitions, states: Indices) -> tuple[Prepared, Indices]:
    transitions, stop = prepared.dynamics[0]
    if stop is not None:
        stop = stop.take(states, axis=0)
    elif len(kept.successors) < transitions.entries_of(states):
        # No episode takes these rows in time, but a bound must not count on their summing to 1.
        stop = np.zeros((len(states), kept.n_actions))
    arrays = prepared.costs, prepared.final, prepared.start
    costs, final, start = (take_states(array, states) for array in arrays)
    allowed = Allowed(prepared.allowed.flags.take(states, axis=0))
    return Prepared((Dynamics(kept, stop),), allowed, costs, final, start, prepared.sign), states


def reachable(prepared: Prepared, horizon: int) -> tuple[Prepared, Indices] | None:
    """The states that some policy can reach, if they are few."""
    transitions = prepared.dynamics[0].transitions
    n_states, work = transitions.n_states, horizon * len(transitions.successors)
    limit = int(min(REACHED_SHARE + horizon / 1000, LONG_REACHED_SHARE) * n_states)
    if len(prepared.dynamics) > 1 or n_states < REACHED_STATES or work < REACHED_WORK:
        return None
    if np.count_nonzero(prepared.start) >= limit:
        return None
    states = reached(transitions.graph, np.flatnonzero(prepared.start), horizon, limit)
    return None if states is None else _copy(prepared, transitions.among(states), states)


def renumbered(prepared: Prepared, horizon: int) -> tuple[Prepared, Indices] | None:
    """The states with neighbours close together, if they are scrambled and nothing varies."""
    transitions = prepared.dynamics[0].transitions
    if len(prepared.dynamics) + len(prepared.costs) > 2 or horizon < RENUMBERED_STEPS:
        return None
    return transitions.renumbered and _copy(prepared, *transitions.renumbered)
