"""The training algorithms and the paper's other quantities, as tight SciPy and NumPy loops.

The training loops return the learned policy's value and the expert's. They keep no history and
check nothing, so they do less than fastil.
"""

from itertools import pairwise

import numpy as np

from bench.models import is_stationary
from bench.peers.loops import Csr, by_action, lowest


def smile_on_groups(model, expert, groups, alpha, iterations):
    """A function that runs SMILe with `Tabular(groups)` and a stationary expert, on dense BLAS."""
    n_states, n_actions = model.cost.shape
    transitions = model.transitions.toarray().reshape(n_states, n_actions, n_states)
    states, n_groups = np.arange(n_states), groups.max() + 1
    cells = groups * n_actions + expert
    distributions = np.empty((model.horizon, n_states))
    distributions[0] = model.start
    steps = list(pairwise(distributions))
    ones, choices = np.ones(model.horizon), np.eye(n_actions)
    chain = np.empty((n_states, 1, n_states))
    matrix = chain[:, 0]

    def visits(table):
        np.matmul(table[:, None, :], transitions, out=chain)
        for now, following in steps:
            now.dot(matrix, following)
        return ones @ distributions

    def value(table):
        return visits(table) @ np.einsum("sa,sa->s", table, model.cost)

    def run():
        teacher, learned, share = choices[expert], np.zeros(model.cost.shape), 1.0
        for _ in range(iterations):
            weights = visits(share * teacher + learned)
            labels = np.bincount(cells, weights, n_groups * n_actions).reshape(n_groups, n_actions)
            # The start is spread, so every group has data.
            learned[states, labels.argmax(axis=1)[groups]] += alpha * share
            share *= 1 - alpha
        return value(learned / (1 - share)), value(teacher)

    return run


class Training(Csr):
    """`Noisy(Tabular(), noise)` learning from a time-varying deterministic expert."""

    def __init__(self, model, expert, noise):
        super().__init__(model)
        self.expert, self.expert_pairs = expert, self.pairs(expert)
        n_actions = model.n_actions
        # Column a is the noisy form of action a; the last is for states with no data.
        noisy = np.where(np.eye(n_actions), 1 - noise, noise / (n_actions - 1))
        self.choices = np.column_stack([noisy, np.full(n_actions, 1 / n_actions)])

    def fit(self, labels):
        least, actions = np.empty(len(self.states)), np.empty(len(self.states), np.int8)
        lowest(-labels.reshape(self.cost.shape), least, actions)
        actions[least == 0] = len(self.cost)
        return self.choices.take(actions, axis=1)

    def labels(self, distributions):
        labels = np.zeros(self.cost.size)
        for pairs, distribution in zip(self.expert_pairs, distributions, strict=True):
            np.add.at(labels, pairs, distribution)
        return labels

    def expert_value(self, labels):
        return np.einsum("p,p", labels, self.cost.ravel())

    def forward_training(self):
        distribution, value = self.model.start, 0.0
        for actions in self.expert:
            flow = self.fit(self.flow(distribution, actions))
            flow *= distribution
            value += np.einsum("as,as", flow, self.cost)
            distribution = self.push(flow.ravel())
        return value, self.evaluate(self.expert)

    def dagger(self, iterations):
        pooled = self.labels(self.forward(self.expert))
        expert_value, least_loss = self.expert_value(pooled), np.inf
        for _ in range(iterations):
            table = self.fit(pooled)
            labels = self.labels(self.forward(table))
            visits = labels.reshape(table.shape).sum(axis=0)
            loss = np.einsum("p,p", labels, 1 - table.ravel())
            if loss < least_loss:
                least_loss, value = loss, np.einsum("s,s", visits, self.mean(self.cost, table))
            pooled += labels
        return value, expert_value

    def mixed(self, share, learned):
        """The distributions when the expert acts with chance `share`, and `learned` is the rest."""
        chain = self.mix(learned).T
        yield (distribution := self.model.start)
        for _, expert_chain, _ in self.chains(self.expert[:-1]):
            taught = expert_chain @ distribution
            taught *= share
            distribution = chain @ distribution
            distribution += taught
            yield distribution

    def smile(self, alpha, iterations):
        labels = self.labels(self.forward(self.expert))
        expert_value = self.expert_value(labels)
        learned, share = alpha * self.fit(labels), 1 - alpha
        for _ in range(iterations - 1):
            learned += alpha * share * self.fit(self.labels(self.mixed(share, learned)))
            share *= 1 - alpha
        return self.evaluate(learned / (1 - share)), expert_value


