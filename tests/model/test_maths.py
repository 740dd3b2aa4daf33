import math
import pickle

import libsbml
import numpy as np
import pytest

from netuq import InputError
from netuq.formats.sbml.equations import read_equations
from netuq.model.maths import evaluate, parse_formula, substitute, symbols, to_infix

VALUES = {
    "-x^2": -9,
    "2^x^2": 512,
    "2 ** -1 - x / 2 / 3": 0,
    "softlog(x)": math.log10(3.001),
    "softlog(x, 7)": 1,
    "log(x) - ln(x) + log(2, 8)": 3,
    "piecewise(1, x < 2, 5, x < 4 && !(x == 2), 7)": 5,
    "(1 < x <= 3) + (x > 1) + xor(x, 1)": 2,
    "min(x, 2, 5) * max(x, -1)": 6,
    "-7 % x + quotient(-7, x)": -3,
    "root(x, 27) + factorial(x) + asin(1) / pi": 9.5,
    "time * sec(0)": 2,
}


def equations_of(*rules, functions=()):
    document = libsbml.SBMLDocument(3, 2)
    model = document.createModel()
    for name, text in functions:
        function = model.createFunctionDefinition()
        function.setId(name)
        function.setMath(libsbml.parseL3Formula(text))
    for at, text in enumerate(rules):
        rule = model.createAssignmentRule()
        rule.setVariable(f"y{at}")
        rule.setMath(libsbml.parseL3Formula(text))
    return read_equations(model)


@pytest.mark.parametrize(("text", "value"), VALUES.items())
def test_a_formula_has_its_value_in_numpy_and_through_sbml(text, value):
    formula = parse_formula(text)
    assert evaluate(formula, {"x": 3}, time=2) == pytest.approx(value)
    ((_, again),) = equations_of(to_infix(formula)).assignment_rules
    assert evaluate(again, {"x": 3}, time=2) == pytest.approx(value)
    assert hash(parse_formula(to_infix(formula))) == hash(pickle.loads(pickle.dumps(formula)))


def test_pythons_keywords_and_local_parameters_are_names():
    formula = parse_formula("lambda * R1.k1 + in / lambda")
    assert symbols(formula) == ("lambda", "R1.k1", "in")
    assert evaluate(substitute(formula, {"in": "lambda", "lambda": 2.0}), {"lambda": 8, "R1.k1": 1}) == 6


def test_an_undefined_value_is_nan():
    assert np.isnan(evaluate(parse_formula("ln(x) + piecewise(1, x < 2)"), {"x": [-1, 3]})).all()


@pytest.mark.parametrize(
    "text", ["", "2x", "a[0]", "a # b", "a = b", "a.b.c", "exp(1, 2)", "open('f')", "(a, b)", "-" * 500 + "x"]
)
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="Cannot read the formula"):
        parse_formula(text)


def test_a_long_sum_is_flat_and_functions_are_written_out():
    equations = equations_of("+".join(["f(x, 2)"] * 500), functions=[("f", "lambda(y, x, y^x)")])
    assert not equations.unsupported
    assert evaluate(equations.assignment_rules[0][1], {"x": 3}) == 4500


@pytest.mark.parametrize(
    ("text", "feature"),
    [("delay(x, 1)", "delays"), ("f(x)", "formulas of this size"), ("g(x)", "the function g")],
)
def test_what_the_equations_cannot_hold_is_named(text, feature):
    assert equations_of(text, functions=[("f", "lambda(x, f(x))")]).unsupported == (feature,)


def test_the_right_hand_side_is_in_each_species_own_unit(antimony):
    model = antimony(
        "compartment c = 2; species A in c = 1, $B in c = 5; substanceOnly species N in c = 0\n"
        "R: 2 A + B -> 3 N; v; v := k * A; k = 7; x' = -N; x = 0"
    )
    known = {"A": 1, "N": 4, "k": 7, "c": 2}
    rates = {name: evaluate(rate, known) for name, rate in model.equations.right_hand_side().items()}
    assert rates == {"A": -7, "N": 21, "x": -4}
