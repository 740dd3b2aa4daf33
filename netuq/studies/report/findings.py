"""What a report says first about a result, in plain words. Its summary holds the statistics behind them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from netuq.errors import listed
from netuq.studies.report.wording import joined

if TYPE_CHECKING:
    from netuq.results import Result
    from netuq.studies.folder.manifest import Record
    from netuq.training.posterior.comparison import Comparison as PosteriorComparison
    from netuq.training.posterior.posterior import Posterior
    from netuq.training.posterior.predictions import Prediction
    from netuq.uq.compare import Comparison
    from netuq.uq.data import DataStudy
    from netuq.uq.gates.edits import EditRanking
    from netuq.uq.gates.regression import GateRegression
    from netuq.uq.plane import AccuracyPlane
    from netuq.uq.sensitivity.result import Sensitivity
    from netuq.validation.pathways import Pathways

_NAMED = 3
_REASONS = {
    "no path": "no path to the readout",
    "wrong sign": "a response in the wrong direction",
    "below threshold": "a response too weak to count",
    "unobserved change": "a change that was not observed",
    "undetermined": "a run that failed, did not settle or hung on rounding",
}


def finding_of(record: Record, result: Result) -> str:
    """A few lines, of which the indented ones are a list. Where there is nothing plainer, the summary."""
    lines = list(_FINDINGS[record.run](result)) if record.run in _FINDINGS else []
    changes = [f"For this analysis the model was set to {record.settings}."] * bool(record.settings)
    return "\n".join([*(lines or [result.summary()]), *changes])


def line_kind(line: str) -> str:
    """Whether a line of a finding or a summary is text, one of some items, or columns aligned by spaces."""
    return "columns" if re.search(r"\S {2,}", line) else "items" if line.startswith(" ") else "text"


def _comparison(result: Comparison) -> Iterator[str]:
    cases, tests = result.table, result.tests
    span = _ranges(cases["mean"], ".1%")
    if len(tests) and (cases["samples"] > 1).all() and (tests["p"] >= 0.05).all():
        yield f"Mean accuracy {span}, and no two of the {len(cases)} cases differ significantly."
        return
    nominal = f", against {cases['nominal'].iloc[0]:.1%} for the model as given"
    yield f"Mean accuracy {span}{nominal * (cases['nominal'].nunique() == 1)}."
    for label, case in cases.iterrows():
        spread = f" (95% of samples: {case['q2.5']:.0%} to {case['q97.5']:.0%})"
        yield f"  {label}: {case['mean']:.1%}{spread * bool(case['q2.5'] < case['q97.5'])}"


def _sensitivity(result: Sensitivity) -> Iterator[str]:
    leaders = [name for name, index in result.headline()["ranking"].items() if index > 0]
    if leaders:
        subject = "Accuracy is" if result.scored else "The outputs are"
        rest = f", followed by {joined(leaders[1:_NAMED])}" * (len(leaders) > 1)
        yield f"{subject} most sensitive to {leaders[0]}{rest}."


def _plane(result: AccuracyPlane) -> Iterator[str]:
    accuracy = result.table["accuracy"]
    yield f"Across the grid, accuracy {_ranges(accuracy, '.1%')}."
    if accuracy.nunique() > 1:
        best = " and ".join(f"{name} = {value:.4g}" for name, value in result.headline()["best"].items())
        yield f"It is highest at {best}."


def _gate_regression(result: GateRegression) -> Iterator[str]:
    if not result.study.sd:
        return
    effects = 100 * result.table["effect"][result.table["significant"]]
    yield f"{len(effects)} of {len(result.table)} gates change accuracy significantly when switched."
    for label, part in (("harmful", effects[effects < 0]), ("helpful", effects[effects > 0])):
        if len(part):
            largest = listed(f"{gate} {effect:+.1f}" for gate, effect in part.head(_NAMED).items())
            yield f"  Most {label}, in percentage points: {largest}"


def _edits(result: EditRanking) -> Iterator[str]:
    table, change = result.table, result.table["change"]
    yield (
        f"Of {len(table)} single edits, {(change > 0).sum()} improve the network and {(change < 0).sum()} "
        f"make it worse. As given, it predicts {result.nominal_correct} of {result.total} experiments."
    )
    for label, part in (("Best", table[change > 0].head(1)), ("Worst", table[change < 0].tail(1))):
        for edit in part.itertuples():
            what = f"delete {edit.rules}" if edit.kind == "deletion" else f"{edit.Index} from {edit.kind}"
            yield f"  {label}: {what}, which gives {edit.correct}"


def _data(result: DataStudy) -> Iterator[str]:
    yield (
        f"Allowing for errors in the {result.total} reported outcomes, accuracy is {result.mean:.1%} "
        f"(standard deviation {result.sd:.1%}). Taken as reported, it is "
        f"{result.nominal_correct / result.total:.1%}."
    )


def _pathways(result: Pathways) -> Iterator[str]:
    table = result.table.dropna(subset="length")
    if table["length"].nunique() > 1:
        # Split at the median, so that the outcomes play no part in where the line is drawn.
        split = int(min(table["length"].median(), table["length"].max() - 1))
        near, far = (table["correct"][(table["length"] > split) == long] for long in (False, True))
        yield (
            f"Where the path from perturbation to readout has up to {split} step{'s' * (split != 1)}, "
            f"{near.sum()} of {len(near)} predictions are correct ({near.mean():.0%}). Where it is longer, "
            f"{far.sum()} of {len(far)} are ({far.mean():.0%})."
        )
    yield f"{result.disconnected} of {len(result.routes)} experiments have no path to their readout."
    reason, count = max(result.reasons.items(), key=lambda item: item[1])
    if count:
        wrong = sum(result.reasons.values())
        yield f"The commonest cause of a wrong prediction is {_REASONS[reason]}: {count} of {wrong}."


def _training(result: Posterior) -> Iterator[str]:
    if result.problem.outcomes or result.problem.prior.switch.any():
        return
    if result.converged:
        yield (
            f"{len(result.problem.data)} measurements fix {len(result.stiff_directions())} of "
            f"{len(result.table)} independent combinations of the parameters (the stiff directions)."
        )
    yield f"The largest R-hat is {result.rhat.max():.3f}, and the smallest ESS {result.ess.min():,.0f}."


def _prediction(result: Prediction) -> Iterator[str]:
    widths = result.widths.dropna()
    if widths.empty:
        return
    if len(result.variants) > 1 or len(widths) > 8:
        yield f"The mean width of the {result.level:.0%} bands {_ranges(widths['width'], '.2g')}."
    else:
        named = listed(f"{name} ({width:.2g})" for name, width in widths["width"].sort_values().items())
        yield f"The mean width of each {result.level:.0%} band, the most certain prediction first: {named}."
    if "covers" in widths:
        yield f"The bands hold the reference for {_span(widths['covers'], '.0%')} of the time."


def _posteriors(result: PosteriorComparison) -> Iterator[str]:
    yield "How many combinations of the parameters each training fixes:"
    for name, facts in result.headline()["posteriors"].items():
        count = f"{facts['stiff_directions']:.0f}" if result.posteriors[name].converged else "not converged"
        yield f"  {name}: {count}, from {facts['measurements']} measurements"


def _span(values: Any, style: str) -> str:
    return " to ".join(dict.fromkeys(format(one, style) for one in (values.min(), values.max())))


def _ranges(values: Any, style: str) -> str:
    span = _span(values, style)
    return f"ranges from {span}" if " to " in span else f"is {span}"


_FINDINGS: dict[str, Callable[[Any], Iterator[str]]] = {
    "uq.compare": _comparison,
    "uq.sensitivity": _sensitivity,
    "uq.output_sensitivity": _sensitivity,
    "uq.plane": _plane,
    "uq.gate_regression": _gate_regression,
    "uq.edits": _edits,
    "uq.data": _data,
    "pathways": _pathways,
    "train": _training,
    "predict": _prediction,
    "predict_scaled": _prediction,
    "compare_posteriors": _posteriors,
}
