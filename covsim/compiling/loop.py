"""A compiled loop that calls a user's function on many resamples."""

import ctypes
import os
import warnings
from collections.abc import Mapping, Sequence

import numba
import numpy as np

from covsim import kernels
from covsim.compiling.obstacle import Obstacle
from covsim.compiling.translation import Translator
from covsim.contracts import Column, Floats, Indices, UserFunction
from covsim.errors import own_warning_filters
from covsim.kernels import like_python

# NumPy warns when the processor has flagged a step as invalid, as overflowing or as a division by zero. So does this.
_LIBC = ctypes.CDLL(None if os.name == "posix" else "ucrtbase")
_raised_flags, _clear_flags = _LIBC.fetestexcept, _LIBC.feclearexcept
_raised_flags.argtypes = _clear_flags.argtypes = [ctypes.c_int]
ALL_FLAGS = 0x3F


def _troubling_flags(tiny: float = 1e-300) -> int:
    """All but those for an underflow and for rounding, whose places differ among processors."""
    _clear_flags(ALL_FLAGS)
    tiny *= tiny
    return ALL_FLAGS & ~_raised_flags(ALL_FLAGS)


_LOOP = """
def loop(columns, parameters, indices, each, out, at):
    clear_flags(TROUBLE)
    for row in range(at[0], len(out)):
        at[0] = row
        sample, number = row // each, row % len(indices)
        store(out, row, function({arguments}))
        if raised_flags(TROUBLE):
            out[row, 0] = np.nan
            clear_flags(TROUBLE)
    at[0] = len(out)
"""
_RESAMPLE = "resample(columns[{}], sample, indices, number)"
_SAMPLE_AND_ROWS = "columns[0][sample].copy(), indices[number].astype(np.int64)"


class Loop:
    """Calls `function(*columns, **parameters)`, or `function(column, rows, **parameters)` if it `takes_rows`.

    It serves any parameters of the types that it was made with. Making it raises `Obstacle`, if it cannot be compiled.
    """

    def __init__(
        self,
        function: UserFunction,
        columns: Sequence[Column],
        parameters: Mapping[str, object],
        takes_rows: bool,
        terms: tuple[str, ...],
    ) -> None:
        self.terms = terms
        self.values_lost = 0  # numba never frees the arrays of a call that raises
        self._translator = Translator()
        arguments = [_SAMPLE_AND_ROWS] if takes_rows else [_RESAMPLE.format(at) for at in range(len(columns))]
        arguments += [f"{name}=parameters[{at}]" for at, name in enumerate(parameters)]
        if not all(name.isidentifier() for name in parameters):
            raise Obstacle("a parameter's name is not compiled")
        if numba.config.BOUNDSCHECK == 0:
            raise Obstacle("NUMBA_BOUNDSCHECK=0 would leave its indices unchecked")
        with self._translator, own_warning_filters():
            warnings.simplefilter("ignore")
            names = {
                "function": self._translator.compiled(function),
                "np": np,
                "resample": like_python.resample,
                "store": like_python.store,
                "raised_flags": _raised_flags,
                "clear_flags": _clear_flags,
                "TROUBLE": _troubling_flags(),
                "__name__": __name__,
            }
            exec(_LOOP.format(arguments=", ".join(arguments)), names)
            self._loop = numba.njit(names["loop"], nogil=True, no_cfunc_wrapper=True)
            try:
                self([column[:0] for column in columns], parameters, np.zeros((1, 1), np.int32), 1)
            except Obstacle:
                raise
            except Exception as error:
                raise Obstacle("its arguments or its result are of a kind that is not compiled") from error
        self._loop.disable_compile()
        kernels.DEFINED.append(self._loop)
        if self._translator.keys - {terms}:
            raise Obstacle("a dict is compiled only if it is the result, and always has the same keys")

    def __call__(
        self, columns: Sequence[Column], parameters: Mapping[str, object], indices: Indices, each: int
    ) -> Floats:
        """[S x each, K] on `each` resamples of every sample in the [S, n] columns; rows of `indices` serve in turn.

        A row that is not finite must be left to the plain call.
        """
        arrays = tuple(np.require(column, requirements=["C", "W"]) for column in columns)
        indices = np.require(indices, np.int32, ["C", "W"])
        given = tuple(map(self._translator.compiled, parameters.values()))
        out, at = np.full((len(arrays[0]) * each, len(self.terms)), np.nan), np.zeros(1, dtype=np.intp)
        if not len(out):
            self._loop(arrays, given, indices, each, out, at)
        while at[0] < len(out):
            try:
                self._loop(arrays, given, indices, each, out, at)
            except Exception:
                self.values_lost += indices.shape[1] + 32
                at += 1
        return out
