"""The forms in which a backup can be given a model's actions, and what it asks of each."""

from fastil.kernels.buffers import WIDTH, Floats
from fastil.kernels.bundles import TOGETHER, Bundle, bundle_work, four_products
from fastil.kernels.compiler import helper, helper_by_type
from fastil.kernels.dense import Dense
from fastil.kernels.layout import Layout, group_of, product, work_of
from fastil.kernels.moves import Moves, moved_products, moves_work
from fastil.kernels.primitives import Lanes, index_at, narrow_zeros, spread
from fastil.kernels.pushes import Pushes, push_work
from fastil.kernels.shortlists import Shortlist, named
from fastil.kernels.stacks import Stack
from fastil.kernels.staging import Staged, staged_work

Form = Layout | Bundle | Moves | Shortlist


def backup_work(form: Form | Pushes | Stack | Staged | Dense) -> int:
    """As `work_of`, for a product with every action."""
    if isinstance(form, Layout):
        return work_of(form)
    if isinstance(form, Stack | Dense):
        return form.work
    if isinstance(form, Staged):
        return staged_work(form)
    if isinstance(form, Pushes):
        return push_work(form)
    if isinstance(form, Bundle):
        return bundle_work(form)
    if isinstance(form, Moves):
        return moves_work(form)
    unread = len(form.layout.bounds) // 3 - int(form.depths.sum())
    return work_of(form.layout) - WIDTH * unread


def _one_product(
    layout: Layout, state: int, action: int, n_actions: int, inputs: Floats, base: int
) -> tuple[Lanes]:
    return (product(layout, group_of(state // WIDTH, action, n_actions), inputs, base),)


def _ranked_product(
    shortlist: Shortlist, state: int, rank: int, ranks: int, inputs: Floats, base: int
) -> tuple[Lanes]:
    return (product(shortlist.layout, group_of(state // WIDTH, rank, ranks), inputs, base),)


@helper
def last_span(form: Form, n_actions: int) -> int:
    """Where the last `products` of so many actions start. Backups go down from there."""
    return int((n_actions - 1) & -span(form))


def _as_given(form: Form, given: Lanes, piece: int) -> Lanes:
    return given


def _whole_slice(form: Form) -> Lanes:
    return spread(0.0)


# Zeros in as many lanes as `products` gives: a slice, or a part of one.
zeros_for = helper_by_type(
    {
        Layout: _whole_slice,
        Shortlist: _whole_slice,
        Bundle: _whole_slice,
        Moves: lambda _: narrow_zeros(),
    }
)
# How many actions `products` takes at a time.
span = helper_by_type(
    {
        Layout: lambda _: 1,
        Shortlist: lambda _: 1,
        Bundle: lambda _: TOGETHER,
        Moves: lambda _: TOGETHER,
    }
)
# P V from `state` on, under `span` actions from `action` on. Any beyond the last mean nothing.
products = helper_by_type(
    {Layout: _one_product, Shortlist: _ranked_product, Bundle: four_products, Moves: moved_products}
)
# How many of so many actions a slice has.
depth = helper_by_type(
    {
        Layout: _as_given,
        Bundle: _as_given,
        Moves: _as_given,
        Shortlist: lambda shortlist, _, piece: index_at(shortlist.depths, piece),
    }
)
# The model's own numbers for a slice's actions.
own_actions = helper_by_type(
    {Layout: _as_given, Bundle: _as_given, Moves: _as_given, Shortlist: named}
)
