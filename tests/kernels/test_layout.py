"""A layout holds exactly its matrix, and no index in it reaches outside a buffer."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from fastil.kernels import transitions
from fastil.kernels.arrange import Rows, arrange, arrange_pattern
from fastil.kernels.buffers import MARGIN, WIDTH, pad, padded
from fastil.kernels.collapsing import full_chain
from fastil.kernels.layout import Layout
from fastil.model import rules

SHAPES = ("banded", "scattered", "hubs", "full", "empty", "corners")


def random_matrix(rng, shape, n_states, ways):
    rows, columns = np.indices((n_states * ways, n_states))
    noise = rng.random(rows.shape)
    kept = {
        "banded": (abs(rows // ways - columns) <= 2) & (noise < 0.8),
        "scattered": noise < 3 / n_states,
        "hubs": (noise < 1 / n_states) | (rng.random((len(rows), 1)) < 0.05),
        "full": noise < 2,
        "empty": noise < 0,
        "corners": (columns == 0) | (columns == n_states - 1),
    }[shape]
    # Few distinct numbers, so that slots share their weights.
    return sparse.csr_array(kept * rng.choice([0.25, 1.0], rows.shape, p=[0.02, 0.98]))


def unpack(layout, n_states, ways=1):
    """The dense matrix over the whole input buffer, read slot by slot with checked indices."""
    length = padded(n_states) + 2 * MARGIN
    matrix, lanes, kinds = np.zeros((padded(n_states), ways, length)), np.arange(WIDTH), set()
    bounds = layout.bounds.tolist()
    assert bounds == sorted(bounds)
    assert (bounds[0], bounds[-1]) == (0, len(layout.slots))
    assert len(bounds) == 3 * ways * padded(n_states) // WIDTH + 1
    for part in range(len(bounds) - 1):
        (piece, way), kind = divmod(part // 3, ways), ("run", "gather", "spill")[part % 3]
        for weights, listed in layout.slots[bounds[part] : bounds[part + 1]].tolist():
            kinds.add(kind)
            lane = listed % WIDTH if kind == "spill" else lanes
            first = listed - listed % WIDTH
            inputs = listed + lanes if kind == "run" else layout.columns[first + lanes]
            np.add.at(matrix, (piece * WIDTH + lane, way, inputs), layout.weights[weights + lanes])
    return matrix[:, ::-1].reshape(-1, length), kinds


def assert_holds(unpacked, matrix):
    expected = np.zeros(unpacked.shape)
    expected[: len(matrix), MARGIN : MARGIN + matrix.shape[1]] = matrix
    np.testing.assert_array_equal(unpacked, expected)


def check(shape, n_states, ways, seed):
    matrix = random_matrix(np.random.default_rng(seed), shape, n_states, ways)
    layout = arrange(Rows(matrix.indptr, matrix.indices, matrix.data, ways), padded(n_states))
    found, kinds = unpack(layout, n_states, ways)
    assert_holds(found, matrix.toarray())
    return kinds


@pytest.mark.parametrize("shape", SHAPES)
def test_every_size_near_a_slices_edge(shape):
    for n_states in [*range(1, 51), 63, 64, 65, 127, 128, 129]:
        check(shape, n_states, 1 + n_states % 3, seed=n_states)


@given(st.sampled_from(SHAPES), st.integers(1, 150), st.integers(1, 4), st.integers(0, 2**32))
def test_random_matrices(shape, n_states, ways, seed):
    check(shape, n_states, ways, seed)


@pytest.mark.parametrize(
    ("shape", "kind"), [("banded", "run"), ("scattered", "gather"), ("hubs", "spill")]
)
def test_each_kind_of_slot_is_chosen_where_it_suits(shape, kind):
    assert kind in check(shape, 300, 1, seed=0)


def test_one_long_row_in_each_slice_is_not_padded_sixteenfold():
    n_states = 1600
    matrix = sparse.lil_array(sparse.eye_array(n_states))
    matrix[::WIDTH, ::3] = 1
    matrix = matrix.tocsr()
    layout = arrange(Rows(matrix.indptr, matrix.indices, matrix.data), n_states)
    assert len(layout.slots) * WIDTH < 1.1 * matrix.nnz


@given(st.sampled_from(SHAPES), st.integers(1, 70), st.integers(1, 3), st.integers(0, 2**32))
def test_chosen_rows_and_empty_ones(shape, n_states, ways, seed):
    rng = np.random.default_rng(seed)
    matrix = random_matrix(rng, shape, n_states, 2)
    chosen = rng.integers(-1, 2 * n_states, n_states * ways, dtype=np.int32)
    rows = Rows(matrix.indptr, matrix.indices, matrix.data, ways, chosen)
    found, _ = unpack(arrange(rows, padded(n_states)), n_states, ways)
    assert_holds(found, matrix.toarray()[chosen] * (chosen >= 0)[:, None])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n_states", "n_actions"), [(1, 1), (17, 4), (40, 5), (300, 3), (70, 9)])
def test_a_bundle_holds_each_action_and_collapses_either_way(
    shape, n_states, n_actions, monkeypatch
):
    monkeypatch.setattr(transitions, "BUNDLE_PADDING", 10**9)
    rng = np.random.default_rng(n_states)
    matrix = random_matrix(rng, shape, n_states, n_actions)
    model = transitions.Transitions(matrix, n_states)
    bounds, slots, columns, weights, terms = model.bundle
    by_action = matrix.toarray().reshape(n_states, n_actions, n_states)
    for action, places in enumerate(terms.T):
        layout = Layout(bounds, np.column_stack([places, slots[:, 1]]), columns, weights)
        expected = by_action[:, action] if action < n_actions else 0 * by_action[:, 0]
        assert_holds(unpack(layout, n_states)[0], expected)
    # In quarters, so that the sums are exact.
    table = rng.integers(5, size=(n_states, n_actions)) / 4
    chain, rule = np.einsum("sa,saz->sz", table, by_action), rules.of_tables(pad(table.T[None]))
    for forward, expected in (False, chain), (True, chain.T):
        assert_holds(unpack(full_chain(model, rule, 0, forward), n_states)[0], expected)


def test_a_stencil_spans_the_groups_whose_runs_are_at_the_same_distances():
    matrix = sparse.diags_array([1.0, 1.0, 1.0], offsets=[-1, 0, 1], shape=(320, 320)).tolil()
    matrix[5 * WIDTH + 3, 200] = 1
    matrix = matrix.tocsr()
    layout, _ = arrange_pattern(matrix.indptr, matrix.indices, 320)
    assert layout.stencil_ends.tolist() == [5] * 5 + [6] + [20] * 14
