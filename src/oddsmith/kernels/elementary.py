"""Branch-free exp and log1p. LLVM vectorises loops over these, but not over the C library's."""

import math
from typing import Any

import numpy as np
from numba import types

from oddsmith.kernels.compiling import generated, inlined

# Beyond this a probability counts as zero, which keeps float32 residuals clear of subnormals.
NEGLIGIBLE_LOG = -70.0

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(19, 0, -2))


@generated
def reinterpret(_: Any, value: Any) -> Any:
    """The bits of a float64 as an int64, or the reverse."""
    other = types.int64 if value == types.float64 else types.float64

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(other))

    return other(value), lower


@generated
def _polynomial(_: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, unrolled, in two independent halves to shorten the chain of latencies."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def multiply_add(a: Any, b: Any, c: Any) -> Any:
            return builder.fadd(builder.fmul(a, b, flags=("contract",)), c, flags=("contract",))

        terms = [builder.extract_value(values[0], i) for i in range(len(coefficients))]
        square = builder.fmul(values[1], values[1])
        halves = terms[:2]
        for i, term in enumerate(terms[2:]):
            halves[i % 2] = multiply_add(halves[i % 2], square, term)
        odd, even = halves[len(terms) % 2], halves[1 - len(terms) % 2]
        return multiply_add(odd, values[1], even)

    return types.float64(coefficients, x), lower


@inlined
def exp_negative(x: float) -> float:
    """exp(x) for x <= 0."""
    return exp_above(x, NEGLIGIBLE_LOG)


@inlined
def exp_above(x: float, least: float) -> float:
    """exp(x) for x <= 0, but zero below `least`, which must not be under -708."""
    shifted = x * (1 / math.log(2)) + _ROUNDER
    power = shifted - _ROUNDER
    rest = x - power * _LN2_HIGH - power * _LN2_LOW
    value: float = _polynomial(_EXP_SERIES, rest) * reinterpret((reinterpret(shifted) + 1023) << 52)
    return 0.0 if x < least else value


@inlined
def log1p(x: float) -> float:
    """log(1 + x) for x >= 0, accurate for tiny x too."""
    exponent = reinterpret((1.0 + x) * math.sqrt(2)) >> 52
    nearest_power = reinterpret(exponent << 52)
    ratio = (x + (1.0 - nearest_power)) / (x + (1.0 + nearest_power))
    series: float = ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
    return series + float(np.int32(exponent - 1023)) * math.log(2)


@inlined
def uniform(row: int) -> float:
    """A fixed pseudo-random number in [0, 1) for each row number."""
    bits = np.uint64(row + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(0xBF58476D1CE4E5B9)
    return float(np.int32(bits >> np.uint64(33))) * 2.0**-31
