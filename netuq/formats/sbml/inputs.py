"""Writes doses, and signals that have parameters, into a model's own equations, as events and rules."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from netuq.errors import InputError
from netuq.formats.sbml.edits import Editor, as_kinetic
from netuq.formats.sbml.logic import Symbols
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.doses import Dose
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import Formula, apply, substitute
from netuq.model.parameters import LEVEL_KINDS, Kind, kind_of, owner_of
from netuq.model.signals import Dosing, Parameterised, Signal

# In the shape of a dose, a number that each run gives for itself.
_OPEN = "(number)"
_ENDLESS = 1e15


class Slot(NamedTuple):
    """A dose or a signal for a symbol. Doses that differ only in their numbers share a slot."""

    symbol: str
    position: int
    shape: Dose | Parameterised


class Written(NamedTuple):
    """A model that can take the inputs of some conditions, and the parameters that steer it.

    `switches` has the values that turn each slot on, and `numbers` the parameter for each field of a dose.
    `ids` has the symbols that got another ID, and the signals' own parameters.
    """

    model: KineticModel
    switches: dict[Slot, dict[str, float]]
    numbers: dict[Slot, dict[str, str]]
    ids: dict[str, str]

    def name(self, name: str) -> str:
        """What a parameter of the original model is now called."""
        symbol, holds = self.model.target(name)
        if symbol not in self.ids:
            return name
        return Kind.CLAMP.of(self.ids[symbol]) if holds else self.ids[symbol]

    def condition(self, condition: Condition) -> Condition:
        """The same condition, in numbers and plain signals."""
        plain = [(self.name(name), value) for name, value in condition if not needs_equations(value)]
        for slot, signal in _slots(condition).items():
            plain += self.switches[slot].items()
            plain += [(sid, min(getattr(signal, f), _ENDLESS)) for f, sid in self.numbers[slot].items()]
        return Condition(tuple(plain))


def needs_equations(value: float | Signal) -> bool:
    """Whether an input is no function of time alone, so that it must become part of the model."""
    return isinstance(value, Dosing | Parameterised)


def written(model: KineticModel, conditions: Sequence[Condition]) -> Written:
    """The model with the doses and the parameterised signals of these resolved conditions, all turned off."""
    slots = tuple(dict.fromkeys(slot for condition in conditions for slot in _slots(condition)))
    found = _written(replace(model, changes=()), slots)
    changes = {found.model.parameter(found.name(name)).name: value for name, value in model.changes}
    return found._replace(model=replace(found.model, name=model.name, changes=tuple(sorted(changes.items()))))


def _slots(condition: Condition) -> dict[Slot, Dose | Parameterised]:
    slots: dict[Slot, Dose | Parameterised] = {}
    for name, signal in condition.signals.items():
        if isinstance(signal, Parameterised):
            slots[Slot(owner_of(name), 0, signal)] = signal
        for position, dose in enumerate(signal.doses if isinstance(signal, Dosing) else ()):
            shape = Dose(*(_OPEN if isinstance(value, float) else value for value in dose))
            slots[Slot(owner_of(name), position, shape if dose.is_infusion else shape._replace(over=0.0))] = (
                dose
            )
    return slots


@lru_cache(maxsize=8)
def _written(model: KineticModel, slots: tuple[Slot, ...]) -> Written:
    editor = Editor(model)
    signals = [Dosing((s.shape,)) if isinstance(s.shape, Dose) else s.shape for s in slots]
    used = dict.fromkeys(name for signal in signals for name in signal.parameters if name != _OPEN)
    ids = {name: editor.parameter(name, 1.0) for name in used if not model.is_constant(name)}
    ids |= {
        name: editor.global_symbol(name) for name in dict.fromkeys(s.symbol for s in slots) if "." in name
    }
    switches: dict[Slot, dict[str, float]] = {}
    numbers: dict[Slot, dict[str, str]] = {slot: {} for slot in slots}
    cases: dict[str, list[Formula]] = {}
    for slot in slots:
        sid = ids.get(slot.symbol, slot.symbol)
        switch = editor.parameter(f"{sid}_input_on")
        switches[slot], is_on = {switch: 1.0}, apply(">", switch, 0.0)
        if isinstance(slot.shape, Parameterised):
            cases.setdefault(slot.symbol, []).extend((substitute(slot.shape.formula, ids), is_on))
            continue
        fields = slot.shape._asdict()
        numbers[slot] = {f: editor.parameter(f"{sid}_dose_{f}", 1.0) for f in fields if fields[f] == _OPEN}
        dose = Dose(*(numbers[slot].get(f) or substitute(value, ids) for f, value in fields.items()))
        # A run that states its counters does not take them over from a pre-equilibration.
        switches[slot] |= dict.fromkeys(editor.add_dose(sid, dose, is_on), 0.0)
    if cases:
        editor.reread()
    for symbol, options in cases.items():
        sid = ids.get(symbol, symbol)
        otherwise = editor.own_formula(sid)
        if sid not in dict(model.equations.assignment_rules):
            is_free = apply("not", apply("or", *options[1::2]))
            otherwise = ids[symbol] = editor.free_copy(sid, otherwise)
            editor.move_dynamics(sid, ids[symbol], is_free)
        editor.follow(sid, apply("piecewise", *options, otherwise))
    return Written(editor.finished(), switches, numbers, ids)


def kinetic_twin(model: Model, settable: Collection[str] = ()) -> tuple[KineticModel, Callable[[str], str]]:
    """Any model as a kinetic one, and what that calls each parameter, dose or readout.

    A network gets a parameter for each drug among the `settable` names.
    """
    if isinstance(model, KineticModel):
        return model, str
    assert isinstance(model, LogicNetwork)
    network = model
    free = replace(network, species=tuple(replace(part, clamp=None) for part in network.species))
    sids = Symbols(free, settable)

    def respelled(name: str) -> str:
        kind = kind_of(name)
        if name in network.species_ids:
            return sids.species[network.species_index(name)]
        if kind in (*LEVEL_KINDS, Dosing.KIND):
            return f"{kind}({sids.species[network.species_index(owner_of(name))]})"
        if kind == Kind.SWITCH:
            raise InputError(
                f"{name} cannot be combined with doses, or with signals that have parameters. "
                "Switch the gate in the model itself."
            )
        return sids.of(kind, network.parameter(name).index) if kind else f"signal_{name}"

    clamps = {Kind.CLAMP.of(part.id): part.clamp for part in network.species if part.clamp is not None}
    return as_kinetic(free, settable).set(
        {respelled(name): value for name, value in clamps.items()}
    ), respelled


def respelled_condition(condition: Condition, respelled: Callable[[str], str]) -> Condition:
    """The condition with other names, in its signals too."""

    def value_of(value: float | Signal) -> float | Signal:
        if not isinstance(value, Signal):
            return value
        return value.given({name: respelled(name) for name in value.parameters})

    return Condition(tuple((respelled(name), value_of(value)) for name, value in condition))


def with_inputs(model: Model, condition: Condition, until: float = math.inf) -> KineticModel:
    """A model that any SBML simulator runs as netuq runs this one under the condition.

    The jumps and peaks of a formula are looked for up to `until`.
    """
    condition = model.with_numbers(model.resolve(condition))
    kinetic, respelled = kinetic_twin(model, [name for name, _ in condition])
    condition = kinetic.resolve(respelled_condition(condition, respelled))
    editor = Editor(kinetic.set(condition.constants))
    for name, signal in condition.signals.items():
        for dose in signal.doses if isinstance(signal, Dosing) else ():
            editor.add_dose(owner_of(name), dose)
    for name, signal in condition.signals.items():
        if not isinstance(signal, Dosing):
            editor.follow_signal(editor.global_symbol(owner_of(name)), signal, until)
    return editor.finished()
