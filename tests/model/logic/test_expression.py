from itertools import product
from operator import not_

from hypothesis import given
from hypothesis import strategies as st

from netuq.model.logic.expression import (
    FALSE,
    TRUE,
    combined,
    flat_terms,
    fold,
    is_literal,
    negated,
    operands,
    signed_species,
    to_text,
)
from netuq.model.logic.rules import RuleParser

STATES = [dict(zip("abc", levels, strict=True)) for levels in product([False, True], repeat=3)]
expressions = st.recursive(
    st.sampled_from([("a",), ("b",), ("c",), TRUE, FALSE]),
    lambda inner: (
        inner.map(negated)
        | st.builds(combined, st.sampled_from(["and", "or"]), st.lists(inner, min_size=2, max_size=3))
    ),
    max_leaves=12,
)
parse = RuleParser().expression


def truth(expression):
    def combine(kind, values):
        return all(values) if kind == "and" else any(values)

    return [fold(expression, state.get, not_, combine) for state in STATES]


def test_fold_agrees_with_python():
    assert truth(parse("a | b & !c")) == [one["a"] or (one["b"] and not one["c"]) for one in STATES]


def test_operands_ignore_brackets():
    assert list(map(to_text, operands(parse("(a | b & c) | !(a | b)"), "or"))) == ["a", "b & c", "!(a | b)"]


def test_signs_count_negations():
    assert list(signed_species(parse("a & !(b | !c)"))) == [("a", 1), ("b", -1), ("c", 1)]


def test_flat_terms_drop_repeats_and_contradictions():
    assert flat_terms(parse("a & (b | !a | b & a)")) == [(("a",), ("b",))]


@given(expressions)
def test_text_reads_back_as_the_same_expression(expression):
    assert parse(to_text(expression)) == expression


@given(expressions, st.sampled_from(["and", "or"]))
def test_operands_keep_the_function(expression, kind):
    assert truth(combined(kind, operands(expression, kind))) == truth(expression)


@given(expressions)
def test_flat_terms_keep_the_function(expression):
    terms = flat_terms(expression)
    assert all(is_literal(factor) for term in terms for factor in term)
    assert truth(combined("or", [combined("and", term) for term in terms])) == truth(expression)
