"""Short smooth inputs, written in many ways, against Gauss-Legendre quadrature on knots around each pulse."""

import math
import re

import numpy as np
import pytest

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run

# u is a clock, a the time of a pulse and w its width. x stands for (u - a) / w, and n for a / w.
LATE = {
    "Lorentzian": "1 / (1 + x^2)^3",
    "Lorentzian, multiplied out": "(w^2 / (u * u - 2 * a * u + a * a + w^2))^3",
    "sech": "1 / cosh(x)^2",
    "sech of exponentials": "4 / (exp(x) + exp(-x))^2",
    "slope of tanh": "1 - tanh(x)^2",
    "product of logistics": "1 / (1 + exp(-x)) / (1 + exp(x - 3))",
    "difference of logistics": "1 / (1 + exp(-x)) - 1 / (1 + exp(3 - x))",
    "logistics with factors": "1 / (1 + 1e40 * exp(-x)) - 1 / (1 + 1e41 * exp(-x))",
    "difference of arctangents": "(arctan(x + 1) - arctan(x - 1))^3",
    "algebraic steps": "((x + 1) / sqrt(1 + (x + 1)^2) - (x - 1) / sqrt(1 + (x - 1)^2))^2",
    "softsign steps": "((x + 1) / (1 + abs(x + 1)) - (x - 1) / (1 + abs(x - 1)))^3",
    "Gumbel": "exp(-x - exp(-x))",
    "difference of Gompertz curves": "exp(-exp(-x)) - exp(-exp(2 - x))",
    "two humps": "x^2 * exp(-x^2)",
    "low Gaussian": "exp(60) * exp(-60 - x^2) * x^2",
    "power of 2": "2^(-x * x)",
    "log-normal": "exp(-(n * ln((u + w) / a))^2)",
    "gamma, in logarithms": "exp(n^2 * (ln((u + w) / a) + 1 - (u + w) / a))",
    "bump": "piecewise(exp(-1 / (1 - x^2)), abs(x) < 1, 0)",
    "delayed gamma": "piecewise(x^3 * exp(-x), x > 0, 0)",
    "delayed Bateman": "exp(-max(x, 0)) - exp(-2 * max(x, 0))",
    "difference of Hill functions": "1 / (1 + (a / (u + w))^n) - 1 / (1 + ((a + 2 * w) / (u + w))^n)",
    "difference of falling Hill functions": "1 / (1 + (u / (a + 2 * w))^n) - 1 / (1 + (u / a)^n)",
    "difference of Weibull curves": "exp(-(u / (a + 2 * w))^n) - exp(-(u / a)^n)",
    "a threshold on a pulse": "piecewise(1, 1 / (1 + exp(-x)) / (1 + exp(x)) > exp(1) / (1 + exp(1))^2, 0)",
}
# These are short only beside a run that is a million times as long as a.
EARLY = {
    "gamma": "(u / a)^3 * exp(-u / a)",
    "steep gamma": "u^30 * exp(-30 * u / a) * (exp(1) / a)^30",
    "Bateman": "(exp(-u / a) - exp(-2 * u / a))^3",
    "product of Hill functions": "u^4 / (a^4 + u^4) * a^6 / (a^6 + u^6)",
    "difference of Hill functions": "u^6 / (a^6 + u^6) - u^6 / ((2 * a)^6 + u^6)",
    "difference of steep Hill functions": "u^30 / (a^30 + u^30) - u^30 / ((1.01 * a)^30 + u^30)",
    "Hill functions over one divisor": "u^20 * a^20 / ((a^20 + u^20) * (a^20 + u^20))",
    "saturations": "(u / (a + u))^3 * (a / (a + u))^6",
}
# Each has the period 2 pi, and peaks where x is 0.
PERIODIC = {
    "power of a sine": "sin(u / 2 + (pi - a) / 2)^(2 / w^2)",
    "von Mises": "exp((cos(u - a) - 1) / w^2)",
    "sum of waves": "exp((cos(a) * cos(u) + sin(a) * sin(u) - 1) / w^2)",
    "Poisson kernel": "(w^2 / (1 + w^2 - cos(a) * cos(u) - sin(a) * sin(u)))^3",
}
CLOCKS = {
    "time": "u := time",
    "a variable of rate 1": "u = 0; u' = 1",
    "a variable that is hardly lost": "u = 0; u' = 1 - 1e-30 * u",
}
ENGINES = ("roadrunner", "compiled")
NODES, WEIGHTS = np.polynomial.legendre.leggauss(24)
FUNCTIONS = {name: getattr(np, name) for name in ("exp", "cosh", "tanh", "arctan", "sqrt", "sin", "cos")}
FUNCTIONS |= {"ln": np.log, "max": np.maximum, "pi": np.pi, "piecewise": lambda a, c, b: np.where(c, a, b)}


def area(pulse, a, w, start, end):
    spread = np.concatenate([np.arange(0, 120, 0.25), 120 * 1.2 ** np.arange(150)])
    knots = np.unique(np.clip([start, end, *(a - w * spread), *(a + w * spread)], start, end))
    halves = np.diff(knots)[:, None] / 2
    u = knots[:-1, None] + halves * (NODES + 1)
    names = FUNCTIONS | {"u": u, "a": a, "w": w, "x": (u - a) / w, "n": a / w}
    with np.errstate(all="ignore"):
        return (halves * WEIGHTS * eval(pulse.replace("^", "**"), names)).sum()


