"""Turns the experiments of PEtab 2, each a series of periods, into a model and its conditions.

An experiment's first period is a condition, and one that starts at minus infinity is its pre-equilibration.
Each later period is an event of the model, which that condition turns on. In PEtab 2 a change lasts until
another replaces it, and initial assignments are worked out once, at the start of the first period.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import NamedTuple

from netuq.errors import InputError, unknown
from netuq.formats.sbml.document import Identifiers
from netuq.formats.sbml.edits import Editor
from netuq.model.doses import as_number
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import TIME, Formula, apply, at_time, symbols

# A period's changes come before any event of the model itself.
_PRIORITY = 1e9
Changes = tuple[tuple[str, Formula], ...]
Cells = dict[str, float | str]


class Period(NamedTuple):
    """The changes that some conditions, with these IDs, make at once at a time."""

    time: float
    conditions: tuple[str, ...] = ()
    changes: Changes = ()


class Experiment(NamedTuple):
    """A pre-equilibration or None, the period with which the clock starts, and the later ones."""

    before: Period | None
    first: Period
    later: tuple[Period, ...]

    @classmethod
    def of(cls, periods: Collection[Period]) -> Experiment:
        """From periods with different times, in any order."""
        ordered = sorted(periods, key=lambda period: period.time)
        before = ordered.pop(0) if ordered and ordered[0].time == -math.inf else None
        return cls(before, ordered[0] if ordered else Period(0.0), tuple(ordered[1:]))

    @property
    def periods(self) -> tuple[Period, ...]:
        """All of them, in order."""
        return (*([self.before] if self.before else []), self.first, *self.later)


class WrittenExperiments:
    """The `model`, its `conditions`, and by experiment the name of any pre-equilibration, in `befores`.

    An experiment's condition has its name. `start` is the parameter that holds the time at which the clock
    of a run stands at 0, if that is not always 0. `table` names the parameters of the parameter table.
    """

    def __init__(
        self,
        model: KineticModel,
        experiments: Mapping[str, Experiment],
        table: Collection[str],
        read_by_observables: Collection[str],
    ) -> None:
        self._original, self._experiments, self._table = model, experiments, table
        self._editor: Editor | None = None
        self._taken = {*table, *read_by_observables}
        self._declare_missing(read_by_observables)
        self.start: str | None = None
        if any(experiment.first.time for experiment in experiments.values()):
            self.start = self._edit.parameter("experiment_start")
            self._edit.shift_time(self.start)
        self._variables = {*model.variables, *self._keep_computed_constants()}
        self._events = self._periods_as_events()
        self._computed: dict[Formula, str] = {}
        self._chooser = self._edit.parameter("experiment") if any(self._events.values()) else None
        self._add_events()
        self.conditions: dict[str, Cells] = {}
        self.befores: dict[str, str] = {}
        self._add_conditions()
        self.model = model if self._editor is None else self._editor.finished()

    @property
    def _edit(self) -> Editor:
        if self._editor is None:
            self._editor = Editor(self._original)
            self._editor.identifiers.taken.update(self._taken)
        return self._editor

    def _declare_missing(self, read_by_observables: Collection[str]) -> None:
        """Conditions may set what only an observable reads, and use what only the parameter table has."""
        model = self._original
        changes = dict.fromkeys(c for e in self._experiments.values() for p in e.periods for c in p.changes)
        ruled, known = dict(model.equations.assignment_rules), {*model.initial_values}
        for target, _ in changes:
            if target in self._table:
                raise InputError(f"{target} is set by the parameter table and by a condition. Keep one.")
            if target in ruled or target in model.reactions:
                raise InputError(f"The model computes {target} at all times, so no condition can set it.")
            if target not in known and target not in read_by_observables:
                raise unknown("targetId", target, known)
        used = dict.fromkeys(name for target, value in changes for name in (target, *symbols(value)))
        for name in [name for name in used if name not in known]:
            if name not in self._taken:
                raise unknown("name in a targetValue:", name, [*known, *self._table])
            self._edit.declare(name, math.nan)

    def _keep_computed_constants(self) -> list[str]:
        """Let the hand-over keep each constant that would come out otherwise if it were computed again."""
        model, differing = self._original, set[str]()
        for before, first, _ in self._experiments.values():
            if before:
                differing.update(dict(first.changes), set(dict(before.changes)).intersection(model.variables))
        formulas, size = model.initial_formulas, -1
        while size < len(differing):
            size = len(differing)
            differing.update([name for name, f in formulas.items() if differing.intersection(symbols(f))])
        assigned = dict(model.equations.initial_assignments)
        kept = [name for name in assigned if name in differing and name not in model.variables]
        if kept:
            # Whatever an event assigns is handed over, even if the event never fires.
            never = apply(">", self._edit.parameter("never"), 0.0)
            self._edit.add_event("keep_initial_values", never, {name: name for name in kept})
        return kept

    def _periods_as_events(self) -> dict[str, list[Period]]:
        """The later periods, and a first one that reads or computes what a pre-equilibration hands over."""
        events = {name: [p for p in each.later if p.changes] for name, each in self._experiments.items()}
        size = -1
        # What one event assigns is a variable, which may call for an event in another experiment.
        while size < len(self._variables):
            size = len(self._variables)
            for name, (before, first, _) in self._experiments.items():
                if before and first not in events[name] and not all(map(self._is_plain, first.changes)):
                    events[name].insert(0, first)
                self._variables.update(target for period in events[name] for target, _ in period.changes)
        return events

    def _is_plain(self, change: tuple[str, Formula]) -> bool:
        target, value = change
        names = symbols(value)
        return not names or (target not in self._variables and all(name in self._table for name in names))

    def _add_events(self) -> None:
        users: dict[tuple[float, Changes], list[Formula]] = {}
        for number, (name, periods) in enumerate(self._events.items(), start=1):
            for period in periods:
                key = period.time - self._experiments[name].first.time, self._changes_at(period)
                users.setdefault(key, []).append(apply("==", str(self._chooser), number))
        for at, ((time, changes), chosen) in enumerate(users.items()):
            trigger = apply("and", apply(">=", TIME, time), apply("or", *chosen))
            self._edit.add_event("period", trigger, self._keeping_concentrations(changes), _PRIORITY - at)

    def _changes_at(self, period: Period) -> Changes:
        time = period.time if math.isfinite(period.time) else 0.0
        return tuple((target, as_number(at_time(value, time))) for target, value in period.changes)

    def _keeping_concentrations(self, changes: Changes) -> dict[str, Formula]:
        """When a compartment gets another size, an event of SBML keeps amounts, and PEtab concentrations."""
        equations, assignments = self._original.equations, dict(changes)
        for pool in equations.species:
            is_free = not pool.is_amount and pool.id not in dict(equations.assignment_rules)
            if is_free and pool.compartment in assignments:
                growth = apply("/", assignments[pool.compartment], pool.compartment)
                assignments[pool.id] = apply("*", assignments.get(pool.id, pool.id), growth)
        return assignments

    def _add_conditions(self) -> None:
        names, found = Identifiers(self._experiments), dict[tuple[str, ...], str]()
        for number, (name, (before, first, _)) in enumerate(self._experiments.items(), start=1):
            cells: Cells = {}
            if before:
                if before.conditions not in found:
                    found[before.conditions] = names.fresh("_".join(before.conditions) or "untouched")
                    self.conditions[found[before.conditions]] = self._cells(before)
                self.befores[name] = found[before.conditions]
                earlier = self.conditions[self.befores[name]]
                cells = {target: value for target, value in earlier.items() if target not in self._variables}
            if first not in self._events[name]:
                cells |= self._cells(first)
            if self._events[name]:
                cells[str(self._chooser)] = float(number)
            if self.start:
                cells[self.start] = first.time
            self.conditions[name] = cells

    def _cells(self, period: Period) -> Cells:
        """A condition holds numbers and names, so a formula becomes a parameter that the model computes."""
        cells: Cells = {}
        for target, value in self._changes_at(period):
            if isinstance(value, tuple) and value not in self._computed:
                self._computed[value] = self._edit.parameter(f"{target}_value")
                self._edit.start_at(self._computed[value], value)
            cells[target] = self._computed[value] if isinstance(value, tuple) else value
        return cells
