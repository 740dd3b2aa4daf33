"""Every analysis takes formulas and features, and tells one that does not exist from a failed run."""

import math

import numpy as np
import pytest

import netuq as nq
from netuq.errors import InputError

CHAIN = "A -> B; a*A; B -> ; b*B; A = 1; B = 0; a = 3; b = 1"
SLOW = {"a": "uniform(0.05, 0.3)"}
QUICK = {"workers": 1, "engine": "compiled"}


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "chain.ant"
    path.write_text(CHAIN)
    return nq.load(path)


def test_a_dose_response_of_features_ends_at_each_reading(chain):
    doses = np.array([0.1, 1, 4])
    names = ["area(A)", "time_to_half(A)"]
    result = nq.dose_response(chain, "a", doses=doses, readouts=names, until=[1, 5], workers=1)
    for until in (1, 5):
        areas, halves = result.at(time=until).level.mean.T
        assert areas == pytest.approx((1 - np.exp(-doses * until)) / doses, rel=1e-5)
        assert halves == pytest.approx([math.nan, math.log(2), math.log(2) / 4], rel=1e-5, nan_ok=True)
    assert result.headline()["failed_runs"] == 0
    assert "There is no time_to_half(A) in some runs" in " ".join(result.problems())


def test_a_knockdown_screen_of_a_network():
    network = nq.load("mechano").set("w(Stretch)=0.7")
    names = ["Akt", "Akt / (1 + Akt)", "area(Akt)"]
    screen = nq.knockdowns(network, targets=["PI3K"], readouts=names, until=8, workers=1)
    course = nq.simulate(network, 8, points=2001, readouts="Akt", engine="compiled")
    level, area = course["Akt"][-1], np.trapezoid(course["Akt"], course.times)
    assert screen.control.mean == pytest.approx([level, level / (1 + level), area], rel=1e-4)
    assert screen.change.mean[0] == pytest.approx(-screen.control.mean, rel=1e-4)


def test_validation(chain, tmp_path):
    rows = ["a=9,peak(B),increase", "a=9,time_of_peak(B),decrease", "a=9,area(B),no change"]
    rows += ["b=2,area(B)/area(A),decrease", "a=9,period(B),increase"]
    (path := tmp_path / "experiments.csv").write_text("\n".join(["treatment,readout,observed", *rows]))
    result = nq.validate(chain, nq.load_experiments(path), until=9)
    assert result.matches.tolist() == [True, True, True, True, False]
    assert result.undetermined == 1
    assert set(result.table["status"]) == {"ok"}
    assert "There is no period(B)" in result.problems()[0]


def test_an_output_study_counts_absent_features_apart_from_failures(chain):
    study = nq.uq.outputs(chain, vary=SLOW, readouts="time_to_half(A)", until=5, samples=60, seed=1, **QUICK)
    halves = math.log(2) / study.design.block(0, 60)[0]
    expected = np.where(halves < 5, halves, np.nan)
    assert study["time_to_half(A)"] == pytest.approx(expected, rel=1e-5, nan_ok=True)
    assert study.failed == 0
    assert study.table["absent"].tolist() == [(halves > 5).sum()]
    assert study.problems()[0].startswith(f"There is no time_to_half(A) in {(halves > 5).sum()} of 60")


@pytest.mark.parametrize("method", ["sobol", "chaos"])
def test_sensitivity(chain, method):
    vary, names = SLOW | {"b": "uniform(1, 2)"}, ["area(A)", "time_to_half(A)", "peak(A)"]
    options = {"method": method, "samples": 128, "until": 5, "seed": 1}
    result = nq.uq.output_sensitivity(chain, vary=vary, readouts=names, **options, **QUICK)
    assert result.outputs["status"].tolist() == ["ok", "absent", "constant"]
    assert result.indices["total"][0] == pytest.approx([1, 0], abs=0.05)
    assert "There is no time_to_half(A)" in result.problems()[0]


def test_predictions(chain, tmp_path):
    rows = [f"{time},A,{math.exp(-3 * time)}" for time in (0.1, 0.3, 0.6)]
    (path := tmp_path / "data.csv").write_text("\n".join(["time,observable,value", *rows]))
    given = {"measurements": path, "priors": {"a": "uniform(1, 9)"}, "noise": 0.05}
    fit = nq.fit(nq.Problem(chain, **given), starts=2, seed=1, workers=1)
    prediction = fit.predict(until=50, points=3, readouts=["a * area(A)", "peak(B)", "period(B)"])
    assert prediction["a * area(A)"]["median"].tolist() == pytest.approx([1] * 3, rel=1e-5)
    assert prediction["peak(B)"]["median"].iloc[-1] == pytest.approx(3**-0.5, rel=1e-3)
    assert prediction.failed == 0
    assert "There is no period(B)" in prediction.problems()[-1]
    assert "peak(B): 0.577" in prediction.summary()
    with pytest.raises(InputError, match="not fitted"):
        nq.fit(nq.Problem(chain, observables={"A": "peak(A)"}, **given))
