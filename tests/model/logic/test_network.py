import pickle
from dataclasses import FrozenInstanceError, replace

import pytest

import netuq as nq
from netuq.model.experiments import Experiment

NETWORK = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & !B => C", "A => D", "B & A => D", "!A => B"])


def test_an_edit_returns_a_new_model():
    edited = NETWORK.set({"w(A)": 0.3, "tau(C)": 2})
    assert (edited.parameter("w(1)").value, edited.parameter("tau(C)").value) == (0.3, 2)
    assert NETWORK.parameter("w(r1)").value == 1
    assert pickle.loads(pickle.dumps(edited)) == edited != NETWORK
    with pytest.raises(FrozenInstanceError):
        NETWORK.name = "other"


def test_families_leave_out_input_reactions_and_take_modules():
    assert [one.name for one in NETWORK.select("w")] == ["w(r3)", "w(r4)", "w(r5)", "w(r6)"]
    assert [one.name for one in nq.load("mechano").select("tau[Outputs]")][:2] == ["tau(aMHC)", "tau(ANP)"]


def test_a_repeated_id_offers_the_positions():
    network = replace(NETWORK, reactions=[replace(one, id="r") for one in NETWORK.reactions])
    with pytest.raises(nq.InputError, match=r"3 \(A & !B => C\)"):
        network.parameter("w(r)")
    assert network.parameter("w(B)").name == "w(2)"


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("ymax(a)=0", "Did you mean A"),
        ("w(C)=1", "no input reaction.*r3"),
        ("w(7)=1", "from 1 to 6"),
        ("w(A)=1.2", "from 0 to 1"),
        ("EC50=1", "between 0 and 1"),
        ("tau(A)=0", "above 0"),
        ("n(r3)=nan", "above 0"),
        ("switch(A)=1", "Unknown gate"),
        ("weight(A)=1", "Unknown kind"),
        ("w[Golgi]=1", "Unknown module"),
        ("ymax(A)", "NAME=VALUE"),
    ],
)
def test_bad_settings_name_the_remedy(setting, message):
    with pytest.raises(nq.InputError, match=message):
        NETWORK.set(setting)


def test_the_graph_is_signed():
    network = nq.LogicNetwork.from_rules(["A & !B => C", "!(D | !E) => C", "!A => C"])
    assert {source: sign for source, _, sign in network.graph().edges(data="sign")} == {
        "A": 0,
        "B": -1,
        "D": -1,
        "E": 1,
    }


def test_switching_splits_an_and_and_merges_an_or():
    switched = NETWORK.set("w(r4)=0.4; switch(C)=1; switch(D)=1; switch(B)=1")
    expected = [("=> A", 1), ("=> B", 1), ("A => C", 1), ("!B => C", 1), ("A & B => D", 0.7), ("!A => B", 1)]
    assert [(one.rule, one.w) for one in switched.reactions] == expected


def test_the_gates_of_mechano():
    gates = nq.load("mechano").gates.values()
    assert [sum(gate.kind == kind for gate in gates) for kind in ("and", "or")] == [19, 33]
    assert {gate.species for gate in gates if gate.inert} == {
        "AngII",
        "Dysgl",
        "gp130",
        "Integrin",
        "LTCC",
        "NHE",
        "sGC",
    }


def test_a_number_counts_species_unless_some_are_called_by_numbers():
    network = nq.LogicNetwork.from_rules("=> A\nA and not A => B\n")
    assert network.set("ymax(2)=0\ntau(A)=3") == network.set({"ymax(B)": 0, "tau(A)": 3})
    with pytest.raises(nq.InputError, match="from 1 to 2"):
        network.parameter("ymax(3)")
    numbered = nq.LogicNetwork.from_rules(["207 => 2475"])
    assert numbered.parameter("ymax(207)").index == 0
    with pytest.raises(nq.InputError, match="Unknown species '2'"):
        numbered.parameter("ymax(2)")


@pytest.mark.parametrize("rule", ["A, B => C", "A -| B => C", "~A => C", "A * B => C"])
def test_another_notation_makes_no_species(rule):
    with pytest.raises(nq.InputError, match="not a species"):
        nq.LogicNetwork.from_rules([rule])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda network: network.set(["w(A)=1"]), "Give values as"),
        (lambda network: network.set({1: 2}), "not a parameter"),
        (lambda network: nq.simulate(network, [0, 1]), "times="),
        (lambda network: nq.simulate(network, 1, signals="A=pulse(0, 1)"), "maps names"),
        (lambda network: nq.info(network.name), "netuq.load"),
        (lambda network: nq.draw(network.name), "netuq.load"),
        (nq.load, "a path"),
    ],
)
def test_the_wrong_kind_of_argument_is_explained(call, message):
    with pytest.raises(nq.InputError, match=message):
        call(nq.LogicNetwork.from_rules(["=> A"]))


def test_a_species_position_must_match_the_rows_input():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B", "B => C"])
    row = Experiment("e1", "all", "", "ymax(2)=0", "C", "decrease", stimuli=("B",))
    row.require_stimuli(network)
    with pytest.raises(nq.InputError, match=r"ymax\(1\) sets A"):
        replace(row, treatment="ymax(1)=0").require_stimuli(network)
