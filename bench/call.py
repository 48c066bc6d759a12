"""One contender's way to do one piece of work."""

from collections.abc import Callable
from time import perf_counter
from typing import NamedTuple


class Call(NamedTuple):
    """Only `run` is timed. `fresh` makes its arguments anew; `read` makes its result comparable."""

    run: Callable
    fresh: Callable[[], tuple] = tuple
    read: Callable = lambda result: result

    def once(self):
        """The result of one call, and the seconds that it took."""
        arguments = self.fresh()
        began = perf_counter()
        result = self.run(*arguments)
        return result, perf_counter() - began

    def best(self, rounds, seconds=0):
        """The shortest time in `rounds` calls, or in as many more as fit in `seconds`."""
        times, deadline = [], perf_counter() + seconds
        while len(times) < rounds or perf_counter() < deadline:
            times.append(self.once()[1])
        return min(times)


def best_in_turns(timers, turns):
    """The least that each of `timers` gives. Taking turns, all meet the machine's slow spells."""
    times = [[timer() for timer in timers] for _ in range(turns)]
    return [min(each) for each in zip(*times, strict=True)]
