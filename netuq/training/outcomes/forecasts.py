"""What a posterior predicts of qualitative outcomes, and how well."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch
from netuq.model.base import Model
from netuq.model.experiments import OUTCOMES
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.sampling.designs import GivenDesign
from netuq.sampling.draws import Draws
from netuq.sampling.metropolis import Floats
from netuq.training.outcomes.outcomes import Outcomes
from netuq.validation.assay import Assay
from netuq.validation.conventions import CALLS

if TYPE_CHECKING:
    import pandas as pd

# The draws to use where steady states are compiled, and where runs cost far more.
_DRAWS, _COSTLY_DRAWS = 2000, 400


@dataclass(frozen=True, eq=False)
class HeldOut:
    """The rows that were held out, each as `forecast` by a posterior that never saw its perturbation.

    `table` also has each row's `fold`. `folds` is None where a group was held out at once.
    """

    table: pd.DataFrame
    folds: int | None


def forecast(
    model: Model, outcomes: Outcomes, draws: Draws, engine: str, options: RunOptions
) -> pd.DataFrame:
    """A row per experiment, with the share of draws that make each call, and the commonest as `predicted`.

    `p_correct` is the share that call the observed outcome, and `p_report` the mean likelihood of the report,
    to which an undetermined draw adds nothing. The `untrained` columns are those of the model as it stands.
    """
    assay, nominal = outcomes.assay(model, draws.names), outcomes.assay(model, ())
    cheap = outcomes.until is None and engine != "roadrunner"
    design = GivenDesign(draws.names, draws.thinned(_DRAWS if cheap else _COSTLY_DRAWS))
    reduce = partial(_sums, outcomes, assay)
    blocks = list(Ensemble(assay.job, design, engine).reduced(reduce, options, "Predicting"))
    shares, reported = (sum(block[key] for block in blocks) / len(design) for key in ("calls", "reported"))
    untrained = _sums(outcomes, nominal, np.empty((0, 1)), Ensemble(nominal.job, engine=engine).run())
    calls = np.array(CALLS)
    return outcomes.experiments.to_frame().assign(
        predicted=calls[np.argmax(shares, axis=0)],
        p_correct=np.choose(assay.observed, shares),
        **{
            f"p_{call.replace(' ', '_')}": share
            for call, share in zip(CALLS, np.asarray(shares), strict=True)
        },
        p_report=reported,
        untrained=calls[untrained["calls"].argmax(axis=0)],
        untrained_p_report=untrained["reported"],
    )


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


def _sums(outcomes: Outcomes, assay: Assay, samples: Floats, batch: Batch, _start: int = 0) -> Arrays:
    calls = assay.calls(samples, batch)
    return {
        "calls": np.array([(calls == call).sum(axis=1) for call in range(len(CALLS))]),
        "reported": np.nansum(outcomes.reported(assay, batch), axis=1),
    }
