"""Which states are near which: those that a start can reach, and an order that keeps them close."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastil.kernels.buffers import CACHE_LINE, Bytes, Indices, Integers
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.primitives import following, index_at, pair_at, prefetch, put

# Successors within this many states of each other stay in a core's cache, in any order.
CACHED_STATES = 50_000
# Above this many cache lines read for each state, a better order is worth looking for.
SCATTERED_LINES = 1.5
# No order helps a model in which so few steps reach such a share of the states.
PROBE_STEPS = 10
PROBE_SHARE = 1 / 8
# Below this reach, a vector is so near at hand that padding costs less than pushing.
DISPERSED_STATES = 8_000
_HUB_SHARE = 1 / 16
_WINDOW = 256
_WINDOWS = 5
_AHEAD = 8


class Graph(NamedTuple):
    """Each state's neighbours, as CSR."""

    starts: Indices
    neighbours: Indices


@helper
def _visit(graph: Graph, state: int, seen: Bytes, queue: Indices, count: int) -> int:
    """Add a state's unseen neighbours to the first `count` in `queue`, while there is room."""
    entry, end = pair_at(graph.starts, state)
    while entry < end and count < len(queue):
        neighbour = index_at(graph.neighbours, entry)
        put(queue, count, neighbour)
        count += not index_at(seen, neighbour)
        put(seen, neighbour, True)
        entry = following(entry)
    return count


@kernel
def _search(graph: Graph, steps: int, seen: Bytes, queue: Indices, count: int) -> int:
    head = 0
    while steps and head < count < len(queue):
        level, head, steps = queue[head:count], count, steps - 1
        for state in level:
            count = _visit(graph, state, seen, queue, count)
    return count


def reached(graph: Graph, sources: Any, steps: int, limit: int) -> Indices | None:
    """The states within `steps` steps of the `sources`, in order, if fewer than `limit`."""
    if len(sources) >= limit:
        return None
    seen, queue = np.zeros(len(graph.starts) - 1, np.uint8), np.empty(limit, np.int32)
    seen[sources], queue[: len(sources)] = True, sources
    count = _search(graph, steps, seen, queue, len(sources))
    return np.sort(queue[:count]) if count < limit else None


@kernel
def _breadth_first(forward: Graph, backward: Graph, root: int, seen: Bytes, order: Indices) -> None:
    """List all the states by their distance from `root`, then those of each other component."""
    count = 0
    for head in range(len(order)):
        if head == count:
            while seen[root]:
                root = (root + 1) % len(order)
            order[count], seen[root], count = root, True, count + 1
        soon = order[min(head + _AHEAD, count - 1)]
        prefetch(forward.neighbours, index_at(forward.starts, soon))
        prefetch(backward.neighbours, index_at(backward.starts, soon))
        count = _visit(forward, order[head], seen, order, count)
        count = _visit(backward, order[head], seen, order, count)


def local_order(forward: Graph, backward: Graph) -> Indices:
    """An order with neighbours close together. The second search starts from an edge."""
    order = np.zeros(len(forward.starts) - 1, np.int32)
    for _ in range(2):
        _breadth_first(forward, backward, int(order[-1]), np.zeros(len(order), np.uint8), order)
    return order


def _window_starts(n_states: int) -> Any:
    return np.linspace(0, max(0, n_states - _WINDOW), _WINDOWS + 2, dtype=int)[1:-1]


def _reads_by_line(graph: Graph) -> Iterator[Integers]:
    """How often each cache line of a vector is read, in each of a few windows of states."""
    n_states = len(graph.starts) - 1
    for state in _window_starts(n_states):
        begin, end = graph.starts[[state, min(state + _WINDOW, n_states)]]
        yield np.bincount(graph.neighbours[begin:end] // (CACHE_LINE // 8), minlength=1)


def lines_per_state(graph: Graph) -> float:
    return sum(map(np.count_nonzero, _reads_by_line(graph))) / (_WINDOW * _WINDOWS)


def is_dispersed(graph: Graph) -> bool:
    """Whether successors are far apart, with no hub, where additions would have to queue."""
    is_even = all(reads.max() <= _HUB_SHARE * reads.sum() for reads in _reads_by_line(graph))
    return is_even and lines_per_state(graph) > SCATTERED_LINES


def is_scrambled(graph: Graph) -> bool:
    """Whether neighbours are numbered far apart, in a model where they need not be."""
    n_states = len(graph.starts) - 1
    return lines_per_state(graph) > SCATTERED_LINES and all(
        reached(graph, [state], PROBE_STEPS, int(PROBE_SHARE * n_states)) is not None
        for state in _window_starts(n_states)
    )


def is_better(graph: Graph, other: Graph) -> bool:
    return 2 * lines_per_state(graph) < lines_per_state(other)
