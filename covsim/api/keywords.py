"""The types of a study's keys as keywords in Python, and how a function gets them as overrides."""

import os
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from inspect import signature
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from covsim.contracts import Component, Side
from covsim.study.overrides import from_keywords


class Distribution(Protocol):
    """One of SciPy's, such as `stats.gamma(2)` or `stats.Normal()`."""

    def support(self) -> object:
        """The ends of its range."""


class Client(Protocol):
    """Dask's."""

    def scheduler_info(self) -> object:
        """About its cluster."""


PathLike = str | os.PathLike[str]
StudyLike = PathLike | Mapping[str, object]
OneComponent = str | Component | Callable[..., object] | Mapping[str, object]
Components = OneComponent | Sequence[object]
Populations = OneComponent | Distribution | ArrayLike | Sequence[object]
Number = float | np.number  # a whole one may be written as 1e4
Whole = int | np.integer
Axis = Number | Iterable[Number]
GivenTruth = ArrayLike | str | Mapping[str, object] | Callable[..., object]
Scenarios = str | Sequence[str] | Mapping[str, Mapping[str, object] | None]
Engine = Literal["local", "dask"] | Mapping[str, object] | Client
Sides = Side | Sequence[Side]
NullValues = Number | Literal["truth"] | Iterable[Number | Literal["truth"]]
Rows = Iterable[object]  # mappings from parameters, or a DataFrame
Measures = str | Callable[..., object] | Sequence[Callable[..., object]] | Mapping[str, str | Callable[..., object]]
Names = str | Sequence[str]
DecimalMark = Literal["point", "comma"]
Totals = Literal["refuse", "keep"]


def keywords_as_overrides[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Hand a function's keywords to it in front of its `overrides`, in the order in which they were given.

    A keyword and a word on the command line are then checked by the same code, which also names a misspelt key.
    The function's signature is what editors and `help()` show.
    """
    parameters = signature(function, annotation_format=Format.STRING).parameters  # evaluated, they would import pandas
    first = next(iter(parameters))
    call: Callable[..., R] = function

    @wraps(function)
    def with_overrides(*arguments: P.args, **keywords: P.kwargs) -> R:
        words = keywords.pop("overrides", ())
        given = words if isinstance(words, Iterable) and not isinstance(words, str) else [words]
        keys = from_keywords({name: value for name, value in keywords.items() if name != first})
        named = {name: value for name, value in keywords.items() if name in parameters}
        return call(*arguments, **named, overrides=[*keys, *given])

    return with_overrides
