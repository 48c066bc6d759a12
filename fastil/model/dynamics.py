"""Reading and checking transition probabilities."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fastil.kernels.buffers import MAX_INDEX, NO_ROW, Flags, Floats, padded
from fastil.kernels.checks import rescale_rows
from fastil.kernels.transitions import Transitions
from fastil.model.inputs import as_floats, as_numbers, expect_shape
from fastil.model.names import Names
from fastil.support.memory import ensure_room

# A model keeps several tables over states and actions.
_BYTES_PER_PAIR = 40
_OTHER_FORMS = "For one matrix per action use MDP.from_action_matrices; for one per step, PerStep."
_COMPRESSED = {"csr": sparse.csr_array, "csc": sparse.csc_array, "bsr": sparse.bsr_array}


class Dynamics(NamedTuple):
    """What happens at one step."""

    transitions: Transitions
    stop: Floats | None  # (S, A)


def check_size(n_states: int, n_actions: int, name: str) -> None:
    advice = (
        "If each state has only a few of the actions, list the transitions and pass compact=True; "
        "if states are numbered with gaps, number them from 0."
    )
    if padded(n_states) * n_actions > MAX_INDEX:
        raise ValueError(
            f"{name}: {n_states:,} states by {n_actions:,} actions is more than the limit of "
            f"{MAX_INDEX:,} pairs. {advice}"
        )
    ensure_room((padded(n_states), n_actions), name, advice, _BYTES_PER_PAIR)


def own_csr(matrix: Any, name: str) -> Any:
    """A canonical float64 CSR copy of a sparse matrix, whose indices are known to be in range."""
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"{name}: expected real numbers, got a sparse matrix of {matrix.dtype}.")
    if matrix.ndim != 2:
        raise ValueError(f"{name}: a sparse array must have two axes, not shape {matrix.shape}.")
    try:
        if matrix.format in _COMPRESSED:
            # Not astype, which would follow the indices before they are checked.
            parts = matrix.data.astype(np.float64), matrix.indices.copy(), matrix.indptr.copy()
            copy = _COMPRESSED[matrix.format](parts, shape=matrix.shape)
            copy.check_format(full_check=True)
            # SciPy skips this check when the last entry is not above 0.
            if (copy.indptr[1:] < copy.indptr[:-1]).any():
                raise ValueError("indptr must be a non-decreasing sequence")
        else:
            listed = matrix.tocoo()
            entries = listed.data.astype(np.float64), (listed.row, listed.col)
            copy = sparse.coo_array(entries, shape=matrix.shape)
    except ValueError as error:
        raise ValueError(f"{name}: the sparse matrix has a bad index: {error}.") from error
    result = copy.tocsr()
    result.sum_duplicates()
    return result


def _compress(rows: Floats) -> Any:
    """As `csr_array(rows)`, which takes several times as long."""
    places, firsts = np.flatnonzero(rows != 0), np.arange(len(rows) + 1) * rows.shape[1]
    starts, values = places.searchsorted(firsts), rows.take(places)
    places -= firsts[:-1].repeat(np.diff(starts))
    return sparse.csr_array((values, places, starts), shape=rows.shape)


def read_matrix(value: Any, name: str) -> Any:
    """An `(S*A, S)` CSR matrix of our own, with its probabilities not yet checked."""
    is_sparse = sparse.issparse(value)
    if isinstance(value, list | tuple) and any(map(sparse.issparse, value)):
        raise TypeError(f"{name}: expected one array, got several sparse matrices. {_OTHER_FORMS}")
    if not is_sparse:
        value = as_numbers(value, name)
    shape = value.shape
    if 0 in shape:
        raise ValueError(f"{name}: has shape {shape}. A model needs at least one state and action.")
    if is_sparse and (len(shape) != 2 or shape[0] % shape[1]):
        raise ValueError(f"{name}: has shape {shape}, but a sparse matrix needs (S*A, S).")
    if not is_sparse and (len(shape) != 3 or shape[0] != shape[2]):
        raise ValueError(
            f"{name}: has shape {shape}, but a dense array needs (S, A, S). {_OTHER_FORMS}"
        )
    check_size(shape[-1], shape[0] // shape[1] if is_sparse else shape[1], name)
    if is_sparse:
        matrix = own_csr(value, name)
    else:
        matrix = _compress(as_floats(value, name).reshape(-1, shape[0]))
    if matrix.nnz > MAX_INDEX:
        raise ValueError(f"{name}: has {matrix.nnz:,} nonzeros, and the limit is {MAX_INDEX:,}.")
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix


def _explain(matrix: Any, stop: Floats, row: int, where: str, names: Names) -> str:
    pair = names.pair(*divmod(row, matrix.shape[0] // matrix.shape[1]))
    stopping = stop[row] if len(stop) else 0.0
    if not 0 <= stopping <= 1:
        return f"stop{where}: {pair} has {stopping:.10g}, but a chance is from 0 to 1."
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    for successor, chance in zip(matrix.indices[entries], matrix.data[entries], strict=True):
        if not 0 <= chance < np.inf:
            return (
                f"transitions{where}: {pair} leads to {names.state(successor)} with probability "
                f"{chance:.10g}, but a probability is from 0 to 1."
            )
    total, wanted = matrix.data[entries].sum(), 1 - stopping
    message = f"transitions{where}: {pair} sums to {total:.10g}, not {wanted:.10g}"
    message += f" (1 − stop, with stop = {stopping:.10g})." if stopping else "."
    if total < wanted:
        message += (
            f" If the episode can end there, give the missing {wanted - total:.10g} in stop=, or "
            "as a listed transition that is done."
        )
    return message + (" If the action is not possible, forbid it." if total == 0 else "")


def check_dynamics(where: str, matrix: Any, stop: Any, allowed: Flags, names: Names) -> Dynamics:
    """Rescale `matrix` in place, and empty the rows of forbidden actions."""
    stopping = NO_ROW
    if stop is not None:
        stop = as_floats(stop, f"stop{where}")
        expect_shape(stop, allowed.shape, f"stop{where}", "states by actions")
        stopping = np.ascontiguousarray(np.where(allowed, stop, 0.0)).ravel()
    reach = np.zeros(1, np.int64)
    row = rescale_rows(matrix.indptr, matrix.indices, matrix.data, stopping, allowed, reach)
    if row >= 0:
        raise ValueError(_explain(matrix, stopping, row, where, names))
    if not matrix.data.all():
        matrix.eliminate_zeros()
    # Chances that were added up can round to just above 1.
    kept_stop = np.minimum(stopping, 1.0).reshape(allowed.shape) if stopping.any() else None
    return Dynamics(Transitions(matrix, int(reach[0])), kept_stop)
