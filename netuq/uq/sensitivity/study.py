"""`uq.sensitivity` and `uq.output_sensitivity`: which parameters the accuracy or the outputs depend on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.errors import InputError, require_choice, require_count
from netuq.model.base import Model, require_model
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import REACTION_KINDS, Parameter
from netuq.model.variation import Vary, design_of
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.sampling.designs import Design, Floats
from netuq.sampling.draws import HasDraws
from netuq.uq.chaos import Chaos, expansion_methods, relative_error
from netuq.uq.layouts import SaltelliDesign
from netuq.uq.options import OrderOption, ScoredModel, VaryOptions, method_named
from netuq.uq.responses import Accuracy, Outputs, ReadModel, Response
from netuq.uq.sensitivity.indices import (
    COLUMNS,
    Factors,
    Morris,
    chaos_indices,
    pearson_indices,
    sobol_indices,
)
from netuq.uq.sensitivity.result import Sensitivity
from netuq.validation.assay import Assay
from netuq.validation.cautions import posterior_cautions

IndexMethod = Literal["pearson", "sobol", "morris", "chaos"]
By = Literal["parameter", "module", "family"]
_DEFAULT_SAMPLES = {"pearson": 10_000, "sobol": 1024, "morris": 40, "chaos": 1}


class _Found(NamedTuple):
    """Columns that describe every output, and the indices of those whose status is `ok`."""

    outputs: dict[str, Any]
    indices: Arrays
    evaluations: int
    engine: str
    procedure: list[str]
    causes: NDArray[np.int64]
    cautions: list[str]


@dataclass(kw_only=True)
class IndexOptions(VaryOptions):
    """Which sensitivity indices to compute."""

    method: Annotated[
        IndexMethod,
        Option(
            "The kind of index. In turn, `samples` counts samples (10,000), base samples (1,024), "
            "trajectories (40) or the samples that fit the expansion."
        ),
    ] = "pearson"
    by: Annotated[By, Option("What counts as one factor.")] = "parameter"
    second_order: Annotated[bool, Option("Add the Sobol indices of pairs, for twice the runs.")] = False
    order: OrderOption = 3

    @property
    def index_method(self) -> str:
        """The method, however it was spelled."""
        return method_named(self.method, get_args(IndexMethod))

    def base_design(self, model: Model, vary: Vary | None, extra: tuple[Parameter, ...] = ()) -> Design:
        """The samples from which the method's own design is made."""
        require_model(model)
        method = self.index_method
        require_choice("grouping", self.by, get_args(By))
        if self.second_order and method != "sobol":
            raise InputError("Second-order indices need the method sobol.")
        if isinstance(vary, HasDraws) and method != "pearson":
            raise InputError(
                f"The method {method} needs independent distributions. For a posterior, use pearson."
            )
        base = design_of(
            model,
            {} if vary is None else vary,
            samples=self.samples,
            seed=self.seed,
            default_samples=_DEFAULT_SAMPLES[method],
            extra=extra,
            method="sobol" if method == "sobol" else "monte-carlo",
        )
        require_count("samples", len(base), least=1 if method == "chaos" else 3)
        return base

    def prepare_indices(
        self,
        response: Response,
        base: Any,
        engine: str,
        running: RunOptions,
        extra: tuple[Parameter, ...] = (),
    ) -> Callable[[], Sensitivity]:
        """The work of finding the indices of a response."""
        method, model, own = (
            self.index_method,
            response.job.stated_model or response.job.model,
            {item.name: item for item in extra},
        )
        columns = _parameter_columns(model, [own.get(name) or model.parameter(name) for name in base.names])
        # A correlation belongs to one parameter, so the result groups those afterwards.
        by = "parameter" if method == "pearson" else self.by
        numbers = {name: at for at, name in enumerate(dict.fromkeys(columns[by]))}
        factors = np.array([numbers[name] for name in columns[by]])
        size = len(response.labels["output"]) * len(numbers) ** (2 if self.second_order else 1)
        remedy = "Read fewer outputs, or group with `by`."
        limits.require_within("The number of indices", size, limits.KEPT_VALUES // 16, remedy)
        if method == "chaos":
            chaos = Chaos(response.job, base, engine, self.order, self.samples)
            find = partial(_expand, response, chaos, factors, running)
        else:
            design, estimate = self._estimator(base, factors, running)
            ensemble = Ensemble(response.job, design, engine)
            find = partial(_sample, response, ensemble, method, estimate, len(numbers), running)

        def work() -> Sensitivity:
            found = find()
            usable = found.outputs["status"] == "ok"
            return Sensitivity(
                provenance=response.provenance(found.engine, getattr(base, "seed", None), method=method),
                method=method,
                by=self.by,
                factors=columns if by == "parameter" else {by: list(numbers)},
                described=found.outputs,
                indices={name: _with_missing_rows(values, usable) for name, values in found.indices.items()},
                base_samples=len(base),
                evaluations=found.evaluations,
                scored=isinstance(response, Accuracy),
                procedure=[*self.parameter_methods(base), *found.procedure],
                causes=found.causes,
                cautions=posterior_cautions(self.vary) + found.cautions,
            )

        return work

    def _estimator(
        self, base: Any, factors: Factors, running: RunOptions
    ) -> tuple[Design, Callable[[Floats], Arrays]]:
        """The design to simulate, and what turns its outputs into indices."""
        if self.index_method == "pearson":
            return base, partial(pearson_indices, base)
        if self.index_method == "morris":
            morris = Morris(base, factors)
            return morris.design, morris.indices
        # One unbroken Sobol sequence, since the bootstrap gives the error.
        design = SaltelliDesign(base.names, replace(base, replicates=1), factors, self.second_order)
        remedy = "Use fewer, or group with `by`."
        limits.require_within("The number of samples", len(design), limits.SAMPLES, remedy)
        return design, partial(sobol_indices, design, options=running)


@dataclass
class SensitivityAnalysis(IndexOptions, ScoredModel[Sensitivity]):
    """Rank the parameters of `vary` by their influence on accuracy, singly or by module or family.

    `pearson` gives |r| between a parameter and accuracy (Cao et al. 2020), and also suits a posterior.
    `sobol` gives shares of the variance, alone and with all interactions (Saltelli et al. 2010). `morris`
    gives the mean size of elementary effects (Morris 1991). `chaos` gives Sobol indices from an expansion
    (Sudret 2008). A polynomial cannot follow a step function, so those are of each experiment's change, and
    of all changes weighted by variance.
    """

    def prepare(self) -> Callable[[], Sensitivity]:
        extra = (self.threshold_parameter(self.model),)
        base = self.base_design(self.model, self.vary, extra)
        assay = Assay(self.model, self.experiments, self, base.names)
        if self.index_method == "chaos" and len(assay.job.varied) < len(base.names):
            raise InputError(
                "The threshold does not move the changes that an expansion describes. Use the method sobol."
            )
        return self.prepare_indices(Accuracy(assay), base, self.engine, self.running, extra)


@dataclass
class OutputSensitivityAnalysis(IndexOptions, ReadModel[Sensitivity]):
    """Rank parameters by their influence on a logic or kinetic model's steady states or time courses.

    The methods are those of `sensitivity`, and what is read is chosen as for `outputs`. An output that is
    constant, or failed or absent in any sample, is reported as such and has NaN for its indices.
    """

    def prepare(self) -> Callable[[], Sensitivity]:
        training = self.training_of(self.vary)
        vary = training.draws if training else self.vary
        own = self.signal_parameters(training)
        base = self.base_design(self.model, vary, own)
        return self.prepare_indices(Outputs(self, base.names, training), base, self.engine, self.running, own)


sensitivity = analysis(SensitivityAnalysis, "sensitivity")
output_sensitivity = analysis(OutputSensitivityAnalysis, "output_sensitivity")


def _parameter_columns(model: Model, parameters: list[Parameter]) -> dict[str, list[str]]:
    columns = {
        "parameter": [parameter.name for parameter in parameters],
        "family": [parameter.kind for parameter in parameters],
        "module": [parameter.module or "no module" for parameter in parameters],
    }
    if isinstance(model, LogicNetwork):
        columns["rule"] = [
            model.reactions[parameter.index].rule if parameter.kind in REACTION_KINDS else ""
            for parameter in parameters
        ]
    return columns


def _sample(
    response: Response,
    ensemble: Ensemble,
    method: str,
    estimate: Callable[[Floats], Arrays],
    factor_count: int,
    running: RunOptions,
) -> _Found:
    values, count, causes, cautions = response.measure(ensemble, running)
    independent, failed = values, np.full(len(values), count)
    if isinstance(ensemble.design, SaltelliDesign):
        # The variance behind Sobol indices is that of A and B alone.
        by_pair = values.reshape(len(values), -1, ensemble.design.stride)
        independent = by_pair[..., [0, -1]].reshape(len(values), -1)
    outputs = response.labels | _statuses(response, independent, failed, np.isnan(values).sum(axis=1) > 0)
    usable = outputs["status"] == "ok"
    if usable.any():
        indices = estimate(values if usable.all() else values[usable])
    else:
        indices = {name: np.empty((0, factor_count)) for name in COLUMNS[method]}
    return _Found(
        outputs, indices, ensemble.count, ensemble.engine.name, [response.methods()], causes, cautions
    )


def _expand(response: Response, chaos: Chaos, factors: Factors, running: RunOptions) -> _Found:
    fit = chaos.fit(running)
    arrays, labels = [fit.values, fit.expansion.coefficients, *fit.check()], response.labels
    if isinstance(response, Accuracy):
        controls, treatments = response.assay.rows
        arrays = [array[treatments] - array[controls] for array in arrays]
        labels = {"output": ["all changes", *(row.id for row in response.assay.experiments)]}
    values, coefficients, simulated, predicted = arrays
    gaps = (~np.isfinite(values)).sum(axis=1)
    outputs = _statuses(response, values, np.minimum(gaps, fit.causes.sum()), gaps > 0)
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
    indices = chaos_indices(fit.expansion.basis, squares, factors)
    procedure = [*expansion_methods(fit.figures()), response.methods()]
    return _Found(labels | outputs, indices, fit.values.shape[1], fit.engine, procedure, fit.causes, [])


def _statuses(
    response: Response, values: Floats, failed: NDArray[np.intp], gaps: NDArray[np.bool_]
) -> dict[str, Any]:
    """SALib would answer a NaN or a constant with indices of 0, so neither may reach it."""
    constant, broken = response.constant(values), failed > 0
    # Accuracy is defined even so: undetermined experiments count as wrong.
    if isinstance(response, Accuracy):
        broken &= constant | ~np.isfinite(values).all(axis=1)
    status = np.select([broken, gaps, constant], ["failed", "absent", "constant"], "ok")
    return {"mean": values.mean(axis=1), "sd": values.std(axis=1, ddof=1), "status": status, "failed": failed}


def _with_missing_rows(indices: Floats, usable: NDArray[np.bool_]) -> Floats:
    full = np.full((len(usable), *indices.shape[1:]), np.nan)
    full[usable] = indices
    return full
