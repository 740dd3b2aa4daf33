"""Best fits against closed forms, SciPy and published optima."""

from functools import cache

import numpy as np
import pytest
from problems import decay, decay_problem, kinetic, petab_problem, rows
from regression import DESIGN, LOGS, regression
from scipy.optimize import least_squares, lsq_linear
from support import CORPUS, hill

import netuq as nq
from netuq.training.optimisation import multistart
from netuq.training.optimisation.steps import trial_steps


@cache
def best():
    return nq.fit(regression(), seed=1, workers=1)


def test_a_regression_has_its_closed_form():
    (intercept, k), (squares,) = np.linalg.lstsq(DESIGN, LOGS)[:2]
    sigma = np.sqrt(squares / 8)
    log_likelihood = -8 * (0.5 + np.log(np.sqrt(2 * np.pi) * sigma)) - LOGS.sum()
    fit = best()
    assert fit.parameters == pytest.approx({"gain": np.exp(intercept), "k": k, "sigma": sigma}, rel=1e-4)
    assert fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-5)
    assert (fit.aic, fit.bic) == pytest.approx((6 - 2 * log_likelihood, 3 * np.log(8) - 2 * log_likelihood))
    assert list(fit.residuals["residual"]) == pytest.approx(
        (LOGS - DESIGN @ [intercept, k]) / sigma, abs=1e-3
    )
    assert fit.converged and not fit.problems() and len(fit.optima) == 1
    assert fit.hits == (fit.waterfall["log_likelihood"] > log_likelihood - 0.1).sum() >= 4


def test_an_optimum_on_a_bound_is_reached_and_marked():
    fit = nq.fit(regression(k="uniform(0.5, 2)"), starts=8, seed=1, workers=1)
    exact = lsq_linear(DESIGN, LOGS, ([-np.inf, 0.5], np.inf)).x
    assert [np.log(fit.parameters["gain"]), fit.parameters["k"]] == pytest.approx(exact, rel=1e-4)
    assert list(fit.table["on_bound"]) == ["", "lower", ""]
    assert fit.starts == 8


def test_priors_only_bound_the_search_unless_asked():
    problem = regression(noise=0.2, k="normal(0.4, 0.03)")
    ridge = np.linalg.lstsq(np.vstack([DESIGN / 0.2, [0, 1 / 0.03]]), [*LOGS / 0.2, 0.4 / 0.03])[0]
    for with_priors, k in ((False, best().parameters["k"]), (True, ridge[1])):
        fit = nq.fit(problem, with_priors=with_priors, starts=4, seed=1, workers=1)
        assert fit.parameters["k"] == pytest.approx(k, rel=1e-4)
        assert fit.log_likelihood == pytest.approx(
            nq.likelihood(problem, fit.parameters).log_likelihood, abs=1e-4
        )


def test_mirrored_optima_are_told_apart():
    fit = nq.fit(regression("gain * gain * A / 2", gain="uniform(-5, 5)"), seed=1, workers=1)
    root = np.sqrt(best().parameters["gain"])
    assert sorted(fit.optima["gain"]) == pytest.approx([-root, root], rel=1e-2)
    assert fit.optima["starts"].sum() == fit.hits
    assert "Other values fit as well" in fit.summary()


def test_a_logic_network_agrees_with_scipy():
    doses, blots = np.array([0.2, 0.4, 0.6, 0.9]), np.array([0.7, 2.5, 3.7, 5.4])
    data = rows(*(("blot", np.inf, blot, f"w(A)={dose}") for dose, blot in zip(doses, blots, strict=True)))
    problem = nq.Problem(
        nq.LogicNetwork.from_rules(["=> A", "A => B"]),
        data,
        observables={"blot": "gain * B"},
        noise=0.1,
        priors={"EC50(r2)": "uniform(0.2, 0.58)", "gain": "loguniform(0.1, 100)"},
    )
    exact = least_squares(lambda x: x[1] * hill(doses, ec50=x[0]) - blots, [0.4, 5]).x
    assert nq.fit(problem, starts=6, seed=1, workers=1).values[0] == pytest.approx(exact, rel=1e-3)


def test_a_fit_predicts_and_exports(tmp_path):
    fit = best()
    prediction = fit.predict([1, 2], readouts="A", workers=1)
    assert prediction.values.ravel() == pytest.approx(decay([1, 2], fit.parameters["k"]), rel=1e-4)
    fit.best_model().save(tmp_path / "fitted.xml")
    assert nq.load(tmp_path / "fitted.xml").parameter("k").value == pytest.approx(fit.parameters["k"])
    assert "best fit of" in (tmp_path / "fitted.xml").read_text()
    assert list(fit.figures()) == ["waterfall", "fit", "residuals"]


def test_an_unconfirmed_fit_says_so():
    fit = nq.fit(regression(), starts=2, seed=1, workers=1)
    assert not fit.converged
    assert "a better one may exist" in fit.problems()[0]


