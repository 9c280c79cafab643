"""All that a compiled statistic may call. Anything else might be random, have an effect, or differ in numba."""

import math
from collections.abc import Hashable

import numpy as np

from covsim.kernels import like_numpy, like_python

_OF_NUMPY = """
    sum mean average var std min max ptp sort partition median quantile percentile nansum nanmean nanstd nanmedian
    dot cov corrcoef polyfit clip round unique argsort array where linspace
"""
STAND_INS: dict[Hashable, object] = {getattr(np, name): getattr(like_numpy, name) for name in _OF_NUMPY.split()} | {
    np.amin: like_numpy.min,
    np.amax: like_numpy.max,
    np.around: like_numpy.round,
    np.maximum.accumulate: like_numpy.maximum_accumulate,
    np.minimum.accumulate: like_numpy.minimum_accumulate,
    np.add.outer: like_numpy.add_outer,
    np.subtract.outer: like_numpy.subtract_outer,
    min: like_python.smallest,
    max: like_python.largest,
    round: like_python.rounded,
    sorted: like_python.sorted_list,
    int: np.int64,
    float: np.float64,
    bool: np.bool_,
}

# In numba these are as in NumPy and Python, and check their own bounds.
_NUMPY_AS_IT_IS = """
    abs fabs sign negative sqrt cbrt square power exp expm1 exp2 log log1p log2 log10 logaddexp hypot floor ceil rint
    trunc sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh arcsinh arctanh deg2rad rad2deg add subtract multiply
    divide minimum maximum isnan isinf isfinite logical_and logical_or logical_not any all count_nonzero nonzero
    flatnonzero argmin argmax cumsum cumprod prod diff searchsorted bincount interp asarray copy arange zeros ones full
    empty zeros_like ones_like full_like empty_like concatenate append flip nan_to_num outer triu_indices
    float64 int64 bool_
"""
_MATH_AS_IT_IS = """
    sqrt exp expm1 log log1p log2 log10 floor ceil fabs hypot sin cos tan atan atan2 tanh atanh erf erfc gamma lgamma
    isnan isinf isfinite
"""
AS_THEY_ARE: set[Hashable] = {
    *(getattr(np, name) for name in _NUMPY_AS_IT_IS.split()),
    *(getattr(math, name) for name in _MATH_AS_IT_IS.split()),
    *(abs, len, sum, range, enumerate, zip, slice, list),
}
TAKE_A_TUPLE = (np.concatenate,)  # where people write a list

_OF_ARRAYS = ("sum", "mean", "var", "std", "min", "max", "dot", "clip", "round", "argsort")
METHODS = {name: getattr(like_numpy, name) for name in _OF_ARRAYS} | {"sort": like_python.sort_in_place}
ATTRIBUTES = {
    *("size", "shape", "ndim", "copy", "astype", "ravel", "flatten", "append"),
    *("any", "all", "argmin", "argmax", "cumsum", "cumprod", "prod", "nonzero"),
}
