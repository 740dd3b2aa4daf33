"""Narrow smooth pulses in the forms that modellers write, against the trapezoid rule on a very fine grid."""

import numpy as np
import pytest

import netuq as nq
from netuq.engines.choice import choose_engine
from netuq.engines.job import Job, Run
from netuq.engines.referee.scipy_kinetic import KineticReference

# u rises as 1 + t, but only its rate's values show that. Each pulse is near u = 5, and narrow if n is 200.
CLOCK = "u = 1; u' = Z; Z = 1; Z' = -1e-12 * Z"
PULSES = {
    "two Hill functions": "1 / (1 + (5 / u)^n) / (1 + (u / 5.05)^n)",
    "scaled Hill functions": "1 / (1 + 2 * (u / 5)^(-n)) / (1 + 2 * (u / 5.05)^n)",
    "substrate inhibition": "(u / 5)^(n / 2) / (1 + (u / 5)^(n / 2) + (u / 5)^n)",
    "two powers": "1 / ((u / 5)^n + (5 / u)^n)",
    "Weibull": "(u / 5)^n * exp(-(u / 5)^n)",
    "transit compartments": "(u / 5)^(n / 2) * exp(-n / 2 * u / 5) * exp(n / 2)",
    "gamma": "(u / 5 * exp(1 - u / 5))^(n * n)",
    "a power of a ratio": "(10 * u / (25 + u^2))^(n * n)",
    "tanh of powers": "tanh((u / 5)^n) * tanh((5.05 / u)^n)",
    "a negative offset": "exp(-(n * (u + offset))^2)",
}
# The SciPy solver looks only at the ends of its steps, and these have the same value at both.
PEAKED = ("gamma", "a power of a ratio")
CASES = [(name, engine) for name in PULSES for engine in ("roadrunner", "compiled")]
CASES += [(name, "scipy") for name in PULSES if name not in PEAKED]


@pytest.mark.parametrize(("name", "engine"), CASES)
def test_a_pulse_that_is_narrow_only_in_some_samples(antimony, name, engine):
    pulse = PULSES[name]
    model = antimony(f"{CLOCK}; X = 0; X' = {pulse}; n = 2; offset = -5")
    job = Job(model, (Run(nq.Condition(), ("X",), (20.0,)),), ("n",))
    solver = KineticReference(job) if engine == "scipy" else choose_engine(job, engine)
    u, exponents = np.linspace(1, 21, 20_001), [2.0, 200.0]
    names = {"u": u, "offset": -5, "exp": np.exp, "tanh": np.tanh}
    areas = [np.trapezoid(eval(pulse.replace("^", "**"), names | {"n": n}), u) for n in exponents]
    np.testing.assert_allclose(solver.run(np.array([exponents])).values[0], areas, rtol=1e-5)


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
def test_rounding_does_not_fire_an_event_twice(antimony, engine):
    model = antimony(
        "D = 1; D' = -D / T; T = 615; due = 1; count = 0; at (-T * ln(D) >= due): count = count + 1"
    )
    job = Job(model, (Run(nq.Condition(), ("count",), (200.0,)),), ("due",))
    counts = choose_engine(job, engine).run(np.random.default_rng(0).uniform(1, 199, (1, 150))).values
    assert (counts == 1).all()
