import math
import pickle
import subprocess
import sys

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from support import CORPUS, hill, random_network

import netuq as nq
from netuq.engines.job import STEADY, Job, Run, Status
from netuq.engines.roadrunner.engine import RoadRunnerEngine
from netuq.model.conditions import Condition
from netuq.model.logic.expression import NOT, fold

CHAIN = nq.LogicNetwork.from_rules(["=> A", "A => B"])
TOGGLE = nq.LogicNetwork.from_rules(["!A => B", "!B => A"]).set("n=3")
RING = nq.LogicNetwork.from_rules(["!A => B", "!B => C", "!C => A"]).set("n=6; y0(A)=0.5")
DECAY = "compartment C = 2; species A in C, B in C; J: A -> B; C * k2 * A; k2 = 2 * k1; k1 = 1; A = 3; B = 0"


def run(condition, readouts, *times, after=None):
    return Run(nq.Condition.of(condition), tuple(readouts), times or (STEADY,), after)


def rate(reaction, state, dialect):
    def activation(name):
        return hill(state[name], reaction.n, reaction.EC50)

    def combine(kind, values):
        return math.prod(values) if kind == "and" else 1 - math.prod(1 - value for value in values)

    if dialect == "netflux" or reaction.is_input:
        return reaction.w * fold(reaction.left_side, activation, lambda value: 1 - value, combine)
    terms = [abs((one[-1] == NOT) - reaction.w * activation(one[0])) for one in reaction.reactants]
    return max(math.prod(terms) / np.mean(terms) ** (len(terms) - 1), min(terms)) if any(terms) else 0


@pytest.mark.parametrize("seed", range(6))
def test_against_the_equations_solved_by_scipy(seed):
    network = random_network(seed, nested=seed < 3, dialect="netflux" if seed < 3 else "mean-normalised")

    def derivative(_, y):
        state, idle = dict(zip(network.species_ids, y, strict=True)), dict.fromkeys(network.species_ids, 1.0)
        for reaction in network.reactions:
            idle[reaction.product] *= 1 - rate(reaction, state, network.dialect)
        return [(one.ymax * (1 - idle[one.id]) - state[one.id]) / one.tau for one in network.species]

    start = [one.y0 for one in network.species]
    expected = solve_ivp(derivative, (0, 3), start, "LSODA", [0, 1.5, 3], rtol=1e-10, atol=1e-12).y.T
    assert nq.simulate(network, 3, points=3).values == pytest.approx(expected, abs=1e-7)


def test_samples_conditions_and_clamps():
    runs = run(None, "AB"), run("clamp(A)=0.3", "AB"), run("w(A)=1; tau(A)=2", "A", 1.0)
    engine = RoadRunnerEngine(Job(CHAIN, runs, ("w(A)",)))
    engine.run(np.array([[0.1]]))
    batch = pickle.loads(pickle.dumps(engine)).run(np.array([[0.2, 0.7]]))
    expected = [[w, hill(w), 0.3, hill(0.3), 1 - math.exp(-0.5)] for w in (0.2, 0.7)]
    assert pytest.approx(np.array(expected), abs=1e-7) == batch.values.T


def test_a_run_continues_from_an_earlier_one():
    runs = run("y0(B)=1", "AB"), run(None, "AB", after=0), run("y0(A)=1; y0(B)=0.1", "AB", after=0)
    values = RoadRunnerEngine(Job(TOGGLE, runs)).run(np.empty((0, 1))).values
    assert values[:, 0] == pytest.approx([0, 1, 0, 1, 1, 0], abs=1e-7)


def test_an_oscillation_is_unsettled_and_so_is_what_follows():
    batch = RoadRunnerEngine(Job(RING, (run(None, "A"), run("n(r1)=1", "A", 1.0, after=0)))).run(
        np.empty((0, 1))
    )
    assert batch.status[:, 0].tolist() == [Status.UNSETTLED] * 2 and np.isnan(batch.values).all()


def test_switched_gates():
    network = nq.LogicNetwork.from_rules(["A & B => C", "=> A", "=> B"]).set("w(A)=0.4")
    job = Job(network, (run({"B": nq.Steps([1], [0.7])}, "C"),), ("switch(C)", "w(r1)"))
    values = RoadRunnerEngine(job).run(np.array([[0, 1], [0.5, 0.5]])).values[0]
    a, b = hill(0.4), hill(0.7)
    assert values == pytest.approx([a * b / 2, 1 - (1 - a / 2) * (1 - b / 2)], abs=1e-7)