def test_workers_and_interruptions_change_no_number(tmp_path, monkeypatch):
    assert nq.fit(regression(), seed=1, workers=3).waterfall.equals(best().waterfall)
    descend, calls, allowed = multistart.descend, [], 5

    def counted(*arguments, **options):
        if len(calls) == allowed:
            raise KeyboardInterrupt
        calls.append(None)
        return descend(*arguments, **options)

    monkeypatch.setattr(multistart, "descend", counted)
    with pytest.raises(KeyboardInterrupt):
        nq.fit(regression(), seed=1, workers=1, checkpoint=tmp_path)
    calls, allowed = [], None
    assert nq.fit(regression(), seed=1, workers=1, checkpoint=tmp_path).waterfall.equals(best().waterfall)
    resumed = len(calls)
    nq.fit(regression(), seed=1, workers=1)
    assert resumed < len(calls) - resumed


@pytest.mark.slow
def test_dask_changes_no_number():
    distributed = pytest.importorskip("distributed")
    where = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **where) as cluster,
        cluster.get_client() as client,
    ):
        remote = nq.profile(regression(), seed=1, executor=client)
    assert remote.fit.waterfall.equals(best().waterfall)
    assert remote.curves.equals(nq.profile(best(), seed=1, workers=1).curves)


def test_no_finite_start_names_the_measurements():
    with pytest.raises(nq.InputError, match=r"None of \d+ starts.*prediction is undefined.*measurement 1"):
        nq.fit(regression("-gain * A"), seed=1, workers=1)


def test_no_finite_start_names_a_failing_run():
    problem = decay_problem(
        model=kinetic("species A = 20; -> A; k * A^2; k = 1"), priors={"k": "uniform(1, 2)"}
    )
    with pytest.raises(nq.InputError, match=r"None of 2 starts.*k=1\.5.*failed"):
        nq.fit(problem, starts=2, seed=1, workers=1)


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"priors": {}}, {}, "no parameter to estimate"),
        ({"measurements": nq.Measurements()}, {}, "no data"),
        ({}, {"starts": 0}, "starts"),
        ({}, {"effort": 0}, "effort"),
    ],
)
def test_bad_input_is_refused(changes, options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.fit(decay_problem(**changes), **options)


def test_gates_are_refused():
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C"])
    problem = nq.Problem(network, rows(("C", np.inf, 0.5)), noise=0.1, priors={"switch": "bernoulli(0.1)"})
    with pytest.raises(nq.InputError, match="cannot estimate gates"):
        nq.fit(problem)


def test_the_commands(cli, tmp_path):
    petab_problem(tmp_path, measurements="y c 1 0.5")
    problem = tmp_path / "problem.yaml"
    found = cli("fit", problem, "--starts", 5, "--json", "--best-model", tmp_path / "fitted.xml").json
    assert found["parameters"] == pytest.approx({"k": np.log(2)}, rel=1e-4)
    assert found["starts"] == 5 and {"hits", "aic", "bic", "log_likelihood"} <= found.keys()
    assert (tmp_path / "fitted.xml").exists()
    limits = {"low": -np.log(0.5 + 0.196), "high": -np.log(0.5 - 0.196)}
    assert cli("profile", problem, "--parameter", "k", "--json").json["intervals"]["k"] == pytest.approx(
        limits, rel=1e-3
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_step_is_the_damped_solution_of_lapack(seed):
    generator = np.random.default_rng(seed)
    jacobian = generator.normal(size=(12, 7)) * np.logspace(-3, 1, 7)
    matrix, gradient, room = jacobian.T @ jacobian, generator.normal(size=7), np.full((1, 7), 4.0)
    steps, lengths, dampings = trial_steps(
        gradient[None], matrix[None], room, room, np.array([0.1]), np.array([2, 1.0])
    )
    for step, length, damping, radius in zip(steps[0], lengths[0], dampings[0], (0.2, 0.1), strict=True):
        assert step == pytest.approx(
            -np.linalg.solve(matrix + np.diag(np.abs(gradient) + damping) / 4, gradient)
        )
        assert radius <= length == pytest.approx(np.linalg.norm(step) / 2) and length <= 1.1 * radius


@pytest.mark.corpus
def test_boehm_from_the_middle_of_its_bounds():
    problem = nq.load_problem(next((CORPUS / "petab" / "benchmarks").glob("Boehm*/*.yaml")))
    middle = problem.prior.natural(problem.prior.quantile(0.5))
    fit = nq.fit(problem.set(dict(zip(problem.names, middle, strict=True))), seed=1, workers=1)
    assert fit.converged
    assert fit.log_likelihood == pytest.approx(-138.222, abs=0.01)


def test_a_model_that_needs_many_steps_between_its_times_is_fitted():
    model = kinetic("x' = 60 * y - k * x; y' = -60 * x - k * y; x = 1; y = 0; k = 0.05")
    problem = nq.Problem(
        model,
        rows(("r", 20, np.exp(-0.4))),
        observables={"r": "x^2 + y^2"},
        noise=0.01,
        priors={"k": "uniform(0, 0.1)"},
    )
    assert problem.objective().with_tolerance(1e-5, 1250)([0.01]) == -np.inf
    assert nq.fit(problem, starts=2, seed=1, workers=1).parameters["k"] == pytest.approx(0.01, rel=1e-2)


def test_a_value_that_is_small_beside_a_wide_prior_is_not_on_its_bound():
    data = rows(*(("A", time, float(decay(time))) for time in (1, 2, 4)))
    fit = nq.fit(decay_problem(measurements=data, priors={"k": "uniform(0, 1e5)"}), starts=8, seed=1)
    assert fit.parameters["k"] == pytest.approx(0.5, rel=1e-2)
    assert fit.table["on_bound"].tolist() == [""]
