"""The values of many policies."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastil.exact import settling
from fastil.exact.values import evaluate
from fastil.kernels import driver
from fastil.kernels.buffers import NO_POSITIONS, WIDTH, Floats, empty, padded
from fastil.kernels.many import Batch, Links, evaluate_batch
from fastil.kernels.neighbourhoods import SCATTERED_LINES, lines_per_state
from fastil.kernels.rule import table_at
from fastil.model import inputs, rules
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture
from fastil.model.policy import Policy

# With fewer policies, or with chains that outgrow the cache together, one at a time is faster.
_FEWEST_POLICIES = 6
_MOST_ITEMS = 200_000
# A larger model's own passes use every thread, so it takes several blocks of policies to beat them.
_FEWEST_IF_LARGE = 4 * WIDTH
# The most vectors that a thread then holds, and links that it collapses.
_MOST_VECTORS, _MOST_LINKS = 450_000, 130_000
# Up to here, one policy spends most of its time being checked and collapsed.
_SHORT_HORIZON = 10
# A lane reads the links of every action. Reading one action's rows is quicker if they are so many
# times fewer, unless there is so little work that the call itself takes the time.
_LINKS_PER_OWN_ENTRY, _CALL_WORK = 16, 800_000
# A listed policy's table is copied for the lanes. On a large model, this much work repays a pair.
_WORK_PER_COPIED_PAIR = 100
# A block of policies runs to its end without a pause for Ctrl-C.
_MOST_STEPS_OF_ITEMS = 100_000_000
_BATCH_ITEMS = 1 << 22
# With more than this in a block's chains, up to so many steps are taken a tile at a time.
CACHED_ITEMS = 1 << 16
_DEPTH = 8


def _lanes_pay(mdp: MDP, count: int) -> bool:
    if count < _FEWEST_POLICIES or mdp.dynamics_vary or mdp.payoff_varies:
        return False
    transitions = mdp.prepared.dynamics[0].transitions
    items = len(transitions.successors) + mdp.allowed.size
    if items * mdp.horizon > _MOST_STEPS_OF_ITEMS:
        return False
    return items <= _MOST_ITEMS or (count >= _FEWEST_IF_LARGE and _suits_lanes(mdp))


def _suits_lanes(mdp: MDP) -> bool:
    """Whether a large model does. Often one policy's chain is as quick, or is on a stand-in."""
    if 3 * mdp.n_states + mdp.allowed.size > _MOST_VECTORS or mdp.reachable:
        return False
    transitions = mdp.prepared.dynamics[0].transitions
    links = len(transitions.departures[1])
    if mdp.horizon <= _SHORT_HORIZON or links <= _MOST_LINKS // 2:
        return True
    is_thin = links <= _MOST_LINKS or 2 * links > len(transitions.successors)
    return is_thin and lines_per_state(transitions.graph) > SCATTERED_LINES


def _actions_go_alone(mdp: MDP) -> bool:
    """Whether a policy given as actions is quicker by itself, where tables take lanes."""
    if mdp.prepared.items * (mdp.horizon + _SHORT_HORIZON) <= _CALL_WORK:
        return False
    transitions = mdp.prepared.dynamics[0].transitions
    entries, links = len(transitions.successors), len(transitions.departures[1])
    is_nearly_certain = entries < 1.5 * np.count_nonzero(mdp.allowed)
    return bool(is_nearly_certain or links * mdp.n_actions >= _LINKS_PER_OWN_ENTRY * entries)


def _collapsing_pays(mdp: MDP) -> bool:
    """A link reads two vectors. Left apart, an entry reads one, and so does a pair."""
    transitions = mdp.prepared.dynamics[0].transitions
    entries, links = len(transitions.successors), len(transitions.departures[1])
    saved = entries + mdp.allowed.size - 2 * links
    return links <= _MOST_LINKS and saved * mdp.horizon > 2 * entries


def _links(mdp: MDP) -> Links:
    transitions = mdp.prepared.dynamics[0].transitions
    entries = transitions.starts, transitions.probabilities
    if _collapsing_pays(mdp):
        starts, successors, links = transitions.departures
        return Links(*entries, starts, successors, links, True)
    pairs = np.arange(0, len(transitions.starts), transitions.n_actions, dtype=np.int32)
    return Links(*entries, pairs, transitions.successors, NO_POSITIONS, False)


def _looks(mdp: MDP) -> Floats:
    """When `evaluate_batch` sees whether a block has settled. The last look is at the start."""
    looks, left, steps = [], mdp.horizon, settling.first_look(mdp, mdp.discount)
    while left:
        steps = min(steps, left)
        left -= steps
        looks.append((steps, *settling.bound_for(mdp, left)))
        steps = 1 + (mdp.horizon - left) // 4
    return np.array(looks)


