"""Every simplification of the graph, against the direct evaluation of random formulas.

NETUQ_GRAPH_FORMULAS sets how many.
"""

import os
import random

import numpy as np
import pytest

from netuq.engines.kinetic.graph import Graph, Level, ancestry
from netuq.model.maths import COMPARISONS, Apply, evaluate, fold, parts

FORMULAS = int(os.environ.get("NETUQ_GRAPH_FORMULAS", 1500))
LEVELS = {"a": Level.RUN, "b": Level.RUN, "s": Level.STEP, "x": Level.STAGE, "y": Level.STAGE}
NUMBERS = (0.0, 1.0, -1.0, 2.0, 0.5, -3.0, 49.0, 0.1)
SMOOTH = ("+", "*", "-", "/", "neg", "abs", "min", "max", "tanh")
JUMPING = (*COMPARISONS, "and", "or", "not", "floor", "ceil", "piecewise", "piecewise", "piecewise")


def formula(draw, operators, depth, made):
    """Parts that were `made` earlier come up again, since several shortcuts look for equal parts."""
    if depth == 0 or draw.random() < 0.15:
        return draw.choice([*NUMBERS, *LEVELS, *LEVELS, *made[-4:]])
    operator = draw.choice(operators)
    if operator == "^":
        return Apply("^", (formula(draw, operators, depth - 1, made), float(draw.randint(-4, 7))))
    if operator == "piecewise":
        count = draw.choice((3, 5, 7))
    elif operator in ("+", "*", "min", "max", "and", "or"):
        count = draw.choice((1, 2, 2, 2, 3, 4, 9 if depth == 1 else 2))
    else:
        count = 2 if operator in ("-", "/", *COMPARISONS) else 1
    made.append(Apply(operator, tuple(formula(draw, operators, depth - 1, made) for _ in range(count))))
    return made[-1]


def through_graph(tree, values, exact):
    graph = Graph()
    leaves = {name: graph.leaf(level) for name, level in LEVELS.items()}
    output = fold(
        tree,
        lambda leaf: leaves.get(leaf) or graph.node(leaf),
        lambda operator, *nodes: graph(operator, *nodes, exact=exact),
    )
    found = {leaf: name for name, leaf in leaves.items()}
    for node in ancestry([output]):
        found.setdefault(
            node,
            Apply(node.operator, tuple(map(found.get, node.arguments))) if node.arguments else node.number,
        )
    return evaluate(found[output], values)


def defined(tree, values):
    """Where every part is finite. Elsewhere the graph may give a number, as 0 for 0 times infinity."""
    return np.isfinite([evaluate(part, values) + np.zeros(40) for part in parts(tree)]).all(axis=0)


def test_an_exact_graph_gives_the_same_bits():
    draw, generator, compared = random.Random(1), np.random.default_rng(1), 0
    for _ in range(FORMULAS):
        tree = formula(draw, SMOOTH + JUMPING, 3, [])
        values = {name: generator.choice([*NUMBERS, 98.0, 0.3], 40) for name in LEVELS}
        same = through_graph(tree, values, exact=True) == evaluate(tree, values)
        where = defined(tree, values)
        assert (same | ~where).all(), tree
        compared += where.sum()
    assert compared > 25 * FORMULAS


@pytest.mark.parametrize("exact", [False, True])
def test_rearranging_changes_only_the_rounding(exact):
    draw, generator = random.Random(2), np.random.default_rng(2)
    for _ in range(FORMULAS // 2):
        tree = formula(draw, (*SMOOTH, "*", "*", "^", "piecewise"), 3, [])
        values = {name: generator.uniform(-2, 2, 40) for name in LEVELS}
        direct = evaluate(tree, values) + np.zeros(40)
        # Where a nudge of the inputs moves the value much, so may rounding.
        nudged = evaluate(
            tree, {name: x * (1 + 1e-10 * generator.normal(size=40)) for name, x in values.items()}
        )
        where = defined(tree, values)
        with np.errstate(invalid="ignore"):
            allowed = abs(nudged - direct) + 1e-9 * (1 + abs(direct))
            close = abs(through_graph(tree, values, exact) - direct) <= allowed
        assert close[where].all(), tree
