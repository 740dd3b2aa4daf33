"""Doses, switches, events, hand-overs and steady states on every engine, against closed forms."""

import math

import numpy as np
import pytest
from scipy.integrate import quad

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import STEADY, Job, Run, Status

INFUSED = 200 * (1 - math.exp(-0.2)) * math.exp(-1)


@pytest.fixture(params=["auto", "roadrunner", "compiled"])
def engine(request):
    return request.param


def last(model, engine, time, readout, **options):
    """A readout at a time, which must be the same on a coarse grid and on a fine one."""
    coarse, fine = (
        nq.simulate(model, time, points=points, readouts=readout, engine=engine, **options)[readout][-1]
        for points in (2, 98)
    )
    assert coarse == pytest.approx(fine, rel=1e-6, abs=0)
    return coarse


def after_preequilibration(model, engine, before, condition, readout, time):
    runs = (
        Run(nq.Condition.of(before), (readout,), (STEADY,)),
        Run(nq.Condition.of(condition), (readout,), (time,), after=0),
    )
    batch = choose_engine(Job(model, runs), engine).run(np.empty((0, 1)))
    assert (batch.status == Status.OK).all()
    return batch.values[1, 0]


@pytest.mark.parametrize(
    "infusion",
    [
        "40 * (time >= 4) * (time < 5)",
        "piecewise(40, on, 0); on := time >= 4 && time < 5",
        "piecewise(40, abs(time - 4.5) < 0.5, 0)",
        "piecewise(40, (time - 4.5)^2 < 0.25, 0)",
    ],
)
def test_an_infusion(antimony, engine, infusion):
    model = antimony(f"drug = 0; drug' = -0.2 * drug + {infusion}")
    assert nq.simulate(model, 100, engine=engine)["drug"][10] == pytest.approx(INFUSED, rel=1e-6)
    assert last(model, engine, 10, "drug") == pytest.approx(INFUSED, rel=1e-6)


@pytest.mark.parametrize(
    ("pulse", "area"),
    [
        ("exp(-(time - 50)^2 / 2e-4)", math.sqrt(2e-4 * math.pi)),
        ("tanh(100 * (time - 50)) - tanh(100 * (time - 51))", 2),
        ("exp(-(C - 50)^2 / 2e-4)", math.sqrt(2e-4 * math.pi)),
        ("piecewise(1, xor(time > 2, time > 3), 0)", 1),
        ("max(0, 1 - abs(C - 50))", 1),
        ("piecewise(1, C >= 50 && C < 60, 0)", 10),
        ("piecewise(1, C * (100 - C) > 2499, 0)", 2),
    ],
)
def test_a_narrow_pulse_on_the_time_or_on_a_state(antimony, engine, pulse, area):
    model = antimony(f"C' = 1; C = 0; X' = {pulse}; X = 0")
    assert last(model, engine, 100, "X") == pytest.approx(area, rel=1e-5)


def test_a_gaussian_dose_that_is_cleared(antimony, engine):
    model = antimony("drug = 0; drug' = exp(-(time - 50)^2 / 2) / sqrt(2 * pi) - k * drug; k = 0.01")
    assert last(model, engine, 100, "drug") == pytest.approx(math.exp(-0.5 + 0.01**2 / 2), rel=1e-6)
    assert nq.steady_state(model, condition="k=0", engine=engine)["drug"] == pytest.approx(1, rel=1e-6)


@pytest.mark.parametrize(
    "dosing",
    ["time % 24 < 1", "time - 24 * floor(time / 24) < 1", "sin(pi * (time + 5.5) / 12) > cos(pi / 24)"],
)
def test_daily_doses(antimony, engine, dosing):
    model = antimony(f"drug = 0; drug' = piecewise(rate, {dosing}, 0) - 0.02 * drug; rate = 10")
    expected = sum(quad(lambda t: 10 * math.exp(0.02 * (t - 240)), t, t + 1)[0] for t in range(0, 240, 24))
    assert last(model, engine, 240, "drug") == pytest.approx(expected, rel=1e-6)


def test_daily_doses_settle_only_if_they_are_nothing(antimony, engine):
    model = antimony(
        "X = 0; X' = piecewise(rate, time % 24 > 22 && time % 24 < 23, 0) + 10 - 5 * X; rate = 1"
    )
    assert nq.steady_state(model, condition="rate=0", engine=engine)["X"] == pytest.approx(2)
    with pytest.raises(nq.SimulationError, match="no steady state"):
        nq.steady_state(model, engine=engine)


@pytest.mark.parametrize(
    ("trigger", "count"),
    [("time % 24 >= 12", 10), ("time == 10", 1), ("time % 24.1 == 0", 9), ("C == 7.3", 1)],
)
def test_every_event_fires(antimony, engine, trigger, count):
    model = antimony(f"C' = 1; C = 0; doses' = 0; doses = 0; at ({trigger}): doses = doses + 1")
    assert last(model, engine, 240, "doses") == count


def test_an_output_at_the_instant_of_an_event(antimony, engine):
    model = antimony("X' = 0; X = 0; at (time >= 1): X = 1; at (time > 2): X = 2; at (time == 0.3): X = 3")
    course = nq.simulate(model, times=[0.1 * 3, 1, 2, 3], engine=engine)
    assert course["X"].tolist() == [3, 1, 1, 2]


def test_a_late_jump_of_a_fast_rate(antimony, engine):
    model = antimony("A' = 100 * piecewise(0, time < 600, 1) - 100 * A; A = 0")
    assert last(model, engine, 1000, "A") == pytest.approx(1)


