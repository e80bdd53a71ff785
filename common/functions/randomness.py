"""Random numbers and identifiers. With a seed, the numbers are those of `java.util.Random`."""

from __future__ import annotations

import os
from collections.abc import Callable

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from tailrace.common import arrays
from tailrace.common import datatypes as t
from tailrace.common.arrays import Flags, Floats, Ints
from tailrace.common.datatypes import DataType, Kind
from tailrace.common.functions.program import Invocation
from tailrace.common.functions.registry import function
from tailrace.common.functions.signatures import AS_BIGINT, cast_from, takes

_AS_INT = cast_from(t.INTEGERS, t.INT)
_MULTIPLIER, _INCREMENT, _MASK = 0x5DEECE66D, 11, 2**48 - 1
_RUN = 1024  # How many integers are drawn at once. A draw that must be repeated ends the run.


def _next(states: Ints) -> Ints:
    return (states * _MULTIPLIER + _INCREMENT) & _MASK


def _states_after(state: int, count: int) -> Ints:
    powers = np.cumprod(np.full(count, _MULTIPLIER))
    states: Ints = (powers * state + (np.cumsum(powers) - powers + 1) * _INCREMENT) & _MASK
    return states


def _doubles(first: Ints, second: Ints) -> Floats:
    return ((first >> 22 << 27) + (second >> 21)) / 2.0**53


def _below(bounds: Ints, states: Ints) -> tuple[Ints, Flags]:
    """An integer from each state, and whether it would favour small numbers and so must be drawn again."""
    bits, is_power = states >> 17, bounds & (bounds - 1) == 0
    return np.where(is_power, bounds * bits >> 31, bits % bounds), bits - bits % bounds + bounds > 2**31


class _Sequence:
    """The numbers that follow from one seed, whatever the batches that they are drawn in."""

    def __init__(self, seed: int) -> None:
        self._state = (seed ^ _MULTIPLIER) & _MASK

    def doubles(self, seeds: Ints) -> Floats:
        states = _states_after(self._state, 2 * len(seeds))
        self._state = int(states[-1]) if len(states) else self._state
        return _doubles(states[::2], states[1::2])

    def integers(self, seeds: Ints, bounds: Ints) -> Ints:
        drawn, done = np.empty_like(bounds), 0
        while len(run := bounds[done : done + _RUN]):
            states = _states_after(self._state, len(run))
            drawn[done : done + _RUN], unfair = _below(run, states)
            fair = int(unfair.argmax()) if unfair.any() else len(run)
            self._state, done = int(states[min(fair, len(run) - 1)]), done + fair
        return drawn


def _first_doubles(seeds: Ints) -> Floats:
    first = _next(seeds ^ _MULTIPLIER)
    return _doubles(first, _next(first))


def _first_integers(seeds: Ints, bounds: Ints) -> Ints:
    states = _next(seeds ^ _MULTIPLIER)
    while (draw := _below(bounds, states))[1].any():
        states = np.where(draw[1], _next(states), states)
    return draw[0]


def _drawn(call: Invocation, draw: Callable[..., NDArray[np.generic]], *args: pl.Expr) -> pl.Expr:
    """Draws for just the rows that reach the call and have no NULL argument."""

    def run(*columns: pl.Series) -> pl.Series:
        valid = np.logical_and.reduce([arrays.validity(column) for column in columns])
        numbers = arrays.from_numbers(draw(*(arrays.integers(column)[valid] for column in columns)))
        return numbers if valid.all() else numbers.gather(arrays.positions(np.where(valid, np.cumsum(valid) - 1, -1)))

    return call.apply(run, *args)


@function(
    "RAND([seed])",
    takes(optional=[AS_BIGINT], gives=t.DOUBLE),
    "A random number from 0 up to 1. A constant seed gives each subtask the same sequence.",
    deterministic=False,
)
def random_double(call: Invocation, seed: pl.Expr | None = None) -> pl.Expr:
    if seed is None:
        generator = np.random.default_rng()
        return _drawn(call, lambda rows: generator.random(len(rows)), pl.lit(0))
    return _drawn(call, _first_doubles if call.constant(0) is None else _Sequence(call.constant(0)).doubles, seed)


@function(
    "RAND_INTEGER([seed,] bound)",
    takes(_AS_INT, optional=[_AS_INT], gives=t.INT),
    "A random integer from 0 to bound - 1.",
    deterministic=False,
)
def random_integer(call: Invocation, *args: pl.Expr) -> pl.Expr:
    *seed, bound = args
    call.fail_where(bound <= 0, "the bound is {}, and must be positive.", bound)
    draw: Callable[..., Ints] = np.random.default_rng().integers
    if seed:
        draw = _first_integers if call.constant(0) is None else _Sequence(call.constant(0)).integers
    return _drawn(call, draw, *seed, pl.when(bound > 0).then(bound)).cast(pl.Int32)


@function("UUID()", takes(gives=DataType(Kind.CHAR, 36)), "A random UUID of version 4.", deterministic=False)
def uuid(call: Invocation) -> pl.Expr:
    def draw(rows: pl.Series) -> pl.Series:
        octets = np.frombuffer(bytearray(os.urandom(16 * len(rows))), np.uint8).reshape(-1, 16)
        octets[:, 6], octets[:, 8] = octets[:, 6] & 0x0F | 0x40, octets[:, 8] & 0x3F | 0x80  # Version and variant.
        digits = np.frombuffer(octets.tobytes().hex().encode(), np.uint8).reshape(-1, 32)
        text = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
        return arrays.from_buffers(pa.large_string(), len(rows), None, np.arange(len(rows) + 1) * 36, text.ravel())

    return call.apply(draw, pl.lit(0))
