import math
from dataclasses import replace

import numpy as np
import pytest
import roadrunner
import xarray as xr
from problems import decay, decay_problem, kinetic, posterior_of, rows
from support import hill

import netuq as nq
from netuq.training.posterior.directions import varimax
from netuq.training.posterior.predictions import bands

RATES = np.linspace(0.3, 0.7, 42)[np.random.default_rng(0).permutation(42)]
TIMES = np.array([0.5, 1, 3])


@pytest.fixture(scope="module")
def posterior():
    return posterior_of(decay_problem(), RATES)


def test_the_headline_is_on_the_sampling_scale_and_the_draws_on_the_natural_one(posterior):
    assert posterior.headline()["parameters"]["k"]["mean"] == pytest.approx(np.log(RATES).mean())
    assert posterior.table.loc["k", "median"] == pytest.approx(0.5)
    assert posterior.draws.values[:, 0] == pytest.approx(RATES)
    noisy = decay_problem(noise="s", priors={"s": "uniform(0, 1)", "k": "uniform(0, 1)"})
    assert posterior_of(noisy, [[0.1, 0.5], [0.2, 0.6]]).draws.to_frame().to_dict("list") == {"k": [0.5, 0.6]}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, lambda k: decay(TIMES, k)),
        ({"scale": {"k": 10}}, lambda k: decay(TIMES, 10 * k)),
        ({"scale": "k=2", "signals": "S=pulse(0, 5)"}, lambda k: decay(TIMES, 2 * k, inflow=1)),
        ({"scale": {"y0(A)": 3}}, lambda k: decay(TIMES, k, 6)),
        ({"signals": {"S": nq.Pulse(0, 5, 2)}}, lambda k: decay(TIMES, k, inflow=2)),
        ({"condition": "S=2", "scale": {"S": 2}}, lambda k: decay(TIMES, k, inflow=4)),
        ({"preequilibration": "S=1", "scale": {"y0(A)": 9}}, lambda k: decay(TIMES, k, 1 / k)),
        ({"readouts": "A^2 + k"}, lambda k: decay(TIMES, k) ** 2 + k),
    ],
)
def test_a_prediction_is_the_band_of_each_draws_trajectory(posterior, options, expected):
    found = posterior.predict(TIMES, workers=1, reference=kinetic(), **options)
    table = found[found.readouts[0]]
    wanted = np.quantile([expected(k) for k in RATES], [0.1, 0.5, 0.9], axis=0)
    assert pytest.approx(wanted, rel=1e-5, abs=1e-9) == table[["low", "median", "high"]].to_numpy().T
    assert table["reference"].to_numpy() == pytest.approx(expected(0.5), rel=1e-5, abs=1e-9)


def test_each_parameter_is_scaled_both_ways(posterior):
    found = posterior.predict_scaled([1], factor=2, readouts="A", workers=1)
    assert found.table["change"].unique().tolist() == ["times 2", "divided by 2"]
    assert found.values[:, 0, 0] == pytest.approx(np.array([decay(1, 2 * RATES), decay(1, RATES / 2)]))


def test_draws_that_fail_are_reported_and_the_bands_leave_them_out():
    model = kinetic("species A = 1; A' = k * A^2; k = 0")
    problem = nq.Problem(model, rows(), priors={"k": "normal(0, 1)"})
    found = posterior_of(problem, [0, 0, 0, 1]).predict([2], workers=1)
    assert (found.failed, found.table["high"][0]) == (1, 1)
    assert "1 of 4 draws failed" in found.problems()[0]
    values = np.where(np.eye(5, 9), np.nan, np.random.default_rng(1).random((5, 9)))
    assert bands(values, 0.5)["low"] == pytest.approx(np.nanquantile(values, 0.25, axis=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [2, 1]}, "increase"),
        ({"scale": {"kk": 2}}, "Did you mean k"),
        ({"scale": {"k": -1}}, "Scaling k"),
        ({"scale": "k=pulse(0, 1)"}, "Scaling k: The factor"),
        ({"reference": "cascade", "readouts": "A"}, "^The reference: Readout 'A': Unknown name"),
        ({"scale": {"S": 2}, "signals": {"S": "t"}}, "signal"),
        ({"readouts": ["C"]}, "Readout 'C'"),
        ({"observables": ["C"]}, "Unknown observable"),
        ({"condition": "none"}, "Unknown condition"),
        ({"level": 80}, "share"),
    ],
)
def test_bad_predictions_are_refused(posterior, options, message):
    with pytest.raises(nq.InputError, match=message):
        posterior.predict(**{"times": TIMES} | options)


