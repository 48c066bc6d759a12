"""Learners: anything with `fit(examples)` that returns `(S, A)` action probabilities."""

from abc import ABC, abstractmethod
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fastil.imitation.examples import Examples
from fastil.kernels import driver, fitting
from fastil.kernels.buffers import NO_INDICES, NO_ROW, WIDTH, Floats, Integers, empty, pad
from fastil.kernels.reductions import inner
from fastil.kernels.rule import table_at
from fastil.model import inputs, rules
from fastil.model.policy import Policy
from fastil.model.prepared import Allowed

# Threads pay in a fit from this many state-action pairs.
SHARED_PAIRS = 150_000


class Learner(Protocol):
    """Anything that turns `Examples` into a stationary policy's probabilities."""

    def fit(self, examples: Examples) -> ArrayLike:
        """`(S, A)` probabilities, with none on actions that `examples.allowed` forbids."""


def expect_learner(learner: Any) -> None:
    if isinstance(learner, type):
        raise TypeError(f"learner: got the class {learner.__name__}. Pass an instance of it.")
    if not callable(getattr(learner, "fit", None)):
        raise TypeError(
            f"learner: expected an object with fit(examples), such as Tabular(); got "
            f"{type(learner).__name__}."
        )
    if hasattr(learner, "get_params") and hasattr(learner, "predict"):
        raise TypeError(
            f"learner: {type(learner).__name__} is a scikit-learn estimator. Wrap it: "
            "Classifier(estimator, features)."
        )


def _refuse_forbidden(table: Floats, choices: Allowed, name: str) -> None:
    if inner(table.ravel(), choices.forbidden.ravel()):
        state, action = inputs.locate((table * choices.forbidden).T > 0)
        raise ValueError(
            f"{name}: gives probability {table[action, state]:.10g} to state {state}, action "
            f"{action}, which is forbidden. See examples.allowed."
        )


def _add_noise(choices: Allowed, table: Floats, noise: float) -> None:
    if noise:
        fitting.add_noise(table, choices.forbidden_if_any, noise)


class _BuiltIn(ABC):
    """A learner that can write its answer in place, and whose answer needs no check."""

    @abstractmethod
    def _fill(self, examples: Examples, table: Floats, noise: float) -> None:
        """With the `noise` of a `Noisy` around it, which may be added in the same pass."""

    def fit(self, examples: Examples) -> Floats:
        """`(S, A)` probabilities."""
        table = empty(*inputs.expect(examples, Examples, "examples").label_table.shape)
        self._fill(examples, table, 0.0)
        return table[:, : examples.choices.n_states].T


def _fit_table(learner: Any, examples: Examples, table: Floats, noise: float = 0.0) -> None:
    # A subclass, or an instance, may have a `fit` of its own.
    fit = learner.fit
    if getattr(fit, "__func__", None) is _BuiltIn.fit:
        fit.__self__._fill(examples, table, noise)
        return
    choices, name = examples.choices, f"What {type(learner).__name__}.fit returned"
    fitted = inputs.as_floats(fit(examples), name)
    inputs.expect_shape(fitted, choices.flags.shape, name, "probabilities by state and action")
    rules.copy_checked(fitted, table[None], name)
    if not choices.is_everything:
        _refuse_forbidden(table, choices, name)
    _add_noise(choices, table, noise)


def fit_policy(learner: Learner, examples: Examples, tables: Floats | None = None) -> Policy:
    """Fit, check what comes back, and give it as a stationary policy.

    Its one table is its own, or is kept in `tables`.
    """
    choices = examples.choices
    tables = empty(1, *examples.label_table.shape) if tables is None else tables
    _fit_table(learner, examples, tables[0])
    rule = rules.of_tables(tables)
    return Policy.trusted(rule, choices.n_states, None, choices.n_actions, True, choices)


def _expect_stationary(policy: Any, name: str) -> Policy:
    checked = inputs.expect(policy, Policy, name)
    if not checked.is_stationary:
        raise ValueError(
            f"{name}: changes with the step, but must be stationary. See policy.at(step)."
        )
    return checked


def _table_of(policy: Policy, choices: Allowed, name: str) -> Floats:
    policy.check_shape(choices, name)
    table = table_at(policy.rule, 0, policy.width, choices.forbidden.shape[1])
    widened: Floats = rules.widen(table[None], choices.n_actions)[0]
    _refuse_forbidden(widened, choices, name)
    return widened


class _Preparing(_BuiltIn):
    """A learner whose settings are checked against a model's actions, and arranged, only once."""

    _latest: tuple[Allowed, float, Any] | None = None

    @abstractmethod
    def _prepare(self, choices: Allowed, noise: float) -> Any: ...

    def _prepared_for(self, choices: Allowed, noise: float = 0.0) -> Any:
        latest = self._latest
        if latest is None or latest[0] is not choices or latest[1] != noise:
            latest = self._latest = choices, noise, self._prepare(choices, noise)
        return latest[2]

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_latest": None}


class _Erring(_BuiltIn):
    """A learner with a rate of errors, which is checked whenever it is set."""

    epsilon: float

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, inputs.as_number(value, name) if name == "epsilon" else value)


