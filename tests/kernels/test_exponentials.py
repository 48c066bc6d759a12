"""The kernels' own exp and log, against decimals of 40 digits."""

from decimal import Decimal, localcontext

import numba
import numpy as np

from fastil.kernels.buffers import WIDTH
from fastil.kernels.exponentials import exp, log
from fastil.kernels.primitives import load, store


def apply(function, numbers):
    @numba.njit
    def loop(array):
        for index in range(0, len(array), WIDTH):
            store(array, index, function(load(array, index)))

    array = np.resize(numbers, len(numbers) + -len(numbers) % WIDTH)
    loop(array)
    return array[: len(numbers)]


def errors_in_last_places(function, exact, numbers):
    with localcontext(prec=40):
        return [
            abs(Decimal(found) - exact(Decimal(number))) / Decimal(np.spacing(found))
            for found, number in zip(apply(function, numbers), numbers, strict=True)
        ]


def test_exp_is_right_to_the_last_place_or_so_down_through_the_subnormals():
    rng, halves = np.random.default_rng(0), -np.log(2) * np.arange(0.5, 1075)
    numbers = np.concatenate([-rng.uniform(0, 760, 5000), -np.geomspace(1e-300, 5, 5000), halves])
    assert max(errors_in_last_places(exp, Decimal.exp, numbers)) < 1.5


def test_log_is_right_to_the_last_place_or_two():
    near_one, turns = 1 + np.geomspace(1e-16, 3, 5000), np.sqrt(2) * 2.0 ** np.arange(40)
    numbers = np.concatenate(
        [near_one, np.geomspace(1, 1e300, 5000), turns, np.nextafter(turns, 0)]
    )
    assert max(errors_in_last_places(log, Decimal.ln, numbers)) < 2.5


def test_the_ends_are_exact():
    assert apply(exp, [0.0, -0.0, -746, -1e308, -np.inf]).tolist() == [1, 1, 0, 0, 0]
    assert apply(log, [1.0]).tolist() == [0]
