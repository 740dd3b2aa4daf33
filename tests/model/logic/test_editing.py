"""Edits of a network's reactions and species."""

from dataclasses import replace

import pytest

import netuq as nq
from netuq.model.conditions import Condition

NETWORK = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & !B => C", "B => D", "C => D"])


def rules(network):
    return [reaction.rule for reaction in network.reactions]


def test_an_added_reaction_acts_as_an_or():
    edited = NETWORK.add_species("E", tau=2).add_reaction("A => E", w=0.5).add_reaction("B => E", w=0.4)
    assert [reaction.id for reaction in edited.reactions[-2:]] == ["r6", "r7"]
    assert nq.steady_state(edited).headline()["values"]["E"] == pytest.approx(1 - 0.5 * 0.6)
    assert len(NETWORK.reactions) == 5


def test_an_added_reaction_is_as_steep_as_the_others():
    added = NETWORK.set("n=4; EC50=0.4").add_reaction("A => D").add_reaction("B => C", n=2).reactions[-2:]
    assert [(each.n, each.EC50) for each in added] == [(4, 0.4), (2, 0.4)]


@pytest.mark.parametrize("name", ["r3", 3, "!B & A => C"])
def test_a_reaction_is_named_by_id_number_or_rule(name):
    assert rules(NETWORK.remove_reaction(name)) == ["=> A", "=> B", "B => D", "C => D"]
    changed = NETWORK.change_reaction(name, rule="A => C", w=0.3).reactions[2]
    assert (changed.id, changed.rule, changed.w) == ("r3", "A => C", 0.3)


def test_a_new_id_is_not_one_that_is_taken():
    assert NETWORK.remove_reaction("r1").add_reaction("=> A").reactions[-1].id == "r6"


def test_a_renamed_or_removed_species_leaves_no_trace():
    network = replace(NETWORK, named_conditions=(("off", Condition.of("clamp(B)=0; y0(A)=1")),))
    renamed = network.change_species("B", id="X", ymax=0.5)
    assert rules(renamed) == ["=> A", "=> X", "A & !X => C", "X => D", "C => D"]
    assert renamed.set("off").parameter("clamp(X)").value == 0
    removed = network.remove_species("B")
    assert rules(removed) == ["=> A", "A => C", "C => D"]
    assert removed.set("off").parameter("y0(A)").value == 1


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda: NETWORK.add_reaction("A => Z"), "Unknown species 'Z'"),
        (lambda: NETWORK.add_reaction("A => D", id="r1"), "already"),
        (lambda: NETWORK.add_reaction("A => D", w=2), r"w\(r6\)"),
        (lambda: NETWORK.add_reaction("A => D", ec50=0.3), "Did you mean EC50"),
        (lambda: NETWORK.change_reaction(3, w="0.5"), "w must be a number, not '0.5'"),
        (lambda: NETWORK.change_species("A", tau=None), "tau must be a number"),
        (lambda: NETWORK.add_species("A"), "repeat"),
        (lambda: NETWORK.change_species("A", id="B"), "repeat"),
        (lambda: NETWORK.remove_reaction("A => D"), "Unknown rule"),
        (lambda: NETWORK.add_reaction("B => D").remove_reaction("B => D"), "4, 6"),
        (lambda: NETWORK.add_reaction("A & (B | C) => D").remove_species("B"), "within brackets"),
    ],
)
def test_a_bad_edit_names_its_cause(edit, message):
    with pytest.raises(nq.InputError, match=message):
        edit()
