"""Draws a circuit of species and gates. All lengths are in points."""

import math
import re
import textwrap
from collections.abc import Hashable, Mapping
from itertools import pairwise
from typing import Any

import matplotlib as mpl
import networkx as nx
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch, Patch
from matplotlib.path import Path
from matplotlib.textpath import text_to_path

from netuq.plots.layers import Layout, Link, Point, Repeat, in_rows, lay_out
from netuq.plots.style import GREY, RED, new_figure, styled

_FONT, _REPEAT_FONT, _GATE_FONT = 9.0, 7.0, 6.0
_INK, _PLAIN = "#3A3A3A", "#E8EEF4"
_SIGN_COLOURS = {1: "#555555", -1: RED}
_GATE_LABELS = {"and": "AND", "or": "OR", "logic": "logic"}
_CONTINUES: dict[str, Any] = {"marker": "o", "color": _INK, "markerfacecolor": "white", "linestyle": ""}
_HEAD, _MARGIN = 5.0, 18.0
# A larger drawing is scaled down, so that it still fits in memory as pixels.
_LONGEST_SIDE = 45 * 72


@styled
def network_figure(circuit: nx.MultiDiGraph, title: str) -> Figure:
    """The circuit in rows, with signals running downwards.

    A node has a `kind` (species, and, or, logic). A species has a `label` and a `module`, and may be an
    `input`, the `focus`, or `context`. An edge has a `sign`. The graph's `modules` get colours in order,
    unless its `fills` give them.
    """
    circuit = in_rows(circuit)
    labels = {node: _label(facts) for node, facts in circuit.nodes(data=True)}
    sizes = {node: _size(circuit, node, label) for node, label in labels.items()}
    layout = lay_out(circuit, sizes)
    fills = _module_fills(circuit)
    figure, axes, scale = _canvas(layout, sizes, title, _legend(circuit, layout, fills))
    _draw_links(axes, layout, sizes, scale)
    boxes = []
    for node, facts in circuit.nodes(data=True):
        (x, y), (width, height), is_species = layout.centres[node], sizes[node], facts["kind"] == "species"
        look = _look(facts, fills)
        look["linewidth"] *= scale
        rounding = 3 if is_species and not facts.get("input") else min(height / 2, 8)
        corner = (x - width / 2, y - height / 2)
        boxes.append(FancyBboxPatch(corner, width, height, f"round,pad=0,rounding_size={rounding}", **look))
        colour = "white" if facts["kind"] == "and" else GREY if facts.get("context") else "black"
        upright = "center" if "\n" in labels[node] else "center_baseline"
        axes.text(x, y, labels[node], font=_font(facts, scale), color=colour, ha="center", va=upright)
    for node in {node.species for node in circuit if isinstance(node, Repeat)}:
        dot = np.add(layout.centres[node], np.multiply(sizes[node], (0.5, -0.5)))
        axes.plot(*dot, markersize=5 * scale, markeredgewidth=0.7 * scale, **_CONTINUES)
    axes.add_collection(PatchCollection(boxes, match_original=True, zorder=2))
    return figure


def _label(facts: Mapping[str, Any]) -> str:
    if facts["kind"] != "species":
        return _GATE_LABELS[facts["kind"]]
    # A line ends after a separator where there is one.
    lines = re.findall(r".{1,20}$|.{1,20}(?<=[ _/:-])|.{20}", " ".join(facts["label"].split()))
    shown = "\n".join(map(str.strip, lines[:3]))
    return f"{shown}…" if len(lines) > 3 else shown


def _font(facts: Mapping[str, Any], scale: float = 1.0) -> FontProperties:
    if facts.get("repeat"):
        return FontProperties(size=_REPEAT_FONT * scale, style="italic")
    size = _FONT if facts["kind"] == "species" else _GATE_FONT
    return FontProperties(size=size * scale, weight="bold" if facts.get("focus") else "normal")


def _size(circuit: nx.MultiDiGraph, node: Hashable, label: str) -> Point:
    facts, lines = circuit.nodes[node], label.split("\n")
    # Each arrowhead needs its own stretch of the border.
    heads = 9.0 * min(circuit.in_degree(node), 12)
    if facts["kind"] != "species":
        return max(22.0, heads), 11.0
    font = _font(facts)
    width = max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in lines)
    padding = 3 if facts.get("repeat") else 6
    return max(width + 2 * padding, heads, 22.0), padding + 1.2 * font.get_size() * len(lines)


