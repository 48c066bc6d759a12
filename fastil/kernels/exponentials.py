"""exp and log of `Lanes`, to a rounding or two. LLVM's own would take the lanes one by one."""

import math

from fastil.kernels.compiler import helper
from fastil.kernels.primitives import (
    Lanes,
    binary_exponent,
    if_less,
    multiply_add,
    power_of_two,
    spread,
)

# ln 2 in two parts. The first is so short that its product with an exponent is exact.
_LN2_HIGH = round(math.log(2) * 2**32) / 2**32
_LN2_LOW = -4.2009150726810846e-11
# Adding this and taking it away again rounds to a whole number.
_ROUNDER = 1.5 * 2.0**52
# Below this, exp is 0. It is scaled in two steps, of which only the second can underflow.
_LOWEST = -750.0
_HEADROOM = 64
# Power series, highest term first: of exp r, and of (artanh(s) / s − 1) / s² in s².
_EXP = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ARTANH = tuple(1 / power for power in range(21, 1, -2))


@helper
def _polynomial(coefficients: tuple[float, ...], lanes: Lanes) -> Lanes:
    total = spread(coefficients[0])
    for coefficient in coefficients[1:]:
        total = multiply_add(total, lanes, coefficient)
    return total


@helper
def exp(lanes: Lanes) -> Lanes:
    """For lanes from −∞ to 0."""
    lanes = if_less(lanes, _LOWEST, _LOWEST, lanes)
    twos = multiply_add(lanes, 1 / math.log(2), _ROUNDER) - _ROUNDER
    rest = multiply_add(twos, -_LN2_LOW, multiply_add(twos, -_LN2_HIGH, lanes))
    return _polynomial(_EXP, rest) * power_of_two(twos + _HEADROOM) * 0.5**_HEADROOM


@helper
def log(lanes: Lanes) -> Lanes:
    """For lanes from 1 to 2¹⁰⁰⁰."""
    twos = binary_exponent(lanes * math.sqrt(2))
    rest = lanes * power_of_two(0.0 - twos)
    ratio = (rest - 1.0) / (rest + 1.0)
    tail = ratio * ratio * _polynomial(_ARTANH, ratio * ratio)
    small = multiply_add(twos, _LN2_LOW, 2.0 * multiply_add(ratio, tail, ratio))
    return multiply_add(twos, _LN2_HIGH, small)
