"""What a problem states, with its data, priors, formulas and conditions read."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from netuq.errors import InputError, Problems, located, require_choice, unknown
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike, stated_assignments
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import Formula, substitute, symbols
from netuq.model.measurements import Measurements, Observable, Overrides
from netuq.model.parameters import Parameter
from netuq.model.signal_ranges import signal_range
from netuq.model.signals import Signal, is_signal, parse_signal
from netuq.sampling.distributions import Distribution
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.outcomes.reports import Reports
from netuq.training.problem.batches import Batches, with_named_batches
from netuq.training.problem.names import Vocabulary
from netuq.training.problem.priors import Estimated, Prior, read_priors
from netuq.training.problem.references import References

if TYPE_CHECKING:
    from netuq.formats.tables.censoring import Limits
    from netuq.formats.tables.reader import TableSource

_EXAMPLES = {
    "priors": {"k1": "lognormal(0, 2)"},
    "observables": {"blot": "gain * C"},
    "conditions": {"high": "k1=2"},
    "batches": {"pERK": "scale"},
    "limits": {"Cp": 0.05},
}
NOISE_ADVICE = (
    "The noise is one number or formula, as in 0.1 or 'sigma'. Give an observable its own in `observables`: "
    "as 'pERK: {noise: 0.1}' in a file, or with Observable(formula, noise)."
)


class Setting(NamedTuple):
    """A condition, in two parts: what the engine assigns, and `links`, which the problem itself resolves.

    A link gives a model's parameter the value of an estimated one, or of one that the model computes from
    estimates. Or it sets a name in the observables.
    """

    condition: Condition = Condition()
    links: Overrides = ()


@dataclass(frozen=True, repr=False)
class ProblemDefinition:
    """The arguments of a `Problem`, which describes them. Its plan and its export are made from these."""

    model: Model
    measurements: Measurements | TableSource = field(default_factory=Measurements)
    outcomes: Outcomes | None = field(default=None, kw_only=True)
    priors: Mapping[str, str | Distribution] = field(default_factory=dict, kw_only=True)
    observables: Mapping[str, str | Observable] = field(default_factory=dict, kw_only=True)
    noise: float | str | None = field(default=None, kw_only=True)
    conditions: Mapping[str, ConditionLike] = field(default_factory=dict, kw_only=True)
    signals: Mapping[str, float | str | Signal] = field(default_factory=dict, kw_only=True)
    parameters: Mapping[str, float] = field(default_factory=dict, kw_only=True)
    log_scale: Collection[str] | None = field(default=None, kw_only=True)
    batches: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    limits: Limits = field(default_factory=dict, kw_only=True)
    name: str = field(default="", kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model):
            raise InputError(f"A problem needs a model, not {self.model!r:.80}. Read one with netuq.load().")
        for attribute, example in _EXAMPLES.items():
            if not isinstance(given := getattr(self, attribute), Mapping):
                raise InputError(f"Give {attribute} by name, as in {example}, not as {given!r:.80}.")
        # Copies, so that a later change to the caller's own objects leaves the problem alone.
        own: dict[str, Any] = {
            n: dict(getattr(self, n)) for n in ("priors", "observables", "batches", "limits")
        }
        own["parameters"] = Condition.of(self.parameters).constants
        own["conditions"] = {
            str(n): dict(c) if isinstance(c, Mapping) else c for n, c in self.conditions.items()
        }
        own["outcomes"] = None if self.outcomes is None else Outcomes.of(self.outcomes)
        own["signals"] = read_signals(self.signals)
        if isinstance(self.noise, Mapping):
            raise InputError(NOISE_ADVICE)
        logs = self.log_scale
        own["log_scale"] = None if logs is None else (logs,) if isinstance(logs, str) else tuple(logs)
        for attribute, value in {**own, "name": self.name or self.model.name}.items():
            object.__setattr__(self, attribute, value)
        object.__setattr__(self, "measurements", self.data)
        _ = self._vocabulary

    @cached_property
    def data(self) -> Measurements:
        """The measurements, read."""
        data = with_named_batches(
            self.read(self.measurements), lambda name: name in self.observables or self.is_readout(name)
        )
        exact = filter(self.is_readout, {*data.observables}.difference(self.observables))
        data = data.spelled_as([*self.observables, *self.model.species_ids, *exact])
        data.require_comparable()
        for name in filter(self._vocabulary.__contains__, self._batches.names(data)):
            raise InputError(f"The batches need the name {name}, which the model has. Rename it there.")
        return self._batches.assigned(data)

    def read(self, table: Measurements | TableSource, observables: Collection[str] = ()) -> Measurements:
        """A table, read with the problem's model and limits, and with its `observables` and these."""
        from netuq.formats.tables.measurements import load_measurements

        if isinstance(table, Measurements):
            return table
        declared = [*self.observables, *observables]
        return load_measurements(
            table,
            self.model,
            limits=self.limits,
            observables=declared,
            signals=self.signals,
            parameters=self.column_parameters,
        )

    @cached_property
    def column_parameters(self) -> list[str]:
        """The problem's own names that are not estimated, and so may have a column, as a body weight may."""
        names = [*self.parameters]
        for name, given in self.observables.items():
            # `readings` and `settings` report what cannot be read.
            with suppress(InputError):
                names += symbols(self.reading(name, given).formula)
        for name in self.conditions:
            with suppress(InputError):
                names += _signals_among(self._assignments(name)).signal_parameters
        return [name for name in names if name not in self.priors and name not in self._vocabulary]

    @cached_property
    def all_priors(self) -> dict[str, str | Distribution]:
        """`priors`, and one for each scale and offset of a batch that has no value in `parameters`."""
        found = self._batches.priors(self.model, self.data, self.priors, self.unscaled_readings)
        return {
            name: prior for name, prior in found.items() if name in self.priors or name not in self.parameters
        }

    @cached_property
    def estimated(self) -> tuple[Estimated, ...]:
        """The parameters to train, in the order of every array. Any of the `reports` come last."""
        return (*self.stated, *(self.reports.estimated if self.outcomes else ()))

    @cached_property
    def reports(self) -> Reports:
        """The likelihood of the `outcomes`."""
        assert self.outcomes
        return Reports(self.outcomes, self.model)

    @cached_property
    def stated(self) -> tuple[Estimated, ...]:
        """The parameters that the priors select."""
        found = read_priors(self.model, self.all_priors, self._selected)
        found = {name: each for name, each in found.items() if not self._is_idle_switch(each)}
        if self.log_scale is None:
            return tuple(found.values())
        logs = [parameter.name for selector in self.log_scale for parameter in self._selected(selector)]
        for name in logs:
            require_choice("estimated parameter", name, list(found))
        return tuple(replace(each, log=name in logs) for name, each in found.items())

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the estimated parameters."""
        return tuple(each.name for each in self.estimated)

    @cached_property
    def prior(self) -> Prior:
        """The joint prior, and the way between values and the sampling scale."""
        return Prior(self.estimated)

    @cached_property
    def readings(self) -> dict[str, Observable]:
        """Each declared or measured observable, with its formulas read, and with any scale and offset."""
        found = {}
        for name, each in self.unscaled_readings.items():
            formula, noise = self._batches.formula(name, each.formula), each.noise
            # In its noise an observable's name stands for its value, unless something else has that name.
            if noise is not None and name in symbols(noise) and not self._is_taken(name):
                noise = substitute(noise, {name: formula})
            found[name] = replace(each, formula=formula, noise=noise)
        return found

    @cached_property
    def unscaled_readings(self) -> dict[str, Observable]:
        """`readings` before the scales and offsets of batches."""
        declared = dict(self.observables)
        problems = Problems()
        for row in self.data:
            if row.observable not in declared:
                declared[row.observable] = row.observable
                with problems.at(row.place):
                    if not self.is_readout(row.observable):
                        known = [*self.observables, *self.model.species_ids]
                        raise InputError(
                            f"{unknown('observable', row.observable, known)} Give anything else that was "
                            "measured a formula in `observables`. Head a column of mere labels 'notes'."
                        )
        problems.raise_if_any()
        return {name: self.reading(name, given) for name, given in declared.items()}

    @cached_property
    def settings(self) -> dict[str, Setting]:
        """Each declared or measured condition. A table may give the assignments in place of a name."""
        settings = {"": Setting()}
        for name, given in self.conditions.items():
            with located(f"Condition '{name}'"):
                settings[name] = self.setting(given)
        for row in self.data:
            for name in (row.condition, row.preequilibration):
                if name not in settings:
                    with located(row.place):
                        settings[name] = self.setting(name)
                        self._refuse_two_values(name)
        return settings

    def model_parameter(self, name: str) -> Parameter | None:
        """The model's parameter of that name, if there is one."""
        return self._vocabulary.parameter(name)

    def is_readout(self, name: str) -> bool:
        """Whether a run of the model can report that name."""
        return bool(self._vocabulary.readout(name))

    def reading(self, name: str, given: str | Observable, *, with_features: bool = False) -> Observable:
        """An observable with its formulas read, and with the problem's noise unless it has its own."""

        def read(formula: Formula) -> Formula:
            if isinstance(formula, str):
                measured_as_it_stands = formula == name and self.is_readout(name)
                return formula if measured_as_it_stands else self._vocabulary.formula(formula, with_features)
            if not isinstance(formula, tuple | Real):
                raise InputError(
                    f"{formula!r:.80} is neither a number nor a formula. "
                    "An observable takes its own noise as Observable(formula, noise)."
                )
            return formula if isinstance(formula, tuple) else float(formula)

        each = given if isinstance(given, Observable) else Observable(given)
        noise = self.noise if each.noise is None else each.noise
        with located(f"Observable '{name}'"):
            return replace(each, formula=read(each.formula), noise=None if noise is None else read(noise))

    def setting(self, given: ConditionLike) -> Setting:
        """The setting of a condition, which is given by its name, by assignments, or as `name; k1=2`."""
        assigned: dict[str, Any] = {}
        links: dict[str, float | str] = {}
        pairs = self._assignments(given)
        references = References(self.model, self._vocabulary, self.names, self.parameters, pairs)
        of_signals = self.model.lacking(_signals_among(pairs).signal_parameters)
        for name, stated in pairs:
            value, is_own = references.value(name, stated), self._is_own(name) or name in of_signals
            if references.is_name(value):
                links[name if is_own else self.model.parameter(name).name] = value
            elif is_own:
                links[name] = Condition.of({name: value}).constants.get(name, math.nan)
            else:
                assigned[name] = value
        return Setting(self.model.resolve(assigned), tuple(links.items()))

    def inputs(self, setting: Setting, *, measured: bool = True) -> Condition:
        """What a run assigns: the problem's signals if it is `measured`, and then the setting's condition.

        The parameters left in its signals are the model's, or estimated.
        """
        condition = self.model.resolve(Condition.of(self.signals if measured else None) + setting.condition)
        fixed = {n: x for n, x in self.parameters.items() if n not in self.names and not math.isnan(x)}
        values = {**fixed, **dict(setting.links)}
        own = self.model.lacking(condition.signal_parameters)
        return condition.given({name: values[name] for name in own if name in values}) if own else condition

    def _assignments(self, given: ConditionLike) -> list[tuple[str, Any]]:
        further: list[tuple[str, Any]] = []
        if isinstance(given, str):
            name, _, rest = given.partition(";") if given not in self.conditions else (given, "", "")
            if name.strip() and "=" not in name:
                name = name if name in self.conditions else name.strip()
                require_choice("condition", name, list(self.conditions))
                given, further = self.conditions[name], stated_assignments(rest)
        if isinstance(given, str):
            return [*stated_assignments(given), *further]
        return [*(given.items() if isinstance(given, Mapping) else Condition.of(given)), *further]

    def _refuse_two_values(self, condition: str) -> None:
        """A row's condition and one of its parameter columns may not disagree."""
        values: dict[str, Any] = {}
        for name, value in self._assignments(condition):
            parameter = self.model_parameter(name)
            if values.setdefault(parameter.name if parameter else name, value) != value:
                raise InputError(
                    f"The condition '{condition}' gives {name} two values. Set it in the condition or in a "
                    "column of its own, and not in both."
                )

    @cached_property
    def _batches(self) -> Batches:
        return Batches(self.batches)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.model, self.parameters, self.priors)

    def _is_idle_switch(self, each: Estimated) -> bool:
        if not (each.switch and isinstance(network := self.model, LogicNetwork)):
            return False
        parameter = network.parameter(each.name)
        return not each.prior.a or (parameter.range.binary and network.gate(parameter).inert)

    def _is_taken(self, name: str) -> bool:
        return name in self.parameters or name in self.priors or name in self._vocabulary

    def _is_own(self, name: str) -> bool:
        """Whether a name belongs to the problem, as a scale factor does, and not to the model."""
        return name in self.parameters or (name in self._mentioned and name not in self._vocabulary)

    @cached_property
    def _mentioned(self) -> Collection[str]:
        """The names that formulas, conditions and measurements use."""
        formulas = [f for each in self.readings.values() for f in (each.formula, each.noise) if f is not None]
        values: list[object] = [value for row in self.data for _, value in row.overrides]
        values += [value for pairs in self._all_assignments for _, value in pairs]
        named = {s for f in formulas for s in symbols(f)} | {v for v in values if isinstance(v, str)}
        return named.union(self._all_signals.signal_parameters)

    @cached_property
    def _all_assignments(self) -> list[list[tuple[str, Any]]]:
        """Those of each declared or measured condition."""
        measured = (name for row in self.data for name in (row.condition, row.preequilibration))
        found = []
        for text in dict.fromkeys([*self.conditions, *measured]):
            # `settings` reports a faulty condition, with its place.
            with suppress(InputError):
                found.append(self._assignments(text))
        return found

    @cached_property
    def _all_signals(self) -> Condition:
        """The signals and doses of the problem and of every condition."""
        found = Condition.of(self.signals)
        for pairs in self._all_assignments:
            with suppress(InputError):
                found += _signals_among(pairs)
        return found

    def _selected(self, selector: str) -> tuple[Parameter, ...]:
        if self._is_own(selector):
            value = float(self.parameters.get(selector, math.nan))
            valid = signal_range(self.model, self._all_signals, selector)
            return (Parameter(selector, "problem", -1, value, valid),)
        return self.model.select(selector)


def _signals_among(pairs: Iterable[tuple[str, Any]]) -> Condition:
    """Those assignments that are signals, which may still be text."""
    return Condition.of(
        {n: x for n, x in pairs if isinstance(x, Signal) or (isinstance(x, str) and is_signal(x))}
    )


def read_signals(signals: ConditionLike) -> dict[str, Signal]:
    """Signals from their text. A number is a signal that stays as it is."""
    pairs = signals.items() if isinstance(signals, Mapping) else Condition.of(signals)
    return {name: each if isinstance(each, Signal) else parse_signal(str(each)) for name, each in pairs}
