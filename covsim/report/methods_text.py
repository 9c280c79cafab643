"""A study in a paragraph, in the order of ADEMP (Morris, White and Crowther 2019)."""

from collections.abc import Iterable, Mapping

import numpy as np

from covsim.report import tables
from covsim.report.verdicts import is_exact
from covsim.report.view import View
from covsim.results.measures import Place
from covsim.study.entries import ConfigData, is_sweep
from covsim.study.labels import shown
from covsim.wording import listed, number, shortened

MOST_VALUES = 10
MOST_COMPONENTS = 15
NOT_PARAMETERS = ("_target_", "call", "inner_se", "truth", "data", "yardstick")
SIDES = {"two": "two-sided intervals", "lower": "lower limits", "upper": "upper limits"}


def _values(values: Iterable[object], name: str = "") -> str:
    """All of a few, or else the ends of many."""
    texts = list(dict.fromkeys(filter(None, (shown(name, value) for value in values))))
    return _ends(texts) if len(texts) > MOST_VALUES else listed(texts)


def _ends(texts: list[str]) -> str:
    return f"{len(texts):,} values from {texts[0]} to {texts[-1]}"


def _parameter(value: object) -> str:
    if isinstance(value, Mapping) and is_sweep(value):
        return _values(map(_parameter, value["sweep"]))
    if isinstance(value, Mapping):
        kind = str(value.get("_target_", "")).rpartition(".")[2].lower()
        return kind + (f"({inner})" if (inner := _parameters(value)) else "")
    if isinstance(value, list):
        items = list(map(_parameter, value))
        return _ends(items) if len(items) > MOST_VALUES else f"[{', '.join(items)}]"
    # A paragraph gets passed on; where its author keeps their files is not its business.
    return str(value).lower() if isinstance(value, bool) else shown("", value).rpartition("/")[2][:80]


def _parameters(entry: Mapping[str, object]) -> str:
    given = {name: value for name, value in entry.items() if name not in NOT_PARAMETERS and value not in (None, {}, [])}
    return "; ".join(f"{name} = {_parameter(value)}" for name, value in given.items())


def _scenarios(config: ConfigData) -> list[ConfigData]:
    return list(config.get("scenarios", {None: config}).values())


def _components(view: View, group: str) -> list[str]:
    """Each with its parameters; and with its own words, if it is the user's or a population."""
    manifest = view.stored.manifest
    found: dict[str, None] = {}
    for scenario in _scenarios(manifest.config):
        for name, entry in scenario.get(group, {}).items():
            if name == "value" or name not in manifest.descriptions.get(group, {}):
                continue
            words = manifest.descriptions[group][name].replace("`", "").rstrip(".")
            is_own = "call" in entry or not str(entry.get("_target_")).startswith("covsim.")
            words = "" if words == "Your function" or not (is_own or group == "population") else words
            if words[1:2].islower() and words.partition(" ")[0] in ("The", "A", "An"):
                words = words[0].lower() + words[1:]
            defaults = manifest.defaults.get(group, {}).get(name, {})
            if entry.get("se") == "auto" and group == "method":  # it draws inner resamples only where it must
                entry = {key: value for key, value in entry.items() if key not in ("se", "inner")} | {
                    "inner resamples, where there is no analytic se": entry.get("inner")
                }
            about = "; ".join(filter(None, [words, _parameters({**defaults, **entry})]))
            found[f"{name} ({about})" if about else name] = None
    texts = list(found) or [_values(view.all_cells[group].dropna())]
    return (
        texts if len(texts) <= MOST_COMPONENTS else [*texts[:MOST_COMPONENTS], f"{len(texts) - MOST_COMPONENTS} more"]
    )


def _aims(view: View) -> str:
    parts = {
        "how near each method's estimate comes to the truth": view.compares_estimates,
        "how often each method's interval holds the truth, and how wide it is": len(view.cells),
        "how often each method rejects": view.done.rejection.notna().any(),
    }
    aims = "; and ".join(words for words, applies in parts.items() if applies)
    if not aims:
        own = [one.name.replace("_", " ") for one in tables.measures_in(view, view.done, "own")]
        aims = f"each method's {listed(own) or 'outcomes'}"
    usual = f"To measure {aims}."
    return f"Aims: {str(view.stored.config.get('aims') or usual).strip().rstrip('.')}."


