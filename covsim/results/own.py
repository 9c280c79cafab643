"""Computing the user's own measures from stored experiments."""

import inspect
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from covsim import usercode
from covsim.bootstrap.rules import BACKGROUND
from covsim.contracts import Columns, Floats, Mask, Numbers, UserFunction
from covsim.errors import InputError, describe, own_warning_filters, unknown
from covsim.results.manifest import Manifest, OwnMeasure
from covsim.results.reducers import Average, Measured
from covsim.results.rows import is_taken, measures_for, swept_columns
from covsim.results.scores import Scores
from covsim.results.store import Store
from covsim.runner.piece import Piece
from covsim.streams import Streams, digest
from covsim.study.cell import Cell
from covsim.study.identity import plain

RESAMPLES = 400  # of the experiments, for the error of a measure that is one number; that error is then good to 4%
OF_THE_CELL = ("level", "n")


def own_measures(
    functions: Mapping[str, UserFunction], manifest: Manifest, store: Store, with_errors: bool = True
) -> dict[str, OwnMeasure]:
    """Each for every row of the summary; NaN in a cell that lacks what it names."""
    taken = {*measures_for(manifest, store), *swept_columns(manifest.cells).values()}
    found: dict[str, OwnMeasure] = {}
    for name, function in functions.items():
        if is_taken(name) or name in taken or name.endswith("_mcse"):
            raise InputError(f"The summary has a column {name!r} already. Give your measure another name.")
        _check_arguments(name, function, manifest, store)
        values, errors = np.concatenate(
            [measured(name, function, cell, store, with_errors) for cell in manifest.cells], axis=1
        )
        description = " ".join((inspect.getdoc(function) or "Your measure.").split("\n\n")[0].split())[:300]
        found[name] = {"description": description, "values": plain(values.tolist()), "errors": plain(errors.tolist())}
    return found


def columns_of(measured: Mapping[str, OwnMeasure]) -> Columns:
    """As the summary has them."""
    columns = {}
    for name, own in measured.items():
        columns[name] = np.array(own["values"], dtype=float)
        columns[f"{name}_mcse"] = np.array(own["errors"], dtype=float)
    return columns


def _offered(cell: Cell, store: Store) -> set[str]:
    names = {*store.outcomes(cell.key, cell.experiments), "failed", *OF_THE_CELL} - set(BACKGROUND)
    names |= {"truth"} if cell.has_truth else set()
    return names | {"null_value"} if cell.labels.null_value is not None else names


def _check_arguments(name: str, function: UserFunction, manifest: Manifest, store: Store) -> None:
    offered = {one for cell in manifest.cells for one in _offered(cell, store)}
    for argument in usercode.required(usercode.parameters_of(function)):
        if argument not in offered:
            raise unknown(f"argument of the measure {name}:", argument, offered)


def measured(name: str, function: UserFunction, cell: Cell, store: Store, with_errors: bool = True) -> Measured:
    """For one cell. It holds all of that cell's experiments in memory."""
    found = np.full((2, len(cell.terms)), np.nan)
    offered = _offered(cell, store)
    pieces = list(store.blocks(cell.key, cell.experiments))
    parameters = usercode.parameters_of(function)
    if not pieces or not offered.issuperset(usercode.required(parameters)):
        return Measured(*found)
    scores = Scores(Piece.join(pieces), cell)
    columns: Columns = {"failed": scores.failed}
    columns |= {one: np.broadcast_to(scores[one], scores.piece.shape) for one in offered & scores.names}
    fixed = usercode.only_named(function, cell.labels.pick(*OF_THE_CELL))
    try:
        with np.errstate(all="ignore"), own_warning_filters():
            warnings.simplefilter("ignore", RuntimeWarning)  # such as that of a mean of nothing
            for k in range(len(cell.terms)):
                arrays = {one: values[:, k] for one, values in columns.items() if one in parameters}
                of_term = _OfOneTerm(function, arrays, fixed, RESAMPLES if with_errors else 0)
                found[:, k] = of_term.measured(scores.failed[:, k], scores.weights)
    except Exception as error:
        raise InputError(f"The measure {name} raised {describe(error)}, for the method {cell.labels.method}.") from None
    return Measured(*found)


@dataclass(frozen=True)
class _OfOneTerm:
    function: UserFunction
    arrays: Columns
    fixed: Mapping[str, object]
    resamples: int

    def on(self, experiments: Numbers) -> Floats:
        result = self.function(**{name: x[experiments] for name, x in self.arrays.items()}, **self.fixed)
        values = np.asarray(np.nan if result is np.ma.masked else result)
        if values.dtype.kind not in "biuf" or values.shape not in ((), experiments.shape):
            raise TypeError(f"it must return one number, or one for each of the {len(experiments):,} experiments")
        return values.astype(float)

    def measured(self, failed: Mask, weights: Floats | None) -> tuple[float, float]:
        """A failure's NaN may leave it without any number, as it does a median. It then gets the others alone."""
        experiments = np.arange(len(failed))
        values = self.on(experiments)
        if np.isnan(values).all() and failed.any() and not failed.all():
            experiments = experiments[~failed]
            values = self.on(experiments)
        if values.ndim:
            average = Average()
            average.add(values[:, None], None if weights is None else weights[experiments])
            value, mcse = average.result()
            return value.item(), mcse.item()
        if weights is not None:  # enumerated samples are not equally likely, and the function cannot know
            return np.nan, np.nan
        rng = next(Streams.named(digest("own measure"), range(1)).generators())
        again = [self.on(rng.choice(experiments, len(experiments))) for _ in range(self.resamples)]
        return values.item(), float(np.nanstd(again, ddof=1))
