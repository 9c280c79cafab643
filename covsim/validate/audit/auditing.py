"""`covsim.audit`: is this function the interval, the standard error or the test that it claims to be?"""

import warnings
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from covsim.api.keywords import (
    Axis,
    Engine,
    GivenTruth,
    Names,
    NullValues,
    Number,
    OneComponent,
    PathLike,
    Populations,
    Whole,
    keywords_as_overrides,
)
from covsim.compiling import workload
from covsim.contracts import Side
from covsim.errors import own_warning_filters
from covsim.results.disk import claim
from covsim.runner.engines import one_blas_thread
from covsim.runner.runner import driver_for
from covsim.runner.spread import AmongWorkers
from covsim.study import privacy
from covsim.study.calls import calls_of
from covsim.study.config import changes_of, refuse, take
from covsim.study.importing import importable
from covsim.study.overrides import Override
from covsim.study.settings import Checked, as_axis
from covsim.usercode.watch import watching
from covsim.validate.audit import accepting, provenance
from covsim.validate.audit.examining import Examination
from covsim.validate.audit.findings import Audit
from covsim.validate.audit.setup import Setup


class _Options(Checked):
    like: object = None
    at_least: bool = False
    paired: bool | None = None
    skip: Annotated[list[str], BeforeValidator(as_axis)] = []
    accept: Annotated[list[str], BeforeValidator(as_axis)] = []
    out: str | None = None


@keywords_as_overrides
def audit(
    function: OneComponent,
    *,
    like: OneComponent | None = None,
    at_least: bool | None = None,
    skip: Names | None = None,
    accept: Names | None = None,
    statistic: OneComponent | None = None,
    paired: bool | None = None,
    population: Populations | None = None,
    scheme: OneComponent | None = None,
    n: Axis | None = None,
    B: Number | None = None,
    level: Axis | None = None,
    side: Side | None = None,
    null_value: NullValues | None = None,
    experiments: Number | None = None,
    seed: Whole | None = None,
    truth: GivenTruth | None = None,
    out: PathLike | None = None,
    workers: Whole | None = None,
    engine: Engine | None = None,
    timeout: float | None = None,
    compile: bool | None = None,
    progress: bool | None = None,
    overrides: Iterable[str] = (),
) -> Audit:
    """Check that a function is the interval, the standard error or the test that it claims to be.

    Parameters
    ----------
    function
        The method under audit, in any form that `run` takes.
    like
        The method whose limits, standard error or p-value it should give. Without one, it is held to its nominal level.
    at_least
        Without `like`: whether only too little coverage is a fault.
    skip
        Checks to leave out, such as "scale".
    accept
        Faults that are known, by the names that a failed audit gives. It passes for as long as they stay as they are.
    statistic
        The default is "mean"; for a function of two samples, "mean_difference".
    paired
        False if the statistic is your own `f(a, b)` of two independent samples.
    population, scheme, n, B, level, experiments
        To replace those of covsim's own battery of skewed, tied, tiny and shifted populations.
    out
        The folder for the findings, as JSON and as a page. Without it, nothing is written.
    side, null_value, seed, truth, workers, engine, timeout, compile, progress, overrides
        As for `run`.

    Returns
    -------
    Audit
        True if it `passed`. Printed, it gives each fault with a sample that shows it, and any cause that fits.

    Examples
    --------
    >>> import covsim
    >>> def with_z(estimate, se):
    ...     return estimate - 1.96 * se, estimate + 1.96 * se
    >>> covsim.audit(with_z, like="t").causes
    ['it is the z interval']
    """
    given = changes_of(overrides)
    options, changes = take(given, _Options)
    refuse(changes, ("method", "scenarios", "precision", "exact", "resume", "estimand", "terms", "measure"), "audit")
    with (
        claim(Path(options.out), "audit") if options.out else nullcontext(),
        np.errstate(all="ignore"),
        own_warning_filters(),
        one_blas_thread(),
        importable(),
        watching(None),
    ):
        warnings.filterwarnings("ignore", "All-NaN|Mean of empty|Degrees of freedom")
        verdict = workload.never_miscompiled(lambda: _audit(function, options, changes, given))
        if options.out:
            verdict.write(Path(options.out))
    return verdict


def _audit(function: OneComponent, options: _Options, changes: list[Override], given: list[Override]) -> Audit:
    skip = accepting.skipped(options.skip)
    setup = Setup(function, options.like, options.paired, changes)
    calls = dict(calls_of(setup.study)) | dict(calls_of(setup.reference_study))
    with driver_for(setup.reference_study) as driver, setup.study.running(), workload.expecting(calls):
        verdict = Examination(setup, AmongWorkers(driver), skip, options.accept).verdict(options.at_least)
    for finding in verdict.findings:
        finding.text = privacy.scrubbed(finding.text, setup.study.secrets)
    return replace(
        verdict,
        command=privacy.scrubbed(provenance.command_of(function, given, setup.settings.seed), setup.study.secrets),
        settings={"seed": setup.settings.seed, "B": setup.grid.axes.B[0]},
        versions=provenance.versions_behind(getattr(setup.written, "call", None)),
    )
