"""Sampled episodes, for when sampling is the point."""

import numpy as np

from fastil.kernels import driver
from fastil.kernels.buffers import NO_ROW, Integers
from fastil.kernels.rule import Rule
from fastil.kernels.sampling import Outcomes, draw_answers, list_episodes, walk_episodes
from fastil.model import inputs
from fastil.model.demonstrations import Demonstrations
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture, members_of
from fastil.model.policy import Policy
from fastil.support.memory import ensure_room

Seed = int | np.random.Generator | None

_BATCH_STEPS = 1 << 22
_WORK_PER_DRAW = 40
_FEWER = "Draw fewer episodes; evaluate needs none."


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))


def _batch(mdp: MDP, rule: Rule, first: int, count: int, rng: np.random.Generator) -> Integers:
    """The four columns of `count` episodes, numbered from `first`."""
    ensure_room((mdp.horizon + 1, count), "sample", "Use a shorter horizon.")
    states = np.empty((mdp.horizon + 1, count), np.int32)
    actions = np.empty((mdp.horizon, count), np.int32)
    states[0] = rng.choice(mdp.n_states, count, p=mdp.start)
    lengths, seed, shape = np.zeros(count, np.int64), _seed(rng), mdp.prepared.costs.shape[1:]
    for (transitions, stop), begin, end in mdp.prepared.stretches(0, mdp.horizon):
        stopping = NO_ROW if stop is None else stop.ravel()
        outcomes = Outcomes(
            transitions.starts, transitions.successors, transitions.cumulative, stopping
        )
        arguments = outcomes, rule, shape, seed, begin, states, actions, lengths
        driver.run(
            walk_episodes, arguments, count, 2 * _WORK_PER_DRAW * count, end - begin, reach=0
        )
    ends = np.cumsum(lengths)
    columns = np.empty((4, ends[-1]), np.int64)
    driver.run(list_episodes, (states, actions, ends, first, columns), count, 8 * columns.size)
    return columns


def _episodes(mdp: MDP, rule: Rule, count: int, rng: np.random.Generator) -> Integers:
    length = max(1, _BATCH_STEPS // mdp.horizon)
    batches, rows = [], 0
    for first in range(0, count, length):
        batches.append(_batch(mdp, rule, first, min(length, count - first), rng))
        rows += batches[-1].shape[1]
        if count > length:
            # The batches so far tell how long episodes are. Joining them needs a second copy.
            expected = rows * count // min(count, first + length)
            ensure_room((8, expected), "sample", _FEWER)
    return batches[0] if len(batches) == 1 else np.concatenate(batches, axis=1)


def sample(
    mdp: MDP, policy: Policy | EpisodeMixture, episodes: int, rng: Seed = None
) -> Demonstrations:
    """Draw episodes, listed one after another. A seed gives the same ones on any thread count."""
    weights, rules = zip(*members_of(mdp, policy), strict=True)
    episodes, generator = inputs.as_count(episodes, "episodes"), inputs.as_generator(rng)
    ensure_room((8, episodes), "sample", _FEWER)
    if len(rules) == 1:
        return Demonstrations.trusted(*_episodes(mdp, rules[0], episodes, generator))
    member_of_episode = generator.choice(len(rules), episodes, p=weights)
    parts = []
    for member in np.unique(member_of_episode):
        numbers = np.flatnonzero(member_of_episode == member)
        parts.append(_episodes(mdp, rules[member], len(numbers), generator))
        parts[-1][0] = numbers[parts[-1][0]]
    columns = np.concatenate(parts, axis=1)
    return Demonstrations.trusted(*columns.take(np.argsort(columns[0], kind="stable"), axis=1))


def answers(
    mdp: MDP, rule: Rule, steps: Integers, states: Integers, rng: np.random.Generator
) -> Integers:
    """Ask `rule` for an action at each of some valid steps and states."""
    out = np.empty(len(states), np.int64)
    arguments = rule, len(mdp.prepared.start), _seed(rng), steps, states, out
    driver.run(draw_answers, arguments, len(out), _WORK_PER_DRAW * len(out))
    return out
