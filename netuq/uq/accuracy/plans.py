"""An accuracy study that is checked and ready to run, so that bad input costs no work."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import Floats
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.chaos import Chaos, Fit, relative_error
from netuq.uq.data_errors import Reports
from netuq.validation.assay import Assay

Study = TypeVar("Study", bound=AccuracyStudy)


@dataclass(frozen=True, eq=False)
class Plan:
    """An `ensemble` for `assay` to score, perhaps through `chaos` or against resampled `reports`."""

    title: str
    procedure: list[str]
    assay: Assay
    ensemble: Ensemble
    chaos: Chaos | None = None
    reports: Reports | None = None
    cautions: tuple[str, ...] = ()

    def run(self, kind: type[Study], options: RunOptions, **more: Any) -> Study:
        """Score every sample. `more` holds the further fields of that kind of result."""
        assay, ensemble, design = self.assay, self.ensemble, self.ensemble.design
        assert design is not None
        engine, nominal, checks = ensemble.engine.name, self._nominal_correct(), {}
        if self.chaos is not None:
            fit = self.chaos.fit(options)
            fit.replace_engine(ensemble)
            engine, checks = fit.engine, _held_out_figures(assay, fit)
        method = "chaos" if self.chaos else getattr(design, "method", None)
        return kind(
            provenance=assay.provenance(engine, getattr(design, "seed", None), method=method),
            title=self.title,
            procedure=self.procedure,
            assay=assay,
            design=design,
            scores=score(ensemble, Scorer(assay, self.reports), options),
            nominal_correct=nominal,
            expansion=checks,
            cautions=self.cautions,
            **more,
        )

    def _nominal_correct(self) -> int:
        assay = self.assay
        values = [assay.model.parameter(name).value for name in assay.job.varied]
        nominal = np.array([*values, assay.conventions.threshold])[:, None]
        return int(Scorer(assay)(nominal, self.ensemble.run(nominal))["counts"][0, 0])


def _held_out_figures(assay: Assay, fit: Fit) -> dict[str, float]:
    """How the expansion's changes, calls and accuracy differ from the simulator's, on held-out samples."""
    batches = [Batch(values, np.empty(0, dtype=np.int8)) for values in fit.check()]
    changes: list[Floats] = [np.subtract(*assay.levels(batch)) for batch in batches]
    calls = [assay.calls(fit.held_out, batch) for batch in batches]
    simulated, predicted = (float(np.mean(called == assay.observed[:, None])) for called in calls)
    return {
        **fit.figures(),
        "relative_error": float(relative_error(changes[0], changes[1], axis=None)),
        "largest_error": float(np.abs(changes[1] - changes[0]).max()),
        "calls_changed": float(np.mean(calls[0] != calls[1])),
        "accuracy_bias": predicted - simulated,
    }
