import json

import numpy as np
import pandas as pd
import pytest
from problems import decay_problem, kinetic, rows
from scipy import stats
from support import CORPUS, SHARED

import netuq as nq
from netuq.sampling.metropolis import Walkers, accept, adapt, propose
from netuq.training.likelihood import compiled
from netuq.training.likelihood.compiled import CompiledTarget
from netuq.training.likelihood.targets import EngineTarget
from netuq.training.mcmc.convergence import diagnose
from netuq.training.mcmc.samplers import _in_empty_modes

SAMPLERS = ["adaptive", nq.Metropolis(step=0.3), nq.ParallelTempering(temperatures=4), "mixture"]
# A = a + b t, seen with noise 0.5 under standard normal priors: the posterior is normal.
TIMES, SEEN = np.array([1.0, 2, 3]), np.array([1.2, 1.7, 2.9])
DESIGN = np.column_stack([np.ones(3), TIMES])
COVARIANCE = np.linalg.inv(np.eye(2) + DESIGN.T @ DESIGN / 0.25)
MEAN = COVARIANCE @ DESIGN.T @ SEEN / 0.25


def line(text="species A; A' = b; A = a; a = 0; b = 0"):
    data = rows(*(("A", t, value) for t, value in zip(TIMES, SEEN, strict=True)))
    return nq.Problem(kinetic(text), data, priors=dict.fromkeys("ab", "normal(0, 1)"), noise=0.5)


def is_the_lines_posterior(draws, ess):
    white = np.linalg.solve(np.linalg.cholesky(COVARIANCE), (draws.reshape(-1, 2) - MEAN).T)
    error = 4 / np.sqrt(ess.min())
    return np.abs(white.mean(axis=1)).max() < error and np.abs(np.cov(white) - np.eye(2)).max() < 1.5 * error


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_sampler_recovers_a_normal_posterior(sampler):
    posterior = nq.train(line(), sampler=sampler, seed=1, ess=4000)
    assert posterior.ess.min() >= 4000 and posterior.rhat.max() < 1.01 and not posterior.cautions
    assert is_the_lines_posterior(posterior.samples, posterior.ess)


def test_that_check_rejects_a_chain_that_is_a_little_too_hot():
    hot = nq.train(line().replace(noise=0.6), seed=1, ess=4000)
    assert hot.converged and not is_the_lines_posterior(hot.samples, hot.ess)


@pytest.mark.parametrize("sampler", ["adaptive", nq.Metropolis(step=0.7), *SAMPLERS[2:]])
def test_without_data_each_sampler_recovers_the_prior(sampler):
    priors = {"k": "lognormal(0, 1) in [0, 2]", "h": "uniform(1, 3)", "S": "laplace(1, 0.5) in [-inf, inf]"}
    problem = decay_problem(measurements=rows(), priors=priors, log_scale=["k", "h"])
    posterior = nq.train(problem, sampler=sampler, seed=2, ess=3000)
    lognormal = stats.lognorm(1)
    known = {
        "k": lambda x: lognormal.cdf(x) / lognormal.cdf(2),
        "h": stats.uniform(1, 2).cdf,
        "S": stats.laplace(1, 0.5).cdf,
    }
    for name, values in zip(problem.names, posterior.values.T, strict=True):
        assert stats.kstest(values, known[name]).statistic < 2 / np.sqrt(posterior.ess.min()), name


def test_tempering_weighs_two_modes_between_which_adaptive_metropolis_says_it_is_stuck():
    data = rows(("square", 0, 4.0))
    problem = decay_problem(
        measurements=data,
        observables={"square": "S^2"},
        priors={"S": "normal(0.5, 2) in [-inf, inf]"},
        noise=0.02,
    )
    tempered = nq.train(problem, sampler="tempering", start={"S": 2}, seed=3, ess=3000)
    heights = stats.norm(0.5, 2).pdf([2, -2])
    assert (tempered.values > 0).mean() == pytest.approx(heights[0] / heights.sum(), abs=0.03)
    assert not tempered.cautions
    stuck = nq.train(problem, sampler="adaptive", seed=3, budget=1_000_000)
    assert not stuck.converged and stuck.evaluations < 500_000
    assert all(words in stuck.problems()[0] for words in ("did not converge", "stopped early", "tempering"))


def test_warm_up_frees_a_trapped_chain():
    # The nominal value, where one chain starts, is a narrow mode that holds practically nothing.
    trap = {"y": "(S - 30) / 2 * (1 - 0.3 * exp(-(S / 0.1)^2))"}
    priors = {"S": "uniform(-1, 100)"}
    problem = decay_problem(measurements=rows(("y", 0, 0.0)), observables=trap, priors=priors, noise=0.5)
    posterior = nq.train(problem, sampler="adaptive", steps=3000, seed=1, workers=1)
    assert np.abs(posterior.values - 30).max() < 6 and posterior.values.std() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("width", "kept"), [(1.0, False), (1e5, True)])
