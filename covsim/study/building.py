"""Expanding a config into cells, and checking all of them before any work."""

import inspect
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from covsim.contracts import Component, Method, Population, Samples, Scheme, Setting, Statistic, Truth, require
from covsim.errors import InputError, RunError, Unsuitable, unknown
from covsim.methods import Function as FunctionMethod
from covsim.streams import digest
from covsim.study import importing, privacy
from covsim.study.catalogue import GROUPS, built_in_names
from covsim.study.config import Config, Grid
from covsim.study.enumeration import depends_on_count_alone, enumerate_outcomes
from covsim.study.repeatability import check_repeatable
from covsim.study.scenarios import without_repeats
from covsim.study.settings import Axes, Execution, check_size
from covsim.study.study import ALGORITHM, Job, Series, Source, Study
from covsim.study.sweeps import Choice, Family, plain
from covsim.study.truth import Truths
from covsim.usercode.watch import Crashed, watching

MOST_REPLICATES = 10**8  # B times terms, for one experiment
Choices = dict[str, list[Choice[Any]]]


def build(config: Config, truths: Truths | None = None, kind: type[Source] = Source) -> Study:
    """With `kind=Given`, the population's rows are themselves the sample."""
    with importing.importable() as folders, watching(config.settings.timeout):
        return _build(config, truths, kind, folders)


def _build(config: Config, truths: Truths | None, kind: type[Source], folders: list[str]) -> Study:
    families = {label: _families(grid) for label, grid in config.grids.items()}
    check_size(sum(_most_cells(families[label], grid.axes) for label, grid in config.grids.items()))
    builder, grids = _Builder(config, truths or Truths(config.settings.truth), kind), {}
    for label, grid in config.grids.items():
        built = {group: [(family, list(family)) for family in families[label][group]] for group in GROUPS}
        builder.add(label, {g: [c for _, some in built[g] for c in some] for g in GROUPS}, grid.axes)
        entries = {g: {f.name: f.resolved(some[0].component) for f, some in built[g]} for g in GROUPS}
        grids[label] = entries | grid.axes.model_dump()
    builder.finish()
    settings = config.settings.model_dump(exclude={*Execution.model_fields, "resume"}, exclude_defaults=True)
    resolved = {**plain(settings), "seed": config.settings.seed, **(grids.get(None) or {"scenarios": grids})}
    sources = [source for source in builder.sources.values() if source.jobs]
    secrets: dict[str, str] = {}
    for family in (family for grid in families.values() for group in grid.values() for family in group):
        secrets |= family.secrets
    notes = [privacy.scrubbed(note, secrets) for note in dict.fromkeys(builder.notes)]
    skips = [skip | {"reason": privacy.scrubbed(skip["reason"], secrets)} for skip in builder.skips]
    series, descriptions = without_repeats(builder.series), builder.descriptions
    return Study(config.settings, resolved, sources, series, skips, notes, descriptions, list(folders), secrets)


def _families(grid: Grid) -> dict[str, list[Family]]:
    return {g: [Family(g, name, entry) for name, entry in grid.components[g].items()] for g in GROUPS}


def _most_cells(families: dict[str, list[Family]], axes: Axes) -> int:
    components = math.prod(sum(map(len, families[group])) for group in GROUPS)
    return components * len(axes.n) * len(axes.B) * len(axes.level)


def _rival(statistic: Choice[Statistic], choices: Choices) -> str | None:
    """A method that is scored against this statistic's truth, but does not use the statistic."""
    for method in choices["method"]:
        serves = getattr(method.component, "statistic", None) in (None, statistic.name, statistic.label)
        if serves and not method.component.uses_statistic:
            return method.label
    return None


def _revised(key: str, *components: Component | None) -> str:
    """The key itself until one of the components' numbers have moved."""
    revisions = [component.revision if component else 0 for component in components]
    return digest(key, revisions) if any(revisions) else key


def fingerprint(samples: Samples) -> str:
    """Of the first sample, so that a library whose generator has changed cannot mix two sets of samples."""
    heads = [column[0, :50].tolist() for column in samples.columns.values()]
    return digest([[f"{x:.6g}" if isinstance(x, float) else str(x) for x in head] for head in heads])


