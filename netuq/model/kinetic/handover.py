"""What a run takes over from its pre-equilibration. Both engines and the exported model follow this module.

1. The later run starts as if it stood alone: its clock is at 0, and its condition gives the parameters and
   whatever initial assignments compute from them.
2. Each of the `carried_variables` then takes the value that it had at the end of the pre-equilibration. For a
   species that is its concentration, unless it has only substance units.
3. A trigger that `is_remembered` was, just before time 0, what it was at the end of the pre-equilibration.
   Any other was what its own initial value says. Events whose triggers are now true, and were not, fire.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from netuq.errors import listed
from netuq.model.conditions import Condition
from netuq.model.kinetic.equations import Equations
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import TIME, Formula, evaluate, parts, symbols


def carried_variables(model: KineticModel, condition: Condition) -> tuple[str, ...]:
    """The variables that go on from where they were, in a later run under this resolved condition.

    As in PEtab 1, that includes a species which no reaction changes. It leaves out what a rule computes, what
    is clamped, and what the condition itself assigns.
    """
    left_out = {symbol for symbol, _ in model.equations.assignment_rules}
    left_out.update(model.target(name).symbol for name, _ in condition)
    left_out.update(model.target(name).symbol for name, _ in model.changes if model.target(name).holds)
    return tuple(symbol for symbol in model.variables if symbol not in left_out)


def is_remembered(trigger: Formula, equations: Equations) -> bool:
    """Whether a trigger keeps its state. One that reads the time starts again with the clock."""
    definitions = equations.definitions()
    formulas = [trigger, *(definitions[name] for name in _used([trigger], definitions) & definitions.keys())]
    return not any(part == TIME for formula in formulas for part in parts(formula))


def remembered_triggers(model: KineticModel, ends: Mapping[str, float]) -> dict[int, bool]:
    """Each trigger that is remembered, by its event's position, where the variables have these values."""
    equations, values = model.equations, model.initial_values | dict(ends)
    for reaction, rate in equations.definitions().items():
        if reaction in model.reactions:
            values[reaction] = float(evaluate(rate, values))
    return {
        at: bool(evaluate(event.trigger, values) != 0)
        for at, event in enumerate(equations.events)
        if is_remembered(event.trigger, equations)
    }


def unapplied_assignments(model: KineticModel, before: Condition, after: Condition) -> list[str]:
    """A caution for each input species that `after` was probably meant to change, and does not."""
    equations = model.equations
    assignments = dict(equations.initial_assignments)
    changing = {*equations.amount_rates(), *dict(equations.rate_rules), *model.changed_by_events}
    first, second = dict(before), dict(after)
    differing = {model.target(name).symbol for name in first | second if first.get(name) != second.get(name)}
    formulas = assignments | equations.definitions()
    cautions = []
    for species in carried_variables(model, after):
        if species in changing or species not in assignments:
            continue
        if sources := sorted(differing & _used([assignments[species]], formulas)):
            cautions.append(
                f"{species} keeps its value from the pre-equilibration, as every species does, although its "
                f"initial assignment uses {listed(sources)}, which the next condition changes. To change "
                f"{species}, set it in that condition, or give it an assignment rule."
            )
    return cautions


def _used(formulas: Iterable[Formula], definitions: dict[str, Formula]) -> set[str]:
    """The names in some formulas, and in the definitions of those names."""
    used: set[str] = set()
    waiting = list(formulas)
    while waiting:
        new = set(symbols(waiting.pop())) - used
        used |= new
        waiting.extend(definitions[name] for name in new if name in definitions)
    return used
