"""What a posterior gives when nothing more is asked for."""

from dataclasses import replace

import numpy as np
import pytest
from problems import decay, decay_problem, kinetic, posterior_of, rows

import netuq as nq
from netuq.model.variation import distributions_of

RATES = np.linspace(0.3, 0.7, 10)
NETWORK = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"])
QUIET = {"workers": 1, "readouts": ["A"]}


def priors_of(model, priors):
    return {one.name: one.prior for one in nq.Problem(model, priors=priors).estimated}


def under(*conditions, **options):
    data = [nq.Measurement("A", 1, 1.0, *([one] if isinstance(one, str) else one)) for one in conditions]
    return decay_problem(measurements=nq.Measurements(data), **options)


@pytest.mark.parametrize("order", [1, -1])
def test_the_narrower_entry_wins_in_vary_and_in_priors(order):
    given = dict([("w(2)", "uniform(.1,.2)"), ("w", "uniform(.8,1)")][::order])
    for network in (NETWORK, nq.LogicNetwork.from_rules(["=> A", "A => B"])):
        assert priors_of(network, given) == distributions_of(network, given)
        assert priors_of(network, given)["w(r2)"].support == (0.1, 0.2)


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
@pytest.mark.parametrize(
    ("name", "text", "support"),
    [
        ("w(r2)", "normal(0.8, 0.05)", (0, 1)),
        ("w(r2)", "lognormal(-1, 1)", (0, 1)),
        ("k", "normal(1, 2)", (0, np.inf)),
        ("k", "normal(1, 2) in [-inf, inf]", (-np.inf, np.inf)),
        ("k", "normal(0, 2)", (-np.inf, np.inf)),
    ],
)
def test_vary_and_priors_truncate_alike(name, text, support):
    model = kinetic() if name == "k" else NETWORK
    assert priors_of(model, {name: text})[name].support == support
    assert distributions_of(model, {name: text})[name].support == support


def test_a_prior_once_read_stays_as_it_is(tmp_path):
    problem = decay_problem(model=kinetic().set("S=-1"), priors={"S": "normal(1, 2)"}).set("S=1")
    posterior_of(problem, [-1, 1]).save(tmp_path / "saved.nc")
    assert nq.load_posterior(tmp_path / "saved.nc").problem.estimated[0].prior.support[0] == -np.inf
    offset = decay_problem(observables={"A": "A + offset"}, priors={"offset": "normal(1, 2)"})
    assert offset.estimated[0].prior.support[0] == -np.inf


def test_with_several_conditions_everything_asks_for_one():
    posterior = posterior_of(under("S=1", "S=2"), RATES)
    for ask in (
        lambda: posterior.predict([1]),
        lambda: posterior.predict_scaled([1]),
        posterior.best_model,
        posterior.models,
        lambda: nq.uq.outputs(kinetic(), vary=posterior),
        lambda: nq.uq.outputs(kinetic(), design=posterior),
        lambda: nq.uq.output_sensitivity(kinetic(), vary=posterior),
        lambda: nq.knockdowns(kinetic(), vary=posterior),
    ):
        with pytest.raises(nq.InputError, match="several conditions: 'S=1', 'S=2'"):
            ask()
    for options, inflow in (({"condition": "S=2"}, 2), ({"condition": ""}, 0), ({"signals": {"S": 3}}, 3)):
        expected = decay(1, RATES, inflow=inflow)
        assert posterior.predict([1], **options, **QUIET).values.ravel() == pytest.approx(expected, rel=1e-5)
        study = nq.uq.outputs(kinetic(), vary=posterior, until=1, **options, **QUIET)
        assert study["A"] == pytest.approx(expected, rel=1e-5)
    doses = nq.dose_response(kinetic(), "S", doses=[1, 4], vary=posterior, **QUIET)
    assert doses.table["A"].to_numpy() == pytest.approx(np.mean(1 / RATES) * np.array([1, 4]), rel=1e-5)


def test_with_several_preequilibrations_a_prediction_asks_for_one():
    posterior = posterior_of(under(("S=0", "S=1"), ("S=0", "S=2")), RATES)
    with pytest.raises(nq.InputError, match="several pre-equilibrations"):
        posterior.predict([1])
    found = posterior.predict([1], preequilibration="S=2", **QUIET)
    assert found.values.ravel() == pytest.approx(decay(1, RATES, 2 / RATES), rel=1e-5)
    best = posterior.best_model(preequilibration="S=2")
    assert best.parameter("A").value == pytest.approx(2 / RATES[posterior.best], rel=1e-5)
    assert posterior.best_model(condition="").parameter("A").value == 2


