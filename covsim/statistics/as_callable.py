"""Any statistic as a plain function, for a user's method that names `statistic`."""

import numpy as np
from numpy.typing import ArrayLike

from covsim import usercode
from covsim.contracts import Column, Floats, Samples, Statistic, UserFunction
from covsim.statistics.function import Function


def as_callable(statistic: Statistic, example: Samples) -> UserFunction:
    """`f(sample)`, or `f(*columns, axis=...)` as SciPy calls it, for samples like the `example`."""
    if isinstance(statistic, Function):
        return statistic.as_written()

    def compute(*data: ArrayLike, axis: int = -1) -> Floats:
        if len(data) == 1 and len(example.columns) > 1:
            data = tuple(usercode.as_columns(data[0]).values())
        arrays = [np.asarray(x) for x in data]
        return _on_arrays(statistic, example, arrays if axis == -1 else [np.moveaxis(x, axis, -1) for x in arrays])

    compute.takes_columns = True  # type: ignore[attr-defined]
    return compute


def _on_arrays(statistic: Statistic, example: Samples, data: list[Column]) -> Floats:
    columns = {
        name: x.reshape(-1, x.shape[-1]).astype(like.dtype, copy=False)
        for (name, like), x in zip(example.columns.items(), data, strict=True)
    }
    with np.errstate(all="ignore"):
        values = statistic.compute(Samples(columns, example.streams, example.design))
    by_term = values.T.reshape(-1, *data[0].shape[:-1])
    return by_term[0] if len(by_term) == 1 else by_term
