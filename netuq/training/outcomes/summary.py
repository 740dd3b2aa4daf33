"""The words, figures and tables that a posterior adds for gates and qualitative outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from netuq.engines.job import NOT_OK
from netuq.errors import listed
from netuq.model.logic.gates import SWITCHES
from netuq.model.logic.revisions import WEIGHT
from netuq.model.parameters import Kind
from netuq.training.outcomes.edges import indicators
from netuq.training.outcomes.forecasts import FORECASTS
from netuq.training.outcomes.outcomes import contradictions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from netuq.training.posterior.draws import PosteriorDraws


def summary(posterior: PosteriorDraws) -> list[str]:
    """The scores, held-out ones first, and the gates that are probably switched."""
    lines = _score_lines(posterior) if posterior.problem.outcomes else []
    lines += _learnt_lines(posterior) if _learns(posterior) else []
    if len(edges := posterior.edges):
        lines.append(f"The likeliest of the {len(edges)} candidate edges that were sampled:")
        lines += [f"  {chance:.2f} {edge}" for edge, chance in edges["probability"].head(6).items()]
    if len(gates := posterior.gates):
        likely = gates[gates["probability"] > 0.5]
        names = [f"{row.Index} ({SWITCHES[row.kind]}) {row.probability:.2f}" for row in likely.itertuples()]
        lines.append(f"Probably switched, of {len(gates)} gates: {listed(names, 12) or 'none'}.")
        known = getattr(posterior.problem.model, "all_gates", {})
        if inner := [
            name
            for name, gate in known.items()
            if gate.label and name not in gates.index and gate.species not in edges.target.values
        ]:
            lines.append(
                f"Left out: {len(inner)} of the ANDs, which stand beside other reactions "
                f"({listed(inner, 4)}). To train such an AND, give switch({inner[0]}) a prior."
            )
    return lines


def methods(posterior: PosteriorDraws) -> str:
    """Sentences on candidate edges, the likelihood and held-out rows, to follow those on the sampler."""
    return _edge_methods(posterior) + _likelihood_methods(posterior) + _held_out_methods(posterior)


def _edge_methods(posterior: PosteriorDraws) -> str:
    edges = [
        f"{Kind.CLAMP.of(name)}, {each.name}" for name, each in indicators(posterior.problem.model).items()
    ]
    if not edges:
        return ""
    text = f" These parameters stood for candidate edges: {'; '.join(edges)}."
    text += f" A new reaction had the weight {WEIGHT:g}, and the median n and EC50."
    ways = posterior.provenance.conventions.get("ways to add an edge")
    if isinstance(ways, int) and ways > len(edges):
        text += f" They were the most probable of {ways:,} ways to add an edge, each first tried alone."
    return text


def _held_out_methods(posterior: PosteriorDraws) -> str:
    if (held_out := posterior.held_out) is None:
        return ""
    rows = f"The {len(held_out.table)} rows of {listed(held_out.table['group'].unique(), 20)}"
    if not held_out.folds:
        return f" {rows} were held out of the training, and predicted from its posterior."
    search = ", and a search for edges," if indicators(posterior.problem.model) else ""
    return (
        f" {rows} were split at random into {held_out.folds} folds of whole perturbations. Each fold was "
        f"predicted by a training{search} that had not seen it."
    )


def _likelihood_methods(posterior: PosteriorDraws) -> str:
    if not _learns(posterior):
        return ""
    reports = posterior.problem.reports
    priors = "; ".join(f"{each.name} {each.prior}" for each in reports.estimated if "shift" not in each.name)
    shifts = [
        f", and each other kind's shifts {each.prior}" for each in reports.estimated if "shift" in each.name
    ]
    return (
        f" A report repeated the model's call or was drawn from base rates, at probabilities "
        f"sampled for each kind of experiment ({', '.join(map(str, reports.kinds))}). Their priors, "
        f"with rates as logits, were: {priors}{''.join(shifts[:1])}."
    )


def headline(posterior: PosteriorDraws) -> dict[str, Any]:
    """Keys such as `held_out_accuracy` and `untrained_log_score`, and each gate's probability."""
    found: dict[str, Any] = {}
    if posterior.problem.outcomes:
        for name, line in posterior.scores.to_dict("index").items():
            found |= {f"{name.replace(' ', '_')}_{key}": value for key, value in line.items()}
        found["contradictions"] = [
            [row.id for row in rows] for rows in contradictions(posterior.problem.assay)
        ]
        found["experiments"] = posterior.experiments[["id", "predicted", "p_correct"]].to_dict("records")
    if len(posterior.edges):
        found["edges"] = posterior.edges["probability"].to_dict()
    return found | ({"gates": posterior.gates["probability"].to_dict()} if len(posterior.gates) else {})


