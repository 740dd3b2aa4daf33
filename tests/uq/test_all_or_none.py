import numpy as np
import pytest

import netuq as nq
from netuq.uq.all_or_none import split


@pytest.mark.parametrize("reading", [{}, {"until": 80, "points": 9}])
def test_a_race_is_drawn_as_shares_and_a_graded_output_as_a_band(reading):
    race = nq.LogicNetwork.from_rules(["!B => A", "!A => B", "=> C"]).set("n=4; tau(A)=1.1")
    vary = {"tau": "uniform(0.5, 2)", "w(C)": "uniform(0, 1)"}
    study = nq.uq.outputs(race, vary=vary, samples=400, seed=1, workers=1, **reading)
    last = study.table.tail(3).set_index("output")
    assert last.loc["A", ["share_high", "low_level", "high_level"]].tolist() == pytest.approx(
        [0.5, 0, 1], abs=0.07
    )
    assert np.isnan(last.loc["C", "share_high"]) and "all or none" in study.summary()
    banded = [axes for axes in study.plot().axes if "95% of samples" in axes.get_legend_handles_labels()[1]]
    assert len(banded) == 1
    assert [label.get_text() for label in banded[0].get_yticklabels()] == ["C"] or banded[
        0
    ].get_ylabel() == "C"


@pytest.mark.parametrize("family", ["normal", "uniform", "lognormal", "standard_cauchy", "exponential"])
def test_a_single_group_is_not_split(family):
    draw = getattr(np.random.default_rng(0), family)
    assert np.isnan([split(draw(size=size)) for size in (10, 30, 100, 1000) * 10]).all()
