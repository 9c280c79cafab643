"""How kernels are compiled, and the operations that numba has no spelling for."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from covsim.contracts import UserFunction
from covsim.kernels import DEFINED

LANES = 4  # doubles in one vector instruction
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """The cache only saves time, so whatever is wrong with it, the kernel is compiled again."""

    def load_overload(self, *arguments: object) -> object:
        try:
            return super().load_overload(*arguments)
        except Exception:  # a file cut short raises one of many errors
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: object) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def kernel[F: UserFunction](function: F, **options: object) -> F:
    """Compile once and keep the result on disk, where there is a folder to keep it in."""
    # numba notices edits only in a kernel's own file. The cache is filed by name, so this makes it notice all.
    function.__qualname__ += f"_{_SOURCES:08x}"
    options = {"nogil": True, "error_model": "numpy", **options}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # numba found no writable cache folder
        compiled._cache = _ForgivingCache(function)
    DEFINED.append(compiled)
    return compiled


def summing_kernel[F: UserFunction](function: F) -> F:
    """A kernel whose sums may be reordered, which lets them use vector instructions."""
    return kernel(function, fastmath={"reassoc"})


def step[F: UserFunction](function: F) -> F:
    """A part of other kernels, compiled into them."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, forceinline=True)(function)


def _wide_multiply(context: Any, left: Any, right: Any) -> Any:
    """The high and low words of a 64 x 64 bit product."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide, word = ir.IntType(128), ir.IntType(64)
        product = builder.mul(*(builder.zext(argument, wide) for argument in arguments))
        halves = [builder.trunc(builder.lshr(product, wide(64)), word), builder.trunc(product, word)]
        return context.make_tuple(builder, signature.return_type, halves)

    return types.UniTuple(types.uint64, 2)(types.uint64, types.uint64), generate


def _opaque(context: Any, word: Any) -> Any:
    """The same word, of which the optimiser knows nothing. It would unroll a generator's steps into slower sums."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(64), [ir.IntType(64)])
        return builder.asm(kind, "", "=r,0", arguments, side_effect=False)

    return types.uint64(types.uint64), generate


def _keep(context: Any, number: Any) -> Any:
    """Have a float computed here, even if nothing reads it, so that any floating-point flag is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = ir.IntType(64)
        builder.asm(ir.FunctionType(ir.VoidType(), [word]), "", "r", [builder.bitcast(arguments[0], word)], True)
        return context.get_dummy_value()

    return types.none(types.float64), generate


def _add_row(context: Any, totals: Any, table: Any, row: Any) -> Any:
    """`totals` plus a row of a C-ordered table that is as wide as the tuple.

    A tuple's length is known when compiling, so the totals stay in registers.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(table)(context, builder, arguments[1]).data
        first = builder.gep(data, [builder.mul(arguments[2], ir.IntType(64)(totals.count))])
        sums = [
            builder.fadd(
                builder.extract_value(arguments[0], column),
                builder.load(builder.gep(first, [ir.IntType(64)(column)])),
            )
            for column in range(totals.count)
        ]
        return context.make_tuple(builder, totals, sums)

    return totals(totals, table, types.uint64), generate


def _exchange_rows(context: Any, table: Any, rows: Any) -> Any:
    """Bitonic merging, lane by lane and in registers, of a tuple of 2, 4 or 8 rows of `LANES` values without NaN."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(ir.DoubleType(), LANES)
        data = builder.bitcast(context.make_array(table)(context, builder, arguments[0]).data, vector.as_pointer())
        places = [builder.gep(data, [row]) for row in cgutils.unpack_tuple(builder, arguments[1])]
        values = [builder.load(place, align=8) for place in places]
        kind = ir.FunctionType(vector, [vector, vector])
        ends = [cgutils.get_or_insert_function(builder.module, kind, f"llvm.{end}num.v4f64") for end in ("min", "max")]
        for gap in (4, 2, 1):
            for at in (at for at in range(len(values) - gap) if not at & gap):
                pair = (values[at], values[at + gap])
                values[at], values[at + gap] = (builder.call(end, pair, fastmath=("nnan", "nsz")) for end in ends)
        for value, place in zip(values, places, strict=True):
            builder.store(value, place, align=8)
        return context.get_dummy_value()

    return types.none(table, rows), generate


exchange_rows: Any = intrinsic(_exchange_rows)
wide_multiply: Any = intrinsic(_wide_multiply)
opaque: Any = intrinsic(_opaque)
keep: Any = intrinsic(_keep)
add_row: Any = intrinsic(_add_row)
