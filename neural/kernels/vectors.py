"""Sixteen float32 lanes as one numba value, or `WIDE` of them.

Spelling the vectors out keeps whole expressions in registers and fixes the order of every sum,
which numba's auto-vectoriser would do only under fast-math. LLVM splits them to fit the CPU.
Indices are never checked and must not be negative; rows are padded to whole vectors.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from neuromata.neural.kernels.memory import WIDTH

Vector: TypeAlias = Any

NATIVE = bool(binding.get_host_cpu_features().get("avx512f"))
"""Whether a vector is one register. This may decide speed, but never a result."""

WIDE = 64 if NATIVE else 32
"""The lanes of a wide vector, which is four registers: enough sums in flight to hide each wait."""

_INT = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"float32x{width}")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _floats(kind.width))


register_model(VectorType)(_VectorModel)


def _floats(width: int = WIDTH) -> Any:
    return ir.VectorType(ir.FloatType(), width)


def _ints(width: int = WIDTH) -> Any:
    return ir.VectorType(_INT, width)


def _width(kinds: Any, least: int = WIDTH) -> int:
    """An instruction is as wide as its vectors."""
    return max([least, *(kind.width for kind in kinds if isinstance(kind, VectorType))])


def _broadcast(builder: Any, scalar: Any, width: int = WIDTH) -> Any:
    lanes = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, _INT(0))
    return builder.shuffle_vector(lanes, lanes, _ints(width)(None))


def _lower(context: Any, builder: Any, kinds: Any, values: Any, width: int) -> list[Any]:
    """Numbers become vectors, and an array with the index after it becomes an address."""
    lowered: list[Any] = []
    pending = list(zip(kinds, values, strict=True))
    while pending:
        kind, value = pending.pop(0)
        if isinstance(kind, types.Array):
            index_kind, index = pending.pop(0)
            parts = [(index_kind, index)]
            if isinstance(index_kind, types.BaseTuple):
                parts = list(zip(index_kind, cgutils.unpack_tuple(builder, index), strict=True))
            indices = [context.cast(builder, part, k, types.intp) for k, part in parts]
            array = context.make_array(kind)(context, builder, value)
            value = cgutils.get_item_pointer(context, builder, kind, array, indices)
        elif isinstance(kind, types.Integer):
            value = _broadcast(builder, context.cast(builder, value, kind, types.int32), width)
        elif isinstance(kind, types.Float):
            value = _broadcast(builder, context.cast(builder, value, kind, types.float32), width)
        lowered.append(value)
    return lowered


def _instruction(result: Any = None, least: int = WIDTH) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that emits LLVM instructions callable from kernels."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = cgutils.unpack_tuple(builder, arguments[0])
            kinds = signature.args[0]
            return emit(builder, *_lower(context, builder, kinds, values, _width(kinds, least)))

        def typer(_: Any, *kinds: Any) -> Any:
            given = VectorType(_width(kinds, least)) if result is None else result
            return given(types.StarArgTuple.from_types(kinds)), generate

        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(typer)

    return decorate


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=4)


def _fold(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    for shift in (8, 4, 2, 1):
        partners = _ints()([lane ^ shift for lane in range(WIDTH)])
        lanes = combine(lanes, builder.shuffle_vector(lanes, lanes, partners))
    return builder.extract_element(lanes, _INT(0))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_instruction(types.none)
def own_registers(builder: Any) -> None:
    """Keep the calling function from being inlined, where other loops would crowd its registers."""
    builder.function.attributes.add("noinline")


@_instruction()
def splat(builder: Any, value: Any) -> Any:
    """`splat(x)`: the float x in every lane."""
    return value


@_instruction()
def lane_numbers(builder: Any) -> Any:
    return _floats()([float(lane) for lane in range(WIDTH)])


@_instruction()
def splat_at(builder: Any, address: Any) -> Any:
    """`splat_at(array, index)`: one element in every lane."""
    return _broadcast(builder, builder.load(address))


@_instruction()
def load(builder: Any, address: Any) -> Any:
    """`load(array, index)`: the sixteen elements from there on."""
    return _load(builder, address, _floats())


@_instruction(least=WIDE)
def load_wide(builder: Any, address: Any) -> Any:
    return _load(builder, address, _floats(WIDE))


@_instruction(least=WIDE)
def splat_wide(builder: Any, value: Any) -> Any:
    return value


@_instruction(least=WIDE)
def bit_wide(builder: Any, address: Any, place: Any) -> Any:
    """`bit_wide(int32_array, index, n)`: bit n of each element from there on, as 0.0 or 1.0."""
    bits = builder.lshr(_load(builder, address, place.type), place)
    return builder.sitofp(builder.and_(bits, place.type([1] * WIDE)), _floats(WIDE))


@_instruction(types.none)
def store(builder: Any, address: Any, lanes: Any) -> None:
    """`store(array, index, vector)`."""
    builder.store(lanes, builder.bitcast(address, lanes.type.as_pointer()), align=4)


@_instruction()
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """`a·b + c`, rounded once where the CPU can."""
    kind = ir.FunctionType(a.type, [a.type] * 3)
    fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{a.type.count}f32")
    return builder.call(fused, [a, b, c])


@_instruction()
def square_root(builder: Any, a: Any) -> Any:
    kind = ir.FunctionType(a.type, [a.type])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{a.type.count}f32")
    return builder.call(root, [a])


@_instruction()
def maximum(builder: Any, a: Any, b: Any) -> Any:
    return _larger(builder, a, b)


@_instruction()
def minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@_instruction()
def if_greater(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_instruction()
def where_equal(builder: Any, address: Any, wanted: Any, lanes: Any) -> Any:
    """`where_equal(int32_array, index, n, vector)`: the lanes where the array holds n, else 0."""
    equal = builder.icmp_signed("==", _load(builder, address, wanted.type), wanted)
    return builder.select(equal, lanes, lanes.type(None))


@_instruction(types.float32)
def total(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, builder.fadd)


@_instruction(types.float32)
def largest(builder: Any, lanes: Any) -> Any:
    return _fold(builder, lanes, lambda a, b: _larger(builder, a, b))


@_instruction()
def low_bits_to_exponent(builder: Any, lanes: Any) -> Any:
    """The float whose exponent field is the low bits of each lane's mantissa."""
    ints = _ints(lanes.type.count)
    shifted = builder.shl(builder.bitcast(lanes, ints), ints([23] * ints.count))
    return builder.bitcast(shifted, lanes.type)


def _arithmetic(operation: Any, opcode: str) -> None:
    def result(a: Any, b: Any) -> Any:
        fits = all(isinstance(kind, VectorType | types.Float) for kind in (a, b))
        vectors = {kind for kind in (a, b) if isinstance(kind, VectorType)}
        return vectors.pop() if fits and len(vectors) == 1 else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _lower(context, builder, signature.args, arguments, _width(signature.args))
        return getattr(builder, opcode)(*operands)

    type_callable(operation)(lambda _: result)
    for kinds in [(VectorType, VectorType), (VectorType, types.Float), (types.Float, VectorType)]:
        lower_builtin(operation, *kinds)(generate)


for _name, _opcode in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(getattr(operator, _name), _opcode)
    _arithmetic(getattr(operator, f"i{_name}"), _opcode)
