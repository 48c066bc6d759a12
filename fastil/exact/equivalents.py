"""Simpler policies that take actions as often as a given one does."""

import numpy as np

from fastil.exact import sums
from fastil.exact.courses import Course
from fastil.exact.distributions import occupancy
from fastil.kernels.buffers import empty, pad
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture, members_of
from fastil.model.policy import Policy, of_tables
from fastil.support.memory import ensure_room


def markov_equivalent(mdp: MDP, mixture: EpisodeMixture | Policy) -> Policy:
    """The policy with `mixture`'s state-action distribution at every step, and so its value."""
    members = members_of(mdp, mixture, "mixture")
    if isinstance(mixture, Policy):
        return mixture
    shape = mdp.horizon, *mdp.prepared.costs.shape[1:]
    ensure_room(shape, "markov_equivalent", "evaluate and occupancy take the mixture as it is.")
    counts = empty(*shape)
    for number, (weight, rule) in enumerate(members):
        for first, rows in Course(mdp, rule).blocks():
            scale, tables = np.full(len(rows), weight), counts[first : first + len(rows)]
            sums.add_actions(first, rows, scale, rule, tables, is_new=not number)
    return of_tables(mdp, sums.proportions(mdp, counts), is_stationary=False)


def stationary(mdp: MDP, policy: Policy | EpisodeMixture) -> Policy:
    """The stationary policy proportional to `policy`'s occupancy; uniform where that is 0."""
    return of_tables(mdp, sums.proportions(mdp, pad(occupancy(mdp, policy).T[None])))
