"""The model and the condition table of a PEtab export. What the table cannot say goes into the model."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast

from netuq.errors import InputError
from netuq.formats.petab.formulas import is_reserved
from netuq.formats.sbml.edits import Editor, as_kinetic, renamed, signal_formula
from netuq.formats.sbml.logic import Symbols
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.doses import Dose
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.maths import Formula, apply
from netuq.model.measurements import Measurement
from netuq.model.parameters import Kind, kind_of, owner_of
from netuq.model.signals import Dosing, Parameterised, Pulse, Signal, Steps
from netuq.training.problem.definition import ProblemDefinition

# A number, a signal, or the name of an estimated or a computed parameter.
_Value = float | str | Signal
_Signal = TypeVar("_Signal", bound=Signal)


class ConditionKey(NamedTuple):
    """A condition's name and role: it runs `alone`, `before` another as its pre-equilibration, or `after`."""

    name: str
    role: str

    @classmethod
    def of(cls, row: Measurement) -> ConditionKey:
        """The condition under which a row was measured."""
        return cls(row.condition, "after" if row.preequilibration else "alone")


_Values = dict[ConditionKey, _Value]


class ExportedModel:
    """Gives each name its ID, edits the model, and fills the `cells` of each condition.

    If the format `has_periods`, boluses and steps at known times go into `periods`, by condition and time.
    """

    def __init__(self, problem: ProblemDefinition, has_periods: bool = False) -> None:
        self.problem, self._has_periods = problem, has_periods
        model, self._clamps = _unclamped(problem.model)
        settable = list(problem.names)
        for setting in problem.settings.values():
            settable += [name for name, _ in (*setting.condition, *setting.links)]
        settable += [name for name, _ in problem.model.resolve(Condition.of(problem.signals))]
        self._symbols = Symbols(model, settable) if isinstance(model, LogicNetwork) else None
        kinetic = as_kinetic(model, settable) if isinstance(model, LogicNetwork) else model
        assert isinstance(kinetic, KineticModel)
        reserved = sorted(sid for sid in kinetic.ids if is_reserved(sid))
        kinetic, self._new_ids = renamed(kinetic, reserved)
        self.editor = Editor(kinetic)
        self.ids: dict[tuple[str, Hashable], str] = {}
        keys = [ConditionKey.of(row) for row in problem.data]
        keys += [ConditionKey(row.preequilibration, "before") for row in problem.data if row.preequilibration]
        self._assigned = {key: self._assignments(key) for key in dict.fromkeys(keys)}
        self.cells: dict[ConditionKey, dict[str, float | str]] = {key: {} for key in self._assigned}
        self.periods: dict[ConditionKey, dict[float, dict[str, Formula]]] = {
            key: {} for key in self._assigned
        }
        pairs = [pair for assignments in self._assigned.values() for pair in assignments.items()]
        assigned = dict.fromkeys(name for name, value in pairs if not isinstance(value, Dosing))
        self._set_by_conditions = {self._symbol(name) for name in assigned if problem.model_parameter(name)}
        self._add_doses(
            {self._symbol(name) for name in (*assigned, *problem.names) if kind_of(name) == Kind.CLAMP}
        )
        by_symbol: dict[str, list[str]] = {}
        for name in dict.fromkeys([*problem.names, *assigned]):
            if problem.model_parameter(name):
                by_symbol.setdefault(self._symbol(name), []).append(name)
            elif name in assigned:
                self._add_own_column(name)
        for symbol, names in by_symbol.items():
            self._add_symbol(symbol, names)

    def fresh(self, kind: str, name: str, identity: Hashable = None) -> str:
        """The ID of something that the model lacks, which is the same for each name, or each `identity`."""
        key = kind, identity or name
        if key not in self.ids:
            wanted = name.rstrip(")")
            if kind == "observable" and wanted in self.editor.identifiers.taken:
                wanted = f"observed_{wanted}"
            suffix = "_renamed" if is_reserved(wanted) else ""
            self.ids[key] = self.editor.identifiers.fresh(wanted + suffix)
        return self.ids[key]

    def condition_id(self, key: ConditionKey) -> str:
        """The ID of a condition in one role."""
        return self.fresh(key.role, f"{key.name}_before" if key.role == "before" else key.name or "c0")

    def parameter_id(self, name: str) -> str:
        """The ID in the parameter table of an estimated parameter, or of one of the problem's own."""
        direct = self.problem.model_parameter(name) and self._is_set_by_table(name)
        return self._sid(self._symbol(name)) if direct else self.fresh("parameter", name)

    def formula_id(self, name: str) -> str:
        """The ID of a name in an observable's formulas."""
        model = self.problem.model
        if not self.problem.is_readout(name):
            return self.ids.get(("column", name)) or self.parameter_id(name)
        sid = self._symbols.species[model.species_index(name)] if self._symbols else model.readout(name)
        return self._new_ids.get(sid, sid)

    def declared(self, sid: str) -> str:
        """An ID of the tables, which the model now knows too."""
        if self.editor.sbml.getElementBySId(sid) is None:
            self.editor.declare(sid, 1.0)
        return sid

    def _assignments(self, key: ConditionKey) -> dict[str, _Value]:
        problem, setting = self.problem, self.problem.settings[key.name]
        inputs = problem.inputs(setting, measured=key.role != "before")
        clamps = {name: value for name, value in self._clamps.items() if name not in problem.names}
        return {**clamps, **dict(inputs), **dict(setting.links)}

    def _symbol(self, name: str) -> str:
        """The symbol of the edited model's equations that a parameter sets."""
        parameter = self.problem.model.parameter(name)
        if self._symbols is None:
            return KineticModel.target(KineticModel.respelled(parameter.name, self._new_ids)).symbol
        if parameter.kind == Kind.SWITCH:
            raise InputError(f"PEtab cannot hold {name}. Switch the gate in the model itself.")
        sid = self._symbols.of(parameter.kind, parameter.index)
        return self._new_ids.get(sid, sid)

    def _sid(self, symbol: str) -> str:
        """The global ID of a symbol."""
        if ("symbol", symbol) not in self.ids:
            self.ids["symbol", symbol] = self.editor.global_symbol(symbol)
        return self.ids["symbol", symbol]

    def _is_set_by_table(self, name: str) -> bool:
        """Whether PEtab's parameter table can set this parameter of the model directly."""
        symbol, model = self._symbol(name), self.editor.model
        computed = symbol in model.variables or symbol in dict(model.equations.initial_assignments)
        is_parameter = self.editor.sbml.getParameter(self._sid(symbol)) is not None
        return is_parameter and not (computed or symbol in self._set_by_conditions)

    def _add_doses(self, clamped: set[str]) -> None:
        """Each dose becomes events that a column turns on, unless periods can give it."""
        users: dict[tuple[str, int, Dose, bool], list[ConditionKey]] = {}
        for key, assignments in self._assigned.items():
            for name, value in assignments.items():
                for at, dose in enumerate(self._with_ids(value).doses if isinstance(value, Dosing) else ()):
                    sid = self._symbol(
                        owner_of(name) if self._symbols is None else Kind.Y0.of(owner_of(name))
                    )
                    if left := dose if sid in clamped else self._add_boluses(key, sid, dose):
                        # A pre-equilibration has its own events, since it hands their counters over.
                        users.setdefault((sid, at, left, key.role == "before"), []).append(key)
        for (sid, _, dose, _), keys in users.items():
            column = self.editor.parameter(f"{sid}_dosed")
            self.editor.add_dose(sid, dose, apply(">", column, 0.0))
            self._add_cells(column, {key: float(key in keys) for key in self._assigned})
        if users:
            self.editor.reread()

    def _add_boluses(self, key: ConditionKey, sid: str, dose: Dose) -> Dose | None:
        """Give a dose as periods where that is possible, and return what is left of it."""
        timing = (dose.at, dose.every, dose.count)
        if dose.is_infusion or not all(isinstance(value, float) for value in timing):
            return dose
        if not self._has_periods or key.role == "before" or self.editor.model.equations.events:
            return dose
        last = max(row.time for row in self.problem.data) if dose.count == math.inf else math.inf
        starts = dose._replace(amount=0.0).starts(last).tolist()
        for time in filter(None, starts):
            changes = self.periods[key].setdefault(time, {})
            changes[sid] = apply("+", changes.get(sid, sid), dose.amount)
        # The first period may not read the model's values, and so cannot add to one.
        return Dose(dose.amount) if 0 in starts else None

    def _with_ids(self, signal: _Signal) -> _Signal:
        """A signal whose parameters have their IDs in the model."""
        ids = {
            name: self._sid(self._symbol(name))
            if self.problem.model.is_constant(name)
            else self.declared(self.parameter_id(name))
            for name in signal.parameters
        }
        return cast(_Signal, signal.given(ids))

    def _add_own_column(self, name: str) -> None:
        problem, sid = self.problem, self.fresh("column", name)
        default = name if name in problem.names else problem.parameters.get(name, math.nan)
        values = {key: assignments.get(name, default) for key, assignments in self._assigned.items()}
        if any(map(self._is_computed, values.values())):
            self._add_starts(self.declared(sid), math.nan, values)
        else:
            self._add_cells(sid, values)

    def _add_symbol(self, symbol: str, names: list[str]) -> None:
        """Write all that the estimates and the conditions say of one symbol, under any of its `names`."""
        if self._is_set_by_table(names[0]):
            return
        sid, own = self._sid(symbol), self.editor.own_formula(symbol)
        starts: _Values = {}
        held: _Values = {}
        for name in names:
            is_clamp, estimate = kind_of(name) == Kind.CLAMP, name if name in self.problem.names else None
            if estimate and not is_clamp and symbol in self.editor.model.variables:
                # In the table, it would replace what a pre-equilibration hands over.
                own, estimate = self._formula(name), None
                self.editor.start_at(sid, own)
            for key, assignments in self._assigned.items():
                if (value := assignments.get(name, estimate)) is not None:
                    (held if is_clamp or isinstance(value, Signal) else starts)[key] = value
        if self._has_periods and symbol not in self.editor.model.variables:
            steps = {k: x for k, x in held.items() if isinstance(x, Pulse | Steps) and k.role != "before"}
            if len(steps) == len(held):
                for key, signal in steps.items():
                    starts[key] = float(signal(0.0))
                    for time in signal.breakpoints(math.inf):
                        self.periods[key].setdefault(time, {})[sid] = float(signal(time))
                held = {}
        if not held:
            self._add_starts(sid, own, starts)
        elif len(held) == len(self._assigned) or symbol in dict(self.editor.model.equations.assignment_rules):
            self.editor.follow(sid, self._choice(sid, own, held)[0])
        else:
            self._add_held_in_part(symbol, own, starts, held)

    def _add_held_in_part(self, symbol: str, own: Formula, starts: _Values, held: _Values) -> None:
        """A new parameter does what the symbol does while it is free. A rule picks it, or the held value."""
        editor, sid = self.editor, self._sid(symbol)
        free = editor.free_copy(sid, own)
        rule, chooser = self._choice(sid, free, held)
        starts = {key: value for key, value in starts.items() if key not in held}
        if symbol in editor.model.variables:
            editor.move_dynamics(sid, free, apply("==", str(chooser), 0))
            # A run that is free goes on from where its pre-equilibration was held.
            before = {key: value for key, value in held.items() if key.role == "before"}
            starts |= {k: _final(x) for k, x in before.items() if not isinstance(x, Parameterised)}
        editor.follow(sid, rule)
        self._add_starts(free, own, starts)

    def _choice(self, sid: str, otherwise: Formula, values: _Values) -> tuple[Formula, str | None]:
        """A formula with a case for each value, and the column by which conditions pick theirs, if any."""
        options: list[_Value | None] = [] if len(values) == len(self._assigned) else [None]
        options += dict.fromkeys(values.values())
        formulas = [otherwise if option is None else self._formula(option) for option in options]
        formula, chooser = self.editor.choice(sid, formulas)
        if chooser:
            self._add_cells(chooser, {key: options.index(values.get(key)) for key in self._assigned})
        return formula, chooser

    def _add_starts(self, sid: str, own: Formula, starts: _Values) -> None:
        """Numbers and estimates go into the table, and computed values into an initial assignment."""
        computed = {key: value for key, value in starts.items() if self._is_computed(value)}
        if computed:
            self.editor.start_at(sid, self._choice(sid, own, computed)[0])
        self._add_cells(sid, {key: value for key, value in starts.items() if key not in computed})

    def _add_cells(self, sid: str, values: _Values) -> None:
        for key, value in values.items():
            assert not isinstance(value, Signal)
            self.cells[key][sid] = self.parameter_id(value) if isinstance(value, str) else value

    def _is_computed(self, value: _Value) -> bool:
        return isinstance(value, str) and value not in self.problem.names

    def _formula(self, value: _Value) -> Formula:
        if isinstance(value, Signal):
            return signal_formula(self._with_ids(value))
        if not isinstance(value, str):
            return value
        if self._is_computed(value):
            return self._new_ids.get(value, value)
        return self.declared(self.parameter_id(value))


def _final(value: _Value) -> _Value:
    return float(value(value.constant_from)) if isinstance(value, Signal) else value


def _unclamped(model: Model) -> tuple[Model, dict[str, float]]:
    """The model without its clamps, and those. They override an initial value, so they are set as a run's."""
    if isinstance(model, LogicNetwork):
        clamps = {
            Kind.CLAMP.of(part.id): float(part.clamp) for part in model.species if part.clamp is not None
        }
        return replace(model, species=tuple(replace(part, clamp=None) for part in model.species)), clamps
    assert isinstance(model, KineticModel)
    return model.unclamped()
