"""Ranking models, against exact leave-one-out densities and against ArviZ."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from problems import decay, decay_problem, kinetic, posterior_of, rows
from scipy import stats

import netuq as nq

TIMES = np.linspace(0.25, 5, 20)
VALUES = decay(TIMES) + np.random.default_rng(1).normal(0, 0.1, len(TIMES))
OLD = Path(__file__).parents[1] / "format_1"


def gain_posterior(x, y):
    """The mean and the standard deviation of the gain g, where y = g x + noise and g ~ normal(1, 1)."""
    precision = 1 + x @ x / 0.1**2
    return (1 + x @ y / 0.1**2) / precision, precision**-0.5


def trained(k, values=VALUES, order=slice(None), draws=1600):
    """The exact posterior of a gain on a decay with the rate k."""
    data = rows(*[("y", t, value) for t, value in zip(TIMES.tolist(), values.tolist(), strict=True)][order])
    model = kinetic().set({"k": k})
    problem = decay_problem(
        model=model, measurements=data, observables={"y": "g * A"}, priors={"g": "normal(1, 1)"}
    )
    return posterior_of(
        problem, np.random.default_rng(2).normal(*gain_posterior(decay(TIMES, k), values), draws)
    )


def exact_elpd(k):
    x, found = decay(TIMES, k), []
    for at in range(len(x)):
        mean, sd = gain_posterior(np.delete(x, at), np.delete(VALUES, at))
        found.append(stats.norm.logpdf(VALUES[at], mean * x[at], np.hypot(0.1, sd * x[at])))
    return np.array(found)


@pytest.fixture(scope="module")
def models():
    return {"slow": trained(0.35, order=slice(None, None, -1)).assessed(), "true": trained(0.5).assessed()}


def test_the_ranking_matches_exact_leave_one_out_densities_in_any_order_of_rows(models):
    found = nq.compare(models)
    ranking, gap = found.ranking, exact_elpd(0.35) - exact_elpd(0.5)
    assert ranking.index.tolist() == ["true", "slow"]
    assert ranking["elpd_loo"].tolist() == pytest.approx([exact_elpd(k).sum() for k in (0.5, 0.35)], abs=0.4)
    assert ranking["difference"].tolist() == pytest.approx([0, gap.sum()], abs=0.4)
    assert ranking["difference_se"].tolist() == pytest.approx([0, 20**0.5 * gap.std()], rel=0.03)
    assert "true predicts the data best. It is ahead of slow" in found.summary()
    assert list(found.figures()) == ["ranking", "marginals", "deviations"]


def test_models_that_predict_alike_are_not_told_apart(models):
    assert "cannot tell it from" in nq.compare({"a": models["true"], "b": trained(0.51, draws=200)}).summary()


def test_an_unconverged_training_gets_no_verdict(models):
    unfinished = models | {"slow": replace(models["slow"], stopped_short=True)}
    assert "not a verdict" in nq.compare(unfinished).summary()


def test_noise_on_a_log_scale_is_scored_as_a_density_of_the_measured_value():
    problem = decay_problem(observables={"A": nq.Observable("A", 0.2, "log")})
    found = nq.compare([posterior_of(problem, [0.5] * 100)]).ranking["elpd_loo"].item()
    levels = decay([1, 2, 3])
    assert found == pytest.approx(stats.lognorm.logpdf(levels, 0.2, scale=levels).sum(), abs=1e-4)


def test_the_command_and_arviz_read_the_same_scores_from_the_files(models, cli, tmp_path):
    for name, posterior in models.items():
        posterior.save(tmp_path / f"{name}.nc")
    ranking = json.loads(cli("compare", tmp_path / "slow.nc", tmp_path / "true.nc", "--json").out)["ranking"]
    assert [row["name"] for row in ranking] == ["true", "slow"]
    import arviz

    theirs = arviz.loo(arviz.from_netcdf(tmp_path / "true.nc"))
    # ArviZ 1, which needs Python 3.12, renamed it.
    score = theirs.elpd_loo if arviz.__version__.startswith("0.") else theirs.elpd
    assert score == pytest.approx(ranking[0]["elpd_loo"], abs=0.01)


def test_a_stored_posterior_is_printed_and_compared_without_a_run(models, tmp_path, monkeypatch):
    models["slow"].save(tmp_path / "slow.nc")
    loaded = nq.load_posterior(tmp_path / "slow.nc")
    monkeypatch.setattr("netuq.engines.ensemble.Ensemble.__init__", None)
    assert repr(loaded) == repr(models["slow"])
    assert "may not fit" in repr(nq.compare({"slow": loaded, "true": models["true"]}))


def test_different_data_are_refused_with_the_cause(models):
    other = {"true": models["true"], "other": trained(0.5, np.append(VALUES[:-1], 7), draws=10)}
    with pytest.raises(
        nq.InputError, match=r"same data.*other lacks 1 of them: y = \S+ at time 5.*--no-rank"
    ):
        nq.compare(other)
    assert nq.compare(other, rank=False).headline() == nq.compare_posteriors(other).headline()


@pytest.mark.parametrize("name", ["measurements", "outcomes"])
def test_posteriors_of_format_1_are_ranked(name):
    old = nq.load_posterior(OLD / f"{name}.nc")
    found = nq.compare({"a": old, "b": old})
    assert found.ranking["difference"].tolist() == [0, 0]
    # Leaving each observation out can only do worse than the best draw does with all of them.
    assert -np.inf < found.ranking["elpd_loo"].iloc[0] < old.log_likelihood.max()


def test_an_observation_that_decides_the_posterior_is_reported():
    problem = decay_problem(
        measurements=rows(("y", 0, 2.0)), observables={"y": "g * A"}, priors={"g": "normal(1, 9)"}
    )
    posterior = posterior_of(problem, stats.norm.ppf((np.arange(800) + 0.5) / 800, 1, 0.05))
    assert "depends so much on 1 of 1 observations" in nq.compare([posterior]).problems()[-1]


def test_the_check_pools_gels_that_each_lack_replicates():
    """Each gel's estimated noise covers the misfit, which only their agreement shows."""
    rng, gels = np.random.default_rng(3), ("a", "b", "c")

    def check(wobble):
        shape = decay(TIMES) + wobble * (-1) ** np.arange(20)
        data = [(gel, t, y + rng.normal(0, 0.05)) for gel in gels for t, y in zip(TIMES, shape, strict=True)]
        problem = decay_problem(
            measurements=rows(*data),
            observables=dict.fromkeys(gels, "A"),
            noise=float(np.hypot(wobble, 0.05)),
        )
        return posterior_of(problem, rng.normal(0.5, 0.005, 100)).check(workers=1)

    assert check(0.15).flagged == ["A in 3 observables"]
    assert check(0).flagged == []


def test_the_check_finds_a_trend_along_a_dose_response():
    doses = np.random.default_rng(4).permutation(np.linspace(0, 2, 30))
    bend = 0.1 * np.sin(np.pi * doses)
    data = [
        ("A", 1, decay(1, inflow=dose) + miss, f"S={dose}") for dose, miss in zip(doses, bend, strict=True)
    ]
    problem = decay_problem(measurements=rows(*data), noise=float(bend.std()))
    found = posterior_of(problem, [0.499, 0.501]).check(workers=1)
    assert found.flagged == ["A"] and found.p_values.loc["A"].idxmin() == "trend"
