"""Design matrices from a formula, through formulaic: built once for a batch of samples, never per resample."""

import ast
import re
import warnings
from typing import Any

import numpy as np

from covsim.contracts import Columns, Floats, Population, Samples
from covsim.errors import Unsuitable, describe
from covsim.populations.finite import Finite
from covsim.streams import Streams, digest

SPECIMEN_ROWS = 2000
MOST_COEFFICIENTS = 200


def variables(formula: str) -> list[str]:
    from formulaic import Formula
    from formulaic.errors import FormulaicError

    if re.search(r"\||\boffset\(", formula):
        raise ValueError("a formula can have no offset, and a random intercept's column goes in `group`")
    try:
        parsed: Any = Formula(formula)
        sides = (parsed.lhs, parsed.rhs) if hasattr(parsed, "lhs") else (parsed,)
        factors = [factor for side in sides for term in side for factor in term.factors]
        names = [name for factor in factors for name in _names_in(factor)]
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"it is not a formula that names its columns: {str(error).splitlines()[0][:80]}") from None
    return list(dict.fromkeys(names))


def _names_in(factor: Any) -> list[str]:
    """formulaic's own list leaves out the arguments of `center`, `poly` and the like."""
    if factor.eval_method.value != "python":
        return [factor.expr] * (factor.eval_method.value == "lookup")
    quoted = re.findall("`(.*?)`", factor.expr)
    nodes = list(ast.walk(ast.parse(re.sub("`.*?`", "0", factor.expr), mode="eval")))
    if any(isinstance(node, ast.BitXor) for node in nodes):
        raise ValueError("write a power as **, not ^")
    called = {id(node.func) for node in nodes if isinstance(node, ast.Call)}
    names = [node.id for node in nodes if isinstance(node, ast.Name) and id(node) not in called]
    return quoted + [name for name in names if name not in ("np", "contr")]


def factors_of(formula: str) -> list[str]:
    """The columns that it uses only as `C(name)`."""
    wrapped = re.findall(r"\bC\(\s*(\w+)", formula)
    return [name for name in wrapped if len(re.findall(rf"\b{name}\b", formula)) == wrapped.count(name)]


def specimen(population: Population) -> Columns:
    """Rows that fix the factors' levels and any centring. They depend on neither seed nor n, so nor does the truth."""
    if isinstance(population, Finite):
        return population.rows.columns
    streams = Streams.named(digest("specimen"), range(1))
    return Samples.of(population.draw(next(streams.generators()), 1, SPECIMEN_ROWS), streams, population.design).columns


def _frame(columns: Columns, names: list[str]) -> Any:
    import pandas as pd

    return pd.DataFrame({name: columns[name].ravel() for name in names or list(columns)[:1]})


class Design:
    """A formula, with the columns that it comes to on one population."""

    def __init__(self, formula: str, columns: Columns, has_response: bool = True) -> None:
        from formulaic import model_matrix
        from formulaic.errors import FormulaicError

        self.variables = variables(formula)
        for name in self.variables:
            if name not in columns:
                raise Unsuitable(f"the formula names {name!r}, but the population has {', '.join(columns)}")
        try:
            with np.errstate(all="ignore"):
                built: Any = model_matrix(
                    formula, _frame(columns, self.variables), na_action="ignore", output="numpy", context={}
                )
        except (FormulaicError, ValueError, TypeError) as error:
            raise Unsuitable(f"the formula cannot be applied: {describe(error)}") from None
        if hasattr(built, "lhs") != has_response or (has_response and built.lhs.shape[1] != 1):
            example = "one column of numbers on its left, as in y ~ x" if has_response else "no left side, as in ~ age"
            raise Unsuitable(f"the formula needs {example}")
        self.spec = built.model_spec
        names = (self.spec.rhs if has_response else self.spec).column_names
        self.terms = tuple(name.replace(".0]", "]") for name in names)  # a level is 2, not 2.0
        self.response = self.spec.lhs.column_names[0] if has_response else None
        if not 0 < len(self.terms) <= MOST_COEFFICIENTS:
            raise Unsuitable(
                f"the formula must give from 1 to {MOST_COEFFICIENTS} coefficients, not {len(self.terms):,}"
            )

    def matrices(self, columns: Columns) -> tuple[Floats, Any]:
        """[E, n, P] and [E, n]."""
        from formulaic.errors import DataMismatchWarning

        shape = next(iter(columns.values())).shape
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", DataMismatchWarning)  # a new level would pass for the first one
            built = self.spec.get_model_matrix(_frame(columns, self.variables), context={})
        if self.response is None:
            return np.asarray(built, dtype=float).reshape(*shape, -1), None
        return np.asarray(built.rhs, dtype=float).reshape(*shape, -1), np.asarray(built.lhs, dtype=float).reshape(shape)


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
