"""What `train` does when it is given nothing but a problem."""

import numpy as np
import pytest
from problems import decay_problem, kinetic, rows
from scipy import stats

import netuq as nq
from netuq.sampling.metropolis import Walkers
from netuq.training.likelihood.targets import choose_target
from netuq.training.mcmc import chains, progress
from netuq.training.mcmc.mixture_moves import MixtureMove
from netuq.training.mcmc.mixtures import Mixture
from netuq.training.mcmc.random_walk import Segment, metropolis_steps

QUIET = {"seed": 1, "workers": 1}


def seen(formulas, priors, noise):
    """Formulas of S, k and h that are each measured as 0."""
    observables = {f"y{at}": formula for at, formula in enumerate(formulas)}
    data = rows(*((name, 0, 0.0) for name in observables))
    return decay_problem(measurements=data, observables=observables, priors=priors, noise=noise)


def test_mirrored_modes_of_absorption_get_their_weights():
    # Exchanging ka and ke, with the volume times ke / ka, gives the same curve.
    model = kinetic("species G = 100, A = 0; G' = -ka * G; A' = ka * G - ke * A; ka = 1; ke = 1; V = 10")
    times = np.array([0.25, 0.5, 1, 2, 4, 6, 8, 12])

    def curve(ka, ke, volume):
        return 100 * ka / (volume * (ka - ke)) * (np.exp(-ke * times) - np.exp(-ka * times))

    data = rows(*(("C", time, value) for time, value in zip(times, curve(1.5, 0.2, 10), strict=True)))
    priors = {"ka": "lognormal(0, 2)", "ke": "lognormal(0, 2)", "V": "lognormal(2, 1)"}
    problem = nq.Problem(model, data, observables={"C": "A / V"}, priors=priors, noise=0.05)
    posterior = nq.train(problem, ess=4000, **QUIET)
    heights = stats.norm(2, 1).pdf(np.log([10, 10 * 0.2 / 1.5]))
    assert posterior.converged
    share = (posterior.values[:, 0] > posterior.values[:, 1]).mean()
    assert share == pytest.approx(heights[0] / heights.sum(), abs=0.025)


def test_modes_are_weighed_by_their_width_as_well_as_their_height():
    # The mode at S = -2 is nine times as wide in k as that at 2.
    priors = dict.fromkeys("Sk", "uniform(-5, 5)")
    problem = seen(["S^2 - 4", "k * (5 + 2 * S)"], priors, 0.01).set("k=0")
    posterior = nq.train(problem, ess=4000, **QUIET)
    assert posterior.converged and (posterior.values[:, 0] < 0).mean() == pytest.approx(0.9, abs=0.02)


def test_a_thin_curved_ridge_is_sampled_to_its_ends():
    priors = {"S": "uniform(-2, 2)", "k": "uniform(0, 10)", "h": "uniform(1, 3)"}
    posterior = nq.train(seen(["k - 1 - S^2"], priors, 0.02), ess=3000, **QUIET)
    along, across, idle = posterior.values.T
    known = {stats.uniform(-2, 4): along, stats.norm(1, 0.02): across - along**2, stats.uniform(1, 2): idle}
    assert posterior.converged
    for distribution, values in known.items():
        assert stats.kstest(values, distribution.cdf).statistic < 2 / np.sqrt(posterior.ess.min())


@pytest.mark.parametrize("window", ["time % 24 < 1", "time - 24 * floor(time / 24) < 1"])
def test_the_rate_of_a_daily_dose_is_recovered_from_sparse_samples(window):
    model = kinetic(f"species drug = 0; drug' = piecewise(rate, {window}, 0) - 0.02 * drug; rate = 1")
    per_dose = 10 / 0.02 * np.expm1(0.02)
    levels = {end: per_dose * np.exp(-0.02 * (end - np.arange(0, end, 24))).sum() for end in (120, 240)}
    data = rows(*(("drug", end, level) for end, level in levels.items()))
    posterior = nq.train(nq.Problem(model, data, priors={"rate": "uniform(0, 50)"}, noise=0.3), **QUIET)
    deviation = 0.3 * 10 / np.linalg.norm(list(levels.values()))
    assert posterior.converged and posterior.values.mean() == pytest.approx(10, abs=0.15 * deviation)
    assert posterior.values.std() == pytest.approx(deviation, rel=0.1)


def test_the_width_of_a_window_on_a_species_is_recovered():
    model = kinetic("species C = 0, X = 0; C' = 1; X' = piecewise(1, C >= 50 && C < 50 + w, 0); w = 30")
    problem = nq.Problem(model, rows(("X", 100, 10.0)), priors={"w": "uniform(0, 40)"}, noise=0.5)
    posterior = nq.train(problem, **QUIET)
    assert posterior.converged
    assert (posterior.values.mean(), posterior.values.std()) == pytest.approx((10, 0.5), abs=0.06)


