"""A prepared model's copy on fewer states, or on the same states in a better order."""

import numpy as np

from fastil.kernels.buffers import Indices
from fastil.kernels.neighbourhoods import reached
from fastil.kernels.selecting import take_states
from fastil.model.dynamics import Dynamics
from fastil.model.prepared import Allowed, Prepared

# Leaving out the states that cannot be reached pays if less than this share of them stays,
REACHED_SHARE = 1 / 8
# or up to this share over long horizons, which repay the copy,
LONG_REACHED_SHARE = 1 / 3
# and if a pass over them all would take this many states, and multiply-adds.
REACHED_STATES = 4_000
REACHED_WORK = 20_000_000
# Renumbering a policy and its results takes as long as several steps.
RENUMBERED_STEPS = 10


def _copy(prepared: Prepared, states: Indices, dynamics: Dynamics) -> Prepared:
    arrays = (
        take_states(array, states) for array in (prepared.costs, prepared.final, prepared.start)
    )
    costs, final, start = arrays
    allowed = Allowed(prepared.allowed.flags.take(states, axis=0))
    return Prepared((dynamics,), allowed, costs, final, start, prepared.sign)


def reachable(prepared: Prepared, horizon: int) -> tuple[Prepared, Indices] | None:
    """The states that some policy can reach, if they are few. Episodes end at their edge."""
    transitions = prepared.dynamics[0].transitions
    n_states, work = transitions.n_states, horizon * len(transitions.successors)
    limit = int(min(REACHED_SHARE + horizon / 1000, LONG_REACHED_SHARE) * n_states)
    if len(prepared.dynamics) > 1 or n_states < REACHED_STATES or work < REACHED_WORK:
        return None
    if np.count_nonzero(prepared.start) >= limit:
        return None
    states = reached(transitions.graph, np.flatnonzero(prepared.start), horizon, limit)
    if states is None:
        return None
    kept, stop = transitions.among(states), prepared.dynamics[0].stop
    if stop is not None or len(kept.successors) < transitions.entries_of(states):
        stop = (1 - kept.matrix.sum(axis=1)).clip(0, 1).reshape(len(states), -1)
    return _copy(prepared, states, Dynamics(kept, stop)), states


def renumbered(prepared: Prepared, horizon: int) -> tuple[Prepared, Indices] | None:
    """The states with neighbours close together, if they are scrambled and nothing varies."""
    transitions, stop = prepared.dynamics[0]
    if len(prepared.dynamics) + len(prepared.costs) > 2 or horizon < RENUMBERED_STEPS:
        return None
    if transitions.renumbered is None:
        return None
    ordered, states = transitions.renumbered
    return _copy(
        prepared, states, Dynamics(ordered, None if stop is None else stop[states])
    ), states
