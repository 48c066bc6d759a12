"""Answers for each count of an event: steps that deviate, and mistakes.

Both carry one distribution for each count so far, so that nothing is enumerated.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastil.exact import stand_ins
from fastil.exact.distributions import mean_over_members
from fastil.kernels import driver
from fastil.kernels.buffers import MARGIN, NO_ROWS, Floats, pad, padded, zeros
from fastil.kernels.collapsing import collapse
from fastil.kernels.counts import Move, count_sweep, room_for
from fastil.kernels.pages import paged
from fastil.kernels.recollapsing import RollingChain
from fastil.kernels.rule import Rule, table_at, tabulate
from fastil.kernels.transitions import Transitions
from fastil.model import inputs, rules
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture
from fastil.model.policy import Policy, rule_of
from fastil.support.memory import ensure_room
from fastil.support.tables import Table

_ADVICE = "Pass a smaller up_to."
# The most entries and pairs, over all the steps whose moves are made at once.
BLOCK_ITEMS = 1 << 17


@dataclass(frozen=True, eq=False, repr=False)
class Deviations(Table):
    """Row k is the mean over all ways to deviate on exactly k steps."""

    values: Floats
    disadvantages: Floats  # How much worse than row 0.
    distributions: Floats  # (k+1, S) average distributions

    def rows(self) -> list[dict[str, Any]]:
        pairs = enumerate(zip(self.values.tolist(), self.disadvantages.tolist(), strict=True))
        return [{"steps": k, "value": value, "disadvantage": worse} for k, (value, worse) in pairs]

    def __repr__(self) -> str:
        return f"Deviations(0 to {len(self.values) - 1} steps, from value {self.values[0]:.10g})"


def _blocks(mdp: MDP, varies: bool) -> Iterator[tuple[Transitions, int, int]]:
    """Ranges of steps with the same dynamics, which are short if anything else `varies`."""
    for (transitions, _), begin, end in mdp.prepared.stretches(0, mdp.horizon):
        length = max(1, BLOCK_ITEMS // transitions.items) if varies else end - begin
        for first in range(begin, end, length):
            yield transitions, first, min(end, first + length)


def _tables(rule: Rule, shape: tuple[int, ...]) -> Callable[[int, int], Floats]:
    """Gives a table for each of some steps, or always the same one. They may be the rule's own."""
    if rules.is_constant(rule):
        table = table_at(rule, 0, *shape)[None]
        return lambda *_: table

    def between(begin: int, end: int) -> Floats:
        if end == begin + 1:
            return table_at(rule, begin, *shape)[None]
        return tabulate(rule, begin, end - begin, *shape)

    return between


class _Mover:
    """Makes one of the two moves for block after block, and reuses what has not changed."""

    def __init__(self) -> None:
        self._given: tuple[Any, Any, Any] = None, None, None
        self._weights = self._amounts = NO_ROWS
        self._chain: RollingChain | None = None

    def move(self, transitions: Transitions, tables: Floats, amounts: Floats) -> Move:
        old_transitions, old_tables, old_amounts = self._given
        self._given = transitions, tables, amounts
        if transitions is not old_transitions or len(tables) > 1:
            links = len(transitions.arrivals[1])
            self._weights = collapse(transitions, tables, transitions.arrival_places, links)
            self._chain = None
        elif tables is not old_tables:
            if self._chain is None:
                self._chain = RollingChain(transitions, old_tables[-1], self._weights[-1:])
            self._weights = self._chain.weights_under(tables[0])
        if tables is not old_tables or amounts is not old_amounts:
            self._amounts = np.einsum("...as,...as->...s", tables, amounts)
        return Move(self._weights, self._amounts)