def test_a_scaled_weight_must_stay_in_range_and_a_fitted_network_carries_its_note(tmp_path):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"]).set("w(A)=0.6")
    problem = nq.Problem(network, rows(("B", math.inf, 0.5)), priors={"w": "uniform(0, 1)"}, noise=0.1)
    posterior = posterior_of(problem, [0.4, 0.8])
    found = posterior.predict([math.inf], scale={"w": 0.5}, readouts="B")
    assert found.values.ravel() == pytest.approx(np.array([0.2, 0.4]) * hill(0.6))
    with pytest.raises(nq.InputError, match=r"a sample of w\(r2\)"):
        posterior.predict([1], scale={"w": 2})
    posterior.best_model().save(tmp_path / "best.xml")
    assert "best-fitting" in (tmp_path / "best.xml").read_text()
    assert nq.load(tmp_path / "best.xml") == network.set("w=0.8")


def test_stiff_directions_recover_two_determined_ratios():
    rng = np.random.default_rng(1)
    ratios = np.array([[1, -1, 0, 0], [0, 0, 1, -1]]) / 2**0.5
    logs = rng.normal(0, 0.1, (4000, 2)) @ ratios + rng.normal(0, 2, (4000, 2)) @ np.abs(ratios)
    problem = decay_problem(
        measurements=rows(), priors=dict.fromkeys(["k", "h", "S", "A"], "lognormal(0, 3)")
    )
    posterior = posterior_of(problem, np.exp(logs))
    found = posterior.stiff_directions()
    assert len(found) == 2
    assert np.log(found.deviations) == pytest.approx([0.1, 0.1, 2, 2], rel=0.05)
    assert pytest.approx(ratios, abs=0.01) == found.sparse_basis.to_numpy().T
    assert found.tables()["deviations"]["prior"].tolist() == pytest.approx([math.exp(3)] * 4, rel=0.01)
    assert posterior.local_pca().is_flat


def test_varimax_leaves_a_saddle():
    mixed = np.array([[1, 1], [1, -1], [0, 0]]) / 2**0.5
    assert np.abs(varimax(mixed)) == pytest.approx(np.eye(3, 2), abs=1e-9)


def test_local_pca_finds_that_a_half_circle_is_curved():
    rng = np.random.default_rng(2)
    angle = rng.uniform(0, math.pi, 3000)
    arc = np.column_stack([np.cos(angle), np.sin(angle)]) + rng.normal(0, 0.01, (3000, 2))
    problem = decay_problem(measurements=rows(), priors=dict.fromkeys(["k", "h"], "lognormal(0, 3)"))
    assert not posterior_of(problem, np.exp(arc)).local_pca().is_flat
    assert posterior_of(problem, np.exp(rng.uniform(size=(3000, 2)))).local_pca().is_flat


def test_parameters_that_are_not_positive_are_reported():
    problem = decay_problem(measurements=rows(), priors={"k": "uniform(0.9, 1)", "S": "normal(0, 1)"})
    found = posterior_of(problem, [[0.92, -1], [0.97, 1]]).stiff_directions()
    assert found.names == ("k",)
    assert "left out: S." in found.problems()[0]


@pytest.mark.parametrize("distribution", ["normal", "laplace"])
def test_the_check_passes_the_right_model_and_flags_a_wrong_one(distribution):
    design = rows(*(("A", t, 0.0) for t in np.linspace(0, 8, 30) for _ in range(2)))
    problem = decay_problem(
        measurements=design, observables={"A": nq.Observable("A", 0.05, "lin", distribution)}
    )
    data = [nq.simulate_measurements(problem, seed=seed) for seed in range(40)]
    alarms = [bool(posterior_of(problem.replace(measurements=one), [0.5, 0.5]).problems()) for one in data]
    assert sum(alarms) <= 5
    wrong = posterior_of(problem.replace(measurements=data[0]), [0.7, 0.7])
    assert "may not fit A" in wrong.problems()[0]
    assert wrong.predict([1], workers=1).problems() == wrong.problems()


def test_the_check_sees_a_misfit_that_an_estimated_noise_has_covered():
    times = np.linspace(0, 8, 30)
    data = rows(*(("A", t, float(decay(t) + 0.3 * np.sin(t))) for t in times))
    problem = decay_problem(measurements=data, noise="s", priors={"s": "loguniform(0.01, 1)"})
    p_values = posterior_of(problem, [0.21, 0.22]).check().p_values.loc["A"]
    assert p_values["scatter"] > 0.2
    assert p_values["trend"] < 0.001


def test_the_best_model_gives_the_fitted_trajectory_in_plain_roadrunner(tmp_path):
    problem = decay_problem(signals={"S": "steps(0: 0.1, 2: 0)"}, name="a <b> & c")
    posterior = posterior_of(problem, RATES)
    best = RATES[posterior.log_likelihood.argmax()]
    posterior.best_model().save(tmp_path / "best.xml")
    found = roadrunner.RoadRunner(str(tmp_path / "best.xml")).simulate(0, 3, 4, ["[A]"])[-1, 0]
    assert found == pytest.approx(decay(1, best, decay(2, best, inflow=0.1)), rel=1e-4)
    assert "a &lt;b&gt; &amp; c: 3 measurements" in (tmp_path / "best.xml").read_text()


