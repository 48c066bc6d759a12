"""A chain that follows one table after another. Only the states that change are mixed again."""

from fastil.kernels import driver
from fastil.kernels.arrange import Rows
from fastil.kernels.buffers import WIDTH, Floats, Floats2, Indices, Integers, Positions, pad
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import (
    following,
    index_at,
    load,
    lowest_bit,
    nonzero_lanes,
    number_at,
    pair_at,
    put,
    store,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.transitions import Transitions


@helper
def _mix(rows: Rows, places: Positions, table: Floats, state: int, weights: Floats) -> None:
    """Add the rows that a state takes."""
    n_actions, size = table.shape
    for action in range(n_actions):
        share = number_at(table, action * size + state)
        entry, end = pair_at(rows.starts, state * n_actions + action)
        while share and entry < end:
            place = index_at(places, entry)
            put(weights, place, number_at(weights, place) + share * number_at(rows.values, entry))
            entry = following(entry)


@kernel
def _recollapse(
    plan: Integers,
    worker: int,
    rows: Rows,
    places: Positions,
    link_starts: Indices,
    link_places: Positions,
    held: Floats2,
    table: Floats2,
    weights: Floats2,
) -> None:
    """Make the `weights` of the `held` table those of another, and hold that."""
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for first in range(low * WIDTH, high * WIDTH, WIDTH):
            changed = 0
            for pair in range(first, table.size, table.shape[1]):
                shares = load(table, pair)
                changed |= nonzero_lanes(shares - load(held, pair))
                store(held, pair, shares)
            # Chosen actions fill the padding too.
            changed &= (1 << min(WIDTH, len(link_starts) - 1 - first)) - 1
            while changed:
                state, changed = first + lowest_bit(changed), changed & (changed - 1)
                link, end = pair_at(link_starts, state)
                while link < end:
                    put(weights, index_at(link_places, link), 0.0)
                    link = following(link)
                _mix(rows, places, table, state, weights)


class RollingChain:
    def __init__(self, transitions: Transitions, table: Floats, weights: Floats) -> None:
        """Starts from a table and its row of `weights`, which it takes over."""
        self._transitions, self._held, self._weights = transitions, pad(table), weights

    def weights_under(self, table: Floats) -> Floats:
        """A row with a weight for each link by arrival. The next call overwrites it."""
        transitions = self._transitions
        entries = transitions.rows, transitions.arrival_places
        links = transitions.departures[0], transitions.arrivals[2]
        arguments = *entries, *links, self._held, table, self._weights
        driver.run(_recollapse, arguments, transitions.slices, 4 * transitions.items)
        return self._weights
