"""Asking for memory before a kernel needs it. On a large graph it otherwise waits for each row.

These are intrinsics because Numba is slow to compile functions that it inlines.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

AHEAD = 16
"""How many pairs ahead a kernel asks for its rows."""


def _prefetch(builder: Any, array: Any, at: Any) -> None:
    pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
    address = builder.bitcast(builder.gep(array.data, [at]), pointer)
    builder.call(function, [address, word(0), word(3), word(1)])


@intrinsic
def fetch(typing: Any, array: Any, at: Any) -> Any:
    """Start loading the cache line of a C-contiguous array's flat position."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _prefetch(builder, context.make_array(array)(context, builder, args[0]), args[1])
        return context.get_dummy_value()

    return types.none(array, types.intp), emit


@intrinsic
def fetch_row(typing: Any, array: Any, row: Any) -> Any:
    """Start loading both ends of a short row of a C-contiguous matrix."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        matrix = context.make_array(array)(context, builder, args[0])
        width = builder.extract_value(matrix.shape, 1)
        start = builder.mul(args[1], width)
        _prefetch(builder, matrix, start)
        _prefetch(builder, matrix, builder.add(start, builder.sub(width, width.type(1))))
        return context.get_dummy_value()

    return types.none(array, types.intp), emit