class Tabular(_Preparing):
    """Makes one choice for each group of states that it cannot tell apart.

    Args:
        groups: `(S,)` integer labels. By default each state is its own group.
        rule: `"best"` takes the lowest summed loss, and `"frequency"` the labels' proportions.
            Each state applies it to the actions that it allows.
        unseen: The stationary policy to follow where a group has no data; uniform by default.
    """

    def __init__(
        self,
        groups: ArrayLike | None = None,
        rule: Literal["best", "frequency"] = "best",
        unseen: Policy | None = None,
    ) -> None:
        if not isinstance(rule, str) or rule not in ("best", "frequency"):
            raise ValueError(f"rule is {rule!r}, but must be 'best' or 'frequency'.")
        self._rule, self._groups, self._n_groups = rule, NO_INDICES, 0
        self._unseen = None if unseen is None else _expect_stationary(unseen, "unseen")
        if groups is not None:
            labels = inputs.whole_numbers(groups, "groups", 2**64, -(2**63))
            if labels.ndim != 1 or not labels.size:
                raise ValueError(
                    f"groups: has shape {labels.shape}, but needs one label for each state."
                )
            distinct, numbers = np.unique(labels, return_inverse=True)
            self._groups, self._n_groups = numbers.astype(np.int32), len(distinct)

    def _fill(self, examples: Examples, table: Floats, noise: float) -> None:
        choices, labels, losses = examples.choices, examples.label_table, examples.loss_table
        pooled = np.zeros(self._n_groups * (len(labels) + 1)) if self._n_groups else NO_ROW
        if self._rule == "frequency":
            fitting.fit_frequencies(labels, self._prepared_for(choices), pooled, table)
            _add_noise(choices, table, noise)
        elif self._n_groups or table.size < SHARED_PAIRS:
            fitting.fit_best(labels, losses, self._prepared_for(choices, noise), pooled, table)
        else:
            arguments = labels, losses, self._prepared_for(choices, noise), table
            slices = table.shape[1] // WIDTH
            driver.run(fitting.fit_best_by_slice, arguments, slices, 8 * table.size)

    def _prepare(self, choices: Allowed, noise: float) -> fitting.Task:
        if self._n_groups and len(self._groups) != choices.n_states:
            raise ValueError(
                f"groups: has {len(self._groups)} labels, for {choices.n_states} states."
            )
        unseen = _table_of(self._unseen, choices, "unseen") if self._unseen else choices.uniform
        if noise:
            unseen = pad(unseen)
            _add_noise(choices, unseen, noise)
        # Pairs number under 2³¹, so these fit in 32 bits without a sign.
        groups = pad(self._groups.astype(np.int64) * (choices.n_actions + 1), np.uint32)
        return fitting.Task(groups, choices.forbidden_if_any, unseen, noise)

    def __repr__(self) -> str:
        groups = f"{self._n_groups:,} groups, " if self._n_groups else ""
        return f"Tabular({groups}rule={self._rule!r})"


class Noisy(_Erring):
    """With chance `epsilon`, swaps `learner`'s action for another allowed one, if there is one."""

    def __init__(self, learner: Learner, epsilon: float) -> None:
        expect_learner(learner)
        self.learner, self.epsilon = learner, epsilon

    def _fill(self, examples: Examples, table: Floats, noise: float) -> None:
        _fit_table(self.learner, examples, table, self.epsilon)
        _add_noise(examples.choices, table, noise)

    def __repr__(self) -> str:
        return f"Noisy({self.learner!r}, {self.epsilon:g})"


class ErrorBudget(_Preparing, _Erring):
    """The adversary of Ross and Bagnell: spends a training loss of `epsilon` where it is told to.

    It goes through the states in `order` (all, by default) and errs in each as much as the budget
    allows; fully, for free, where there is no data. Elsewhere it copies `expert`, which must be
    stationary and deterministic.
    """

    def __init__(self, epsilon: float, expert: Policy, order: ArrayLike | None = None) -> None:
        self.epsilon = epsilon
        self._expert = _expect_stationary(expert, "expert")
        if not expert.is_deterministic:
            raise ValueError("expert: is stochastic, but ErrorBudget needs a deterministic one.")
        listed = np.arange(expert.n_states) if order is None else order
        self._order = inputs.as_selection(listed, "order", expert.n_states)
        if len(np.unique(self._order)) < len(self._order):
            raise ValueError("order: lists a state twice. List each at most once.")

    def _fill(self, examples: Examples, table: Floats, noise: float) -> None:
        expert, order = self._prepared_for(examples.choices)
        forbidden = examples.choices.forbidden
        fitting.spend_budget(examples.label_table, expert, order, forbidden, self.epsilon, table)
        _add_noise(examples.choices, table, noise)

    def _prepare(self, choices: Allowed, noise: float) -> tuple[Floats, Integers]:
        return _table_of(self._expert, choices, "ErrorBudget's expert"), self._order

    def __repr__(self) -> str:
        return f"ErrorBudget({self.epsilon:g})"
