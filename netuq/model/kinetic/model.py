"""The kinetic model: an SBML document, and the values that were changed in it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self, Unpack

from netuq.errors import InputError, unknown, warn
from netuq.model.base import Model
from netuq.model.kinetic.equations import Equations, in_order
from netuq.model.maths import Formula, evaluate, symbols
from netuq.model.parameters import LEVEL_KINDS, Kind, Parameter, Range, kind_of, split_name
from netuq.model.units import DeclaredUnits

if TYPE_CHECKING:
    from netuq.model.logic.boolean import HillOptions
    from netuq.model.logic.network import LogicNetwork

_SIZE = Range(0, open=True)


class Target(NamedTuple):
    """The symbol of the equations that a parameter sets, and whether it `holds` it for the whole run."""

    symbol: str
    holds: bool


@dataclass(frozen=True, repr=False)
class KineticModel(Model):
    """Any SBML core model. Its parameters are `k1`, a reaction's own `R1.k1`, a compartment's size, `y0(K1)`
    and `clamp(K1)`.

    `sbml` is the document as it was read, and `changes` holds what was set since. `equations` is the
    mathematics of the document without those changes. `changed_by_events` lists what events assign, and
    `inputs` the parameters that are declared as not constant though nothing changes them.
    A species' value is its concentration, or its amount if SBML says that it has only substance units.
    """

    kind: ClassVar[str] = "kinetic"

    sbml: str
    equations: Equations = field(compare=False)
    name: str = "model"
    names: tuple[str, ...] = field(default=(), compare=False)
    changed_by_events: tuple[str, ...] = field(default=(), compare=False)
    inputs: tuple[str, ...] = field(default=(), compare=False)
    changes: tuple[tuple[str, float], ...] = ()
    units: DeclaredUnits = field(default=DeclaredUnits(), compare=False)

    def __repr__(self) -> str:
        return f"<KineticModel {self.name}: {len(self.species_ids)} species, {len(self.reactions)} reactions>"

    @cached_property
    def species_ids(self) -> tuple[str, ...]:
        return tuple(pool.id for pool in self.equations.species)

    @property
    def species_names(self) -> tuple[str, ...]:
        return self.names or ("",) * len(self.species_ids)

    @cached_property
    def reactions(self) -> tuple[str, ...]:
        """The ID of each reaction."""
        return tuple(reaction.id for reaction in self.equations.reactions)

    @cached_property
    def ids(self) -> frozenset[str]:
        """The ID of each species, global parameter, compartment and reaction."""
        return frozenset((*self.species_ids, *self._other_readouts))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        """The species, then each parameter and compartment that a rule or an event changes."""
        ruled = {symbol for symbol, _ in self.equations.assignment_rules + self.equations.rate_rules}
        changing = ruled.union(self.changed_by_events)
        return self.species_ids + tuple(symbol for symbol in self._others if symbol in changing)

    @cached_property
    def initial_formulas(self) -> dict[str, Formula]:
        """What gives each symbol its value at time 0, with the changes."""
        equations = self.equations
        formulas: dict[str, Formula] = dict(equations.values + equations.initial_assignments)
        formulas |= {reaction.id: reaction.rate for reaction in equations.reactions}
        formulas |= dict(equations.assignment_rules)
        # A clamp overrides an initial value.
        for name, value in sorted(self.changes, key=lambda change: self.target(change[0]).holds):
            formulas[self.target(name).symbol] = value
        return formulas | {
            s: math.nan for formula in formulas.values() for s in symbols(formula) if s not in formulas
        }

    @cached_property
    def initial_values(self) -> dict[str, float]:
        """Each symbol's value at time 0, before any event. Initial assignments follow the changes."""
        values: dict[str, float] = {}
        for symbol, formula in in_order(self.initial_formulas).items():
            values[symbol] = formula if isinstance(formula, float) else float(evaluate(formula, values))
        return values

    @property
    def default_readouts(self) -> tuple[str, ...]:
        """The species, or the variables of a model that has none."""
        return self.species_ids or tuple(symbol for symbol in self.variables if symbol != "time")

    @staticmethod
    def target(name: str) -> Target:
        """What the parameter with this `Parameter.name` acts on."""
        kind, symbol = split_name(name) or ("", name)
        return Target(symbol, kind == Kind.CLAMP)

    @staticmethod
    def respelled(name: str, ids: Mapping[str, str]) -> str:
        """A `Parameter.name` after some IDs have been replaced by others."""
        kind, symbol = split_name(name) or ("", name)
        owner, dot, local = symbol.partition(".")
        symbol = ids.get(owner, owner) + dot + local
        return f"{kind}({symbol})" if kind else symbol

    def parameter(self, name: str) -> Parameter:
        """A parameter of the `kind` `parameter`, `size`, `y0` or `clamp`. A bare species means its `y0`."""
        kind, symbol = self._kind_and_symbol(name)
        if kind == Kind.CLAMP:
            value = dict(self.changes).get(Kind.CLAMP.of(symbol), math.nan)
        elif symbol in self._ruled:
            raise InputError(
                f"A rule computes {symbol} at all times, so it has no value of its own. "
                f"Change what the rule uses, or hold it with clamp({symbol})."
            )
        else:
            value = self._value(symbol)
        index = self._others[symbol] if symbol in self._others else self.species_index(symbol)
        spelled = f"{kind}({symbol})" if kind in LEVEL_KINDS else symbol
        bounds = _SIZE if symbol in self.equations.compartments else Range()
        return Parameter(spelled, kind, index, value, bounds, symbol.rpartition(".")[0])

    def select(self, selector: str) -> tuple[Parameter, ...]:
        """The families are `parameters` and `y0`. They leave out whatever the model computes or changes."""
        family = selector.strip()
        if family not in ("parameters", Kind.Y0) or family in self._others or family in self.species_ids:
            return (self.parameter(selector),)
        left_out = self._ruled.union(dict(self.equations.initial_assignments))
        if family == "parameters":
            left_out = left_out.union(self.variables)
        candidates = self.species_ids if family == Kind.Y0 else self.equations.parameters
        members = tuple(self.parameter(symbol) for symbol in candidates if symbol not in left_out)
        if not members:
            raise InputError(f"The model has no parameter in the family {family}.")
        return members

    def readout(self, name: str) -> str:
        """The ID of a species, of a global parameter, of a compartment, or of a reaction for its flux."""
        text = str(name).strip()
        if text in self._other_readouts:
            return text
        if text not in self._species_positions:
            raise unknown(
                "species, variable or reaction", name, [*self._species_positions, *self._other_readouts]
            )
        return super().readout(text)

    def signal_target(self, name: str) -> Parameter:
        """A signal takes the place of a parameter. A species, or a variable with a rule, is clamped to it."""
        kind, symbol = self._kind_and_symbol(name)
        if symbol in self.equations.compartments or (kind == Kind.Y0 and kind_of(name.lower()) == Kind.Y0):
            raise InputError(f"{name} cannot follow a signal. Give it a number.")
        return self.parameter(Kind.CLAMP.of(symbol) if symbol in self.variables else symbol)

    def dose_target(self, name: str) -> str:
        """A dose adds to a species, or to a parameter that a rate rule or an event changes."""
        _, symbol = self._kind_and_symbol(name)
        if symbol in self._ruled:
            raise InputError(f"A rule computes {symbol} at all times. Give the dose to what the rule uses.")
        if symbol not in self.variables or symbol in self.equations.compartments:
            raise InputError(
                f"A dose adds to a species, and {symbol} is none. "
                f"To change a parameter in time, give it a signal, as in {symbol}=steps(1: 10, 2: 0)."
            )
        return symbol

    def is_constant(self, name: str) -> bool:
        return name in self._others and name not in self.variables and "." not in name

    def unclamped(self) -> tuple[KineticModel, dict[str, float]]:
        """The model without its clamps, and those. Written into SBML, a clamp is only an initial value."""
        clamps = {name: value for name, value in self.changes if self.target(name).holds}
        return replace(self, changes=tuple(pair for pair in self.changes if pair[0] not in clamps)), clamps

    def to_logic(self, inputs: Sequence[str] = (), **options: Unpack[HillOptions]) -> LogicNetwork:
        """A Hill network with this model's signed influences. It is an approximation, and warns that it is.

        `inputs` names further parameters that should become input species.
        """
        from netuq.model.logic.influences import to_logic

        network = to_logic(self, inputs, **options)
        events = ", and its events are left out" if self.equations.events else ""
        warn(
            f"The logic network is an approximation of {self.name}: it keeps who activates or inhibits whom, "
            f"but not rates, amounts or mass balance{events}."
        )
        return network

    def _with_values(self, values: dict[str, float]) -> Self:
        return replace(self, changes=tuple(sorted((dict(self.changes) | values).items())))

    def _value(self, symbol: str) -> float:
        declared = self._declared.get(symbol)
        return self.initial_values[symbol] if declared is None else declared

    def _kind_and_symbol(self, name: str) -> tuple[str, str]:
        text = str(name).strip()
        parts = None if text in self._species_positions else split_name(text)
        kind, owner = (parts[0].lower(), parts[1]) if parts else (Kind.Y0, text)
        if kind not in LEVEL_KINDS:
            raise InputError(
                f"'{name}' is not a parameter of a kinetic model. "
                "Write its ID, as in k1, R1.k1, y0(K1) or clamp(K1)."
            )
        if owner in self._others:
            if kind == Kind.CLAMP and owner in self.variables:
                return kind, owner
            return Kind.SIZE if owner in self.equations.compartments else Kind.PARAMETER, owner
        if owner not in self._species_positions:
            if local := [symbol for symbol in self._others if symbol.endswith(f".{owner}")]:
                raise InputError(f"{owner} belongs to a reaction. Write {' or '.join(local[:4])}.")
            raise unknown("parameter or species", owner, [*self._others, *self._species_positions])
        return kind, self.species_ids[self.species_index(owner)]

    @cached_property
    def _species_positions(self) -> dict[str, list[int]]:
        """A species' name does not count where it is the ID of another part."""
        positions = super()._species_positions
        return {name: at for name, at in positions.items() if name not in self._other_readouts}

    @cached_property
    def _declared(self) -> dict[str, float]:
        """The values that depend on no other, which spares a changed model from evaluating all the rest."""
        targets = ((self.target(name), value) for name, value in self.changes)
        return self.equations.plain_values | {
            target.symbol: value for target, value in targets if not target.holds
        }

    @cached_property
    def _others(self) -> dict[str, int]:
        """The position of each symbol that is not a species."""
        return {s: at for at, s in enumerate(self.equations.parameters + self.equations.compartments)}

    @cached_property
    def _other_readouts(self) -> dict[str, None]:
        return dict.fromkeys(symbol for symbol in (*self._others, *self.reactions) if "." not in symbol)

    @cached_property
    def _ruled(self) -> frozenset[str]:
        return frozenset(symbol for symbol, _ in self.equations.assignment_rules)
