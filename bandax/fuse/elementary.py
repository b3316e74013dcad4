"""log, exp and their relatives in float32, from operations that IEEE 754 defines exactly.

A platform's own maths library rounds differently from the next one's. These give the same bits
everywhere, and vectorise. The polynomials are minimax fits, lowest power first, on the intervals
named beside them. Like XLA, they read a subnormal argument of `log` as zero, and `exp` returns none.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.core import ShapedArray
from jax.extend.core import Primitive

TINY = float(np.finfo(np.float32).tiny)
LN2_HIGH = float(np.float32(math.log(2)))
LN2_LOW = math.log(2) - LN2_HIGH
HALF_PI = (1.5707963705062866, -4.371138828673793e-08, -1.7150994166548195e-15)  # three float32 pieces
ROOT_HALF_BITS = 0x3F3504F3
ROUNDER = 1.5 * 2**23  # adding it rounds a small float to an integer, and leaves that in the low bits

# fmt: off
LOG1P = (-0.4999999, 0.3333395, -0.25001755, 0.19962072, -0.16570508, 0.14917974, -0.14307518,
         0.087348364)                                                   # (log1p f - f) / f², -.3 < f < .42
EXPM1 = (0.49999997, 0.16666543, 0.0416672, 0.008366519, 0.0013882521)  # (expm1 r - r) / r², |r| < .35
SIN = (-0.16666654, 0.00833209, -0.0001950524)                          # (sin r - r) / r³ in r², |r| < .8
COS = (1.0, -0.5, 0.04166662, -0.0013886602, 2.4375144e-05)             # cos r in r², |r| < .8
ATAN = (-0.33333167, 0.19994137, -0.14214209, 0.106789395, -0.07580576, 0.043553516, -0.016581168,
        0.0029745866)                                                   # (atan r - r) / r³ in r², |r| < 1
ERF = (1.1283791, -0.37612626, 0.112836, -0.026854444, 0.0051895357, -0.0008020842,
       7.889123e-05)                                                    # erf x / x in x², |x| < 1
ERFC = (0.51079136, 0.6871609, 0.55894303, 0.14574361, -0.17202252, -0.10296341, 0.0973734, 0.04648691,
        -0.06773155, 0.011981709)                    # exp(x²) erfc x / s in s - ½, s = 2 / (2 + x), x < 10
# Giles, "Approximating the erfinv function". XLA uses it too, so the engines draw the same normals.
ERF_INV_CENTRE = (1.50140941, 0.246640727, -0.00417768164, -0.00125372503, 0.00021858087, -4.39150654e-06,
                  -3.5233877e-06, 3.43273939e-07, 2.81022636e-08)
ERF_INV_TAIL = (2.83297682, 1.00167406, 0.00943887047, -0.0076224613, 0.00573950773, -0.00367342844,
                0.00134934322, 0.000100950558, -0.000200214257)
# fmt: on

_fma = Primitive("fma")
_fma.def_abstract_eval(lambda *xs: ShapedArray(np.broadcast_shapes(*(x.shape for x in xs)), np.float32))
_float_bits = Primitive("float_bits")
_float_bits.def_abstract_eval(lambda x: ShapedArray(x.shape, np.int32))


def fma(a: Any, b: Any, c: Any) -> Array:
    """a * b + c, rounded once. The compiler never fuses the two unless it is asked to here."""
    return _fma.bind(*(np.float32(x) if isinstance(x, int | float) else x for x in (a, b, c)))


def horner(x: Array, coefficients: Sequence[Any]) -> Array:
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = fma(total, x, coefficient)
    return total


def _bits(x: Array) -> Array:
    """Cheaper than a program's own bitcast. No result may depend on what it gives for a NaN."""
    return _float_bits.bind(x)


def _from_bits(bits: Array) -> Array:
    return lax.bitcast_convert_type(bits, jnp.float32)


def _with_sign_of(sign: Array, magnitude: Array) -> Array:
    return _from_bits(_bits(magnitude) ^ (_bits(sign) & np.int32(-(2**31))))


def _mantissa_and_exponent(x: Array) -> tuple[Array, Array]:
    """(m, e) with x = m 2^e and √½ <= m < √2."""
    shifted = _bits(x) - ROOT_HALF_BITS
    return _from_bits((shifted & 0x7FFFFF) + ROOT_HALF_BITS), shifted >> 23


def _log1p_near_zero(f: Array) -> Array:
    return fma(f * f, horner(f, LOG1P), f)


