"""Where a policy goes. No distribution is discounted; each sums to the chance of still running."""

from collections.abc import Callable
from functools import partial

from numpy.typing import ArrayLike

from fastil.exact import brief, stand_ins, sums
from fastil.exact.chains import jumps_of
from fastil.exact.courses import Course
from fastil.exact.walk import Walk
from fastil.kernels.buffers import Floats, pad
from fastil.kernels.checks import TOLERANCE
from fastil.kernels.rule import Rule
from fastil.model import inputs
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture, members_of
from fastil.model.policy import Policy, rule_of
from fastil.support.memory import ensure_room


def mean_over_members(
    mdp: MDP,
    policy: Policy | EpisodeMixture,
    answer: Callable[[Rule], Floats],
    name: str = "policy",
) -> Floats:
    """A policy's `answer`, or the weighted mean of the answers of an episode mixture's members."""
    (weight, rule), *others = members_of(mdp, policy, name)
    mean = answer(rule)
    if weight != 1:
        mean *= weight
    for weight, rule in others:
        part = answer(rule)
        part *= weight
        mean += part
        del part
    return mean


def distributions_of(mdp: MDP, rule: Rule) -> Floats:
    can_jump = jumps_of(mdp, rule, forward=True)
    found = None if can_jump else brief.visits(mdp, rule, mdp.n_states)
    return found.distributions if found else Course(mdp, rule).distributions(mdp.n_states)


def _totals_of(mdp: MDP, rule: Rule) -> Floats:
    found = brief.visits(mdp, rule, mdp.n_states)
    return found.distributions.sum(axis=0) if found else Course(mdp, rule).totals()


def state_distributions(mdp: MDP, policy: Policy | EpisodeMixture) -> Floats:
    """The `(T, S)` chance of being in each state at each step. Row 0 is the start."""
    copies = min(2, len(members_of(mdp, policy)))
    advice = "average_distribution, occupancy and advance do not store every step."
    ensure_room((mdp.horizon, mdp.n_states), "state_distributions", advice, 8 * copies)
    return mean_over_members(mdp, policy, partial(distributions_of, mdp))


def average_distribution(mdp: MDP, policy: Policy | EpisodeMixture) -> Floats:
    """The `(S,)` mean of `state_distributions` over the steps, without storing them."""
    total = mean_over_members(mdp, policy, partial(_totals_of, mdp))
    return total[: mdp.n_states] / mdp.horizon


def _occupancy_of(mdp: MDP, rule: Rule) -> Floats:
    if stand_in := stand_ins.for_the_start(mdp, rule):
        table = _occupancy_of(stand_in.mdp, stand_in.copy(rule))
        return stand_in.restored(table, len(mdp.prepared.start))
    found = brief.visits(mdp, rule)
    return found.counts if found else Course(mdp, rule).tally(rule)


def occupancy(mdp: MDP, policy: Policy | EpisodeMixture) -> Floats:
    """The `(S, A)` expected number of times that each action is taken in each state."""
    return mean_over_members(mdp, policy, partial(_occupancy_of, mdp))[:, : mdp.n_states].T.copy()


def advance(mdp: MDP, distribution: ArrayLike, policy: Policy, step: int) -> Floats:
    """The `(S,)` distribution after `policy` takes step `step` from `distribution`."""
    rule = rule_of(mdp, policy)
    mass = inputs.as_amounts(distribution, mdp.n_states, "distribution", "state")
    if (total := mass.sum()) > 1 + TOLERANCE:
        raise ValueError(f"distribution: sums to {total:.10g}, more than 1. Divide it by its sum.")
    walk = Walk(mdp, pad(mass), mdp.as_step(step))
    walk.follow(rule, 1)
    return walk.vector[: mdp.n_states].copy()


def _errors_of(mdp: MDP, *given: Rule) -> Floats:
    if stand_in := stand_ins.for_the_start(mdp, *given):
        return _errors_of(stand_in.mdp, *stand_in.copies(*given))
    ours, theirs, under = given
    return sums.errors(mdp, Course(mdp, under).blocks(), ours, theirs)


def imitation_loss(
    mdp: MDP, policy: Policy, expert: Policy, under: Policy | EpisodeMixture | None = None
) -> Floats:
    """The `(T,)` errors ε_t = Σ_s d_t(s) ½ Σ_a |π_t − π*_t|, with the d_t of `under`.

    `under` is the expert by default.
    """
    ours, theirs = rule_of(mdp, policy), rule_of(mdp, expert, "expert")
    ensure_room((mdp.horizon,), "imitation_loss", "Use a shorter horizon.", item_size=16)
    answer = partial(_errors_of, mdp, ours, theirs)
    return mean_over_members(mdp, expert if under is None else under, answer, "under")
