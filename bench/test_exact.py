"""Values, distributions and planning, beside SciPy, NumPy, JAX, QuantEcon and Storm.

Each side is handed a new policy for each call, already in its own form, and pays for collapsing
it. What making a fastil policy costs is in test_preparation.py.
"""

from dataclasses import replace
from functools import lru_cache, partial

import pytest

import fastil as il
from bench.call import Call
from bench.models import BANDED, DENSE, POINT_START, POLICIES, SPARSE, load
from bench.peers import libraries, loops, tuned_jax
from bench.rows import Row, Target, cases
from bench.targets import AGAINST_CLASSIC, AGAINST_FASTEST, CLASSIC

PEERS = {
    "scipy_csr": loops.Csr,
    "scipy_dia": loops.Diagonals,
    "numpy": loops.Blas,
    "jax_shifted": partial(tuned_jax.Jax, arrange=tuned_jax.shifted),
    "jax_merged": partial(tuned_jax.Jax, arrange=tuned_jax.merged),
    "jax_apart": partial(tuned_jax.Jax, arrange=tuned_jax.apart),
    "jax_thin": tuned_jax.ThinJax,
    "quantecon": libraries.QuantEcon,
    "storm": libraries.Storm,
}


def peers_for(model, work, kind):
    """Every peer that can do the work, in each form that is its fastest on some such model."""
    dense, banded = model in DENSE, model in BANDED
    planning, forward = work == "solve", "distribution" in work
    deterministic, stationary = "deterministic" in kind, "stationary" in kind
    gathers = not dense and not banded
    # A random model's actions share no successors; the shuffled grid's share nearly all.
    merging_pays = "random" not in model or kind == "stationary_stochastic"
    applies = {
        "numpy": dense,
        "scipy_csr": not dense,
        "scipy_dia": banded and kind != "varying_deterministic",
        "jax_shifted": banded,
        "jax_merged": gathers and merging_pays and (forward or not deterministic),
        "jax_apart": gathers and not stationary and not deterministic and model != "shuffled316",
        "jax_thin": not dense and deterministic,
        "quantecon": planning or (stationary and deterministic and not forward),
        "storm": not dense and (planning or (stationary and work == "evaluate")),
    }
    return tuple(peer for peer in applies if applies[peer])


@lru_cache(maxsize=1)
def _prepared(model):
    return lru_cache(lambda peer: PEERS[peer](model))


@lru_cache(maxsize=1)
def _peers_policy(model, kind):
    return tuned_jax.shared(loops.by_action(getattr(model, kind))) if kind else None


def prepare(name, work, kind, contender):
    model = load(name)
    if contender == "fastil":
        return model.call(work, kind)
    return _prepared(model)(contender).call(work, _peers_policy(model, kind))


def exact_row(table, model, work, kind, targets, peers=None):
    peers = peers or peers_for(model, work, kind)
    return Row(table, model, work, kind, peers, targets, partial(prepare, model, work, kind))


def exact_rows():
    works = [work for work in AGAINST_FASTEST if work != "solve"]
    every = [(work, kind) for kind in POLICIES for work in works] + [("solve", "")]
    for model in SPARSE:
        for work, kind in every:
            targets = (
                Target(AGAINST_FASTEST[work].every_row),
                Target(AGAINST_CLASSIC.every_row, "CSR, QuantEcon, Storm", CLASSIC),
            )
            yield exact_row("sparse", model, work, kind, targets)
    for model in POINT_START:
        for work in "evaluate", "average_distribution", "state_distributions":
            targets = (Target(AGAINST_FASTEST[work].every_row),)
            yield exact_row("point", model, work, "stationary_stochastic", targets)
    for model in DENSE:
        for work, kind in every:
            yield exact_row("dense", model, work, kind, (Target(1),))
    for work, kind, factor, label, peer in (
        ("state_distributions", "stationary_stochastic", 3, "SciPy's CSR", "scipy_csr"),
        ("solve", "", 8, "QuantEcon", "quantecon"),
    ):
        row = exact_row("other", "grid316", work, kind, (Target(factor, label, (peer,)),), (peer,))
        yield replace(row, case="headline")
    yield replace(exact_row("other", "random10k", "solve", "", (Target(2),)), case="horizon_1000")
    for work in "evaluate", "average_distribution":
        yield exact_row("other", "car300", work, "stationary_deterministic", (Target(1),))


def prepare_many(name, contender):
    model = load(name, horizon=100)
    policies = model.tables(1024, seed=8)
    if contender == "fastil":
        return Call(il.evaluate_many, lambda: (model.mdp, policies))
    return PEERS[contender](model).call("evaluate_many", loops.by_action(policies))


def many_rows():
    targets = Target(1.5, "JAX", ("jax",)), Target(25, "a SciPy loop", ("scipy",))
    for model, jax in ("grid32", "jax_shifted"), ("random1k", "jax_apart"):
        peers, prepare = ("scipy_csr", jax), partial(prepare_many, model)
        yield Row("other", model, "evaluate_many", "1024_policies", peers, targets, prepare)


@pytest.mark.parametrize(("row", "contender"), cases([*exact_rows(), *many_rows()]))
def test_exact(race, row, contender):
    race(row, contender)
