"""Finds, in each lane, where a gap that is no straight line of the time passes through 0.

Each gap is read at five points of a step, on the step's own interpolant. A step that passes a root, or that
may hide two, is refused, and the next is aimed at that place. So the root is met by a true step, as accurate
as any other, and the lanes need not wait for each other.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from netuq.engines.kinetic.graph import Node, ancestry, replaced
from netuq.engines.kinetic.system import Gap, System
from netuq.engines.kinetic.workspace import Workspace

# The interpolant of Rodas5P (Steinebach 2023). At the share s of a step, it adds s^(i + 1) (1 - s) times
# row i of these weights on the stages to the straight line between the step's ends.
# fmt: off
_INTERPOLANT = (
    (25.948786856663858, -2.5579724845846235, 10.433815404888879, -2.3679251022685204, 0.524948541321073,
     1.1241088310450404, 0.4272876194431874, -0.17202221070155493),
    (-9.91568850695171, -0.9689944594115154, 3.0438037242978453, -24.495224566215796, 20.176138334709044,
     15.98066361424651, -6.789040303419874, -6.710236069923372),
    (11.419903575922262, 2.8879645146136994, 72.92137995996029, 80.12511834622643, -52.072871366152654,
     -59.78993625266729, -0.15582684282751913, 4.883087185713722),
)
# fmt: on
_PARTS = 4
# A gap must pass 0 by this share of its terms, so that rounding switches nothing.
_ROUNDING = 2e-14
# What has decayed to this share of its peak makes no bend worth stopping for.
_DECAYED = 1e-14
_UNDERFLOW = 1e-280


class Verdict(NamedTuple):
    """What a step showed. Times count from its start, and are infinite if there is nothing.

    It `crossed` if it ended past a root, and may be taken unless there is a shorter step to `aim` for. A
    root lies `within` some time for certain, and the slopes at the end put one at the time `ahead`.
    """

    crossed: Node
    aim: Node
    within: Node
    ahead: Node


class Trial(NamedTuple):
    """A step of size `h` from the states `y` at `t` to `ends`.

    Roots are found to `resolution`. Unless it `is_long`, the step is taken however its paces bend.
    """

    t: Node
    h: Node
    y: Sequence[Node]
    ends: Sequence[Node]
    stages: Sequence[Sequence[Node]]
    tolerance: Node
    resolution: Node
    is_long: Node


def watch(system: System, space: Workspace, trial: Trial) -> Verdict:
    """Judge a step by every gap that must be searched."""
    graph, gaps = system.graph, [gap for gap in system.gaps if gap.line is None]
    values = [gap.value for gap in gaps]
    points = points_of(system, trial, values)
    readings = zip(*(replaced(values, point) for point in points), strict=True)
    sizes = replaced([gap.size for gap in gaps], points[-1])
    verdicts, peaks = [], {}
    for gap, samples, size in zip(gaps, readings, sizes, strict=True):
        band = _ROUNDING * size + _UNDERFLOW
        if not gap.jumps:
            (peak,) = space.started([graph.node(0.0)])
            start = abs(samples[0])
            peaks[peak] = ((peak < start) & (start < math.inf)).choose(start, peak)
            band = band + _DECAYED * peak
        band = gap.matters.choose(band, math.inf)
        noise = band + 0.01 * trial.tolerance * size
        verdicts += [
            _judge([d + band for d in side], band, noise, trial) for side in _distances(gap, samples)
        ]
    crossed, *times = zip(*verdicts, strict=True)
    found = [graph("or", *crossed), *(graph("min", *column) for column in times)]
    rows = space.leaves(len(found))
    space.assign(dict(zip(rows, found, strict=True)) | peaks)
    return Verdict(*rows)


def points_of(system: System, trial: Trial, values: Sequence[Node]) -> list[dict[Node, Node]]:
    """The time, and the states that some values need, at five even points of a step."""
    used = set(ancestry(values))
    return [_point(system, trial, used, part / _PARTS) for part in range(_PARTS + 1)]


def _point(system: System, trial: Trial, used: set[Node], share: float) -> dict[Node, Node]:
    """The time and the states that are used, at a share of the step."""
    weights = [
        share * (1 - share) * (a + share * (b + share * c)) for a, b, c in zip(*_INTERPOLANT, strict=True)
    ]
    point = {system.time: trial.t + share * trial.h}
    for at, state in enumerate(system.integrated):
        if state in used:
            start, end = trial.y[at], trial.ends[at]
            bulge = system.graph.total(w * stage[at] for w, stage in zip(weights, trial.stages, strict=True))
            point[state] = end if share == 1 else start + (share * (end - start) + bulge)
    return point


def _distances(gap: Gap, samples: Sequence[Node]) -> list[list[Node]]:
    """How far the gap is from each level that would change its position. Past it, that is negative."""
    graph, position = gap.position.graph, gap.position
    if not gap.periodic:
        return [[(abs(position) > 0.0).choose(position * x, -abs(x)) for x in samples]]
    # A position that is undefined ends as soon as the gap has a value.
    low, high = graph("floor", position).otherwise(1e300), graph("ceil", position)
    return [[x - low for x in samples], [high - x for x in samples]]


def _judge(distances: list[Node], band: Node, noise: Node, trial: Trial) -> Verdict:
    graph, h, resolution = band.graph, trial.h, trial.resolution
    bends = [a - 2.0 * b + c for a, b, c in zip(distances, distances[1:], distances[2:], strict=False)]
    bends = [bends[0], bends[1], bends[1], bends[2]]
    end = distances[-1]
    crossed = end < 0.0
    below = crossed.choose(0.0, -noise)
    first = dip = graph.node(math.inf)
    before, after, bend = distances[-2], end, bends[-1]
    for part in reversed(range(_PARTS)):
        p, q, c = distances[part], distances[part + 1], bends[part]
        passed = q < below
        first = passed.choose(part, first)
        before, after, bend = passed.choose(p, before), passed.choose(q, after), passed.choose(c, bend)
        # A parabola of twice this curvature would have its lowest point inside, and perhaps below 0.
        doubtful = (noise < c) & (abs(q - p) < c) & (graph("min", p, q) < 0.25 * c)
        dip = doubtful.choose(part + 0.5, dip)
    fall = before - after
    share = graph("max", 0.0, graph("min", ((before + band) / fall).otherwise(0.0), 1.0))
    share = (fall + band < abs(bend)).choose(0.5, share)
    quarter = h * (1 / _PARTS)
    root = (first + share) * quarter
    near = crossed & ((-2.0 * band <= end) | (h - root <= resolution))
    aim = graph("min", near.choose(math.inf, root + 0.5 * resolution), dip * quarter)
    approach = distances[-2] - end
    ahead = h + (end + band) / approach * quarter + 0.5 * resolution
    return Verdict(
        crossed,
        (h <= 2.0 * resolution).choose(math.inf, aim),
        (first + 1.0) * quarter,
        ((approach > 0.0) & (ahead > h)).choose(ahead, math.inf),
    )
