"""What a user's method is handed for each argument that it names."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np

from covsim import usercode
from covsim.contracts import Evidence, Floats, Levels, Question, UserFunction
from covsim.errors import Unsuitable, unknown
from covsim.statistics.as_callable import as_callable

Argument = Callable[[int, int], object]  # from the places of the experiment and the term

OF_THE_STATISTIC = frozenset({"estimate", "replicates", "jackknife", "se", "replicate_se"})  # each is of one term
OFFERED = frozenset({"sample", "statistic", *OF_THE_STATISTIC, "level", "side", "null_value", "B", "rng"})
LEVEL_NAMES = ("level", "confidence_level", "confidence", "conf_level", "conf", "cl", "ci", "alpha")


class Filling(NamedTuple):
    """What covsim fills a function's arguments with: one of the things `OFFERED`, or a column of the sample."""

    offered: dict[str, str]
    columns: dict[str, str]


def filling_of(call: UserFunction, settled: Collection[str], columns: Collection[str] | None = None) -> Filling:
    """`settled` are the arguments that have their values. Without `columns`, it is only what the signature shows."""
    parameters = usercode.parameters_of(call)
    offered = {name: name for name in parameters if name in OFFERED and name not in settled}
    needed = [name for name in usercode.required(parameters) if name not in (*offered, *settled)]
    first = next(iter(parameters.values()), None)
    if columns is not None and "sample" not in offered and first and first.name in columns:
        # Among the columns of a meta-analysis may be `estimate` and `se`.
        needed = [name for name in parameters if name in needed or (name in OF_THE_STATISTIC and name in columns)]
        offered = {name: name for name in offered if name not in needed}
    if first and first.name not in (*offered, *settled) and first.kind is not first.VAR_KEYWORD and len(needed) < 2:
        is_sample = needed in ([], [first.name]) and first.name not in OF_THE_STATISTIC
        if is_sample:
            return Filling({first.name: "sample", **offered}, {})
    if columns is None:
        return Filling(offered, {})

    others = [name for name in needed if name not in columns]
    spare = [column for column in columns if column not in needed]
    is_slip = any(name in LEVEL_NAMES or get_close_matches(name, OFFERED, cutoff=0.75) for name in others)
    if others and (is_slip or len(others) != len(spare) or "sample" in offered):
        fix = "Rename it, or give it a value as a parameter of the method"
        what = f"argument of {usercode.name_of(call)}"
        raise Unsuitable(str(unknown(what, others[-1], {*OFFERED, *columns}, fix)))
    in_order = dict(zip(others, spare, strict=False))
    return Filling(offered, {name: in_order.get(name, name) for name in needed})


def column_argument(name: str, evidence: Evidence) -> Argument:
    """A copy of one of the sample's columns."""
    column = evidence.samples.for_user()[name]
    return lambda e, k: column[e].copy()


def offered_argument(what: str, evidence: Evidence, question: Question, level: float, levels: Levels) -> Argument:
    """For one that is not `OF_THE_STATISTIC`. `levels` are those of the sample's categories."""
    if what == "sample":
        sample = usercode.as_user_samples(evidence.samples.for_user(), levels)
        return lambda e, k: sample(e)
    if what == "rng":
        generator = evidence.samples.streams.child("method").generator_maker()
        return lambda e, k: generator(e)
    if what == "null_value":
        assert question.null_value is not None
        null_values = question.null_value.tolist()
        return lambda e, k: null_values[e][k]
    value: object
    if what == "statistic":
        value = as_callable(evidence.fit.statistic, evidence.samples[:1])
    elif what == "B":
        value = evidence.B
    else:
        value = level if what == "level" else question.side
    return lambda e, k: value


def term_argument(what: str, evidence: Evidence, resamples: bool, inner: int) -> Argument:
    """For one that is. `resamples` if the function reads replicates; `inner` is for errors without a formula."""
    values = _array(what, evidence, resamples, inner)
    if values.ndim == 2:
        return lambda e, k: values[e, k]
    if what != "jackknife" and (evidence.defined < evidence.B).any():
        return lambda e, k: values[e, k][~np.isnan(evidence.replicates[e, k])]
    return lambda e, k: values[e, k].copy()


def _array(what: str, evidence: Evidence, resamples: bool, inner: int) -> Floats:
    """[E, K], or [E, K, ...] for what has a value for each resample or unit."""
    if what == "replicate_se":
        return evidence.standard_errors(None if evidence.has_analytic_se else inner)[1]
    if what == "se" and resamples:
        if evidence.has_analytic_se:
            return evidence.se_of(evidence.scheme.usual_errors(evidence.samples))
        return evidence.bootstrap_se
    return getattr(evidence, what)