class _Builder:
    def __init__(self, config: Config, truths: Truths, kind: type[Source]) -> None:
        self.config, self.truths, self.kind = config, truths, kind
        self.sources: dict[Any, Source] = {}
        self.series: list[Series] = []
        self.skips: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.used: dict[str, set[Any]] = {key: set() for key in (*GROUPS, "n", "level")}
        self.descriptions: dict[str, dict[str, str]] = {group: {} for group in GROUPS}
        self.served: dict[tuple[Any, str], set[str]] = {}  # the statistics that each one-statistic function got

    def add(self, scenario: str | None, choices: Choices, axes: Axes) -> None:
        self.truths.labels |= {name for g in GROUPS[:2] for one in choices[g] for name in (one.name, one.label)}
        for population in choices["population"]:
            self.notes += [f"{population.label}: {remark}." for remark in population.component.remarks]
            for n in axes.n:
                where = {"scenario": scenario, "population": population.label, "n": n}
                try:
                    source, example = self._source(population, n)
                except Unsuitable as reason:
                    self.skips.append({**where, "reason": str(reason)})
                    continue
                for statistic in choices["statistic"]:
                    try:
                        prepared = statistic.component.prepared(population.component, example)
                        setting = Setting(population.component, example, prepared)
                        source.check(setting)
                        prepared.check(setting)
                        truth = self.truths.find(population, statistic, prepared, n, _rival(statistic, choices))
                    except Unsuitable as reason:
                        self.skips.append({**where, "statistic": statistic.label, "reason": str(reason)})
                        continue
                    self._add_cells(scenario, population, statistic, source, setting, truth, choices, axes)

    def _source(self, population: Choice[Population], n: int) -> tuple[Source, Samples]:
        name = population.component.stream_name() or plain(population.component, exact=True)
        if population.component.is_user_code and isinstance(name, dict):
            name["_target_"] = population.component.kind  # an edit to the class must not move its samples
        fresh = self.kind(population.component, n, digest(self.config.settings.seed, name, n))
        source = self.sources.setdefault((population.identity, n), fresh)
        try:
            example = source.samples(range(1))
        except Crashed:
            raise
        except RunError as error:
            raise InputError(str(error)) from None
        if source is fresh and population.component.is_user_code:
            remarks = check_repeatable(population.component, n, population.label)
            self.notes += [f"{population.label}: {remark}." for remark in remarks]
        return source, example

    def _methods(
        self, where: dict[str, Any], setting: Setting, choices: Choices
    ) -> Iterator[tuple[Choice[Scheme] | None, Choice[Method]]]:
        """The methods that suit, each with the schemes that suit it."""
        schemes: list[Choice[Scheme] | None] = []
        scheme: Choice[Scheme] | None
        for scheme in choices["scheme"] if any(m.component.uses_scheme for m in choices["method"]) else []:
            try:
                setting.statistic.check(replace(setting, scheme=scheme.component))
                prepared = scheme.component.prepared(setting)
                prepared.check(setting)
                schemes.append(scheme if prepared is scheme.component else replace(scheme, component=prepared))
            except Unsuitable as reason:
                self.skips.append({**where, "scheme": scheme.label, "reason": str(reason)})
        for method in choices["method"]:
            for scheme in schemes if method.component.uses_scheme else [None]:
                try:
                    method.component.check(replace(setting, scheme=scheme.component if scheme else None))
                    yield scheme, method
                except Unsuitable as reason:
                    labels = {"scheme": scheme and scheme.label, "method": method.label}
                    self.skips.append({**where, **labels, "reason": str(reason)})

    def _levels(
        self, method: Choice[Method], statistic: Choice[Statistic], choices: Choices, axes: Axes
    ) -> list[float]:
        """The levels at which the method serves this statistic. A function that cannot tell must be told."""
        function = method.component
        if not isinstance(function, FunctionMethod):
            return axes.level
        where = f"method.{method.name}"
        if function.statistic is not None:
            names = {name for other in choices["statistic"] for name in (other.name, other.label)}
            if function.statistic not in (*names, *built_in_names("statistic")) and len(self.config.grids) == 1:
                raise unknown(f"statistic in {where}.statistic:", function.statistic, names)
            require(function.statistic in (statistic.name, statistic.label), f"it is for {function.statistic}")
        if not function.serves_any_statistic:
            self.served.setdefault((method.identity, where), set()).add(statistic.label)
        if function.level is not None:
            require(function.level in axes.level, f"it is for the level {function.level:g}")
            return [function.level]
        if "level" not in function.names and len({x for g in self.config.grids.values() for x in g.axes.level}) > 1:
            raise InputError(
                f"The function {method.name} has no `level` argument, so it serves one level, but the study has "
                f"several. Give it that argument, or say which with {where}.level={axes.level[0]:g}."
            )
        if function.own_levels and not np.isclose(function.own_levels, axes.level[0]).any():
            raise InputError(
                f"The function {method.name} has no `level` argument, and its own arguments suggest the level "
                f"{function.own_levels[0]:g}, not the study's {axes.level[0]:g}. Give it that argument; or, if it "
                f"does serve this level, say so with {where}.level={axes.level[0]:g}."
            )
        return axes.level

    def _add_cells(
        self,
        scenario: str | None,
        population: Choice[Population],
        statistic: Choice[Statistic],
        drawn: Source,
        setting: Setting,
        truth: Truth,
        choices: Choices,
        axes: Axes,
    ) -> None:
        prepared, n, terms = setting.statistic, drawn.n, len(setting.statistic.terms)
        where = {"scenario": scenario, "population": population.label, "statistic": statistic.label, "n": n}
        notes = filter(None, [truth.note, *prepared.remarks])
        self.notes += [f"{statistic.label} of {population.label}: {note}." for note in notes]
        bounds = [np.broadcast_to(side, terms).tolist() for side in prepared.bounds(population.component)]
        facts: dict[str, Any] = {
            "terms": list(prepared.terms),
            "truth": truth.values.tolist(),
            "truth_mcse": np.broadcast_to(truth.mcse, terms).tolist(),
            "bounds": [[x if math.isfinite(x) else None for x in side] for side in bounds],
            "traits": {k: v for k, v in prepared.traits(population.component, n).items() if any(v)},
        }
        base = digest(ALGORITHM, drawn.stream, population.identity, fingerprint(setting.example), statistic.identity)
        true_se = prepared.true_se(population.component, n)
        can_enumerate = self.config.settings.exact and not population.component.outgrew_its_truth
        outcomes = enumerate_outcomes(drawn, prepared) if can_enumerate else None
        for scheme, method in self._methods(where, setting, choices):
            try:
                levels = self._levels(method, statistic, choices, axes)
            except Unsuitable as reason:
                self.skips.append({**where, "method": method.label, "reason": str(reason)})
                continue
            enumerated = outcomes and depends_on_count_alone(method.component, prepared, outcomes, levels[0])
            source, chances = outcomes if outcomes and enumerated else (drawn, None)
            if chances:
                source = self.sources.setdefault((population.identity, n, "exact"), source)
            chosen = dict(zip(GROUPS, (population, statistic, scheme, method), strict=True))
            involved: dict[str, Choice[Any]] = {group: choice for group, choice in chosen.items() if choice}
            swept = {f"{g}.{k}": plain(v) for g, choice in involved.items() for k, v in choice.swept.items()}
            own = [f"{group} {choice.label}" for group, choice in involved.items() if choice.component.is_user_code]
            resampler = method.component.resampling(scheme.component) if scheme else None
            for B in axes.B if method.component.uses_B else [None]:
                if B and B * terms > MOST_REPLICATES:
                    raise InputError(f"B={B:,} times {terms:,} terms is over the limit of {MOST_REPLICATES:,}.")
                for level in levels:
                    key = digest(base, scheme and scheme.identity, B, method.identity, level, bool(chances))
                    key = _revised(key, population.component, prepared, resampler, method.component)
                    job = Job(key, prepared, method.component, level, resampler, B, true_se, truth.of_samples)
                    source.jobs.setdefault(key, job)
                    labels = {
                        **where,
                        "scheme": scheme and scheme.label,
                        "B": B,
                        "method": method.label,
                        "level": level,
                    }
                    experiments = len(chances) if chances else axes.experiments
                    more: dict[str, Any] = {
                        "user_code": own,
                        "chances": chances,
                        "is_yardstick": method.component.is_yardstick,
                    }
                    self.series.append(Series(key, labels, swept, **facts, experiments=experiments, **more))
            self.used["n"].add(n)
            self.used["level"].update(levels)
            for group, choice in involved.items():
                self.used[group].add(choice.name)
                if choice.name not in self.descriptions[group]:
                    self.descriptions[group][choice.name] = _description(choice)

    def finish(self) -> None:
        for (_, where), statistics in self.served.items():
            if len(statistics) > 1:
                raise InputError(
                    f"The function in {where} names none of `statistic`, `estimate` and `replicates`, so it serves one "
                    f"statistic, but the study has {', '.join(sorted(statistics))}. "
                    f"Say which with {where}.statistic={min(statistics)}."
                )
        self.truths.check_sharing()
        if not self.series:
            raise InputError(f"The grid is empty: every combination was skipped. {self._reasons(None, None)}")
        check_size(sum(len(series.terms) for series in self.series))
        for key, asked in self.config.asked.items():
            for value in sorted(asked - self.used[key]):
                raise InputError(f"{key}={value} ends up in no cell. {self._reasons(key, value)} Leave it out.")
        if self.config.settings.exact and not any(series.chances for series in self.series):
            raise InputError("exact=true needs `proportion` of one column under a method that does not resample.")

    def _reasons(self, key: str | None, value: Any) -> str:
        about = [skip for skip in self.skips if str(skip.get(key or "")).split("(")[0] == str(value)]
        if key == "scheme" and not about:
            return "No chosen method resamples."
        reasons = list(dict.fromkeys(skip["reason"] for skip in about or self.skips))
        return f"Why: {'; '.join(reasons[:4])}."


def _description(choice: Choice[Any]) -> str:
    call = getattr(choice.component, "call", None)
    text = inspect.getdoc(call) or "Your function." if call else inspect.getdoc(choice.component) or ""
    return " ".join(text.split("\n\n")[0].split())[:300]