def _data(view: View) -> str:
    if "scored" in view.stored.config:
        return "Data: The experiments were run elsewhere."
    cells = view.all_cells
    how = (
        " Not every n went with every population."
        if cells.groupby("population").n.nunique().min() < cells.n.nunique()
        else ""
    )
    sizes = _values(sorted(cells.n.dropna().unique().tolist()))
    samples = f"Samples of n = {sizes}" if sizes else "Samples"
    return f"Data: {samples} were drawn from {listed(_components(view, 'population'))}.{how}"


def _estimands(view: View) -> str:
    cells = view.all_cells
    names = [text for text in _components(view, "statistic") if text not in ("", "value")]
    truths = cells.truth.dropna().unique()
    if any(cell.has_drawn_truth for cell in view.stored.manifest.cells):
        truth = "the true value that came with each sample"
    else:
        truth = f"the true value {number(truths[0], 6)}" if len(truths) == 1 else "each population's true value"
    text = f"The target was {truth}" + (f" of {listed(names)}" if names else "") if len(truths) else "None was needed"
    if estimand := view.stored.config.get("estimand"):
        text = f"The target was {truth} of {estimand}"
    if len(truths) and cells.term.nunique() > cells.statistic.nunique():
        text += f", for each of the terms {listed(shortened(list(cells.term.unique()), MOST_VALUES))}"
    if "truth_simulated" in cells:
        text += ", found by simulation where it was not known exactly"
    if nulls := _values(cells.null_value.dropna()):
        text += f"; the null value was {nulls.replace('truth', 'the truth')}"
    return f"Estimands: {text}."


def _methods(view: View) -> str:
    cells = view.all_cells
    text = f"Methods: Each sample was analysed by {listed(_components(view, 'method'))}"
    if view.stored.config.get("estimand"):
        text += f", applied to {listed(_components(view, 'statistic'))}"
    levels = sorted(cells.level.unique().tolist())
    text += f", at the level{'s' if len(levels) > 1 else ''} {_values(levels, 'level')}"
    if set(cells.side) != {"two"}:
        text += f", with {listed([SIDES[side] for side in cells.side.unique()])}"
    if B := _values(sorted(cells.B.dropna().unique().tolist())):
        schemes = listed(_components(view, "scheme")) if cells.scheme.notna().any() else ""
        text += f". Resampling used B = {B}" + (f" and the scheme {schemes}" if schemes else "")
    return f"{text}."


def _performance(view: View) -> str:
    cells = view.done
    places: list[Place] = ["main", "estimates", "own"] if view.compares_estimates else ["main", "own"]
    names = [one.name.replace("_", " ") for place in places for one in tables.measures_in(view, cells, place)]
    names = [name for name in names if name not in ("too low", "too high")]
    parts = [f"Performance measures: We report {listed(names) or 'each outcome'}"]
    drawn = cells[~is_exact(cells)]
    if len(drawn):
        counts = " to ".join(f"{count:,}" for count in sorted({drawn.experiments.min(), drawn.experiments.max()}))
        parts[0] += f", from {counts} independent experiments in each setting, with the same samples for all methods"
        for name in ("coverage", "rejection"):
            if drawn[name].notna().any():
                error = 100 * np.nanmax(drawn[f"{name}_mcse"])
                parts.append(f"The Monte Carlo error of {name} was at most {error:.2f} percentage points")
    if len(drawn) < len(cells):
        parts.append(f"{'Some' if len(drawn) else 'All'} figures are exact, by enumeration of the samples")
    if cells.failed.any():
        share = number(100 * (cells.failed / cells.experiments).max(), 2)
        counted_as = {
            "coverage": "count as misses",
            "rejection": "reject nothing",
            "bias": "are left out of the other measures",
        }
        how = listed([words for name, words in counted_as.items() if cells[name].notna().any()])
        parts.append(f"A method failed in up to {share}% of the experiments" + (f", which {how}" if how else ""))
    return ". ".join(parts) + "."


def _software(view: View) -> str:
    each = []
    for versions in view.stored.versions:
        rest = (f"{word} {versions[word.lower()]}" for word in ("Python", "NumPy", "SciPy") if word.lower() in versions)
        each.append(f"covsim {versions['covsim']} ({', '.join(rest)})")
    seed = view.stored.config.get("seed")
    return f"We used {listed(list(dict.fromkeys(each)))}{'' if seed is None else f', with the seed {seed}'}."


def methods_paragraph(view: View) -> str:
    """With the study's own parameters."""
    return " ".join(part(view) for part in (_aims, _data, _estimands, _methods, _performance, _software))
