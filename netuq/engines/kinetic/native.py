"""Turns routines into machine code, with Numba's own LLVM, and keeps that code on disk.

Numba would spend a millisecond inferring the type of each operation. Here every value is a vector of doubles,
so the routines go to LLVM directly, and the Numba kernels that call them are compiled once for all models.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numpy.typing import NDArray

from netuq.caches import cache_folder
from netuq.engines.kinetic.graph import ROUGH_SHIFTS
from netuq.engines.kinetic.loops import Instruction, Loop, Sweep
from netuq.engines.kinetic.routines import Routine
from netuq.errors import InputError
from netuq.files import replacing
from netuq.jit import simd
from netuq.model.maths import COMPARISONS

_ARITHMETIC = {"+": "fadd", "-": "fsub", "*": "fmul", "/": "fdiv"}
_INTRINSICS = {"abs": "fabs", "sqrt": "sqrt", "floor": "floor", "ceil": "ceil"}
_INDEX, _CELL = ir.IntType(64), ir.IntType(32)


class MachineCode:
    """Routines loaded into this process. Their `addresses` hold for as long as this object lives."""

    def __init__(self, object_file: bytes, count: int, lanes: int) -> None:
        self.lanes = lanes
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(""), _target_machine())
        self._engine.add_object_file(binding.ObjectFileRef.from_data(object_file))
        self._engine.finalize_object()
        found = [self._engine.get_function_address(f"routine{number}") for number in range(count)]
        self.addresses: NDArray[np.int64] = np.array(found, dtype=np.int64)


@lru_cache(maxsize=32)
def machine_code(routines: tuple[Routine | Sweep, ...], lanes: int) -> MachineCode:
    """The routines compiled for vectors of that width on this processor."""
    key = hashlib.sha256(repr((routines, lanes, _toolchain())).encode()).digest()
    path, stored = cache_folder() / "kinetic" / key.hex(), b""
    with suppress(OSError):
        stored = path.read_bytes()
    object_file = stored[32:]
    if stored[:32] != hashlib.sha256(key + object_file).digest():
        object_file = _compile(routines, lanes)
        # The file appears whole, so two processes may race. A cache that cannot be written costs only time.
        with suppress(InputError, OSError), replacing(path) as scratch:
            scratch.write_bytes(hashlib.sha256(key + object_file).digest() + object_file)
    return MachineCode(object_file, len(routines), lanes)


@cache
def _toolchain() -> tuple[object, ...]:
    sources = [Path(file).read_bytes() for file in (__file__, simd.__file__)]
    return sources, ROUGH_SHIFTS, llvmlite.__version__, binding.get_process_triple(), _processor()


def _processor() -> dict[str, str]:
    """The processor that Numba compiles for: this one, unless its settings name another."""
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    return {
        "cpu": binding.get_host_cpu_name() if name is None else name,
        "features": get_host_cpu_features() if features is None else features,
    }


def has_wide_vectors() -> bool:
    """Whether a register holds eight doubles."""
    return "+avx512f" in _processor()["features"]


def _target_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    # The default code model reaches constants and the C library wherever they are loaded.
    return target.create_target_machine(**_processor(), opt=1, jit=True)


def _compile(routines: tuple[Routine | Sweep, ...], lanes: int) -> bytes:
    module = ir.Module()
    functions: list[Any] = []
    kind = ir.FunctionType(
        ir.VoidType(), [ir.VectorType(ir.DoubleType(), lanes).as_pointer(), _INDEX.as_pointer()]
    )
    loops: dict[tuple[Loop, int | None], Any] = {}
    for number, routine in enumerate(routines):
        function = ir.Function(module, kind, f"routine{number}")
        function.attributes.add("nounwind")
        if isinstance(routine, Sweep):
            _write_sweep(function, routine, lanes, loops)
        else:
            writer = _Writer(function, routine.arguments, lanes)
            writer.write(routine.instructions, functions)
            writer.builder.ret_void()
        functions.append(function)
    machine, parsed = _target_machine(), binding.parse_assembly(str(module))
    parsed.triple, parsed.data_layout = machine.triple, str(machine.target_data)
    # The graph has no repeats or dead ends left, so only the back end has work to do.
    return bytes(machine.emit_object(parsed))


def _write_sweep(function: Any, sweep: Sweep, lanes: int, loops: dict[tuple[Loop, int | None], Any]) -> None:
    """Call each loop on its table. `loops` has the function of each that is already written."""
    module, builder = function.module, ir.IRBuilder(function.append_basic_block())
    data = cgutils.global_constant(module, f"{function.name}_tables", cgutils.make_bytearray(sweep.tables))
    data.align = 4
    cells = builder.bitcast(data, _CELL.as_pointer())
    kind = ir.FunctionType(cells.type, [*function.ftype.args, cells.type, _INDEX])
    for loop, count in sweep.loops:
        if (key := (loop, sweep.arguments)) not in loops:
            loops[key] = ir.Function(module, kind, f"loop{len(loops)}")
            loops[key].linkage = "internal"
            loops[key].attributes.add("nounwind")
            _LoopWriter(loops[key], sweep.arguments, lanes).repeat(loop)
        cells = builder.call(loops[key], [*function.args, cells, _INDEX(count)])
    builder.ret_void()


class _Writer(simd.Emitter):
    """Writes one routine. A comparison gives a mask, which becomes 1 or 0 only where a number is needed."""

    def __init__(self, function: Any, arguments: int | None, lanes: int) -> None:
        super().__init__(ir.IRBuilder(function.append_basic_block()), lanes)
        self.arguments, (self.table, self.positions) = arguments, function.args[:2]
        self.starts: dict[int, Any] = {}

    def write(self, instructions: Sequence[Instruction], functions: Sequence[Any] = ()) -> None:
        lines: list[Any] = []
        for operator, *operands in instructions:
            whole = [] if operator == "number" else list(map(int, operands))
            if operator == "number":
                line = self.value(float(operands[0]))
            elif operator == "load":
                line = self.builder.load(self.address(whole), align=8)
            elif operator == "store":
                line = self.builder.store(self.number(lines[whole[-1]]), self.address(whole[:-1]), align=8)
            elif operator == "listed":
                line = self.listed(whole[0])
            elif operator == "call":
                line = self.builder.call(functions[whole[0]], [self.table, self.positions])
            elif operator == "call if":
                line = self.call_if(functions[whole[0]], whole[1])
            else:
                line = self.operate(operator, *(lines[operand] for operand in whole))
            lines.append(line)

    def call_if(self, function: Any, row: int) -> Any:
        builder = self.builder
        mask = self.mask(builder.load(self.address([row]), align=8))
        bits = builder.bitcast(mask, ir.IntType(mask.type.count))
        with builder.if_then(builder.icmp_unsigned("!=", bits, bits.type(0))):
            return builder.call(function, [self.table, self.positions])

    def address(self, place: Sequence[int]) -> Any:
        builder, count, (row,) = self.builder, self.arguments, place
        if count is None:
            return builder.gep(self.table, [_INDEX(row)], inbounds=True)
        if (at := min(row, count)) not in self.starts:
            self.starts[at] = builder.gep(
                self.table, [builder.load(builder.gep(self.positions, [_INDEX(at)]))]
            )
        return builder.gep(self.starts[at], [_INDEX(row - at)], inbounds=True)

    def listed(self, column: int) -> Any:
        raise ValueError(f"Only a loop has a column {column}.")

    def number(self, value: Any) -> Any:
        return value if value.type == self.doubles else self("select", value, 1.0, 0.0)

    def mask(self, value: Any) -> Any:
        return self.compare("!=", value, 0.0) if value.type == self.doubles else value

    def operate(self, operator: str, *values: Any) -> Any:
        if operator in ("and", "or", "not"):
            return self(f"{operator}_", *map(self.mask, values))
        if operator == "piecewise":
            return self("select", self.mask(values[1]), self.number(values[0]), self.number(values[2]))
        numbers = [self.number(value) for value in values]
        if operator in _ARITHMETIC:
            return getattr(self.builder, _ARITHMETIC[operator])(*numbers, flags=("contract",))
        if operator in COMPARISONS:
            return self.compare(operator, *numbers)
        if operator in _INTRINSICS:
            return self.call(_INTRINSICS[operator], *numbers)
        match operator, *numbers:
            case "neg", x:
                return self("fneg", x)
            case "min", a, b:
                return self.minimum(a, b)
            case "max", a, b:
                return self.maximum(a, b)
            case "exp", x:
                return self.any_exp2(self("fmul", x, 1 / math.log(2)))
            case "ln" | "log10", x:
                return self("fmul", self.any_log2(x), math.log(2) if operator == "ln" else math.log10(2))
            case "^", base, exponent:
                return self.power(base, exponent)
            case "rough", x:
                return self.rough_power(x)
            case "factorial", x:
                return self.each_lane("tgamma", self("fadd", x, 1.0))
        return self.each_lane(operator.replace("arc", "a"), *numbers)

    def any_exp2(self, x: Any) -> Any:
        result = self("select", self.compare("<", x, -1022.0), 0.0, self.exp2(x))
        return self("select", self.compare(">", x, 1023.0), math.inf, result)

    def any_log2(self, x: Any) -> Any:
        result = self("select", self.compare("<", x, math.inf), self.log2(x), x)
        result = self("select", self.compare("==", x, 0.0), -math.inf, result)
        return self("select", self.compare("<", x, 0.0), math.nan, result)

    def power(self, base: Any, exponent: Any) -> Any:
        size = self.any_exp2(self("fmul", exponent, self.any_log2(self.call("fabs", base))))
        half = self("fmul", exponent, 0.5)
        sign = self("select", self.compare("==", self.call("floor", half), half), 1.0, -1.0)
        sign = self("select", self.compare("==", self.call("floor", exponent), exponent), sign, math.nan)
        result = self("select", self.compare("<", base, 0.0), self("fmul", sign, size), size)
        return self("select", self.compare("==", exponent, 0.0), 1.0, result)

    def rough_power(self, x: Any) -> Any:
        # The bits of a double are nearly its logarithm, which shifts divide. NaN counts as huge.
        unit_bits = 0x3FF0000000000000
        bits = self.builder.bitcast(self.call("fabs", x), self.integers)
        result: Any = unit_bits + sum(unit_bits >> shift for shift in ROUGH_SHIFTS)
        for shift in ROUGH_SHIFTS:
            result = self("sub", result, self("lshr", bits, shift))
        return self.builder.bitcast(result, self.doubles)


class _LoopWriter(_Writer):
    """Writes a function that runs a loop on so many lines of a table, and returns the end of those."""

    def repeat(self, loop: Loop) -> None:
        builder, entry = self.builder, self.builder.block
        first, count = builder.function.args[2:]
        end = builder.gep(first, [builder.mul(count, _INDEX(loop.columns))])
        body, done = builder.append_basic_block(), builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        self.cells = builder.phi(first.type)
        self.write(loop.instructions)
        following = builder.gep(self.cells, [_INDEX(loop.columns)])
        self.cells.add_incoming(first, entry)
        self.cells.add_incoming(following, body)
        builder.cbranch(builder.icmp_unsigned("==", following, end), done, body)
        builder.position_at_end(done)
        builder.ret(end)

    def address(self, place: Sequence[int]) -> Any:
        builder, (column, offset) = self.builder, place
        if column not in self.starts:
            row = builder.zext(builder.load(builder.gep(self.cells, [_INDEX(column)])), _INDEX)
            if self.arguments is not None:
                last = _INDEX(self.arguments)
                at = builder.select(builder.icmp_unsigned("<", row, last), row, last)
                row = builder.add(builder.load(builder.gep(self.positions, [at])), builder.sub(row, at))
            self.starts[column] = builder.gep(self.table, [row], inbounds=True)
        return builder.gep(self.starts[column], [_INDEX(offset)]) if offset else self.starts[column]

    def listed(self, column: int) -> Any:
        cell = self.builder.gep(self.cells, [_INDEX(column)])
        return self.splat(
            self.builder.load(self.builder.bitcast(cell, ir.DoubleType().as_pointer()), align=4)
        )
