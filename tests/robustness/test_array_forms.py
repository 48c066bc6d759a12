"""However an array is stored, the result is the same, and the array stays the user's own."""

import itertools
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastil as il
from tests.oracles.cases import POLICIES, random_case
from tests.robustness import calls
from tests.robustness.calls import all_answers, contents, valid_calls

pytestmark = pytest.mark.filterwarnings("error", "ignore::PendingDeprecationWarning")

CALLS = valid_calls()


def strided(array, _):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def read_only(array, _):
    array.flags.writeable = False
    return array


def mapped(array, path):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


def unaligned(array, _):
    room = np.empty(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    room[...] = array
    return room


def typed(for_floats, for_integers):
    return lambda array, _: array.astype(for_floats if array.dtype.kind == "f" else for_integers)


FORMS = {
    "plain": lambda array, _: array,
    "list": lambda array, _: array.tolist(),
    "float32 and int8": typed(np.float32, np.int8),
    "float16 and uint8": typed(np.float16, np.uint8),
    "long double and uint64": typed(np.longdouble, np.uint64),
    "whole floats": typed(float, np.float32),
    "objects": typed(object, object),
    "big-endian": typed(">f8", ">i4"),
    "Fortran": lambda array, _: np.asfortranarray(array),
    "reversed": lambda array, _: array[::-1].copy()[::-1],
    "strided": strided,
    "read-only": read_only,
    "memory-mapped": mapped,
    "unaligned": unaligned,
    "unmasked": lambda array, _: np.ma.array(array),
    "matrix": lambda array, _: np.matrix(array) if array.ndim == 2 else array,
    "pandas": lambda array, _: {1: pd.Series, 2: pd.DataFrame}.get(array.ndim, np.array)(array),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_call_takes_arrays_in_this_form(form, tmp_path):
    paths = (tmp_path / f"{number}.npy" for number in itertools.count())
    for call, (function, given) in CALLS.items():
        arrays = {name: value for name, value in given.items() if isinstance(value, np.ndarray)}
        formed = {name: FORMS[form](value.copy(), next(paths)) for name, value in arrays.items()}
        result, expected = function(**given | formed), contents(function(**given))
        assert contents(formed) == contents(arrays), call
        for value in formed.values():
            if isinstance(value, np.ndarray) and value.flags.writeable:
                value[...] = 0
        assert contents(result) == expected, call


@pytest.mark.parametrize("forbids", [False, True])
def test_a_large_models_tables_may_be_stored_by_columns(forbids):
    """From 256 KiB, NumPy reuses a temporary array for a result, which then has its order."""
    n_states, rng = 1 << 16, np.random.default_rng(0)
    stays = sparse.eye_array(n_states, format="csr")[np.arange(4 * n_states) // 4]
    cost = rng.random((4, n_states)).T
    cost[1::2, 0] = np.inf if forbids else 1
    given = {"stop": np.full((4, n_states), 0.5).T, "start": np.full(n_states, 1 / n_states)}
    mdp = il.MDP(stays / 2, cost=cost, horizon=2, **given)
    for model in mdp, mdp.replace(cost=np.ones(cost.shape)).replace(cost=cost):
        assert il.solve(model).value == pytest.approx(1.5 * cost.min(axis=1).mean(), rel=1e-12)


@pytest.mark.parametrize(
    ("whole", "real"), [(np.int8, np.float16), (np.uint64, np.float32), (np.array, np.array)]
)
def test_every_call_takes_numpy_scalars(whole, real):
    for call, (function, given) in CALLS.items():
        kinds = {int: whole, float: real}
        formed = {name: kinds[type(v)](v) for name, v in given.items() if type(v) in kinds}
        formed.pop("rng", None)  # NumPy decides what a seed is.
        assert contents(function(**given | formed)) == contents(function(**given)), call


def test_whole_numbers_serve_as_real_ones():
    mdp = il.MDP([[[1]]], cost=[2], start=[1], horizon=300, discount=1, stop=[[0]], final=[1])
    expert = il.solve(mdp, temperature=1).policy
    for learner in (il.Noisy(il.Tabular(), 0), il.ErrorBudget(1, expert.at(0))):
        assert il.smile(mdp, expert, learner, alpha=1).value == 601
        assert il.dagger(mdp, expert, learner, decay=1).value == 601
    assert il.deviations(mdp, expert, expert, 0).values.tolist() == [601]


@pytest.mark.parametrize("seed", range(12))
def test_every_kind_of_model_and_policy_suits_the_kernels_signatures(seed):
    case = random_case(seed, horizon=(1, 2, 40), n_states=(1, 16, 130))
    policies = [case.policy(kind)[0] for kind in POLICIES]
    mdp, *policies = (
        pickle.loads(pickle.dumps([case.mdp, *policies])) if seed % 2 else [case.mdp, *policies]
    )
    values = il.evaluate_many(mdp, policies * 2)
    for index, policy in enumerate(policies):
        other, learner = policies[index - 1], il.Noisy(il.Tabular(), 0.1)
        assert il.value_and_gradient(mdp, policy)[0] == pytest.approx(values[index])
        assert il.mistakes(mdp, policy, other).sum() == pytest.approx(1)
        il.stationary(mdp, policy)
        for train in (il.smile, il.searn, il.aggrevate):
            episodes = 3 if index % 2 else None
            run = train(mdp, policy, learner, iterations=2, episodes=episodes, rng=0, certify=True)
            assert run.certificate.holds


def untidy(matrix):
    """The same matrix with its entries halved and repeated, stored zeros, and rows out of order."""
    rows, columns = np.nonzero(np.ones(matrix.shape))
    columns = np.tile(columns.reshape(matrix.shape)[:, ::-1], 2).ravel()
    rows, starts = np.repeat(rows, 2), np.arange(len(matrix) + 1) * 2 * matrix.shape[1]
    return matrix[rows, columns] / 2, rows, columns, starts


def sparse_forms(matrix):
    for layout, family in itertools.product(
        ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"], ["array", "matrix"]
    ):
        for dtype in (np.float64, np.float32):
            yield getattr(sparse, f"{layout}_{family}")(matrix.astype(dtype))
    values, rows, columns, starts = untidy(matrix)
    yield sparse.coo_array((values.copy(), (rows, columns)), matrix.shape)
    yield sparse.csr_array((values.copy(), columns, starts), matrix.shape)
    yield sparse.csr_matrix((values.copy(), columns.astype(np.int32), starts), matrix.shape)
    values, _, columns, starts = untidy(matrix.T)
    yield sparse.csc_array((values, columns, starts), matrix.shape)
    frozen = sparse.csr_array(matrix)
    for part in (frozen.data, frozen.indices, frozen.indptr):
        part.flags.writeable = False
    yield frozen


def storage(matrix):
    return [contents(getattr(matrix, part, None)) for part in ("data", "indices", "indptr")]


@pytest.mark.parametrize("name", ["transitions", "cost"])
def test_every_sparse_form_gives_the_dense_model_and_stays_the_users_own(name):
    given = calls.model_arguments()
    given["cost"] = np.random.default_rng(0).integers(0, 3, given["transitions"].shape) / 2
    expected = contents(il.MDP(**given))
    for matrix in sparse_forms(given[name].reshape(-1, calls.STATES)):
        before = storage(matrix), contents(matrix)
        mdp = il.MDP(**given | {name: matrix})
        assert (storage(matrix), contents(matrix)) == before
        if matrix.format not in ("dok", "lil") and matrix.data.flags.writeable:
            matrix.data[...] = np.nan
        assert contents(mdp) == expected, repr(matrix)


def test_rescaling_does_not_touch_the_users_arrays():
    row, stop = np.array([0.25, 0.25 + 1e-7]), np.full((2, 1), 0.5)
    matrix, start = sparse.csr_array([row, row]), 2 * row
    table = np.array([[1 + 1e-7]] * 2)
    before = contents([matrix, stop, start, table])
    mdp = il.MDP(matrix, cost=[1, 1], stop=stop, start=start, horizon=1)
    assert il.evaluate(mdp, il.Policy.from_probabilities(table)) == pytest.approx(1, abs=1e-15)
    assert contents([matrix, stop, start, table]) == before


def test_changing_a_result_changes_no_later_one():
    expected = all_answers(CALLS)

    def scribble(result):
        parts = [result, *getattr(result, "__dict__", {}).values()]
        for part in result if isinstance(result, tuple) else parts:
            if isinstance(part, np.ndarray) and part.flags.writeable:
                part[...] = 7

    for function, given in CALLS.values():
        if not isinstance(result := function(**given), il.Examples):
            scribble(result)
    assert all_answers(CALLS) == expected


def test_objects_that_joblib_maps_into_memory_give_the_same_answers(tmp_path):
    joblib.dump([given for _, given in CALLS.values()], tmp_path / "arguments")
    loaded = joblib.load(tmp_path / "arguments", mmap_mode="r")
    pairs = zip(CALLS.items(), loaded, strict=True)
    again = {name: (function, given) for (name, (function, _)), given in pairs}
    assert all_answers(again) == all_answers(CALLS)
