"""Markov policies: what to do in each state, at each step."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fastil.kernels.buffers import (
    NO_SUPPORT,
    WIDTH,
    Floats,
    Integers,
    Support,
    pad,
    padded,
    read_only,
)
from fastil.kernels.rule import Rule, first_forbidden_step, table_at
from fastil.model import inputs, rules
from fastil.model.mdp import MDP
from fastil.model.names import counted
from fastil.model.prepared import Allowed
from fastil.support.frozen import Frozen
from fastil.support.lazy import lazy
from fastil.support.memory import ensure_room


class Policy(Frozen):
    """A distribution over actions for each state, the same at every step or not. Immutable.

    Make one with `from_actions`, `from_probabilities` or `uniform`.
    """

    n_states: int
    horizon: int | None  # None if stationary.
    # For fastil's own use. Chosen actions alone do not tell how many actions there are, so `width`
    # is only the least number unless it `is_exact`.
    rule: Rule
    width: int
    is_exact: bool
    _suits: Allowed | None = None
    # The pairs that any step uses, if known. It spares reading every step to check them.
    _support: Support = NO_SUPPORT

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError("Make a Policy with Policy.from_actions, .from_probabilities or .uniform.")

    @classmethod
    def trusted(
        cls,
        rule: Rule,
        n_states: int,
        horizon: int | None,
        width: int,
        is_exact: bool = True,
        suits: Allowed | None = None,
    ) -> Self:
        """For fastil's own use: wrap a rule that is known to be valid."""
        policy = object.__new__(cls)
        fields = policy.__dict__
        fields["rule"], fields["n_states"], fields["horizon"] = rule, n_states, horizon
        fields["width"], fields["is_exact"], fields["_suits"] = width, is_exact, suits
        return policy

    @staticmethod
    def from_actions(actions: ArrayLike) -> "Policy":
        """A deterministic policy from action indices, `(S,)` or `(T, S)`."""
        array = inputs.whole_numbers(actions, "actions")
        if array.ndim not in (1, 2) or not array.size:
            raise ValueError(f"actions: has shape {array.shape}, but needs (S,) or (T, S).")
        width = inputs.greatest(array) + 1
        rule = rules.of_actions(pad(array.reshape(-1, array.shape[-1]), rules.action_type(width)))
        horizon = len(array) if array.ndim == 2 else None
        return Policy.trusted(rule, array.shape[-1], horizon, width, is_exact=False)

    @staticmethod
    def from_probabilities(probabilities: ArrayLike) -> "Policy":
        """A policy from action probabilities, `(S, A)` or `(T, S, A)`."""
        array = inputs.as_numbers(probabilities, "probabilities")
        if array.ndim not in (2, 3) or not array.size:
            raise ValueError(
                f"probabilities: has shape {array.shape}, but needs (S, A) or (T, S, A)."
            )
        horizon = len(array) if array.ndim == 3 else None
        # A broadcast view, as `probabilities` gives, is not expanded.
        distinct = array[:1] if horizon and not array.strides[0] else array
        n_states, width = array.shape[-2:]
        support = np.zeros((width, padded(n_states) // WIDTH), np.uint16) if horizon else NO_SUPPORT
        rule = rules.of_tables(rules.read_tables(distinct, "probabilities", support))
        policy = Policy.trusted(rule, n_states, horizon, width)
        policy.__dict__["_support"] = support
        return policy

    @staticmethod
    def uniform(mdp: MDP) -> "Policy":
        """Uniform over the allowed actions."""
        allowed = inputs.expect(mdp, MDP, "mdp").prepared.allowed
        return of_tables(mdp, allowed.uniform[None])

    @property
    def is_stationary(self) -> bool:
        return self.horizon is None

    @lazy
    def _certain_actions(self) -> NDArray[Any] | None:
        return rules.certain_actions(self.rule, self.n_states, self.horizon or 1, self.width)

    @property
    def is_deterministic(self) -> bool:
        return self._certain_actions is not None

    @lazy
    def actions(self) -> Integers:
        """A deterministic policy's actions: read-only, `(S,)` or `(T, S)`."""
        actions = self._certain_actions
        if actions is None:
            raise ValueError(
                "This policy is stochastic, so it has no .actions. Use .probabilities(mdp)."
            )
        ensure_room(actions.shape, "actions", "Use policy.at(step).actions, one step at a time.")
        return read_only((actions if self.horizon else actions[0]).astype(np.int64))

    def at(self, step: int) -> "Policy":
        """One step, as a stationary policy."""
        if self.horizon is None:
            inputs.as_count(step, "step", 0)
            return self
        step = inputs.as_count(step, "step", 0, self.horizon - 1)
        rule = rules.at_step(self.rule, step, self.width, padded(self.n_states))
        return Policy.trusted(rule, self.n_states, None, self.width, self.is_exact, self._suits)

    def probabilities(self, mdp: MDP) -> Floats:
        """Read-only `(T, S, A)` probabilities; a broadcast view if stationary."""
        rule, shape = self.rule_for(mdp), mdp.allowed.shape
        tables = rules.expand(rule, 1 if rules.is_constant(rule) else mdp.horizon, *shape)
        return np.broadcast_to(tables, (mdp.horizon, *shape))

    def check(self, mdp: MDP) -> None:
        """Raise ValueError unless this is a policy for `mdp`."""
        self.rule_for(mdp)

    def rule_for(self, mdp: MDP, name: str = "policy") -> Rule:
        """For fastil's own use: the rule, checked against `mdp`, with tables as wide as its."""
        allowed = inputs.expect(mdp, MDP, "mdp").prepared.allowed
        if self.horizon is not None and self.horizon != mdp.horizon:
            raise ValueError(
                f"{name}: has {self.horizon} steps, but the model's horizon is {mdp.horizon}. "
                "A time-varying policy needs one row for each step."
            )
        rule = self.rule
        if allowed is not self._suits:
            self.check_shape(allowed, name)
        if not self.is_exact and len(rule.tables):
            rule = rule._replace(tables=rules.widen(rule.tables, mdp.n_actions))
        if allowed is not self._suits and not allowed.is_everything:
            self._check_allowed(rule, mdp, name)
            self.__dict__["_suits"] = allowed
        return rule

    def has_shape(self, allowed: Allowed) -> bool:
        """For fastil's own use: whether the numbers of states and actions are right."""
        spare = allowed.n_actions - self.width
        return self.n_states == allowed.n_states and (
            spare == 0 or (spare > 0 and not self.is_exact)
        )

    def check_shape(self, allowed: Allowed, name: str) -> None:
        """For fastil's own use: raise unless `has_shape`."""
        if self.has_shape(allowed):
            return
        if self.n_states != allowed.n_states:
            found = f"is for {self.n_states} states, but the model has {allowed.n_states}"
        elif self.is_exact:
            found = f"is for {self.width} actions, but the model has {allowed.n_actions}"
        else:
            found = (
                f"takes action {self.width - 1}, but the model's last is {allowed.n_actions - 1}"
            )
        raise ValueError(f"{name}: {found}.")

    def _check_allowed(self, rule: Rule, mdp: MDP, name: str) -> None:
        allowed = mdp.prepared.allowed
        if len(self._support) and not (self._support & allowed.forbidden_bits).any():
            return
        forbidden = allowed.forbidden
        step = first_forbidden_step(rule, 1 if rules.is_constant(rule) else mdp.horizon, forbidden)
        if step is not None:
            misplaced = (table_at(rule, step, *forbidden.shape) * forbidden).T
            state, action = inputs.locate(misplaced > 0)
            where = f" at step {step}" if self.horizon else ""
            raise ValueError(
                f"{name}{where}: gives probability {misplaced[state, action]:.10g} to "
                f"{mdp.names.pair(state, action)}, which is forbidden. See mdp.allowed."
            )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """The policy as plain arrays, for `from_arrays`. Nothing is expanded."""
        sizes = np.array([self.n_states, self.horizon or 0, self.width, self.is_exact], np.int64)
        return {"sizes": sizes, **rules.to_arrays(self.rule, self.n_states)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> Self:
        """The policy that gave `to_arrays`. The arrays are checked."""
        if not isinstance(arrays, Mapping):
            raise TypeError(f"arrays: expected what to_arrays gave, got {type(arrays).__name__}.")
        for name in ("sizes", *Rule._fields):
            if name not in arrays:
                raise ValueError(f"The policy's array {name!r} is missing.")
        sizes = inputs.as_indices(arrays["sizes"], "sizes")
        inputs.expect_shape(
            sizes, (4,), "sizes", "states, steps, actions, and whether those are all"
        )
        n_states, horizon, width, is_exact = sizes.tolist()
        rule = rules.from_arrays(arrays, n_states, max(1, horizon), width)
        return cls.trusted(rule, n_states, horizon or None, width, bool(is_exact))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_arrays, (self.to_arrays(),)

    def __repr__(self) -> str:
        kind = "deterministic" if self.is_deterministic else "stochastic"
        steps = counted(self.horizon, "step") if self.horizon else "stationary"
        return f"{type(self).__name__}({kind}, {steps}, {counted(self.n_states, 'state')})"


def of_rule(mdp: MDP, rule: Rule, is_stationary: bool = False) -> Policy:
    """Wrap a rule that is known to suit `mdp`."""
    horizon = None if is_stationary else mdp.horizon
    return Policy.trusted(rule, mdp.n_states, horizon, mdp.n_actions, True, mdp.prepared.allowed)


def of_tables(mdp: MDP, tables: Floats, is_stationary: bool = True) -> Policy:
    """Wrap `(1 or T, A, padded S)` probabilities that are known to suit `mdp`."""
    return of_rule(mdp, rules.of_tables(tables), is_stationary)


def rule_of(mdp: MDP, policy: Any, name: str = "policy") -> Rule:
    """The checked rule of an argument that must be a `Policy` for `mdp`."""
    if not isinstance(policy, Policy):
        inputs.expect(mdp, MDP, "mdp")
        if type(policy).__name__ == "EpisodeMixture":
            advice = "It has no action probabilities of its own: see markov_equivalent."
        else:
            advice = "Use Policy.from_actions, Policy.from_probabilities, or a result's .policy."
        inputs.expect(policy, Policy, name, advice)
    rule: Rule = policy.rule_for(mdp, name)
    return rule
