"""The words, figures and tables that a posterior adds for gates and qualitative outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from netuq.engines.job import NOT_OK
from netuq.errors import listed
from netuq.model.logic.gates import SWITCHES
from netuq.training.outcomes.outcomes import contradictions

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from netuq.training.posterior.draws import PosteriorDraws


def summary(posterior: PosteriorDraws) -> list[str]:
    """The scores, held-out ones first, and the gates that are probably switched."""
    lines = _score_lines(posterior) if posterior.problem.outcomes else []
    if len(gates := posterior.gates):
        likely = gates[gates["probability"] > 0.5]
        names = [f"{row.Index} ({SWITCHES[row.kind]}) {row.probability:.2f}" for row in likely.itertuples()]
        lines.append(f"Probably switched, of {len(gates)} gates: {listed(names, 12) or 'none'}.")
        known = getattr(posterior.problem.model, "all_gates", {})
        if inner := [name for name, gate in known.items() if gate.label and name not in gates.index]:
            lines.append(
                f"Left out: {len(inner)} of the ANDs, which stand beside other reactions "
                f"({listed(inner, 4)}). To train such an AND, give switch({inner[0]}) a prior."
            )
    return lines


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
    return found | ({"gates": posterior.gates["probability"].to_dict()} if len(posterior.gates) else {})


def tables(posterior: PosteriorDraws) -> dict[str, pd.DataFrame]:
    """Those that apply, with the held-out rows first."""
    found = {"held_out": posterior.held_out.table.reset_index(drop=True)} if posterior.held_out else {}
    if posterior.problem.outcomes:
        found |= {"experiments": posterior.experiments, "scores": posterior.scores}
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
        sentences.append(f"For {count} held-out rows, some draws {NOT_OK}. Those draws count as wrong.")
    return sentences


def figure(posterior: PosteriorDraws) -> Figure:
    """The scores and the gates, as far as there are any."""
    from netuq.plots.outcomes import outcomes_figure

    return outcomes_figure(posterior.scores if posterior.problem.outcomes else None, posterior.gates)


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
