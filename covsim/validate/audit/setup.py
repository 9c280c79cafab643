"""Setting an audit up as a study."""

from dataclasses import replace
from typing import Any

from covsim import methods
from covsim.api.execution import execute
from covsim.api.result import Result
from covsim.contracts import Component, Method, Setting, Statistic
from covsim.errors import InputError
from covsim.study.building import build
from covsim.study.config import Config, Grid, with_changes
from covsim.study.overrides import Override
from covsim.study.study import Job
from covsim.study.sweeps import Family
from covsim.study.truth import Truths
from covsim.validate.audit import battery, references
from covsim.validate.audit.probes import SAMPLES, Probes
from covsim.validate.subject import SUBJECT, entry_of


def _only(group: str, name: str, entry: Any) -> Any:
    choices = list(Family(group, name, entry))
    if len(choices) != 1:
        raise InputError(f"An audit takes one {group}, not {len(choices)}.")
    return choices[0].component


def _entry(component: Component) -> dict[str, Any]:
    return {"_target_": type(component), "_built_": component}


class Bench:
    """The function, its reference and the battery; other methods can be run on the same samples."""

    def __init__(self, function: Any, like: Any, changes: list[Override]) -> None:
        self.name, entry = entry_of(function)
        self.subject: Method = _only("method", self.name, entry)
        self.like_name, entry = entry_of(like or "percentile")
        self.like: Method = _only("method", self.like_name, entry)
        self.given = {change.path[0] for change in changes if len(change.path) == 1}
        names = self.subject.names if isinstance(self.subject, methods.Function) else {"level", "statistic"}
        self.computes_statistic = not names & {"statistic", "estimate", "replicates"}
        levels = [0.95, 0.8] if "level" in names else [getattr(self.subject, "level", None) or 0.95]
        defaults = {"population": "normal", "statistic": "mean", "method": "t", "B": 999, "level": levels}
        defaults |= {"n": [10, 40], "experiments": 400} if like else {"n": [40, 120], "experiments": 2000}
        self.config = with_changes(defaults, changes)
        self.grid = self.config.grids[None]
        for name, count in (
            *((g, len(self.grid.components[g])) for g in ("statistic", "scheme")),
            ("B", len(self.grid.axes.B)),
        ):
            if count > 1:
                raise InputError(f"An audit takes one {name}, not {count}.")
        if self.grid.axes.experiments < 100:
            raise InputError("An audit needs at least 100 experiments; with fewer it would pass anything.")
        ((self.statistic_name, entry),) = self.grid.components["statistic"].items()
        self.statistic: Statistic = _only("statistic", self.statistic_name, entry)
        self.truths = Truths(self.config.settings.truth, rough=bool(like))
        self.study = self._first_study()
        self.yours = execute(self.study, stop_if_broken=False)

    def _config(self, chosen: dict[str, Method], statistic: Statistic | None = None, **axes: Any) -> Config:
        components = {"method": {name: _entry(method) for name, method in chosen.items()}}
        components["statistic"] = {self.statistic_name: _entry(statistic or self.statistic)}
        grid = Grid(self.grid.components | components, self.grid.axes.model_copy(update=axes))
        return replace(self.config, grids={None: grid}, asked={})

    def _first_study(self) -> Any:
        """The subject alone, on the first battery that suits the statistic."""
        tried = (
            [(self.grid.components["population"], 1)]
            if "population" in self.given
            else battery.batteries(self.statistic)
        )
        sizes = self.grid.axes.n
        for at, (populations, factor) in enumerate(tried):
            self.grid.components["population"] = populations
            self.grid.axes = self.grid.axes.model_copy(
                update={"n": [n * (1 if "n" in self.given else factor) for n in sizes]}
            )
            try:
                study = build(self._config({SUBJECT: self.subject}), self.truths)
                build(self._config({self.like_name: self.like}), self.truths)
                return study
            except InputError as error:
                if at == len(tried) - 1:
                    hint = " Give a statistic= or population= that suits." * ("population" not in self.given)
                    raise InputError(f"{error}{hint}") from None

    def run(self, chosen: dict[str, Method], statistic: Statistic | None = None, **axes: Any) -> Result:
        return execute(build(self._config(chosen, statistic, **axes), self.truths), stop_if_broken=False)

    def probes(self, convention: references.Convention) -> Probes:
        source = self.study.sources[0]
        own = next(iter(source.jobs.values()))
        example = source.samples(range(1))
        statistic = (
            own.statistic
            if convention.statistic is self.statistic
            else convention.statistic.prepared(source.population, example)
        )
        scheme = own.scheme or _only("scheme", *next(iter(self.grid.components["scheme"].items())))
        scheme = scheme.prepared(Setting(source.population, example, statistic))
        others = [
            Job(
                f"variant {name}",
                statistic,
                method,
                own.level,
                scheme if method.uses_B else None,
                self.grid.axes.B[0] if method.uses_B else None,
                own.true_se,
            )
            for name, method in convention.variants.items()
        ]
        return Probes([own, *others], source.samples(range(SAMPLES)))

    @property
    def scope(self) -> str:
        axes, count = self.grid.axes, len({series.labels["population"] for series in self.study.series})
        sizes, levels = ",".join(map(str, axes.n)), " and ".join(map(str, axes.level))
        return f"{count} population{'s' * (count > 1)}, n={sizes}, level {levels}, {axes.experiments:,} samples each"