def _at_log_edges(x: Array, ordinary: Array) -> Array:
    """`ordinary` for a positive, finite x, and otherwise what the logarithm of x is."""
    return jnp.where(x < TINY, jnp.where(x > -TINY, -np.inf, np.nan), jnp.where(x < np.inf, ordinary, x))


def log(x: Array) -> Array:
    m, e = _mantissa_and_exponent(x)
    return _at_log_edges(x, fma(e.astype(jnp.float32), LN2_HIGH, _log1p_near_zero(m - 1)))


def log2(x: Array) -> Array:
    m, e = _mantissa_and_exponent(x)
    return _at_log_edges(x, fma(_log1p_near_zero(m - 1), 1 / math.log(2), e.astype(jnp.float32)))


def log1p(x: Array) -> Array:
    m, e = _mantissa_and_exponent(1 + x)
    scale = _from_bits((127 - e) << 23)
    f = jnp.where(e > 24, m - 1, fma(x, scale, scale - 1))  # (1 + x) / 2^e - 1, with 1 + x never rounded
    return _at_log_edges(1 + x, fma(e.astype(jnp.float32), LN2_HIGH, _log1p_near_zero(f)))


def _exp_parts(x: Array, low: Array | None = None) -> tuple[Array, Array]:
    """(p, k) with exp(x + low) = (1 + p) 2^k, and k shifted into a float's exponent field."""
    rounded = fma(x, 1 / math.log(2), ROUNDER)
    k = rounded - ROUNDER
    r = fma(k, -LN2_LOW, fma(k, -LN2_HIGH, x))
    r = r if low is None else r + low
    return fma(r * r, horner(r, EXPM1), r), _bits(rounded) << 23


def _unless_overflow(x: Array, value: Array) -> Array:
    return jnp.where(x <= 88.72283, value, x + np.inf)


def exp(x: Array, low: Array | None = None) -> Array:
    p, k = _exp_parts(x, low)
    return _unless_overflow(x, jnp.where(x < -87.33654, 0.0, _from_bits(_bits(1 + p) + k)))


def expm1(x: Array) -> Array:
    p, k = _exp_parts(x)
    half = _from_bits(k + (126 << 23))  # 2^k / 2, since 2^k itself may overflow
    return _unless_overflow(x, jnp.where(x < -18, -1.0, 2 * fma(half, p, half - 0.5)))


def _exp_of_product(y: Array, high: Any, low: Any) -> Array:
    """exp(y (high + low)), keeping the part of the product that rounding drops."""
    product = y * high
    return exp(product, fma(y, low, fma(y, high, -product)))


def exp2(x: Array) -> Array:
    return _exp_of_product(x, LN2_HIGH, LN2_LOW)


def _long_log(x: Array) -> tuple[Array, Array]:
    """log x as the sum of two floats, by 2 atanh s with s = (m - 1) / (m + 1)."""
    m, exponent = _mantissa_and_exponent(x)
    e, f = exponent.astype(jnp.float32), m - 1
    s = f / (2 + f)
    s_low = fma(-s, f, fma(-2, s, f)) / (2 + f)
    rest = fma(s * s * s, horner(s * s, (2 / 3, 2 / 5, 2 / 7, 2 / 9, 2 / 11)), 2 * s_low * fma(s, s, 1))
    whole = e * LN2_HIGH
    high = whole + 2 * s
    low = (whole - high) + 2 * s + fma(e, LN2_HIGH, -whole) + fma(e, LN2_LOW, rest)
    return _at_log_edges(x, high + low), (high - (high + low)) + low


def power(x: Array, y: Array) -> Array:
    y = y.astype(jnp.float32)
    magnitude = _exp_of_product(y, *_long_log(jnp.abs(x)))
    whole = jnp.floor(y) == y
    signed = jnp.where(whole & (jnp.floor(y / 2) != y / 2), _with_sign_of(x, magnitude), magnitude)
    is_one = (y == 0) | (x == 1) | ((x == -1) & jnp.isinf(y))
    return jnp.where(is_one, 1.0, jnp.where((x < 0) & (x > -np.inf) & ~whole, np.nan, signed))


def cbrt(x: Array) -> Array:
    high, low = _long_log(jnp.abs(x))
    third = high / 3
    return _with_sign_of(x, exp(third, (fma(third, -3, high) + low) / 3))


def logistic(x: Array) -> Array:
    return 1 / (1 + exp(-x))


def tanh(x: Array) -> Array:
    e = expm1(-2 * jnp.abs(x))
    return _with_sign_of(x, (0 - e) / (2 + e))


