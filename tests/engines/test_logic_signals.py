"""Logic networks under signals on the compiled engine, against closed forms, SciPy and libRoadRunner."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from support import hill, random_network

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Job, Run, Status
from netuq.engines.logic.engine import CompiledLogicEngine
from netuq.engines.referee.cross_check import cross_check
from netuq.engines.referee.scipy_logic import LogicReference
from netuq.engines.roadrunner.engine import RoadRunnerEngine
from netuq.errors import InputError, SimulationError

NOMINAL = np.empty((0, 1))
SOURCE = nq.LogicNetwork.from_rules(["=> A", "A => B"])
LATCH = nq.LogicNetwork.from_rules(["=> S", "S => M", "M => M", "M & !S => Out"]).set("n=4; w(r3)=0.9")


def job_of(network, condition, times, varied=()):
    return Job(network, (Run(nq.Condition.of(condition), network.species_ids, tuple(times)),), varied)


def compiled(job, samples=NOMINAL):
    batch = CompiledLogicEngine(job).run(np.array(samples, dtype=float))
    assert not batch.status.any()
    return job.values_of(0, batch.values)


def test_a_pulse_of_any_length_follows_its_closed_form():
    widths = np.array([1e-9, 1e-4, 0.3, 2.0])
    found = compiled(job_of(SOURCE, "w(A)=pulse(50, 50 + d, 0.8)", [53.0], ("d",)), [widths])
    np.testing.assert_allclose(found[0, 0], 0.8 * np.expm1(widths) * np.exp(-3), rtol=1e-4, atol=1e-14)


def test_a_ramp_of_varying_height_follows_its_closed_form():
    heights, times = np.linspace(0, 1, 100), np.array([0.0, 1.0, 2.5, 4.0])[:, None]
    found = compiled(job_of(SOURCE, "w(A)=interpolated(0: 0, 4: h)", times[:, 0], ("h",)), [heights])
    np.testing.assert_allclose(found[:, 0], heights / 4 * (times + np.expm1(-times)), atol=1e-6)


@pytest.mark.parametrize(
    ("formula", "peak", "area"),
    [
        ("h * exp(-((t - 37) / 0.001)^2)", 37, 0.001 * np.sqrt(np.pi)),
        ("h * t * 1e4 * exp(-1e4 * t)", 0, 1e-4),
    ],
)
def test_a_narrow_smooth_pulse_is_not_missed(formula, peak, area):
    job = job_of(SOURCE.set("tau(A)=100"), f"w(A)=formula({formula})", [100.0], ("h",))
    left = area / 100 * np.exp((peak - 100) / 100)
    np.testing.assert_allclose(compiled(job, [[1, 0.5]])[0, 0], [left, left / 2], rtol=1e-3)


@pytest.mark.parametrize("tau", [1e-3, 1, 1e3])
@pytest.mark.parametrize(
    "signal",
    ["steps(0: 0.2, 1: 0.9, 4: 0.1)", "interpolated(1: 0, 2: 1.4, 3: 0.2)", "formula(sqrt(t) / 2 * (t < 4))"],
)
def test_a_clamp_is_its_signal_also_at_a_jump(signal, tau):
    times = np.linspace(0, 4, 17)
    job = job_of(SOURCE.set({"tau(A)": tau}), f"clamp(A)={signal}", times)
    (followed,) = job.runs[0].condition.signals.values()
    np.testing.assert_allclose(compiled(job)[:, 0, 0], followed(times), atol=1e-7)


def by_scipy(network, inputs, breakpoints, times):
    """The manual's equations, written out here. `inputs(t)` gives the parameters that move, by name."""

    def rates(time, state, start, stop):
        moved = inputs(np.clip(time, start, np.nextafter(stop, 0)))
        levels, idle = (
            dict(zip(network.species_ids, state, strict=True)),
            dict.fromkeys(network.species_ids, 1),
        )
        for reaction in network.reactions:
            rate = moved.get(f"w({reaction.id})", reaction.w)
            for reactant in reaction.reactants:
                (source,) = set(reactant) & set(levels)
                term = hill(np.clip(levels[source], 0, 1), reaction.n, reaction.EC50)
                rate *= term if len(reactant) == 1 else 1 - term
            idle[reaction.product] *= 1 - rate
        return [
            (moved.get(f"ymax({s.id})", s.ymax) * (1 - idle[s.id]) - levels[s.id]) / s.tau
            for s in network.species
        ]

    state, found = [species.y0 for species in network.species], {}
    for span in pairwise(sorted({0.0, *breakpoints, *times})):
        state = found[span[1]] = solve_ivp(rates, span, state, "DOP853", args=span, rtol=1e-9, atol=1e-11).y[
            :, -1
        ]
    return np.array([found[time] for time in times])


