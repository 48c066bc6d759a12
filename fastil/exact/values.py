"""What a policy costs or earns, in the model's own units."""

import math

import numpy as np

from fastil.exact import brief, stand_ins, sums
from fastil.exact.chains import jumps_of
from fastil.exact.descent import Descent
from fastil.exact.distributions import distributions_of
from fastil.kernels.buffers import NO_ROWS, Floats, empty, zeros
from fastil.kernels.jumps import jump_back
from fastil.kernels.pages import paged
from fastil.kernels.rule import Rule
from fastil.kernels.uses import Masses, Tally
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture, members_of
from fastil.model.policy import Policy, rule_of
from fastil.support.memory import ensure_room


def value_of(mdp: MDP, rule: Rule) -> float:
    if stand_in := stand_ins.for_the_start(mdp, rule):
        return value_of(stand_in.mdp, stand_in.copy(rule))
    if brief.is_brief(mdp):
        return brief.back(mdp, rule)
    descent = Descent(mdp)
    descent.follow_to_start(rule)
    return descent.value()


def evaluate(mdp: MDP, policy: Policy | EpisodeMixture) -> float:
    """J, the expected total cost or reward. Working memory does not grow with the horizon."""
    return math.fsum([weight * value_of(mdp, rule) for weight, rule in members_of(mdp, policy)])


def state_values(mdp: MDP, policy: Policy) -> Floats:
    """The `(T+1, S)` values, each discounted from its own step on. Row T is `final`."""
    rule = rule_of(mdp, policy)
    ensure_room((mdp.horizon + 1, mdp.n_states), "state_values", "evaluate stores no values.")
    return _values_of(mdp, rule)


def _values_of(mdp: MDP, rule: Rule) -> Floats:
    if stand_in := stand_ins.for_every_state(mdp, rule):
        return stand_in.restored(_values_of(stand_in.mdp, stand_in.copy(rule)), mdp.n_states)
    values = paged(empty(mdp.horizon + 1, mdp.n_states))
    if picks := jumps_of(mdp, rule, forward=False):
        values[-1] = mdp.final
        jump_back(picks, mdp.discount, mdp.prepared.sign, values)
        return values
    if brief.is_brief(mdp):
        brief.back(mdp, rule, values)
        return values
    descent = Descent(mdp)
    descent.follow_to_start(rule, values[1:])
    descent.write_values(values[0])
    return values


def action_values(mdp: MDP, policy: Policy) -> Floats:
    """The `(T, S, A)` values of an action, then `policy`; the worst infinity where forbidden."""
    rule = rule_of(mdp, policy)
    shape = mdp.horizon, mdp.n_states, mdp.n_actions
    ensure_room(shape, "action_values", "state_values needs less, and evaluate next to none.")
    sign = mdp.prepared.sign
    masses = Masses(NO_ROWS, np.array([sign]))
    return sums.listed_values(Descent(mdp), rule, mdp.horizon, masses, sign * np.inf)


def value_and_gradient(mdp: MDP, policy: Policy) -> tuple[float, Floats]:
    """J and ∂J/∂π: `(S, A)` for a stationary policy, else `(T, S, A)`; 0 where forbidden."""
    rule = rule_of(mdp, policy)
    advice = "evaluate gives the value alone, in next to no memory."
    shape = policy.horizon or 1, mdp.n_states, mdp.n_actions
    ensure_room(shape, "value_and_gradient", advice)
    ensure_room((mdp.horizon, mdp.n_states), "value_and_gradient", advice)
    return _gradient_of(mdp, rule, policy.is_stationary)


def _gradient_of(mdp: MDP, rule: Rule, is_stationary: bool) -> tuple[float, Floats]:
    stand_in = stand_ins.for_the_start(mdp, rule)
    # Putting a table for each step back in order costs more than renumbering saves.
    if stand_in and (is_stationary or stand_in.mdp.n_states < mdp.n_states):
        value, found = _gradient_of(stand_in.mdp, stand_in.copy(rule), is_stationary)
        gradient = np.zeros((*found.shape[:-2], *mdp.allowed.shape))
        gradient[..., stand_in.states, :] = found
        return value, gradient
    descent = Descent(mdp)
    rows = distributions_of(mdp, rule)
    masses = Masses(rows, mdp.prepared.sign * sums.discounts(mdp))
    if is_stationary:
        use = Tally(masses, zeros(mdp.n_actions, len(descent.vector)))
        descent.examine(rule, use)
        gradient = np.where(mdp.allowed, use.out[:, : mdp.n_states].T, 0.0)
    else:
        gradient = sums.listed_values(descent, rule, mdp.horizon, masses, 0.0)
    return descent.value(), np.ascontiguousarray(gradient)
