"""The likelihood of outcomes against its definition, and the sampler against enumeration."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from support import random_network

import netuq as nq
from netuq.model.experiments import OUTCOMES
from netuq.training.likelihood.batched import Likelihood
from netuq.training.mcmc import sweeps as sweeping
from netuq.training.outcomes.reports import Reports
from netuq.validation.conventions import Conventions, Scoring

RULES = ["=> A", "=> B", "A & B => C", "A => D", "B => D", "C & D => E", "!C => F", "D => F"]
GATES = ["C", "D", "E", "F"]
QUICK = {"seed": 1, "workers": 1}
GIVEN = {"alpha": 0.05, "beta": 0.4}


def small(*more):
    return nq.LogicNetwork.from_rules([*RULES, *more]).set("w(A)=0.7; w(B)=0.6")


def screen(targets="ABCD", readouts="CDEF", outcomes=("decrease", "no change", "decrease")):
    pairs = [pair for pair in product(targets, readouts) if pair[0] != pair[1]]
    return nq.Experiments(
        nq.Experiment(f"e{at}", "all", "", f"ymax({target})=0", readout, outcomes[at % len(outcomes)])
        for at, (target, readout) in enumerate(pairs)
    )


def outcome_probabilities(control, treatment, conventions, unit=1.0, **likelihood):
    outcomes = nq.Outcomes(screen(), rule=conventions.rule, threshold=conventions.threshold, **likelihood)
    reports = Reports(outcomes, small())
    reports.unit = unit
    return reports.probabilities(control, treatment, reports.nominal, rows=0)


def by_definition(control, treatment, rule="absolute", t=0.05, alpha=0.05, beta=0.4, width=0.25):
    change = treatment - control
    with np.errstate(divide="ignore"):
        r = abs(change) / (t if rule == "absolute" else t * np.maximum(control, 1e-3))
        if rule == "fold":
            r = np.minimum(abs(np.log(treatment / control)) / np.log(t), abs(change) / 1e-6)
        found = (1 - alpha - beta) / (1 + r ** (-1 / width))
    return np.array([alpha / 2 + found * (change < 0), 1 - alpha - found, alpha / 2 + found * (change > 0)])


def likelihood_by_validation(network, experiments, **scoring):
    """Of a network whose reactions have really been rewired, which no sampler does."""
    found = nq.validate(network, experiments, **scoring)
    chances = by_definition(
        found.control, found.treatment, found.assay.conventions.rule, found.assay.conventions.threshold
    )
    return np.choose(found.assay.observed, chances).prod()


@pytest.mark.parametrize(("rule", "t"), [("absolute", 0.05), ("relative", 0.1), ("fold", 2.0)])
@pytest.mark.parametrize("width", [0.25, 0.6])
def test_probabilities_follow_the_definition(rule, t, width):
    control, treatment = 10 ** np.random.default_rng(0).uniform(-7, 0, (2, 1001))
    conventions = Conventions.of(Scoring(rule=rule, threshold=t))
    found = outcome_probabilities(control, treatment, conventions, alpha=0.1, beta=0.2, width=width)
    assert found == pytest.approx(by_definition(control, treatment, rule, t, 0.1, 0.2, width), abs=1e-12)


@pytest.mark.parametrize(("rule", "t"), [("absolute", 1e-9), ("relative", 0.1), ("fold", 2.0)])
@pytest.mark.parametrize("unit", [1.0, 1e-7])
def test_probabilities_turn_where_validation_does_at_any_sign_and_unit(rule, t, unit):
    generator = np.random.default_rng(0)
    levels = unit * 10 ** generator.uniform(-12, 0, (2, 1001)) * generator.choice([-1, 1, 1], (2, 1001))
    conventions = Conventions.of(Scoring(rule=rule, threshold=t))
    found = outcome_probabilities(*levels, conventions, alpha=0.1, beta=0.2, unit=unit)
    calls, halfway = conventions.calls(levels, np.array([[0], [1]]), unit=unit)[0], 0.05 + 0.7 / 2
    assert set(calls) == {0, 1, 2}
    assert (1 + (found[2] > halfway) - (found[0] > halfway) == calls).all()


def test_the_error_rates_are_the_limits_and_nan_stays_nan():
    found = outcome_probabilities(0.0, [0.0, 1e3, np.nan], Conventions.of(Scoring())).T
    assert found[:2] == pytest.approx(np.array([[0.025, 0.95, 0.025], [0.025, 0.4, 0.575]]))
    assert np.isnan(found[2]).all()


def test_a_rows_own_rates_come_first():
    row = nq.Experiment("e", "g", "", "ymax(A)=0", "B", "increase")
    problem = nq.Problem(small(), outcomes=nq.Experiments([row, replace(row, alpha=0.2)]))
    assert nq.likelihood(problem).log_likelihood == pytest.approx(np.log(0.025 * 0.1))


@pytest.mark.parametrize(
    ("more", "scoring", "way"),
    [
        ((), {}, "exact"),
        ((), {"rule": "fold", "threshold": 1.5}, "exact"),
        (("E => D",), {"rule": "relative", "threshold": 0.2}, "judged"),
        ((), {"until": 5.0}, "misled"),
        ((), {"until": 3.0}, "engine"),
    ],
)
def test_the_sampler_matches_the_exact_gate_posterior(more, scoring, way, monkeypatch):
    network, experiments, prior = small(*more), screen(), 0.3
    states = np.array(list(product([0, 1], repeat=len(GATES))))
    exact = np.array(
        [
            likelihood_by_validation(network.switch(*np.compress(state, GATES)), experiments, **scoring)
            * np.where(state, prior, 1 - prior).prod()
            for state in states
        ]
    )
    # At time 5 the tape's steady states give a posterior that is 0.15 away, so the engine must correct it.
    monkeypatch.setattr(sweeping, "_CLOSE", {"misled": np.inf, "engine": 0}.get(way, 0.5))
    sampler = nq.Componentwise(temperatures=1 if way == "engine" else 3)
    lengths = {"chains": 48, "steps": 170, "warmup": 20, **GIVEN}
    posterior = nq.train(network, experiments, gates=prior, sampler=sampler, **lengths, **scoring, **QUICK)
    target = sweeping.SweptTarget(posterior.problem, "auto")
    assert (target.sliced is not None, target.exact) == (way != "engine", way == "exact")
    found = (posterior.values[:, None] == states).all(axis=2).mean(axis=0)
    assert np.abs(found - exact / exact.sum()).sum() / 2 < 0.03
    assert posterior.gates["probability"][GATES].tolist() == pytest.approx(
        exact @ states / exact.sum(), abs=0.03
    )
    if way == "exact":
        assert posterior.best_model() == network.switch(*np.compress(states[exact.argmax()], GATES))


@pytest.mark.parametrize("prior", ["uniform(0.05, 1)", "lognormal(-1, 1) in [0, 1]"])
@pytest.mark.parametrize("measured", [False, True])
def test_a_weight_and_a_gate_together_match_quadrature(prior, measured):
    network, experiments = small(), screen()
    grid = nq.Distribution.parse(prior).quantile((np.arange(40) + 0.5) / 40)
    networks = [network.set({"w(B)": w, "switch(C)": switch}) for switch in (0, 1) for w in grid]
    exact = np.array([likelihood_by_validation(one, experiments) for one in networks]).reshape(2, -1)
    # At the steady state B is its weight.
    data = nq.Measurements([nq.Measurement("B", np.inf, 0.8)] * measured)
    exact *= np.exp(-0.5 * ((grid - 0.8) / 0.1) ** 2) ** measured
    exact /= exact.sum()
    priors = {"w(B)": prior, "switch(C)": "bernoulli(0.5)"}
    problem = nq.Problem(network, data, outcomes=nq.Outcomes(experiments, **GIVEN), priors=priors, noise=0.1)
    posterior = nq.train(problem, sampler=nq.Componentwise(2), chains=32, steps=300, **QUICK)
    assert posterior.values.mean(axis=0) == pytest.approx(
        [exact.sum(axis=0) @ grid, exact[1].sum()], abs=0.02
    )


@pytest.mark.parametrize("seed", range(6))
def test_slices_give_the_engines_likelihood_after_many_moves(seed):
    dialect = "mean-normalised" if seed % 3 == 2 else "netflux"
    network = random_network(seed, loops=False, nested=dialect == "netflux", dialect=dialect)
    treatments = ["ymax(S0)=0", "clamp(S2)=1; w(r1)=0.1", "ymax(S3)=0.5; n(r4)=2", "EC50(r5)=0.3"]
    rows = [
        nq.Experiment("e", "g", "ymax(S1)=0.7" * (at % 2), treatment, readout, OUTCOMES[at % 3])
        for at, (treatment, readout) in enumerate(product(treatments, network.species_ids[1:]))
    ]
    vary = {
        "w": "uniform(0.3, 1)",
        "n": "loguniform(1, 3)",
        "EC50": "normal(0.5, 0.1)",
        "ymax": "uniform(0.5, 1)",
    }
    posterior = nq.train(network, nq.Experiments(rows), vary=vary, gates=0.4, chains=3, steps=15, **QUICK)
    again = Likelihood(posterior.problem, "compiled").at_values(posterior.values).log_likelihood
    assert np.ptp(again) > 0.1
    assert posterior.log_likelihood.ravel() == pytest.approx(again, abs=1e-9)


def simulated(network, experiments, generator):
    found = nq.validate(network, experiments)
    chances = by_definition(found.control, found.treatment).T
    pairs = zip(experiments, chances, strict=True)
    return nq.Experiments(replace(row, observed=generator.choice(OUTCOMES, p=p)) for row, p in pairs)


def telling():
    """Rows in which an OR still responds, where an AND has lost one of its inputs already."""
    pairs = [("A", "B", "C"), ("A", "B", "D"), ("C", "D", "E"), ("A", "B", "F")]
    return screen().rows + tuple(
        nq.Experiment("t", "all", f"ymax({a})=0", f"ymax({a})=0; ymax({b})=0", readout, "decrease")
        for a, b, readout in pairs * 3
    )


def test_training_finds_the_switches_that_the_data_can_reveal():
    network = small("A & B => Unread")
    truth, replicates = network.switch("C", "D", "Unread"), nq.Experiments(telling() * 10)
    experiments = simulated(truth, replicates, np.random.default_rng(0))
    posterior = nq.train(network, experiments, vary={"w": "uniform(0.8, 1)"}, gates=0.2, steps=300, **QUICK)
    found = posterior.gates["probability"]
    assert (found[["C", "D"]] > 0.95).all() and (found[["E", "F"]] < 0.05).all()
    assert found["Unread"] == pytest.approx(0.2, abs=0.05)


def test_gate_probabilities_are_calibrated_over_repeated_trials():
    network, generator, found, switched = small(), np.random.default_rng(0), [], []
    for trial in range(40):
        state = generator.random(len(GATES)) < 0.3
        experiments = simulated(
            network.switch(*np.compress(state, GATES)), nq.Experiments(telling()), generator
        )
        options = {
            "sampler": nq.Componentwise(1),
            "chains": 16,
            "steps": 30,
            "seed": trial,
            "workers": 1,
            **GIVEN,
        }
        found += nq.train(network, experiments, gates=0.3, **options).values.mean(axis=0).tolist()
        switched += state.tolist()
    found, switched = np.array(found), np.array(switched)
    for low, high in [(0, 0.5), (0.5, 1.1)]:
        p, true = (part[(found >= low) & (found < high)] for part in (found, switched))
        assert len(p) > 10 and abs(true.sum() - p.sum()) < 3 * np.sqrt((p * (1 - p)).sum())
    assert ((found - switched) ** 2).mean() < 0.5 * ((0.3 - switched) ** 2).mean()
