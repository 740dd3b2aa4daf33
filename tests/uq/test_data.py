from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import netuq as nq
from netuq.training.outcomes.reports import Reports


@pytest.fixture(scope="module")
def validation(mechano):
    return nq.validate(*mechano)


@pytest.mark.parametrize(
    ("alpha", "beta", "mean", "sd"),
    [(0.05, 0, 0.66417, 0.01887), (0, 0.4, 0.68273, 0.01287), (0.05, 0.4, 0.66356, 0.02284)],
)
def test_the_reference_values_exactly_and_by_resampling(validation, alpha, beta, mean, sd):
    study = nq.uq.data(validation, alpha=alpha, beta=beta, group="inhibition", samples=20_000, seed=1)
    table = study.distribution
    assert (study.mean, study.sd) == pytest.approx((mean, sd), abs=5e-6)
    assert table["share"].to_numpy() == pytest.approx(table["probability"], abs=0.012)
    reference = stats.poisson_binom(study.by_experiment["p_correct"].to_numpy())
    assert table["probability"].to_numpy() == pytest.approx(reference.pmf(table["correct"]), abs=1e-12)


def test_one_seed_gives_the_same_resamplings_on_any_number_of_workers(validation):
    one, two = (nq.uq.data(validation, seed=1, workers=n) for n in (1, 2))
    assert one.frequencies.tolist() == two.frequencies.tolist()
    assert one.samples == 10_000


def test_rates_by_id_and_group_override_the_table_which_overrides_a_number(fan):
    network, experiments = fan
    rows = [
        replace(experiments[0], id=f"e{at}", group=group, alpha=own)
        for at, (group, own) in enumerate([("a", 0.1), ("a", 0.1), ("b", 0.1), ("b", None)])
    ]
    validation = nq.validate(network, nq.Experiments(tuple(rows)))

    def overturned(alpha):
        return nq.uq.data(validation, alpha=alpha).by_experiment["p_overturned"].tolist()

    def by_bayes(alpha, given):
        real = (1 - given) / (2 - given - 0.4)
        return (1 - real) * alpha / ((1 - real) * alpha + real * 0.6)

    assert overturned(0.2) == pytest.approx([by_bayes(0.1, 0.2)] * 3 + [0.2])
    assert overturned({"e0": 0.4, "a": 0.3}) == pytest.approx([0.4, 0.3, by_bayes(0.1, 0.05), 0.05])


@pytest.mark.parametrize("prevalence", [None, 0.2, 0.9])
def test_the_rates_of_a_table_mean_what_they_mean_to_training(fan, experiments_of, prevalence):
    network, alpha, beta = fan[0], 0.01, 0.15
    reports = experiments_of(*(("w(A)=0", "", "B", word, alpha, beta) for word in ("increase", "no change")))
    # Training's probabilities of a reported no change, after no change and after a large one.
    likelihood = Reports(nq.Outcomes(reports, alpha=alpha, beta=beta), network)
    quiet, missed = likelihood.probabilities([[0], [0]], [[0], [1e6]], np.empty(0))[1, :, 0]
    real = prevalence or 0.95 / 1.55
    false_change = (1 - real) * (1 - quiet) / ((1 - real) * (1 - quiet) + real * (1 - missed))
    missed_change = real * missed / (real * missed + (1 - real) * quiet)
    study = nq.uq.data(nq.validate(network, reports), prevalence=prevalence, samples=10)
    assert study.by_experiment["p_overturned"].tolist() == pytest.approx([false_change, missed_change])
    both = nq.uq.combined(network, reports, prevalence=prevalence, and_to_or=0, samples=20_000, seed=1)
    assert both.mean == pytest.approx(study.mean, abs=0.01)


def test_without_a_reported_change_an_overturned_report_goes_either_way(fan, experiments_of):
    validation = nq.validate(fan[0], experiments_of(("w(A)=0", "", "B", "no change")))
    assert nq.uq.data(validation, beta=0.4).mean == pytest.approx(0.2)


def test_an_undetermined_experiment_is_never_right(ring):
    study = nq.uq.data(nq.validate(ring[0].set("n=8"), ring[1]), alpha=0.5)
    assert (study.mean, study.frequencies[1]) == (0, 0)
    assert "undetermined" in study.problems()[0]


def test_the_shares_of_the_variance_are_those_of_independent_trials(experiments_of):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "A & Z => C", "A => D"])
    experiments = experiments_of(*(("w(A)=0", "", readout, "increase") for readout in "BCD"))
    options = {"vary": {"w(r2)": "uniform(0, 0.1)"}, "and_to_or": 0.2, "alpha": {"all": 0, "e3": 0.1}}
    one, two = (
        nq.uq.combined(network, experiments, samples=20_000, seed=0, workers=n, **options) for n in (1, 2)
    )
    variances = np.array([0.5 * 0.5, 0.2 * 0.8, 0.1 * 0.9])
    assert one.shares.equals(two.shares)
    assert one.shares.index.tolist() == ["parameters", "gates", "data"]
    for column in ("first", "total"):
        assert one.shares[column].to_numpy() == pytest.approx(variances / variances.sum(), abs=0.025)
    assert one.by_experiment["p_correct"].to_numpy() == pytest.approx([0.5, 0.2, 0.9], abs=0.015)
    assert one.sd == pytest.approx(np.sqrt(variances.sum()) / 3, rel=0.03)


def test_a_combined_study_takes_the_threshold_and_a_posterior(fan):
    options = {"and_to_or": 0, "alpha": 0.2, "samples": 4000, "seed": 1}
    for vary in (
        {"threshold": "uniform(0.5, 1.5)"},
        nq.Draws(("w(r2)", "w(r3)"), np.array([[0.0, 0.0], [1.0, 1.0]])),
    ):
        study = nq.uq.combined(*fan, vary=vary, **options)
        assert study.by_experiment["p_increase"].to_numpy() == pytest.approx(0.5, abs=0.03)
        assert study.nominal_correct == 2
        # Given a prediction of increase, accuracy is 0.8 on average, and else 0.2.
        assert study.shares["first"]["parameters"] == pytest.approx(0.09 / (0.09 + 0.08), abs=0.05)


def test_constant_accuracy_has_no_shares(fan):
    study = nq.uq.combined(*fan, vary={"w": "uniform(0.5, 1)"}, and_to_or=0, alpha=0, samples=20)
    assert study.shares.isna().all(axis=None)
    assert "constant" in study.summary()
