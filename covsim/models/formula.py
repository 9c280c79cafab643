"""Design matrices from a formula, through formulaic: built once for a batch of samples, never per resample."""

import ast
import re
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
lazy from formulaic import Formula, model_matrix
lazy from formulaic.errors import DataMismatchWarning, FormulaicError

from covsim.contracts import Columns, Floats, Levels
from covsim.contracts.arrays import as_frame
from covsim.errors import Unsuitable, describe, own_warning_filters

MOST_COEFFICIENTS = 200


_QUOTED_OR_DOTTED = re.compile(r"""`.*?`|".*?"|'.*?'|(?<![\w.])([^\W\d]\w*(?:\.\w+)+)(?![\w.]|\s*\()""")
_MODULES = ("np", "contr")
_OFFSET = "offset("
_CONTEXT = {"offset": np.asarray}  # formulaic makes a column of it, which is then taken out of the design


def _with_backticks(formula: str) -> str:
    """R's names such as `cum.n` are columns, which Python would read as attributes."""

    def quoted(match: re.Match[str]) -> str:
        return f"`{match[1]}`" if match[1] and match[1].split(".")[0] not in _MODULES else match[0]

    return _QUOTED_OR_DOTTED.sub(quoted, formula)


def _terms(formula: str) -> list[Any]:
    parsed: Any = Formula(_with_backticks(formula))
    sides = (parsed.lhs, parsed.rhs) if hasattr(parsed, "lhs") else (parsed,)
    return [term for side in sides for term in side]


def _factors(formula: str) -> list[Any]:
    return [factor for term in _terms(formula) for factor in term.factors]


def _check_offsets(formula: str) -> None:
    written = len(re.findall(r"(?<![\w.`])offset\s*\(", formula))
    alone = [term.factors[0].expr for term in _terms(formula) if len(term.factors) == 1]
    is_crossed = any(f.expr.startswith(_OFFSET) for t in _terms(formula) if len(t.factors) > 1 for f in t.factors)
    if is_crossed or written != sum(expression.startswith(_OFFSET) for expression in alone):
        raise ValueError("each offset must be added once, as a term of its own: y ~ x + offset(log(exposure))")


def _uses(formula: str) -> list[tuple[str, bool]]:
    """Each mention of a column, and whether it is as `C(column)`."""
    if "|" in formula:
        raise ValueError("a random intercept is no part of the formula: its column goes in `group`")
    if re.search(r"\bfactor\s*\(", formula):
        raise ValueError("write a factor as C(name)")
    if re.match(r"\s*cbind\s*\(", formula):
        raise ValueError("put the events alone on its left, and name the column of their trials in `trials`")
    try:
        _check_offsets(formula)
        return [use for factor in _factors(formula) for use in _uses_in(factor)]
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"it is not a formula that names its columns: {str(error).splitlines()[0][:80]}") from None


def _uses_in(factor: Any) -> Iterator[tuple[str, bool]]:
    """formulaic's own list leaves out the arguments of `center`, `poly` and the like."""
    if factor.eval_method.value == "lookup":
        yield factor.expr, False
    if factor.eval_method.value != "python":
        return
    nodes = list(ast.walk(ast.parse(re.sub("`(.*?)`", lambda match: f"Q({match[1]!r})", factor.expr), mode="eval")))
    if any(isinstance(node, ast.BitXor) for node in nodes):
        raise ValueError("write a power as **, not ^")
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = {id(call.func) for call in calls}
    categories = {id(call.args[0]) for call in calls if call.args and ast.unparse(call.func) == "C"}
    for node in nodes:
        if isinstance(node, ast.Name) and id(node) not in functions and node.id not in _MODULES:
            yield node.id, id(node) in categories
        elif isinstance(node, ast.Call) and ast.unparse(node.func) == "Q" and node.args:
            yield str(ast.literal_eval(node.args[0])), id(node) in categories


def variables(formula: str) -> list[str]:
    """The columns that it uses."""
    return list(dict.fromkeys(name for name, _ in _uses(formula)))


