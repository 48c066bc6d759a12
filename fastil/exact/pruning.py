"""Leaving out of backward induction the actions that can never again be the best.

If nothing varies with the step, the backward bound of `settling` holds. In n more steps, no action
can then gain more than (h − l) Σ_{j<n} γ^j on another. Where the model mixes, or is discounted,
that soon rules out most actions.
"""

from collections.abc import Iterator

import numpy as np

from fastil.exact.descent import Descent
from fastil.exact.settling import PLANNING_TOLERANCE, Drift, can_end, discounted_count
from fastil.kernels.buffers import WIDTH, Floats
from fastil.kernels.forms import backup_work
from fastil.kernels.rule import TIE
from fastil.kernels.shortlists import Shortlist, rank_actions, shortlist
from fastil.kernels.thinning import ARRANGING_WORK, thin_work
from fastil.model import rules
from fastil.model.mdp import MDP

# The fewest steps in a stage.
STAGE_STEPS = 24
# Ending one, to look at the actions, costs about this much work, even on a small model.
STAGE_WORK = 100_000
# More than a step's rounding, relative to the largest value.
_ROUNDING = 1e-13
# Actions are ranked again once the slack is this many times less.
_NARROWING = 8


def slack_of(mdp: MDP, drift: Drift, left: int) -> float:
    """An action that is further than this behind the best will not even tie with it again."""
    low, high = drift.lowest_change, drift.highest_change
    if can_end(mdp):
        low, high = min(low, 0.0), max(high, 0.0)
    steps = 1 + float(discounted_count(mdp.discount, left - 1))
    largest = max(drift.highest_value, -drift.lowest_value) + steps * max(high, -low)
    return steps * (high - low) + (4 * TIE + steps * _ROUNDING) * largest


def _work(entries: int, groups: int) -> int:
    """At a guess, a shortlist's. A group takes time even if it is nearly empty."""
    return thin_work(entries, 4 * WIDTH * groups)


def pruning_pays(work: int, pruned_work: int, entries: int, steps: int) -> bool:
    cost = 8 * ARRANGING_WORK * entries + 8 * STAGE_WORK
    return 1.5 * pruned_work < work and (work - pruned_work) * steps > cost


def is_worth_ranking(slack: float, ranked_at: float, drift: Drift) -> bool:
    """A slack as wide as the values' own range rules out little."""
    return slack < min(ranked_at / _NARROWING, drift.highest_value - drift.lowest_value)


def stages(descent: Descent) -> Iterator[tuple[int, Floats, Shortlist | None]]:
    """How many steps to take next, at what costs, and on what shortlist. The caller takes them."""
    mdp, prepared = descent.mdp, descent.mdp.prepared
    transitions, costs, listed = prepared.dynamics[0].transitions, prepared.barred_costs, None
    if mdp.horizon > 2 * STAGE_STEPS and not (mdp.dynamics_vary or mdp.payoff_varies):
        fewest = prepared.entries_per_policy
        work, least = backup_work(transitions.backups), _work(fewest, transitions.slices)
        ranked_at = np.inf
        while True:
            steps = max(STAGE_STEPS, 8 * STAGE_WORK // work, (mdp.horizon - descent.step) // 2)
            if not pruning_pays(work, least, fewest, descent.step - steps):
                break
            yield steps, costs, listed
            drift = descent.drift(descent.step, PLANNING_TOLERANCE)
            if not drift.excess:
                break
            values, slack = descent.vector[: mdp.n_states], slack_of(mdp, drift, descent.step)
            if not is_worth_ranking(slack, ranked_at, drift):
                continue
            ranked_at, every_cost = slack, prepared.barred_costs[0]
            ranking = rank_actions(transitions, every_cost, mdp.discount, values, slack)
            entries = int(ranking.entries.sum())
            pruned = _work(entries, int(ranking.depths.sum()))
            if pruning_pays(work, pruned, entries, descent.step):
                kind, work = rules.action_type(mdp.n_actions), pruned
                costs, listed = shortlist(transitions, ranking, kind)
    yield descent.step, costs, listed