@pytest.mark.parametrize("seed", range(4))
def test_random_networks_with_loops_agree_with_an_independent_solve(seed):
    network, times = random_network(seed, size=6, nested=False), (0.7, 2.0, 3.3, 6.0)
    condition = (
        "w(r1)=pulse(t0, t0 + 0.5, 0.9); w(r2)=interpolated(0.5: 0, 2: h, 5: h / 3); "
        "w(r3)=formula(h * sin(t)^2 * (t < 4)); ymax(S2)=steps(0: 1, 3: 0.2)"
    )
    # So many samples get the coarser tolerance.
    samples = np.random.default_rng(seed).uniform(0.1, 1, (2, 70)) * [[4], [1]]
    found = compiled(job_of(network, condition, times, ("t0", "h")), samples)
    t0, h = samples[:, -1]

    def inputs(t):
        return {
            "w(r1)": 0.9 * (t0 <= t < t0 + 0.5),
            "w(r2)": np.interp(t, [0.5, 2, 5], [0, h, h / 3]),
            "w(r3)": h * np.sin(t) ** 2 * (t < 4),
            "ymax(S2)": 1 if t < 3 else 0.2,
        }

    expected = by_scipy(network, inputs, [t0, t0 + 0.5, 0.5, 2, 3, 4, 5], times)
    np.testing.assert_allclose(found[:, :, -1], expected, rtol=0, atol=2e-6)


@pytest.mark.parametrize(
    ("seed", "referee"), [(1, RoadRunnerEngine), (2, LogicReference), (3, LogicReference)]
)
def test_drugs_clamps_steady_states_and_continued_runs_agree_with_the_referees(seed, referee):
    dialect = "mean-normalised" if seed == 3 else "netflux"
    network = random_network(seed, size=6, nested=seed != 3, dialect=dialect)
    everyone, course = network.species_ids, (0.0, 1.0, 2.5, 4.0)
    conditions = [
        ("w(r1)=interpolated(0: 1, 3: h); noncompetitive_antagonist(S1)=0.4", (*course, STEADY), None),
        ("w(r1)=pulse(1, 2); competitive_agonist(S2)=interpolated(1: 0, 2: h)", course, None),
        ("clamp(S0)=interpolated(0: 0, 2: h); noncompetitive_agonist(S3)=steps(1: 0.5)", (1.0, STEADY), 1),
        ("ymax(S1)=0", course, None),
    ]
    runs = tuple(Run(nq.Condition.of(text), everyone, times, after) for text, times, after in conditions)
    job, samples = Job(network, runs, ("w(r2)", "h", "tau(S0)")), np.array([[0.5, 0.9], [0.3, 0.7], [0.4, 2]])
    ours, theirs = (
        pickle.loads(pickle.dumps(CompiledLogicEngine(job))).run(samples),
        referee(job).run(samples),
    )
    assert not ours.status.any() and not theirs.status.any()
    np.testing.assert_allclose(ours.values, theirs.values, rtol=0, atol=1e-6)


def test_the_output_grid_does_not_change_a_result():
    network, condition = random_network(5), "w(r1)=pulse(3, 3.01); w(r2)=formula(sin(t)^2)"
    coarse, fine = (compiled(job_of(network, condition, np.linspace(0, 8, points))) for points in (3, 801))
    np.testing.assert_array_equal(coarse, fine[::400])


def test_a_steady_state_remembers_a_late_pulse_and_sees_the_last_level():
    job = job_of(LATCH, "w(S)=steps(5000: 1, 5000 + d: h)", [STEADY], ("d", "h"))
    source, memory, out = compiled(job, [[0.01, 5, 5], [0, 0, 0.3]])[0]
    assert source.tolist() == [0, 0, 0.3]
    assert memory[0] < 1e-6 and memory[1:].min() > 0.8
    np.testing.assert_allclose(out, hill(memory, 4) * (1 - hill(source, 4)), atol=1e-12)


