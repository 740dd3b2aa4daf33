"""Keeps a step from passing the point where a saturated reaction runs out of substrate.

V S / (K + S) is V again once S is well below 0. So with a small K, a step that jumps there shows no error,
and the reaction goes on for ever.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from netuq.engines.kinetic.crossings import Trial
from netuq.engines.kinetic.graph import Level, Node, ancestry, replaced
from netuq.engines.kinetic.system import System
from netuq.engines.kinetic.workspace import Workspace
from netuq.model.maths.paces import EXPONENTIALS

# A divisor may pass 0 from this share of its constant part. If a rate is finite there, as 0/0, it must.
_ALL_BUT_ZERO = 1e-11


def overshoots(system: System, space: Workspace, trial: Trial) -> Node:
    """Whether the step goes where the solution cannot."""
    graph, divisors = system.graph, _saturating_divisors(system)
    differences = [
        node for node in divisors if any(part.operator in ("-", "neg") for part in _changing([node]))
    ]
    sums = [node for node in divisors if node not in differences]
    at_zero = [*_poles_passed(system, trial, sums), *_zeros_passed(system, trial)]
    found = _poles_passed(system, trial, differences)
    if at_zero:
        # In most steps no state is below 0, and then these need not be worked out.
        used = set(_changing(_divisors(system.rates)))
        ends = [end for state, end in zip(system.integrated, trial.ends, strict=True) if state in used]
        found += space.leaves(1)
        space.assign_if(graph("min", 0.0, *ends) < 0.0, {found[-1]: graph("or", *at_zero)})
    return graph("or", 0.0, *found)


def _saturating_divisors(system: System) -> list[Node]:
    """Those that are polynomials in the states. Others pass 0/0 often, as the gates of a neuron do."""
    has_state, is_curved = set(system.integrated), {system.time}
    for node in _changing(system.rates):
        if has_state.intersection(node.arguments):
            has_state.add(node)
        if node.operator in ("^", *EXPONENTIALS) or is_curved.intersection(node.arguments):
            is_curved.add(node)
    return [node for node in _divisors(system.rates) if node in has_state and node not in is_curved]


def _poles_passed(system: System, trial: Trial, divisors: list[Node]) -> list[Node]:
    """For each divisor such as K + S or J + 1 - x, whether it changes its sign."""
    states, zero = system.integrated, system.graph.node(0.0)
    points = (trial.y, trial.ends, [zero] * len(states))
    readings = (replaced(divisors, dict(zip(states, point, strict=True))) for point in points)
    # Without a constant part, its sign is only that of the solver's error once its states have decayed.
    return [
        (before * after < 0.0) & (abs(before) > constant.choose(_ALL_BUT_ZERO * abs(constant), math.inf))
        for before, after, constant in zip(*readings, strict=True)
        if constant is not zero
    ]


def _zeros_passed(system: System, trial: Trial) -> list[Node]:
    """For each state in a divisor without a pole, such as K^2 + S^2, whether it runs on below 0.

    It may if it would fall at 0 too.
    """
    zero, found = system.graph.node(0.0), []
    for state, rate, start, end in zip(system.integrated, system.rates, trial.y, trial.ends, strict=True):
        powers = [node for node in _changing(_divisors([rate])) if _is_power(node)]
        if state in _changing(powers):
            at_end, at_zero = (replaced([rate], {state: level})[0] for level in (end, zero))
            found.append((start > 0.0) & (end < 0.0) & (at_end < 0.0) & (zero <= at_zero))
    return found


def _changing(outputs: Sequence[Node]) -> list[Node]:
    return [n for n in ancestry(outputs, lambda node: node.level < Level.STAGE) if n.level == Level.STAGE]


def _divisors(rates: Sequence[Node]) -> list[Node]:
    return list(dict.fromkeys(node.arguments[1] for node in _changing(rates) if node.operator == "/"))


def _is_power(node: Node) -> bool:
    return node.operator == "^" or (
        node.operator == "*" and all(a.level == Level.STAGE for a in node.arguments)
    )
