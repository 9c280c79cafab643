"""Python objects as the text of a script that does without covsim."""

import ast
import inspect
import math
import sys
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

import numpy as np
import pandas as pd

from covsim import statistics
from covsim.contracts import Statistic
from covsim.study.importing import is_installed

_WITH_SCIPY = ("trimmed_mean", "skewness", "spearman", "auc")
_BUILT_IN = {  # for each statistic, its arguments and its value
    "mean": ("x", "np.mean(x, axis=axis)"),
    "proportion": ("x", "np.mean(x, axis=axis)"),
    "variance": ("x", "np.var(x, axis=axis, ddof={ddof})"),
    "sd": ("x", "np.std(x, axis=axis, ddof={ddof})"),
    "mean_over_sd": ("x", "np.mean(x, axis=axis) / np.std(x, axis=axis, ddof={ddof})"),
    "skewness": ("x", "stats.skew(x, axis=axis)"),
    "median": ("x", "np.quantile(x, 0.5, axis=axis, method={rule!r})"),
    "quantile": ("x", "np.quantile(x, {q}, axis=axis, method={rule!r})"),
    "trimmed_mean": ("x", "stats.trim_mean(x, {cut}, axis=axis)"),
    "gini": (
        "x",
        "np.sort(np.moveaxis(x, axis, -1)) @ np.linspace(-1, 1, x.shape[axis]) * (1 - 1 / x.shape[axis]) / x.sum(axis)",
    ),
    "correlation": ("x, y", "np.mean((x - x.mean(axis, keepdims=True)) * y, axis=axis) / (x.std(axis) * y.std(axis))"),
    "spearman": ("x, y", "stats.pearsonr(stats.rankdata(x, axis=axis), stats.rankdata(y, axis=axis), axis=axis)[0]"),
    "ratio_of_means": ("x, y", "np.sum(x, axis=axis) / np.sum(y, axis=axis)"),
    "oe_ratio": ("x, y", "np.sum(x, axis=axis) / np.sum(y, axis=axis)"),
    "auc": (
        "x, y",
        "((x * stats.rankdata(y, axis=axis)).sum(axis) / x.sum(axis) - (x.sum(axis) + 1) / 2) / (1 - x).sum(axis)",
    ),
    "f1": ("x, y", "2 * np.sum(x * (y >= {cut}), axis=axis) / np.sum(x + (y >= {cut}), axis=axis)"),
    "mean_difference": (
        "x, y",
        "np.mean(x, axis=axis, where=y != min(y.flat)) - np.mean(x, axis=axis, where=y == min(y.flat))",
    ),
}