def tables(posterior: PosteriorDraws) -> dict[str, pd.DataFrame]:
    """Those that apply, with the held-out rows first."""
    found = {"held_out": posterior.held_out.table.reset_index(drop=True)} if posterior.held_out else {}
    if posterior.problem.outcomes:
        found |= {"experiments": posterior.experiments, "scores": posterior.scores}
    if len(posterior.edges):
        found["edges"] = posterior.edges
    if _has_forecasts(posterior):
        found["reliability"] = posterior.reliability
    if _learns(posterior):
        found["reports"] = posterior.reports.reset_index()
    return found | ({"gates": posterior.gates} if len(posterior.gates) else {})


def problems(posterior: PosteriorDraws) -> list[str]:
    """Contradictory rows, and rows that could not be predicted."""
    if not posterior.problem.outcomes:
        return []
    sentences = []
    if clashes := contradictions(posterior.problem.assay):
        described = [" against ".join(f"{row.id} ({row.observed})" for row in rows) for rows in clashes]
        sentences.append(
            f"Rows with the same conditions and readout contradict each other: {listed(described, 5)}. "
            "All are kept as evidence."
        )
    if posterior.held_out and (count := (posterior.held_out.table["p_undetermined"] > 0).sum()):
        sentences.append(
            f"For {count} held-out rows, some draws {NOT_OK}. They count as wrong, and forecast as if "
            "nothing changed."
        )
    return sentences


def figure(posterior: PosteriorDraws) -> Figure:
    """The scores, the reliability of the forecasts, the gates and the edges, as far as there are any."""
    from netuq.plots.outcomes import outcomes_figure

    scores = posterior.scores if posterior.problem.outcomes else None
    reliability = posterior.reliability if _has_forecasts(posterior) else None
    return outcomes_figure(scores, reliability, posterior.gates, posterior.edges)


def _learns(posterior: PosteriorDraws) -> bool:
    return bool(posterior.problem.outcomes and posterior.problem.reports.kinds)


def _has_forecasts(posterior: PosteriorDraws) -> bool:
    """Held-out rows that were stored in format 1 have none."""
    held_out = posterior.held_out
    return bool(posterior.problem.outcomes) and (held_out is None or FORECASTS[0] in held_out.table)


def _learnt_lines(posterior: PosteriorDraws) -> list[str]:
    reports, table = posterior.problem.reports, posterior.reports
    lines = ["How often a report agrees with a clear call of a decrease, no change or an increase:"]
    for kind, agreeing in zip(reports.kinds, table.to_numpy().reshape(-1, 3, 3), strict=True):
        lines.append(f"  {kind}: {', '.join(f'{share:.0%}' for share in np.diag(agreeing))}")
    if reports.learns_curve:
        factor, width = reports.curve(np.median(posterior.values, axis=0))
        lines.append(f"Reports turn at {factor:.2g} times the rule's threshold, with a width of {width:.2g}.")
    return lines


def _score_lines(posterior: PosteriorDraws) -> list[str]:
    held_out = posterior.held_out
    rows = posterior.experiments if held_out is None else held_out.table
    title = "No row was held out, so the training accuracy flatters the model. Give folds (--folds 5)."
    if held_out:
        how = f"in {held_out.folds} folds of whole perturbations" if held_out.folds else "at once"
        title = f"{len(rows)} rows of {listed(rows['group'].unique(), 4)} were held out {how}."
    commonest = rows["observed"].value_counts().sort_index().idxmax()
    lines = [title, f"{'':22}{'correct':>9}{'accuracy':>10}{'balanced':>10}{'log score':>11}"]
    for row in posterior.scores.rename(index={"commonest": f"always '{commonest}'"}).itertuples():
        lines.append(
            f"  {row.Index:20}{f'{row.correct}/{row.total}':>9}{row.accuracy:10.1%}"
            f"{row.balanced_accuracy:10.1%}{row.log_score:11.3f}"
        )
    return lines
