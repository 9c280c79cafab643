"""A study's answer: a few lines on what the reader must decide, and a row for each setting."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, cast

import pandas as pd

from covsim.report import advice
from covsim.report.advice import Advice
from covsim.report.ranking import Entry, grouped
from covsim.report.view import View
from covsim.study.labels import QUESTION, SETTING, phrase
from covsim.wording import counted

MOST_LINES = 9
FEW_LINES = 4  # up to which each population has its own, and there is room to say more
USUAL_LEVEL = 0.95
ESTIMAND = ["scenario", "statistic", "term"]


class Purpose(NamedTuple):
    """What a method may be chosen for."""

    name: str
    asks: list[str]  # the labels, besides the estimand's, that make it another question


INTERVAL = Purpose("an interval", ["level", "side"])
TEST = Purpose("a test", ["level", "side"])
ESTIMATE = Purpose("an estimate", [])


class Line(NamedTuple):
    """One thing to decide."""

    title: str
    advice: Advice
    is_brief: bool

    def __str__(self) -> str:
        said = self.advice
        text = f"{said.what}; {said.why}." if said.what else f"{said.why}."
        return " ".join(filter(None, [f"{self.title}:", text, "" if self.is_brief else said.more]))


class _Question(NamedTuple):
    purpose: Purpose
    cells: pd.DataFrame
    labels: dict[str, object]


class Answer:
    """Of a view. Where it compares several B, each method stands at its largest."""

    def __init__(self, view: View) -> None:
        self.view = view = view.having("experiments")
        cells = view.at_largest_B(view.cells)
        self.cells = cells[[not view.cell_at(row).is_yardstick for row in cells.row]] if len(cells) else cells
        self.settings = [name for name in SETTING if name in cells]

    @cached_property
    def _entries(self) -> dict[int, Entry]:
        view, cells = self.view, self.cells
        procedure = view.names(cells, ["method", *view.varying(["scheme"])]).str.replace(", ", " / ")
        cells = cells.assign(
            place=cells.index,
            procedure=procedure,
            setting=view.setting,
            n=cells.n.astype(float).fillna(0),
            failed=cells.failed / cells.experiments,
        )
        cells = cells.reindex(columns=Entry._fields)
        columns = (cells[name].tolist() for name in cells)
        return {entry.place: entry for entry in map(Entry._make, zip(*columns, strict=True))}

    def _advice(self, purpose: Purpose, entries: Sequence[Entry]) -> Advice:
        if purpose is TEST:
            return advice.for_a_test(self.view.stored, entries, self._has_size)
        return (advice.for_an_interval if purpose is INTERVAL else advice.for_an_estimate)(self.view.stored, entries)

    @cached_property
    def _has_size(self) -> bool:
        return bool((self.view.done.null_is == "true").any())

    @cached_property
    def _scenarios_share_settings(self) -> bool:
        """They then differ only in their methods, which compete."""
        if "scenario" not in self.cells:
            return False
        return self.view.setting[self.cells.index].groupby(self.cells.scenario).agg(frozenset).nunique() == 1

    def _serving(self, purpose: Purpose) -> pd.DataFrame:
        cells = self.cells
        if purpose is INTERVAL:
            return cells[cells.coverage.notna()]
        if purpose is TEST:
            return cells[cells.rejection.notna() & (cells.has_p.any() or (cells.null_is == "false").any())]
        return cells[cells.mse.notna() & self.view.compares_estimates]

    def _questions(self, by_population: bool) -> list[_Question]:
        found = []
        for purpose in (ESTIMATE, INTERVAL, TEST):
            cells = self._serving(purpose)
            names = [name for name in (*ESTIMAND, *purpose.asks) if name in cells]
            if purpose is not TEST:  # it is the same whatever else is asked
                idle = {"level", *QUESTION}.difference(purpose.asks)
                cells = cells.drop_duplicates([*(one for one in self.settings if one not in idle), "method", "scheme"])
            has_power = purpose is TEST and (cells.null_is == "false").any()  # which must be weighed with size
            if has_power or self._scenarios_share_settings:
                names = [name for name in names if name != "scenario"]
            if by_population and not has_power:
                names.append("population")
            for key, some in cells.groupby(names, sort=False, dropna=False):
                found.append(_Question(purpose, some, dict(zip(names, key, strict=True))))
        return found

    @cached_property
    def _chosen(self) -> tuple[list[_Question], str]:
        """The questions that there is room for, and what is said of the others."""
        questions = self._questions(by_population=True)
        if len(questions) > FEW_LINES:
            questions = self._questions(by_population=False)
        if len(questions) <= MOST_LINES:
            return questions, ""
        asked = [(one.labels["side"], cast("float", one.labels["level"])) for one in questions if one.purpose.asks]
        usual = min(asked, key=lambda pair: (pair[0] != "two", abs(pair[1] - USUAL_LEVEL)), default=None)
        kept = [one for one in questions if not one.purpose.asks or (one.labels["side"], one.labels["level"]) == usual]
        kept = kept[:MOST_LINES]
        return kept, f"For {counted(len(questions) - len(kept), 'more question')}, see the answer setting by setting."

    @cached_property
    def lines(self) -> list[Line]:
        """One for each estimand, and where there is room for each population."""
        questions, _ = self._chosen
        is_brief, has_purposes = len(questions) > FEW_LINES, len({one.purpose.name for one in questions}) > 1
        lines = []
        for purpose, cells, labels in questions:
            said = self._advice(purpose, [self._entries[place] for place in cells.index])
            title = _title({name: labels.get(name) for name in self._telling})
            if has_purposes or not title:
                title = f"{title}, for {purpose.name}" if title else f"For {purpose.name}"
            lines.append(Line(title, said, is_brief))
        return lines

    @cached_property
    def _telling(self) -> list[str]:
        """The labels that a line's title needs."""
        asked = [one.labels for one in self._chosen[0]]
        names = ["statistic", *self.view.varying(["term", "population", "level", "side"])]
        titles = {tuple(str(labels.get(name)) for name in names) for labels in asked}
        with_scenario = {tuple(str(labels.get(name)) for name in (*names, "scenario")) for labels in asked}
        return [*names, "scenario"] if len(with_scenario) > len(titles) else names

    @property
    def sentences(self) -> list[str]:
        """The lines, and a word on what they leave out."""
        return [*map(str, self.lines), *filter(None, [self._chosen[1]])]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each setting, for the purpose that most of its methods serve."""
        by_purpose = {
            purpose.name: grouped((self._entries[at] for at in self._serving(purpose).index), lambda one: one.setting)
            for purpose in (INTERVAL, TEST, ESTIMATE)
        }
        places, rows = [], []
        for setting, entries in grouped(self._entries.values(), lambda entry: entry.setting).items():
            purpose = max((INTERVAL, TEST, ESTIMATE), key=lambda one: len(by_purpose[one.name].get(setting, ())))
            if serving := by_purpose[purpose.name].get(setting):
                said = self._advice(purpose, serving)
                places.append(entries[0].place)
                rows.append((purpose.name.split()[1], " or ".join(said.use), said.holds, said.why))
        has_question = [name for name in self.settings if name not in QUESTION or name in self.view.stored.measured]
        labels = self.cells.loc[places, has_question].reset_index(drop=True)
        return labels.join(pd.DataFrame(rows, columns=["purpose", "use", "holds", "why"]))


def _title(labels: dict[str, object]) -> str:
    """As in "Mean over sd, lognormal". A name with capitals of its own keeps them."""
    statistic = str(labels["statistic"])
    if statistic.islower() and statistic.isidentifier() and statistic != "value":
        labels = labels | {"statistic": statistic.replace("_", " ").capitalize()}
    return phrase(labels)
