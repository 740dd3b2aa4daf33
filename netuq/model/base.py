"""What logic networks and kinetic models have in common."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import Any, ClassVar, Self

from netuq.errors import InputError, listed, unknown
from netuq.files import PathLike
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.parameters import Parameter, owner_of
from netuq.model.signals import Dosing, Parameterised, Signal


class Model(ABC):
    """Immutable, picklable plain data. An edit returns a new model."""

    kind: ClassVar[str]
    name: str

    @property
    @abstractmethod
    def species_ids(self) -> tuple[str, ...]:
        """The ID of each species, as in the source."""

    @property
    @abstractmethod
    def species_names(self) -> tuple[str, ...]:
        """The descriptive name of each species, which may be empty or repeated."""

    @abstractmethod
    def parameter(self, name: str) -> Parameter:
        """The parameter with that name. An unknown name is an error that suggests the nearest."""

    @abstractmethod
    def select(self, selector: str) -> tuple[Parameter, ...]:
        """The parameters of a family such as `w`, of a module such as `w[MAPK]`, or with one name."""

    @abstractmethod
    def _with_values(self, values: dict[str, float]) -> Self:
        """A copy with these checked values, keyed by `Parameter.name`."""

    def species_index(self, name: str) -> int:
        """The position of the species with that ID, or with that name where it is unique."""
        positions = self._species_positions.get(str(name).strip())
        if positions is None:
            raise unknown("species", name, [*self.species_ids, *self._species_positions])
        if len(positions) > 1:
            ids = listed(self.species_ids[position] for position in positions)
            raise InputError(f"Several species are named '{name}'. Use one of their IDs: {ids}.")
        return positions[0]

    def levels_of(self, name: str) -> tuple[str, ...]:
        """The species for "at least 1", "at least 2" and so on, if this names a multi-valued gene."""
        return ()

    def has_name(self, name: str) -> bool:
        """Whether this text, as it stands, is the ID or the name of something that a run can report."""
        return (
            name in self._species_positions or name in getattr(self, "ids", ()) or bool(self.levels_of(name))
        )

    def readout(self, name: str) -> str:
        """The ID of something that a run can report."""
        return self.species_ids[self.species_index(name)]

    @property
    def default_readouts(self) -> tuple[str, ...]:
        """What a simulation reports unless told otherwise."""
        return self.species_ids

    def signal_target(self, name: str) -> Parameter:
        """The parameter that a signal given under that name drives."""
        return self.parameter(name)

    def spelled_out(self, condition: ConditionLike) -> Condition:
        """The assignments of a condition, in which the name of one from the model's file may stand."""
        return Condition.of(condition)

    def resolve(self, condition: ConditionLike) -> Condition:
        """The condition with each name in its one spelling, once and sorted, and each value checked."""
        resolved: dict[str, float | Signal] = {}
        condition = Condition.of(condition)
        own = self.lacking(condition.signal_parameters)
        for name, value in condition:
            if isinstance(value, Dosing):
                resolved[f"{Dosing.KIND}({self.dose_target(owner_of(name))})"] = value
            elif isinstance(value, Signal):
                parameter = self.signal_target(name)
                for level in value.levels if isinstance(value, Parameterised) else ():
                    if isinstance(level, float):
                        parameter.range.require(f"The signal for {parameter.name}", level)
                resolved[parameter.name] = value
            elif name in own:
                resolved[name] = value
            else:
                parameter = self.parameter(name)
                parameter.range.require(name, value)
                resolved[parameter.name] = value
        if own:
            # A signal that a later assignment replaces takes its own parameters with it.
            for name in set(own).difference(Condition(tuple(resolved.items())).signal_parameters):
                resolved.pop(name, None)
        return Condition(tuple(sorted(resolved.items())))

    def dose_target(self, name: str) -> str:
        """The ID of what a dose given under that name adds to."""
        return self.species_ids[self.species_index(name)]

    def is_constant(self, name: str) -> bool:
        """Whether the model has a constant with this ID, which a signal or a dose may then use."""
        return False

    def lacking(self, names: Iterable[str]) -> list[str]:
        """Those parameters of signals that are not the model's, and so need a value of their own."""
        own = [name for name in names if not self.is_constant(name)]
        for name in own:
            if "." in name:
                raise InputError(f"A signal or a dose may use only global parameters, and {name} is none.")
            if name in getattr(self, "ids", self.species_ids):
                raise InputError(f"A signal or a dose may use only constants, and {name} changes with time.")
        return own

    def with_numbers(self, condition: Condition, varied: Collection[str] = ()) -> Condition:
        """A resolved condition whose signals have the values that it and the model give their parameters."""
        if not (names := condition.signal_parameters):
            return condition
        own, constants = self.lacking(names), condition.constants
        values = {name: constants[name] for name in own if name in constants}
        plain = Condition(tuple(pair for pair in condition if pair[0] not in own))
        if missing := [name for name in own if name not in values and name not in varied]:
            raise InputError(
                f"A signal or a dose uses '{missing[0]}', which is neither the time, t, nor a parameter of "
                f"{self.name}. Give it a value in the condition, as in {missing[0]}=1."
            )
        if not varied and len(own) < len(names):
            model = self.set(plain.constants)
            values |= {name: model.parameter(name).value for name in names if name not in own}
        # The model's constants may have to stay names, but what the condition gives them is checked.
        plain.given(constants)
        return plain.given(values)

    def with_inputs(self, condition: ConditionLike, *, until: float = math.inf) -> Model:
        """A kinetic model that holds a condition's values, doses and signals, for any SBML simulator.

        Doses become events. A signal that is a formula needs `until`, up to which events mark its jumps.
        """
        from netuq.formats.sbml.inputs import with_inputs

        return with_inputs(self, self.spelled_out(condition), until)

    def set(self, values: ConditionLike) -> Self:
        """A copy with other values: `model.set({"w(Stretch)": 0.7})` or `model.set("ymax(Akt)=0")`.

        A family or a module, such as `n` or `w[MAPK]`, sets each of its parameters.
        """
        condition = Condition.of(values)
        if condition.signals:
            raise InputError("A model holds numbers. Give signals to the simulation, as signals={...}.")
        each = tuple((member.name, value) for name, value in condition for member in self.select(name))
        return self._with_values(self.resolve(Condition(each)).constants) if each else self

    def save(self, path: PathLike, *, format: str | None = None) -> list[str]:
        """Write the model in the format of the suffix. Returns, and warns of, what that cannot hold."""
        from netuq.formats.registry import save

        return save(self, path, format=format)

    def to_tellurium(self) -> Any:
        """The model as a Tellurium simulator. Needs the `tellurium` extra."""
        from netuq.formats.sbml.tellurium import to_tellurium

        return to_tellurium(self)

    @cached_property
    def _species_positions(self) -> dict[str, list[int]]:
        by_name: dict[str, list[int]] = {}
        for position, name in enumerate(self.species_names):
            if name.strip():
                by_name.setdefault(name.strip(), []).append(position)
        return by_name | {id_: [position] for position, id_ in enumerate(self.species_ids)}


def require_model(model: object) -> None:
    """Refuse anything but a model."""
    if not isinstance(model, Model):
        raise InputError(f"This needs a model, not {model!r:.80}. Read one with netuq.load().")


def readout_names(readouts: Iterable[str] | None) -> tuple[str, ...]:
    """One name, several or none, as a tuple."""
    return (readouts,) if isinstance(readouts, str) else () if readouts is None else tuple(readouts)