def test_a_correlated_posterior_is_right_up_to_its_bounds():
    priors = {"S": "uniform(0, 1)", "k": "uniform(0, 10)"}
    posterior = nq.train(seen(["k - 2 - S"], priors, 0.2), sampler="mixture", steps=3000, **QUIET)
    along, across = posterior.values.T
    assert posterior.ess.min() > 1000
    for distribution, values in {stats.uniform(): along, stats.norm(2, 0.2): across - along}.items():
        assert stats.kstest(values, distribution.cdf).statistic < 2 / np.sqrt(posterior.ess.min())


def test_a_seed_gives_the_same_draws_on_any_workers():
    alone, shared = (nq.train(decay_problem(), seed=1, workers=workers) for workers in (1, 2))
    assert alone.provenance.conventions["sampler"] == "mixture"
    np.testing.assert_array_equal(alone.samples, shared.samples)


@pytest.mark.parametrize(
    "options", [{"chains": 1}, {"steps": 40}, {"steps": 40, "warmup": 0}, {"start": "prior"}]
)
def test_the_mixture_takes_the_options_of_other_samplers(options):
    posterior = nq.train(decay_problem(), sampler="mixture", **options, **QUIET)
    assert np.isfinite(posterior.log_likelihood).all()
    assert posterior.converged or posterior.provenance.conventions["steps"] == options["steps"]


def test_the_log_of_a_batch_job_shows_progress_unless_that_is_refused(monkeypatch, capsys):
    nq.train(decay_problem(), **QUIET)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    nq.train(decay_problem(), progress=False, **QUIET)
    assert not capsys.readouterr().err
    nq.train(decay_problem(), ess=20_000, **QUIET)
    log = capsys.readouterr().err
    assert all(words in log for words in ("Looking for optima", "Warming up", "Sampling", "Last R-hat"))


@pytest.fixture
def interrupted_while_sampling(monkeypatch):
    run_block, sampled = chains._run_block, []

    def run(step, target, block):
        if block.segment.thin and not block.segment.learning:
            sampled.append(block)
        if len(sampled) > 2:
            raise KeyboardInterrupt
        return run_block(step, target, block)

    monkeypatch.setattr(chains, "_run_block", run)


def test_an_interrupt_keeps_the_draws(interrupted_while_sampling):
    posterior = nq.train(decay_problem(), ess=10**5, **QUIET)
    assert "interrupted" in posterior.problems()[0] and not posterior.converged
    assert posterior.samples.shape[1] >= 1000 and posterior.rhat.max() < 1.05


def test_with_a_checkpoint_an_interrupt_stops_so_that_training_can_resume(
    interrupted_while_sampling, tmp_path
):
    with pytest.raises(KeyboardInterrupt):
        nq.train(decay_problem(), ess=10**5, checkpoint=tmp_path, **QUIET)


def test_steps_that_bounce_off_the_bounds_keep_a_flat_posterior_flat():
    problem = seen(["S"], dict.fromkeys("Skh", "uniform(0, 1)"), 1e6)
    target = choose_target(problem, "compiled")[0]
    # Off the centre and correlated, so that a wrong reflection would crowd some corner.
    root = np.linalg.cholesky(0.2 * np.eye(3) + 0.3)
    mixture = Mixture(
        np.array([0.3, 0.7]), np.array([[0.1, 0.8, 0.3], [0.9, 0.2, 0.4]]), np.array([root, root / 2])
    )
    move = MixtureMove.of(mixture, np.full(2, 0.8), np.array([[0.0] * 3, [1.0] * 3]), jumps=0.0)
    generator = np.random.default_rng(1)
    points = generator.random((20_000, 3))
    walkers = Walkers.start(points, *target(points)[:2], 1.0)
    ends = metropolis_steps(move, target, walkers, Segment(0, 20), generator)["position"]
    assert abs(np.corrcoef(np.hstack([points, ends]).T) - np.eye(6)).max() < 0.15
    assert abs(np.corrcoef(ends.T) - np.eye(3)).max() < 0.025
    assert all(stats.kstest(values, "uniform").pvalue > 0.001 for values in ends.T)


def test_draws_are_kept_at_the_full_accuracy_after_a_rough_warm_up():
    problem = decay_problem()
    posterior = nq.train(problem, tolerance=1e-2, **QUIET)
    exact = problem.objective(tolerance=1e-10).log_likelihood(posterior.samples[:, 0])
    np.testing.assert_allclose(posterior.log_likelihood[:, 0], exact, atol=2e-3)
