"""A screen in several contexts and at several times equals the screens made one by one."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from problems import kinetic
from support import random_network

import netuq as nq
from netuq.formats.qual.levels import Levels
from netuq.model.logic.boolean import from_functions
from netuq.screens.contexts import parse_contexts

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


@pytest.fixture
def graded():
    """In has the levels 0 to 2, and X follows it. Low needs X at level 1, and High at level 2."""
    levels = Levels({"In": 2, "X": 2})
    species = [*levels.species("In", "", 0), *levels.species("X", "", 0), "Low", "High"]
    network = from_functions(species, {"X_1": ("In_1",), "X_2": ("In_2",), "Low": ("X_1",), "High": ("X_2",)})
    return replace(network, named_conditions=(("fed", network.resolve("w(In)=2")),))


def test_a_screen_keeps_the_levels_of_a_gene_in_order(graded):
    options = {"targets": ["X_1", "X_2"], "readouts": ["Low", "High", "X"]}
    down = nq.knockdowns(graded, background="fed", **options)
    assert np.transpose(down.table.to_numpy()) == pytest.approx(np.array([[-1, -1, -2], [0, -1, -1]]))
    assert down.influence["influence"].tolist() == pytest.approx([2, 1])
    assert "under fed, at the steady state" in down.summary()
    up = nq.knockdowns(graded, clamp=1, **options)
    assert np.transpose(up.table.to_numpy()) == pytest.approx(np.array([[1, 0, 1], [1, 1, 2]]))
    inputs = nq.knockdowns(graded, each_input=1, targets="X", readouts="X")
    assert inputs.table["X"].droplevel("readout").to_dict() == pytest.approx(
        {"baseline": 0, "In_1": -1, "In_2": -2}
    )
    sampled = {"vary": {"ymax(X_2)": "uniform(0.999, 1)"}, "samples": 4, "seed": 1}
    pair = nq.knockdown_pairs(graded, background="fed", scale=0.5, **options, **sampled)
    assert pair.table.xs("X", level="readout")["change"].item() == pytest.approx(-1, abs=1e-3)


@pytest.mark.parametrize(
    ("parameter", "doses"),
    [("In", [0, 1, 2]), ("w(In)", [0, 1, 2]), ("X", [0, 1, 2]), ("ymax(X)", [0, 0.5, 1])],
)
def test_a_gene_is_dosed_through_all_its_levels(graded, parameter, doses):
    result = nq.dose_response(graded, parameter, background="fed", readouts="X", points=3, hysteresis=True)
    assert result.table["X"].to_dict() == pytest.approx(dict(zip(doses, [0, 1, 2], strict=True)))


def test_the_levels_of_a_readout_are_no_part_of_a_mechanism(graded):
    drug = pd.DataFrame([{"drug": "d", "target": "In", "action": "antagonist", "binding": "non-competitive"}])
    mechanism = nq.drug_mechanism(graded, drug, "d", dose=1, background="fed", readouts="X")
    assert mechanism.headline()["abolished_by"] == {"X": ["In_1"]}


def test_a_named_condition_is_a_context_and_a_long_background_is_cut_short(graded):
    result = nq.knockdowns(graded, contexts=parse_contexts(["fed", "w(In)=1"]), targets="X", readouts="X")
    assert result.table["X"].tolist() == pytest.approx([-2, -1])
    long = {f"{kind}({id_})": 0.5 for kind in ("y0", "tau") for id_ in graded.species_ids}
    assert "tau(X_2)=0.5 and 6 more, at" in nq.knockdowns(graded, background=long).summary()


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
@pytest.mark.parametrize("varied", [False, True])
def test_a_context_or_a_knockdown_may_replace_a_signal_that_has_a_parameter(engine, varied):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    options = {"until": 1, "readouts": "A", "engine": engine, "background": "w(A)=pulse(0, 2, height)"}
    if varied:
        options |= {"vary": {"height": "uniform(0.69999, 0.70001)"}, "samples": 4}
    else:
        options["background"] += "; height=0.7"
    risen = 1 - np.exp(-1)
    for contexts, levels in ((None, [0.7]), ({"pulse": "", "steady": "w(A)=0.5"}, [0.7, 0.5])):
        screen = nq.knockdowns(network, targets="w(r1)", contexts=contexts, **options)
        assert screen.table.to_numpy().ravel() == pytest.approx(-risen * np.array(levels), abs=1e-4)
    curve = nq.dose_response(network, "A", doses=[0, 1], **options)
    assert curve.table["A"].tolist() == pytest.approx([0, risen], abs=1e-5)


def test_a_dose_response_titrates_a_parameter_of_a_signal():
    model = kinetic("gut -> ; k * gut; gut = 0; k = 2")
    curve = nq.dose_response(model, "amount", background="gut=bolus(amount)", doses=[0, 1, 3], until=1)
    assert curve.table["gut"].tolist() == pytest.approx(np.exp(-2) * np.array([0, 1, 3]), abs=1e-6)
