"""Processor instructions that Numba does not offer.

Each is a plain function that states the meaning, and the portable LLVM code that kernels get in its place.
None checks bounds.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from tailrace.common.arrays import Bytes, Ints

_Function = TypeVar("_Function", bound=Callable[..., Any])
_BYTE, _INT32, _WORD = ir.IntType(8), ir.IntType(32), ir.IntType(64)

LANES = 64
"""How many bytes `matches` looks at."""


def _compiled_as(emit: Callable[..., Any]) -> Callable[[_Function], _Function]:
    """`emit` takes LLVM's builder and the arguments: arrays as pointers to their first item, numbers as int64."""

    def register(function: _Function) -> _Function:
        def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for kind, value in zip(signature.args, args, strict=True)
            ]
            return emit(builder, *values)

        type_callable(function)(lambda _: lambda first, second=None, third=None: types.int64)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return register


def _pointer(builder: Any, data: Any, at: Any, target: Any) -> Any:
    return builder.bitcast(builder.gep(data, [at]), target.as_pointer())


def _emit_comparison(relation: str, builder: Any, data: Any, at: Any, byte: Any) -> Any:
    vector = ir.VectorType(_BYTE, LANES)
    loaded = builder.load(_pointer(builder, data, at, vector), align=1)
    first = builder.insert_element(vector(ir.Undefined), builder.trunc(byte, _BYTE), _INT32(0))
    wanted = builder.shuffle_vector(first, first, ir.VectorType(_INT32, LANES)([0] * LANES))
    return builder.bitcast(builder.icmp_unsigned(relation, loaded, wanted), _WORD)


def _emit_prefetch(builder: Any, address: Any) -> Any:
    signature = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
    function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])
    return _WORD(0)


@_compiled_as(functools.partial(_emit_comparison, "=="))
def matches(data: Bytes, at: int, byte: int) -> int:
    """Bit i tells whether `data[at + i]` is `byte`."""
    return sum(1 << lane for lane in range(LANES) if data[at + lane] == byte)


@_compiled_as(functools.partial(_emit_comparison, "<"))
def below(data: Bytes, at: int, byte: int) -> int:
    """Bit i tells whether `data[at + i]` is less than `byte`."""
    return sum(1 << lane for lane in range(LANES) if data[at + lane] < byte)


@_compiled_as(lambda builder, data, at: builder.load(_pointer(builder, data, at, _WORD), align=1))
def load_word(data: Bytes, at: int) -> int:
    """Eight bytes as a little-endian number."""
    return int.from_bytes(data[at : at + 8].tobytes(), "little", signed=True)


@_compiled_as(lambda builder, word: builder.bswap(word))
def swap_bytes(word: int) -> int:
    return int.from_bytes(word.to_bytes(8, "little", signed=True), "big", signed=True)


@_compiled_as(lambda builder, word, bits: builder.lshr(word, bits))
def shift_right(word: int, bits: int) -> int:
    """A shift that brings in zeros, whatever the sign."""
    return (word % 2**64) >> bits


@_compiled_as(lambda builder, word: builder.cttz(word, ir.IntType(1)(0)))
def lowest_bit(word: int) -> int:
    """The place of the lowest set bit, or 64 if there is none."""
    return (word & -word).bit_length() - 1 if word else 64


@_compiled_as(lambda builder, word: builder.ctpop(word))
def count_bits(word: int) -> int:
    return (word % 2**64).bit_count()


@_compiled_as(lambda builder, a, b: builder.mul(a, b))
def wrapping_product(a: int, b: int) -> int:
    """A product that may overflow. LLVM is free to assume that `a * b` in a kernel does not."""
    return (a * b + 2**63) % 2**64 - 2**63


@_compiled_as(lambda builder, a, b: builder.add(a, b))
def wrapping_sum(a: int, b: int) -> int:
    return (a + b + 2**63) % 2**64 - 2**63


@_compiled_as(lambda builder, data, at: _emit_prefetch(builder, _pointer(builder, data, at, _BYTE)))
def prefetch(values: Ints | Bytes, at: int) -> int:
    """Start loading `values[at]` into the cache."""
    return 0


@_compiled_as(lambda builder, address: _emit_prefetch(builder, builder.inttoptr(address, _BYTE.as_pointer())))
def prefetch_address(address: int) -> int:
    return 0


@_compiled_as(lambda builder, address: builder.load(builder.inttoptr(address, _WORD.as_pointer()), align=1))
def word_at(address: int) -> int:
    return int.from_bytes(ctypes.string_at(int(address), 8), "little", signed=True)
