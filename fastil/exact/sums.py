"""Sums over steps and states of a pass's distributions. Arrays are padded, values are costs."""

from collections.abc import Iterable

import numpy as np

from fastil.exact.passes import Descent, action_value_blocks
from fastil.kernels import driver, reductions
from fastil.kernels.backups import disadvantage_backup
from fastil.kernels.buffers import NO_ROW, WIDTH, Floats, empty, zeros
from fastil.kernels.rule import Rule
from fastil.model.mdp import MDP

Blocks = Iterable[tuple[int, Floats]]


def discounts(mdp: MDP) -> Floats:
    """γ^t for each step."""
    return mdp.discount ** np.arange(mdp.horizon, dtype=np.float64)


def tally(mdp: MDP, blocks: Blocks, rule: Rule, scale: Floats = NO_ROW) -> Floats:
    """The table Σ_t scale_t d_t(s) π_t(a|s), over at least one block."""
    out = empty(*mdp.prepared.costs.shape[1:])
    for number, (first, rows) in enumerate(blocks):
        arguments = rows, first, scale[first : first + len(rows)], rule, not number, out
        driver.run(
            reductions.tally_actions, arguments, out.shape[1] // WIDTH, 3 * out.size, len(rows), 0
        )
    return out


def regrets(mdp: MDP, rows: Floats, rule: Rule, scale: Floats) -> Floats:
    """The table Σ_t scale_t d_t(s) (q_t(s,a) − min q_t(s,·)), with the rule's q."""
    forbidden = mdp.prepared.allowed.forbidden
    out, scale = zeros(*forbidden.shape), scale * discounts(mdp)
    for steps, block in action_value_blocks(Descent(mdp), rule):
        arguments = rows[steps], scale[steps], block, forbidden, out
        driver.run(
            reductions.tally_regrets, arguments, out.shape[1] // WIDTH, 4 * out.size, len(block), 0
        )
    return out


def errors(mdp: MDP, blocks: Blocks, rule: Rule, expert: Rule) -> Floats:
    """ε_t for each step."""
    return np.concatenate([block_errors(mdp, first, rows, rule, expert) for first, rows in blocks])


def block_errors(mdp: MDP, first: int, rows: Floats, rule: Rule, expert: Rule) -> Floats:
    out = np.empty(len(rows))
    arguments = rows, first, rule, expert, mdp.n_actions, out
    driver.run(reductions.sum_errors, arguments, len(rows), 4 * mdp.n_actions * rows.size)
    return out


def disadvantage(descent: Descent, rows: Floats, rule: Rule, fit: Floats, expert: Rule) -> float:
    """Σ d_t (fit − expert) q_t with the rule's q, as `descent` goes down the steps of `rows`."""
    out, costs = zeros(rows.shape[1]), descent.mdp.prepared.costs
    descent.back_up(disadvantage_backup, costs, len(rows), rows, lambda _: (rule, fit, expert, out))
    return float(out.sum())
