"""The recursion over time along a chain. See also `backups` and `flows`.

Each keeps its vector in `vectors`, two buffers with margins that swap roles at each step: step k
reads buffer `(parity + k) % 2`. Each can record the vector that a step reads, in `history`.
"""

import numpy as np

from fastil.kernels.buffers import MARGIN, WIDTH, Bytes, Bytes2, Floats, Floats2, Integers
from fastil.kernels.compiler import helper, helper_by_type, kernel_by_type
from fastil.kernels.layout import Layout, product
from fastil.kernels.primitives import (
    Lanes,
    index_at,
    load,
    multiply_add,
    store,
)
from fastil.kernels.pushes import Pushes, push_buckets
from fastil.kernels.recording import (
    Recording,
    finish_recording,
    is_done,
    no_recording,
    record_like,
    start_recording,
)
from fastil.kernels.stacks import form_at
from fastil.kernels.staging import Inputs, Staged, inputs_of, next_step
from fastil.kernels.stencils import stencil_of, stencil_product
from fastil.kernels.totals import split_total

Matrix = Layout | Pushes
# A total, the actions that split it, a history, whether that is filled backward, and its sign.
Outputs = tuple[Floats, Bytes, Floats, bool | np.bool_, float]
# The two buffers, where a step reads and writes them, its offset, its scale and its inputs.
Operands = tuple[Floats, int, int, Floats, float, Inputs]


@helper
def turn_buffers(vectors: Floats, turn: int) -> tuple[int, int]:
    """Where the buffer to read starts, and where the first state to write goes."""
    length = vectors.shape[1]
    return (turn & 1) * length, (1 - (turn & 1)) * length + MARGIN


@helper
def _add_up(vectors: Floats, base: int, low: int, high: int, outputs: Outputs, row: int) -> None:
    total, splitting, _, _, _ = outputs
    if len(total):
        for state in range(low * WIDTH, high * WIDTH, WIDTH):
            store(total, state, load(total, state) + load(vectors, base + state))
        if len(splitting):
            split_total(total, splitting, row, low, high)


@helper
def note(vectors: Floats, base: int, low: int, high: int, outputs: Outputs, row: int) -> None:
    """Add some slices of the vector at `base` to the total, and list them in the history."""
    _, _, history, _, sign = outputs
    _add_up(vectors, base, low, high, outputs, row)
    if len(history):
        recording = start_recording(history, row, sign, 0.0, vectors, base, low, high)
        finish_recording(recording, vectors, low)


@helper
def start_listing(
    vectors: Floats, source: int, low: int, high: int, history: Floats, sign: float, turn: int
) -> Recording:
    """Begin to record the values that a backup's `turn` reads, from the history's end."""
    row = len(history) - 1 - turn
    return start_recording(history, row, sign, 0.0, vectors, source + MARGIN, low, high)


@helper
def _write(result: Lanes, operands: Operands, recording: Recording, state: int) -> None:
    """Finish a slice of offset + scale · M x, and go on recording x."""
    vectors, _, target, offset, scale, _ = operands
    if len(offset):
        result = multiply_add(scale, result, load(offset, state))
    store(vectors, target + state, result)
    record_like(result, recording, vectors, state)


@helper
def _multiply_stencil(
    layout: Layout, low: int, high: int, operands: Operands, recording: Recording
) -> None:
    _, _, _, _, _, (inputs, base) = operands
    runs, place, starts = stencil_of(layout, low, base)
    for state in range(low * WIDTH, high * WIDTH, WIDTH):
        result = stencil_product(layout.weights, place, runs, starts, inputs, state)
        _write(result, operands, recording, state)
        place += runs * WIDTH


def _multiply_groups(
    layout: Layout, low: int, high: int, operands: Operands, outputs: Outputs, row: int
) -> None:
    vectors, source, _, _, _, (inputs, base) = operands
    _, _, history, _, sign = outputs
    recording = start_recording(history, row, sign, 0.0, vectors, source + MARGIN, low, high)
    group, has_stencils = low, len(layout.stencil_ends) > 0
    while group < high:
        end = min(high, index_at(layout.stencil_ends, group)) if has_stencils else 0
        if end:
            # Written twice, so that the first is compiled with no recording to hold in registers.
            if is_done(recording):
                _multiply_stencil(layout, group, end, operands, no_recording(history))
            else:
                _multiply_stencil(layout, group, end, operands, recording)
        else:
            end = group + 1 if has_stencils else high
            for plain in range(group, end):
                _write(product(layout, plain, inputs, base), operands, recording, plain * WIDTH)
        group = end
    _add_up(vectors, source + MARGIN, low, high, outputs, row)


def _multiply_buckets(
    pushes: Pushes, low: int, high: int, operands: Operands, outputs: Outputs, row: int
) -> None:
    """Only distributions are pushed, and they have no offset or scale."""
    vectors, source, target, _, _, _ = operands
    low, high = push_buckets(pushes, low, high, vectors, source, vectors, target)
    note(vectors, source + MARGIN, low, high, outputs, row)


_multiply = helper_by_type({Layout: _multiply_groups, Pushes: _multiply_buckets})


@helper
def chain_step(
    step: int,
    low: int,
    high: int,
    layout: Matrix | Staged,
    vectors: Floats,
    parity: int,
    offset: Floats,
    scale: float,
    outputs: Outputs,
) -> None:
    source, target = turn_buffers(vectors, parity + step)
    size = vectors.shape[1] - 2 * MARGIN
    if len(offset) > size:
        offset = offset[len(offset) - (step + 1) * size :]
    _, _, history, backward, _ = outputs
    row = len(history) - 1 - step if backward else step
    operands = vectors, source, target, offset, scale, inputs_of(layout, vectors, source)
    _multiply(form_at(layout, step), low, high, operands, outputs, row)


@kernel_by_type
def chain_sweep(
    plan: Integers,
    worker: int,
    layout: Matrix | Staged,
    vectors: Floats2,
    parity: int,
    offset: Floats,
    scale: float,
    total: Floats,
    splitting: Bytes2,
    history: Floats2,
    backward: bool,
    sign: float,
) -> None:
    """x ← offset + scale · M x, adding each x that is read to `total`.

    Going `backward`, `history` is filled from its end. `sign` applies to it alone. An `offset`
    may hold a vector for each step, and is then read from its end too.
    """
    while True:
        step, low, high = next_step(layout, plan, worker, vectors, parity)
        if step < 0:
            return
        outputs = total, splitting, history, backward, sign
        chain_step(step, low, high, layout, vectors, parity, offset, scale, outputs)