def test_a_lower_mode_keeps_its_chain_if_its_width_makes_up_for_its_height(width, kept):
    draws = np.random.default_rng(1).normal(size=(2, 40, 4)) * np.array([1e-9, width * 1e-9])[:, None, None]
    draws[..., -1] = [[0], [-15]]
    walkers = Walkers.start(draws[:, 0, :-1], 0, 0, 1e-9)
    assert _in_empty_modes(draws, walkers).tolist() == [False, not kept]


def test_a_narrow_mode_at_the_models_own_values_is_not_missed():
    # Outside 0.5 +- 0.003 the likelihood is flat, and all of that holds e^-40 of the posterior.
    problem = decay_problem(
        measurements=rows(("y", 0, 1.0)),
        observables={"y": "exp(-((k - 0.5) / 0.001)^2)"},
        priors={"k": "uniform(0, 1e6)"},
        noise=0.09,
    )
    posterior = nq.train(problem, seed=1, workers=1)
    assert np.abs(posterior.values - 0.5).max() < 0.003 and not posterior.cautions


@pytest.mark.parametrize("diagonal", [False, True])
def test_adaptation_learns_the_covariance_and_the_rate(diagonal):
    covariance = np.array([[1, 0.009], [0.009, 1e-4]])
    density, generator = stats.multivariate_normal(cov=covariance).logpdf, np.random.default_rng(1)
    proposal, moves = generator.normal(size=(32, 2)) * [3, 0.03], 0
    walkers = Walkers.start(proposal, 0, density(proposal), [0.1, 0.01], diagonal=diagonal)
    for step in range(4000):
        propose(walkers, generator.standard_normal((32, 2)), proposal)
        moves += accept(walkers, proposal, np.zeros(32), density(proposal), generator.random(32))
        adapt(walkers, step, True)
    learnt = np.mean(walkers.factor.transpose(0, 2, 1) @ walkers.factor, axis=0)
    np.testing.assert_allclose(np.diag(learnt), np.diag(covariance), rtol=0.15)
    assert diagonal or learnt[0, 1] == pytest.approx(0.009, rel=0.15)
    assert moves / (32 * 4000) == pytest.approx(0.234, abs=0.02)


def test_the_compiled_posterior_is_that_of_roadrunner():
    problem = nq.load_problem("cascade-relaxed-all")
    points = problem.prior.quantile(np.random.default_rng(1).random((11, len(problem.names))))
    points[3, 0] = 20
    ours, reference = (
        CompiledTarget(problem.plan, problem.prior, 1e-8)(points),
        EngineTarget(problem, "roadrunner")(points),
    )
    np.testing.assert_allclose(ours, reference, rtol=1e-6)


def test_a_seed_gives_the_same_chains_on_any_workers_and_in_the_python_loop():
    options = {"chains": 2, "steps": 150, "seed": 5}
    alone, shared = (nq.train(line(), workers=workers, **options) for workers in (1, 2))
    np.testing.assert_array_equal(alone.samples, shared.samples)
    assert (alone.samples != nq.train(line(), **options | {"seed": 6}).samples).any()
    in_python = nq.train(line(), engine="roadrunner", workers=1, **options)
    np.testing.assert_allclose(in_python.samples, alone.samples, atol=1e-5)


def test_a_model_with_a_delayed_event_trains_on_roadrunner_in_processes():
    problem = line("species A; A' = b; A = a; a = 0; b = 0; at 1 after time > 10: A = 0")
    alone, shared = (nq.train(problem, chains=2, steps=60, seed=1, workers=workers) for workers in (1, 2))
    assert alone.provenance.engine == "roadrunner"
    np.testing.assert_array_equal(alone.samples, shared.samples)
    with pytest.raises(nq.InputError, match="events"):
        nq.train(problem, engine="compiled")


def test_a_logic_network_trains():
    network = nq.LogicNetwork((nq.Species("A"),), (nq.Reaction("r1", (), "A", w=0.5),))
    problem = nq.Problem(network, rows(("A", np.inf, 0.3)), priors={"w(A)": "uniform(0, 1)"}, noise=0.05)
    posterior = nq.train(problem, steps=1200, seed=1, workers=1)
    assert (posterior.values.mean(), posterior.values.std()) == pytest.approx((0.3, 0.05), abs=0.006)


def test_steps_warmup_and_thinning_are_as_asked():
    posterior = nq.train(line(), sampler="metropolis", chains=3, steps=1000, warmup=200, thin=10, seed=1)
    assert posterior.samples.shape == (3, 80, 2) and posterior.evaluations == 3000
    assert "did not converge" in posterior.problems()[0]
    assert not nq.train(line(), thin=1, budget=10**10, seed=1).cautions
    assert np.isfinite(nq.train(line(), chains=1, steps=301, seed=1).rhat).all()


def test_chains_that_never_move_have_not_converged():
    ess, rhat = diagnose(np.ones((4, 1000, 1)))
    assert ess < 10 and not rhat < 1.01


