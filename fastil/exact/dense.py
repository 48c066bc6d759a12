"""When a pass reads a dense model's whole rows, and when it first mixes them into a chain."""

import numpy as np

from fastil.kernels.buffers import NO_TABLES, WIDTH, Floats
from fastil.kernels.dense import Dense, mixed_rows
from fastil.kernels.panels import products_with
from fastil.kernels.rule import Rule, table_at
from fastil.model import rules
from fastil.model.mdp import MDP

# Mixing costs as much as a step, and this much for each weight of the chain and for the call.
_WRITING_WORK = 2
MIXING_WORK = 60_000
# Going forward, a block of states is as costly as two more rows.
BLOCK_ROWS = 64
# Taking the Q of all steps in one product pays from this many, if the rows outgrow the caches.
PANEL_STEPS = 12
UNCACHED_WEIGHTS = 1 << 21


def dense_steps(mdp: MDP, rule: Rule) -> Dense | None:
    """Any of the rule's steps, if the model is dense."""
    prepared = mdp.prepared
    rows = None if mdp.dynamics_vary else prepared.dynamics[0].transitions.whole_rows
    if rows is None:
        return None
    taken = mdp.n_states if rules.is_chosen(rule) else prepared.allowed.n_pairs
    return Dense(rows, rule, prepared.costs, taken * rows.shape[2])


def dense_chain(dense: Dense, step: int, steps: int) -> Dense:
    """The same, for so many `steps` that are like `step`. Their costs must be given apart."""
    n_actions, size, _ = dense.rows.shape
    if rules.is_chosen(dense.rule):
        return dense
    table = table_at(dense.rule, step, n_actions, size)
    work, mixed = int(np.count_nonzero(table)) * size, size * size
    if (work - mixed) * steps <= work + _WRITING_WORK * mixed + MIXING_WORK:
        return dense._replace(work=work)
    only_action = rules.of_actions(np.zeros((1, size), np.uint8))
    return Dense(mixed_rows(dense.rows, table, work), only_action, NO_TABLES, mixed)


def panels_pay(dense: Dense, steps: int) -> bool:
    """Whether to find the values of so many steps first, and then all their Q in one product.

    That table is no larger than the rows.
    """
    n_actions, size, _ = dense.rows.shape
    is_cheap = n_actions > 1 and (rules.is_constant(dense.rule) or rules.is_chosen(dense.rule))
    return is_cheap and PANEL_STEPS <= steps <= size and dense.rows.size >= UNCACHED_WEIGHTS


def qualities_of(dense: Dense, values: Floats, scale: float) -> Floats:
    """c_t + scale · P V_{t+1}, for each step from the first."""
    n_actions, size, _ = dense.rows.shape
    found = products_with(dense.rows.reshape(-1, size), scale * values).reshape(-1, n_actions, size)
    found += dense.costs[: len(found)]
    return found


def blocks_of(dense: Dense) -> int:
    """How many to cut the states into, going forward. It sets the order of sums; threads do not."""
    size = dense.rows.shape[2]
    return max(1, min(size // WIDTH, dense.work // size // BLOCK_ROWS))
