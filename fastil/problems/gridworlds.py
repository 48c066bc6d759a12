"""A slippery gridworld, from a text map or a size."""

import numpy as np
from numpy.typing import NDArray

from fastil.exact.planning import solve
from fastil.model.inputs import as_count, as_number
from fastil.model.mdp import MDP
from fastil.problems.building import ensure_model_fits, transition_matrix
from fastil.problems.problem import Problem

_MOVES = {"up": (-1, 0), "right": (0, 1), "down": (1, 0), "left": (0, -1)}
# For each action: the move intended, then those to either side of it.
_SLIPS = np.array([[0, 1, 3], [1, 2, 0], [2, 3, 1], [3, 0, 2]])
_SYMBOLS = ".F#SGH"
_DEFAULT_SIZE = 8


def gridworld(
    *, horizon: int = 50, size: int | None = None, layout: str | None = None, slip: float = 0.2
) -> Problem:
    """A walk to a goal over a slippery grid, at a cost of 1 a step.

    The episode ends in a goal. A hole is never left, and keeps costing. A walk that runs out of
    time also pays its Manhattan distance to the nearest goal (in a hole, the map's largest plus
    1), so the optimal expert has a direction however far the goal is.

    States are the cells that are not walls, in reading order. Features are (row, column), and
    groups are blocks of 2 × 2 cells.

    Args:
        horizon: The number of steps.
        size: The side of an open square, crossed from corner to corner. The default is 8.
        layout: A map instead, with rows on separate lines or joined by "/": "." or "F" is floor,
            "#" a wall, "S" a start, "G" a goal and "H" a hole.
        slip: The chance of moving sideways, half to each side.
    """
    from scipy import ndimage  # Every command would wait a tenth of a second for it.

    slip = as_number(slip, "slip")
    if layout is None:
        cells = _open_square(_DEFAULT_SIZE if size is None else as_count(size, "size", lowest=2))
    elif size is None:
        cells = _read_layout(layout)
    else:
        raise ValueError(f"size={size} was given with a layout, which has its own. Give only one.")

    floor = cells != "#"
    positions = np.argwhere(floor)
    start, goal, hole = (cells[floor] == symbol for symbol in "SGH")
    neighbours = _neighbours(floor, positions)
    neighbours[hole] = np.flatnonzero(hole)[:, None]
    chances = np.outer(~goal, [1 - slip, slip / 2, slip / 2])[:, None]
    distance = ndimage.distance_transform_cdt(cells != "G", metric="taxicab")[floor]
    mdp = MDP(
        transition_matrix(neighbours[:, _SLIPS], chances),
        cost=~goal,
        stop=np.outer(goal, np.ones(len(_MOVES))),
        final=np.where(hole, distance.max() + 1, distance),
        start=start / start.sum(),
        horizon=horizon,
        action_names=tuple(_MOVES),
    )
    return Problem(
        mdp,
        solve(mdp, keep_values=False).policy,
        groups=(positions // 2) @ [cells.shape[1], 1],
        features=positions.astype(float),
        positions=positions,
    )


def _open_square(size: int) -> NDArray[np.str_]:
    ensure_model_fits("gridworld", size * size, *_SLIPS.shape)
    cells = np.full((size, size), ".")
    cells[0, 0], cells[-1, -1] = "S", "G"
    return cells


def _read_layout(layout: str) -> NDArray[np.str_]:
    if not isinstance(layout, str):
        raise TypeError(
            f"layout: expected text, found {type(layout).__name__}. Join a list of rows with "
            '"/".join(rows), or read a file with Path(name).read_text().'
        )
    rows = [row.strip() for row in layout.strip().replace("/", "\n").splitlines()]
    for number, row in enumerate(rows, 1):
        if rest := row.lstrip(_SYMBOLS):
            raise ValueError(
                f"layout: row {number}, column {len(row) - len(rest) + 1} is {rest[0]!r}. Use . or "
                "F for floor, # for a wall, S for a start, G for a goal and H for a hole."
            )
        if len(row) != len(rows[0]):
            raise ValueError(
                f"layout: row {number} has {len(row)} cells, but row 1 has {len(rows[0])}. Fill "
                "short rows with #."
            )
    for symbol, meaning in (("S", "start"), ("G", "goal")):
        if symbol not in layout:
            raise ValueError(f"layout: there is no {meaning}. Mark at least one cell {symbol}.")
    return np.array(rows).view("U1").reshape(len(rows), -1)


def _neighbours(floor: NDArray[np.bool_], positions: NDArray[np.intp]) -> NDArray[np.intp]:
    """`(S, 4)`: the state that each move reaches. Walls and edges block it."""
    states = np.arange(len(positions))
    state_at = np.full(np.add(floor.shape, 2), -1)
    state_at[1:-1, 1:-1][floor] = states
    rows, columns = positions.T + 1
    reached = np.stack([state_at[rows + i, columns + j] for i, j in _MOVES.values()], axis=1)
    return np.where(reached < 0, states[:, None], reached)
