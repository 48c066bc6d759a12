"""A policy as kernels read it: at each step, a weighted sum of a table and of chosen actions."""

from typing import NamedTuple

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import (
    CACHE_LINE,
    WIDTH,
    Bytes,
    Bytes3,
    Floats,
    Floats2,
    Floats3,
    Integers,
    empty,
)
from fastil.kernels.compiler import ZERO, helper, kernel
from fastil.kernels.primitives import (
    Four,
    Lanes,
    differing_bytes,
    following,
    if_equal,
    index_at,
    load,
    load_bytes,
    load_words,
    multiply_add,
    nonzero_lanes,
    number_at,
    prefetch,
    replaced,
    spread,
    store,
)
from fastil.kernels.schedule import next_task
from fastil.kernels.streams import stream_table

# Values this close to the best, relative to its size, tie with it.
TIE = 1e-12


class Rule(NamedTuple):
    """An axis over steps has length 1 if nothing changes along it."""

    tables: Floats3  # (any number, A, padded S)
    table_of_step: Integers  # (steps,)
    actions: Bytes3  # (members, steps, padded S × 1 or 4 bytes)
    weights: Floats2  # (steps, 1 + members): the table's, then each member's


# What a step's chances need, worked out once: where its table, weights and actions start, then
# the weights of the table and of the first member, the bytes in an action, and lanes of zeros.
Moment = tuple[int, int, int, float, float, int, Lanes]


@helper
def moment_of(rule: Rule, step: int, size: int) -> Moment:
    tables, table_of_step, actions, weights = rule
    row = min(step, len(weights) - 1)
    table = index_at(table_of_step, row) * tables.shape[1] * size
    weight = row * weights.shape[1]
    chosen = min(step, actions.shape[1] - 1) * actions.shape[2]
    first_weight = number_at(weights, weight + 1) if len(actions) else 0.0
    item_size = actions.shape[2] // size
    return table, weight, chosen, number_at(weights, weight), first_weight, item_size, spread(0.0)


@helper
def moment_like(zeros: Lanes, moment: Moment) -> Moment:
    """The same moment, for chances in as many lanes as `zeros`."""
    return moment[0], moment[1], moment[2], moment[3], moment[4], moment[5], zeros


@helper
def load_actions(like: Lanes, actions: Bytes, first: int, state: int, item_size: int) -> Lanes:
    """The actions from `state` on, in the row that starts at byte `first`."""
    index = first + state * item_size
    return load_bytes(like, actions, index) if item_size == 1 else load_words(like, actions, index)


@helper
def _chosen(actions: Bytes, moment: Moment, member: int, state: int) -> Lanes:
    first = member * actions.shape[1] * actions.shape[2] + moment[2]
    return load_actions(moment[6], actions, first, state, moment[5])


@helper
def first_choice(rule: Rule, moment: Moment, state: int) -> Lanes:
    """The first member's actions from `state` on, for `chance`."""
    return _chosen(rule.actions, moment, ZERO, state) if moment[4] != 0.0 else moment[6]


@helper
def chance(rule: Rule, moment: Moment, choice: Lanes, action: int, state: int) -> Lanes:
    """The probability of `action` from `state` on, in as many lanes as the moment has."""
    tables, _, actions, weights = rule
    result = if_equal(choice, action, moment[4], 0.0)
    if moment[3] != 0.0:
        pair = moment[0] + action * tables.shape[2] + state
        result = result + moment[3] * stream_table(choice, tables, pair)
    member = ZERO + 1
    while member < len(actions):
        weight = number_at(weights, moment[1] + 1 + member)
        result = result + if_equal(_chosen(actions, moment, member, state), action, weight, 0.0)
        member = following(member)
    return result


@helper
def mean_cost(rule: Rule, moment: Moment, costs: Floats, table: int, state: int) -> Lanes:
    """Σ_a π(a) c(a) for a slice, with one `table` of the `costs`."""
    _, n_actions, size = costs.shape
    choice, mean = first_choice(rule, moment, state), spread(0.0)
    for action in range(n_actions):
        cost = stream_table(mean, costs, (table * n_actions + action) * size + state)
        mean = multiply_add(chance(rule, moment, choice, action, state), cost, mean)
    return mean


@helper
def four_shares(rule: Rule, moment: Moment, first: int, n_actions: int, state: int) -> Four:
    """The `chance` of four actions from `first` on, with one look at each of the rule's terms."""
    (tables, _, actions, weights), zeros = rule, moment[6]
    shares, member = (zeros, zeros, zeros, zeros), ZERO
    if moment[3] != 0.0:
        pair = moment[0] + first * tables.shape[2] + state
        for offset in range(len(shares)):
            if first + offset < n_actions:
                share = moment[3] * stream_table(zeros, tables, pair + offset * tables.shape[2])
                shares = replaced(shares, offset, share)
    while member < len(actions):
        weight = number_at(weights, moment[1] + 1 + member)
        chosen = _chosen(actions, moment, member, state) - first
        for offset in range(len(shares)):
            share = shares[offset] + if_equal(chosen, offset, weight, 0.0)
            shares = replaced(shares, offset, share)
        member = following(member)
    return shares


