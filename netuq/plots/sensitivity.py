"""Figures of sensitivity indices."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from netuq.plots.accuracy import draw_histogram
from netuq.plots.panels import MOST_TIME_PANELS, name_rows, time_panels
from netuq.plots.style import BLUE, COLOURS, RED, new_figure, styled

_MOST_FACTORS = 20
_MOST_OUTPUTS = 50
_MOST_LINES = len(COLOURS) - 1
_LABELLED = 6


@styled
def notice(text: str) -> Figure:
    """A figure that says why there is nothing to draw."""
    figure = new_figure(6.0, 2.0)
    figure.text(0.5, 0.5, text, ha="center", va="center", wrap=True)
    return figure


@styled
def ranking_figure(ranking: pd.DataFrame, measure: str, label: str, output: str) -> Figure:
    """The most influential factors on one output. Morris's effects also stand against their spread."""
    shown, morris = ranking.head(_MOST_FACTORS), "sigma" in ranking and ranking["sigma"].notna().any()
    width, least_height = (9.0, 3.5) if morris else (6.0, 2.4)
    figure = new_figure(width, max(least_height, 1.6 + 0.2 * len(shown)))
    axes, *others = figure.subplots(1, 2 if morris else 1, squeeze=False)[0]
    if "first" in shown:
        _draw_shares(figure, axes, shown)
    elif "correlation" in shown:
        for verb, sign, colour in (("raises", 1, BLUE), ("lowers", -1, RED)):
            rows, name = np.flatnonzero(sign * shown["correlation"] > 0), f"A higher value {verb} it"
            axes.barh(rows, shown[measure].iloc[rows], color=colour, label=name if len(rows) else None)
        figure.legend(loc="outside lower right", ncols=2)
    else:
        errors = shown[f"{measure}_error"]
        axes.barh(range(len(shown)), shown[measure], xerr=errors, color=BLUE, error_kw={"linewidth": 0.8})
    name_rows(axes, shown.index)
    axes.set_xlabel("Share of the variance" if "first" in shown else _sentence(label))
    for scatter in others:
        scatter.plot(ranking[measure], ranking["sigma"], "o", color=BLUE, markersize=3)
        for name, row in shown.head(3).iterrows():
            point = row[measure], row["sigma"]
            # The bars beside it give the rule, which here would run across the axis.
            short = str(name).partition(" [")[0]
            scatter.annotate(short, point, (-3, 3), textcoords="offset points", fontsize=8, ha="right")
        scatter.set(xlabel=_sentence(label), ylabel="Their spread: interactions and curvature")
    cut = f": the first {len(shown)} of {len(ranking)}" if len(shown) < len(ranking) else ""
    figure.suptitle(f"Influence on {output}, by {ranking.index.name}{cut}", fontsize=10)
    return figure


@styled
def modules_figure(ranking: pd.DataFrame, measure: str, label: str) -> Figure:
    """Each parameter's influence, by family and module, with the most influential first and named."""
    ranking = ranking.dropna(subset=measure)
    modules = list(ranking.groupby("module")[measure].mean().nlargest(_MOST_OUTPUTS).index)
    families = sorted(set(ranking["family"]))
    figure = new_figure(7.5, 1.5 + len(modules) * (0.15 + 0.17 * len(families)))
    axes, height = figure.subplots(), 0.8 / len(families)
    keys = {}
    for (module, family), rows in ranking[ranking["module"].isin(modules)].groupby(["module", "family"]):
        number = families.index(family)
        place, colour = modules.index(module) - 0.4 + (number + 0.5) * height, COLOURS[number % len(COLOURS)]
        low, median, high = rows[measure].quantile([0.25, 0.5, 0.75])
        axes.barh(place, high - low, 0.9 * height, low, color=colour, alpha=0.3)
        axes.vlines(
            median, place - 0.45 * height, place + 0.45 * height, color="black", linewidth=1, zorder=3
        )
        (keys[family],) = axes.plot(
            rows[measure], np.full(len(rows), place), "o", color=colour, markersize=2.5
        )
        # Only a row's last point has free space beside it.
        if (largest := rows[measure].idxmax()) in ranking.index[:_LABELLED]:
            point = rows[measure].max(), place
            axes.annotate(largest, point, (4, 0), textcoords="offset points", fontsize=7.5, va="center")
    name_rows(axes, modules)
    axes.use_sticky_edges = False
    axes.set(xlabel=_sentence(label), title="Each parameter by module, with the median and quartiles")
    figure.legend(keys.values(), keys, loc="outside lower center", ncols=len(keys), markerscale=2)
    return figure