def test_failed_solves_are_counted_and_left_out():
    # A = 1 / (1 - k t) has no value at t = 1 for k above 1.
    model = kinetic("species A = 1; A' = k * A^2; k = 0")
    problem = nq.Problem(model, rows(("A", 1, 2.0)), priors={"k": "uniform(0, 2)"}, noise=5)
    posterior = nq.train(problem, chains=4, steps=300, seed=1)
    assert posterior.values.max() < 1 and 0 < posterior.failed < posterior.evaluations
    assert f"{posterior.failed} of" in posterior.problems()[-1]


def long_oscillation():
    model = kinetic("species A = 1; A' = B; B' = -k * A; B = 0; k = 1")
    return nq.Problem(model, rows(("A", 300, 0.0)), priors={"k": "uniform(0.999, 1.001)"}, noise=0.001)


def test_the_tolerance_tightens_to_what_the_data_need_or_the_referee_objects(monkeypatch):
    options = {"chains": 4, "steps": 200, "seed": 1, "tolerance": 1e-3}
    posterior = nq.train(long_oscillation(), **options)
    exact = stats.norm(0, 0.001).logpdf(np.cos(300 * np.sqrt(posterior.values[:, 0])))
    np.testing.assert_allclose(posterior.log_likelihood.ravel(), exact, atol=0.005)
    monkeypatch.setattr(compiled, "_ERROR_ALLOWED", np.inf)
    with pytest.raises(nq.SimulationError, match="libRoadRunner disagree"):
        nq.train(long_oscillation(), **options)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"sampler": "adaptiv"}, "Did you mean adaptive"),
        ({}, {"chains": 0}, "chains must be a whole number"),
        ({}, {"chains": 10**9}, "limit"),
        ({}, {"steps": 100, "warmup": 100}, "fewer than 8 draws"),
        ({}, {"steps": 10**9, "thin": 1}, "thin more"),
        ({}, {"tolerance": 0}, "tolerance must lie"),
        ({}, {"sampler": nq.Metropolis(step=-1)}, "step of k"),
        ({}, {"start": {"kk": 1}}, "Did you mean k"),
        ({}, {"start": {"k": "fast"}}, "value of k must be a number"),
        ({"priors": {"k": "uniform(1, 2)"}}, {"start": "nominal"}, "k=0.5 lies outside its prior"),
        ({"priors": {}}, {}, "no parameter to estimate"),
        ({"observables": {"A": "ln(-A)"}}, {}, "no likelihood: A at time 1"),
        ({"model": kinetic("species A = 9; A' = (1 + k) * A^2; k = 1")}, {}, "cannot be simulated at k=1"),
    ],
)
def test_bad_input_names_its_fault(changes, options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.train(decay_problem(**changes), **options)


@pytest.mark.corpus
def test_the_compiled_posterior_of_the_petab_benchmarks():
    paths = sorted((CORPUS / "petab" / "benchmarks").glob("*/*.yaml"))
    assert paths
    for problem in map(nq.load_problem, paths):
        nominal = problem.prior.scaled([[one.nominal for one in problem.estimated]])
        point = nominal.clip(problem.prior.quantile(1e-9), problem.prior.quantile(1 - 1e-9))
        found = CompiledTarget(problem.plan, problem.prior).refined(point)(point).log_likelihood
        reference = EngineTarget(problem, "roadrunner")(point).log_likelihood
        assert np.isfinite(found) and found == pytest.approx(reference, abs=0.003), problem.name


@pytest.mark.corpus
@pytest.mark.parametrize(("measured", "stiff"), [("K4", 1), ("K2+K4", 2), ("K1+K2+K3+K4", 4)])
def test_the_reference_posterior(measured, stiff):
    reference = json.loads((SHARED / "reference" / "cascade_posterior.json").read_text())[measured]
    table = pd.read_csv(SHARED / "reference" / "cascade_measurements.csv")
    data = table[table["variable"].isin(measured.split("+"))]
    posterior = nq.train(nq.load_problem("cascade-all").replace(measurements=data), ess=10_000, seed=1)
    assert not posterior.cautions
    mean, sd = (
        np.array([reference[key][name] for name in posterior.problem.names]) for key in ("log_mean", "log_sd")
    )
    error = sd * np.sqrt(1 / posterior.ess + 1 / reference["min_ess"])
    assert (np.abs(posterior.samples.mean(axis=(0, 1)) - mean) < 4 * error).all()
    assert (np.abs(posterior.samples.std(axis=(0, 1)) - sd) < 4 * error).all()
    directions = posterior.stiff_directions()
    assert len(directions) == stiff
    # On K4 alone a rare, heavy tail moves the stiffest from 0.16 to 0.24 between seeds.
    gaps = np.abs(np.log(directions.deviations) / np.log(reference["deltas"]) - 1)
    assert gaps[0] < (0.25 if measured == "K4" else 0.1) and gaps[1:].max() < 0.1
