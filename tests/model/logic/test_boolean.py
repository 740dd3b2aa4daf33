from itertools import product

import numpy as np
import pytest
from boolean_oracles import drive
from hypothesis import given
from hypothesis import strategies as st

import netuq as nq
from netuq.model.logic.boolean import boolean_function, from_functions, from_signed_graph
from netuq.model.logic.expression import FALSE, TRUE, combined, fold, negated, simplified, to_text
from netuq.model.logic.rules import RuleParser

parse = RuleParser().expression
expressions = st.recursive(
    st.sampled_from([("A",), ("B",), ("C",), TRUE, FALSE]),
    lambda inner: (
        inner.map(negated) | st.builds(combined, st.sampled_from(["and", "or"]), st.lists(inner, max_size=3))
    ),
)


def rules(network):
    return [reaction.rule for reaction in network.reactions]


def value(expression, state):
    def combine(kind, terms):
        return np.prod(terms) if kind == "and" else 1 - np.prod([1 - term for term in terms])

    return fold(expression, state.__getitem__, lambda x: 1 - x, combine)


def test_each_top_level_term_is_a_reaction_and_nesting_stays():
    network = from_functions("ABCX", {"X": parse("(A | B & !C) | (A | C) & !(A & B)")}, w=0.9, n=3, EC50=0.4)
    assert rules(network)[3:] == ["A => X", "B & !C => X", "(A | C) & !(A & B) => X"]
    assert {(one.w, one.n, one.EC50) for one in network.reactions[3:]} == {(0.9, 3, 0.4)}


def test_inputs_and_constants_ignore_the_imported_weight():
    species = [nq.Species("on", y0=1), "off", "one", "zero"]
    network = from_functions(species, {"one": TRUE, "zero": FALSE}, w=0.5)
    assert [(one.rule, one.w) for one in network.reactions] == [("=> on", 1), ("=> off", 0), ("=> one", 1)]
    assert [boolean_function(network, id_) for id_ in network.species_ids] == [None, None, TRUE, FALSE]


@pytest.mark.parametrize("options", [{"n": 0}, {"EC50": 1}, {"w": 2}, {"tau": 1}])
def test_a_bad_import_option_is_refused(options):
    with pytest.raises(nq.InputError, match=next(iter(options))):
        from_functions("A", {}, **options)


@given(expressions)
def test_the_drive_is_the_function_at_every_corner(expression):
    network = from_functions("ABCX", {"X": expression})
    corners = np.array(list(product([0.0, 1.0], repeat=4)))
    expected = [value(expression, dict(zip("ABCX", corner, strict=True))) for corner in corners]
    assert drive(network, dict(zip("ABCX", corners.T, strict=True)))["X"] == pytest.approx(expected)


@given(expressions)
def test_simplifying_keeps_the_value_between_the_corners(expression):
    state, simple = {"A": 0.3, "B": 0.55, "C": 0.9}, simplified(expression)
    assert value(simple, state) == pytest.approx(value(expression, state))
    assert simplified(simple) == simple
    assert simple in (TRUE, FALSE) or not {*TRUE, *FALSE} & set(simple)


def test_a_signed_graph_needs_an_activator_and_no_inhibitor():
    edges = [("A", "X", 1), ("B", "X", 1), ("C", "X", -1), ("C", "Y", -1), ("A", "Z", 1), ("B", "Z", 1)]
    assert rules(from_signed_graph("ABCXYZ", edges * 2))[3:] == [
        "(A | B) & !C => X",
        "!C => Y",
        "A => Z",
        "B => Z",
    ]
    assert rules(from_signed_graph("ABCX", edges[:3], one_reaction_per_edge=True))[3:] == [
        "A => X",
        "B => X",
        "!C => X",
    ]


def test_an_edge_without_a_sign_is_reported():
    with pytest.warns(nq.NetuqWarning, match="A to B"):
        assert rules(from_signed_graph("AB", [("A", "B", 0)])) == ["=> A", "=> B"]


@pytest.mark.parametrize(
    ("change", "function"),
    [
        ("w(r1)=0", "A | (B & !A)"),
        ("w(r1)=0.7", "1 | A | (B & !A)"),
        ("w(r1)=0; w(r2)=0", "B & !A"),
        ("ymax(X)=0", "0"),
        ("clamp(X)=1", "1"),
    ],
)
def test_the_way_back_follows_what_is_switched_on(change, function):
    network = nq.LogicNetwork.from_rules(["=> X", "A => X", "B & !A => X"]).set(change)
    assert to_text(boolean_function(network, "X")) == function
