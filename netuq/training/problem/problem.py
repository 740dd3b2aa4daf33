"""A training problem: a model, its data, and the priors of what is to be estimated."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from netuq.errors import InputError, require_choice, warn
from netuq.files import PathLike
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.experiments import Experiments
from netuq.model.kinetic.handover import unapplied_assignments
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.measurements import Measurements
from netuq.model.parameters import REACTION_KINDS
from netuq.training.problem.definition import ProblemDefinition
from netuq.training.problem.plan import Plan, make_plan

if TYPE_CHECKING:
    from netuq.formats.tables.reader import TableSource
    from netuq.training.likelihood.objective import Objective
    from netuq.validation.assay import Assay


@dataclass(frozen=True, repr=False)
class Problem(ProblemDefinition):
    """What to train: `Problem(model, "data.csv", priors={"k1": "lognormal(0, 2)"}, noise=0.3)`.

    - `measurements`: a long or wide table, as a path or a DataFrame, or `Measurements`.
    - `outcomes`: experiments with qualitative outcomes, as `Experiments` or `Outcomes`, beside them or alone.
    - `priors`: a distribution for each parameter or family to estimate, read as `vary` is.
      Gates take `{"switch": "bernoulli(0.1)"}`, and those that a switch cannot change are left out.
    - `observables`: a formula or an `Observable` for each measured name that is not a variable as it stands.
    - `noise`: a number or a formula, for each observable without its own.
    - `conditions`: the assignments of each named condition. A value may name a parameter.
    - `signals`: the inputs of every measured run, unless its condition gives others.
    - `parameters`: values for names that the model lacks, such as a scale factor. With a prior too, the
      value is the nominal one.
    - `log_scale`: the parameters to sample as natural logarithms. By default, those with a `log...` prior.
    - `batches`: for an observable that was read on several gels or plates, what to estimate for each of
      them: `scale`, `offset`, `scale and offset` or `none`.
    - `limits`: for an observable with cells such as `BLQ`, its lower limit, or its lower and upper limit.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        job = self.plan.job
        if isinstance(self.model, KineticModel):
            converted = {name for name, reading in self.readings.items() if reading.formula != name}
            self.model.units.require_agreement(self.data, converted)
        _ = self._batch_cautions
        if self.outcomes:
            _ = self.assay
        for name in job.varied if job.runs and not self.outcomes else ():
            if all(name in dict(run.condition) for run in job.runs):
                raise InputError(
                    f"Every condition sets {name}, so no data bear on it. Remove its prior. If the table has "
                    f"a column of measured values of {name}, add 'observables: {{{name}: {name}}}' instead."
                )

    def __repr__(self) -> str:
        return f"<Problem {self.name}: {len(self.estimated)} parameters, {self.evidence}>"

    @property
    def evidence(self) -> str:
        """How much data there is, in words."""
        outcomes = [f"{len(self.outcomes.experiments)} outcomes"] if self.outcomes else []
        measured = [f"{len(self.data)} measurements"] if self.data or not outcomes else []
        return " and ".join(measured + outcomes)

    @cached_property
    def assay(self) -> Assay:
        """The runs of the `outcomes`, which vary those estimated parameters that are the model's own."""
        if self.outcomes is None:
            raise InputError(f"{self.name} has no experiments with qualitative outcomes.")
        return self.outcomes.assay(self.model, [name for name in self.names if self.model_parameter(name)])

    @cached_property
    def plan(self) -> Plan:
        """The flat form from which likelihoods are built."""
        return make_plan(self, self.data)

    @cached_property
    def cautions(self) -> tuple[str, ...]:
        """Where the problem probably does not say what its author meant."""
        model, runs = self.plan.job.model, self.plan.job.runs
        if not isinstance(model, KineticModel):
            return self._batch_cautions
        pairs = ((runs[run.after].condition, run.condition) for run in runs if run.after is not None)
        unapplied = dict.fromkeys(text for pair in pairs for text in unapplied_assignments(model, *pair))
        return (*self._batch_cautions, *unapplied)

    @cached_property
    def _batch_cautions(self) -> tuple[str, ...]:
        return tuple(self._batches.unstated(self.data))

    def rule_of(self, name: str) -> str:
        """The rule of the reaction that an estimated parameter belongs to, or an empty text."""
        network, parameter = self.model, self.model_parameter(name)
        if isinstance(network, LogicNetwork) and parameter and parameter.kind in REACTION_KINDS:
            return network.reactions[parameter.index].rule
        return ""

    def objective(self, *, engine: str = "auto", tolerance: float | None = None) -> Objective:
        """The log posterior as a function of rows of points, with gradients, for SciPy or emcee."""
        from netuq.training.likelihood.objective import Objective

        return Objective(self, engine, tolerance)

    def replace(self, **changes: Any) -> Problem:
        """A copy with other arguments: `problem.replace(priors=...)`.

        A `log_scale`, as every loaded problem has, follows the priors: it loses the parameters that are no
        longer estimated, and gains those with a new `log...` prior.
        """
        if self.log_scale is not None and "log_scale" not in changes:
            arguments = {each.name: getattr(self, each.name) for each in fields(self)}
            arguments.update(changes, log_scale=None)
            by_default = ProblemDefinition(**arguments).stated
            priors = {each.name: str(each.prior) for each in self.stated}
            logs = {each.name for each in self.stated if each.log}
            changes["log_scale"] = [
                each.name
                for each in by_default
                if each.name in logs or (each.log and str(each.prior) != priors.get(each.name))
            ]
        return replace(self, **changes)

    def set(self, values: ConditionLike) -> Problem:
        """A copy with other values for parameters of the model, or of the problem itself.

        For an estimated parameter that is the nominal value. Its prior stays as it is.
        """
        given = Condition.of(values)
        if not given:
            return self
        own = {name: value for name, value in given.constants.items() if self._is_own(name)}
        model = self.model.set(Condition(tuple(pair for pair in given if pair[0] not in own)))
        priors = {each.name: each.prior for each in self.stated}
        return replace(self, model=model, parameters={**self.parameters, **own}, priors=priors)

    def with_experiments(self, more: Experiments) -> Problem:
        """A copy with these qualitative outcomes too, under the likelihood of any that it has."""
        own = self.outcomes
        return self.replace(outcomes=own.with_rows([*own.experiments, *more]) if own else more)

    def with_measurements(self, more: Measurements | TableSource, **additions: Mapping[str, Any]) -> Problem:
        """A copy with these measurements too, and any further `observables`, `conditions` or `priors`."""
        for name in additions:
            require_choice("addition", name, ("observables", "conditions", "priors", "parameters", "batches"))
        joined = {name: {**getattr(self, name), **added} for name, added in additions.items()}
        # The batches that there are keep their priors, which would otherwise move with the new values.
        joined["priors"] = {**self.all_priors, **joined.get("priors", self.priors)}
        data = self.read(more, additions.get("observables", ()))
        return self.replace(measurements=self.data + data, **joined)

    def save(self, path: PathLike, *, version: int | None = None) -> list[str]:
        """Write PEtab: this YAML file, with its model and tables beside it.

        The `version` is 1 or 2. By default it is 1, unless only version 2 can hold the problem.
        The files are read back, and kept only if they predict the same. Returns, and warns of, what is lost.
        """
        from netuq.training.problem.petab.export import save_petab

        if self.outcomes or self.prior.switch.any():
            raise InputError("PEtab holds neither qualitative outcomes nor gates. Save the posterior as .nc.")
        exact = Measurements(tuple(row for row in self.data if not row.censored))
        if len(exact) == len(self.data):
            return save_petab(self, path, version)
        batches = {name: parts for name, parts in self.batches.items() if name in exact.observables}
        kept = self.replace(measurements=exact, priors=self.all_priors, batches=batches)
        lost = save_petab(kept, path, version)
        censored = (
            f"PEtab cannot hold censored values, so the export leaves out {len(self.data) - len(exact)} of "
            "the measurements, and its likelihood differs."
        )
        warn(censored)
        return [*lost, censored]
