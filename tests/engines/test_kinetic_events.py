"""Switches and events in the compiled engine, where each lane meets its own, against closed forms."""

import math

import numpy as np
import pytest
from compiled_suite import MATCHES, outcome
from sbml_suite import cases

import netuq as nq
from netuq.engines.job import STEADY, Job, Run, Status
from netuq.engines.kinetic.engine import CompiledKineticEngine


def at(model, time, readouts="X", condition=None, **varied):
    """The readouts at a time, for each value of the varied parameters."""
    run = Run(nq.Condition.of(condition), tuple(readouts.split()), (time,))
    samples = np.array(list(varied.values()), dtype=float).reshape(len(varied), -1 if varied else 1)
    return CompiledKineticEngine(Job(model, (run,), tuple(varied))).run(samples).values.squeeze()


def test_every_case_of_a_piecewise_counts(antimony):
    model = antimony(
        "X' = piecewise(0, time < 1, 1, time < 2, 0); Y' = piecewise(0, k < 4, 1, k < 6, 0);"
        "Z' = -Z * piecewise(1, mode == 1, 2 * Z, mode == 2, 3); X = 0; Y = 0; Z = 1; k = 0; mode = 2"
    )
    found = at(model, 3.0, "X Y Z", k=[3, 5, 7])
    np.testing.assert_allclose(found, [[1, 1, 1], [0, 3, 0], [1 / 7] * 3], rtol=1e-7)


def test_each_lane_finds_its_own_window_however_narrow(antimony):
    model = antimony("C' = 1; X' = piecewise(1, C >= on && C < on + w, 0); C = 0; X = 0; on = 1; w = 1")
    widths = np.geomspace(1e-5, 10, 21)
    np.testing.assert_allclose(at(model, 1e4, on=np.linspace(1, 80, 21), w=widths), widths, rtol=1e-6)


def test_a_sampled_period_and_a_lane_that_is_alone(antimony):
    model = antimony("X' = piecewise(1, time % period < 0.05, 0); X = 0; period = 1")
    periods = np.array([0.1, 0.7, 3, 24, 49, 0.3, 1.1, 7, 13, 200])
    together = at(model, 100.07, period=periods)
    np.testing.assert_allclose(together, 0.05 * np.ceil(100.07 / periods), rtol=1e-9)
    assert at(model, 100.07, period=periods[1:2]) == together[1]


def test_an_event_on_a_state_fires_at_every_crossing(antimony):
    model = antimony("A' = -k * A; A = 1; k = 1; X = 0; T = 0; at (A < 0.5): X = X + 1, T = time, A = 1")
    rates = np.geomspace(0.01, 3, 19)
    counts = np.floor(100 * rates / math.log(2))
    np.testing.assert_allclose(
        at(model, 100.0, "X T", k=rates), [counts, counts * math.log(2) / rates], rtol=1e-7
    )


def test_a_peak_that_barely_passes_a_threshold(antimony):
    model = antimony("A' = B; B' = -A; X' = piecewise(1, A > level, 0); A = 0; B = 1; X = 0; level = 0")
    levels = np.array([0.5, 0.99, 0.9999, 1.0001])
    expected = 10 * np.arccos(levels.clip(max=1))
    np.testing.assert_allclose(at(model, 10 * math.pi, level=levels), expected, rtol=2e-3)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A' = -A; A = 1; at (A < 1e-12): X = time", 12 * math.log(10)),
        ("A' = -A / 10; A = 1; X' = floor(-10 * ln(A) / 30)", 120),
        ("A' = B; B' = 1; A = 0; B = 0; X' = piecewise(1, A / B > 5, 0)", 90),
        ("X' = exp(-(time^2 - 100 * time + 2500))", math.sqrt(math.pi)),
        ("X' = 1e9 * time^2 * exp(-1000 * time)", 2),
        ("C' = 1; C = 0; X' = 1 / (1 + ((C - 70) / 0.01)^8)", 0.01 * math.pi / 4 / math.sin(math.pi / 8)),
        ("A' = 2 * time; A = 0; at (rateOf(A) > 7): X = time", 3.5),
    ],
)
def test_awkward_gaps(antimony, text, expected):
    assert at(antimony(f"X = 0; {text}"), 100.0) == pytest.approx(expected, rel=1e-6)