def test_a_saddle_is_reported():
    saddle = nq.steady_state(TOGGLE)
    assert saddle["A"] == pytest.approx(0.5, abs=1e-7) and not saddle.stable and "unstable" in repr(saddle)
    assert nq.steady_state(TOGGLE, condition="y0(A)=0.1").stable
    assert nq.steady_state(TOGGLE, condition="clamp(A)=0.5").stable


@pytest.mark.parametrize(
    ("signal", "area"),
    [
        (nq.Pulse(50, 50.001), 1e-3),
        (nq.Steps({50: 1, 50.001: 0}), 1e-3),
        (nq.Interpolated([50, 50.001, 50.002], [0, 1, 0]), 1e-3),
        ("(t > 50) * (t < 50.001)", 1e-3),
        ("abs(t - 50) < 0.0005", 1e-3),
        ("exp(-((t - 50) / 0.001)^2)", math.sqrt(math.pi) * 1e-3),
        ("piecewise(sqrt(1 - t), t < 1, 0)", 2 / 3),
        ("t > 0", 100),
    ],
    ids=str,
)
def test_a_short_pulse_is_never_missed(antimony, signal, area):
    course = nq.simulate(antimony("x' = u; x = 0; u = 0"), 100, points=2, signals={"u": signal})
    assert course["x"][-1] == pytest.approx(area, rel=1e-6)


def test_a_signal_takes_its_new_value_at_a_jump():
    course = nq.simulate(CHAIN, times=[0.5, 1, 1 + 2e-16, 2], signals={"B": nq.Pulse(1, 2)})
    assert course["B"].tolist() == [0, 1, 1, 0]


def test_events_see_a_signal_jump(antimony):
    model = antimony("x' = 1; x = 0; u = 0; n = 0; at u > 0.5: n = n + 1")
    signals = {"u": nq.Steps({1: 1, 2: 0, 3: 1})}
    assert nq.simulate(model, times=[0.5, 2.5, 4], signals=signals, readouts="n")["n"].tolist() == [0, 1, 2]


def test_a_delayed_event_does_not_reach_the_next_run(antimony):
    model = antimony("x' = 1; x = 0; n = 0; d = 2; at d after x > 1: n = n + 1")
    for until, delay, count in [(2, 2, 0), (4, 2, 1), (2, 0.5, 1), (4, 2, 1)]:
        assert nq.simulate(model.set({"d": delay}), until, readouts="n")["n"][-1] == count


def test_kinetic_values_follow_and_do_not_linger(antimony):
    conditions = "k1=2; C=5", "y0(A)=1", "k2=1", "clamp(A)=4", None
    job = Job(antimony(DECAY), tuple(run(one, ["A", "J"], 1.0) for one in conditions))
    ends = np.array([3 * math.exp(-4), math.exp(-2), 3 * math.exp(-1), 4, 3 * math.exp(-2)])
    expected = np.column_stack([ends, ends * [20, 4, 2, 4, 4]]).ravel()
    assert RoadRunnerEngine(job).run(np.empty((0, 1))).values[:, 0] == pytest.approx(expected, rel=1e-7)


def test_a_kinetic_run_continues(antimony):
    runs = run(None, "A", 1.0), run("k1=2", "AB", 0.5, after=0), run("y0(A)=1", "AB", 0.0, after=0)
    values = RoadRunnerEngine(Job(antimony(DECAY), runs)).run(np.empty((0, 1))).values[:, 0]
    first, second = 3 * math.exp(-2), 3 * math.exp(-4)
    assert values == pytest.approx([first, second, 3 - second, 1, 3 - first], rel=1e-7)


def test_tiny_concentrations_are_solved_as_exactly(antimony):
    course = nq.simulate(antimony(DECAY.replace("A = 3", "A = 3e-15")), 1)
    assert course["B"][-1] == pytest.approx(3e-15 * (1 - math.exp(-2)), rel=1e-7, abs=0)


def test_kinetic_steady_states(antimony):
    switch = antimony("x' = -x * (x - 1) * (x - 2); x = 1.1")
    assert nq.steady_state(switch)["x"] == pytest.approx(2)
    assert not nq.steady_state(switch.set("x=1")).stable
    slow = nq.steady_state(antimony("A -> B; 1e-7 * A - 3e-7 * B; A = 4; B = 0"))
    assert slow.stable and slow["B"] == pytest.approx(1)
    with pytest.raises(nq.SimulationError, match="no steady state"):
        nq.steady_state(antimony("x' = 1; x = 0"))