class Counting(Csr):
    """One column of distributions for each count, all moved by one sparse product."""

    def deviations(self, base, other, up_to):
        """The values and the average distributions, for 0 … `up_to` steps of `other`."""
        deviating = self.chain(other).T.tocsr(), self.mean(self.cost, other)
        if is_stationary(base):
            steps = [(self.chain(base).T.tocsr(), self.mean(self.cost, base))] * self.model.horizon
        else:
            steps = (step[1:] for step in self.chains(base))
        distributions = self.model.start[:, None]
        visits, values = np.zeros_like(distributions), np.zeros(1)
        for step, usual in enumerate(steps):
            chains, costs = zip(usual, deviating, strict=True)
            width = min(step + 2, up_to + 1)
            shares = np.arange(width) / (step + 1)
            visits += distributions
            visits = _blend(visits, visits, shares)
            values = _blend(*(values + cost @ distributions for cost in costs), shares)
            distributions = _blend(*(chain @ distributions for chain in chains), shares)
        return values, visits.T / self.model.horizon

    def mistakes(self, table, expert):
        """For a model whose episodes do not stop."""
        agreed = np.where(expert == np.arange(len(table))[:, None], table, 0)
        keep, err = self.mix(agreed).T.tocsr(), self.mix(table - agreed).T.tocsr()
        distributions = self.model.start[:, None]
        for count in range(1, self.model.horizon + 1):
            following = np.empty((len(self.states), count + 1))
            following[:, :-1], following[:, -1] = keep @ distributions, 0
            following[:, 1:] += err @ distributions
            distributions = following
        return distributions.sum(axis=0)


def _blend(kept, moved, shares):
    """Column j is (1 − share) of `kept`'s column j and that share of `moved`'s column j − 1."""
    moved = moved[..., : len(shares) - 1] * shares[1:]
    if kept.shape[-1] == len(shares):
        kept *= 1 - shares
        kept[..., 1:] += moved
        return kept
    result = np.empty((*kept.shape[:-1], len(shares)))
    result[..., 0], result[..., 1:] = 0, moved
    result[..., :-1] += kept * (1 - shares[:-1])
    return result


class Sampler(Csr):
    """All episodes advance together. For a model whose episodes do not stop."""

    def __init__(self, model):
        super().__init__(model)
        self.thresholds = by_action(self.weights.cumsum(axis=1))[:-1]
        # Rounding must not let a draw pass a short row's last entry.
        self.thresholds[by_action(self.weights)[1:] == 0] = np.inf

    def sample(self, table, episodes, seed):
        """The states and the actions, each (T, episodes)."""
        rng, thresholds = np.random.default_rng(seed), table.cumsum(axis=0)[:-1]

        def draw(thresholds, rows):
            chance, drawn = rng.random(episodes), np.zeros(episodes, np.int8)
            for threshold in thresholds:
                drawn += chance >= threshold.take(rows)
            return drawn

        states = np.empty((self.model.horizon, episodes), np.intp)
        actions = np.empty(states.shape, np.int8)
        states[0] = rng.choice(len(self.states), episodes, p=self.model.start)
        for step, now in enumerate(states):
            actions[step] = draw(thresholds, now)
            if step + 1 < len(states):
                pairs = actions[step] * np.intp(len(self.states)) + now
                places = pairs * self.columns.shape[1] + draw(self.thresholds, pairs)
                states[step + 1] = self.columns.take(places)
        return states, actions
