"""What a learner is given. For the steps in a set I, visited with distributions d_t:

    labels(s,a) = mean over t in I of d_t(s) π*_t(a|s)      weights = labels summed over a
    losses(s,a) = mean over t in I of d_t(s) ℓ_t(s,a)

ℓ_t is 1 − π*_t for imitation, and q_t − min_a q_t for the cost-sensitive algorithms.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fastil.exact.sampling import Seed
from fastil.imitation.evidence import Evidence, poll
from fastil.imitation.surveying import survey_of
from fastil.kernels.buffers import NO_ROWS, Flags, Floats, pad, read_only, zeros
from fastil.model import inputs
from fastil.model.mdp import MDP
from fastil.model.mixtures import EpisodeMixture, members_of, read_steps
from fastil.model.policy import Policy, rule_of
from fastil.model.prepared import Allowed
from fastil.support.frozen import Frozen
from fastil.support.lazy import lazy


class Examples(Frozen):
    """Read-only `labels`, `losses` and `allowed`, `(S, A)`, and `weights`, `(S,)`.

    All but `allowed` are zero wherever the data never went.
    """

    # For fastil's own use: the same as padded tables. An empty `loss_table` stands for imitation's.
    label_table: Floats
    loss_table: Floats
    choices: Allowed

    def __init__(self, labels: ArrayLike, losses: ArrayLike, allowed: ArrayLike) -> None:
        flags = inputs.as_flags(allowed, "allowed")
        if flags.ndim != 2 or not flags.size or not flags.any(axis=1).all():
            raise ValueError("allowed: needs shape (S, A), with an allowed action in each state.")
        tables = []
        for name, value in {"labels": labels, "losses": losses}.items():
            array = inputs.as_floats(value, name)
            inputs.expect_shape(array, flags.shape, name, "states by actions, as in allowed")
            inputs.expect_amounts(array, name)
            tables.append(pad(array.T))
        self.__dict__.update(label_table=tables[0], loss_table=tables[1], choices=Allowed(flags))

    @classmethod
    def trusted(cls, labels: Floats, choices: Allowed, losses: Floats = NO_ROWS) -> Self:
        """For fastil's own use: wrap padded tables. Without `losses`, they are imitation's."""
        result = object.__new__(cls)
        fields = result.__dict__
        fields["label_table"], fields["loss_table"], fields["choices"] = labels, losses, choices
        return result

    @lazy
    def labels(self) -> Floats:
        return read_only(self.label_table[:, : self.choices.n_states].T)

    @property
    def _losses(self) -> Floats:
        if len(self.loss_table):
            return self.loss_table
        # The other actions' labels are added up, since a difference would lose the small ones.
        labels, losses = self.label_table, np.zeros(self.label_table.shape)
        losses[1:] += labels[:-1].cumsum(axis=0)
        losses[:-1] += labels[:0:-1].cumsum(axis=0)[::-1]
        return losses

    @lazy
    def losses(self) -> Floats:
        return read_only(self._losses[:, : self.choices.n_states].T)

    @lazy
    def weights(self) -> Floats:
        return read_only(self.labels.sum(axis=1))

    @lazy
    def allowed(self) -> Flags:
        return read_only(self.choices.flags)

    @classmethod
    def pool(cls, parts: Iterable["Examples"], weights: ArrayLike | None = None) -> Self:
        """The mean of several sets of examples, in proportion to `weights` if given."""
        parts = inputs.as_sequence(parts, "parts", "the Examples to pool")
        members = [inputs.expect(part, Examples, f"parts[{i}]") for i, part in enumerate(parts)]
        if not members:
            raise ValueError("parts: is empty. Give at least one set of examples.")
        shares = np.ones(len(members)) if weights is None else weights
        shares = inputs.as_amounts(shares, len(members), "weights", "part")
        if not shares.any():
            raise ValueError("weights: are all 0. Give at least one part some weight.")
        choices, shares = members[0].choices, shares / shares.max()
        for index, part in enumerate(members):
            if part.choices is not choices and not np.array_equal(part.allowed, choices.flags):
                raise ValueError(f"parts[{index}]: is for other states or actions than parts[0].")
        return cls.trusted_pool(members, (shares / shares.sum()).tolist())

    @classmethod
    def trusted_pool(cls, parts: Sequence["Examples"], shares: Sequence[float]) -> Self:
        """For fastil's own use: `pool`, of parts for one model and shares that sum to 1."""
        labels = zeros(*parts[0].label_table.shape)
        losses = zeros(*labels.shape) if any(len(part.loss_table) for part in parts) else NO_ROWS
        for part, share in zip(parts, shares, strict=True):
            labels += share * part.label_table
            if len(losses):
                losses += share * part._losses
        return cls.trusted(labels, parts[0].choices, losses)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.labels, self.losses, self.allowed)

    def __repr__(self) -> str:
        seen = np.count_nonzero(self.weights)
        return f"Examples({seen:,} of {len(self.weights):,} states seen)"


def examples_from(evidence: Evidence, losses_from: Policy | None = None) -> Examples:
    """With the imitation loss, or with the action values of `losses_from`."""
    mdp = evidence.mdp
    losses = NO_ROWS if losses_from is None else evidence.regrets(losses_from.rule_for(mdp))
    return Examples.trusted(evidence.labels, mdp.prepared.allowed, losses)


def examples(
    mdp: MDP,
    expert: Policy,
    *,
    under: Policy | EpisodeMixture | None = None,
    steps: ArrayLike | None = None,
    losses_from: Policy | None = None,
    episodes: int | None = None,
    rng: Seed = None,
) -> Examples:
    """The expert's answers on the states that a policy visits.

    Args:
        under: The policy that does the visiting; the expert by default.
        steps: The steps to use; all by default.
        losses_from: A policy whose action values give the losses, in place of the imitation loss.
        episodes, rng: Use the frequencies in this many sampled episodes, not exact distributions.
    """
    reference = rule_of(mdp, expert, "expert")
    under = expert if under is None else under
    members = members_of(mdp, under, "under")
    if losses_from is not None:
        rule_of(mdp, losses_from, "losses_from")
    chosen = None if steps is None else read_steps(mdp, steps)
    if chosen is not None and not chosen.any():
        raise ValueError("steps: is empty. Give at least one step, or None for all.")
    if episodes is not None:
        episodes, generator = inputs.as_count(episodes, "episodes"), inputs.as_generator(rng)
        return examples_from(poll(mdp, expert, under, episodes, generator, chosen), losses_from)
    parts = [
        examples_from(survey_of(mdp, reference, rule, chosen), losses_from) for _, rule in members
    ]
    return parts[0] if len(parts) == 1 else Examples.pool(parts, [weight for weight, _ in members])
