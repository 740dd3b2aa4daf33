import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from netuq import limits
from netuq.errors import InputError
from netuq.model.conditions import Condition
from netuq.model.logic.expression import to_text
from netuq.model.logic.parts import Reaction
from netuq.model.logic.rules import RuleParser

SPECIES = ["A", "B", "C", "NOTCH1", "Ca2+", "gene_Nkx2-5", "p38 MAPK", "Akt(p)", "0", "OR"]
PIECES = [*"&|+!() =>-1", "=>", " AND ", "NOT ", *SPECIES]


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("=>A", "=> A"),
        ("  A&!B=>C ", "A & !B => C"),
        ("A + ! B => C", "A & !B => C"),
        ("A AND NOT B -> C", "A & !B => C"),
        ("NOTCH1 && NOT NOTCH1 => NOTCH1", "NOTCH1 & !NOTCH1 => NOTCH1"),
        ("Ca2+ + gene_Nkx2-5=>Ca2+", "Ca2+ & gene_Nkx2-5 => Ca2+"),
        ("!p38 MAPK & Akt(p) => 0", "!p38 MAPK & Akt(p) => 0"),
        ("A | B & !(C | A) => C", "A | (B & !(C | A)) => C"),
        ("(A & B) & C => C", "A & B & C => C"),
    ],
)
def test_rules(text, meaning):
    assert Reaction("r", *RuleParser(SPECIES).rule(text)).rule == meaning


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A ===> B", "arrow '===>'"),
        ("A & B", "exactly one '=>'"),
        ("A => B => C", "exactly one '=>'"),
        ("A => B & C", "exactly one species"),
        ("A => !B", "exactly one species"),
        ("A & => B", "missing at the end"),
        ("& A => B", "A species should stand before '&'"),
        ("A !B => C", "'&' or '|' should stand before '!'"),
        ("(A => B", "never closed"),
        ("A) => B", "closes no bracket"),
        ("notch1 => B", "Did you mean NOTCH1"),
    ],
)
def test_malformed_rules(text, message):
    with pytest.raises(InputError, match=message):
        RuleParser(SPECIES).rule(text)


def test_depth_needs_no_recursion_and_has_a_limit():
    deep = "!(A & " * 12_000 + "B" + ")" * 12_000
    assert to_text(RuleParser().expression(deep)) == deep
    with pytest.raises(InputError, match="depth of brackets"):
        RuleParser().expression("(" * (limits.NESTING + 1) + "A")


@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.text(), st.sampled_from([None, SPECIES]))
def test_any_text_gives_a_rule_or_an_input_error(text, species):
    for candidate in (text, f"{text} => A"):
        with contextlib.suppress(InputError):
            reaction = Reaction("r", *RuleParser(species).rule(candidate))
            assert species is None or reaction.product in species
            assert all(reaction.reactants)


@given(st.text("wA()=;,.01e- ") | st.text())
def test_any_text_gives_a_condition_or_an_input_error(text):
    try:
        condition = Condition.of(text)
    except InputError:
        return
    assert str(Condition.of(str(condition))) == str(condition)
