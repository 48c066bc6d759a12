"""Sums over steps and states of a pass's distributions. Arrays are padded, values are costs."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastil.exact.descent import Descent
from fastil.kernels import driver, reductions
from fastil.kernels.buffers import NO_ROW, WIDTH, Floats, empty, zeros
from fastil.kernels.rule import Rule, mixing_work
from fastil.kernels.uses import Disadvantage, Listing, Masses, Mistakes, Regrets
from fastil.model.mdp import MDP

Blocks = Iterable[tuple[int, Floats]]


def discounts(mdp: MDP) -> Floats:
    """γ^t for each step."""
    return mdp.discount ** np.arange(mdp.horizon, dtype=np.float64)


def _run_over(
    tables: Floats, kernel: Callable[..., None], arguments: Any, steps: int, extra_work: int = 0
) -> None:
    _, n_actions, size = tables.shape
    driver.run(kernel, arguments, size // WIDTH, 3 * n_actions * size + extra_work, steps, reach=0)


def add_actions(
    first: int, rows: Floats, scale: Floats, rule: Rule, out: Floats, is_new: bool
) -> None:
    """Add scale_t d_t(s) π_t(a|s) for a block, to one table or to one for each of its steps."""
    arguments, mixing = (rows, first, scale, rule, is_new, out), mixing_work(rule, out[0].size)
    _run_over(out, reductions.tally_actions, arguments, len(rows), mixing)


def tally(mdp: MDP, blocks: Blocks, rule: Rule, scale: Floats = NO_ROW) -> Floats:
    """The table Σ_t scale_t d_t(s) π_t(a|s), over at least one block."""
    out = empty(1, *mdp.prepared.costs.shape[1:])
    for number, (first, rows) in enumerate(blocks):
        add_actions(first, rows, scale[first : first + len(rows)], rule, out, not number)
    table: Floats = out[0]
    return table


def proportions(mdp: MDP, counts: Floats) -> Floats:
    """Make `(K, A, padded S)` counts into probabilities in place, uniform where there are none."""
    _run_over(
        counts, reductions.to_proportions, (counts, mdp.prepared.allowed.uniform), len(counts)
    )
    return counts


def regrets(mdp: MDP, rows: Floats, rule: Rule, scale: Floats) -> Floats:
    """The table Σ_t scale_t d_t(s) (q_t(s,a) − min q_t(s,·)), with the rule's q."""
    forbidden = mdp.prepared.allowed.forbidden
    use = Regrets(Masses(rows, scale * discounts(mdp)), forbidden, zeros(*forbidden.shape))
    Descent(mdp).examine(rule, use)
    return use.out


def errors(mdp: MDP, blocks: Blocks, rule: Rule, expert: Rule) -> Floats:
    """ε_t for each step."""
    return np.concatenate([block_errors(mdp, first, rows, rule, expert) for first, rows in blocks])


def block_errors(mdp: MDP, first: int, rows: Floats, rule: Rule, expert: Rule) -> Floats:
    out = np.empty(len(rows))
    arguments = rows, first, rule, expert, mdp.n_actions, out
    pairs = mdp.n_actions * rows.size
    work = 4 * pairs + mixing_work(rule, pairs) + mixing_work(expert, pairs)
    driver.run(reductions.sum_errors, arguments, len(rows), work)
    return out


def disadvantage(descent: Descent, rows: Floats, rule: Rule, fit: Floats, expert: Rule) -> float:
    """Σ d_t (fit − expert) q_t with the rule's q, as `descent` goes down all the steps, or one."""
    mdp = descent.mdp
    is_even = len(rows) == 1 or mdp.discount == 1
    scale = np.array([mdp.discount ** (descent.step - 1)]) if is_even else discounts(mdp)
    use = Disadvantage(Masses(rows, scale), fit, expert, zeros(rows.shape[1]))
    descent.examine(rule, use, len(rows))
    return float(use.out.sum())


def worst_mistakes(mdp: MDP, expert: Rule) -> Floats:
    """u_t, discounted from step 0."""
    allowed, slices = mdp.prepared.allowed, len(mdp.prepared.start) // WIDTH
    by_thread = np.zeros((min(driver.max_threads(), slices), mdp.horizon))
    Descent(mdp).examine(expert, Mistakes(allowed.forbidden, allowed.n_states, by_thread))
    worst: Floats = discounts(mdp) * by_thread.max(axis=0)
    return worst


def listed_values(
    descent: Descent, rule: Rule, steps: int, masses: Masses, if_forbidden: float
) -> Floats:
    """`(steps, S, A)` masses times Q, as `descent` goes down all the steps, or one."""
    mdp = descent.mdp
    out = np.empty((steps, mdp.n_states, mdp.n_actions))
    descent.examine(rule, Listing(masses, mdp.prepared.allowed.forbidden, if_forbidden, out), steps)
    return out