def _in_lanes(
    mdp: MDP, count: int, tables_at: Callable[[slice], Any], by_state: int, by_action: int
) -> Floats:
    """The values of unchecked tables; not finite for those that need a closer look.

    The tables are asked for a batch at a time, since all of them may not fit in memory.
    """
    prepared, transitions = mdp.prepared, mdp.prepared.dynamics[0].transitions
    links = _links(mdp)
    scratch = empty(driver.max_threads(), (3 * mdp.n_states + links.link_starts.item(-1)) * WIDTH)
    reach = WIDTH * max(1, transitions.slice_reach)
    cached_states = CACHED_ITEMS * mdp.n_states // scratch.shape[1]
    depth = 1 if cached_states >= mdp.n_states else max(1, min(_DEPTH, cached_states // reach))
    model = (
        links,
        prepared.costs[0],
        prepared.allowed.forbidden,
        np.array([prepared.start, prepared.final]),
        _looks(mdp),
        settling.can_end(mdp),
    )
    work = (3 * mdp.n_states + len(links.successors)) * WIDTH * (mdp.horizon + 8) // 2
    blocks = min(driver.CHUNK_WORK // work, _BATCH_ITEMS // (WIDTH * prepared.costs[0].size))
    length = WIDTH * max(driver.max_threads(), blocks)
    values = np.empty(padded(count))
    for first in range(0, count, length):
        part = np.require(tables_at(slice(first, first + length)), np.float64, ["C", "A"])
        # Spare lanes repeat the last policy.
        offsets = np.arange(padded(len(part))).clip(max=len(part) - 1) * part[0].size
        batch = Batch(part.ravel(), offsets.astype(np.uint32), by_state, by_action)
        arguments = batch, *model, mdp.discount, depth, reach, scratch, values[first:]
        driver.run(evaluate_batch, arguments, len(offsets) // WIDTH, work * len(offsets) // WIDTH)
    return prepared.sign * values[:count] + 0.0


def _members_for_lanes(mdp: MDP, members: Iterable[Any]) -> list[int]:
    fitting = {
        index: member.rule
        for index, member in enumerate(members)
        if isinstance(member, Policy)
        and member.is_stationary
        and member.has_shape(mdp.prepared.allowed)
    }
    items = mdp.prepared.items
    is_repaid = items * mdp.horizon >= _WORK_PER_COPIED_PAIR * mdp.allowed.size
    if not ((items <= _MOST_ITEMS or is_repaid) and _lanes_pay(mdp, len(fitting))):
        return []
    if not _actions_go_alone(mdp):
        return list(fitting)
    chosen = [index for index, rule in fitting.items() if not rules.is_chosen(rule)]
    return chosen if _lanes_pay(mdp, len(chosen)) else []


def _evaluate_member(mdp: MDP, index: int, member: Any) -> float:
    try:
        return evaluate(
            mdp, Policy.from_probabilities(member) if type(member) is np.ndarray else member
        )
    except (TypeError, ValueError) as error:
        raise type(error)(f"policies[{index}]: {error}") from None


def evaluate_many(mdp: MDP, policies: Iterable[Policy | EpisodeMixture] | ArrayLike) -> Floats:
    """The `(n,)` values of a sequence of policies, or of one `(n, S, A)` array of probabilities."""
    inputs.expect(mdp, MDP, "mdp")
    members: Any = policies
    if not isinstance(policies, np.ndarray) or not policies.ndim:
        members = inputs.as_sequence(policies, "policies", "a policy for each value")
    values = np.full(len(members), np.nan)
    is_numeric = getattr(members, "dtype", object) != np.dtype(object)
    if is_numeric or (
        len(members) and not any(isinstance(m, Policy | EpisodeMixture) for m in members)
    ):
        members = inputs.as_numbers(members, "policies")
        inputs.expect_shape(members, (len(members), *mdp.allowed.shape), "policies", "(n, S, A)")
        if _lanes_pay(mdp, len(members)):
            values = _in_lanes(mdp, len(members), members.__getitem__, mdp.n_actions, 1)
    elif chosen := _members_for_lanes(mdp, members):
        size = mdp.prepared.costs.shape[2]

        def tables_at(batch: slice) -> list[Floats]:
            policies = (members[index] for index in chosen[batch])
            tables = (table_at(policy.rule, 0, policy.width, size) for policy in policies)
            return [rules.widen(table[None], mdp.n_actions) for table in tables]

        values[chosen] = _in_lanes(mdp, len(chosen), tables_at, 1, size)
    for index in np.flatnonzero(~np.isfinite(values)).tolist():
        values[index] = _evaluate_member(mdp, index, members[index])
    return values