def _module_fills(circuit: nx.MultiDiGraph) -> dict[str, Any]:
    """A pale colour for each module, while they last."""
    palette = [
        *mpl.colormaps["Set3"](range(12)),
        *mpl.colormaps["tab20b"]([2, 6, 10, 14, 18]),
        *mpl.colormaps["tab20c"]([1, 5, 9]),
    ]
    drawn = {facts.get("module") for _, facts in circuit.nodes(data=True) if not facts.get("context")}
    if "fills" in circuit.graph:
        return {module: colour for module, colour in circuit.graph["fills"].items() if module in drawn}
    colours = zip(circuit.graph["modules"], palette, strict=False)
    return {module: 0.2 + 0.8 * colour for module, colour in colours if module in drawn}


def _look(facts: Mapping[str, Any], fills: Mapping[str, Any]) -> dict[str, Any]:
    if facts["kind"] != "species":
        return {"facecolor": _INK if facts["kind"] == "and" else "white", "edgecolor": _INK, "linewidth": 0.7}
    if facts.get("context"):
        return {"facecolor": "white", "edgecolor": GREY, "linewidth": 0.7, "linestyle": ":"}
    fill = fills.get(facts.get("module", ""), "white" if fills else _PLAIN)
    if facts.get("repeat"):
        return {"facecolor": fill, "edgecolor": GREY, "linewidth": 0.5, "linestyle": (0, (4, 3))}
    return {"facecolor": fill, "edgecolor": _INK, "linewidth": 1.8 if facts.get("input") else 0.6}


def _legend(circuit: nx.MultiDiGraph, layout: Layout, fills: Mapping[str, Any]) -> list[Artist]:
    """An entry for each kind of mark that the drawing has."""

    def line(label: str, sign: int, **look: Any) -> Line2D:
        return Line2D([0, 1], [0, 0], color=_SIGN_COLOURS[sign], linewidth=1, label=label, **look)

    def box(label: str, **facts: Any) -> Patch:
        return Patch(label=label, **_look({"kind": "species"} | facts, fills))

    signs, nodes = {link.sign for link in layout.crossings}, [facts for _, facts in circuit.nodes(data=True)]
    kinds = {facts["kind"] for facts in nodes}
    repeats = any(facts.get("repeat") for facts in nodes)
    entries = [
        (1 in signs, line("activates", 1, marker=">", markersize=4)),
        (-1 in signs, line("inhibits", -1, marker="|", markeredgewidth=1.5)),
        (any(_runs_up(link, layout) for link in layout.crossings), line("feeds back", 1, linestyle="--")),
        ("and" in kinds, box("AND: needs all", kind="and")),
        ("or" in kinds, box("OR: needs any", kind="or")),
        ("logic" in kinds, box("logic: a long rule", kind="logic")),
        (any(facts.get("input") for facts in nodes), box("input", input=True)),
        (repeats, Line2D([], [], label="continues at a repeat", markersize=5, **_CONTINUES)),
        (repeats, box("repeat of a species", repeat=True)),
        (any(facts.get("context") for facts in nodes), box("further away", context=True)),
        *((True, box(module[:40], module=module)) for module in fills),
    ]
    return [entry for present, entry in entries if present]