def test_a_hill_pulse_on_a_clock_with_a_sampled_exponent(antimony):
    model = antimony("C' = 1; X' = C^n / (50^n + C^n) - C^n / (51^n + C^n); C = 0; X = 0; n = 2")
    exponents = np.array([10.0, 40])
    expected = math.pi / exponents / np.sin(math.pi / exponents)
    np.testing.assert_allclose(at(model, 1e6, n=exponents), expected, rtol=1e-5)


def test_priorities_persistence_and_the_time_of_values(antimony):
    model = antimony(
        "X = 1; Y = 0; Z = 0; p = 0; at (time > 1), priority = p, fromTrigger = false: X = 2 * X;"
        "at (time > 1), priority = 1, fromTrigger = false: X = X + 3; at (time > 1), priority = -1: Y = X;"
        "at (time > 1 && X < 2), priority = -2, persistent = false: Z = 1"
    )
    assert at(model, 2.0, "X Y Z", p=[0, 2]).tolist() == [[8, 5], [1, 1], [0, 0]]


def test_a_new_size_keeps_amounts(antimony):
    model = antimony(
        "compartment V = 1; species X in V, Y in V, Z in V; X = 4; Y = 4; Z = 0; X -> ; V * X; Z' = 1;"
        "at (time >= 1): V = 4"
    )
    np.testing.assert_allclose(at(model, 2.0, "X Y Z"), [math.exp(-2), 1, 1.25], rtol=1e-7)


def test_signals_trigger_events_and_clamps_overrule_them(antimony):
    model = antimony("S = 0; X = 0; at (S > 0.5): X = time")
    assert at(model, 3.0, condition={"S": nq.Pulse(3, 4)}) == 3
    assert at(model, 3.0, condition={"S": nq.Interpolated({0: 0, 2.5: 1})}) == pytest.approx(1.25)
    assert at(model, 3.0, condition={"S": nq.Pulse(1, 2), "clamp(X)": 7}) == 7


def test_chatter_fails_only_its_own_sample(antimony):
    model = antimony("X' = piecewise(-1, X > 0, rise); X = 1; rise = 0")
    job = Job(model, (Run(nq.Condition.of(None), ("X",), (5.0,)),), ("rise",))
    batch = CompiledKineticEngine(job).run(np.array([[-2.0, 1, 0]]))
    assert batch.status[0].tolist() == [Status.OK, Status.FAILED, Status.OK]
    np.testing.assert_allclose(batch.values[0], [-8, np.nan, 0], atol=1e-9)


def test_a_steady_state_is_not_declared_before_a_count_of_days_is_up(antimony):
    model = antimony("X' = 1 - X + dose * (floor(time / 24) > 1000) * sin(time); X = 0; dose = 0")
    np.testing.assert_allclose(at(model, STEADY, dose=[0, 1]), [1, np.nan])


@pytest.mark.corpus
def test_every_case_of_the_sbml_test_suite_with_plain_events(tmp_path):
    others = {"EventWithDelay", "RandomEventExecution", "AlgebraicRule", "FastReaction", "CSymbolDelay"}
    chosen = [case for case in cases().values() if "EventNoDelay" in case.tags and not case.tags & others]
    verdicts = {case.number: outcome(case, tmp_path)[1] for case in chosen}
    # This one has no such tag, yet tests the random order.
    assert "random order" in verdicts.pop("01588")
    assert len(verdicts) > 150 and verdicts == dict.fromkeys(verdicts, MATCHES)


def test_a_faint_concentration_is_as_accurate_in_a_small_compartment_that_an_event_resizes(antimony):
    model = antimony(
        "compartment V = 1e-9; species A in V; A = 0; -> A; V * (1e-9 - A^2 / 1e-9); E = 1; E' = -1e-3 * E;"
        "at (time > 20): V = 2 * V"
    )
    course = nq.simulate(model, times=[0.5, 3, 10], engine="compiled")
    assert course["A"] / 1e-9 == pytest.approx(np.tanh([0.5, 3, 10]), rel=1e-6)