def test_a_study_of_several_conditions_saves_no_model_but_gives_each(tmp_path):
    kinetic().save(tmp_path / "model.xml")
    (tmp_path / "data.csv").write_text("time,condition,A\n1,S=1,2.0\n1,S=2,2.8\n")
    problem = "{model: model.xml, measurements: data.csv, noise: 0.1, priors: {k: 'uniform(0.1, 1)'}}"
    (tmp_path / "problem.yaml").write_text(problem)
    training = "{run: train, name: fit, problem: problem.yaml, steps: 40, seed: 1, figures: []}"
    (tmp_path / "study.yaml").write_text(f"analyses: [{training}, {{run: steady_state, model: fit}}]")
    nq.run_study(tmp_path / "study.yaml", tmp_path / "results", workers=1)
    fit = nq.load_results(tmp_path / "results")["fit"]
    assert fit.best_model(condition="S=2").parameter("S").value == 2
    assert fit.arrays()["k"].values.ravel() == pytest.approx(fit.posterior().values[:, 0])
    with pytest.raises(nq.InputError, match="several conditions"):
        fit.best_model()


@pytest.mark.parametrize(
    ("problem", "expected"),
    [
        (lambda: decay_problem(signals={"S": "pulse(0, 5, 3)"}), decay(1, RATES, inflow=3)),
        (lambda: under("high", conditions={"high": "S=2"}), decay(1, RATES, inflow=2)),
        (lambda: under(("S=0", "S=1")), decay(1, RATES, 1 / RATES)),
        (
            lambda: under("mutant", conditions={"mutant": {"k": "own"}}, priors={"own": "lognormal(0, 1)"}),
            decay(1, RATES),
        ),
    ],
)
def test_a_study_of_a_posterior_runs_the_protocol_of_its_training(problem, expected):
    posterior = posterior_of(problem(), RATES)
    study = nq.uq.outputs(kinetic(), vary=posterior, until=1, **QUIET)
    assert study["A"] == pytest.approx(expected, rel=1e-5)
    assert study.arrays()["values"].shape == (1, 1, len(RATES))


def test_a_feature_is_read_after_the_preequilibration_of_a_training():
    posterior = posterior_of(under(("S=0", "S=1")), RATES)
    study = nq.uq.outputs(kinetic(), vary=posterior, until=1, readouts=["area(A)"], workers=1)
    assert study["area(A)"] == pytest.approx((1 - np.exp(-RATES)) / RATES**2, rel=1e-4)


def test_a_screen_of_a_posterior_has_the_signals_of_its_training():
    posterior = posterior_of(decay_problem(signals={"S": "pulse(0, 5, 3)"}), RATES)
    doses = nq.dose_response(kinetic(), "h", doses=[1, 2], vary=posterior, until=1, **QUIET)
    assert doses.table["A"].to_numpy() == pytest.approx(decay(1, RATES, inflow=3).mean(), rel=1e-5)


def test_a_row_of_the_table_describes_the_value():
    row = posterior_of(decay_problem(), RATES).table.loc["k"]
    expected = [0.5, 0.5, RATES.std(ddof=1), np.log(RATES).mean(), np.log(RATES).std(ddof=1)]
    assert row[["mean", "median", "sd", "ln_mean", "ln_sd"]].tolist() == pytest.approx(expected)


def test_an_unconverged_training_counts_nothing_and_does_not_blame_the_model():
    observables = {"A": nq.Observable("A", 0.001)}
    posterior = nq.train(decay_problem(observables=observables), steps=16, start={"k": 20}, seed=1, workers=1)
    assert not posterior.converged
    assert posterior.headline()["stiff_directions"] is None
    assert "not counted" in posterior.summary()
    assert "Train for longer before you judge the model" in posterior.problems()[-1]
    assert not posterior.check(workers=1).flagged
    assert "may not fit A" in replace(posterior, stopped_short=False, rhat=np.ones(1)).check().problems()[-1]


def test_a_direction_that_the_prior_made_narrow_is_not_stiff():
    priors = {"S": "uniform(0.9, 1)", "h": "lognormal(0, 0.1)", "k": "lognormal(0, 2)"}
    rng = np.random.default_rng(1)
    draws = [rng.uniform(0.9, 1, 500), rng.lognormal(0, 0.1, 500), rng.lognormal(0, 0.3, 500)]
    found = posterior_of(
        decay_problem(measurements=rows(), priors=priors), np.transpose(draws)
    ).stiff_directions()
    assert len(found) == 1
    assert found.directions[1].to_dict() == pytest.approx({"S": 0, "h": 0, "k": 1}, abs=0.05)


@pytest.mark.parametrize("reading", [nq.Observable("B", 0.05, "log"), nq.Observable("B", "0.05 * B")])
def test_a_level_of_zero_costs_a_series_no_other_reading(reading):
    model = kinetic("species A = 2, B = 0; k = 0.5; A -> B; k * A")
    data = rows(("A", 0, 2.0), ("A", 1, 1.2), ("A", 2, 0.7))
    problem = decay_problem(model=model, measurements=data, observables={"B": reading}, noise=1)
    posterior = posterior_of(problem, np.random.default_rng(1).uniform(0.3, 0.7, 2000))
    found = nq.suggest(posterior, seed=1, workers=1)
    without = nq.suggest(posterior, times=[1, 2], seed=1, workers=1).best
    assert (found.best["readout"], found.best["points"], found.table["failed"].max()) == ("B", 3, 0)
    assert found.best["gain"] == pytest.approx(without["gain"], abs=0.1)
    assert found.table.query("readout == 'B' and time == 0")["gain"].item() == pytest.approx(0, abs=1e-6)
