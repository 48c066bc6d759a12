"""The weighted sum of several policies, flattened into one rule without expanding any."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastil.kernels.buffers import NO_ACTIONS, NO_TABLES, Bytes, Floats, Integers, padded, zeros
from fastil.kernels.rule import Rule, table_at
from fastil.model import rules
from fastil.model.policy import Policy
from fastil.support.memory import ensure_room

# Tables, which of them each step uses, and each step's weight.
_TableTerm = tuple[Floats, Integers, Floats]


def common_shape(policies: Sequence[Policy]) -> tuple[int, int | None, int, bool]:
    """The states, horizon, width and its exactness that `policies` must agree on."""

    def agreed(values: set[Any], what: str) -> Any:
        if len(values) > 1:
            raise ValueError(
                f"policies: they are for different numbers of {what}: {sorted(values)}."
            )
        return next(iter(values), None)

    n_states = agreed({policy.n_states for policy in policies}, "states")
    horizon = agreed({policy.horizon for policy in policies} - {None}, "steps")
    width = max(policy.width for policy in policies)
    exact = {policy.width for policy in policies if policy.is_exact}
    agreed(exact | {width}, "actions")
    return n_states, horizon, width, bool(exact)


def _merge_tables(terms: list[_TableTerm], rows: int) -> _TableTerm:
    """One table for each distinct way that the steps weigh the terms."""
    if len(terms) == 1:
        return terms[0]
    if not terms:
        return NO_TABLES, np.zeros(rows, np.int64), np.zeros(rows)
    total = np.sum([weight for _, _, weight in terms], axis=0)
    used = np.flatnonzero(total)
    which = np.zeros(rows, np.int64)
    if rows > 1:
        keys = [part for _, index, weight in terms for part in (index * (weight > 0), weight)]
        _, first, inverse = np.unique(np.array(keys).T[used], True, True, axis=0)
        which[used] = inverse.ravel()
        used = used[first]
    shape = len(used), *terms[0][0].shape[1:]
    ensure_room(shape, "policies", "Mix fewer time-varying stochastic policies.")
    merged = zeros(*shape)
    for table, step in zip(merged, used, strict=True):
        for tables, index, weight in terms:
            if weight[step]:
                table += weight[step] / total[step] * tables[index[step]]
    return merged, which, total


def _merge_actions(
    terms: list[tuple[NDArray[Any], Floats]], width: int
) -> tuple[Bytes, list[Floats]]:
    """Each distinct `(T, padded S)` array of actions once, so that nesting adds no members."""
    if len(terms) < 2:
        return (terms[0][0][None].view(np.uint8), [terms[0][1]]) if terms else (NO_ACTIONS, [])
    distinct: dict[bytes, tuple[NDArray[Any], Any]] = {}
    for actions, weight in terms:
        actions = actions.astype(rules.action_type(width), copy=False)
        key = actions.tobytes()
        distinct[key] = actions, weight + distinct.get(key, (None, 0.0))[1]
    members, weights = zip(*distinct.values(), strict=True)
    return np.array(members).view(np.uint8), list(weights)


def blend(policies: Sequence[Policy], shares: Floats, width: int) -> Rule:
    """`shares` is `(1 or T, policies)`, and each of its rows sums to 1."""
    members = [(p, share) for p, share in zip(policies, shares.T, strict=True) if share.any()]
    size = padded(policies[0].n_states)
    rows = max(len(shares), *(len(policy.rule.weights) for policy, _ in members))
    table_terms: list[_TableTerm] = []
    action_terms: list[tuple[NDArray[Any], Floats]] = []
    for policy, share in members:
        rule = policy.rule
        if len(rule.actions) and policy.is_stationary:
            is_alone = len(members) == len(shares) == 1 and not len(rule.tables)
            if is_alone and not any(p.horizon for p in policies):
                return rule
            ensure_room((width, size), "policies", "Number the actions from 0, without gaps.")
            rule = rules.of_tables(table_at(rule, 0, policy.width, size)[None])
        weights = np.broadcast_to(rule.weights * share[:, None], (rows, rule.weights.shape[1]))
        if weights[:, 0].any():
            index = np.broadcast_to(rule.table_of_step, rows).copy()
            table_terms.append((rules.widen(rule.tables, width), index, weights[:, 0]))
        action_terms += zip(rules.actions_of(rule, size), weights.T[1:], strict=True)
    tables, table_of_step, table_weight = _merge_tables(table_terms, rows)
    actions, action_weights = _merge_actions(action_terms, width)
    weights = np.ascontiguousarray(np.column_stack([table_weight, *action_weights]))
    return Rule(tables, table_of_step, actions, weights / weights.sum(axis=1, keepdims=True))
