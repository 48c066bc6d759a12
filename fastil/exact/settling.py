"""Skipping the steps that are left, once a bound shows what they would give.

Both bounds need the same step over and over. Backward: if the last one changed every value by
between l and h, the j-th from here changes it by between γ^j l and γ^j h. (An episode that has
ended counts as a state whose value changes by 0.) Forward: if the last m steps changed no state's
mass by more than a share ε of it, then no later m steps do.

A pass has settled when its bound is within the `tolerance` of every number still to come.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastil.kernels.buffers import Floats
from fastil.kernels.drift import measure_drift, relative_change
from fastil.kernels.rule import TIE
from fastil.model.mdp import MDP

TOLERANCE = 1e-14
# In planning, an error as wide as a tie could hide a better action.
PLANNING_TOLERANCE = TIE / 10
# Several times what rounding can hide of a step's change, for each step that has been added up.
_ROUNDING = 2e-15
# The fewest steps before the first look at a vector.
FIRST_LOOK = 24
# A look costs this much work, and some for each state.
LOOK_WORK = 70_000
_LOOK_WORK_PER_STATE = 16
# A look that is not expected to end the pass must be this many times cheaper than the pass.
PATIENCE = 12
# Over more steps than this, one step's rounding alone would add up to more than the tolerance.
_WINDOWED_STEPS = 100


def tolerance(steps: float) -> float:
    """The relative error that skipping `steps` steps may add. It grows as rounding does."""
    return TOLERANCE * math.sqrt(steps)


def discounted_count(discount: float, steps: Any) -> Any:
    """Σ γ^j for j from 1 to `steps`, which may be an array."""
    if discount in (0, 1):
        return discount * steps
    return np.expm1(steps * math.log(discount)) * discount / (discount - 1)


class Drift(NamedTuple):
    """What the last backward step did."""

    rate: float  # The best guess at the change that all values share.
    excess: float  # The bound on that guess's error, in tolerances; 0 once within one.
    lowest_change: float
    highest_change: float
    lowest_value: float
    highest_value: float


def drift_of(mdp: MDP, values: Floats, previous: Floats, left: int, cap: float) -> Drift:
    """With a tolerance of at most `cap`."""
    out, count = np.empty(len(Drift._fields)), mdp.n_states
    ahead, allowed = bound_for(mdp, left)
    measure_drift(values[:count], previous[:count], can_end(mdp), ahead, min(allowed, cap), out)
    return Drift(*out.tolist())


def bound_for(mdp: MDP, left: int) -> tuple[float, float]:
    """Σ γ^j over the backward steps that are left, and the tolerance for skipping them."""
    ahead = float(discounted_count(mdp.discount, left))
    # However far the start is, wait for the digits that a few more steps would bring.
    return ahead, min(tolerance(1 + ahead), _ROUNDING * (mdp.horizon - left))


def can_end(mdp: MDP) -> bool:
    return mdp.prepared.dynamics[0].stop is not None


def first_look(mdp: MDP, discount: float) -> int:
    """Few passes settle before the ends of the model have met, or the discount has worn off."""
    transitions = mdp.prepared.dynamics[0].transitions
    steps = transitions.slices // (transitions.slice_reach or transitions.slices)
    if 0 < discount < 1:
        steps = min(steps, math.ceil(math.log(TOLERANCE) / math.log(discount)))
    return max(FIRST_LOOK, steps)


class Watch:
    """Has `steps` equal steps taken by `take`, until they settle. `left` counts the rest."""

    def __init__(self, mdp: MDP, take: Callable[[int], None], steps: int, work: int) -> None:
        self._mdp, self._take, self.left = mdp, take, steps
        self._steps_per_look = (LOOK_WORK + _LOOK_WORK_PER_STATE * mdp.n_states) / work

    def take(self, steps: int) -> None:
        if steps:
            self._take(steps)
            self.left -= steps

    def run(self, excess: Callable[[], float], discount: float, taken: int = 0) -> None:
        """Look when the `excess` is expected to fall to 1, or else ever more seldom.

        `taken` such steps went before.
        """
        total, patience = taken + self.left, math.ceil(PATIENCE * self._steps_per_look)
        gap = max(0, first_look(self._mdp, discount) - taken) if self.left > patience else self.left
        worthwhile, seen_at, seen = patience, 0, -math.log(TOLERANCE)
        while self.left - gap > worthwhile:
            self.take(gap)
            if (now := excess()) <= 1:
                return
            taken, distance = total - self.left, math.log(now)
            speed = (seen - distance) / (taken - seen_at)
            if distance < 3 * taken * speed:
                gap = max(taken // 16, math.ceil(distance / speed + self._steps_per_look))
                worthwhile = 1 + int(2 * self._steps_per_look)
            else:
                gap = worthwhile = max(3 * taken, patience)
            if distance < math.inf:
                seen_at, seen = taken, distance
        self.take(self.left)

    def mass_excess(self, masses: Callable[[], tuple[Floats, Floats]]) -> float:
        """The forward bound, in tolerances. `masses` gives the latest two. This may take steps."""
        change = relative_change(*masses())
        if self.left <= _WINDOWED_STEPS or not change:
            return self.left * change / tolerance(self.left)
        window = math.isqrt(self.left)
        within = window * change / tolerance(self.left - window)
        if within > 0.5:
            return 2 * within
        earlier = masses()[0].copy()
        self.take(window)
        across = relative_change(masses()[0], earlier)
        return within + self.left // window * across / tolerance(self.left)
