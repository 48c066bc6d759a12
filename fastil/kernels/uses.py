"""What `quality_backup` can do with a slice's action values, so that they need not be stored.

A use gets them in `slab`: a vector of Q for each action, then one of the rule's chance of each.
An array over steps may have one row, which then serves for the only step taken.
"""

from typing import NamedTuple

import numpy as np

from fastil.kernels.buffers import WIDTH, Floats, Floats2, Floats3
from fastil.kernels.compiler import helper, helper_by_type
from fastil.kernels.primitives import (
    Lanes,
    if_equal,
    if_less,
    lane_max,
    lane_numbers,
    load,
    magnitude,
    multiply_add,
    number_at,
    put,
    spread,
    store,
)
from fastil.kernels.rule import TIE, Rule, chance, first_choice, moment_of
from fastil.kernels.streams import load_clipped


class Masses(NamedTuple):
    """m_t(s) = scale_t d_t(s). With no `distributions`, which need no padding, it is the scale."""

    distributions: Floats2
    scale: Floats


class Listing(NamedTuple):
    """out(t, s, a) = m_t(s) Q_t(s, a), unpadded, or `if_forbidden`."""

    masses: Masses
    forbidden: Floats2
    if_forbidden: float
    out: Floats3


class Tally(NamedTuple):
    """out(a, s) += m_t(s) Q_t(s, a)."""

    masses: Masses
    out: Floats2


class Regrets(NamedTuple):
    """out(a, s) += m_t(s) (Q_t(s, a) − min Q_t(s, ·)).

    A tie with the minimum counts exactly 0, and a forbidden action as the worst allowed one.
    """

    masses: Masses
    forbidden: Floats2
    out: Floats2


class Disadvantage(NamedTuple):
    """out(s) += m_t(s) Σ_a (fit − expert)(a) Q_t(s, a)."""

    masses: Masses
    fit: Floats2
    expert: Rule
    out: Floats


class Mistakes(NamedTuple):
    """out(worker, t) rises to the most that an allowed action costs beyond one the rule takes."""

    forbidden: Floats2
    n_states: int
    out: Floats2


Use = Listing | Tally | Regrets | Disadvantage | Mistakes


@helper
def _mass(masses: Masses, step: int, state: int) -> Lanes:
    rows, scale = masses
    factor = spread(number_at(scale, min(step, len(scale) - 1)))
    if not len(rows):
        return factor
    first = min(step, len(rows) - 1) * rows.shape[1]
    return factor * load_clipped(rows, first + state, 1, rows.shape[1] - state)


@helper
def _ends(slab: Floats, forbidden: Floats, state: int) -> tuple[Lanes, Lanes]:
    """The best and the worst of the allowed actions' values."""
    best, worst = spread(np.inf), spread(-np.inf)
    for action in range(len(forbidden)):
        quality = load(slab, action * WIDTH)
        barred = load(forbidden, action * forbidden.shape[1] + state)
        best = if_less(barred, 0.5, if_less(quality, best, quality, best), best)
        worst = if_less(barred, 0.5, if_less(worst, quality, quality, worst), worst)
    return best, worst


def _list(use: Listing, slab: Floats, step: int, state: int, worker: int) -> None:
    masses, forbidden, if_forbidden, out = use
    steps, n_states, n_actions = out.shape
    mass, first = _mass(masses, step, state), (min(step, steps - 1) * n_states + state) * n_actions
    for action in range(n_actions):
        listed = multiply_add(mass, load(slab, action * WIDTH), 0.0)
        barred = load(forbidden, action * forbidden.shape[1] + state)
        store(slab, action * WIDTH, if_equal(barred, 0.0, listed, if_forbidden))
    for action in range(n_actions):
        for lane in range(WIDTH):
            if state + lane < n_states:
                put(out, first + lane * n_actions + action, number_at(slab, action * WIDTH + lane))


def _tally(use: Tally, slab: Floats, step: int, state: int, worker: int) -> None:
    mass, out = _mass(use.masses, step, state), use.out
    for action in range(len(out)):
        pair = action * out.shape[1] + state
        store(out, pair, multiply_add(mass, load(slab, action * WIDTH), load(out, pair)))


def _regret(use: Regrets, slab: Floats, step: int, state: int, worker: int) -> None:
    masses, forbidden, out = use
    mass, (best, worst) = _mass(masses, step, state), _ends(slab, forbidden, state)
    tied = multiply_add(TIE, magnitude(best), best)
    for action in range(len(out)):
        pair = action * out.shape[1] + state
        quality = if_less(load(forbidden, pair), 0.5, load(slab, action * WIDTH), worst)
        regret = if_less(tied, quality, quality - best, 0.0)
        store(out, pair, multiply_add(mass, regret, load(out, pair)))


def _compare(use: Disadvantage, slab: Floats, step: int, state: int, worker: int) -> None:
    masses, fit, expert, out = use
    moment = moment_of(expert, step, len(out))
    answer, worse = first_choice(expert, moment, state), spread(0.0)
    for action in range(len(fit)):
        ahead = load(fit, action * len(out) + state) - chance(expert, moment, answer, action, state)
        worse = multiply_add(ahead, load(slab, action * WIDTH), worse)
    store(out, state, multiply_add(_mass(masses, step, state), worse, load(out, state)))


def _err(use: Mistakes, slab: Floats, step: int, state: int, worker: int) -> None:
    forbidden, n_states, out = use
    taken = spread(np.inf)
    for action in range(len(forbidden)):
        quality, share = load(slab, action * WIDTH), load(slab, (len(forbidden) + action) * WIDTH)
        taken = if_less(0.0, share, if_less(quality, taken, quality, taken), taken)
    _, worst = _ends(slab, forbidden, state)
    spans = if_less(lane_numbers(worst), n_states - state, worst - taken, 0.0)
    cell, widest = worker * out.shape[1] + step, lane_max(spans)
    if widest > number_at(out, cell):
        put(out, cell, widest)


apply_use = helper_by_type(
    {Listing: _list, Tally: _tally, Regrets: _regret, Disadvantage: _compare, Mistakes: _err}
)
