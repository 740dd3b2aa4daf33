"""`uq.sensitivity` and `uq.output_sensitivity`: which parameters the accuracy or the outputs depend on."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack, get_args

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, require_choice, require_count
from netuq.model.base import Model, require_model
from netuq.model.experiments import Experiments
from netuq.model.parameters import Parameter
from netuq.model.variation import Vary, design_of
from netuq.runtime.blocks import Arrays, resumable
from netuq.sampling.designs import Design, Floats, RandomDesign
from netuq.sampling.draws import HasDraws
from netuq.uq.accuracy.plans import method_named
from netuq.uq.chaos import Chaos, relative_error
from netuq.uq.layouts import SaltelliDesign
from netuq.uq.responses import Accuracy, OutputOptions, Outputs, Response, training_of
from netuq.uq.sensitivity.indices import (
    COLUMNS,
    Factors,
    Morris,
    chaos_indices,
    pearson_indices,
    sobol_indices,
)
from netuq.uq.sensitivity.result import Sensitivity
from netuq.validation.assay import Assay, StudyOptions, split_options
from netuq.validation.cautions import posterior_cautions
from netuq.validation.conventions import Conventions

IndexMethod = Literal["pearson", "sobol", "morris", "chaos"]
By = Literal["parameter", "module", "family"]
_DEFAULT_SAMPLES = {"pearson": 10_000, "sobol": 1024, "morris": 40, "chaos": 1}


@resumable
def sensitivity(
    model: Model,
    experiments: Experiments,
    *,
    vary: Vary,
    method: IndexMethod = "pearson",
    by: By = "parameter",
    samples: int | None = None,
    second_order: bool = False,
    order: int = 3,
    seed: int | None = None,
    **options: Unpack[StudyOptions],
) -> Sensitivity:
    """Rank the parameters of `vary` by their influence on accuracy, singly or `by` module or family.

    - `pearson`: |r| between a parameter and accuracy (Cao et al. 2020), over 10,000 `samples` or a posterior.
    - `sobol`: shares of the variance, alone (`first`) and with all interactions (`total`), from 1,024 base
      `samples` (Saltelli et al. 2010). `second_order` adds those of pairs, for twice the runs.
    - `morris`: the mean size of elementary effects (Morris 1991), from 40 trajectories as `samples`.
    - `chaos`: Sobol indices from an expansion of that `order` (Sudret 2008). A polynomial cannot follow a
      step function, so these are of each experiment's change, and of all changes weighted by variance.
    """
    scoring, running = split_options(options)
    extra = (Conventions.of(scoring).threshold_parameter,)
    request = _Request.of(model, vary, method, by, samples, second_order, order, seed, extra)
    assay = Assay(model, experiments, scoring, request.base.names)
    if request.method == "chaos" and len(assay.job.varied) < len(request.base.names):
        raise InputError(
            "The threshold does not move the changes that an expansion describes. Use the method sobol."
        )
    return request.run(Accuracy(assay, scoring.get("engine", "auto"), running))


@resumable
def output_sensitivity(
    model: Model,
    *,
    vary: Vary,
    method: IndexMethod = "pearson",
    by: By = "parameter",
    samples: int | None = None,
    second_order: bool = False,
    order: int = 3,
    seed: int | None = None,
    **options: Unpack[OutputOptions],
) -> Sensitivity:
    """Rank parameters by their influence on a logic or kinetic model's steady states or time courses.

    The methods are those of `sensitivity`, and what is read is chosen as for `outputs`. An output that is
    constant, or that failed in any sample, is reported as such and has NaN for its indices.
    """
    training = training_of(model, vary, options)
    varied = training.draws if training else vary
    request = _Request.of(model, varied, method, by, samples, second_order, order, seed, ())
    request = replace(request, cautions=posterior_cautions(vary))
    return request.run(Outputs(model, request.base.names, options, training))


@dataclass(frozen=True, eq=False)
class _Request:
    """The checked options. Under `chaos`, `samples` is the number to train on."""

    method: str
    by: str
    base: Any
    parameters: list[Parameter]
    samples: int | None
    second_order: bool
    order: int
    cautions: list[str]

    @classmethod
    def of(
        cls,
        model: Model,
        vary: Vary,
        method: str,
        by: str,
        samples: int | None,
        second_order: bool,
        order: int,
        seed: int | None,
        extra: tuple[Parameter, ...],
    ) -> _Request:
        require_model(model)
        method = method_named(method, get_args(IndexMethod))
        require_choice("grouping", by, get_args(By))
        if second_order and method != "sobol":
            raise InputError("Second-order indices need the method sobol.")
        if isinstance(vary, HasDraws) and method != "pearson":
            raise InputError(
                f"The method {method} needs independent distributions. For a posterior, use pearson."
            )
        sampling = "sobol" if method == "sobol" else "monte-carlo"
        base = design_of(
            model,
            vary,
            samples=samples,
            seed=seed,
            default_samples=_DEFAULT_SAMPLES[method],
            extra=extra,
            method=sampling,
        )
        require_count("samples", len(base), least=1 if method == "chaos" else 3)
        own = {one.name: one for one in extra}
        parameters = [own.get(name) or model.parameter(name) for name in base.names]
        return cls(method, by, base, parameters, samples, second_order, order, posterior_cautions(vary))

    def run(self, response: Response) -> Sensitivity:
        # A correlation belongs to one parameter, so the result groups those afterwards.
        by = "parameter" if self.method == "pearson" else self.by
        each = {
            "parameter": [one.name for one in self.parameters],
            "family": [one.kind for one in self.parameters],
            "module": [one.module or "no module" for one in self.parameters],
        }
        numbers = {name: at for at, name in enumerate(dict.fromkeys(each[by]))}
        factors = np.array([numbers[name] for name in each[by]])
        size = len(response.labels["output"]) * len(numbers) ** (1 + self.second_order)
        limits.require_within(
            "The number of indices", size, limits.KEPT_VALUES // 16, "Read fewer outputs, or group with `by`."
        )
        found = self._expand(response, factors) if self.method == "chaos" else self._sample(response, factors)
        return Sensitivity(
            provenance=response.provenance(
                found.engine, getattr(self.base, "seed", None), method=self.method
            ),
            method=self.method,
            by=self.by,
            factors=each if by == "parameter" else {by: list(numbers)},
            described=found.outputs,
            indices={
                name: _spread(values, found.outputs["status"] == "ok")
                for name, values in found.indices.items()
            },
            evaluations=found.evaluations,
            scored=isinstance(response, Accuracy),
            cautions=self.cautions,
        )

    def _sample(self, response: Response, factors: Factors) -> _Found:
        design: Design = self.base
        if self.method == "sobol":
            # One unbroken Sobol sequence, since the bootstrap gives the error.
            design = SaltelliDesign(
                design.names, replace(self.base, replicates=1), factors, self.second_order
            )
            limits.require_within(
                "The number of samples", len(design), limits.SAMPLES, "Use fewer, or group with `by`."
            )
        elif self.method == "morris":
            morris = Morris(self.base, factors)
            design = morris.design
        ensemble = Ensemble(response.job, design, response.engine)
        values, failed = response.measure(ensemble)
        independent = values
        if isinstance(design, SaltelliDesign):
            # The variance behind Sobol indices is that of A and B alone.
            independent = values.reshape(len(values), -1, design.stride)[..., [0, -1]].reshape(
                len(values), -1
            )
        outputs = response.labels | _statuses(response, independent, failed)
        usable = outputs["status"] == "ok"
        good = values if usable.all() else values[usable]
        if not len(good):
            indices = {name: np.empty((0, factors.max() + 1)) for name in COLUMNS[self.method]}
        elif isinstance(design, SaltelliDesign):
            indices = sobol_indices(design, good, response.running)
        elif self.method == "morris":
            indices = morris.indices(good)
        else:
            indices = pearson_indices(design, good)
        return _Found(outputs, indices, len(design), ensemble.engine.name)

    def _expand(self, response: Response, factors: Factors) -> _Found:
        base: RandomDesign = self.base
        fit = Chaos(response.job, base, self.order, self.samples).fit(response.engine, response.running)
        arrays, labels = [fit.values, fit.expansion.coefficients, *fit.check()], response.labels
        if isinstance(response, Accuracy):
            controls, treatments = response.assay.rows
            arrays = [one[treatments] - one[controls] for one in arrays]
            labels = {"output": ["all changes", *(row.id for row in response.assay.experiments)]}
        values, coefficients, simulated, predicted = arrays
        outputs = _statuses(response, values, (~np.isfinite(values)).sum(axis=1))
        usable = outputs["status"] == "ok"
        outputs["held_out_error"] = np.where(usable, relative_error(simulated, predicted), np.nan)
        squares = coefficients[usable] ** 2
        if isinstance(response, Accuracy):
            failed = int((~np.isfinite(values)).any(axis=0).sum())
            whole = {
                "mean": np.nan,
                "sd": np.sqrt(np.mean(outputs["sd"] ** 2)),
                "status": "failed" if failed else "ok" if usable.any() else "constant",
                "failed": failed,
                "held_out_error": relative_error(simulated[usable], predicted[usable], axis=None),
            }
            outputs = {name: np.append(whole[name], column) for name, column in outputs.items()}
            squares = np.vstack([squares.sum(axis=0), squares]) if whole["status"] == "ok" else squares
        return _Found(
            labels | outputs,
            chaos_indices(fit.expansion.basis, squares, factors),
            fit.values.shape[1],
            fit.engine,
        )


@dataclass(frozen=True, eq=False)
class _Found:
    """Columns that describe every output, and the indices of those whose status is `ok`."""

    outputs: dict[str, Any]
    indices: Arrays
    evaluations: int
    engine: str


def _statuses(response: Response, values: Floats, failed: NDArray[np.intp]) -> dict[str, Any]:
    """SALib would answer a NaN or a constant with indices of 0, so neither may reach it."""
    constant, broken = response.constant(values), failed > 0
    # Accuracy is defined even so: undetermined experiments count as wrong.
    if isinstance(response, Accuracy):
        broken &= constant | ~np.isfinite(values).all(axis=1)
    status = np.select([broken, constant], ["failed", "constant"], "ok")
    return {"mean": values.mean(axis=1), "sd": values.std(axis=1, ddof=1), "status": status, "failed": failed}


def _spread(indices: Floats, usable: NDArray[np.bool_]) -> Floats:
    full = np.full((len(usable), *indices.shape[1:]), np.nan)
    full[usable] = indices
    return full