def mixing_work(rule: Rule, pairs: int) -> int:
    """What a step's chances cost for so many `pairs`, beyond those of a rule with one member."""
    return 2 * pairs * max(0, len(rule.actions) - 1)


@kernel
def _tabulate(plan: Integers, worker: int, rule: Rule, first_step: int, out: Floats3) -> None:
    _, n_actions, size = out.shape
    while True:
        row, low, high = next_task(plan, worker)
        if row < 0:
            return
        moment = moment_of(rule, first_step + row, size)
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            choice = first_choice(rule, moment, state)
            for action in range(n_actions):
                index = (row * n_actions + action) * size + state
                store(out, index, chance(rule, moment, choice, action, state))


def tabulate(rule: Rule, first_step: int, steps: int, n_actions: int, size: int) -> Floats:
    """The probabilities at consecutive steps, `(steps, A, padded S)`."""
    out = empty(steps, n_actions, size)
    driver.run(_tabulate, (rule, first_step, out), size // WIDTH, 2 * n_actions * size, steps)
    return out


def table_at(rule: Rule, step: int, n_actions: int, size: int) -> Floats:
    """One step's `(A, padded S)` probabilities. They may be the rule's own: do not write."""
    tables, table_of_step, actions, weights = rule
    row = min(step, len(weights) - 1)
    if not len(actions) and weights.item(row) == 1:
        table: Floats = tables[table_of_step.item(row)]
        return table
    return tabulate(rule, step, 1, n_actions, size).reshape(n_actions, size)


def varies_by_bytes(rule: Rule, size: int) -> bool:
    """Whether the rule varies, and only in its one member's actions, of a byte each."""
    members, steps, length = rule.actions.shape
    return len(rule.weights) == 1 and members == 1 and steps > 1 and length == size


@kernel
def _flag_steps(
    plan: Integers, worker: int, rule: Rule, forbidden: Floats2, can_skip: bool, flags: Integers
) -> None:
    """If it `can_skip`, a slice that repeats the step before is checked only there."""
    n_actions, size = forbidden.shape
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        moment = moment_of(rule, step, size)
        misplaced, now = spread(0.0), step * size
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            if (
                step
                and can_skip
                and not differing_bytes(rule.actions, now + state, now + state - size)
            ):
                continue
            choice = first_choice(rule, moment, state)
            for action in range(n_actions):
                barred = load(forbidden, action * size + state)
                misplaced = misplaced + barred * chance(rule, moment, choice, action, state)
        if nonzero_lanes(misplaced):
            flags[step] = 1


def first_forbidden_step(rule: Rule, steps: int, forbidden: Floats) -> int | None:
    """The first step that gives any probability to a pair where `forbidden` is 1."""
    flags = np.zeros(steps, np.int64)
    size = forbidden.shape[1]
    arguments = rule, forbidden, varies_by_bytes(rule, size), flags
    work = 2 * forbidden.size + mixing_work(rule, forbidden.size)
    driver.run(_flag_steps, arguments, size // WIDTH, work, steps, reach=0)
    first = int(flags.argmax())
    return first if flags[first] else None


@helper
def _first_change(actions: Bytes, row: int, length: int, begin: int, end: int) -> int:
    """About where, from `begin` until `end`, a row differs from the one before; or else −1."""
    index, last = row + begin, row + end
    while index + CACHE_LINE <= last:
        prefetch(actions, index + 32 * CACHE_LINE)
        bits = 0
        for part in range(index, index + CACHE_LINE, WIDTH):
            bits |= differing_bytes(actions, part, part - length)
        if bits:
            break
        index += CACHE_LINE
    while index < last and not differing_bytes(actions, index, index - length):
        index += WIDTH
    return index - row if index < last else -1


@helper
def _change_at(rule: Rule, step: int, latest: int) -> int:
    """Where `step` differs from the one before, or −1. Changes are often near the `latest`."""
    _, table_of_step, actions, weights = rule
    row, before = min(step, len(weights) - 1), min(step - 1, len(weights) - 1)
    is_same = table_of_step[row] == table_of_step[before]
    for term in range(weights.shape[1]):
        is_same &= weights[row, term] == weights[before, term]
    found, length = -1 if is_same else latest, actions.shape[2]
    for member in range(len(actions)):
        here = (member * actions.shape[1] + step) * length
        for begin, end in (latest, length), (0, latest):
            if found < 0 and weights[row, 1 + member]:
                found = _first_change(actions, here, length, begin, end)
    return found


@kernel
def _longest_repeat(rule: Rule, horizon: int, out: Integers) -> None:
    begin, latest = 0, ZERO
    for step in range(1, horizon + 1):
        found = latest if step == horizon else _change_at(rule, step, latest)
        if found >= 0:
            if step - begin > out[1] - out[0]:
                out[0], out[1] = begin, step
            begin, latest = step, found


def steady_steps(rule: Rule, horizon: int) -> tuple[int, int]:
    """The longest range of steps over which a time-varying rule stays the same."""
    out = np.zeros(2, np.int64)
    _longest_repeat(rule, horizon, out)
    return out.item(0), out.item(1)
