"""Runs of a kinetic model that go on from another keep what the model computes at its start."""

import numpy as np
import pytest

import netuq as nq


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """At rest, Rp = total * L / (1 + L) and P = gain * Rp."""
    path = tmp_path_factory.mktemp("continuing") / "receptor.ant"
    path.write_text("""
    species $L
    R -> Rp; L * R; Rp -> R; Rp; -> P; gain * Rp; P -> ; P
    made = 1; R = made; Rp = 0; P = 0; dose = 1; L = dose; share = 1; gain = share * R
    """)
    return nq.load(path)


@pytest.mark.parametrize("engine", ["roadrunner", "compiled"])
@pytest.mark.parametrize("protocol", ["fresh", "continued"])
def test_computed_values_follow_the_background_and_the_target(model, protocol, engine):
    options = {"readouts": "P", "protocol": protocol, "engine": engine, "workers": 1}
    result = nq.knockdowns(model, targets=["dose", "L", "share"], scale=0.5, background="R=4", **options)
    assert result.control.mean.item() == pytest.approx(8)
    assert result.table.loc["P"].tolist() == pytest.approx([16 / 3 - 8, 16 / 3 - 8, -4], rel=1e-5)


@pytest.mark.parametrize("dosed", ["dose", "L", "y0(L)"])
def test_a_sweep_has_no_gap_without_a_switch(model, dosed):
    doses = np.array([1, 2, 3])
    curves = nq.dose_response(
        model, dosed, doses=doses, background="R=4", readouts="P", hysteresis=True, workers=1
    )
    for way in ("up", "down"):
        assert curves.sweeps[way].to_numpy() == pytest.approx(16 * doses / (1 + doses), rel=1e-5)


def test_what_cannot_be_continued_is_named(model):
    options = {"background": "gain=1", "workers": 1}
    with pytest.raises(nq.InputError, match="cannot dose an initial value"):
        nq.dose_response(model, "made", doses=[1, 2], hysteresis=True, **options)
    (caution,) = nq.knockdowns(model, targets="made", scale=0.5, protocol="continued", **options).problems()
    assert "made can have no effect" in caution
    with pytest.raises(nq.InputError, match="computes gain at its start, from share"):
        nq.knockdowns(model, background="R=4", protocol="continued", vary={"share": "uniform(1, 2)"})
