"""A screen in several contexts and at several times equals the screens made one by one."""

import json

import numpy as np
import pandas as pd
import pytest
from support import random_network

import netuq as nq

NETWORK = random_network(3, size=5)
CONTEXTS = {"plain": "", "held": "clamp(S1)=0.6", "weak": "ymax(S2)=0.5; y0(S0)=0.4"}
SCREENS = {
    "knockdowns": lambda **options: nq.knockdowns(NETWORK, scale=0.5, **options),
    "pairs": lambda **options: nq.knockdown_pairs(NETWORK, scale=0.5, **options),
    "doses": lambda **options: nq.dose_response(NETWORK, "ymax(S0)", points=3, **options),
}


@pytest.mark.parametrize("name", SCREENS)
@pytest.mark.parametrize(("protocol", "family"), [("fresh", "ymax"), ("continued", "w")])
def test_each_context_and_time_is_the_screen_of_that_background(name, protocol, family):
    options = {
        "protocol": protocol,
        "vary": {family: "uniform(0.6, 1)"},
        "samples": 4,
        "seed": 1,
        "workers": 1,
    }
    together = SCREENS[name](contexts=CONTEXTS, until=[2, 0.5], **options)
    for context, time in [("plain", 2), ("held", 0.5), ("weak", 2)]:
        alone = SCREENS[name](background=CONTEXTS[context], until=time, **options)
        for title, expected in alone.tables().items():
            whole = together.tables()[title].xs((context, time), level=["context", "time"])
            for found in (whole, together.at(context, time).tables()[title]):
                numbers = [table.select_dtypes("number").sort_index() for table in (found, expected)]
                pd.testing.assert_frame_equal(*numbers, atol=1e-4)
    assert "held, time 0.5: " in together.summary()
    assert len(json.loads(together.to_json())["readings"]) == 6
    if protocol == "fresh":
        assert together.figures()


def test_each_input_in_turn():
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C"]).set("w(A)=0.1; w(B)=0.2")
    table = nq.knockdowns(network, each_input=0.9, readouts=["A", "B"]).table
    assert table.xs("A", level="readout")["A"].to_dict() == {"baseline": -0.1, "A": -0.9, "B": -0.1}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"contexts": {"a": "w(nothing)=1"}}, "Context a: Unknown"),
        ({"contexts": ["w(r1)=1"]}, "maps names"),
        ({"each_input": 2}, "from 0 to 1"),
        ({"until": []}, "empty"),
        ({"until": [1, -1]}, "above 0"),
    ],
)
def test_bad_contexts_and_times(options, message):
    with pytest.raises(nq.InputError, match=message):
        nq.knockdowns(NETWORK, **options)


def test_a_heat_map_is_scaled_off_its_diagonal_and_folds_what_is_still():
    rules = ["=> A", "=> P", "A => B", "P => Q", "A => C", "=> Lone"]
    network = nq.LogicNetwork.from_rules(rules).set("w=0.1; w(r4)=0.02")
    figure = nq.knockdowns(network, background="w(A)=1").plot()
    axes = figure.axes[0]
    rows = [label.get_text() for label in axes.get_yticklabels()]
    assert sorted(rows) == ["B", "C", "Q"]
    assert abs(rows.index("B") - rows.index("C")) == 1
    np.testing.assert_allclose(axes.images[0].get_clim(), [-0.1, 0.1])
    assert "w(A)=1" in figure.get_suptitle()