def _count(
    mdp: MDP,
    first: Rule,
    second: Rule,
    most: int,
    moves: Callable[[int, int, Floats, Floats], tuple[Floats, Floats, Floats]],
    averaging: bool,
) -> tuple[Floats, Floats, Floats]:
    """By count up to `most`: the last distributions, the amounts collected, and any visits.

    `moves` turns a range of steps and the two rules' tables into the tables that keep the count,
    those that raise it, and each pair's amount. Only an `averaging` sweep discounts and has visits.
    """
    prepared, counts = mdp.prepared, room_for(most + 1)
    shape, width = prepared.costs.shape[1:], counts.width
    advice = _ADVICE if averaging else "imitation_loss needs far less."
    ensure_room(
        (4 if averaging else 2, mdp.n_states, width), "One distribution for each count", advice
    )
    mass = paged(zeros(2, MARGIN + mdp.n_states * width))
    visits = paged(zeros(*mass.shape)) if averaging else NO_ROWS
    totals = zeros(2, MARGIN + prepared.dynamics[0].transitions.slices * width)
    mass[0, MARGIN::width] = mdp.start
    varies = mdp.payoff_varies or not all(map(rules.is_constant, (first, second)))
    kernel, buffers = count_sweep(type(counts)), (mass, totals, visits)
    firsts, seconds = _tables(first, shape), _tables(second, shape)
    keeper, counter = _Mover(), _Mover()
    for transitions, begin, end in _blocks(mdp, varies):
        starts, sources, _ = transitions.arrivals
        kept, counted, amounts = moves(begin, end, firsts(begin, end), seconds(begin, end))
        keeping = keeper.move(transitions, kept, amounts)
        counting = counter.move(transitions, counted, amounts)
        discount = mdp.discount if averaging else 1.0
        arguments = starts, sources, keeping, counting, begin, discount, counts, *buffers
        work = (len(sources) + 4 * mdp.n_states) * min(padded(width), padded(end + 1))
        reach = transitions.slice_reach
        driver.run(kernel, arguments, transitions.slices, work, end - begin, reach)

    def by_count(both: Floats) -> Floats:
        return both[mdp.horizon & 1, MARGIN:].reshape(-1, width)[:, : most + 1]

    return by_count(mass), by_count(totals).sum(axis=0), by_count(visits) if averaging else visits


def _deviations_of(mdp: MDP, most: int, base: Rule, other: Rule) -> Deviations:
    if stand_in := stand_ins.for_the_start(mdp, base, other):
        ensure_room((most + 1, mdp.n_states), "One distribution for each count", _ADVICE)
        found = _deviations_of(stand_in.mdp, most, *stand_in.copies(base, other))
        return replace(found, distributions=stand_in.restored(found.distributions, mdp.n_states))
    prepared = mdp.prepared

    def moves(begin: int, end: int, kept: Floats, moved: Floats) -> tuple[Floats, Floats, Floats]:
        return kept, moved, prepared.costs[begin:end] if mdp.payoff_varies else prepared.costs

    last, costs, visits = _count(mdp, base, other, most, moves, True)
    costs += mdp.discount**mdp.horizon * np.einsum("sk,s->k", last, prepared.final[: mdp.n_states])
    averages = np.divide(visits.T, mdp.horizon, order="C")
    return Deviations(prepared.sign * costs + 0.0, costs - costs[0], averages)


def deviations(mdp: MDP, base: Policy, other: Policy, up_to: int | None = None) -> Deviations:
    """What running `other` on exactly k steps and `base` on the rest gives, for k = 0 … `up_to`.

    Each answer is the mean over all choices of the k steps. `up_to` is T by default.
    """
    both = rule_of(mdp, base, "base"), rule_of(mdp, other, "other")
    most = mdp.horizon if up_to is None else inputs.as_count(up_to, "up_to", 0, mdp.horizon)
    return _deviations_of(mdp, most, *both)


def _mistakes_of(mdp: MDP, expert: Rule, rule: Rule) -> Floats:
    if stand_in := stand_ins.for_the_start(mdp, expert, rule):
        return _mistakes_of(stand_in.mdp, *stand_in.copies(expert, rule))

    def moves(begin: int, _: int, ours: Floats, theirs: Floats) -> tuple[Floats, Floats, Floats]:
        agreeing, stop = np.minimum(ours, theirs), mdp.prepared.dynamics_at(begin).stop
        return agreeing, ours - agreeing, np.zeros(ours.shape[1:]) if stop is None else pad(stop.T)

    running, stopped, _ = _count(mdp, rule, expert, mdp.horizon, moves, False)
    chances: Floats = running.sum(axis=0) + stopped
    return chances


def mistakes(mdp: MDP, policy: Policy | EpisodeMixture, expert: Policy) -> Floats:
    """The `(T+1,)` chance of exactly k mistakes in an episode.

    In each state the share min(π, π*) of the actions agrees with the expert, and the rest errs.
    """
    answer = partial(_mistakes_of, mdp, rule_of(mdp, expert, "expert"))
    return mean_over_members(mdp, policy, answer)
