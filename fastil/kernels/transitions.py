"""One step's transition matrix, with each arrangement of it made on first use.

An *entry* is one of its nonzeros. A *link* joins a state to a successor under any action.
"""

from typing import Any

import numpy as np

from fastil.kernels import neighbourhoods
from fastil.kernels.afterstates import find_afterstates
from fastil.kernels.arrange import Rows, arrange, arrange_pattern, indices_of
from fastil.kernels.buffers import NO_ROW, WIDTH, Floats, Indices, Integers, Positions, padded
from fastil.kernels.bundles import Bundle, bundle_actions, whole_fours
from fastil.kernels.compiler import kernel
from fastil.kernels.dense import whole_rows, whole_rows_pay
from fastil.kernels.factoring import find_moves, is_worth_factoring
from fastil.kernels.flows import Flows, flows_by_action, flows_by_move, splitting_pays
from fastil.kernels.layout import Layout, work_of
from fastil.kernels.moves import Moves
from fastil.kernels.neighbourhoods import Graph
from fastil.kernels.primitives import index_at, put
from fastil.kernels.sampling import running_sums
from fastil.kernels.selecting import select_matrix
from fastil.kernels.staging import Staged
from fastil.kernels.transposing import transpose
from fastil.support.lazy import lazy

# A bundle pays while it has no more than this many weights for each entry.
BUNDLE_PADDING = 3
# Neighbouring weights that share a dump. Threads seldom write to the same one.
_WEIGHTS_PER_DUMP = 4096


@kernel
def _merge_actions(
    starts: Indices,
    successors: Indices,
    n_actions: int,
    seen: Indices,
    merged_starts: Indices,
    merged: Indices,
    links: Positions,
) -> None:
    """List the successors of each state under any action, and each entry's place in that list."""
    count = 0
    for state in range(len(seen)):
        first = count
        begin, end = index_at(starts, state * n_actions), index_at(starts, (state + 1) * n_actions)
        for entry in range(begin, end):
            successor = index_at(successors, entry)
            if index_at(seen, successor) <= first:
                put(merged, count, successor)
                count += 1
                put(seen, successor, count)
            put(links, entry, index_at(seen, successor) - 1)
        put(merged_starts, state + 1, count)


class Pattern:
    """The layout of any policy's chain, with zero weights, and each link's place among them."""

    def __init__(self, layout: Layout, link_places: Positions, links: Positions) -> None:
        self.layout, self.link_places, self._links = layout, link_places, links

    @lazy
    def places(self) -> Positions:
        """Each entry's place."""
        return self.link_places.take(self._links)


