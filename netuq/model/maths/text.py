"""Formulas to and from infix text."""

import ast
import math
import re
from collections.abc import Container
from itertools import pairwise

from netuq import limits
from netuq.errors import InputError
from netuq.model.maths.tree import COMPARISONS, TIME, Formula, apply, fold, substitute

_TOKEN = re.compile(
    r"(?P<number>(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)|(?P<name>[^\W\d]\w*(\.[^\W\d]\w*)?)"
    r"|&&|\|\||[<>=!]=|[-+*/<>(),]|\S"
)
_SPELLINGS = {"^": "**", "&&": " and ", "||": " or ", "!": " not "}
_CONSTANTS: dict[str, Formula] = {"time": TIME, "pi": math.pi, "true": 1.0, "false": 0.0, "inf": math.inf}
_PYTHON: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "^", ast.Mod: "rem"},
    **{ast.UAdd: "+", ast.USub: "-", ast.Not: "not", ast.And: "and", ast.Or: "or"},
    **{ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}


def parse_formula(text: str, names: Container[str] = ()) -> Formula:
    """Read infix text such as `2.7 * sin(time / 2)^4`. Nothing in it is ever run.

    It may use `+ - * / ^`, comparisons, `&& || !`, `time`, `pi` and the functions of `apply`. A word
    among `names` is a name, even if it is `time` or `pi`.
    """
    leaves: list[float | str] = []
    constants = {word: value for word, value in _CONSTANTS.items() if word not in names}

    def hide(match: re.Match[str]) -> str:
        # Python's parser sees only stand-ins, so `lambda` and `R1.k1` are names like any other.
        if match.lastgroup is None:
            if match[0] in "#\\":
                raise SyntaxError
            return _SPELLINGS.get(match[0], match[0])
        leaves.append(float(match[0]) if match["number"] else match[0])
        return f" _{len(leaves) - 1} "

    try:
        tree = ast.parse(_TOKEN.sub(hide, " ".join(str(text).split())).strip(), mode="eval")
        return substitute(_from_python(tree.body, leaves, 0), constants)
    except (SyntaxError, RecursionError, MemoryError, KeyError, ValueError) as error:
        remedy = error if isinstance(error, InputError) else "Write it like 'scale * log10(0.001 + K4^2)'."
        raise InputError(f"Cannot read the formula {str(text)[:200]!r}. {remedy}") from None


def _from_python(node: ast.expr, leaves: list[float | str], depth: int) -> Formula:
    if depth > limits.FORMULA_NESTING:
        raise InputError(f"It nests more than {limits.FORMULA_NESTING} deep.")

    def read(*nodes: ast.expr) -> list[Formula]:
        return [_from_python(child, leaves, depth + 1) for child in nodes]

    match node:
        case ast.Name(id=stand_in):
            return leaves[int(stand_in[1:])]
        case ast.BinOp(op=ast.Add() | ast.Mult() as operator):
            terms = []
            while isinstance(node, ast.BinOp) and type(node.op) is type(operator):
                terms.append(node.right)
                node = node.left
            return apply(_PYTHON[type(operator)], *read(node, *reversed(terms)))
        case ast.BinOp():
            return apply(_PYTHON[type(node.op)], *read(node.left, node.right))
        case ast.UnaryOp():
            return apply(_PYTHON[type(node.op)], *read(node.operand))
        case ast.BoolOp():
            return apply(_PYTHON[type(node.op)], *read(*node.values))
        case ast.Compare():
            sides = pairwise(read(node.left, *node.comparators))
            tests = [apply(_PYTHON[type(op)], *pair) for op, pair in zip(node.ops, sides, strict=True)]
            return tests[0] if len(tests) == 1 else apply("and", *tests)
        case ast.Call(func=ast.Name(id=stand_in), keywords=[]):
            return apply(str(leaves[int(stand_in[1:])]), *read(*node.args))
    raise SyntaxError


def to_infix(formula: Formula) -> str:
    """Text that libSBML's Level 3 parser, and `parse_formula`, read as this formula."""
    infix = {name: name for name in ("+", "-", "*", "/", "^", *COMPARISONS)} | {"and": "&&", "or": "||"}
    comparisons: set[str] = set()

    # Each result is the text, and the same in brackets where it needs them as an operand.
    def leaf(value: float | str) -> tuple[str, str]:
        text = value if isinstance(value, str) else repr(float(value)).removesuffix(".0")
        if not isinstance(value, str) and math.isnan(value):
            text = "(0 / 0)"
        return text, f"({text})" if text.startswith("-") else text

    def node(operator: str, *arguments: tuple[str, str]) -> tuple[str, str]:
        if operator in infix and len(arguments) > 1:
            operands = [operand for _, operand in arguments]
            # Despite its brackets, libSBML reads (a > b) != c as a > b && b != c.
            if operator in COMPARISONS and operands[0] in comparisons:
                operands[0] = f"(1 * {operands[0]})"
            text = f" {infix[operator]} ".join(operands)
            if operator in COMPARISONS:
                comparisons.add(f"({text})")
        elif operator == "neg":
            text = f"-{arguments[0][1]}"
        else:
            text = f"{operator}({', '.join(bare for bare, _ in arguments)})" if arguments else operator
            return text, text
        return text, f"({text})"

    return str(fold(formula, leaf, node)[0])
