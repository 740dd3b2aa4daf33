"""What a posterior predicts of qualitative outcomes, and how well."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch
from netuq.errors import InputError
from netuq.model.experiments import OUTCOMES
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.sampling.designs import GivenDesign
from netuq.sampling.draws import Draws
from netuq.sampling.metropolis import Floats
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.outcomes.reports import Reports
from netuq.training.problem.problem import Problem
from netuq.validation.assay import Assay
from netuq.validation.conventions import CALLS

if TYPE_CHECKING:
    import pandas as pd

# The draws to use where steady states are compiled, and where runs cost far more.
_DRAWS, _COSTLY_DRAWS = 2000, 400
FORECASTS = [f"forecast_{outcome.replace(' ', '_')}" for outcome in OUTCOMES]
_BINS = (0.0, 0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The rows that were held out, each as `forecast` by a posterior that never saw its perturbation.

    `table` also has each row's `fold`. `folds` is None where a group was held out at once.
    """

    table: pd.DataFrame
    folds: int | None


def forecast(
    problem: Problem, values: Floats, outcomes: Outcomes, engine: str, options: RunOptions
) -> pd.DataFrame:
    """A row per experiment of `outcomes`, from the draws `values` of a posterior of the problem.

    `FORECASTS` are the probabilities of each report, and `p_report` that of the observed one. A draw whose
    run is not OK counts there as if it called no change. The other `p_` columns are the shares of draws that
    make each call, of which the commonest is `predicted`. The `untrained` columns are those of the model as
    it stands, under the likelihood that suits it best on the problem's own experiments.
    """
    model, names = problem.model, problem.assay.job.varied
    assay, reports = outcomes.assay(model, names), problem.reports.of(outcomes)
    cheap = outcomes.until is None and engine != "roadrunner"
    count = min(len(values), _DRAWS if cheap else _COSTLY_DRAWS)
    values = values[np.linspace(0, len(values), count, endpoint=False).astype(np.intp)]
    draws = Draws(names, values[:, [problem.names.index(name) for name in names]])
    reduce = partial(_sums, reports, values.T[len(problem.stated) :], assay)
    ensemble = Ensemble(assay.job, GivenDesign(names, draws), engine)
    blocks = list(ensemble.reduced(reduce, options, "Predicting"))
    shares, chances = (sum(block[key] for block in blocks) / count for key in ("calls", "chances"))
    nominal, own = outcomes.assay(model), fitted_to_model(problem.reports, engine)[:, None]
    untrained = _sums(reports, own, nominal, np.empty((0, 1)), Ensemble(nominal.job, engine=engine).run())
    calls = np.array(CALLS)
    return outcomes.experiments.to_frame().assign(
        predicted=calls[np.argmax(shares, axis=0)],
        p_correct=np.choose(assay.observed, shares),
        **{
            f"p_{call.replace(' ', '_')}": share
            for call, share in zip(CALLS, np.asarray(shares), strict=True)
        },
        **dict(zip(FORECASTS, np.asarray(chances), strict=True)),
        p_report=np.choose(assay.observed, chances),
        untrained=calls[untrained["calls"].argmax(axis=0)],
        untrained_p_report=np.choose(assay.observed, untrained["chances"]),
    )


def fitted_to_model(reports: Reports, engine: str) -> Floats:
    """The likelihood's most probable values for the model as it stands."""
    if not reports.estimated:
        return reports.nominal
    # A part of a table may hold a group that changes nothing, which an assay refuses.
    rows = [replace(row, group="all") for row in reports.outcomes.experiments]
    assay = reports.outcomes.with_rows(rows).assay(reports.model)
    control, treatment = assay.levels(Ensemble(assay.job, engine=engine).run())
    return reports.fitted(control[:, 0], treatment[:, 0])


def reliability(rows: pd.DataFrame) -> pd.DataFrame:
    """Every outcome's forecast for every row, in bins: their `count`, mean, and the share `observed`."""
    import pandas as pd

    if FORECASTS[0] not in rows:
        raise InputError("This posterior was saved without the forecasts of its held-out rows. Train again.")
    happened = rows["observed"].to_numpy(dtype=object)[:, None] == np.array(OUTCOMES, dtype=object)
    pairs = pd.DataFrame({"forecast": rows[FORECASTS].to_numpy(float).ravel(), "observed": happened.ravel()})
    bins = pairs.groupby(np.digitize(pairs["forecast"], _BINS[1:-1]))
    return bins.mean().assign(count=bins.size()).reset_index(drop=True)


def scores(trained: pd.DataFrame, held_out: HeldOut | None) -> pd.DataFrame:
    """Accuracy, balanced accuracy (the mean over the observed outcomes of each one's accuracy) and log score
    (the mean of ln `p_report`), from the forecasts for the training rows and for any that were held out.

    All are of the held-out rows if there are any, but for the training's where it never had them. The last
    line always guesses those rows' commonest outcome, and gives each outcome its share as its probability.
    """
    import pandas as pd

    rows = trained if held_out is None else held_out.table
    seen = trained.loc[rows.index] if held_out and held_out.folds else trained
    shares = rows["observed"].value_counts(normalize=True).reindex(OUTCOMES)
    guess = rows.assign(guess=shares.idxmax(), share=rows["observed"].map(shares))
    lines = {
        **({"held out": _score(rows, "predicted", "p_report")} if held_out else {}),
        "training": _score(seen, "predicted", "p_report"),
        "untrained": _score(rows, "untrained", "untrained_p_report"),
        "commonest": _score(guess, "guess", "share"),
    }
    return pd.DataFrame.from_dict(lines, orient="index").rename_axis("predictions")


def _score(rows: pd.DataFrame, call: str, probability: str) -> dict[str, float]:
    right = rows[call] == rows["observed"]
    with np.errstate(divide="ignore"):
        log_score = np.log(rows[probability].to_numpy(dtype=float)).mean()
    return {
        "correct": int(right.sum()),
        "total": len(rows),
        "accuracy": right.mean(),
        "balanced_accuracy": right.groupby(rows["observed"]).mean().mean(),
        "log_score": log_score,
    }


def _sums(
    reports: Reports, values: Floats, assay: Assay, samples: Floats, batch: Batch, start: int = 0
) -> Arrays:
    calls, (control, treatment) = assay.calls(samples, batch), assay.levels(batch)
    failed = np.isnan(treatment - control)
    control, treatment = np.where(failed, 0.0, control), np.where(failed, 0.0, treatment)
    chances = reports.probabilities(control, treatment, values[:, start : start + calls.shape[1]])
    return {
        "calls": np.array([(calls == call).sum(axis=1) for call in range(len(CALLS))]),
        "chances": chances.sum(axis=2),
    }
