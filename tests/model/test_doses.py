"""Doses, and signals with parameters, against closed forms."""

import numpy as np
import pytest
import roadrunner
from scipy.integrate import solve_ivp

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run
from netuq.model.conditions import Condition
from netuq.model.signals import parse_signal

ENGINES = ("roadrunner", "compiled")
TIMES = np.array([0, 0.5, 1, 1.3, 2.9, 4, 7, 9.5, 20])
DECAY = (
    "compartment V = 2; species C in V; out: C -> ; V * k * C; in_: -> C; V * S; C = 0; k = 0.3; S = 0; D = 2"
)


def model_of(folder, text):
    (folder / "model.ant").write_text(f"model m\n{text}\nend")
    return nq.load(folder / "model.ant")


@pytest.fixture(scope="module")
def decay(tmp_path_factory):
    return model_of(tmp_path_factory.mktemp("decay"), DECAY)


def boluses(amount, starts, k=0.3):
    return sum(amount * np.exp(-k * (TIMES - start)) * (start <= TIMES) for start in starts)


def infusions(rate, over, starts, k=0.3):
    def risen(since):
        return rate / k * -np.expm1(-k * np.maximum(TIMES - since, 0))

    return sum(risen(start) - risen(start + over) for start in starts)


CASES = {
    "C=bolus(5)": boluses(5, [0]),
    "C=1; C=bolus(5, at=1, every=3, count=3)": boluses(1, [0]) + boluses(5, [1, 4, 7]),
    "C=bolus(D, every=6), D=4": boluses(4, [0, 6, 12, 18]),
    "C=bolus(1, at=1); C=bolus(2 * own, at=1); own=3": boluses(7, [1]),
    "C=infusion(6, over=3, at=1, every=2, count=3)": infusions(2, 3, [1, 3, 5]),
    "C=bolus(5) + infusion(1, over=1e-4, at=8)": boluses(5, [0]) + infusions(1e4, 1e-4, [8]),
    "S=pulse(D, D + 1, h); h=4": infusions(4, 1, [2]),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("condition", CASES)
def test_doses_give_the_closed_form(decay, condition, engine):
    course = nq.simulate(decay, times=TIMES, condition=condition, engine=engine)
    assert course["C"] == pytest.approx(CASES[condition], rel=2e-6, abs=1e-8)
    assert course.model == decay
    assert decay.resolve(str(course.condition)) == course.condition


@pytest.mark.parametrize("condition", CASES)
def test_plain_libroadrunner_reproduces_the_export(decay, condition, tmp_path):
    decay.with_inputs(condition).save(tmp_path / "dosed.xml")
    runner = roadrunner.RoadRunner(str(tmp_path / "dosed.xml"))
    # At the very time of a bolus, libRoadRunner may report the value before it.
    between = ~np.isin(TIMES, [0, 1, 4, 7])
    found = runner.simulate(times=TIMES, selections=["[C]"])[:, 0]
    assert found[between] == pytest.approx(CASES[condition][between], rel=1e-3, abs=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_heights_and_times_vary_in_some_runs_and_leave_the_others_alone(decay, engine):
    conditions = ["C=bolus(h, at=D)", "S=pulse(D, D + w, h)", "S=steps(D: h, D + w: 0)", "", "S=pulse(1, 2)"]
    runs = tuple(Run(Condition.of(text), ("C",), tuple(TIMES)) for text in conditions)
    job = Job(decay, runs, ("h", "D", "w", "S"))
    samples = np.array([[1.0, 3.0], [0.7, 8.0], [2.0, 1e-3], [0.0, 0.2]])
    values = choose_engine(job, engine).run(samples).values
    for at, (h, start, width, level) in enumerate(samples.T):
        pulse, steady = infusions(h, width, [start]), infusions(level, 99, [0])
        wanted = [boluses(h, [start]) + steady, pulse, pulse, steady, infusions(1, 1, [1])]
        assert values[:, at] == pytest.approx(np.concatenate(wanted), rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_species_follows_a_signal_with_parameters_in_one_run_only(decay, engine):
    texts = ["C=interpolated(0: 0, D: h)", "C=3", "C=bolus(h, at=1)"]
    job = Job(decay, tuple(Run(Condition.of(text), ("C",), tuple(TIMES)) for text in texts), ("h",))
    wanted = [np.interp(TIMES, [0, 2], [0, 5]), boluses(3, [0]), boluses(5, [1])]
    found = choose_engine(job, engine).run(np.array([[5.0]])).values[:, 0]
    assert found == pytest.approx(np.concatenate(wanted), rel=1e-5, abs=1e-8)


@pytest.mark.parametrize("engine", ENGINES)
def test_doses_start_again_after_a_dosed_preequilibration(decay, engine):
    dosed = Condition.of("S=0.6; C=bolus(5, every=4, count=2)")
    job = Job(decay, (Run(dosed, ("C",)), Run(dosed, ("C",), tuple(TIMES), after=0)))
    found = choose_engine(job, engine).run(np.empty((0, 1))).values[:, 0]
    assert found == pytest.approx([2, *(2 + boluses(5, [0, 4]))], rel=1e-5)


@pytest.mark.parametrize("species", ["species $X = 0", "X = 0; X' = 0", "substanceOnly species X in V = 0"])
def test_a_dose_adds_to_any_kind_of_variable(tmp_path, species):
    model = model_of(tmp_path, f"compartment V = 3; {species}")
    signal = parse_signal("bolus(1, at=1) + infusion(4, over=2, every=1.5, count=2)")
    course = nq.simulate(model, times=TIMES, signals={"X": signal})
    assert course["X"] == pytest.approx([0, 1, 3, 3.6, 7.8, 9, 9, 9, 9])
    assert signal(TIMES) == pytest.approx(course["X"])


def test_a_network_takes_doses_and_signals_with_parameters():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"]).set("w(r1)=0; tau(A)=2")
    condition = Condition.of("w(r1)=pulse(5, 5 + width, 0.5); A=bolus(h, at=1, every=3, count=2)")
    job = Job(network, (Run(condition, ("A",), tuple(TIMES)),), ("h", "width", "tau(B)"))
    found = choose_engine(job, "auto", samples=9).run(np.array([[0.4], [0.01], [1.0]])).values[:, 0]
    assert found == pytest.approx(boluses(0.4, [1, 4], 0.5) + infusions(0.25, 0.01, [5], 0.5), abs=1e-7)

    def rate(time, y):
        a, beta = 0.8 * np.exp(-time / 2), (0.5**1.4 - 1) / (2 * 0.5**1.4 - 1)
        return beta * a**1.4 / (beta - 1 + a**1.4) - y

    wanted = solve_ivp(rate, (0, 20), [0], t_eval=TIMES, rtol=1e-9, atol=1e-11).y[0]
    assert nq.simulate(network, times=TIMES, condition="A=bolus(0.8)")["B"] == pytest.approx(wanted, abs=1e-6)
    exported = network.with_inputs("A=bolus(0.8)")
    assert nq.simulate(exported, times=TIMES)["B"] == pytest.approx(wanted, abs=1e-6)


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("C=bolus(-1)", "'amount' must be at least 0"),
        ("C=bolus(1, at=-2)", "0 or later"),
        ("C=bolus(1, at=when); when=-2", "0 or later"),
        ("C=bolus(1, 2)", "at=1"),
        ("C=bolus(10 mg)", "model's units"),
        ("C=bolus(1, evry=2)", "every"),
        ("C=bolus(1, count=3)", "every=12"),
        ("C=bolus(1, every=0)", "above 0"),
        ("C=bolus(1, every=1e-9)", "number of doses"),
        ("C=infusion(1)", "over=2"),
        ("C=bolus(size)", "size=1"),
        ("C=bolus(C)", "changes with time"),
        ("k=bolus(1)", "k=steps"),
    ],
)
def test_a_bad_dose_is_refused_with_its_remedy(decay, condition, message):
    with pytest.raises(nq.InputError, match=message):
        nq.simulate(decay, 10, condition=condition)


def test_endless_doses_have_no_steady_state(decay):
    with pytest.raises(nq.InputError, match="count"):
        nq.steady_state(decay, condition="C=bolus(1, every=2)")