class Source:
    """Collects the imports and definitions that the expressions which it hands out need."""

    def __init__(self) -> None:
        self.imports = {"import numpy as np"}
        self.folders: set[str] = set()
        self.definitions: dict[str, str] = {}

    @property
    def head(self) -> str:
        """The script's first lines."""
        paths = [f"sys.path.insert(0, {folder!r})" for folder in sorted(self.folders)]
        before = ["\n".join(["import sys", "", *paths])] if paths else []
        ordered = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        return "\n\n".join([*before, "\n".join(ordered), *self.definitions.values()])

    def of(self, value: object) -> str:
        """An expression for it."""
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return str(value).replace("inf", "np.inf").replace("nan", "np.nan")
        if value is None or isinstance(value, int | float | str):
            return repr(value)
        if isinstance(value, np.ndarray):
            return f"np.array({self.of(value.tolist())})"
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.of, value))
            return f"[{items}]" if isinstance(value, list) else f"({items},)" if value else "()"
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.of(key)}: {self.of(item)}" for key, item in value.items()) + "}"
        if isinstance(value, pd.DataFrame):
            self.imports.add("import pandas as pd")
            return f"pd.DataFrame({self.of({name: column.tolist() for name, column in value.items()})})"
        if isinstance(value, partial):
            self.imports.add("from functools import partial")
            named = (f"{name}={self.of(item)}" for name, item in value.keywords.items())
            return f"partial({', '.join([*map(self.of, (value.func, *value.args)), *named])})"
        return self._imported(value) or self._defined(value) or f"...  # in place of a {type(value).__name__}\n"

    def statistic(self, statistic: Statistic) -> str:
        """For what a function is handed as `statistic`."""
        if isinstance(statistic, statistics.Function):
            return self.of(partial(statistic.call, **statistic.parameters) if statistic.parameters else statistic.call)
        if statistic.kind not in _BUILT_IN:
            return f"...  # in place of your own {statistic.kind}\n"
        arguments, value = _BUILT_IN[statistic.kind]
        value = value.format_map({name: getattr(statistic, name, None) for name in ("ddof", "rule", "q", "cut")})
        lines = [f"def statistic({arguments}, axis=-1):", f"    return {value}"]
        if arguments != "x":
            lines[:1] = [
                "def statistic(x, y=None, axis=-1):",
                "    x, y = (x[name].to_numpy() for name in x) if y is None else (x, y)",
            ]
        self.imports |= {"from scipy import stats"} if statistic.kind in _WITH_SCIPY else set()
        self.definitions["statistic"] = "\n".join(["", *lines, ""])
        return "statistic"

    def _imported(self, value: object, as_name: str = "") -> str:
        """For a module, or what a module other than covsim's and the main one has under its own name."""
        if isinstance(value, ModuleType):
            name = as_name or value.__name__
            self.imports.add(f"import {value.__name__}" + (f" as {name}" if name != value.__name__ else ""))
            return name
        module, path = sys.modules.get(str(getattr(value, "__module__", ""))), getattr(value, "__qualname__", "")
        is_found = reduce(lambda owner, part: getattr(owner, part, None), path.split("."), module) is value
        if module is None or not is_found or module.__name__.partition(".")[0] in ("covsim", "__main__"):
            return ""
        file = getattr(module, "__file__", None)
        if file and not is_installed(file):
            folder = Path(file).parents[module.__name__.count(".") + (Path(file).stem == "__init__")]
            self.folders.add(str(folder.relative_to(Path.cwd(), walk_up=True)))
        first = path.partition(".")[0]
        name = as_name if as_name and first == path else first
        self.imports.add(f"from {module.__name__} import {first}" + (f" as {name}" if name != first else ""))
        return name + path.removeprefix(first)

    def _defined(self, value: object) -> str:
        """For a function whose source can be had, with whatever it reads."""
        if not isinstance(value, FunctionType) or not (text := _text_of(value)):
            return ""
        name = value.__name__
        if name in self.definitions:
            return name
        is_lambda = name == "<lambda>"
        self.definitions |= {} if is_lambda else {name: ""}
        cells = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
        for read in dict.fromkeys(node.id for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name)):
            if read not in self.definitions and (read in cells or read in value.__globals__):
                self._bind(read, cells[read].cell_contents if read in cells else _global(value, read))
        if is_lambda:
            return f"({text})"
        del self.definitions[name]  # so that it comes after what it reads
        self.definitions[name] = f"\n{text}\n"
        return name

    def _bind(self, name: str, value: object) -> None:
        if self._imported(value, name) != name and (expression := self.of(value)) != name:
            self.definitions[name] = f"{name} = {expression}"


def _global(function: FunctionType, name: str) -> object:
    """As the function would read it, which loads a lazy import."""
    return eval(name, function.__globals__)


def _holds(node: ast.FunctionDef | ast.Lambda, code: CodeType) -> bool:
    """Whether that is the code's own definition. Several lambdas may start on one line."""
    if min(one.lineno for one in (node, *getattr(node, "decorator_list", ()))) != code.co_firstlineno:
        return False
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name
    starts = [(line, column) for line, _, column, _ in code.co_positions() if line and column]
    first, last = (node.body.lineno, node.body.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    return code.co_name == "<lambda>" and all(first <= start <= last for start in starts)


def _text_of(function: FunctionType) -> str:
    """Without annotations, which may name what is not there; empty if there is no source."""
    with suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse("".join(inspect.findsource(function)[0]))):
            if isinstance(node, ast.FunctionDef | ast.Lambda) and _holds(node, function.__code__):
                for argument in (one for one in ast.walk(node) if isinstance(one, ast.arg)):
                    argument.annotation = None
                for inner in (one for one in ast.walk(node) if isinstance(one, ast.FunctionDef)):
                    inner.returns = None
                return ast.unparse(node)
    return ""
