"""Behaviour cloning: learning from recorded episodes."""

from collections.abc import Iterator

import numpy as np

from fastil.imitation.evidence import count_pairs
from fastil.imitation.examples import Examples
from fastil.imitation.learners import Learner, expect_learner, fit_policy
from fastil.kernels.buffers import Floats, empty
from fastil.kernels.pages import paged
from fastil.model import inputs
from fastil.model.demonstrations import Demonstrations
from fastil.model.mdp import MDP
from fastil.model.policy import Policy, of_tables
from fastil.support.memory import ensure_room


def step_tables(mdp: MDP) -> Floats:
    """Room for a policy that is fitted once for each step."""
    shape = mdp.horizon, *mdp.prepared.costs.shape[1:]
    ensure_room(
        shape, "A policy with a fit for each step", "smile and dagger learn stationary ones."
    )
    return paged(empty(*shape))


def examples_by_step(mdp: MDP, shown: Demonstrations) -> Iterator[tuple[int, Examples]]:
    """For each step, the number of recorded actions and their examples."""
    order = np.argsort(shown.step, kind="stable")
    for rows in np.split(order, np.searchsorted(shown.step[order], np.arange(1, mdp.horizon))):
        labels = count_pairs(mdp, shown.state[rows], shown.action[rows], shown.n_episodes)
        yield len(rows), Examples.trusted(labels, mdp.prepared.allowed)


def clone(
    mdp: MDP, demonstrations: Demonstrations, learner: Learner, per_step: bool = False
) -> Policy:
    """The policy learned from recorded episodes: one fit in all, or one for each step."""
    shown = inputs.expect(demonstrations, Demonstrations, "demonstrations")
    shown.check(mdp)
    expect_learner(learner)
    if not per_step:
        labels = count_pairs(mdp, shown.state, shown.action, shown.n_episodes * mdp.horizon)
        return fit_policy(learner, Examples.trusted(labels, mdp.prepared.allowed))
    tables = step_tables(mdp)
    for table, (_, examples) in zip(tables, examples_by_step(mdp, shown), strict=True):
        fit_policy(learner, examples, table[None])
    return of_tables(mdp, tables, is_stationary=False)
