"""An accuracy study that is checked and ready to run, so that bad input costs no work."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, TypeVar, get_args

import numpy as np

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch
from netuq.errors import InputError, listed, unknown
from netuq.files import PathLike
from netuq.model.base import Model, require_model
from netuq.model.parameters import Parameter
from netuq.model.variation import Vary, design_of, given_design
from netuq.runtime.blocks import RunOptions
from netuq.sampling.designs import Design, Floats
from netuq.sampling.draws import HasDraws
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.accuracy.scoring import Scorer, score
from netuq.uq.chaos import Chaos, Fit, relative_error
from netuq.uq.data_errors import Reports
from netuq.validation.assay import Assay, varies

if TYPE_CHECKING:
    import pandas as pd

Method = Literal["monte-carlo", "sobol", "latin-hypercube", "mcmc", "chaos"]
Study = TypeVar("Study", bound=AccuracyStudy)
_SHORT_NAMES = {"mc": "monte-carlo", "lhs": "latin-hypercube", "latin": "latin-hypercube", "pce": "chaos"}


def method_named(text: str, known: tuple[str, ...] = get_args(Method)) -> str:
    """One of the `known` methods, whatever the letter case, with the usual abbreviations."""
    name = str(text).strip().lower().replace("_", "-").replace(" ", "-")
    name = _SHORT_NAMES.get(name, name)
    if name not in known:
        raise unknown("method", text, known)
    return name


def described(vary: Vary | None) -> str:
    """What is varied, in a few words."""
    if isinstance(vary, Mapping):
        alike: dict[str, list[str]] = {}
        for name, text in vary.items():
            alike.setdefault(str(text), []).append(name)
        return listed((f"{listed(names, 3)} ~ {text}" for text, names in alike.items()), 3)
    return "" if vary is None else "Posterior draws"


def chosen_design(
    model: Model,
    vary: Vary | None,
    design: PathLike | pd.DataFrame | HasDraws | None,
    method: str,
    samples: int | None,
    seed: int | None,
    *,
    default_samples: int,
    extra: tuple[Parameter, ...] = (),
) -> Design:
    """The samples of `vary`, or those of a given `design`. An expansion is sampled by Monte Carlo."""
    require_model(model)
    if design is None:
        sampling = "monte-carlo" if method == "chaos" and not isinstance(vary, HasDraws) else method
        return design_of(
            model,
            {} if vary is None else vary,
            samples=samples,
            seed=seed,
            default_samples=default_samples,
            extra=extra,
            method=sampling,
        )
    from netuq.formats.tables.design import load_design

    if varies(vary):
        raise InputError("Give distributions to vary or a design, not both.")
    if samples is not None or method != "monte-carlo":
        raise InputError("A design has its own samples. Leave `samples` and `method` out.")
    return given_design(
        model, design.draws if isinstance(design, HasDraws) else load_design(design, model, extra), extra
    )


@dataclass(frozen=True, eq=False)
class Plan:
    """A `design` for `assay` to score, perhaps through `chaos` or against resampled `reports`."""

    title: str
    assay: Assay
    design: Design
    engine: str
    chaos: Chaos | None = None
    reports: Reports | None = None
    cautions: tuple[str, ...] = ()

    def run(self, kind: type[Study], options: RunOptions, **more: Any) -> Study:
        """Score every sample. `more` holds the further fields of that kind of result."""
        assay, design = self.assay, self.design
        ensemble = Ensemble(assay.job, design, self.engine)
        engine, nominal, checks = ensemble.engine.name, self._nominal_correct(ensemble), {}
        if self.chaos is not None:
            fit = self.chaos.fit(self.engine, options)
            fit.stand_in(ensemble)
            engine, checks = fit.engine, _held_out_figures(assay, fit)
        method = "chaos" if self.chaos else getattr(design, "method", None)
        return kind(
            provenance=assay.provenance(engine, getattr(design, "seed", None), method=method),
            title=self.title,
            assay=assay,
            design=design,
            scores=score(ensemble, Scorer(assay, self.reports), options),
            nominal_correct=nominal,
            expansion=checks,
            cautions=self.cautions,
            **more,
        )

    def _nominal_correct(self, ensemble: Ensemble) -> int:
        assay = self.assay
        values = [assay.model.parameter(name).value for name in assay.job.varied]
        nominal = np.array([*values, assay.conventions.threshold])[:, None]
        return int(Scorer(assay)(nominal, ensemble.run(nominal))["counts"][0, 0])


def _held_out_figures(assay: Assay, fit: Fit) -> dict[str, float]:
    """How the expansion's changes, calls and accuracy differ from the simulator's, on held-out samples."""
    batches = [Batch(values, np.empty(0, dtype=np.int8)) for values in fit.check()]
    changes: list[Floats] = [np.subtract(*assay.levels(batch)) for batch in batches]
    calls = [assay.calls(fit.held_out, batch) for batch in batches]
    simulated, predicted = (float(np.mean(one == assay.observed[:, None])) for one in calls)
    return {
        **fit.figures(),
        "relative_error": float(relative_error(changes[0], changes[1], axis=None)),
        "largest_error": float(np.abs(changes[1] - changes[0]).max()),
        "calls_changed": float(np.mean(calls[0] != calls[1])),
        "accuracy_bias": predicted - simulated,
    }
