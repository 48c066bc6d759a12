"""Turning a matrix over state-action pairs into a policy's chain over states."""

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import (
    NO_POSITIONS,
    WIDTH,
    Floats,
    Floats2,
    Floats3,
    Indices,
    Integers,
    Positions,
    empty,
    zeros,
)
from fastil.kernels.bundles import Bundle, bundle_work
from fastil.kernels.compiler import helper, kernel
from fastil.kernels.layout import Layout
from fastil.kernels.primitives import (
    following,
    index_at,
    load,
    multiply_add,
    number_at,
    pair_at,
    put,
    scatter,
    spread,
    store,
)
from fastil.kernels.rule import Rule, chance, first_choice, mean_cost, moment_of, table_at
from fastil.kernels.schedule import next_task
from fastil.kernels.transitions import Transitions


@helper
def collapse_entries(
    pairs: Indices,
    probabilities: Floats,
    places: Positions,
    table: Floats,
    weights: Floats,
    begin: int,
    end: int,
) -> None:
    """Add π(a|s) P(z|s,a) to the weight of the link from s to z, for a range of entries."""
    for entry in range(begin, end):
        share = number_at(table, index_at(pairs, entry)) * number_at(probabilities, entry)
        place = index_at(places, entry)
        put(weights, place, number_at(weights, place) + share)


@kernel
def _collapse_slices(
    plan: Integers,
    worker: int,
    starts: Indices,
    pairs: Indices,
    probabilities: Floats,
    places: Positions,
    tables: Floats3,
    weights: Floats2,
) -> None:
    rows = WIDTH * tables.shape[1]
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        begin, end = starts[low * rows], starts[min(high * rows, len(starts) - 1)]
        collapse_entries(pairs, probabilities, places, tables[step], weights[step], begin, end)


@kernel
def _collapse_bundle(
    plan: Integers,
    worker: int,
    bundle: Bundle,
    rule: Rule,
    at_step: int,
    n_actions: int,
    places: Positions,
    weights: Floats,
) -> None:
    """Mix the actions' weights in each slot. They go to their `places`, if there are any."""
    bounds, slots, _, shared, terms = bundle
    moment, shares = moment_of(rule, at_step, len(bounds) // 3 * WIDTH), np.empty(n_actions * WIDTH)
    while True:
        step, low, high = next_task(plan, worker)
        if step < 0:
            return
        for piece in range(low, high):
            choice = first_choice(rule, moment, piece * WIDTH)
            for action in range(n_actions):
                store(shares, action * WIDTH, chance(rule, moment, choice, action, piece * WIDTH))
            spills, end = pair_at(bounds, 3 * piece + 2)
            for slot in range(index_at(bounds, 3 * piece), end):
                mixed, action = spread(0.0), 0
                while action < n_actions:
                    share = load(shares, action * WIDTH)
                    if slot >= spills:
                        lane = index_at(slots, 2 * slot + 1) % WIDTH
                        share = spread(number_at(shares, action * WIDTH + lane))
                    factors = load(shared, index_at(terms, slot * terms.shape[1] + action))
                    mixed = multiply_add(share, factors, mixed)
                    action = following(action)
                if len(places):
                    scatter(weights, places, slot * WIDTH, mixed)
                else:
                    store(weights, slot * WIDTH, mixed)


def collapse(transitions: Transitions, tables: Floats, places: Positions, n_weights: int) -> Floats:
    """The weights of the chain under each table of probabilities, with each entry at its place."""
    weights = zeros(len(tables), n_weights)
    entries = transitions.starts, transitions.pairs, transitions.probabilities, places
    work = 8 * (len(places) + tables[0].size)
    driver.run(
        _collapse_slices,
        (*entries, tables, weights),
        transitions.slices,
        work,
        len(tables),
        reach=0,
    )
    return weights


def full_chain(transitions: Transitions, rule: Rule, step: int, forward: bool) -> Layout:
    """The S × S chain of one step of a rule, transposed for going `forward`."""
    pattern, bundle, n_actions = (
        transitions.pattern(forward),
        transitions.bundle,
        transitions.n_actions,
    )
    bounds, slots, columns, blank, stencil_ends = pattern.layout
    if bundle is None:
        table = table_at(rule, step, n_actions, transitions.size)
        weights = collapse(transitions, table[None], pattern.places, len(blank))[0]
    else:
        places, size = transitions.turned if forward else (NO_POSITIONS, len(blank))
        weights = zeros(size) if forward else empty(size)
        arguments, work = (bundle, rule, step, n_actions, places, weights), bundle_work(bundle)
        driver.run(_collapse_bundle, arguments, transitions.slices, 2 * (work + len(places)))
    return Layout(bounds, slots, columns, weights, stencil_ends)


@kernel
def _mean_costs(
    plan: Integers, worker: int, rule: Rule, at_step: int, costs: Floats3, out: Floats
) -> None:
    size = costs.shape[2]
    moment = moment_of(rule, at_step, size)
    while True:
        row, low, high = next_task(plan, worker)
        if row < 0:
            return
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            store(out, row * size + state, mean_cost(rule, moment, costs, row, state))


def mean_costs(rule: Rule, step: int, costs: Floats) -> Floats:
    """What each state costs under one step of a rule, for each table of `costs` in turn."""
    tables, n_actions, size = costs.shape
    out = empty(tables * size)
    driver.run(_mean_costs, (rule, step, costs, out), size // WIDTH, 4 * n_actions * size, tables)
    return out
