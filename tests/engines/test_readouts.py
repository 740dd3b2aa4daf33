"""Formulas and features of curves as readouts, against closed forms."""

import math
from functools import cache

import numpy as np
import pytest

import netuq as nq
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Job, Run
from netuq.errors import InputError
from netuq.model.conditions import Condition

ENGINES = ["roadrunner", "compiled"]
CHAIN = "A -> B; a*A; B -> ; b*B; A = 1; B = 0; a = 3; b = 1"
SPRING = "species X = 2, Y = 0; X' = -w*Y - d*(X - 1); Y' = w*(X - 1) - d*Y; w = 2; d = 0"
LATE = "A -> B; a*A; B -> ; b*B; A = 0; B = 0; a = 300; b = 100; t0 = 617.3; at (time > t0): A = 1"
CLOCKED = "A -> B; a*A; B -> ; b*B; -> C; v; A = 0; B = 0; C = 0; a = 300; b = 100; v = 1; at (C > 6): A = 1"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    @cache
    def model(text, suffix="ant"):
        path = tmp_path_factory.mktemp("models") / f"model.{suffix}"
        path.write_text(text)
        return nq.load(path)

    return model


def chain_peak(a, b):
    """The time and the height of the peak of B, after A is set to 1."""
    time = np.log(a / b) / (a - b)
    return time, np.exp(-b * time)


def features(model, names, until, **options):
    return list(nq.simulate(model, until, readouts=names, **options).features.values())


