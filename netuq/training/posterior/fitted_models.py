"""Estimated values as models, with a note of how they were fitted."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from netuq.analysis import Export, Option
from netuq.errors import InputError, warn
from netuq.files import PathLike
from netuq.formats.sbml.edits import Editor, with_note
from netuq.formats.sbml.inputs import with_inputs
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.kinetic.handover import carried_variables, remembered_triggers
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind
from netuq.model.signals import Dosing
from netuq.simulation.simulate import steady_state
from netuq.training.outcomes.edges import settled
from netuq.training.posterior.protocols import as_measured
from netuq.training.problem.definition import Setting
from netuq.training.problem.links import model_under
from netuq.training.problem.problem import Problem
from netuq.validation.switching import set_in_place

EXPORT_OPTIONS = {
    "condition": Option(
        "The condition of an exported model, where the data have several. An empty text asks for none.",
        metavar="CONDITION",
    )
}


def fitted_model(
    problem: Problem,
    values: dict[str, float],
    condition: ConditionLike,
    before: ConditionLike,
    note: list[str],
) -> Model:
    """The model with these values, under the problem's signals and one condition."""
    condition, before = as_measured(problem, condition, before)
    setting = problem.setting(condition)
    assigned = problem.inputs(setting)
    if assigned:
        note = [*note, f"It was fitted under the condition {assigned}."]
    model = _under(problem, values, setting)
    own = {name: value for name, value in values.items() if not problem.model_parameter(name)}
    if before:
        earlier = problem.setting(before)
        inputs = Condition.of(problem.inputs(earlier, measured=False).signals).given(own)
        undosed = Condition(tuple(pair for pair in assigned if not isinstance(pair[1], Dosing)))
        model = _continuing(model, _under(problem, values, earlier), inputs, undosed)
    signals = Condition.of(assigned.signals).given(own)
    if isinstance(model, LogicNetwork):
        if assigned.signals:
            warn(
                f"A logic network holds no signals. Simulate it under '{signals}', or give that to its "
                "with_inputs() for an SBML model that holds them."
            )
        return replace(settled(model), notes=tuple(note))
    assert isinstance(model, KineticModel)
    until = max((row.time for row in problem.data if math.isfinite(row.time)), default=0.0)
    model = with_inputs(model, signals, until)
    return replace(model, sbml=with_note(model.sbml, note))


def _under(problem: Problem, values: dict[str, float], setting: Setting) -> Model:
    links = {name: str(to) for name, to in setting.links if problem.model_parameter(name)}
    linked = {name: values[to] for name, to in links.items() if to in values}
    computed = {name: to for name, to in links.items() if to not in values}
    own = {name: value for name, value in (values | linked).items() if problem.model_parameter(name)}
    if problem.outcomes and not computed:
        return set_in_place(problem.model, own | setting.condition.constants, problem.outcomes.experiments)
    return model_under(problem.model, own | setting.condition.constants, computed)


def _continuing(model: Model, before: Model, inputs: Condition, assigned: Condition) -> Model:
    """The model, starting from the steady state of `before` wherever the condition assigns no other value."""
    if isinstance(model, KineticModel) and isinstance(before, KineticModel):
        return _handed_over(model, before, inputs, assigned)
    steady = steady_state(before, condition=inputs)
    # A solver may end just below 0, which is no activity that a network can start from.
    starts = {Kind.Y0.of(name): max(steady[name], 0.0) for name in model.species_ids}
    return model.set(starts | assigned.constants)


def _handed_over(
    model: KineticModel, before: KineticModel, inputs: Condition, assigned: Condition
) -> KineticModel:
    """The model with the hand-over of `netuq.model.kinetic.handover` written into it."""
    steady = steady_state(before, condition=inputs, readouts=before.variables)
    ends = {name: float(steady[name]) for name in before.variables}
    events = model.equations.events
    remembered = remembered_triggers(before, ends)
    if changed := {at: value for at, value in remembered.items() if value != events[at].initially_true}:
        editor = Editor(replace(model, changes=()))
        editor.start_triggers_at(changed)
        model = replace(editor.finished(), changes=model.changes)
    # What an initial assignment computes from an initial value must not follow the carried one.
    computed = dict(model.equations.initial_assignments).keys() - set(model.variables)
    kept = {name: model.initial_values[name] for name in sorted(computed)}
    starts = {Kind.Y0.of(name): ends[name] for name in carried_variables(model, assigned)}
    return model.set(kept | starts)


def require_condition(training: Any, condition: str | None) -> None:
    """Refuse an export that names none of several conditions, or one that cannot be read."""
    if isinstance(problem := training.problem, Problem):
        problem.setting(as_measured(problem, condition)[0])


def _require_model_file(training: Any, path: Path, condition: str | None = None) -> None:
    """Refuse a name or a condition under which the model of a training or a fit cannot be saved."""
    require_condition(training, condition)
    logic = isinstance(getattr(training.problem, "model", training.problem), LogicNetwork)
    if path.suffix.lower() not in ((".xml", ".sbml", ".xlsx") if logic else (".xml", ".sbml")):
        workbook = ", or in .xlsx for a Netflux workbook" if logic else ""
        raise InputError(f"--best-model writes SBML, so {path} must end in .xml{workbook}.")


def require_no_ensemble(folder: PathLike) -> None:
    """Refuse a file, and a folder in which two ensembles would mix."""
    if Path(folder).is_file():
        raise InputError(f"An ensemble needs a folder, and {folder} is a file.")
    if earlier := next(Path(folder).glob("draw_*.xml"), None):
        raise InputError(f"{earlier} belongs to another ensemble. Choose an empty folder.")


BEST_MODEL_EXPORT = Export(
    Option("Save the model with its best values as SBML, or a network as .xlsx.", metavar="FILE"),
    lambda estimates, path, **options: estimates.best_model(**options).save(path),
    _require_model_file,
    EXPORT_OPTIONS,
)