def _reach_of(matrix: Any) -> int:
    states = np.arange(matrix.shape[1], dtype=np.int32)
    counts = np.diff(matrix.indptr[:: matrix.shape[0] // len(states)])
    return int(np.abs(matrix.indices - states.repeat(counts)).max())


class Afterstates:
    """A matrix in two parts: the `choices` of an afterstate, as a model, and their outcomes."""

    def __init__(self, choices: Any, outcomes: Any) -> None:
        self.choices = Transitions(choices, max(_reach_of(choices), _reach_of(outcomes)))
        # A stage must be a layout.
        self.choices.afterstates, self.choices.is_dispersed = None, False
        self.share_reached: float = len(np.unique(outcomes.indices)) / outcomes.shape[1]
        self._outcomes = Rows(*indices_of(outcomes), outcomes.data)

    @lazy
    def _backward(self) -> Layout:
        return arrange(self._outcomes, self.choices.size)

    @lazy
    def _forward(self) -> Layout:
        return arrange(transpose(self._outcomes, self.choices.n_states), self.choices.size)

    def outcomes(self, forward: bool) -> Layout:
        return self._forward if forward else self._backward

    def around(self, choosing: Any, forward: bool) -> Staged:
        """A whole step, from some `Layout` of the choices."""
        outcomes = self.outcomes(forward)
        first, second = (choosing, outcomes) if forward else (outcomes, choosing)
        return Staged(first, second, self.choices.slice_reach)


class Transitions:
    """A checked `(S*A, S)` matrix in CSR form, with 32-bit indices and no entry twice.

    `reach` is the furthest that any transition moves, in states.
    """

    def __init__(self, matrix: Any, reach: int) -> None:
        self.matrix = matrix
        self.starts, self.successors = indices_of(matrix)
        self.probabilities: Floats = matrix.data
        self.rows = Rows(self.starts, self.successors, self.probabilities)
        self.n_states: int = matrix.shape[1]
        self.n_actions: int = matrix.shape[0] // self.n_states
        self.size = padded(self.n_states)
        self.slices = self.size // WIDTH
        self.slice_reach = -(-reach // WIDTH)
        self._latest_reach: tuple[Any, tuple[Transitions, Indices] | None] = None, None

    @lazy
    def graph(self) -> Graph:
        return Graph(np.ascontiguousarray(self.starts[:: self.n_actions]), self.successors)

    def _among(self, states: Indices) -> "Transitions":
        """A copy with only `states`, in that order. Transitions to others are left out."""
        most = int((self.graph.starts[1:].take(states) - self.graph.starts.take(states)).sum())
        return Transitions(*select_matrix(self.rows, self.n_actions, states, most))

    def within_reach(
        self, sources: Integers, steps: int, limit: int
    ) -> tuple["Transitions", Indices] | None:
        """A copy on the states that `sources` reach, and those states, if fewer than `limit`."""
        question, latest = (sources.tobytes(), steps, limit), self._latest_reach
        if latest[0] != question:
            states = neighbourhoods.reached(self.graph, sources, steps, limit)
            found = None if states is None else (self._among(states), states)
            latest = self._latest_reach = question, found
        return latest[1]

    @lazy
    def renumbered(self) -> tuple["Transitions", Indices] | None:
        """A copy with neighbours close together, and its states, if that is much better."""
        is_far = self.slice_reach * WIDTH >= neighbourhoods.CACHED_STATES
        if not is_far or not neighbourhoods.is_scrambled(self.graph):
            return None
        # Through a copy, so that links that no layout of this order will need are not kept.
        linked = Transitions(self.matrix, 0)
        both_ways = Graph(*linked.departures[:2]), Graph(*linked.arrivals[:2])
        states = neighbourhoods.local_order(*both_ways)
        ordered = self._among(states)
        ordered.__dict__["renumbered"] = None
        return (ordered, states) if neighbourhoods.is_better(ordered.graph, self.graph) else None

    @property
    def items(self) -> int:
        """The entries and padded pairs that a step reads."""
        return len(self.successors) + self.size * self.n_actions

    @lazy
    def is_certain(self) -> bool:
        """Whether each action surely leads to one state, or surely ends the episode."""
        return len(self.successors) < len(self.starts) and bool((self.probabilities == 1).all())

    @lazy
    def is_dispersed(self) -> bool:
        """Whether mass goes far and wide, so that it should be pushed."""
        is_far = self.slice_reach * WIDTH >= neighbourhoods.DISPERSED_STATES
        return is_far and neighbourhoods.is_dispersed(self.graph)

    @lazy
    def bundle(self) -> Bundle | None:
        """All the actions on the backward pattern, if they share enough of their successors."""
        _, successors, links = self.departures
        most = BUNDLE_PADDING * len(links) / whole_fours(self.n_actions)
        # The first test spares making the pattern.
        if len(successors) > most or len(self._backward.layout.weights) > min(most, 2**28):
            return None
        entries = self.starts, self.probabilities, links, self._backward.link_places
        return bundle_actions(*entries, self.n_actions, self._backward.layout)

    @lazy
    def whole_rows(self) -> Floats | None:
        if not whole_rows_pay(self.rows, self.n_states, self.n_actions) or self.afterstates:
            return None
        return whole_rows(self.rows, self.n_states, self.n_actions)

    @lazy
    def moves(self) -> Moves | None:
        if not is_worth_factoring(self.n_states, self.n_actions):
            return None
        return find_moves(self.rows, self.departures, self.n_actions)

    @lazy
    def afterstates(self) -> Afterstates | None:
        found = find_afterstates(self.matrix)
        return found and Afterstates(*found)

    @lazy
    def by_action(self) -> Layout:
        return arrange(self.rows._replace(ways=self.n_actions), self.size)

    @lazy
    def direct_backups(self) -> Layout | Bundle | Moves:
        return self.moves or self.bundle or self.by_action

    @lazy
    def backups(self) -> Layout | Bundle | Moves | Staged:
        """Takes values over states to values over state-action pairs."""
        if after := self.afterstates:
            return after.around(after.choices.by_action, forward=False)
        return self.direct_backups

    @lazy
    def first_rows(self) -> Indices:
        """Each state's row for action 0."""
        return np.arange(0, self.matrix.shape[0], self.n_actions, dtype=np.int32)

    @lazy
    def _pair_of_row(self) -> Indices:
        pairs = np.arange(self.n_actions * self.size, dtype=np.int32)
        return pairs.reshape(self.n_actions, -1).T.ravel()[: self.matrix.shape[0]]

    @lazy
    def pairs(self) -> Indices:
        """Each entry's state and action, as a place in a table."""
        return np.repeat(self._pair_of_row, np.diff(self.starts))

    @lazy
    def flows(self) -> Flows:
        if after := self.afterstates:
            chosen = after.choices.action_flows
            staged = after.around(chosen.matrix, forward=True)
            return chosen._replace(matrix=staged, work=chosen.work + work_of(staged.second))
        if self.moves and splitting_pays(self.moves):
            return flows_by_move(self.moves, self.n_states, self.is_dispersed)
        return self.action_flows

    @lazy
    def action_flows(self) -> Flows:
        return flows_by_action(self.matrix, self._pair_of_row, self.is_dispersed)

    @lazy
    def departures(self) -> tuple[Indices, Indices, Positions]:
        """The links as CSR, and each entry's link."""
        starts = np.zeros(self.n_states + 1, np.int32)
        successors = np.empty_like(self.successors)
        links = np.empty(len(successors), np.uint32)
        seen = np.zeros(self.n_states, np.int32)
        _merge_actions(
            self.starts, self.successors, self.n_actions, seen, starts, successors, links
        )
        return starts, successors[: starts[-1]], links

    @lazy
    def arrivals(self) -> tuple[Indices, Indices, Positions]:
        """The links with a row for each state that they lead to, and each link's place there."""
        starts, successors, _ = self.departures
        places = np.empty(len(successors), np.uint32)
        transposed = transpose(Rows(starts, successors, NO_ROW), self.n_states, places)
        return transposed.starts, transposed.inputs, places

    @lazy
    def arrival_places(self) -> Positions:
        """Each entry's place in `arrivals`."""
        return self.arrivals[2].take(self.departures[2])

    @lazy
    def cumulative(self) -> Floats:
        """The probability before each entry in its row."""
        cumulative = np.empty_like(self.probabilities)
        running_sums(self.starts, self.probabilities, cumulative)
        return cumulative

    @lazy
    def _backward(self) -> Pattern:
        starts, successors, links = self.departures
        return Pattern(*arrange_pattern(starts, successors, self.size), links)

    @lazy
    def _forward(self) -> Pattern:
        starts, sources, renumbered = self.arrivals
        layout, places = arrange_pattern(starts, sources, self.size)
        return Pattern(layout, places.take(renumbered), self.departures[2])

    @lazy
    def forward_by_length(self) -> tuple[Pattern, Positions]:
        """The forward pattern with states in order of their rows' length, and their new numbers.

        Its gathers need less padding. A pattern that has none stays as it is.
        """
        numbers = np.arange(self.size, dtype=np.uint32)
        if not len(self._forward.layout.columns):
            return self._forward, numbers
        starts, sources, renumbered = self.arrivals
        order = np.argsort(np.diff(starts), kind="stable").astype(np.int32)
        numbers[order] = np.arange(self.n_states)
        inputs = numbers.take(sources).view(np.int32)
        layout, places = arrange_pattern(starts, inputs, self.size, order)
        return Pattern(layout, places.take(renumbered), self.departures[2]), numbers

    def pattern(self, forward: bool) -> Pattern:
        return self._forward if forward else self._backward

    @lazy
    def turned(self) -> tuple[Positions, int]:
        """The forward place of each backward weight, and how many places there are.

        Padding goes to dumps beyond the forward weights.
        """
        size, first = len(self._backward.layout.weights), len(self._forward.layout.weights)
        end = first + WIDTH * -(-size // _WEIGHTS_PER_DUMP)
        places = np.arange(first, end, WIDTH, dtype=np.uint32).repeat(min(size, _WEIGHTS_PER_DUMP))
        places[self._backward.link_places] = self._forward.link_places
        return places, end