def test_an_undefined_signal_fails_only_its_sample():
    job = job_of(SOURCE, "clamp(A)=pulse(1, 2, sqrt(h))", [3.0], ("h",))
    assert CompiledLogicEngine(job).run(np.array([[0.5, -1]])).status.tolist() == [[Status.OK, Status.FAILED]]


def test_a_symmetric_switch_under_a_signal_is_tied():
    toggle = nq.LogicNetwork.from_rules(["=> S", "S & !B => A", "S & !A => B"]).set("n=4")
    ensemble = Ensemble(job_of(toggle, "w(S)=interpolated(0: 0, 3: h)", [STEADY], ("h",)), engine="compiled")
    assert ensemble.run(np.array([[0.1, 1.0]])).status.tolist() == [[Status.OK, Status.TIED]]


def test_the_cross_check_confirms_right_results_and_refutes_wrong_ones():
    class Late(CompiledLogicEngine):
        def run(self, samples):
            return super().run(samples + 0.01)

    conditions = [f"w(S)=pulse(t{at}, 4)" for at in range(6)]
    runs = tuple(Run(nq.Condition.of(text), ("M",), (3.0,)) for text in conditions)
    job = Job(LATCH, runs, tuple(f"t{at}" for at in range(6)))
    samples = np.random.default_rng(0).uniform(0, 1, (6, 8))
    cross_check(CompiledLogicEngine(job), samples)
    with pytest.raises(SimulationError, match="disagree"):
        cross_check(Late(job), samples)


@pytest.mark.parametrize(
    "condition", ["n(r2)=steps(0: 1, 1: h)", "w(A)=formula(exp(-t / h))", "w(A)=formula(t < h)", "A=bolus(h)"]
)
def test_other_inputs_go_to_roadrunner(condition):
    job = job_of(SOURCE, condition, [2.0], ("h",))
    assert choose_engine(job, samples=100).name == "roadrunner"
    with pytest.raises(InputError, match="compiled engine"):
        choose_engine(job, "compiled")


def test_screens_at_several_times_follow_a_signal_as_on_roadrunner():
    options = {"background": "w(S)=interpolated(0: 0, 2: 1, 4: 0)", "until": [1, 3, 9], "workers": 1}
    ours, theirs = (nq.knockdowns(LATCH, engine=engine, **options) for engine in ("auto", "roadrunner"))
    assert ours.provenance.engine == "compiled"
    pd.testing.assert_frame_equal(ours.table, theirs.table, rtol=0, atol=1e-6)


def test_a_fit_finds_the_height_of_a_signal_and_predicts_under_another():
    times = np.array([1.0, 2.0, 3.0, 4.0])
    data = pd.DataFrame({"time": times, "A": 0.6 / 4 * (times + np.expm1(-times))})
    signals = {"w(A)": "interpolated(0: 0, 4: h)"}
    problem = nq.Problem(SOURCE, data, signals=signals, noise=0.002, priors={"h": "uniform(0, 1)"})
    fit = nq.fit(problem, starts=4, seed=1, workers=1)
    assert fit.provenance.engine == "compiled"
    bands = fit.predict([2.0], signals={"w(A)": "pulse(1, 2, h)"}).table
    assert bands["median"].iloc[0] == pytest.approx(0.6 * -np.expm1(-1), abs=0.002)


def test_screens_vary_the_height_of_a_signal(tmp_path):
    options = {
        "background": "w(A)=interpolated(0: 0, 4: h)",
        "until": [2, 4],
        "readouts": ["A"],
        "workers": 1,
    }
    options |= {"vary": {"h": "uniform(0.5, 0.7)"}, "samples": 400, "seed": 1}
    library = tmp_path / "drugs.csv"
    library.write_text(
        "drug,target,action,binding\nx,A,antagonist,non-competitive\ny,A,antagonist,competitive\n"
    )
    table = nq.drugs(SOURCE, library, dose=0.5, **options).table
    times = np.array([2.0, 4.0])
    halved = -0.5 * 0.6 / 4 * (times + np.expm1(-times))
    np.testing.assert_allclose(table.loc["x", "change"], halved, rtol=0.02)
    assert not nq.drug_pairs(SOURCE, library, dose=0.5, **options).problems()
