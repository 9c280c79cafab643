"""A user's own subclass of `Method`, and outcomes that covsim has never heard of."""

import numpy as np
import pytest
from helpers import assert_same_summary, assert_share, run
from scipy import stats

import covsim
from covsim import methods
from covsim.contracts import Limits, Method, Outcomes


class Chebyshev(Method):
    def limits(self, evidence, levels):
        margin = evidence.se / (1 - levels) ** 0.5
        return Limits(evidence.estimate - margin, evidence.estimate + margin)


def test_its_limits_cover_as_students_law_says():
    summary = run(method=Chebyshev(), n=3, level=[0.75, 0.9], experiments=4000).summary
    for level, coverage in zip(summary.level, summary.coverage, strict=True):
        assert_share(coverage, 2 * stats.t.cdf((1 - level) ** -0.5, 2) - 1, 4000)


class Midrange(Method):
    """The sample's range, with an estimate of its own and a further number."""

    def limits(self, evidence, levels):
        x = evidence.samples.columns["x"]
        low, high = x.min(axis=1, keepdims=True), x.max(axis=1, keepdims=True)
        return Limits(low, high, estimate=(low + high) / 2, positives=(x > 0).sum(axis=1, keepdims=True))


class TTest(Method):
    """No interval at all."""

    def outcomes(self, evidence, levels):
        return Outcomes(p=2 * stats.t.sf(np.abs(evidence.estimate / evidence.se), evidence.samples.n - 1))


@pytest.mark.ci
def test_new_outcomes_pass_through_workers_the_folder_and_the_report(here, eager_workers):
    run(method=["t", Midrange(), TTest()], n=6, workers=2, out="out")
    result = covsim.load("out")
    rows, summary = result.experiments.groupby("method"), result.summary.set_index("method")
    samples = np.array([run(n=6).replay(experiment).sample for experiment in (0, 99)])
    own, tested = (rows.get_group(name).iloc[[0, 99]] for name in ("midrange", "t_test"))
    np.testing.assert_allclose(own.positives, (samples > 0).sum(axis=1))
    np.testing.assert_allclose(own.estimate, (samples.min(axis=1) + samples.max(axis=1)) / 2)
    np.testing.assert_allclose(tested.p, stats.ttest_1samp(samples, 0, axis=1).pvalue)
    assert rows.get_group("t")[["p", "positives"]].isna().all(axis=None)
    assert summary.bias["midrange"] == pytest.approx(rows.get_group("midrange").estimate.mean())
    assert summary.loc["t_test", ["coverage", "width"]].isna().all()
    assert summary.failed["t_test"] == 0
    assert "t_test" in (here / "out/report.html").read_text()


class Clashing(Method):
    def limits(self, evidence, levels):
        return Limits(evidence.estimate, evidence.estimate, truth=evidence.estimate)


def test_an_outcome_may_not_take_a_name_that_covsim_needs():
    with pytest.raises(covsim.RunError, match="outcome called 'truth'"):
        run(method=Clashing())


class Vandal(Method):
    uses_replicates = True

    def limits(self, evidence, levels):
        for array in (
            evidence.estimate,
            evidence.replicates,
            evidence.jackknife,
            evidence.samples.columns["x"],
            levels,
        ):
            array *= 0.5
        return Limits(evidence.estimate, evidence.estimate)


def test_what_it_writes_to_the_evidence_reaches_no_other_method():
    others = ["t", "percentile", "bca", lambda sample: (sample.min(), sample.max())]
    assert_same_summary(run(method=[Vandal(), *others]).summary[1:], run(method=others).summary)


class Namesakes(methods.Percentile):
    def limits(self, evidence, levels):
        limits = super().limits(evidence, levels)
        return Limits(limits.low, limits.high, bias=evidence.bootstrap_bias, n=evidence.defined)


def test_an_outcome_with_the_name_of_a_measure_or_a_label_is_refused():
    with pytest.raises(covsim.InputError, match=r"has an outcome called .* Rename it"):
        run(statistic="sd", method={"own": Namesakes()})


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda evidence: (evidence.estimate, evidence.estimate), "must return `Limits"),
        (lambda evidence: Outcomes(low=evidence.estimate), "both limits or neither"),
        (
            lambda evidence: Limits(evidence.estimate[:, 0], evidence.estimate),
            "'low' .* must be numbers that broadcast",
        ),
        (lambda evidence: evidence.replicates, "uses_replicates = True"),
        (lambda evidence: evidence.se, "median has no analytic standard error"),
    ],
)
def test_slips_are_named(returned, message):
    class Slip(Method):
        def limits(self, evidence, levels):
            return returned(evidence)

    with pytest.raises(covsim.RunError, match=message):
        run(method=Slip(), statistic="median")


class PositiveOnly(Method):
    def outcomes(self, evidence, levels):
        return Outcomes(root=np.sqrt(evidence.estimate))


def test_a_method_without_limits_fails_where_it_gives_nothing_and_is_refused_where_limits_are_judged():
    result = run(method=["t", PositiveOnly()])
    assert result.summary.failed[1] == (result.experiments.estimate[:100] < 0).sum()
    assert "root" in str(result.replay(method="positive_only"))
    with pytest.raises(covsim.InputError, match="this method gives none"):
        covsim.audit(PositiveOnly(), like="t", experiments=100)
    with pytest.raises(covsim.InputError, match="this method gives none"):
        covsim.testing.assert_coverage(PositiveOnly(), population="normal", statistic="mean", n=5)
