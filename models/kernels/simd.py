"""Explicit float32 vectors for Numba kernels.

LLVM does not vectorise the short inner loops of message passing by itself. These intrinsics keep
values in vector registers on any processor that has them. They index a C-contiguous array by its
flat position, without bounds checks. A width is given as a tuple of that length, since a tuple's
length is known at compile time.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_INDEX = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of a fixed number of float32 lanes. It supports +, -, * and /."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(name=f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.FloatType(), kind.lanes))


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any, vector: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _pick(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes)
    )


def _in_every_lane(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    return _pick(builder, builder.insert_element(empty, value, _INDEX(0)), [0] * lanes)


@intrinsic
def repeat(typing: Any, array: Any, offset: Any, width: Any) -> Any:
    """Return a vector with the value at `offset` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], ir.FloatType())
        return _in_every_lane(builder, builder.load(address), len(width))

    return Vector(len(width))(array, types.int64, width), emit


@intrinsic
def full(typing: Any, value: Any, width: Any) -> Any:
    """Return a vector with `value` in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _in_every_lane(builder, args[0], len(width))

    return Vector(len(width))(types.float32, width), emit


@intrinsic
def load(typing: Any, array: Any, offset: Any, width: Any) -> Any:
    """Return the vector that starts at `offset`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, args[0], args[1], kind), align=4)

    return Vector(len(width))(array, types.int64, width), emit


@intrinsic
def store(typing: Any, vector: Any, array: Any, offset: Any) -> Any:
    """Write `vector` from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[1], args[2], args[0].type)
        builder.store(args[0], address, align=4)
        return context.get_dummy_value()

    return types.none(vector, array, types.int64), emit


@intrinsic
def where_above(typing: Any, left: Any, right: Any, yes: Any, no: Any) -> Any:
    """Return `yes` in the lanes where ``left > right``, and `no` in the others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", args[0], args[1]), args[2], args[3])

    return left(left, right, yes, no), emit


@intrinsic
def lane_sum(typing: Any, vector: Any) -> Any:
    """Return the sum of the lanes, whose number must be a power of two."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        total = args[0]
        while half := total.type.count // 2:
            halves = (_pick(builder, total, list(range(at, at + half))) for at in (0, half))
            total = builder.fadd(*halves)
        return builder.extract_element(total, _INDEX(0))

    return types.float32(vector), emit


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Lower an operator straight to its instruction. An overload would be compiled apart."""

    @type_callable(operation)
    def infer(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(operation, Vector, Vector)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args, flags=("contract",))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