def sinh(x: Array) -> Array:
    return tanh(x) * cosh(x)


def cosh(x: Array) -> Array:
    root = exp(jnp.abs(x) / 2)  # exp |x| overflows before cosh x does
    return root / 2 * root + 0.5 / root / root


def _less_quarter_turns(x: Array, turns: Array) -> Array:
    for piece in HALF_PI:
        x = fma(turns, -piece, x)
    return x


def _sin_after_quarter_turns(x: Array, turns: int) -> Array:
    """Good to 1e-7 + |x| 2^-44, which is far less than the distance from x to the next float."""
    x = _less_quarter_turns(x, 4 * jnp.round(x * (0.5 / math.pi)))
    x = jnp.where(jnp.abs(x) > 2**22, 0 * x, x)  # from 4e13 up, floats are a million turns apart
    rounded = fma(x, 2 / math.pi, ROUNDER)
    r, quadrant = _less_quarter_turns(x, rounded - ROUNDER), _bits(rounded) + turns
    value = jnp.where(quadrant & 1 == 0, fma(r * r * r, horner(r * r, SIN), r), horner(r * r, COS))
    return jnp.where(quadrant & 2 == 0, value, -value)


def sin(x: Array) -> Array:
    return _sin_after_quarter_turns(x, 0)


def cos(x: Array) -> Array:
    return _sin_after_quarter_turns(x, 1)


def atan2(y: Array, x: Array) -> Array:
    rise, run = jnp.abs(y), jnp.abs(x)
    slope = jnp.minimum(rise, run) / jnp.maximum(rise, run)
    r = jnp.where(rise == run, jnp.where(rise == 0, 0.0, 1.0), slope)
    angle = fma(r * r * r, horner(r * r, ATAN), r)
    angle = jnp.where(rise > run, math.pi / 2 - angle, angle)
    return _with_sign_of(y, jnp.where(_bits(x) < 0, math.pi - angle, angle))


def erfc(x: Array) -> Array:
    size = jnp.abs(x)
    s = 2 / (2 + size)
    tail = _exp_of_product(-size, size, 0) * s * horner(s - 0.5, ERFC)
    return jnp.where(x < 0, 2 - tail, tail)


def erf(x: Array) -> Array:
    return jnp.where(jnp.abs(x) < 1, x * horner(x * x, ERF), _with_sign_of(x, 1 - erfc(jnp.abs(x))))


def erf_inv(x: Array) -> Array:
    w = -log((1 - x) * (1 + x))
    ratio = jnp.where(w < 5, horner(w - 2.5, ERF_INV_CENTRE), horner(jnp.sqrt(w) - 3, ERF_INV_TAIL))
    return x * jnp.where(jnp.abs(x) == 1, np.inf, ratio)


def nextafter(x: Array, toward: Array) -> Array:
    moved = _from_bits(_bits(x) + jnp.where((x < toward) == (x > 0), 1, -1))
    moved = jnp.where(x == 0, _with_sign_of(toward, _from_bits(jnp.ones_like(x, jnp.int32))), moved)
    return jnp.where(x == toward, toward, jnp.where(jnp.isnan(x) | jnp.isnan(toward), np.nan, moved))


def remainder(x: Array, y: Array) -> Array:
    """C's fmod, by long division in which every step is exact. LLVM's is not exact on a GPU."""
    size, divisor = jnp.abs(x), jnp.abs(y)
    defined = (size < np.inf) & (divisor > 0)
    size, divisor = jnp.where(defined, size, 0), jnp.where(defined & (divisor <= size), divisor, np.nan)
    largest = lax.while_loop(
        lambda part: (2 * part <= size).any(),
        lambda part: jnp.where(2 * part <= size, 2 * part, part),
        divisor,
    )

    def take_away(state: tuple[Array, Array]) -> tuple[Array, Array]:
        rest, part = state
        return jnp.where((part >= divisor) & (part <= rest), rest - part, rest), part / 2

    rest, _ = lax.while_loop(lambda state: (state[1] >= divisor).any(), take_away, (size, largest))
    return jnp.where(defined, _with_sign_of(x, rest), np.nan)


def total_order(x: Array) -> Array:
    """Integers that sort as the floats x do, with -0 before 0 and every NaN last."""
    if x.dtype != jnp.float32:
        return x
    bits = lax.bitcast_convert_type(x, jnp.int32)
    return bits ^ ((bits >> 31) & 0x7FFFFFFF)
