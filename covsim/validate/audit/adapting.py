"""Calling functions as libraries write them: with two samples as two arguments, or with a bare number back."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Literal, cast

import numpy as np

from covsim import methods, statistics, usercode
from covsim.contracts import Column, Side, UserFunction
from covsim.methods.arguments import LEVEL_NAMES, OFFERED

NumberIs = Literal["se", "p", "lower", "upper"]
FOR_LABELS = ("group", "groups", "g", "label", "labels", "arm", "treated", "treatment", "by")


def data_arguments(function: methods.Function) -> list[str]:
    """Those that it needs and covsim has nothing else for."""
    known = {*OFFERED, *LEVEL_NAMES, *function.settled}
    return [name for name in usercode.required(usercode.parameters_of(function.call)) if name not in known]


def level_argument(function: methods.Function) -> str | None:
    """The one that takes its level, or for `alpha` 1 - level; unless its default suggests some other meaning."""
    if "level" in function.names:
        return "level"
    for name, one in usercode.parameters_of(function.call).items():
        if name in LEVEL_NAMES and name not in function.settled and function.level is None:
            usual = (0.05,) if name == "alpha" else (0.9, 0.95, 0.99)
            if one.default is one.empty or one.default in usual:
                return name
    return None


def may_take_two_samples(function: methods.Function) -> bool:
    """Whether it has two such arguments, of which the second is not named as labels are."""
    names = data_arguments(function)
    return len(names) == 2 and names[1] not in FOR_LABELS


def meaning_of_a_number(is_test: bool, side: Side) -> NumberIs:
    """For a function that returns one alone."""
    if is_test:
        return "p"
    return "se" if side == "two" else side


def is_one_number(result: object) -> bool:
    """Or an array that holds one."""
    return isinstance(result, Real) or (isinstance(result, np.ndarray) and result.size == 1)


def difference(a: Column, b: Column, axis: int = -1) -> Column:
    """The first sample's mean less the second's."""
    return np.mean(a, axis=axis) - np.mean(b, axis=axis)


def _two_groups(values: Column, groups: Column) -> tuple[Column, Column]:
    is_first = groups == min(groups.tolist())
    return values[~is_first], values[is_first]


def _with_that_difference(values: Column) -> tuple[Column, Column]:
    before = np.nan_to_num(values[::-1])  # of the same size, so that no digits are lost
    return before + values, before


@dataclass(frozen=True)
class Adapter:
    """How a function is called. With `samples`, the names of its two arguments, it is handed the two groups."""

    number_is: NumberIs
    samples: Sequence[str] = ()
    columns: tuple[str, str] = ("x", "group")
    statistic: UserFunction = difference  # as a function of two samples
    is_reversed: bool = False  # its first sample is the group that comes first in sorted order
    is_paired: bool = False  # in place of groups, it is handed two columns whose difference is the sample
    level_as: str | None = None  # its name for the level
    side: Side | None = None  # that it is declared to test on

    def method(self, function: methods.Function) -> methods.Function:
        """With the same parameters."""
        own = {"statistic": function.statistic, "level": function.level, "inner_se": function.inner_se}
        declared = {"side": self.side} if self.side and "side" not in function.names else {}
        return methods.Function(Adapted(function.call, self), **own, **declared | (function.model_extra or {}))


class Adapted:
    """Stands for `func` wherever its name, its signature or its settled keywords are read."""

    def __init__(self, call: UserFunction, adapter: Adapter) -> None:
        self.call = call
        self.adapter = adapter
        self.func = getattr(call, "func", call)
        self.keywords = getattr(call, "keywords", {})
        own = usercode.parameters_of(call).values()
        parameters = [one.replace(name="level") if one.name == adapter.level_as else one for one in own]
        if adapter.samples:
            names = ["sample"] if adapter.is_paired else adapter.columns
            by_name = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
            rest = [one for one in parameters if one.name not in adapter.samples and one.kind is not one.VAR_POSITIONAL]
            parameters = by_name + rest
        self.__signature__ = inspect.Signature(parameters)

    def __call__(self, *arguments: Column, **keywords: object) -> object:
        """Its result, with a bare number given its meaning."""
        adapter = self.adapter
        if adapter.level_as:
            level = keywords.pop("level")
            keywords[adapter.level_as] = round(1 - cast("float", level), 15) if adapter.level_as == "alpha" else level
        if adapter.samples:
            pair = _with_that_difference(*arguments) if adapter.is_paired else _two_groups(*arguments)
            arguments = pair[::-1] if adapter.is_reversed else pair
            if "statistic" in keywords:
                keywords["statistic"] = adapter.statistic
        result = self.call(*arguments, **keywords)
        if not is_one_number(result):
            return result
        if adapter.number_is == "lower":
            return {"low": result, "high": math.inf}
        if adapter.number_is == "upper":
            return {"low": -math.inf, "high": result}
        return {adapter.number_is: result}


def on_two_groups(statistic: statistics.Function) -> tuple[statistics.Function, UserFunction]:
    """For the user's `f(a, b)`: a statistic of the columns `x` and `group`, of 0 and 1; and `f` with its parameters."""
    call = partial(statistic.call, **statistic.parameters) if statistic.parameters else statistic.call

    def of_two_samples(x: Column, group: Column) -> object:
        return call(x[group == 1], x[group == 0])

    def of_many(x: Column, group: Column, axis: int = -1) -> object:
        first = group.reshape(-1, group.shape[-1])[0]
        if (group != first).any():
            raise ValueError("the groups of these samples differ")  # so they are taken one by one
        return call(x[..., first == 1], x[..., first == 0], axis=axis)

    return statistics.Function(of_many if statistic.takes_axis else of_two_samples, statistic.given_truth), call