def test_a_failure_raises_once_and_is_a_status_in_a_batch(antimony):
    model = antimony("x' = k * x^2; x = 1; k = 1")
    with pytest.raises(nq.SimulationError, match="failed"):
        nq.simulate(model, 2)
    batch = RoadRunnerEngine(Job(model, (run(None, "x", 2.0),), ("k",))).run(np.array([[1, 0.25]]))
    assert batch.status[0].tolist() == [Status.FAILED, Status.OK] and batch.values[0, 1] == pytest.approx(2)


def test_a_failure_prints_nothing_of_the_solver(tmp_path):
    (tmp_path / "m.ant").write_text("x' = x^2; x = 1")
    command = [sys.executable, "-m", "netuq", "simulate", tmp_path / "m.ant", "--until", "2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1), done.stderr


def test_an_undefined_rule_is_reported(antimony):
    course = nq.simulate(antimony("species A = 0, R; A' = 1; R := A / A"), 1, points=2)
    assert math.isnan(course["R"][0]) and course["R"][1] == 1 and "for R" in course.problems()[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"until": -1}, "above 0"),
        ({"until": 1, "points": 1}, "at least 2"),
        ({"until": 1, "points": 10**12}, "limit"),
        ({"times": [2, 1]}, "increase"),
        ({"times": [1], "until": 1}, "either"),
        ({"readouts": ["C"]}, "Unknown species"),
        ({"signals": {"A": "2 * sin(t)"}}, "from 0 to 1"),
        ({"engine": "fast"}, "Unknown engine"),
    ],
)
def test_bad_requests(options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.simulate(CHAIN, **options)


def test_a_result_is_not_overwritten_by_the_next():
    first = nq.simulate(CHAIN, 1)
    nq.simulate(CHAIN.set("w(A)=0.1"), 1)
    assert first["A"][-1] == pytest.approx(1 - math.exp(-1))


def test_a_tiny_model_that_starts_empty_is_solved_as_exactly(antimony):
    course = nq.simulate(antimony("-> A; k; A -> ; A; A = 0; k = 1e-12"), 1)
    assert course["A"][-1] == pytest.approx(1e-12 * (1 - math.exp(-1)), rel=1e-7, abs=0)


@pytest.mark.parametrize("kind", ["logic", "switched", "kinetic"])
def test_a_clamp_of_nan_leaves_the_species_free(antimony, kind):
    network = nq.LogicNetwork.from_rules(["=> A", "A & A => B"]).set("clamp(A)=0.1")
    model = antimony("-> A; 1 - A; A = 0").set("clamp(A)=0.1") if kind == "kinetic" else network
    varied = ("clamp(A)", "switch(B)")[: 1 + (kind == "switched")]
    job = Job(model, (Run(Condition(), ("A",), (1.0,)),), varied)
    batch = RoadRunnerEngine(job).run(np.array([[math.nan, 0.3], [1, 1]])[: len(varied)])
    assert batch.values[0] == pytest.approx([1 - math.exp(-1), 0.3])


@pytest.mark.corpus
def test_a_run_that_ends_at_a_pole_fails_on_both_engines():
    """With some parameters this glycolysis turns negative, and then meets a pole of a rate law."""
    model = nq.load(CORPUS / "sbml_core" / "BIOMD0000000064.xml")
    vary = {"parameters": "loguniform(0.8, 1.25) * nominal"}
    design = nq.uq.outputs(model, vary=vary, samples=13, seed=1, until=0.1, workers=1).design
    last = nq.Draws(design.names, design.block(11, 13).T).to_frame()
    for engine in ("roadrunner", "compiled"):
        study = nq.uq.outputs(model, design=last, until=10, engine=engine, workers=1)
        assert np.isnan(study["BPG"]).ravel().tolist() == [False, True]


@pytest.mark.parametrize("faint", [1e-9, 1e-12, 1e-15])
def test_a_faint_species_beside_a_plentiful_one_is_solved_as_exactly(antimony, faint):
    model = antimony(
        f"species E = 100, B = 0; -> B; {faint} * E / 100; B -> ; B * B / {faint}; seen := B / {faint}"
    )
    times = [0.5, 3, 10, 20]
    assert nq.simulate(model, times=times, readouts="seen")["seen"] == pytest.approx(np.tanh(times), rel=1e-6)
    assert nq.steady_state(model)["B"] / faint == pytest.approx(1, rel=1e-6)


def test_rounding_noise_is_not_followed_as_a_faint_species(antimony):
    model = antimony("A' = -A; A = 1; N' = (sin(1e3 * A)^2 + cos(1e3 * A)^2) - 1; N = 0")
    course = nq.simulate(model, 10)
    assert course["A"] == pytest.approx(np.exp(-course.times), abs=1e-8) and abs(course["N"]).max() < 1e-12
