"""`uq.parameters`: how validation accuracy depends on uncertain parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Unpack

from netuq.files import PathLike
from netuq.model.base import Model
from netuq.model.experiments import Experiments
from netuq.model.variation import Vary
from netuq.runtime.blocks import resumable
from netuq.sampling.designs import RandomDesign
from netuq.sampling.draws import HasDraws
from netuq.uq.accuracy.plans import Method, Plan, chosen_design, described, method_named
from netuq.uq.accuracy.result import AccuracyStudy
from netuq.uq.chaos import Chaos
from netuq.validation.assay import Assay, StudyOptions, split_options
from netuq.validation.cautions import posterior_cautions
from netuq.validation.conventions import Conventions, ScoringOptions

if TYPE_CHECKING:
    import pandas as pd


@resumable
def parameters(
    model: Model,
    experiments: Experiments,
    *,
    vary: Vary | None = None,
    design: PathLike | pd.DataFrame | HasDraws | None = None,
    method: Method = "monte-carlo",
    samples: int | None = None,
    order: int = 3,
    training_samples: int | None = None,
    seed: int | None = None,
    **options: Unpack[StudyOptions],
) -> AccuracyStudy:
    """Validate the model for each of many parameter sets (Cao et al. 2020, doi:10.1098/rsta.2019.0336).

    `vary` gives distributions by family, module or name, as in `{"w": "uniform(0.8, 1)"}`, and may include
    `threshold`; 10,000 samples are drawn by default. It may also be a posterior. Or give a `design`: a table
    with a column per parameter and a row per sample.

    `method` is `monte-carlo`, `sobol` (scrambled), `latin-hypercube`, `mcmc` or `chaos`. Accuracy is a step
    function, so `chaos` fits polynomials of that `order` to the simulated levels of `training_samples`
    samples (three for each term by default), and then classifies the changes that they predict.
    """
    scoring, running = split_options(options)
    plan = parameter_plan(
        model,
        experiments,
        scoring,
        vary=vary,
        design=design,
        method=method,
        samples=samples,
        order=order,
        training_samples=training_samples,
        seed=seed,
    )
    return plan.run(AccuracyStudy, running)


def parameter_plan(
    model: Model,
    experiments: Experiments,
    scoring: ScoringOptions,
    *,
    vary: Vary | None = None,
    design: PathLike | pd.DataFrame | HasDraws | None = None,
    method: str = "monte-carlo",
    samples: int | None = None,
    order: int = 3,
    training_samples: int | None = None,
    seed: int | None = None,
) -> Plan:
    """Check the options of `parameters`, and make the study ready to run."""
    method, extra = method_named(method), (Conventions.of(scoring).threshold_parameter,)
    chosen = chosen_design(model, vary, design, method, samples, seed, default_samples=10_000, extra=extra)
    assay, chaos = Assay(model, experiments, scoring, chosen.names), None
    if method == "chaos" and isinstance(chosen, RandomDesign):
        chaos = Chaos(assay.job, chosen, order, training_samples)
    title, engine = described(vary) or "Given parameter sets", scoring.get("engine", "auto")
    return Plan(
        title, assay, chosen, engine, chaos, cautions=(*posterior_cautions(vary), *posterior_cautions(design))
    )