def test_a_steady_state_waits_for_a_late_switch(antimony, engine):
    model = antimony("A' = piecewise(1, time < 1e9, 2) - A; A = 0")
    assert nq.steady_state(model, engine=engine)["A"] == pytest.approx(2)


def test_a_steady_state_waits_for_the_hundredth_day(antimony, engine):
    model = antimony("A' = piecewise(1, floor(min(time, 3000) / 24) < 100, 2) - A; A = 0")
    assert nq.steady_state(model, engine=engine)["A"] == pytest.approx(2)


def test_a_threshold_far_below_the_start(antimony, engine):
    model = antimony("C' = -C; C = 1; X' = piecewise(1, C < 1e-11, 0); X = 0")
    assert last(model, engine, 40, "X") == pytest.approx(40 - 11 * math.log(10), rel=1e-5)


def test_a_switch_at_the_start_of_a_fast_rise(antimony, engine):
    model = antimony("C' = 1e12; C = 0; X' = ceil(C / 1e12); X = 0; Y' = -Y; Y = 1")
    assert last(model, engine, 3, "X") == pytest.approx(6)


def test_a_start_on_the_centre_of_a_smooth_term(antimony, engine):
    model = antimony("C' = 1 - C; C = 0; Y' = 0; Y = 0; X' = 1 / (1 + (C - Y)^2) - X; X = 0")
    assert nq.steady_state(model, engine=engine)["X"] == pytest.approx(0.5)


def test_a_branch_that_ends_at_its_switch(antimony, engine):
    model = antimony(
        "A' = piecewise(-sqrt(A), A > 0, 0); A = 1; B' = piecewise(sqrt(1 - time), time < 1, 0); B = 0"
    )
    course = nq.simulate(model, times=[1, 5], engine=engine)
    assert course["A"] == pytest.approx([0.25, 0], abs=1e-6) and course["B"][1] == pytest.approx(2 / 3)


def test_a_gap_that_is_only_rounding_noise(antimony, engine):
    model = antimony(
        "A -> B; A * (2 + sin(time)) - 3 * B; A = 0.7; B = 0.3; X = 0;"
        "X' = 1 + max(0, 1 - A - B) + piecewise(1 - A - B, A + B < 1, 0)"
    )
    assert last(model, engine, 30, "X") == pytest.approx(30)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("X' = piecewise(-1, X > 0, 1); X = 1", "chatters"),
        ("X' = 0; X = 0; at (time > 1 && X < 0.5): X = 1; at (X > 0.5): X = 0", "without end"),
    ],
)
def test_endless_switching_fails_with_its_cause(antimony, engine, text, cause):
    with pytest.raises(nq.SimulationError, match=cause):
        nq.simulate(antimony(text), 10, engine=engine)


def test_a_ball_bounces_and_never_falls_through_the_floor(antimony, engine):
    model = antimony("X' = V; V' = -2; X = 1; V = 0; at (X < 0): V = -0.5 * V")
    assert last(model, engine, 2.25, "X") == pytest.approx(1 / 16, rel=1e-6)
    with pytest.raises(nq.SimulationError, match="without end"):
        nq.simulate(model, 10, engine=engine)


@pytest.mark.parametrize(
    ("trigger", "before", "doses"),
    [
        ("(dose > 0), t0=false", 0, 1),
        ("(dose > 0), t0=true", 0, 1),
        ("(dose > 0), t0=false", 2, 0),
        ("(time >= 0), t0=false", 2, 1),
    ],
)
def test_triggers_at_the_hand_over(antimony, engine, trigger, before, doses):
    model = antimony(f"-> X; 1 - X; X = 1; dose = 0; at {trigger}: X = X + dose")
    found = after_preequilibration(model, engine, {"dose": before}, "dose=5", "X", 1.0)
    assert found == pytest.approx(1 + doses * 5 / math.e, rel=1e-6)


def test_a_species_that_no_reaction_changes_is_carried_over(antimony, engine):
    model = antimony("species $ligand, X; -> X; 1 + 2 * ligand - X; ligand = dose; X = 0; dose = 0")
    assert after_preequilibration(model, engine, "dose=0", "dose=3", "X", 2.0) == pytest.approx(1)
    changed = after_preequilibration(model, engine, "dose=0", "y0(ligand)=3", "X", 2.0)
    assert changed == pytest.approx(7 - 6 * math.exp(-2), rel=1e-6)


def test_a_large_variable_does_not_hide_a_small_one(antimony, engine):
    model = antimony("V' = k * V * (1 - V / 1e6); T' = 0.1 * (1e11 - T); V = 1; T = 1e11; k = 1")
    job = Job(model, (Run(nq.Condition.of(None), ("V",)),), ("k",))
    batch = choose_engine(job, engine).run(np.geomspace(1e-9, 0.1, 17)[None])
    assert batch.values[0] == pytest.approx(1e6, rel=1e-6)


@pytest.mark.parametrize("rate", [5e-11, 5e-14])
def test_a_very_slow_decay_is_followed_to_its_end(antimony, engine, rate):
    model = antimony("A' = -k * A; A = 1; k = 1")
    assert nq.steady_state(model, condition={"k": rate}, engine=engine)["A"] == pytest.approx(0, abs=1e-9)


def test_the_search_for_a_steady_state_ends_though_every_step_meets_a_quarter_of_a_wave(antimony):
    model = antimony("Y = 0; Y' = -Y; X = 0; X' = 1 + Y * sin(time) - X")
    assert nq.steady_state(model)["X"] == pytest.approx(1)
    with pytest.raises(nq.SimulationError, match="no steady state"):
        nq.steady_state(model, engine="compiled")