def sampled(model, names, until, varied, samples, engine, condition=None):
    job = Job(model, (Run(Condition.of(condition), tuple(names), (until,)),), varied)
    batch = Ensemble(job, engine=engine).run(np.array(samples, dtype=float))
    assert not batch.status.any()
    return batch.values


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("until", [30, 1e3, 1e7])
def test_an_early_peak_does_not_depend_on_the_length_of_the_run(load, engine, until):
    names = ["time_of_peak(B)", "peak(B)", "area(B)", "time_to_half(A)", "half_life(A)", "area(A, 1, 2)"]
    half = math.log(2) / 3
    expected = [*chain_peak(3, 1), 1, half, half, (math.exp(-3) - math.exp(-6)) / 3]
    assert features(load(CHAIN), names, until, points=2, engine=engine) == pytest.approx(expected, rel=3e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_each_sample_has_its_own_features(load, engine):
    a, b = 10 ** np.random.default_rng(0).uniform(-1, 3, (2, 40))
    found = sampled(load(CHAIN), ["time_of_peak(B)", "peak(B)", "area(B)"], 500.0, ("a", "b"), [a, b], engine)
    times, heights = chain_peak(a, b)
    # The top of a broad peak is level, so its time is less sharp than its height.
    assert found[0] == pytest.approx(times, rel=1e-3)
    assert found[1:] == pytest.approx(np.array([heights, 1 / b]), rel=2e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_peak_at_a_dose(load, engine):
    names = ["peak(A)", "time_of_peak(A)", "area(A)", "half_life(A)", "peak(B)"]
    found = features(load(CHAIN), names, 5000, condition="A=0; A=bolus(2, at=1234.5)", engine=engine)
    assert found == pytest.approx([2, 1234.5, 2 / 3, math.log(2) / 3, 2 * chain_peak(3, 1)[1]], rel=1e-5)


def test_repeated_doses_have_a_period_and_an_area_for_each_interval(load):
    names = ["period(A)", "amplitude(A)", "area(A, 20, 22)"]
    found = features(load(CHAIN), names, 31, condition="A=0; A=bolus(1, every=2)")
    assert found == pytest.approx([2, 0.5, 1 / 3], rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_dose_whose_time_varies(load, engine):
    times = np.linspace(3, 900, 11)
    condition = "A=0; A=bolus(1, at=when)"
    found = sampled(load(CHAIN), ["time_of_peak(B)", "peak(B)"], 1e3, ("when",), [times], engine, condition)
    assert found[0] - times == pytest.approx(chain_peak(3, 1)[0], rel=1e-4)
    assert found[1] == pytest.approx(chain_peak(3, 1)[1], rel=1e-5)


def test_no_dose_is_looked_for_after_the_last(load):
    condition = Condition.of("A=0; A=bolus(1, at=lag, every=12, count=2)")
    engine = Ensemble(Job(load(CHAIN), (Run(condition, ("area(B)",), (60.0,)),), ("lag",))).engine
    rounds = []

    def execute(plain, samples):
        rounds.append(plain)
        return plain.run(samples)

    _, found = engine.parts(np.array([[0.3, 0.4]]), execute)
    assert found["area(B)"][0] == pytest.approx(2, rel=1e-5)
    assert len(rounds) < 6


@pytest.mark.parametrize(("text", "name", "values"), [(LATE, "t0", [617.3, 5]), (CLOCKED, "v", [0.01, 0.7])])
def test_a_brief_response_to_an_event_is_found(load, text, name, values):
    found = sampled(
        load(text), ["time_of_peak(B)", "peak(B)", "area(B)"], 1e3, (name,), [values], "roadrunner"
    )
    starts = np.array(values) if name == "t0" else 6 / np.array(values)
    time, height = chain_peak(300, 100)
    assert found - [starts, [0, 0], [0, 0]] == pytest.approx(
        np.repeat([[time], [height], [0.01]], 2, 1), rel=1e-3
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_period_and_amplitude(load, engine):
    w = np.array([0.5, 2, 9])
    found = sampled(load(SPRING), ["period(X)", "amplitude(X)", "peak(Y)"], 60.0, ("w",), [w], engine)
    assert found == pytest.approx(np.array([2 * np.pi / w, [1, 1, 1], [1, 1, 1]]), rel=2e-5)


def test_a_cycle_with_two_humps_has_the_period_of_both(load):
    (period,) = features(load(SPRING), ["period(Y * (X - 1) + 0.1 * Y)"], 40)
    assert period == pytest.approx(math.pi, rel=1e-5)


@pytest.mark.parametrize(
    ("text", "name", "condition", "why"),
    [
        (CHAIN, "period(B)", None, "two full cycles"),
        (SPRING, "amplitude(X)", "d=0.1", "two full cycles"),
        (SPRING, "period(X)", "w=0.2", "two full cycles"),
        (CHAIN, "time_to_half(A)", "a=0.001", "never crosses half"),
        (CHAIN, "half_life(B)", "b=0", "never falls"),
        (CHAIN, "time_of_peak(A + B)", "b=0", "flat"),
    ],
)
def test_a_feature_that_does_not_exist_is_said_so(load, text, name, condition, why):
    course = nq.simulate(load(text), 40, readouts=[name], condition=condition)
    assert math.isnan(course[name])
    assert f"There is no {name}" in course.problems()[0]
    assert why in course.problems()[0]


def test_a_curve_that_saturates_peaks_at_its_end_and_a_plateau_at_its_start(load):
    assert features(load(CHAIN), ["time_of_peak(B)"], 100, condition="b=0") == pytest.approx([100])
    names = ["time_of_peak(a)", "area(a)", "half_life(a)"]
    assert features(load(CHAIN), names, 100, signals={"a": "pulse(7, 7.01, 2)"}) == pytest.approx(
        [7, 0.02, 0.01]
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_formulas_of_levels_parameters_time_and_features(load, engine):
    names = ["B/(A+B)", "A * exp(a * time)", "B / peak(B)"]
    course = nq.simulate(load(CHAIN), 2, readouts=["A", "B", *names], engine=engine)
    a, b = course["A"], course["B"]
    expected = np.array([b / (a + b), np.ones(101), b / chain_peak(3, 1)[1]])
    assert np.array([course[name] for name in names]) == pytest.approx(expected, rel=1e-5)
    assert nq.steady_state(load(CHAIN), readouts="2*B + 1", condition="b=0")["2*B + 1"] == pytest.approx(3)


def test_a_ratio_that_starts_undefined_still_has_features(load):
    assert features(load(CHAIN), ["area(B / (2*B))"], 4) == pytest.approx([2])


def test_the_ids_of_a_model_win(load):
    model = load("peak -> period; k*peak; peak = 2; period = 0; k = 1")
    course = nq.simulate(model, 1, readouts=["peak", "peak + period", "peak(period)", "area(peak)"])
    assert course["peak"][0] == 2
    assert course["peak + period"] == pytest.approx(2)
    assert list(course.features.values()) == pytest.approx([2 - 2 / math.e] * 2)


@pytest.mark.parametrize("engine", ENGINES)
def test_features_of_a_network(load, engine):
    network = load("A\t1\tB\n", "sif").set("w(A)=1; y0(A)=0; tau(A)=2")
    found = features(network, ["time_to_half(A)", "area(1 - A)", "peak(A)"], 1e4, engine=engine)
    assert found == pytest.approx([2 * math.log(2), 2, 1], rel=1e-4)


def test_a_name_that_looks_like_a_formula_wins(load):
    network = load("Nkx2-5\t1\tB\n", "sif").set({"w(Nkx2-5)": 0, "y0(Nkx2-5)": 1})
    assert features(network, ["area(Nkx2-5)", "peak(2 * Nkx2-5 - 1)"], 50) == pytest.approx([1, 1], rel=1e-5)


def test_a_network_under_a_pulse_and_a_dose(load):
    network = load("A\t1\tB\n", "sif").set("w(A)=0; y0(A)=0")
    names = ["time_of_peak(A)", "peak(A)", "area(A)"]
    found = features(network, names, 900, signals={"w(A)": "pulse(50, 51)"})
    assert found == pytest.approx([51, 1 - 1 / math.e, 1], rel=1e-5)
    found = features(network, names, 900, condition="A=bolus(0.5, at=70)")
    assert found == pytest.approx([70, 0.5, 0.5], rel=1e-5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("peak(Q)", "Unknown species"),
        ("paek(B)", "The features of a curve are peak"),
        ("peak(B", "not closed"),
        ("peak(B, 3, 2)", "from time 10 to 20"),
        ("peak(B, 3, 20)", "beyond the run"),
        ("peak(B / peak(B))", "cannot stand inside"),
    ],
)
def test_bad_readouts(load, name, message):
    with pytest.raises(InputError, match=message):
        nq.simulate(load(CHAIN), 10, readouts=name)


def test_a_steady_state_has_no_features(load):
    with pytest.raises(InputError, match="needs an end time"):
        nq.steady_state(load(CHAIN), readouts="peak(B)")
