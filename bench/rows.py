"""A row of the benchmark: one piece of work, done by fastil and by its peers."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pytest

from bench.call import Call, best_in_turns

MOST_ROUNDS = 200
# A call longer than this many seconds hardly gains from warming up.
SLOW = 0.3
# A peer that is this many times slower than another is not timed again.
OUT_OF_THE_RACE = 3


class Target(NamedTuple):
    """fastil should be `factor` times as fast as the fastest of `peers`, or of all if None.

    A peer's name up to any underscore stands for all its forms: "jax" covers "jax_thin".
    """

    factor: float
    label: str = "the fastest peer"
    peers: tuple[str, ...] | None = None

    def covers(self, peer):
        return self.peers is None or peer in self.peers or peer.split("_")[0] in self.peers


def assert_close(found, expected):
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12 * np.abs(expected).max())


@dataclass(frozen=True, eq=False)
class Row:
    """`prepare(contender)` gives the Call of "fastil" or of one of the peers.

    fastil's answer is checked against the first peer's, and so are the other peers'.
    """

    table: str
    model: str
    work: str
    case: str
    peers: tuple[str, ...]
    targets: tuple[Target, ...]
    prepare: Callable[[str], Call] = field(repr=False)
    check: Callable = field(default=assert_close, repr=False)


def cases(rows):
    """One test for each contender in each row, with an id that `-k` can pick apart."""
    return [
        pytest.param(row, name, id="-".join(filter(None, (row.model, row.work, row.case, name))))
        for row in rows
        for name in (*row.peers, "fastil")
    ]


def _digest(answer):
    """A table's first and last rows, and a weighted sum of each row, instead of its gigabyte."""
    answer = np.asarray(answer)
    if answer.ndim < 2:
        return answer.copy()
    weights = np.random.default_rng(0).random(answer.shape[1])
    # Not BLAS, whose threads would go on spinning through the timing that follows.
    return np.concatenate([answer[0], answer[-1], np.einsum("ts,s->t", answer, weights)])


@lru_cache(maxsize=1)
def _entered(row):
    """The latest row's Calls and answers, by contender."""
    return {}, {}


def _first_call(row, contender):
    """The contender's Call and the seconds that it first took; its answer is kept."""
    calls, answers = _entered(row)
    call = calls[contender] = row.prepare(contender)
    result, seconds = call.once()
    answers[contender] = _digest(call.read(result))
    return call, seconds


def measure(benchmark, row, contender, seconds):
    """Check the contender's answer, then time it for about `seconds`; the best call counts."""
    call, first = _first_call(row, contender)
    (_, answers), reference = _entered(row), row.peers[0]
    if contender != reference:
        if reference not in answers:
            _first_call(row, reference)
        row.check(answers[contender], answers[reference])
    if benchmark.disabled:
        return benchmark.pedantic(lambda: None)
    pilot = min(first, call.best(1)) if first < SLOW else first
    benchmark.group = f"{row.model} {row.work} {row.case}"
    rounds = int(np.clip(seconds / pilot, 1, MOST_ROUNDS))
    benchmark.pedantic(call.run, setup=lambda: (call.fresh(), {}), rounds=rounds)
    best = min(pilot, benchmark.stats["min"])
    if best < SLOW <= first:
        # Only the first call was slow: it compiled a kernel, or prepared a layout.
        return min(best, call.best(1, seconds))
    return best


def rematch(row, times, turns, seconds):
    """Better `times`, from more `turns` of fastil and of each peer that could decide a ratio."""
    (calls, _), names = _entered(row), {"fastil"}
    for target in row.targets:
        rivals = {name: times[name] for name in row.peers if name in times and target.covers(name)}
        names |= {n for n, time in rivals.items() if time < OUT_OF_THE_RACE * min(rivals.values())}
    names = [name for name in times if name in names]
    timers = [partial(calls[n].best, 1 + (times[n] < SLOW), seconds) for n in names]
    found = best_in_turns(timers, turns)
    return {name: min(time, times[name]) for name, time in zip(names, found, strict=False)}
