"""Whether a pass forward should begin by visiting only the states that have mass.

Under a deterministic policy on nearly deterministic dynamics, those hardly grow in number. They
often dwindle, as paths merge or end.
"""

from fastil.exact import chains
from fastil.kernels.doubling import doubling_work
from fastil.kernels.frontier import Budget, idle_visits
from fastil.kernels.rule import Rule
from fastil.kernels.thinning import thin_costs
from fastil.model import rules
from fastil.model.mdp import MDP

# The most entries in the mean row, and the fewest states and steps.
FRONTIER_ENTRIES = 1.1
FRONTIER_STATES = 256
FRONTIER_STEPS = 16
VISIT_WORK = 50
# The first step may be in vain, so it must cost less than this share of the other route.
FIRST_SHARE = 0.07
# A chain may settle, so count on no more of its steps than this.
_UNSETTLED_STEPS = 200


def frontier_budget(mdp: MDP, rule: Rule, lists_steps: bool) -> Budget | None:
    if mdp.n_states < FRONTIER_STATES or mdp.horizon < FRONTIER_STEPS or not rules.is_chosen(rule):
        return None
    entries, transitions = mdp.prepared.entries_per_policy, mdp.prepared.dynamics[0].transitions
    if mdp.dynamics_vary or entries > FRONTIER_ENTRIES * mdp.n_states:
        return None
    work, cost = thin_costs(transitions, entries, forward=True)
    in_all = cost + work * min(mdp.horizon, _UNSETTLED_STEPS)
    n_starts = mdp.prepared.n_starts
    if VISIT_WORK * n_starts > FIRST_SHARE * in_all:
        return None
    if not lists_steps and chains.doubling_pays(mdp, rule, mdp.horizon, forward=True):
        in_all = min(in_all, doubling_work(mdp.n_states, mdp.horizon))
        # Doubling is sure to serve a constant rule, so even lone states must be much quicker.
        most = (2 * n_starts + idle_visits(transitions.slices)) * mdp.horizon
        if rules.is_constant(rule) and 2 * VISIT_WORK * most > in_all:
            return None
    return Budget(in_all // VISIT_WORK, work // VISIT_WORK)