@styled
def matrix_figure(table: pd.DataFrame, factors: pd.Index, measure: str, label: str) -> Figure:
    """The most influential factors against the outputs that they move most."""
    solved = table[table["status"] == "ok"]
    matrix = solved.pivot(index="output", columns=factors.name, values=measure)[factors[:_MOST_FACTORS]]
    shown = matrix.loc[matrix.max(axis=1).nlargest(_MOST_OUTPUTS).index]
    shown = shown.iloc[np.argsort(shown.fillna(0).to_numpy().argmax(axis=1), kind="stable")]
    label_height = 0.06 * max(map(len, shown.columns))
    figure = new_figure(
        max(5.0, 2.8 + 0.24 * shown.shape[1]), label_height + max(2.8, 1.4 + 0.15 * len(shown))
    )
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(shown, cmap="Blues", vmin=0, aspect="auto"), label=_sentence(label), aspect=30
    )
    axes.set_xticks(range(shown.shape[1]), shown.columns, rotation=90, fontsize=8)
    axes.set_yticks(range(len(shown)), shown.index, fontsize=8)
    axes.set_title(
        f"{shown.shape[1]} of {len(factors)} factors, on {len(shown)} of {table['output'].nunique()} outputs"
    )
    return figure


@styled
def courses_figure(table: pd.DataFrame, factors: pd.Index, measure: str, label: str) -> Figure:
    """The most influential factors against time, with a panel for each output that they move most."""
    leading = table[table[factors.name].isin(factors[:_MOST_LINES])]
    outputs = leading.groupby("output", sort=False)
    moved = outputs[measure].mean().dropna().nlargest(MOST_TIME_PANELS).index
    shown = [(name, rows) for name, rows in outputs if name in moved]
    figure, panels = time_panels(len(shown))
    for axes, (name, rows) in zip(panels, shown, strict=True):
        courses = rows.pivot(index="time", columns=factors.name, values=measure)[factors[:_MOST_LINES]]
        lines = axes.plot(
            courses.index, courses.to_numpy(), marker="o" if len(courses) < 15 else "", markersize=2.5
        )
        axes.set(ylabel=name, ylim=(0, None))
    figure.suptitle(
        f"{_sentence(label)}: {len(lines)} of {len(factors)} factors, "
        f"on {len(shown)} of {outputs.ngroups} readouts",
        fontsize=10,
        wrap=True,
    )
    figure.legend(lines, list(courses.columns), loc="outside lower center", ncols=min(len(lines), 2))
    return figure


@styled
def sources_figure(distribution: pd.DataFrame, nominal: float, shares: pd.DataFrame, title: str) -> Figure:
    """The histogram of accuracy, beside each source's share of its variance."""
    figure = new_figure(9.0)
    left, right = figure.subplots(1, 2, width_ratios=(1.3, 1))
    draw_histogram(left, distribution, nominal, title)
    _draw_shares(figure, right, shares)
    name_rows(right, shares.index)
    heading = "Accuracy is constant" if shares["first"].isna().all() else "What explains the spread"
    right.set(xlabel="Share of the variance", title=heading)
    return figure


def _draw_shares(figure: Figure, axes: Axes, table: pd.DataFrame) -> None:
    for column, offset, colour, label in (
        ("first", -0.2, BLUE, "Alone (first order)"),
        ("total", 0.2, COLOURS[4], "With interactions (total)"),
    ):
        rows, errors = np.arange(len(table)) + offset, table.get(f"{column}_error")
        axes.barh(
            rows, table[column], 0.4, xerr=errors, color=colour, label=label, error_kw={"linewidth": 0.8}
        )
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower right", ncols=2)


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]
