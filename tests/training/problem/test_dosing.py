"""Doses, and signals with parameters, from a table to a prediction and an export."""

import numpy as np
import pandas as pd
import pytest
import roadrunner

import netuq as nq

TIMES = np.array([0.5, 2, 3, 5, 8])


def level(amount, lag, times=TIMES):
    return sum(amount * np.exp(-0.3 * (times - start)) * (start <= times) for start in (lag, lag + 3))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("dosing") / "decay.ant"
    path.write_text("model decay\n C -> ; k * C\n -> C; S\n C = 0; k = 0.3; S = 0\nend")
    return nq.load(path)


@pytest.fixture(scope="module")
def problem(model):
    rows = [
        {"observable": "C", "time": time, "value": value, "condition": f"D={dose}"}
        for dose in (1, 4)
        for time, value in zip(TIMES, level(0.6 * dose, 1.2), strict=True)
    ]
    return nq.Problem(
        model,
        pd.DataFrame(rows),
        signals={"C": "bolus(F * D, at=lag, every=3, count=2)"},
        priors={"F": "uniform(0.1, 1)", "lag": "uniform(0.6, 1.9)"},
        noise=0.01,
    )


@pytest.fixture(scope="module")
def posterior(problem):
    return nq.train(problem, seed=1, workers=1)


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_the_likelihood_follows_a_dose_s_height_and_time(problem, engine):
    residuals = np.concatenate([level(0.6 * dose, 1.2) - level(0.61 * dose, 1.25) for dose in (1, 4)]) / 0.01
    wanted = -0.5 * residuals @ residuals - 10 * np.log(0.01 * np.sqrt(2 * np.pi))
    assert problem.objective(engine=engine).log_likelihood([0.61, 1.25]) == pytest.approx(wanted, abs=0.01)


def test_a_posterior_predicts_and_exports_new_doses(posterior, tmp_path):
    posterior.save(tmp_path / "posterior.nc")
    again = nq.load_posterior(tmp_path / "posterior.nc")
    prediction = again.predict(times=TIMES, condition="D=10", readouts=["C"], samples=20)
    assert np.median(prediction.values[0, 0], axis=-1) == pytest.approx(level(6, 1.2), rel=0.01)
    other = again.predict(times=TIMES, signals={"C": "bolus(2, at=1, every=3, count=2)"}, condition="D=1")
    assert np.median(other.values[0, 0], axis=-1) == pytest.approx(level(2, 1), rel=1e-5)
    again.best_model(condition="D=10").save(tmp_path / "fitted.xml")
    found = roadrunner.RoadRunner(str(tmp_path / "fitted.xml")).simulate(
        times=[0, *TIMES], selections=["[C]"]
    )
    assert found[1:, 0] == pytest.approx(level(6, 1.2), rel=0.01)


def test_doses_are_candidates_for_the_next_experiment(posterior):
    doses = ["bolus(1)", "bolus(20 * F)"]
    found = nq.suggest(posterior, signals={"C": doses}, conditions=["D=1"], times=[1], seed=1, workers=1)
    # Only the second depends on an estimate.
    assert "bolus(20 * F)" in found.table.iloc[0].to_string()


def test_a_signal_s_own_parameters_can_be_varied(model):
    study = nq.uq.outputs(
        model, vary={"h": "uniform(1, 2)"}, signals={"S": "pulse(0, 1, h)"}, times=[1], samples=64, seed=1
    )
    gain = -np.expm1(-0.3) / 0.3
    assert study.table["mean"].iloc[0] == pytest.approx(1.5 * gain, rel=0.06)
    assert "S=pulse(0, 1, h)" in study.methods()
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"]).set("w(r1)=0")
    vary = {"h": "uniform(0.1, 0.9)", "tau(B)": "uniform(1, 2)"}
    ranked = nq.uq.output_sensitivity(
        network, vary=vary, condition="A=bolus(h)", readouts="A", until=1, samples=16, seed=1, workers=1
    )
    assert ranked.table.set_index("parameter").loc["h", "correlation"] == pytest.approx(1)


def test_a_signal_s_own_parameter_keeps_to_the_range_of_its_place(problem):
    wide = problem.replace(priors={"F": "uniform(0.1, 1)", "lag": "normal(1, 2)"})
    assert wide.estimated[1].prior.support == (0, np.inf)
    network = nq.LogicNetwork.from_rules(["=> A"])
    with pytest.raises(nq.InputError, match="h, which must be from 0 to 1"):
        nq.uq.outputs(network, until=3, condition="A=pulse(0, 1, h)", vary={"h": "uniform(0, 3)"})
    with pytest.raises(nq.InputError, match="from 0 to 1, not 3"):
        nq.uq.outputs(network, until=3, condition="A=pulse(0, T, 3)", vary={"T": "uniform(1, 3)"})


def test_a_column_gives_each_row_its_dose(model, tmp_path):
    model.save(tmp_path / "model.xml")
    (tmp_path / "data.csv").write_text("Dose (mg),time,C\n1,2,0.7\n4,2,3\n")
    lines = ["model: model.xml", "measurements: data.csv", "noise: 0.1", "priors: {k: 'lognormal(0, 1)'}"]
    (tmp_path / "p.yaml").write_text("\n".join([*lines, "signals: {C: 'bolus(dose, at=1)'}"]))
    from_file = nq.load_problem(tmp_path / "p.yaml")
    for each in (from_file, from_file.replace(measurements=tmp_path / "data.csv")):
        assert list(nq.likelihood(each).table["predicted"]) == pytest.approx(np.exp(-0.3) * np.array([1, 4]))


def test_a_species_column_may_hold_doses(model):
    table = pd.DataFrame({"time": 2, "C": ["bolus(1)", "bolus(2, at=1)"], "blot": [0.5, 1.5]})
    problem = nq.Problem(model, table, observables={"blot": "C"}, priors={"k": "lognormal(0, 1)"}, noise=0.1)
    assert list(nq.likelihood(problem).table["predicted"]) == pytest.approx([np.exp(-0.6), 2 * np.exp(-0.3)])
