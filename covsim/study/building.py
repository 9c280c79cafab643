"""Making a study, from a config or straight from objects. All of it is checked before any work."""

from collections.abc import Collection, Mapping

from covsim.errors import InputError, unknown
from covsim.study import importing, privacy
from covsim.study.choices import Grid
from covsim.study.config import Config
from covsim.study.entries import ConfigData
from covsim.study.expanding import Expansion
from covsim.study.identity import plain
from covsim.study.own_measures import measures_of
from covsim.study.scenarios import without_repeats
from covsim.study.serving import Serving
from covsim.study.settings import Execution, Settings, check_size
from covsim.study.sources import Source
from covsim.study.study import Skip, Study
from covsim.study.sweeps import grids_of
from covsim.study.truth import Truths
from covsim.usercode.watch import watching

Asked = Mapping[str, Collection[object]]  # by key, the values that the caller chose, each of which is owed a cell


class NothingApplies(InputError):
    """There is no cell at all; or none for one `choice`, such as "method=wilson"."""

    def __init__(self, reasons: str, choice: str | None = None) -> None:
        super().__init__(reasons, choice)
        self.reasons = reasons
        self.choice = choice

    def __str__(self) -> str:
        if self.choice:
            return f"{self.choice} ends up in no cell. Why: {self.reasons}. Leave it out."
        return f"The grid is empty: every combination was skipped. Why: {self.reasons}."


def build(config: Config, truths: Truths | None = None) -> Study:
    """The study that a config describes."""
    with importing.importable():
        return study_of(grids_of(config), config.settings, config.asked, truths)


def study_of(
    grids: Grid | Mapping[str | None, Grid],
    settings: Settings,
    asked: Asked | None = None,
    truths: Truths | None = None,
    kind: type[Source] = Source,
) -> Study:
    """The study of one grid, or of several scenarios. With `kind=Given`, a table's rows are themselves the sample."""
    scenarios: Mapping[str | None, Grid] = {None: grids} if isinstance(grids, Grid) else grids
    expansion = Expansion(settings, truths or Truths(settings.truth), Serving(scenarios.values()), kind)
    with importing.importable() as folders, watching(settings.timeout):
        for label, grid in scenarios.items():
            expansion.add(label, grid)
        expansion.serving.check()
        expansion.truths.check_sharing()
        measures = measures_of(settings.measure)
    _check_cells(expansion, asked or {})
    secrets: dict[str, str] = {}
    for grid in scenarios.values():
        for choice in (choice for choices in grid.groups.values() for choice in choices):
            secrets |= choice.secrets
    return Study(
        settings=settings,
        config=resolved(settings, scenarios),
        cells=without_repeats(expansion.cells),
        skips=[skip._replace(reason=privacy.scrubbed(skip.reason, secrets)) for skip in expansion.skips],
        remarks=[one._replace(text=privacy.scrubbed(one.text, secrets)) for one in dict.fromkeys(expansion.remarks)],
        descriptions=expansion.descriptions,
        defaults=expansion.defaults,
        folders=list(folders),
        secrets=secrets,
        measures=measures,
    )


def resolved(settings: Settings, scenarios: Mapping[str | None, Grid]) -> ConfigData:
    """As a config that runs again, without where the work is done, on which no number depends."""
    keys = plain(settings.model_dump(exclude={*Execution.model_fields, "resume"}, exclude_defaults=True))
    grids = {label: grid.resolved() for label, grid in scenarios.items()}
    return {**keys, "seed": settings.seed, **grids.get(None, {"scenarios": grids})}


def _check_cells(expansion: Expansion, asked: Asked) -> None:
    cells, skips = expansion.cells, expansion.skips
    for method in expansion.unprepared.keys() - {cell.labels.method for cell in cells}:
        raise InputError(f"{expansion.unprepared[method]}.")
    for term in expansion.settings.terms or ():
        if term not in expansion.terms:
            raise unknown("term", term, expansion.terms)
    if not cells:
        raise NothingApplies(_reasons(skips))
    check_size(sum(len(cell.terms) for cell in cells))
    for key, values in asked.items():
        used = expansion.descriptions.get(key) or {getattr(cell.labels, key) for cell in cells}
        for value in sorted((value for value in values if value not in used), key=str):
            about = [skip for skip in skips if str(getattr(skip, key, None)).partition("(")[0] == str(value)]
            reasons = "no chosen method resamples" if key == "scheme" and not about else _reasons(about or skips)
            raise NothingApplies(reasons or "each population sets its own size", f"{key}={value}")
    if expansion.settings.exact and not any(cell.is_exact for cell in cells):
        raise InputError("exact=true needs `proportion` of one column under a method that does not resample.")


def _reasons(skips: list[Skip]) -> str:
    return "; ".join(list(dict.fromkeys(skip.reason for skip in skips))[:4])
