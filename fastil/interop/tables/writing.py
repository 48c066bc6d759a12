"""Models, policies and demonstrations as CSV or TSV tables that the readers take back."""

import csv
import io
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

import numpy as np

from fastil.interop.tables import labels
from fastil.interop.tables.behaviour import BY_INDEX
from fastil.kernels.buffers import Integers, padded
from fastil.kernels.rule import table_at
from fastil.model.demonstrations import Demonstrations
from fastil.model.mdp import MDP
from fastil.model.policy import Policy

_CHUNK_ROWS = 1 << 16

# Equal-length columns, under their titles.
Block = dict[str, Any]


def write_table(file: IO[bytes], saved: Any, mdp: MDP | None, separator: str) -> None:
    """Write `saved`, in the names of `mdp` if there is one."""
    blocks: Iterator[Block]
    if isinstance(saved, MDP):
        mdp, blocks = saved, iter([_model_block(saved)])
    elif isinstance(saved, Policy):
        blocks = _named(_policy_blocks(saved), mdp)
    elif isinstance(saved, Demonstrations):
        titles = "episode", "step", "state", "action"
        blocks = _named([{title: getattr(saved, title) for title in titles}], mdp)
    else:
        raise ValueError(
            "a table cannot hold an EpisodeMixture. Save it as .npz, or save its markov_equivalent."
        )
    names = (*(mdp.state_names or ()), *(mdp.action_names or ())) if mdp else ()
    # Excel takes a file without a byte-order mark for the local code page.
    encoding = "utf-8" if all(name.isascii() for name in names) else "utf-8-sig"
    text = io.TextIOWrapper(file, encoding, newline="")
    # Quoted, a name stays one cell even where the spreadsheet splits at semicolons.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    first = next(blocks)
    text.write(separator.join(first) + "\r\n")
    for block in itertools.chain([first], blocks):
        for row in range(0, len(block["state"]), _CHUNK_ROWS):
            chunk = (column[row : row + _CHUNK_ROWS].tolist() for column in block.values())
            writer.writerows(zip(*chunk, strict=True))
    text.detach()


def _cells(names: Sequence[str] | None) -> Any:
    if names is None:
        return None
    cells = list(map(labels.escape, names))
    seen = set()
    for name, cell in zip(names, cells, strict=True):
        read = labels.optional_label(cell)
        if not read or read != labels.canonical(name) or read in seen:
            raise ValueError(
                f"the name {name!r} would not read back from a table, which ignores trailing "
                "spaces and the spelling of accents. Rename it, or save as .npz."
            )
        seen.add(read)
    return np.array(cells, object)


class _Labeller:
    """A model's states and actions as cells."""

    def __init__(self, mdp: MDP) -> None:
        self._states, self._actions = _cells(mdp.state_names), _cells(mdp.action_names)
        self._ids = mdp.action_ids

    def states(self, state: Integers) -> Any:
        return state if self._states is None else self._states[state]

    def actions(self, state: Integers, action: Integers, nameless: int | None = None) -> Any:
        """An end state's action may stand for nothing: it gets the id `nameless`, or no text."""
        ids = action if self._ids is None else self._ids[state, action]
        known = np.where(ids < 0, nameless or 0, ids)
        cells = known.astype(object) if self._actions is None else self._actions[known]
        return np.where(ids < 0, "", cells) if nameless is None else cells


def _named(blocks: Iterable[Block], mdp: MDP | None) -> Iterator[Block]:
    labeller = _Labeller(mdp) if mdp else None
    for block in blocks:
        state, action = block["state"], block["action"]
        if labeller is None:
            yield block | {BY_INDEX: np.full(len(state), "index", object)}
        else:
            yield block | {
                "state": labeller.states(state),
                "action": labeller.actions(state, action),
            }


def _policy_blocks(policy: Policy) -> Iterator[Block]:
    for step in range(policy.horizon or 1):
        block: Block
        if policy.is_deterministic:
            block = {"state": np.arange(policy.n_states), "action": policy.at(step).actions}
        else:
            table = table_at(policy.rule, step, policy.width, padded(policy.n_states))
            state, action = np.nonzero(table.T[: policy.n_states])
            block = {"state": state, "action": action, "probability": table[action, state]}
        yield (
            block if policy.is_stationary else {"step": np.full(len(block["state"]), step), **block}
        )


def _model_block(mdp: MDP) -> Block:
    lost = {
        "values that change with the step": mdp.dynamics_vary or mdp.payoff_varies,
        "a discount": mdp.discount != 1,
        f"a final {mdp.sense}": mdp.final.any(),
    }
    for what in filter(lost.get, lost):
        raise ValueError(
            f"a table cannot hold {what}, which this model has. Save it as .npz, or take that "
            "out with mdp.replace."
        )
    moves = mdp.transitions_at().tocoo()
    stop, payoff = mdp.stop_at().ravel(), mdp.payoff_at().ravel()
    ending = np.flatnonzero(stop)
    barred = _order_keepers(mdp)
    payoff[barred] = np.inf if mdp.sense == "cost" else -np.inf
    stop[barred] = 1
    ending = np.concatenate([ending, barred])
    pair = np.concatenate([moves.row, ending])
    order = np.argsort(pair, kind="stable")
    pair = pair[order]
    state, action = np.divmod(pair, mdp.n_actions)
    labeller = _Labeller(mdp)
    any_id = 0 if mdp.action_ids is None else max(0, int(mdp.action_ids.max()))
    block = {
        "state": labeller.states(state),
        "action": labeller.actions(state, action, nameless=any_id),
        "next_state": labeller.states(np.concatenate([moves.col, ending // mdp.n_actions])[order]),
        "probability": np.concatenate([moves.data, stop[ending]])[order],
        mdp.sense: payoff[pair],
    }
    return block | {"done": (order >= moves.nnz).astype(np.int8)} if len(ending) else block


def _order_keepers(mdp: MDP) -> Integers:
    """The first state's forbidden actions, if the actions need them to appear in their order.

    Ties go to the lowest index, so another order could mean another expert.
    """
    first_offered = mdp.allowed.argmax(axis=0)
    in_order = mdp.action_names is None or (np.diff(first_offered) >= 0).all()
    if mdp.action_ids is not None or (in_order and mdp.allowed.any(axis=0).all()):
        return np.empty(0, np.int64)
    return np.flatnonzero(~mdp.allowed[0])
