import math
import pickle

import numpy as np
import pytest

import netuq as nq
from netuq.model.maths import evaluate
from netuq.model.signals import parse_signal, pieces

SIGNALS = [
    nq.Pulse(1, 2),
    nq.Pulse(0.1, math.inf, level=1 / 3),
    nq.Steps({1: 0.5, 4: 0.25}),
    nq.Interpolated([1, 2, 5], [0.2, 1, 0]),
    nq.Formula("2.7*sin(t/2)^4*exp(-t/10)"),
    nq.Formula("piecewise(sqrt(t - 3), t >= 3 && t <= 7, abs(1 - t)) + floor(t / 2)"),
]


@pytest.mark.parametrize("signal", SIGNALS, ids=str)
def test_text_and_pickle_round_trip(signal):
    condition = nq.Condition.of({"S": signal, "k": 2})
    assert nq.Condition.of(str(condition)) == condition
    assert {pickle.loads(pickle.dumps(signal))} == {parse_signal(str(signal))} == {signal}


@pytest.mark.parametrize("signal", SIGNALS, ids=str)
def test_the_form_equals_the_signal_inside_each_piece(signal):
    for start, stop, coefficients in pieces([signal], 9):
        times = np.linspace(start, stop, 7)[1:-1]
        named = {f"c{at}": value for at, value in enumerate(coefficients)}
        if stop - start > 1e-9:
            assert evaluate(signal.form, named, time=times) + 0 * times == pytest.approx(signal(times))


def test_values():
    times = [0, 1, 1.5, 2, 9]
    assert nq.Pulse(1, 2, 3)(times).tolist() == [0, 3, 3, 0, 0]
    assert nq.Steps([1, 2], [4, 5])(times).tolist() == [0, 4, 4, 5, 5]
    assert nq.Interpolated([1, 2], [4, 5])(times).tolist() == [4, 4, 4.5, 5, 5]
    assert nq.Formula("t^2 * (t < 2)")(times).tolist() == [0, 1, 2.25, 0, 0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(t > 1) * (t < 1.000001)", [1, 1.000001]),
        ("abs(t - 5) < 1e-9", [5 - 1e-9, 5, 5 + 1e-9]),
        ("(t - 5.1)^2 < 1e-14", [5.1 - 1e-7, 5.1 + 1e-7]),
        ("max(0, 1 - 1e6 * abs(t - 3))", [3 - 1e-6, 3, 3 + 1e-6]),
        ("floor(t / 4)", [4, 8]),
        ("sin(t) > 0.5", np.pi * np.array([1, 5, 13, 17]) / 6),
        ("sin(t)", []),
    ],
)
def test_breakpoints_of_a_formula(text, expected):
    assert nq.Formula(text).breakpoints(10) == pytest.approx(list(expected), rel=1e-13)


def test_a_fast_train_is_not_aliased():
    assert len(nq.Formula("sin(1000 * t) > 0.5").breakpoints(2 * math.pi)) == 2000


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("pulse(2, 1)", "start before"),
        ("pulse(1)", "START, STOP"),
        ("pulse(1 h, 2)", "numbers"),
        ("steps(2: 1, 1: 0)", "increase"),
        ("steps(1, 2)", "TIME: VALUE"),
        ("interpolated(0: nan)", "finite"),
        ("pulse(t, 2)", "changes with time"),
        ("__import__('os')", "Cannot read"),
    ],
)
def test_bad_signals(text, message):
    with pytest.raises(nq.InputError, match=message):
        parse_signal(text)


def test_too_many_jumps_are_refused():
    with pytest.raises(nq.InputError, match="limit"):
        nq.Formula("floor(1e9 * t)").breakpoints(1)