@pytest.mark.parametrize("logic", [False, True])
def test_predictions_and_exports_keep_the_preequilibration_of_their_condition(logic):
    if logic:
        model, name, conditions = nq.LogicNetwork.from_rules(["=> A"]), "tau(A)", ("w(A)=0.8", "w(A)=0")
        wanted = decay(1, 1 / 0.5, 0.8)
    else:
        model, name, conditions, wanted = kinetic(), "k", ("S=3", "S=0; B=7"), decay(1, 0.5, 6)
    data = rows(("A", 1, wanted, conditions[1], conditions[0]), ("A", 0, 0.0))
    problem = nq.Problem(model, data, priors={name: "lognormal(0, 1)"}, noise=0.1)
    posterior = posterior_of(problem, [0.5, 0.5])
    assert posterior.predict([1], condition=conditions[1], workers=1)["A"]["median"][1] == pytest.approx(
        wanted
    )
    best = posterior.best_model(condition=conditions[1])
    assert nq.simulate(best, times=[1])["A"] == pytest.approx([wanted])
    assert logic or best.parameter("B").value == 7


def test_an_ensemble_holds_draws_and_never_mixes_with_another(posterior, tmp_path):
    paths = posterior.save_models(tmp_path, 3)
    assert [nq.load(path).parameter("k").value for path in paths] == pytest.approx(RATES[::14], rel=1e-15)
    with pytest.raises(nq.InputError, match="another ensemble"):
        posterior.save_models(tmp_path, 2)


def rich_problem():
    data = rows(("y", 1, 1.0, "a"), ("y", math.inf, 2.0, "b")) + rows(("B", 2, 0.5, "k=3", "b"), sd=0.3)
    return decay_problem(
        measurements=data,
        observables={"y": nq.Observable("gain * A + draw", "0.1 + 0.1 * A", "log", "laplace")},
        conditions={"a": {"k": "ka", "S": nq.Pulse(0, 1)}, "b": {"S": 1, "gain": 2}},
        priors={"k": "lognormal(0, 1)", "ka": "uniform(0.1, 3)", "draw": "normal(1, 1) in [0, 5]"},
        parameters={"gain": 1.5},
    )


def test_netcdf_brings_back_the_posterior_with_its_problem(tmp_path):
    saved = replace(posterior_of(rich_problem(), [[0.5, 1, 2], [0.6, 2, 1]]), cautions=("Short.",))
    saved.save(tmp_path / "posterior.nc")
    loaded = nq.load_posterior(tmp_path / "posterior.nc")
    assert np.array_equal(loaded.samples, saved.samples)
    assert (loaded.problem.estimated, loaded.problem.data) == (saved.problem.estimated, saved.problem.data)
    assert (loaded.provenance, loaded.cautions) == (saved.provenance, saved.cautions)
    assert nq.likelihood(loaded.problem).log_likelihood == nq.likelihood(saved.problem).log_likelihood


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_opens_the_netcdf(posterior, tmp_path):
    import arviz

    posterior.save(tmp_path / "posterior.nc")
    opened = arviz.from_netcdf(tmp_path / "posterior.nc")
    assert opened.posterior["k"].dims == ("chain", "draw")
    assert float(opened.posterior["k"].mean()) == pytest.approx(0.5)


def test_other_files_are_not_taken_for_a_posterior(posterior, tmp_path):
    path = tmp_path / "other.nc"
    posterior.save(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(nq.InputError, match="damaged"):
        nq.load_posterior(path)
    for attributes, message in (({}, "not a posterior"), ({"netuq_format": 99}, "format 99")):
        xr.Dataset(attrs=attributes).to_netcdf(path, engine="h5netcdf")
        with pytest.raises(nq.InputError, match=message):
            nq.load_posterior(path)


def test_training_again_narrows_what_was_not_measured():
    problem = decay_problem(priors=dict.fromkeys(["k", "h"], "lognormal(0, 1)"))
    first = nq.train(problem, seed=1, workers=1)
    second = first.train_again(rows(("B", 1, 0.6), ("B", 2, 0.37), sd=0.02), seed=1, workers=1)
    assert first.table.loc["h", "sd"] > 10 * second.table.loc["h", "sd"]
    table = nq.compare_posteriors({"A": first, "both": second}).tables()["posteriors"]
    assert table["stiff_directions"].tolist() == [1, 2]


def test_every_figure_shows_what_it_is_about():
    values = np.random.default_rng(3).uniform(0.5, 1.5, (20, 3))
    posterior = posterior_of(rich_problem(), values)
    figures = posterior.figures()
    assert [axes.get_title() for axes in figures["marginals"].axes] == ["k", "ka", "draw"]
    assert [axes.get_ylabel() for axes in figures["traces"].axes] == ["ln k", "ka", "draw", "log-likelihood"]
    assert len(figures["pairs"].axes) == 6
    figure = posterior.predict(TIMES, condition="a", workers=1).plot()
    assert [axes.get_title("left") for axes in figure.axes] == ["signal S", "A", "B"]
