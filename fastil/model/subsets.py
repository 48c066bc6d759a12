"""A prepared model's copy on fewer states, or on the same states in a better order."""

from weakref import WeakKeyDictionary

import numpy as np

from fastil.kernels.buffers import Indices
from fastil.kernels.reordering import take_states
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
# A copy has every action, and a pass may read just one. Beyond this many, it needs as many steps
# for each.
REACHED_ACTIONS = 8
# Finding an order takes as long as hundreds of steps, which a few calls should repay.
RENUMBERED_STEPS = 40

Subset = tuple[Prepared, Indices]
# Models that differ only in their horizon or discount share one.
_RENUMBERED: WeakKeyDictionary[Prepared, Subset] = WeakKeyDictionary()


def _copy(prepared: Prepared, kept: Transitions, states: Indices) -> Subset:
    stop = prepared.dynamics[0].stop
    dynamics = Dynamics(kept, None if stop is None else stop.take(states, axis=0))
    arrays = prepared.costs, prepared.final, prepared.start
    costs, final, start = (take_states(row, states, prepared.allowed.n_states) for row in arrays)
    allowed = Allowed(prepared.allowed.flags.take(states, axis=0))
    return Prepared((dynamics,), allowed, costs, final, start, prepared.sign), states


def reachable(prepared: Prepared, horizon: int) -> Subset | None:
    """The states that some policy can reach, if they are few.

    Rows at their edge lose some of their transitions, but no episode takes those in time.
    """
    transitions = prepared.dynamics[0].transitions
    n_states, work = transitions.n_states, horizon * len(transitions.successors)
    if len(prepared.dynamics) > 1 or n_states < REACHED_STATES or work < REACHED_WORK:
        return None
    limit = int(min(REACHED_SHARE + horizon / 1000, LONG_REACHED_SHARE) * n_states)
    most_actions = max(REACHED_ACTIONS, horizon / REACHED_ACTIONS)
    if prepared.allowed.n_pairs > most_actions * n_states:
        return None
    if prepared.n_starts >= limit:
        return None
    found = transitions.within_reach(np.flatnonzero(prepared.start), horizon, limit)
    return found and _copy(prepared, *found)


def renumbered(prepared: Prepared, horizon: int) -> Subset | None:
    """The states with neighbours close together, if they are scrambled and nothing varies."""
    transitions = prepared.dynamics[0].transitions
    if len(prepared.dynamics) > 1 or len(prepared.costs) > 1 or horizon < RENUMBERED_STEPS:
        return None
    if transitions.renumbered and prepared not in _RENUMBERED:
        _RENUMBERED[prepared] = _copy(prepared, *transitions.renumbered)
    return _RENUMBERED.get(prepared)