def factors_of(formula: str) -> list[str]:
    """The columns that it uses only as `C(name)`."""
    uses = _uses(formula)
    return [name for name in variables(formula) if (name, False) not in uses]


def _frame(columns: Columns, names: list[str], levels: Levels | None = None) -> Any:
    return as_frame({name: columns[name].ravel() for name in names or list(columns)[:1]}, levels or {})


class Matrices(NamedTuple):
    """A formula's numbers for a batch of samples."""

    x: Floats  # [E, n, P]
    y: Floats  # [E, n]; 0 for a formula without a left side
    offset: Floats  # [E, n]; 0 for a formula without one


class ModelMatrix:
    """A formula, with the columns that it comes to on one population."""

    def __init__(self, formula: str, columns: Columns, has_response: bool = True, levels: Levels | None = None) -> None:
        self.variables = variables(formula)
        for name in self.variables:
            if name not in columns:
                raise Unsuitable(f"the formula names {name!r}, but the columns are {', '.join(columns)}")
        try:
            with np.errstate(all="ignore"):
                built: Any = model_matrix(
                    _with_backticks(formula),
                    _frame(columns, self.variables, levels),
                    na_action="ignore",
                    output="numpy",
                    context=_CONTEXT,
                )
        except (FormulaicError, ValueError, TypeError) as error:
            raise Unsuitable(f"the formula cannot be applied: {describe(error)}") from None
        if hasattr(built, "lhs") != has_response or (has_response and built.lhs.shape[1] != 1):
            on_left = "one column of numbers on its left, as in y ~ x, or for a column of text I(y == 'yes') ~ x"
            example = on_left if has_response else "no left side, as in ~ age"
            raise Unsuitable(f"the formula needs {example}")
        self.spec = built.model_spec
        self._plain_columns = self._if_all_are_plain(columns) if has_response else []
        names = (self.spec.rhs if has_response else self.spec).column_names
        self._is_offset = np.array([name.startswith(_OFFSET) for name in names], dtype=bool)
        self.offsets = [name for name in names if name.startswith(_OFFSET)]
        if any(not name.endswith(")") for name in self.offsets):
            raise Unsuitable("an offset must be one column of numbers")
        names = [name for name in names if name not in self.offsets]
        if "`" not in formula:
            names = [name.replace("`", "") for name in names]
        self.terms = tuple(name.replace(".0]", "]") for name in names)  # a level is 2, not 2.0
        self.response = self.spec.lhs.column_names[0] if has_response else None
        if not 0 < len(self.terms) <= MOST_COEFFICIENTS:
            raise Unsuitable(
                f"the formula must give from 1 to {MOST_COEFFICIENTS} coefficients, not {len(self.terms):,}"
            )

        # Only with few distinct values can rows be left out so that some coefficients are lost and others are not.
        ordered = np.sort(np.asarray(built.rhs if has_response else built, dtype=float)[:, ~self._is_offset], axis=0)
        distinct = 1 + (ordered[1:] != ordered[:-1]).sum(axis=0)
        are_levels = (distinct > 1) & (distinct <= max(len(ordered) / 2, 2))
        self.has_levels = bool(are_levels.any()) or len(ordered) <= len(self.terms)
        if any(factor.eval_method.value == "python" for factor in _factors(formula)):
            self._require_row_by_row(columns, built, has_response)

    def _if_all_are_plain(self, columns: Columns) -> list[str]:
        """The right side's names, if each is the intercept or a column of numbers as it stands, and so is the left."""
        right, left = list(self.spec.rhs.column_names), list(self.spec.lhs.column_names)
        are_numbers = all(columns[name].dtype.kind == "f" and name.isidentifier() for name in self.variables)
        is_plain = {*right, *left} - {"Intercept"} == set(self.variables)
        return right if are_numbers and is_plain else []

    def _require_row_by_row(self, columns: Columns, built: Any, has_response: bool) -> None:
        """A term such as `x - x.mean()` would be taken over a whole batch of samples, and never over a resample."""
        whole = np.hstack([built.rhs, built.lhs] if has_response else [built]).astype(float)
        spaced = np.linspace(0, len(whole) - 1, min(len(whole), 24)).astype(int)
        # Rows out of order; and each column's extremes, alone, where any summary of a column is far from the whole's.
        subsets = [spaced[::-2]]
        for name in self.variables[:8]:
            if columns[name].dtype.kind == "f":
                values = np.nan_to_num(columns[name].ravel())
                subsets += [np.array([values.argmin()]), np.array([values.argmax()])]
        for rows in subsets:
            x, y = self._built({name: columns[name].ravel()[None, rows] for name in self.variables})
            part = np.column_stack([x[0], y[0]]) if has_response else x[0]
            scale = np.abs(np.nan_to_num(whole[spaced], posinf=0, neginf=0)).max(axis=0)
            if not np.isclose(part, whole[rows], rtol=1e-8, atol=1e-8 * scale, equal_nan=True).all():
                raise Unsuitable(
                    "a term of the formula depends on other rows than its own, as x - x.mean() does. Write center(x) "
                    "or scale(x), which are fixed once; add the term as a column; or fit in a function of your own"
                )

    def matrices(self, columns: Columns) -> Matrices:
        """They are NaN for a sample with a level or range that the formula was not set up for."""
        x, y = self._built(columns)
        if not self.offsets:
            return Matrices(x, y, np.zeros(y.shape))
        return Matrices(x[..., ~self._is_offset], y, x[..., self._is_offset].sum(axis=2))

    def _built(self, columns: Columns) -> tuple[Floats, Floats]:
        """The right side, offsets and all, and the left."""
        experiments, n = next(iter(columns.values())).shape
        if self._plain_columns:  # formulaic takes a millisecond a call, which samples of many sizes would each pay
            right = [
                np.ones((experiments, n)) if name == "Intercept" else columns[name] for name in self._plain_columns
            ]
            return np.stack(right, axis=-1, dtype=float), np.array(columns[str(self.response)], dtype=float)
        try:
            with own_warning_filters(), np.errstate(all="ignore"):
                warnings.simplefilter("error", DataMismatchWarning)  # a new level would pass for the first one
                built = self.spec.get_model_matrix(_frame(columns, self.variables), context=_CONTEXT)
            right, left = (built, np.zeros(experiments * n)) if self.response is None else (built.rhs, built.lhs)
            x, y = np.asarray(right, dtype=float), np.asarray(left, dtype=float)
            return x.reshape(experiments, n, -1), y.reshape(experiments, n)
        except DataMismatchWarning, FormulaicError, ValueError:
            if experiments == 1:
                return np.full((1, n, len(self._is_offset)), np.nan), np.full((1, n), np.nan)
        halves = (slice(experiments // 2), slice(experiments // 2, None))
        xs, ys = zip(*(self._built({name: x[half] for name, x in columns.items()}) for half in halves), strict=True)
        return np.concatenate(xs), np.concatenate(ys)


def as_design(z: Floats, offset: Floats) -> Floats:
    """[..., P, n] as the kernels take it: an offset, if there is one, is a further row."""
    columns = np.concatenate([z, offset[..., None]], axis=-1) if offset.any() else z
    return np.ascontiguousarray(columns.swapaxes(-1, -2))


def orthogonalised(x: Floats) -> tuple[Floats, Floats]:
    """`z = x @ back`, with z'z = nI; `back` is NaN for a singular design.

    Fits on z keep their digits whatever the covariates' units and offsets, and one tolerance suits them all.
    """
    n, size = x.shape[1:]
    finite = np.isfinite(x).all(axis=(1, 2))
    z, upper = np.linalg.qr(np.where(np.reshape(finite, (-1, 1, 1)), x, 0))
    pivots = np.abs(np.diagonal(upper, axis1=1, axis2=2))
    regular = np.reshape((pivots > 1e-11 * np.linalg.norm(x, axis=1)).all(axis=1), (-1, 1, 1))
    back = np.linalg.inv(np.where(regular, upper, np.eye(size)))
    return z * np.sqrt(n), np.where(regular, back * np.sqrt(n), np.nan)
