"""Making and taking apart the `Rule` inside a policy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastil.kernels.buffers import (
    NO_ACTIONS,
    NO_SUPPORT,
    NO_TABLES,
    WIDTH,
    Floats,
    Support,
    empty,
    pad,
    padded,
    zeros,
)
from fastil.kernels.checks import copy_probabilities
from fastil.kernels.rule import Rule, table_at, tabulate
from fastil.model import inputs
from fastil.support.memory import ensure_room

FIRST_TABLE = np.zeros(1, np.int64)
_ONLY_TABLE = np.ones((1, 1))
_ONLY_ACTIONS = np.array([[0.0, 1.0]])
_BLOCK_ITEMS = 1 << 19


def action_type(width: int) -> type[np.integer[Any]]:
    return np.uint8 if width <= 256 else np.int32


def of_actions(actions: NDArray[Any]) -> Rule:
    """From `(1 or T, padded S)` actions of an `action_type`."""
    return Rule(NO_TABLES, FIRST_TABLE, actions[None].view(np.uint8), _ONLY_ACTIONS)


def of_tables(tables: Floats) -> Rule:
    """From `(1 or T, A, padded S)` probabilities."""
    if len(tables) == 1:
        return Rule(tables, FIRST_TABLE, NO_ACTIONS, _ONLY_TABLE)
    return Rule(
        tables, np.arange(len(tables), dtype=np.int64), NO_ACTIONS, np.ones((len(tables), 1))
    )


def actions_of(rule: Rule, size: int) -> NDArray[Any]:
    """`(members, steps, padded S)` actions, as integers."""
    if not len(rule.actions):
        return np.empty((0, 1, size), np.uint8)
    return rule.actions if rule.actions.shape[2] == size else rule.actions.view(np.int32)


def is_chosen(rule: Rule) -> bool:
    """Whether the rule is one array of chosen actions, and nothing else."""
    return not len(rule.tables) and len(rule.actions) == 1


def is_constant(rule: Rule) -> bool:
    return len(rule.weights) == 1 and rule.actions.shape[1] <= 1


def read_tables(array: NDArray[Any], name: str, support: Support = NO_SUPPORT) -> Floats:
    """Checked `(K, A, padded S)` tables from `(S, A)` or `(K, S, A)` probabilities.

    The latter mark the pairs that they use in `support`.
    """
    if array.ndim == 2:
        tables = np.empty((1, array.shape[1], padded(len(array))))
        copy_checked(array, tables, name)
        return tables
    shape = len(array), array.shape[2], padded(array.shape[1])
    ensure_room(shape, name, "A stationary or deterministic policy needs less.")
    tables, length = empty(*shape), max(1, _BLOCK_ITEMS // array[0].size)
    for first in range(0, len(array), length):
        copy_checked(
            array[first : first + length], tables[first : first + length], name, first, support
        )
    return tables


def copy_checked(
    array: NDArray[Any],
    tables: Floats,
    name: str,
    first_step: int | None = None,
    support: Support = NO_SUPPORT,
) -> None:
    """Fill `tables` from `(S, A)` probabilities, or from `(K, S, A)` that start at `first_step`."""
    by_action = first_step is None and array.flags.f_contiguous
    flat = array.ravel("F" if by_action else "C").astype(np.float64, copy=False)
    n_states, n_actions = array.shape[-2:]
    suspect = copy_probabilities(
        flat if flat.flags.aligned else flat.copy(), n_states, by_action, tables, support
    )
    if suspect < 0:
        return
    rows = array.reshape(-1, n_actions)[suspect : suspect + WIDTH].astype(np.float64)
    is_bad = ~np.isfinite(rows) | (rows < 0)
    with np.errstate(all="ignore"):
        totals = rows.sum(axis=1)
    row, action = inputs.locate(is_bad) if is_bad.any() else (int(abs(totals - 1).argmax()), None)
    step, state = divmod(suspect + row, n_states)
    where = f"{name}: {'' if first_step is None else f'step {first_step + step}, '}state {state}"
    if action is None:
        raise ValueError(f"{where} sums to {totals[row]:.10g}, not 1. Divide each row by its sum.")
    raise ValueError(f"{where}, action {action} has {rows[row, action]}, not a probability.")


def expand(rule: Rule, steps: int, n_states: int, n_actions: int) -> Floats:
    """`(steps, S, A)` probabilities, a block at a time so that no second copy is needed."""
    ensure_room(
        (steps, n_states, n_actions), "probabilities", "Use policy.at(step), one at a time."
    )
    out, size = np.empty((steps, n_states, n_actions)), padded(n_states)
    length = max(1, _BLOCK_ITEMS // (n_actions * size))
    for first in range(0, steps, length):
        block = out[first : first + length]
        tables = tabulate(rule, first, len(block), n_actions, size)
        block[:] = tables[:, :, :n_states].transpose(0, 2, 1)
    return out


def widen(tables: Floats, n_actions: int) -> Floats:
    """`tables` with zeros for the actions that they lack."""
    if tables.shape[1] == n_actions:
        return tables
    wider = zeros(len(tables), n_actions, tables.shape[2])
    wider[:, : tables.shape[1]] = tables
    return wider


def at_step(rule: Rule, step: int, width: int, size: int) -> Rule:
    if is_chosen(rule):
        actions = actions_of(rule, size)[0]
        return of_actions(actions[min(step, len(actions) - 1), None])
    ensure_room((width, size), "policy", "Number the actions from 0, without gaps.")
    return of_tables(table_at(rule, step, width, size)[None])


def certain_actions(rule: Rule, n_states: int, steps: int, width: int) -> NDArray[Any] | None:
    """`(steps, S)` actions if the rule never has a choice, else None."""
    size = padded(n_states)
    if is_chosen(rule):
        return actions_of(rule, size)[0, :, :n_states]
    chosen = []
    for step in range(1 if is_constant(rule) else steps):
        table = table_at(rule, step, width, size)[:, :n_states]
        if np.count_nonzero(table) != n_states:
            return None
        chosen.append(table.argmax(axis=0).astype(action_type(width)))
    return np.broadcast_to(chosen, (steps, n_states)) if len(chosen) < steps else np.array(chosen)


def to_arrays(rule: Rule, n_states: int) -> dict[str, NDArray[Any]]:
    return {
        "tables": rule.tables[:, :, :n_states].transpose(0, 2, 1).copy(),
        "table_of_step": rule.table_of_step.copy(),
        "actions": actions_of(rule, padded(n_states))[:, :, :n_states].copy(),
        "weights": rule.weights.copy(),
    }


def from_arrays(arrays: Mapping[str, Any], n_states: int, steps: int, width: int) -> Rule:
    tables = inputs.as_floats(arrays["tables"], "tables")
    actions = inputs.whole_numbers(arrays["actions"], "actions", width)
    weights = inputs.as_floats(arrays["weights"], "weights").copy()
    if min(n_states, width) < 1 or (tables.ndim, actions.ndim, weights.ndim) != (3, 3, 2):
        raise ValueError(
            "The policy needs states and actions, 3-D tables and actions, and 2-D weights."
        )
    rows = 1 if len(weights) == 1 else steps
    inputs.expect_shape(weights, (rows, 1 + len(actions)), "weights", "steps by 1 + members")
    table_of_step = inputs.as_indices(arrays["table_of_step"], "table_of_step", max(1, len(tables)))
    inputs.expect_shape(table_of_step, (rows,), "table_of_step", "one for each row of weights")
    inputs.refuse(~((weights >= 0) & (weights <= 1 + 1e-9)), weights, "weights", "from 0 to 1")
    totals = weights.sum(axis=1)
    inputs.refuse(np.abs(totals - 1) > 1e-9, totals, "The sum of weights", "1")
    rule = Rule(NO_TABLES, table_of_step, NO_ACTIONS, weights)
    if len(tables) or weights[:, 0].any():
        inputs.expect_shape(tables, (max(1, len(tables)), n_states, width), "tables", "(K, S, A)")
        rule = rule._replace(tables=read_tables(tables, "tables"))
    if len(actions):
        inputs.expect_shape(actions, (len(actions), steps, n_states), "actions", "(members, T, S)")
        rule = rule._replace(actions=pad(actions, action_type(width)).view(np.uint8))
    return rule