def _canvas(
    layout: Layout, sizes: Mapping[Hashable, Point], title: str, entries: list[Artist]
) -> tuple[Figure, Axes, float]:
    """A figure that fits the drawing, its axes in the layout's units, and how far those are scaled down."""
    corners = [
        np.add(centre, np.multiply(sizes[node], side))
        for node, centre in layout.centres.items()
        for side in (-0.5, 0.5)
    ]
    points = np.array(corners + [bend[:2] for bends in layout.crossings.values() for bend in bends])
    low, high = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
    scale = min(1.0, _LONGEST_SIDE / max(high - low))
    drawn_width, drawn_height = (high - low) * scale
    lines = [line for part in title.splitlines() for line in textwrap.wrap(part, 90)] or [""]
    width = max(drawn_width, 260.0, 6.5 * max(map(len, lines)))
    column = 42 + 5.2 * max((len(str(entry.get_label())) for entry in entries), default=0)
    columns = max(1, min(len(entries), int(width // column)))
    foot, head = 14.0 * math.ceil(len(entries) / columns) + 10, 8.0 + 14 * len(lines)
    height = drawn_height + foot + head
    figure = new_figure(width / 72, height / 72)
    figure.set_layout_engine("none")
    share = drawn_width / width
    axes = figure.add_axes(((1 - share) / 2, foot / height, share, drawn_height / height))
    axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()
    figure.suptitle("\n".join(lines), y=1 - 8 / height, size=11)
    if entries:
        figure.legend(handles=entries, loc="lower center", ncols=columns)
    return figure, axes, scale


def _runs_up(link: Link, layout: Layout) -> bool:
    return layout.centres[link.target][1] > layout.centres[link.source][1]


def _draw_links(axes: Axes, layout: Layout, sizes: Mapping[Hashable, Point], scale: float) -> None:
    ports = _ports(layout, sizes)
    # Keyed by their ends, so that a shared trunk is drawn once and keeps its dashes.
    strokes: dict[tuple[int, bool], dict[tuple[Point, Point], Path]] = {}
    heads: dict[int, list[Path]] = {1: [], -1: []}
    for link, crossings in layout.crossings.items():
        upwards = _runs_up(link, layout)
        way = 1 if upwards else -1
        (x, y), (width, height) = layout.centres[link.source], sizes[link.source]
        tip = (ports[link], layout.centres[link.target][1] - way * (sizes[link.target][1] / 2 + 1))
        end = (tip[0], tip[1] - way * (_HEAD if link.sign > 0 else 2))
        found = strokes.setdefault((link.sign, upwards), {})
        if link.source == link.target:
            start = (x + width / 2, y)
            curve = [start, (start[0] + 14, y + 6), (end[0] + 2, end[1] + 16), end]
            found[start, end] = Path(curve, [Path.MOVETO, *[Path.CURVE4] * 3])
        else:
            start = (x + (width / 2 - 4) * upwards, y + way * height / 2)
            passes = [(at, middle + side * way * half) for at, middle, half in crossings for side in (-1, 1)]
            found |= {pair: _curve(*pair) for pair in pairwise([start, *passes, end])}
        heads[link.sign].append(_head(tip, way, link.sign))
    for (sign, upwards), paths in strokes.items():
        look: dict[str, Any] = {"edgecolors": _SIGN_COLOURS[sign], "linestyles": "--" if upwards else "-"}
        axes.add_collection(
            PathCollection(list(paths.values()), facecolors="none", linewidths=0.8 * scale, **look)
        )
    for sign, shapes in heads.items():
        axes.add_collection(PathCollection(shapes, facecolors=_SIGN_COLOURS[sign], linewidths=0, zorder=2.5))


def _ports(layout: Layout, sizes: Mapping[Hashable, Point]) -> dict[Link, float]:
    """Where along its target's border each link arrives, in the order in which they come."""

    def comes_from(link: Link) -> float:
        if link.source == link.target:
            return math.inf
        crossings = layout.crossings[link]
        return crossings[-1][0] if crossings else layout.centres[link.source][0]

    sides: dict[tuple[Hashable, bool], list[Link]] = {}
    for link in sorted(layout.crossings, key=comes_from):
        sides.setdefault((link.target, _runs_up(link, layout)), []).append(link)
    ports: dict[Link, float] = {}
    for (target, upwards), links in sides.items():
        x, width = layout.centres[target][0], sizes[target][0]
        # From below, links keep to the right of the edges that leave the middle.
        middle, room = (x + width / 4, width / 2) if upwards else (x, width)
        step = min(10.0, room / len(links))
        ports |= {link: middle + step * (at - (len(links) - 1) / 2) for at, link in enumerate(links)}
        if links[-1].source == target:
            ports[links[-1]] = max(ports[links[-1]], x + width / 2 - 6)
    return ports


def _curve(start: Point, end: Point) -> Path:
    """A curve that leaves and arrives vertically."""
    middle = (start[1] + end[1]) / 2
    return Path([start, (start[0], middle), (end[0], middle), end], [Path.MOVETO, *[Path.CURVE4] * 3])


def _head(tip: Point, way: int, sign: int) -> Path:
    """An arrowhead, or the bar of an inhibitor."""
    arrow = [(0, 0), (-2.3, _HEAD), (2.3, _HEAD), (0, 0)]
    bar = [(-3.6, 1), (3.6, 1), (3.6, 2.6), (-3.6, 2.6), (-3.6, 1)]
    return Path([(tip[0] + x, tip[1] - way * y) for x, y in (arrow if sign > 0 else bar)], closed=True)
