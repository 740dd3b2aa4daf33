import math
import pickle

import numpy as np
import pytest
from problems import decay, decay_problem, kinetic, rows
from scipy import integrate, stats
from support import hill

import netuq as nq
from netuq.training.likelihood.batched import Likelihood
from netuq.training.problem.priors import Estimated, Prior

ENGINES = ("roadrunner", "compiled")


def total(problem, values=None, engine="auto"):
    return nq.likelihood(problem, values, engine=engine).log_likelihood


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "uniform(0.5, 4)",
        "loguniform(0.5, 4)",
        "normal(2, 1) in [0.5, 4]",
        "lognormal(1, 3) in [0.5, 4]",
        "laplace(1, 2) in [0.5, 4]",
        "loglaplace(0, 0.5) in [0.5, 4]",
    ],
)
def test_the_prior_keeps_its_quantiles_on_either_sampling_scale(text, log):
    distribution = nq.Distribution.parse(text)
    prior = Prior([Estimated("k", distribution, log, 1.0)])
    low, third, high = prior.scaled([[0.5], [distribution.quantile(1 / 3)], [4]])[:, 0]

    def mass(a, b):
        return integrate.quad(lambda x: np.exp(prior.log_density([x])), a, b)[0]

    assert (mass(low, third), mass(third, high)) == pytest.approx((1 / 3, 2 / 3), rel=1e-6)
    assert prior.log_density([[low - 0.01], [high + 0.01], [math.nan]]).tolist() == [-math.inf] * 3


@pytest.mark.parametrize(
    ("transformation", "distribution", "density"),
    [
        ("lin", "normal", lambda m, y: stats.norm.logpdf(m, y, 0.2)),
        ("lin", "laplace", lambda m, y: stats.laplace.logpdf(m, y, 0.2)),
        ("log", "normal", lambda m, y: stats.lognorm.logpdf(m, 0.2, scale=y)),
        ("log10", "normal", lambda m, y: stats.lognorm.logpdf(m, 0.2 * math.log(10), scale=y)),
        ("log", "laplace", lambda m, y: stats.loglaplace.logpdf(m, 1 / 0.2, scale=y)),
    ],
)
def test_the_likelihood_is_the_density_of_the_measurements(transformation, distribution, density):
    times, values = np.array([2, 1, 1]), np.array([0.9, 1.1, 1.4])
    problem = decay_problem(
        measurements=rows(*(("y", t, v) for t, v in zip(times, values, strict=True))),
        observables={"y": nq.Observable("A", 0.2, transformation, distribution)},
    )
    assert total(problem) == pytest.approx(density(values, decay(times)).sum(), abs=1e-7)


def test_formulas_take_time_own_parameters_and_the_sd_of_a_row():
    problem = decay_problem(
        measurements=rows(("y", 2, 1.0)) + rows(("y", 3, 0.5), sd=0.7),
        observables={"y": nq.Observable("gain * softlog(A) + offset * time * k", "sigma * B")},
        priors={"k": "lognormal(0, 1)", "sigma": "loguniform(0.01, 1)", "gain": "normal(3, 1)"},
        parameters={"offset": 0.25, "sigma": 0.4},
    )
    times = np.array([2, 3])
    expected = 3 * np.log10(0.001 + decay(times)) + 0.25 * times * 0.5
    assert total(problem) == pytest.approx(stats.norm.logpdf([1, 0.5], expected, [0.4 / math.e, 0.7]).sum())


