"""`Result.table`: any measure, laid out by any of a study's axes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from covsim.errors import InputError, unknown
from covsim.report import formats, latex, output, tables
from covsim.report.blocks import Page, Table
from covsim.report.view import picked
from covsim.results.measures import Measure
from covsim.study.labels import QUESTION, ROW, phrase, shown

Names = str | Sequence[str]


@dataclass(frozen=True, repr=False)
class Layout:
    """As text, shares are percentages, and each value has its Monte Carlo error in brackets."""

    entries: pd.DataFrame  # with the labels, `value`, `mcse` and `text`
    rows: list[str]
    columns: list[str]
    caption: str

    def to_frame(self, errors: bool = False) -> pd.DataFrame:
        """The values as numbers, with shares as fractions; or with `errors`, their Monte Carlo errors."""
        return self._spread("mcse" if errors else "value").astype(float)

    def to_markdown(self) -> str:
        """Its caption, and a pipe table."""
        return formats.as_markdown(self._table)

    def to_latex(self) -> str:
        """A booktabs tabular; or several, if one would not fit a page with margins of 1 in."""
        return latex.as_latex(self._table)

    def __repr__(self) -> str:
        return formats.as_text(self._table)

    def _repr_html_(self) -> str:
        return output.as_html(Page("", {"": [self._table]}), {}, "notebook.html")

    def _spread(self, what: str) -> pd.DataFrame:
        """In the study's own order, which pivoting would sort."""
        (down, index), (across, columns) = (_places(self.entries, names) for names in (self.rows, self.columns))
        spread = self.entries.assign(down=down, across=across).pivot(index="down", columns="across", values=what)
        return spread.set_axis(index).set_axis(columns, axis=1)

    @property
    def _table(self) -> Table:
        texts = self._spread("text").fillna("")
        keys = tables.labels(self.entries.drop_duplicates(self.rows), self.rows) if self.rows else {}
        numbers = {}
        for place, key in enumerate(texts.columns):
            values = key if isinstance(key, tuple) else (key,)
            heading = phrase(dict(zip(self.columns, values, strict=False))).replace("measure=", "")
            heading = heading or ", ".join(map(shown, self.columns, values, strict=False)) or "value"
            numbers[f"{heading} " if heading in keys else heading] = texts.iloc[:, place].tolist()
        return Table("table", self.caption, keys | numbers, frozenset([*numbers, "n", "B"]), len(keys))


def _places(entries: pd.DataFrame, names: list[str]) -> tuple[pd.Series | int, pd.Index]:
    """Each entry's place along these labels, and the labels of each place."""
    if not names:
        return 0, pd.Index(["value"])
    places = entries.groupby(names, sort=False, dropna=False).ngroup()
    return places, entries[names].assign(place=places).drop_duplicates("place").sort_values("place").set_index(
        names
    ).index


def _listed(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def layout_of(
    summary: pd.DataFrame,
    measures: Mapping[str, Measure],
    swept: Mapping[str, str],
    names: Names,
    rows: Names | None,
    columns: Names | None,
    only: Mapping[str, object],
) -> Layout:
    """`swept` gives the summary's column for each swept parameter."""
    summary = picked(summary, only)
    axes = [name for name in (*swept.values(), *ROW, *QUESTION) if name in summary]
    parts = []
    for name in _listed(names):
        if name not in measures:
            raise unknown("measure", name, (known for known in measures if summary[known].notna().any()))
        cells = summary[summary[name].notna()]
        ((heading, texts),) = tables.measured(cells, [measures[name]]).items()
        parts.append(cells[axes].assign(measure=heading, value=cells[name], mcse=cells[f"{name}_mcse"], text=texts))
    entries = pd.concat(parts, ignore_index=True)
    if entries.empty:
        raise InputError(f"No cell of this study has {' or '.join(_listed(names))}.")

    down, across = _listed(rows), _listed(columns)
    for name in (*down, *across):
        if name not in (*axes, "measure"):
            raise unknown("axis", name, [*axes, "measure"])
    if repeated := set(down) & set(across):
        raise InputError(f"{min(repeated)} is among both the rows and the columns.")
    if columns is None:
        across = [name for name in ("method", "measure") if name not in down][:1]
    # Labels before parameters, so that a population is named once and not by each of them.
    for name in ("measure", *sorted(axes, key=lambda name: name in swept.values())):
        used = [*down, *across]
        if name not in used and _tells_apart(entries, name, used):
            own = [column for key, column in swept.items() if key.startswith(f"{name}.") and column not in used]
            down += _fewest(entries, name, own, used)
    fixed = {
        name: entries[name].dropna().iloc[0]
        for name in (*ROW, *QUESTION)
        if name in axes and entries[name].nunique() == 1
    }
    about = phrase({name: value for name, value in fixed.items() if name not in (*down, *across)})
    what = ", ".join(entries.measure.unique())
    caption = f"{what[0].upper()}{what[1:]}{' for ' if about else ''}{about}; Monte Carlo errors in brackets."
    return Layout(entries, down, across, caption)


def _tells_apart(entries: pd.DataFrame, name: str, used: list[str]) -> bool:
    """Whether entries that agree in the `used` labels differ in this one."""
    distinct = len(entries.drop_duplicates(used)) if used else 1
    return len(entries.drop_duplicates([*used, name])) > distinct


def _fewest(entries: pd.DataFrame, name: str, parameters: list[str], used: list[str]) -> list[str]:
    """A component's swept parameters in place of its label, where they say as much."""
    varying = [one for one in parameters if _tells_apart(entries, one, used)]
    return varying if varying and not _tells_apart(entries, name, [*used, *varying]) else [name]
