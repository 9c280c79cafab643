"""What the results say of estimators and of tests; and with that of intervals, the whole of a report's findings."""

import pandas as pd
from scipy import special

from covsim.report.advice import NOTABLE_FAILURE
from covsim.report.findings import Findings
from covsim.report.verdicts import CONSERVATIVE, HOLDS, UNCLEAR
from covsim.report.view import View
from covsim.wording import with_error

MOST_METHODS = 30
NOTABLE_BIAS = 0.1  # of the empirical se; a bias of that size moves 95% coverage by 0.1 points
NOTABLE_SE_ERROR = 0.05  # likewise, by about 1 point


def findings_of(view: View) -> list[str]:
    """Of each kind that the study has."""
    lines = _about_estimators(view.having("bias")) if view.compares_estimates else []
    if not view.cells.empty:
        lines += Findings(view).sentences()
    if view.done.has_p.any() or (view.done.null_is == "false").any():
        lines += _about_tests(view.having("rejection"))
    return lines


def _where(view: View, some: pd.DataFrame, every: pd.DataFrame) -> str:
    if len(every) == 1 or len(some) == 1:
        setting = view.setting[some.index[0]]
        return f" for {setting}" if setting else ""
    return (
        f" in all {len(every):,} settings"
        if len(some) == len(every)
        else f" in {len(some):,} of {len(every):,} settings"
    )


def _at_worst(view: View, some: pd.DataFrame, sizes: pd.Series, measure: str, scale: float = 1) -> str:
    at = sizes[some.index].idxmax()
    value = with_error(some.at[at, measure], some.at[at, f"{measure}_mcse"], scale) + ("%" if scale == 100 else "")
    return f"at worst {value}, for {view.setting[at]}" if len(some) > 1 else value


def _by_procedure(view: View) -> list[tuple[str, pd.DataFrame]]:
    return list(view.cells.groupby(view.procedure, sort=False))[:MOST_METHODS]


def _about_estimators(view: View) -> list[str]:
    cells = view.cells
    z = special.ndtri(1 - 0.025 / max(len(cells), 1))  # Bonferroni, as for verdicts
    bias, se_error = (cells.bias / cells.empirical_se).abs(), cells.model_se_error.abs()
    is_biased = (cells.bias.abs() > z * cells.bias_mcse) & ~(bias <= NOTABLE_BIAS)
    is_se_off = (se_error > z * cells.model_se_error_mcse) & (se_error > NOTABLE_SE_ERROR)
    is_frail = cells.failed > NOTABLE_FAILURE * cells.experiments
    lines = []
    for name, own in _by_procedure(view):
        line = f"{name} shows no bias beyond Monte Carlo error and a tenth of its se."
        if len(some := own[is_biased[own.index]]):
            line = f"{name} is biased{_where(view, some, own)}: {_at_worst(view, some, cells.bias.abs(), 'bias')}."
        if len(some := own[is_se_off[own.index]]):
            line += (
                f" Its se is off{_where(view, some, own)}: {_at_worst(view, some, se_error, 'model_se_error', 100)}."
            )
        if len(some := own[is_frail[own.index]]):
            worst = 100 * (some.failed / some.experiments).max()
            share = f"in up to {worst:.0f}% of the experiments"
            line += f" It fails{_where(view, some, own)}, {share}, which these figures leave out."
        lines.append(line)
    return lines


def _about_tests(view: View) -> list[str]:
    return [f"As a test, {name} {_about_one_test(view, own)}." for name, own in _by_procedure(view)]


def _about_one_test(view: View, cells: pd.DataFrame) -> str:
    at_null, parts = cells[cells.null_is.isin(["true", "inside"]) & (cells.test_verdict != "")], []
    verdict = at_null.test_verdict
    if len(some := at_null[verdict == HOLDS]):
        parts.append(f"holds its size{_where(view, some, at_null)}")
    if len(some := at_null[verdict == CONSERVATIVE]):
        least = _at_worst(view, some, -at_null.rejection, "rejection", 100)
        parts.append(f"is conservative{_where(view, some, at_null)}, rejecting {least}")
    if len(some := at_null[verdict.str.startswith("misses")]):
        most = _at_worst(view, some, at_null.rejection + at_null.level, "rejection", 100)
        how = ", in part by failing" if (some.test_verdict == "misses: fails").any() else ""
        parts.append(f"misses its size{_where(view, some, at_null)}{how}, rejecting {most}")
    if len(some := at_null[verdict == UNCLEAR]):
        parts.append(f"is too close to call{_where(view, some, at_null)}")
    others = cells.drop(at_null.index)
    for null_is, words in (("false", "has a power of"), ("inside", "well inside its null rejects"), ("", "rejects")):
        if len(some := others[others.null_is == null_is]):
            ends = dict.fromkeys(f"{100 * share:.1f}%" for share in (some.rejection.min(), some.rejection.max()))
            parts.append(f"{words} {' to '.join(ends)}")
    return "; ".join(parts)
