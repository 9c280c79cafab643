"""Mixed models against lme4, and against the laws that they are drawn from."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import FIXTURES, RARE, Z, fit_to, frames, run, sample_of
from scipy import special, stats

import covsim
from covsim import methods, populations, schemes, statistics
from covsim.bootstrap.evidence import LazyEvidence
from covsim.bootstrap.loop import Bootstrap
from covsim.contracts import Tile

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
HERDS = {"formula": "incidence ~ C(period)", "trials": "size", "group": "herd"}
# lme4 1.1-31: the means and sds of bootMer's intercept, second coefficient and sd for cbpp, and their number.
BOOTMER = ([-1.40635, -1.00651, 0.58192], [0.25464, 0.30524, 0.21021], 300)
WITH_TREATMENT = {"logistic_mixed": {"formula": "y ~ x + treated"}}


def cbpp():
    herds = pd.read_csv(FIXTURES / "cbpp.csv")
    cows = herds.loc[herds.index.repeat(herds["size"])]
    return cows.assign(y=1.0 * (cows.groupby(level=0).cumcount() < cows.incidence)).reset_index(drop=True)


def test_cbpp_against_glmer():
    fit = fit_to(statistics.LogisticMixed(formula="y ~ C(period)", group="herd"), cbpp())
    modes = [
        0.58963,
        -0.29909,
        0.40587,
        0.03902,
        -0.19029,
        -0.40047,
        0.88896,
        0.59914,
        -0.23778,
        -0.54111,
        -0.08496,
        -0.065,
        -0.69005,
        0.97035,
        -0.5306,
    ]
    np.testing.assert_allclose(fit.estimate[0], [-1.39834, -0.99192, -1.12822, -1.57975, 0.64207, *modes], atol=2e-3)


def audit_data():
    """Simulated; hospital 1 has one patient, hospital 2 no events and hospital 3 nothing but."""
    return pd.read_csv(FIXTURES / "audit.csv")


def test_a_simulated_audit_against_glmer():
    fit = fit_to(statistics.LogisticMixed(formula="y ~ age + severity", group="hospital"), audit_data())
    np.testing.assert_allclose(fit.estimate[0], np.loadtxt(FIXTURES / "audit_glmer.txt"), atol=2e-3)


def test_posterior_means_against_direct_integration():
    data = audit_data()
    found = fit_to(
        statistics.LogisticMixed(formula="y ~ age + severity", group="hospital", prediction="mean"), data
    ).estimate[0]
    grid = np.linspace(-12, 12, 4001)
    for mean, (_, own) in zip(found[4:], data.groupby("hospital"), strict=True):
        linear = found[0] + own[["age", "severity"]].to_numpy() @ found[1:3] + grid[:, None]
        density = np.exp(special.log_expit((2 * own.y.to_numpy() - 1) * linear).sum(axis=1)) * stats.norm.pdf(
            grid, 0, found[3]
        )
        assert mean == pytest.approx(density @ grid / density.sum(), abs=1e-6)


def test_a_variance_of_zero_gives_plain_logistic_regression_and_a_resample_can_leave_it():
    data = pd.DataFrame(
        {
            "g": np.repeat(np.arange(8.0), 10),
            "x": np.tile(np.arange(10.0), 8),
            "y": np.tile([0.0, 0, 1, 0, 0, 1, 1, 0, 1, 1], 8),
        }
    )
    statistic = statistics.LogisticMixed(group="g")
    fit = fit_to(statistic, data)
    np.testing.assert_allclose(fit.estimate[0], [*smf.logit("y ~ x", data).fit(disp=0).params, *[0] * 9], atol=1e-5)
    resamples = Bootstrap(fit, schemes.Stratified(by="g")).resamples(Tile(slice(0, 1), range(12)))
    refits = fit.evaluate(resamples)[0].T
    assert (refits[:, 2] > 0.2).any()
    np.testing.assert_allclose(refits, [fit_to(statistic, frame).estimate[0] for frame in frames(resamples)], atol=2e-3)


def test_the_grouped_jackknife_gives_about_the_full_ones_acceleration():
    found = []
    for groups in (None, 100):
        fit = fit_to(
            statistics.LogisticMixed(formula="y ~ age + severity", group="hospital", jackknife_groups=groups),
            audit_data(),
        )
        evidence = LazyEvidence(fit, schemes.Stratified(by="hospital"), 9)
        found.append(methods.Bca().acceleration(evidence)[0, :3])
        assert evidence.jackknife.shape[-1] == (groups or len(audit_data()))
    np.testing.assert_allclose(*found, atol=Z * np.sqrt(6) / (6 * 100))  # the error of a skewness of 100 values


def herds(data=FIXTURES / "cbpp.csv", model=HERDS, **keys):
    return covsim.analyse(data, statistic={"logistic_mixed": model}, workers=1, **keys)


@pytest.mark.parametrize(
    ("formula", "glmer"),
    [
        ("incidence ~ C(period)", [-1.398532, -0.992316, -1.128664, -1.580316, 0.642270]),
        ("incidence ~ C(period) + offset(log(size))", [-4.349939, -0.801968, -0.842019, -1.241550, 0.826332]),
    ],
)
def test_trials_and_offsets_against_glmer(formula, glmer):
    table = herds(model=HERDS | {"formula": formula}, B=39).table
    np.testing.assert_allclose(table.estimate[:5], glmer, atol=1e-4)


def test_the_profile_of_the_sd_against_lme4s_confint():
    fit = fit_to(statistics.LogisticMixed(**HERDS), pd.read_csv(FIXTURES / "cbpp.csv"))
    (model,) = fit.models[0].values()
    limits = np.interp(stats.norm.ppf([0.025, 0.975]), model.sd_profile.roots, model.sd_profile.sds)
    np.testing.assert_allclose(limits, [0.346094, 1.099882], atol=2e-3)


def test_with_very_many_trials_the_default_limits_of_the_sd_are_those_of_reml(rng):
    logits, treated = rng.normal(size=12), np.arange(12) % 2
    data = pd.DataFrame({"herd": range(12), "treated": treated, "size": 10**6})
    data["incidence"] = np.rint(10**6 * special.expit(logits))
    table = herds(data, HERDS | {"formula": "incidence ~ treated"}, B=399).table.set_index("term")
    assert set(zip(table.scheme, table.method, strict=True)) == {("parametric", "predictive")}
    assert table.low.notna().all()
    # The groups' log odds are then observed, and their residuals have 10 degrees of freedom.
    variance = smf.ols("logits ~ treated", data.assign(logits=logits)).fit().scale
    ratios = variance / table.loc["sd", ["low", "high"]].to_numpy(float) ** 2
    np.testing.assert_allclose(10 * (ratios - 1 - np.log(ratios)), stats.chi2.ppf(0.95, 1), rtol=0.02)


def test_parametric_replicates_against_bootmer():
    means, sds, count = BOOTMER
    replicates = herds(method="percentile", B=4000).replicates().iloc[:, [0, 1, 4]]
    error = np.sqrt(1 / count + 1 / 4000)
    assert (np.abs(replicates.mean() - means) < Z * error * np.array(sds)).all()
    assert (np.abs(replicates.std() / sds - 1) < Z * error).all()  # as for a kurtosis of 5


def test_a_parametric_replicate_is_a_fit_to_its_resample_and_an_effects_is_its_error(rng):
    data = pd.read_csv(FIXTURES / "cbpp.csv")
    fit = fit_to(statistics.LogisticMixed(**HERDS), data)
    resamples = Bootstrap(fit, schemes.Parametric()).resamples(Tile(slice(0, 1), range(6)))
    events = resamples.replaced["(response)"][0]
    assert (events <= data["size"].to_numpy()).all()
    plain = np.array([fit_to(fit.statistic, data.assign(incidence=y)).estimate[0] for y in events])
    expected = fit.estimate + plain - resamples.truths[0].T
    np.testing.assert_allclose(fit.evaluate(resamples)[0].T, expected, atol=2e-3)
    np.testing.assert_allclose(expected[:, :5], plain[:, :5])


@pytest.mark.parametrize("scheme", [schemes.Cluster(by="herd"), schemes.Stratified(by="herd")])
def test_a_resample_of_rows_or_groups_keeps_trials_and_offsets_and_a_group_drawn_twice_is_two(scheme):
    model = statistics.LogisticMixed(**HERDS | {"formula": "incidence ~ period + offset(log(size) / 2)"})
    fit = fit_to(model, pd.read_csv(FIXTURES / "cbpp.csv"))
    resamples = Bootstrap(fit, scheme).resamples(Tile(slice(0, 1), range(8)))
    plain = np.array([fit_to(model, frame).estimate[0, :3] for frame in frames(resamples)])
    np.testing.assert_allclose(fit.evaluate(resamples)[0, :3].T, plain, atol=2e-3)


def test_terms_that_a_scheme_does_not_cover_have_no_limits_unless_a_method_is_named():
    by_cluster = herds(scheme="cluster", B=199).table
    assert by_cluster.low.notna().tolist() == [True] * 4 + [False] * 16
    assert by_cluster.failure[4:].str.contains("scheme=parametric").all()
    assert herds(scheme="cluster", method="bca").table.low.notna().tolist() == [True] * 5 + [False] * 15
    within = herds(strata="herd", B=199).table
    assert (within.scheme == "stratified").all()
    assert within.low.notna().tolist() == [False] + [True] * 3 + [False] * 16
    assert herds(strata="herd", method="percentile", B=199).table.low.notna().all()


def test_a_level_without_events_leaves_no_fit():
    data = pd.read_csv(FIXTURES / "cbpp.csv")
    with pytest.raises(covsim.RunError, match="separate a response"):
        herds(data.assign(incidence=data.incidence * (data.period < 4)), B=39)


def test_calibration_refuses_random_effects():
    with pytest.raises(covsim.InputError, match="random effects"):
        herds(calibrate=True)


@pytest.mark.ci
@pytest.mark.parametrize("sd", [0.5, 1.5])
def test_the_default_intervals_cover_at_50_groups_of_5(sd):
    result = run(
        population={"mixed_model": {"sd": sd}},
        statistic=WITH_TREATMENT,
        scheme="parametric",
        method="predictive",
        n=250,
        B=39,
        experiments=150,
    )
    rows = result.experiments
    covered = ((rows.low <= rows.truth) & (rows.truth <= rows.high)).groupby(rows.term, sort=False).mean()
    np.testing.assert_allclose(covered, result.summary.coverage)
    assert rows.truth[rows.term == "effect[7]"].std() == pytest.approx(sd, rel=Z / np.sqrt(300))
    least = stats.binom.ppf(RARE, 150, 0.93) / 150
    assert min(covered[:4].min(), covered[4:].mean()) >= least


@pytest.mark.usefixtures("no_report")
def test_each_experiments_own_truth_is_stored_and_replayed(tmp_path):
    keys = {"population": {"mixed_model": {"groups": 6}}, "statistic": WITH_TREATMENT, "n": 120, "experiments": 4}
    result = run(**keys, scheme="parametric", method="predictive", B=39, out=tmp_path / "out")
    stored = covsim.load(tmp_path / "out").experiments.query("experiment == 3")
    replay = result.replay(3)
    np.testing.assert_array_equal(stored.truth[4:], replay.sample.groupby("group").effect.first())
    np.testing.assert_array_equal(stored.truth, replay.truth)
    with pytest.raises(covsim.InputError, match="a new one in every experiment"):
        covsim.export(**keys, out=tmp_path / "samples")


def test_the_groups_are_never_guessed_between_two_columns(rng):
    data = sample_of(populations.MixedModel(groups=12), 240, rng)
    keys = {"statistic": WITH_TREATMENT, "B": 39, "workers": 1}
    with pytest.raises(covsim.InputError, match="could be 'group' or 'treated'"):
        covsim.interval(data, group="group", strata="treated", **keys)
    within_arms = covsim.interval(data, cluster="group", strata="treated", **keys)
    np.testing.assert_array_equal(within_arms.estimate, covsim.interval(data, group="group", **keys).estimate)


def test_a_resample_of_groups_that_lacks_an_arm_is_undefined(rng):
    data = sample_of(populations.MixedModel(groups=4), 400, rng)
    fit = fit_to(statistics.LogisticMixed(formula="y ~ x + treated", group="group"), data)
    resamples = Bootstrap(fit, schemes.Cluster(by="group")).resamples(Tile(slice(0, 1), range(60)))
    has_both = [frame.treated.nunique() == 2 for frame in frames(resamples)]
    assert np.isfinite(fit.evaluate(resamples)[0, 2]).tolist() == has_both != [True] * 60
