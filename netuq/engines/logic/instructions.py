"""The instructions of the logic kernel, and the interpreter that runs them on many samples at once.

Memory is rows of `width` vectors. An instruction is a code, the row that it writes and three that it reads.
"""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from netuq.jit.compiling import inlined, subroutine
from netuq.jit.simd import Vector, exp2, fraction, log2, maximum, minimum, vectors_of, where, whole_power

LANES = 8
load, store, splat = vectors_of(LANES)

# What the vectors of a row are: other samples, pairs of a lower and an upper bound, or the same samples at
# other times. As a bit mask, each leads to the first vector with the same parameters, which spares the cache.
SAMPLES, BOUNDS, TIMES = ~0, ~1, 0

# The Hill function is right while EC50^n is above two to the minus this.
STEEPEST = 900
_PADE = tuple(math.log(2) ** k * math.comb(5, k) / math.perm(10, k) for k in range(6))

Floats = NDArray[np.float64]
Table = NDArray[np.int32]


class Code(IntEnum):
    """What an instruction computes from its rows a, b and c."""

    MULTIPLY = 0
    HILL = 1  # from LOG of x, n and ODDS
    LOG = 2  # -log2 of a, with a clamped to [0, 1]
    OR = 3
    NOT = 4
    ODDS = 5  # e / (1 - e) with e = EC50^n, from LOG of EC50, and n
    PICK = 6  # b where a is above 0, else c
    HOLD = 7  # a, or b where a is NaN
    ADD = 8
    RATIO = 9  # a / b, at most c
    MINIMUM = 10
    MAXIMUM = 11


@inlined
def _hill(log_x: Vector, n: Vector, odds: Vector) -> Vector:
    """(1 - e) x^n / (e + (1 - 2e) x^n) as 1 / (1 + odds (x^-n - 1)). It is exactly 0 at 0, and 1 at 1.

    x^-n is a power of two times Padé's ratio for the rest, good to 15 digits. That shares the one division.
    """
    exponent = n * log_x
    rest = fraction(exponent)
    square = rest * rest
    even = (_PADE[4] * square + _PADE[2]) * square + 1.0
    odd = ((_PADE[5] * square + _PADE[3]) * square + _PADE[1]) * rest
    below = even - odd
    return where(
        exponent < 1000.0, below / (odds * ((even + odd) * whole_power(exponent) - below) + below), 0.0
    )


@subroutine
def execute(program: Table, first: int, last: int, rows: Floats, width: int, layout: int) -> None:
    """Run the instructions from `first` to `last`.

    Only NOT and a denominator fall as a species rises, so under `BOUNDS` reading the other bound there turns
    the same program into interval arithmetic.
    """
    bounds = int(layout == BOUNDS)
    for at in range(first, last):
        code, out = program[at, 0], program[at, 1] * width
        a, b = program[at, 2] * width, program[at, 3] * width
        if code == Code.MULTIPLY:
            for j in range(width):
                store(rows, out + j, load(rows, a + j) * load(rows, b + j))
            continue
        c = program[at, 4] * width
        if code == Code.HILL:
            for j in range(width):
                k = j & layout
                store(rows, out + j, _hill(load(rows, a + j), load(rows, b + k), load(rows, c + k)))
        elif code == Code.LOG:
            for j in range(width):
                x = load(rows, a + j)
                store(rows, out + j, where(x > 1e-300, -log2(minimum(x, 1.0)), 1e300))
        elif code == Code.OR:
            for j in range(width):
                # Unlike 1 - (1 - a)(1 - b), this keeps the digits of small values.
                x = load(rows, a + j)
                store(rows, out + j, x + load(rows, b + j) * (1.0 - x))
        elif code == Code.NOT:
            for j in range(width):
                store(rows, out + j, 1.0 - load(rows, a + (j ^ bounds)))
        elif code == Code.ODDS:
            for j in range(width):
                e = exp2(-minimum(load(rows, a + j) * load(rows, b + j), 1000.0))
                store(rows, out + j, e / (1.0 - e))
        elif code == Code.PICK:
            for j in range(width):
                store(rows, out + j, where(load(rows, a + j) > 0.0, load(rows, b + j), load(rows, c + j)))
        else:
            for j in range(width):
                store(rows, out + j, _rare(code, rows, a + j, b + j, b + (j ^ bounds), c + j))


@inlined
def _rare(code: int, rows: Floats, a: int, b: int, other_b: int, c: int) -> Vector:
    x, y = load(rows, a), load(rows, b)
    if code == Code.HOLD:
        return where(x == x, x, y)
    if code == Code.ADD:
        return x + y
    if code == Code.RATIO:
        return minimum(x / maximum(load(rows, other_b), 1e-300), load(rows, c))
    return minimum(x, y) if code == Code.MINIMUM else maximum(x, y)


@subroutine
def fill(rows: Floats, width: int, row: int, value: Vector) -> None:
    """Put one vector in each place of a row."""
    for j in range(width):
        store(rows, row * width + j, value)
