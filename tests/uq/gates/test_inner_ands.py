"""An AND that stands beside other reactions can be switched, and results say when it was not."""

from itertools import product

import pytest
from support import hill

import netuq as nq

RULES = ["=> A", "=> B", "=> C", "A & B => X", "C => X", "A & C => Y", "=> Z", "B & !C => Z"]
INPUTS = "w(A)=0.8; w(B)=0.3; w(C)=0.2; w(Z)=0.1; w(r4)=0.9"


@pytest.fixture(scope="module")
def network():
    return nq.LogicNetwork.from_rules(RULES).set(INPUTS)


@pytest.fixture(scope="module")
def experiments(experiments_of):
    """A raises X without B, which only an OR can do."""
    return experiments_of(("w(A)=0; w(B)=0", "w(B)=0", "X", "increase"), ("w(A)=0", "", "A", "increase"))


@pytest.mark.parametrize("engine", ["compiled", "roadrunner"])
def test_switches_of_inner_ands_give_the_closed_form(network, engine):
    import pandas as pd

    names = ["switch(X)", "switch(X:r4)", "switch(Z:r8)"]
    design = pd.DataFrame(product([0, 1], repeat=3), columns=names)
    study = nq.uq.outputs(network, design=design, readouts=["X", "Z"], engine=engine, workers=1)
    a, b, c = hill(0.8), hill(0.3), hill(0.2)
    for at, (outer, inner, other) in enumerate(design.to_numpy()):
        left = 1 - (1 - 0.9 * a) * (1 - 0.9 * b) if inner else 0.9 * a * b
        x = 0.95 * a * b * c if outer else 1 - (1 - left) * (1 - c)
        z = 1 - 0.9 * ((1 - b) * c if other else 1 - b * (1 - c))
        assert (study["X"][at], study["Z"][at]) == pytest.approx((x, z), abs=1e-6)


def test_the_default_switches_caos_gates_and_says_what_it_left_out(network, experiments):
    for study in (
        nq.uq.gates(network, experiments, samples=20, seed=1),
        nq.uq.gate_combinations(network, experiments),
        nq.uq.gate_regression(network, experiments, samples=20, seed=1),
        nq.uq.edits(network, experiments),
        nq.uq.combined(network, experiments, samples=20, seed=1),
    ):
        assert study.headline()["left_out"] == ["X:r4", "Z:r8"]
        assert "Left out: 2 of the ANDs" in study.summary()


def test_every_and_can_be_examined(network, experiments):
    every = nq.uq.gate_combinations(network, experiments, among="every-and")
    assert (every.samples, every.best["switched"][0], every.best["correct"][0]) == (8, "X:r4", 2)
    assert "Left out" not in every.summary()
    effects = nq.uq.gate_regression(network, experiments, among="every-and", samples=50, seed=1).table
    assert effects["effect"].to_dict() == pytest.approx({"X:r4": 0.5, "Y": 0, "Z:r8": 0}, abs=1e-9)
    edits = nq.uq.edits(network, experiments, among="every")
    assert (edits.table.index[0], edits.table["rules"].iloc[0]) == ("switch X:r4", "A & B => X")
    assert nq.validate(edits.model("switch X:r4"), experiments).correct == 2


def test_an_inner_and_can_be_trained(network, experiments):
    vary = {"switch(X:r4)": "bernoulli(0.5)"}
    posterior = nq.train(network, experiments, vary=vary, alpha=0.05, beta=0.4, seed=1, workers=1)
    assert posterior.gates.loc["X:r4", "probability"] == pytest.approx(0.575 / 0.6, abs=0.025)
    assert "switch(Z:r8)" in posterior.summary()


def test_ands_within_brackets_are_reported(experiments):
    nested = nq.LogicNetwork.from_rules(["=> A", "=> B", "=> C", "A & (B | A & C) => X"])
    assert (
        "1 of the ANDs, which stand within brackets" in nq.uq.gates(nested, experiments, samples=4).summary()
    )


def test_a_reaction_that_is_no_inner_and_is_refused(network):
    with pytest.raises(nq.InputError, match="X:r4"):
        network.switch("X:r5")
