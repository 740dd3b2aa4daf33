"""The learnt likelihood of outcomes: against its definition, importance sampling and simulated reports."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit

import netuq as nq
from netuq.model.experiments import OUTCOMES
from netuq.training.outcomes.folds import splits
from netuq.training.outcomes.forecasts import FORECASTS
from netuq.training.outcomes.reports import Reports

NETWORK = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C", "A => D", "B => D", "C & D => E"]).set(
    "w(A)=0.7; w(B)=0.6"
)
QUICK = {"seed": 1, "workers": 1, "sampler": nq.Componentwise(2)}


def rows(observed, group="all", treatment="ymax({})=0"):
    pairs = [pair for pair in product("ABCD", "ABCDE") if pair[0] != pair[1]]
    return [
        nq.Experiment(f"{group}{at}", group, "", treatment.format(target), readout, OUTCOMES[outcome])
        for at, (outcome, (target, readout)) in enumerate(zip(observed, pairs * 50, strict=False))
    ]


def by_definition(change, logits, factor, width, along=0):
    in_change, in_no_change, base_change, base_along = expit(logits)
    with np.errstate(divide="ignore"):
        real = 1 / (1 + (np.abs(change) / (0.05 * factor)) ** (-1 / width))
    base = [base_change * base_along, 1 - base_change, base_change * (1 - base_along)][:: -1 if along else 1]
    trusted = [real * in_change * (change < 0), (1 - real) * in_no_change, real * in_change * (change > 0)]
    return np.array([own + (1 - sum(trusted)) * rate for own, rate in zip(trusted, base, strict=True)])


def test_each_kind_follows_the_definition_and_given_rates_stay_fixed():
    own = replace(rows([0])[0], alpha=0.2)
    table = [*rows([0] * 12), *rows([2] * 10, "up", "clamp({})=1"), own]
    reports, generator = Reports(nq.Outcomes(nq.Experiments(table)), NETWORK), np.random.default_rng(0)
    assert list(map(str, reports.kinds)) == ["all (inhibition)", "up (stimulation)"]
    values, change = np.append(generator.normal(size=8), [2.0, 0.7]), generator.normal(0, 0.2, (23, 5))
    found = reports.probabilities(0.0, change, values)
    assert found[:, :12] == pytest.approx(by_definition(change[:12], values[:4], 2, 0.7))
    assert found[:, 12:22] == pytest.approx(by_definition(change[12:22], values[:4] + values[4:8], 2, 0.7, 2))
    assert reports.probabilities(0.0, 0.0, values, rows=22) == pytest.approx([0.1, 0.8, 0.1])
    assert reports.log_probabilities(0.0, change, values)[12] == pytest.approx(np.log(found[2, 12]))


@pytest.mark.parametrize(("given", "count"), [({}, 6), ({"width": 0.3}, 4), ({"beta": 0.3}, 0)])
def test_only_what_is_not_given_is_learnt(given, count):
    assert (
        len(nq.Problem(NETWORK, outcomes=nq.Outcomes(nq.Experiments(rows([0, 1])), **given)).names) == count
    )


def test_the_sampler_matches_importance_sampling_of_gates_and_rates_together():
    observed = np.array([1, 0, 1, 0, 1, 0, 0, 0, 1, 1, 1, 0, 1, 2, 1, 1])
    experiments = nq.Experiments(rows(observed))
    posterior = nq.train(NETWORK, experiments, gates=0.3, chains=16, steps=250, **QUICK)
    prior = posterior.problem.prior
    points = prior.quantile(np.random.default_rng(0).random((60_000, len(prior.log))))
    values, weights = prior.natural(points), np.empty(len(points))
    for state in product([0, 1], repeat=3):
        change = nq.validate(NETWORK.switch(*np.compress(state, list("CDE"))), experiments).table["change"]
        own = values[(chosen := (values[:, :3] == state).all(axis=1))].T
        chances = by_definition(change.to_numpy()[:, None], own[3:7], own[7], own[8])
        weights[chosen] = chances[observed, np.arange(len(observed))].prod(axis=0)
    error = posterior.samples.mean(axis=(0, 1)) - np.average(points, axis=0, weights=weights)
    assert (np.abs(error) < 0.1 * points.std(axis=0)).all()


def test_a_network_that_knows_nothing_forecasts_the_base_rates():
    observed = np.random.default_rng(0).choice(3, 320, p=[0.75, 0.05, 0.2])
    posterior = nq.train(NETWORK, nq.Experiments(rows(observed)), gates=0.1, folds=2, steps=100, **QUICK)
    forecasts, scores = posterior.held_out.table[FORECASTS], posterior.scores["log_score"]
    assert forecasts.sum(axis=1).to_numpy() == pytest.approx(1)
    assert forecasts.mean().to_numpy() == pytest.approx(np.bincount(observed) / 320, abs=0.04)
    assert scores["held out"] > scores["commonest"] - 0.04
    assert posterior.reliability["count"].sum() == 3 * 320
    ranked = nq.suggest(posterior, samples=100).candidates
    assert ranked["gain"].max() < 0.02 and ranked["p_decrease"].between(0.65, 0.85).all()


def test_the_rates_and_the_threshold_of_simulated_reports_are_found():
    generator, logits = np.random.default_rng(0), np.array([2.0, 0.5, 1.0, -1.0])
    change = generator.choice([-1, 1], 800) * 10 ** generator.uniform(-4, 0, 800)
    observed = [generator.choice(3, p=p) for p in by_definition(change, logits, 0.2, 0.3).T]
    reports = Reports(nq.Outcomes(nq.Experiments(rows(observed))), NETWORK)
    found = reports.fitted(np.zeros(800), change)
    assert expit(found[:4]) == pytest.approx(expit(logits), abs=0.08)
    assert found[4:] == pytest.approx([0.2, 0.3], rel=0.4)


def test_what_was_learnt_is_saved_and_format_1_keeps_its_given_rates(tmp_path):
    posterior = nq.train(NETWORK, nq.Experiments(rows([0, 1] * 8)), gates=0.1, steps=30, **QUICK)
    posterior.save(tmp_path / "posterior.nc")
    again = nq.load_posterior(tmp_path / "posterior.nc")
    assert again.reports.equals(posterior.reports) and again.summary() == posterior.summary()
    old = nq.load_posterior(Path(__file__).parents[1] / "format_1" / "outcomes.nc")
    assert old.problem.outcomes.alpha == 0.05 and old.problem.names == old.draws.names
    best = dict(zip(old.problem.names, old.values[old.best], strict=True))
    assert nq.likelihood(old.problem, best).log_likelihood == pytest.approx(old.log_likelihood.flat[old.best])
    assert old.tables() and old.plot()


def test_validation_shows_guessing_and_the_balanced_accuracy():
    found = nq.validate(nq.load("mechano"), nq.load_experiments("mechano"))
    recalls = np.diag(found.confusion) / found.confusion.sum(axis=1)
    assert found.headline()["balanced_accuracy"] == pytest.approx(recalls.mean())
    assert found.guessing_accuracy == found.confusion.sum(axis=1).max() / 172
    assert found.by_group.at["inhibition", "guessing_accuracy"] == 106 / 120
    assert "82/120 (guessing: 106)" in found.summary()


def test_rows_that_dose_one_species_share_a_fold():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"]).set("w(A)=0.5")
    treatments = ("A=bolus(0.2)", "A=bolus(amount); amount=0.4", "B=bolus(0.2)")
    rows = (nq.Experiment(f"e{at}", "all", "", text, "C", "increase") for at, text in enumerate(treatments))
    assay = nq.validate(network, nq.Experiments(tuple(rows)), until=1).assay
    held_out = sorted(split.held_out.tolist() for split in splits(assay, 2, (), seed=1))
    assert held_out == [[False, False, True], [True, True, False]]