@pytest.mark.parametrize("engine", ENGINES)
def test_conditions_signals_steady_states_and_preequilibration(engine):
    data = rows(
        ("A", math.inf, 0, "fed"), ("A", 1, 0, "fast", "fed"), ("A", 3, 0, "S=pulse(0, 1)"), ("A", 1, 0)
    )
    problem = decay_problem(measurements=data, conditions={"fed": {"S": 3}, "fast": "k=2"})
    expected = [6, decay(1, 2, 6), decay(2, start=decay(1, inflow=1)), decay(1)]
    assert nq.likelihood(problem, engine=engine).table["predicted"].tolist() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_condition_may_have_its_own_estimated_parameter(engine):
    problem = decay_problem(
        measurements=rows(
            ("A", 1, 0, "a"), ("A", 1, 0, "b"), ("A", 1, 0, "c"), ("A", 1, 0), ("A", 1, 0, "a", "b")
        ),
        conditions={"a": {"k": "ka"}, "b": {"k": "kb", "A": "start", "S": 1}, "c": {"k": 4}},
        priors=dict.fromkeys(["ka", "kb", "start"], "lognormal(0, 1)"),
    )
    found = nq.likelihood(problem, "ka=1; kb=2; start=5", engine=engine).table["predicted"]
    expected = [decay(1, 1), decay(1, 2, 5, 1), decay(1, 4), decay(1), decay(1, 1, 0.5)]
    assert found.tolist() == pytest.approx(expected, 1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_logic_network_is_a_problem_too(engine):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    data = rows(("B", math.inf, 0.3, "w(A)=0.6"))
    problem = nq.Problem(network, data, priors={"w": "uniform(0, 1)"}, noise=0.1)
    assert problem.names == ("w(r2)",)
    assert total(problem, "w=0.5", engine) == pytest.approx(
        stats.norm.logpdf(0.3, 0.5 * hill(0.6), 0.1), 1e-6
    )


def test_failed_solves_are_counted_and_an_undefined_prediction_is_not_one():
    problem = nq.Problem(
        kinetic("species A = 1; A' = k * A^2; k = 0"),
        rows(("y", 2, 0.0)),
        observables={"y": "ln(A - 0.5)"},
        priors={"k": "normal(0, 1)"},
        noise=1,
    )
    found = pickle.loads(pickle.dumps(Likelihood(problem)))([[0.0], [1.0], [-9.0]])
    assert found.failed.tolist() == [False, True, False]
    assert found.log_likelihood.tolist() == pytest.approx(
        [stats.norm.logpdf(math.log(0.5)), -math.inf, -math.inf]
    )
    assert "measurement 1" in nq.likelihood(problem, "k=-9").problems()[0]
    with pytest.raises(nq.SimulationError):
        nq.likelihood(problem, "k=1")


def test_without_data_the_likelihood_is_one():
    assert total(decay_problem(measurements=rows())) == 0


def test_a_problem_keeps_its_own_copies_and_an_edit_makes_a_new_one():
    priors = {"k": "lognormal(0, 1) * nominal"}
    problem = decay_problem(priors=priors)
    priors["h"] = "uniform(0, 1)"
    more = problem.with_measurements(rows(("y", 1, 1.0)), observables={"y": "B"})
    assert (len(problem.data), len(more.data), more.names) == (3, 4, ("k",))
    assert problem.set("k=3").estimated[0].prior == problem.estimated[0].prior
    assert total(pickle.loads(pickle.dumps(problem))) == total(problem)


def test_an_observable_may_differ_in_letter_case_only():
    assert decay_problem(measurements=rows(("a", 1, 1.0))).data.observables == ("A",)


def test_simulated_measurements_have_the_stated_noise():
    observables = {"A": nq.Observable("A", 0.2, "log10")}
    problem = decay_problem(measurements=rows(*[("A", 1, 1.0)] * 500), observables=observables)
    values = np.log10(nq.simulate_measurements(problem, "k=2", seed=1).to_frame()["value"])
    assert stats.kstest((values - np.log10(decay(1, 2))) / 0.2, "norm").pvalue > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"measurements": rows(("AA", 1, 1.0), place="row 7")},
            "row 7: Unknown observable 'AA'. Did you mean A",
        ),
        ({"measurements": rows(("A", 1, 1.0, "typo"), place="row 7")}, "row 7: Unknown condition 'typo'"),
        (
            {
                "measurements": rows(("A", 1, -1.0), place="row 7"),
                "observables": {"A": nq.Observable("A", transformation="log")},
            },
            "row 7: The value -1 of A has no log",
        ),
        ({"observables": {"A": "gain * A"}}, "'gain'.*needs a prior or a value"),
        ({"observables": {"A": "A +"}}, "Observable 'A': Cannot read"),
        ({"noise": None}, "has no noise"),
        ({"noise": 0}, "above 0"),
        ({"noise": "s", "priors": {"s": "normal(1, 1)"}}, "The noise s must be above 0"),
        ({"priors": {"kk": "uniform(0, 1)"}}, "prior of kk.*Did you mean k"),
        ({"priors": {"k": "normal(0, 1)"}, "log_scale": ["k"]}, "k is sampled on a log scale"),
        ({"priors": {"default_compartment": "uniform(-1, 1)"}}, "default_compartment.*outside"),
        ({"parameters": {"k": 1}}, "belongs to the model"),
        ({"measurements": rows(("A", 1, 1.0, "k=2"))}, "Every condition sets k"),
        (
            {
                "measurements": rows(("A", 1, 1.0, "c", "k=1")),
                "conditions": {"c": {"A": "start"}},
                "priors": {"start": "uniform(0, 1)"},
            },
            "After a pre-equilibration",
        ),
    ],
)
def test_bad_problems_name_the_row_or_parameter(options, message):
    with pytest.raises(nq.InputError, match=message):
        decay_problem(**options)


def test_a_prior_must_stay_in_a_logic_parameters_range():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    with pytest.raises(nq.InputError, match=r"w\(r2\).*from 0 to 1"):
        nq.Problem(network, rows(), priors={"w": "uniform(0.5, 1.5)"})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"priors": {"kk": "uniform(0, 1)"}, "noise": "0.1 * gain"}, "^The prior of kk: Unknown"),
        ({"noise": -1}, "^Measurement 1 and 2 more: The noise must be above 0, not -1.$"),
        ({"priors": ["k"]}, "Give priors by name"),
        ({"noise": {"A": 0.1}}, r"Observable\(formula, noise\)"),
    ],
)
def test_a_fault_is_named_once_and_where_it_lies(changes, message):
    with pytest.raises(nq.InputError, match=message):
        decay_problem(**changes)
