"""Vectors of doubles as a Numba type, so that one line of compiled code computes many samples.

Inside `kernel` functions a vector takes `+ - * /`, comparisons and `abs`, also with a scalar, and a mask
takes `& | ~`. LLVM splits a vector over whatever registers the processor has. Explicit vectors compile faster
than loops that LLVM must vectorise, and they let `exp2` and `log2` be inline polynomials: a call to the C
library's scalar `pow` would cost five times the rest of a kernel.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

# For annotations: these exist only inside compiled code.
Vector = Any
Mask = Any

_DOUBLE, _INT64, _INT32 = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
# Adding this rounds to a whole number, and leaves that number plus the exponent's bias in the low bits.
_ROUNDER = 1.5 * 2**52 + 1023


def aligned_rows(*shape: int) -> Any:
    """Zeros that start on a cache line, so that no vector straddles two."""
    spare = np.zeros(math.prod(shape) + 8)
    start = -spare.ctypes.data % 64 // 8
    return spare[start : start + math.prod(shape)].reshape(shape)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int, mask: bool = False) -> None:
        self.lanes, self.mask = lanes, mask
        super().__init__(f"{'Mask' if mask else 'Vector'}{lanes}")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.IntType(1) if kind.mask else _DOUBLE, kind.lanes))


class Emitter:
    """Writes LLVM instructions on vectors of one width. Python floats stand for constant vectors."""

    def __init__(self, builder: Any, lanes: int) -> None:
        self.builder, self.lanes = builder, lanes
        self.doubles, self.integers = ir.VectorType(_DOUBLE, lanes), ir.VectorType(_INT64, lanes)

    def __call__(self, instruction: str, *operands: Any) -> Any:
        return getattr(self.builder, instruction)(*map(self.value, operands))

    def value(self, operand: Any) -> Any:
        if isinstance(operand, float | int):
            return ir.Constant(
                self.doubles if isinstance(operand, float) else self.integers, [operand] * self.lanes
            )
        return operand

    def splat(self, scalar: Any) -> Any:
        first = self.builder.insert_element(ir.Constant(self.doubles, None), scalar, _INT32(0))
        return self.builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT32, self.lanes), None))

    def call(self, name: str, *operands: Any) -> Any:
        kind = ir.FunctionType(self.doubles, [self.doubles] * len(operands))
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}.v{self.lanes}f64")
        return self.builder.call(function, list(map(self.value, operands)))

    def each_lane(self, name: str, *vectors: Any) -> Any:
        builder, kind = self.builder, ir.FunctionType(_DOUBLE, [_DOUBLE] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        result = vectors[0]
        for lane in map(_INT32, range(self.lanes)):
            value = builder.call(function, [builder.extract_element(vector, lane) for vector in vectors])
            result = builder.insert_element(result, value, lane)
        return result

    def compare(self, relation: str, a: Any, b: Any) -> Any:
        compare = self.builder.fcmp_unordered if relation == "!=" else self.builder.fcmp_ordered
        return compare(relation, self.value(a), self.value(b))

    def minimum(self, a: Any, b: Any) -> Any:
        return self("select", self.compare("<", b, a), b, a)

    def maximum(self, a: Any, b: Any) -> Any:
        return self("select", self.compare(">", b, a), b, a)

    def polynomial(self, x: Any, coefficients: Sequence[float]) -> Any:
        """Two Horner chains in x squared, which the processor runs side by side."""
        square = self("fmul", x, x)
        even, odd = (
            reduce(
                lambda total, next_: self.call("fmuladd", total, square, next_), coefficients[start::2][::-1]
            )
            for start in (0, 1)
        )
        return self.call("fmuladd", odd, x, even)

    def fraction(self, x: Any) -> Any:
        return self("fsub", x, self("fsub", self("fadd", x, _ROUNDER), _ROUNDER))

    def whole_power(self, x: Any) -> Any:
        bits = self.builder.bitcast(self("fadd", x, _ROUNDER), self.integers)
        return self.builder.bitcast(self("shl", bits, 52), self.doubles)

    def exp2(self, x: Any) -> Any:
        return self("fmul", self.polynomial(self.fraction(x), _EXP2), self.whole_power(x))

    def log2(self, x: Any) -> Any:
        # Splits x into a power of two and a mantissa within a factor of sqrt(2) of 1.
        one, root_half = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
        bits = self("add", self.builder.bitcast(x, self.integers), one - root_half)
        mantissa = self.builder.bitcast(self("add", self("and_", bits, 2**52 - 1), root_half), self.doubles)
        biased = self.builder.bitcast(self("or_", self("lshr", bits, 52), 0x4330000000000000), self.doubles)
        ratio = self("fdiv", self("fsub", mantissa, 1.0), self("fadd", mantissa, 1.0))
        series = self.polynomial(self("fmul", ratio, ratio), _LOG2)
        return self.call("fmuladd", ratio, series, self("fsub", biased, 2.0**52 + 1023))


def _economised(taylor: Sequence[float], low: float, high: float, degree: int) -> list[float]:
    """A near-minimax polynomial: the Taylor series cut short in the Chebyshev basis of a range."""
    series = np.polynomial.Polynomial(taylor).convert(kind=np.polynomial.Chebyshev, domain=[low, high])
    coefficients = series.cutdeg(degree).convert(kind=np.polynomial.Polynomial).coef
    return [taylor[0], *map(float, coefficients[1:])]


_EXP2 = _economised([math.log(2) ** k / math.factorial(k) for k in range(16)], -0.5, 0.5, 10)
_LOG2 = _economised([2 / math.log(2) / (2 * k + 1) for k in range(12)], 0, (3 - 8**0.5) ** 2, 6)


def _typed(emit: Callable[..., Any], result: str, kinds: Sequence[Any]) -> Any:
    """The signature and code of an operation, in which scalars are spread over the lanes."""
    lanes = next((kind.lanes for kind in kinds if isinstance(kind, _VectorType)), None)
    if lanes is None or not all(isinstance(kind, _VectorType | types.Number) for kind in kinds):
        return None

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        emitter = Emitter(builder, lanes)
        vectors = [
            value
            if isinstance(kind, _VectorType)
            else emitter.splat(context.cast(builder, value, kind, types.float64))
            for value, kind in zip(arguments, kinds, strict=True)
        ]
        return emit(emitter, *vectors)

    returned = types.boolean if result == "boolean" else _VectorType(lanes, result == "mask")
    return returned(*kinds), generate


def _operation(arity: int, emit: Callable[..., Any], result: str = "vector") -> Any:
    typers: dict[int, Callable[..., Any]] = {
        1: lambda context, a: _typed(emit, result, (a,)),
        2: lambda context, a, b: _typed(emit, result, (a, b)),
        3: lambda context, a, b, c: _typed(emit, result, (a, b, c)),
    }
    return intrinsic(typers[arity])


def _define(functions: Sequence[Any], arity: int, emit: Callable[..., Any], result: str = "vector") -> None:
    """Give Python's own operators a meaning on vectors."""
    for function in functions:

        def typer(_context: Any) -> Callable[..., Any]:
            def result_type(*types_: Any) -> Any:
                typed = _typed(emit, result, types_) if len(types_) == arity else None
                return typed and typed[0].return_type

            return (lambda a: result_type(a)) if arity == 1 else (lambda a, b: result_type(a, b))

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return _typed(emit, result, signature.args)[1](context, builder, signature, arguments)

        numba.extending.type_callable(function)(typer)
        mixed = [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]
        for kinds in mixed if arity == 2 else [(_VectorType,)]:
            numba.extending.lower_builtin(function, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    # `contract` lets a product and a sum become one fused instruction.
    return lambda emit, a, b: getattr(emit.builder, instruction)(a, b, flags=("contract",))


def _comparison(relation: str) -> Callable[..., Any]:
    return lambda emit, a, b: emit.compare(relation, a, b)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define([getattr(operator, _name), getattr(operator, f"i{_name}")], 2, _arithmetic(_instruction))
for _name, _relation in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define([getattr(operator, _name)], 2, _comparison(_relation), "mask")
_define([operator.and_, operator.iand], 2, lambda emit, a, b: emit("and_", a, b), "mask")
_define([operator.or_, operator.ior], 2, lambda emit, a, b: emit("or_", a, b), "mask")
_define([operator.invert], 1, lambda emit, a: emit("not_", a), "mask")
_define([operator.neg], 1, lambda emit, a: emit("fneg", a))
_define([abs], 1, lambda emit, a: emit.call("fabs", a))


def _any_lane(emit: Emitter, mask: Any) -> Any:
    bits = ir.IntType(emit.lanes)
    return emit.builder.icmp_unsigned("!=", emit.builder.bitcast(mask, bits), bits(0))


where = _operation(3, lambda emit, mask, a, b: emit("select", mask, a, b))
any_lane = _operation(1, _any_lane, "boolean")
# Both keep a NaN in their first argument, and ignore one in their second.
minimum = _operation(2, Emitter.minimum)
maximum = _operation(2, Emitter.maximum)
sqrt = _operation(1, lambda emit, a: emit.call("sqrt", a))
floor = _operation(1, lambda emit, a: emit.call("floor", a))
# x less its nearest whole number, and two to the power of that number.
fraction = _operation(1, Emitter.fraction)
whole_power = _operation(1, Emitter.whole_power)
# Right to 14 digits for x in [-1022, 1023]. The caller keeps it there.
exp2 = _operation(1, Emitter.exp2)
# Right to 14 digits for a finite x of at least 2.3e-308. The caller keeps it there.
log2 = _operation(1, Emitter.log2)


def vectors_of(lanes: int) -> tuple[Any, Any, Any]:
    """`load(array, row)`, `store(array, row, vector)` and `splat(scalar)` for vectors of that width.

    The array is contiguous doubles of any shape, taken as rows of `lanes`. Rows are not checked.
    """
    vector = _VectorType(lanes)

    def address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        row = context.cast(builder, arguments[1], signature.args[1], types.intp)
        return builder.gep(builder.bitcast(data, ir.VectorType(_DOUBLE, lanes).as_pointer()), [row])

    def holds_rows(array: Any) -> bool:
        return isinstance(array, types.Array) and array.dtype == types.float64 and array.layout == "C"

    def load(_context: Any, array: Any, row: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(address(context, builder, signature, arguments), align=8)

        return (vector(array, row), generate) if holds_rows(array) else None

    def store(_context: Any, array: Any, row: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            builder.store(arguments[2], address(context, builder, signature, arguments), align=8)
            return context.get_dummy_value()

        return (types.none(array, row, vector), generate) if holds_rows(array) and value == vector else None

    def splat(_context: Any, scalar: Any) -> Any:
        def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            return Emitter(builder, lanes).splat(arguments[0])

        return vector(types.float64), generate

    return intrinsic(load), intrinsic(store), intrinsic(splat)