def areas_in_a_batch(antimony, pulse, clock, engine, samples, end):
    """The areas in units of w, read on two grids."""
    model = antimony(f"{clock}; x := (u - a) / w; n := a / w; X = 0; X' = ({pulse}) / w; a = 1; w = 1")
    runs = (Run(nq.Condition(), ("X",), (end,)), Run(nq.Condition(), ("X",), (0.37 * end, end)))
    return choose_engine(Job(model, runs, ("a", "w")), engine).run(np.array(samples).T).values[[0, 2]]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("name", LATE)
def test_a_late_pulse(antimony, name, clock, engine):
    rng = np.random.default_rng(0)
    # Rounding spoils a pulse that is narrower, if it is the small difference of large terms.
    least = -3.3 if name in ("Lorentzian, multiplied out", "gamma, in logarithms") else -6
    samples = [(a, a * 10 ** rng.uniform(least, -2.5)) for a in rng.uniform(500, 7000, 6)]
    expected = [area(LATE[name], a, w, 0, 1e4) / w for a, w in samples]
    found = areas_in_a_batch(antimony, LATE[name], CLOCKS[clock], engine, samples, 1e4)
    np.testing.assert_allclose(found, [expected] * 2, rtol=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("name", EARLY)
def test_an_early_pulse_in_a_long_run(antimony, name, clock, engine):
    samples = [(a, a) for a in (0.003, 0.11, 1.0, 7.0)]
    expected = [area(EARLY[name], a, a / 30, 0, 1e6) / a for a, _ in samples]
    found = areas_in_a_batch(antimony, EARLY[name], CLOCKS[clock], engine, samples, 1e6)
    np.testing.assert_allclose(found, [expected] * 2, rtol=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize("name", PERIODIC)
def test_a_train_of_pulses(antimony, name, clock, engine):
    pulse, samples = PERIODIC[name], [(1.0, 2**-4), (2.3, 2**-10)]
    expected = [5 * area(pulse, a, w, 0, 2 * math.pi) / w for a, w in samples]
    found = areas_in_a_batch(antimony, pulse, CLOCKS[clock], engine, samples, 10 * math.pi)
    np.testing.assert_allclose(found, [expected] * 2, rtol=1e-5)


@pytest.mark.parametrize("engine", ["auto", "compiled"])
@pytest.mark.parametrize("name", LATE)
def test_a_pulse_as_a_signal(antimony, name, engine):
    a, w = 4321.0, 0.01 if name not in ("Lorentzian, multiplied out", "gamma, in logarithms") else 3.0
    values = {"u": "t", "a": a, "w": w, "n": a / w, "x": f"((t - {a}) / {w})"}
    text = re.sub(r"\b[uawnx]\b", lambda match: str(values[match[0]]), LATE[name])
    model = antimony(f"S = 0; X = 0; X' = S / {w}")
    course = nq.simulate(model, times=[0, 1e4], condition={"S": nq.Formula(text)}, engine=engine)
    assert course["X"][-1] == pytest.approx(area(LATE[name], a, w, 0, 1e4) / w, rel=1e-5)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["sech", "Gumbel", "product of logistics", "difference of Hill functions"])
def test_a_steady_state_waits_for_a_late_pulse(antimony, name, engine):
    a, w = 3e9, 1e7
    model = antimony(
        f"u := time; x := (u - a) / w; X = 1; X' = ({LATE[name]}) / w; a = {a}; w = {w}; n = a / w"
    )
    expected = 1 + area(LATE[name], a, w, 0, 10 * a) / w
    assert nq.steady_state(model, engine=engine)["X"] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pulse_before_which_its_species_holds_only_rounding_noise(antimony, engine):
    model = antimony("X = 0; X' = 1e6 * (tanh(time - 17) - tanh(time - 18))")
    assert nq.simulate(model, times=[100], engine=engine)["X"][0] == pytest.approx(2e6, rel=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("X' = (time - 500) / (1 - exp(500 - time))", 500**2 / 2 + math.pi**2 / 3),
        ("u = 0; u' = piecewise(1 - 1e-30 * u, time > 600, 0); X' = u / (u + 1e-12)", 400),
        ("X' = piecewise(1 / (time - 500), time > 501, 0)", math.log(500)),
    ],
)
def test_a_divisor_that_reaches_zero_does_not_hold_a_run_up(antimony, text, expected, engine):
    course = nq.simulate(antimony(f"{text}; X = 0; Y = 1; Y' = -Y"), times=[1000], engine=engine)
    assert course["X"][0] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_pulse_that_is_lost_in_the_rounding_of_time_is_refused_and_such_a_step_is_not(antimony, engine):
    text = "x := (time - 1234.5) / 1e-8; X = 0; X' = "
    with pytest.raises(nq.SimulationError, match="pulse is so short"):
        nq.simulate(antimony(text + "1e8 * exp(-x^2)"), times=[2000], engine=engine)
    signal = {"S": nq.Formula("exp(-((t - 1234.5) / 1e-8)^2)")}
    with pytest.raises(nq.InputError, match="pulse is so short"):
        nq.simulate(antimony("S = 0; X = 0; X' = S"), times=[2000], condition=signal, engine=engine)
    course = nq.simulate(antimony(text + "1 / (1 + exp(-x))"), times=[2000], engine=engine)
    assert course["X"][0] == pytest.approx(2000 - 1234.5, rel=1e-7)
