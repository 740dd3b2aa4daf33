"""What the control of a step must know, besides its error, so that it follows every smooth pulse."""

from __future__ import annotations

import math
from collections.abc import Sequence

from netuq.engines.kinetic.crossings import Trial, points_of
from netuq.engines.kinetic.graph import Level, Node, ancestry, finite, gradients, replaced, roundings
from netuq.engines.kinetic.system import System, lower
from netuq.engines.kinetic.workspace import Workspace
from netuq.model.maths.paces import EXPONENTIALS, MOST_BLUR, NARROW, STRAINS

# More than a step can grow, so that a state rises by this factor only where it sets out.
_LEAP = 10.0
# In a step below the first share of the time, an error may be the second share of what cancels in a rate.
_SHORT, _ROUNDING = 1e-3, 1e-14


def strain(system: System, space: Workspace, trial: Trial) -> Node:
    """How many times too much any pace bends over a step. It grows as the square of the step."""
    graph, paces = system.graph, [gauge.pace for gauge in system.gauges]
    readings = zip(*(replaced(paces, point) for point in points_of(system, trial, paces)), strict=True)
    found = []
    for gauge, samples in zip(system.gauges, readings, strict=True):
        named = {f"p{at}": sample for at, sample in enumerate(samples)}
        # A maximum passes over a later argument that is NaN.
        bends = [lower(graph, bend, named) for bend in STRAINS[gauge.is_phase]]
        found.append(gauge.active.choose(graph("max", 0.0, *bends, exact=True), 0.0))
    (worst,) = space.leaves(1)
    # Most models with an exponent that is estimated have no lane in which it is steep.
    is_active = graph("or", *(gauge.active for gauge in system.gauges))
    space.assign_if(is_active, {worst: graph("max", *found)})
    return worst


def is_blurred(space: Workspace, trial: Trial, is_bent: Node, peaks: Sequence[Node]) -> Node:
    """Whether rounding the time has moved a state too far, in short steps that were taken and `is_bent`."""
    graph, h = space.graph, trial.h
    blurs = {
        leaf: abs(end - start) * (math.ulp(1.0) / MOST_BLUR * trial.t / h)
        for leaf, start, end in zip(space.leaves(len(peaks)), trial.y, trial.ends, strict=True)
    }
    space.assign_if(is_bent & (h < NARROW * trial.t), blurs)
    worst = space.started([graph.node(0.0)] * len(peaks))
    space.assign({row: graph("max", row, blur) for row, blur in zip(worst, blurs, strict=True)})
    sizes = [graph("max", peak, abs(end)) for peak, end in zip(peaks, trial.ends, strict=True)]
    (found,) = space.leaves(1)
    space.assign({found: graph("or", 0.0, *(row > size for row, size in zip(worst, sizes, strict=True)))})
    return found


def leaps(system: System, space: Workspace, trial: Trial) -> Node:
    """Whether a step makes a state grow manyfold, and a divisor or an exponent with it.

    Those of states need no pace while the error is controlled. But a state that rises from 0 in a straight
    line has no error, and passes every scale on its way.
    """
    graph, sizes = system.graph, []
    for node in ancestry(system.rates, lambda node: node.level < Level.STAGE):
        if node.operator in ("/", *EXPONENTIALS) and node.arguments[-1].level == Level.STAGE:
            sizes.append(abs(node.arguments[-1]) + float(node.operator != "/"))
    used = set(ancestry(sizes))
    starts = {state: start for state, start in zip(system.integrated, trial.y, strict=True) if state in used}
    if not starts:
        return graph.node(0.0)
    before = replaced(sizes, starts)
    grown = [(size > _LEAP * old) & (old > 0.0) for size, old in zip(sizes, before, strict=True)]
    (found,) = space.leaves(1)
    has_risen = graph("or", *(abs(state) > _LEAP * abs(start) for state, start in starts.items()))
    space.assign_if(has_risen & trial.is_long, {found: graph("or", *grown)})
    return found


def rounding_noises(system: System, space: Workspace, trial: Trial, are_sought: Node) -> list[Node]:
    """For each state, the error that the rounding of its rate explains, over the tolerance.

    Before a pulse that is the difference of two steps, a state may hold nothing but that noise. No step is
    short enough to follow it, and only the pulse will show how little it matters.
    """
    graph, rates = system.graph, system.rates
    slopes, noises = gradients(rates, system.integrated), {}
    for at, (leaf, size) in enumerate(zip(space.leaves(len(rates)), roundings(rates), strict=True)):
        forgetting = 1.0 / trial.h + abs(slopes[at].get(at, graph.node(0.0)))
        noises[leaf] = finite(_ROUNDING * size / (forgetting * trial.tolerance))
    space.assign_if(are_sought & (trial.h < _SHORT * trial.t), noises)
    return list(noises)
