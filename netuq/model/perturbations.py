"""What a knockdown, a dose or a scaled parameter does to a run."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import symbols
from netuq.model.parameters import ANTAGONIST_KINDS, REACTION_KINDS, Kind, Parameter
from netuq.model.signals import Signal


@dataclass(frozen=True)
class Perturbation:
    """Assignments, and parameters that are each multiplied by a factor, whatever value a sample gives them.

    The empty perturbation is the control. Assignments that depend on a screen's context are `by_context`.
    `computed` has the factors on what a kinetic model computes from other values, which `under` follows.
    """

    condition: Condition = field(default_factory=Condition)
    scaled: tuple[tuple[Parameter, float], ...] = ()
    by_context: tuple[Condition, ...] = ()
    computed: tuple[tuple[str, float], ...] = ()

    @classmethod
    def across(cls, each: Sequence[Perturbation]) -> Perturbation:
        """The perturbation that is each of these in its own context.

        A context that does not scale a parameter's samples assigns it, so the factors can be shared.
        """
        if all(other == each[0] for other in each[1:]):
            return each[0]
        scaled = tuple(dict.fromkeys(factor for other in each for factor in other.scaled))
        computed = tuple(dict.fromkeys(factor for other in each for factor in other.computed))
        return cls(Condition(), scaled, tuple(other.condition for other in each), computed)

    @classmethod
    def scaling(
        cls, model: Model, parameter: Parameter, factor: float, background: Condition, varied: Collection[str]
    ) -> Perturbation:
        """Multiply a parameter wherever it gets its value: in the background, the samples or the model."""
        name = parameter.name
        if not factor:
            return cls(model.resolve({name: 0.0}))
        if name in background.signals:
            raise InputError(f"{name} follows a signal, so it can only be knocked down fully.")
        if name in varied and name not in background.constants:
            return cls(scaled=((parameter, factor),))
        condition = model.resolve({name: factor * background.constants.get(name, parameter.value)})
        if not isinstance(model, KineticModel) or not (sources := sources_of(model, name, background)):
            return cls(condition)
        changing = [*background.signals, *(other for other in varied if other not in background.constants)]
        if unfixed := [other for other in changing if model.target(other).symbol in sources]:
            raise InputError(
                f"The model computes {name} from {listed(unfixed)}, which is varied or follows a signal. "
                "Take that as the target instead."
            )
        return cls(condition, computed=((name, factor),))

    def __add__(self, other: Perturbation) -> Perturbation:
        # Two knockdowns may both take in one level of a gene.
        scaled, computed = tuple(dict.fromkeys(self.scaled + other.scaled)), self.computed + other.computed
        if contexts := range(len(self.by_context or other.by_context)):
            each = tuple(self.condition_in(at) + other.condition_in(at) for at in contexts)
            return Perturbation(Condition(), scaled, each, computed)
        return Perturbation(self.condition + other.condition, scaled, computed=computed)

    def condition_in(self, context: int) -> Condition:
        """The assignments in the context at that position."""
        return self.by_context[context] if self.by_context else self.condition

    def under(self, model: Model, background: Condition, context: int = 0) -> Condition:
        """The assignments in a context, with each `computed` value scaled from what the others make it."""
        condition = self.condition_in(context)
        if not (self.computed and isinstance(model, KineticModel)):
            return condition
        values = condition.constants
        factors = {name: by for name, by in self.computed if name not in background.constants}
        # One that is also knocked out stays so.
        factors = {
            name: by for name, by in factors.items() if values[name] or not model.parameter(name).value
        }
        given, own = background.constants | values, model.lacking(background.signal_parameters)
        given = {name: value for name, value in given.items() if name not in factors and name not in own}
        for name in sorted(factors, key=lambda name: len(sources_of(model, name, background))):
            given[name] = values[name] = factors[name] * model.set(given).parameter(name).value
        return model.resolve(values)

    def scale_samples(self, samples: NDArray[np.float64], names: Sequence[str]) -> None:
        """Apply the factors in place, to samples with a row for each of `names`."""
        for parameter, factor in self.scaled:
            row = samples[names.index(parameter.name)]
            row *= factor
            for value in (row.min(), row.max()):
                parameter.range.require(f"Scaled by {factor:g}, a sample of {parameter.name}", value)

    def knockdowns(self, model: Model) -> set[str]:
        """The targets that the assignments lower. A weaker stimulus is no knockdown."""
        found, own = set(), model.lacking(self.condition.signal_parameters)
        for name, value in self.condition.constants.items():
            if name in own:
                continue
            parameter = model.parameter(name)
            lowered = parameter.kind in (Kind.YMAX, Kind.W) and value < parameter.value
            if parameter.kind in ANTAGONIST_KINDS:
                if value > parameter.value:
                    found.add(target_of(model, parameter))
            elif (lowered or value == 0 != parameter.value) and not is_stimulus(model, parameter):
                found.add(target_of(model, parameter))
        return found


@lru_cache(maxsize=4)
def steady_symbols(model: KineticModel) -> frozenset[str]:
    """The species, parameters and compartments that no reaction, rule or event changes."""
    equations = model.equations
    ruled = dict(equations.assignment_rules + equations.rate_rules)
    every = {*model.species_ids, *equations.parameters, *equations.compartments}
    steady = every.difference(equations.amount_rates(), ruled, model.changed_by_events)
    diluted = (pool.id for pool in equations.species if pool.compartment not in steady and not pool.is_amount)
    return frozenset(steady.difference(diluted))


def sources_of(model: KineticModel, name: str, background: Condition) -> set[str]:
    """The symbols from which the model computes a parameter, however indirectly."""
    given = {model.target(other).symbol for other in background.constants}
    found, pending = set[str](), [model.target(name).symbol]
    for symbol in pending:
        if symbol not in given:
            new = set(symbols(model.initial_formulas[symbol])) - found
            found |= new
            pending += new
    return found


def effective(model: Model, condition: Condition, varied: Collection[str]) -> Condition:
    """The assignments that change something. Signals, doses and the values of their parameters always do."""
    own = model.lacking(condition.signal_parameters)

    def changes(name: str, value: float | Signal) -> bool:
        if isinstance(value, Signal) or name in own or name in varied:
            return True
        return value != model.parameter(name).value

    return Condition(tuple(pair for pair in condition if changes(*pair)))


def target_of(model: Model, parameter: Parameter) -> str:
    """What a change to a parameter perturbs: its species in a logic network, or else the parameter itself."""
    if isinstance(model, LogicNetwork) and parameter.kind not in REACTION_KINDS:
        return model.species_of(parameter)
    return parameter.name


def is_stimulus(model: Model, parameter: Parameter) -> bool:
    """Whether a parameter belongs to an input reaction."""
    return (
        isinstance(model, LogicNetwork)
        and parameter.kind in REACTION_KINDS
        and model.reactions[parameter.index].is_input
    )
