import numpy as np
import pytest

import netuq as nq

# At rest s = x^3 - x, which folds at s = ±2 / sqrt(27).
FOLD = 2 / 27**0.5


def switch(weight):
    return nq.LogicNetwork.from_rules(["=> S", "S => A", "A => A"]).set({"n": 4, "w(r3)": weight})


def hill(x):
    return 15 * x**4 / (1 + 14 * x**4)


def test_a_kinetic_switch_flips_at_its_folds(tmp_path):
    (tmp_path / "cubic.ant").write_text("species x = -1; x' = s + x - x^3; s = 0")
    model = nq.load(tmp_path / "cubic.ant")
    curves = nq.dose_response(model, "s", low=-1, high=1, points=21, hysteresis=True, workers=1)
    up, down, _ = curves.switches.loc["x"]
    assert up - 0.1 < FOLD < up and down < -FOLD < down + 0.1
    assert curves.sweeps.loc[(0.0, "x"), ["up", "down"]].tolist() == pytest.approx([-1, 1], abs=1e-5)


def test_a_logic_switch_flips_where_its_rest_points_fold():
    curves = nq.dose_response(switch(0.8), "S", readouts=["A"], points=51, hysteresis=True, workers=1)
    levels = np.linspace(0, 1, 5001)
    excess = 1 - (1 - hill(curves.doses)[:, None]) * (1 - 0.8 * hill(levels)) - levels
    bistable = curves.doses[(np.diff(excess > 0, axis=1).sum(axis=1)) == 3]
    assert curves.switches.loc["A"].tolist()[:2] == pytest.approx([bistable[-1] + 0.02, bistable[0] - 0.02])
    assert "flips back by" in curves.summary() and curves.plot().axes[0].get_legend()


def test_a_switch_may_never_flip_back_and_a_cascade_has_none():
    options = {"hysteresis": True, "workers": 1, "points": 6}
    assert "does not flip back" in nq.dose_response(switch(1), "S", **options).summary()
    varied = nq.dose_response(switch(0), "S", vary={"tau": "uniform(1, 2)"}, samples=8, seed=1, **options)
    assert varied.switches.empty and not varied.sweeps["share_apart"].any()


def test_an_initial_value_cannot_be_swept():
    with pytest.raises(nq.InputError, match="cannot dose an initial value"):
        nq.dose_response(switch(1), "y0(A)", hysteresis=True)
