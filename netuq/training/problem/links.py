"""Turns estimated parameters, some of which hold in one condition only, into a job's varied ones."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from netuq.engines.job import Job, Run
from netuq.errors import InputError
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.parameters import Kind, kind_of


def linked(
    model: Model,
    runs: list[Run],
    sources: Mapping[str, str],
    links: list[dict[str, str]],
    estimated: Collection[str],
) -> tuple[Job, list[str]]:
    """The job of these runs, and the estimated parameter behind each one that it varies.

    `sources` gives the estimated parameter that a model's parameter follows in every run, and `links` gives
    the exceptions of each run. One of those that is not `estimated` is a symbol that the model computes.
    """
    sources = dict(sources)
    for target in dict.fromkeys(name for run_links in links for name in run_links):
        state = is_state(model, target)
        if state and any(target in links[at] and run.after is not None for at, run in enumerate(runs)):
            species = KineticModel.target(target).symbol
            raise InputError(
                f"After a pre-equilibration, {target} can be set to a number, but not to an estimate. "
                f"Give the estimate as a dose, as in '{species}=0; {species}=bolus(estimate)'."
            )
        # An initial assignment reads a state's own initial value, also in a run that then inherits another.
        inherited = state and not (isinstance(model, KineticModel) and model.equations.initial_assignments)
        # None stands for the model's own value. A run that assigns the target, or inherits it, needs none.
        wanted = {
            at: links[at].get(target, sources.get(target))
            for at, run in enumerate(runs)
            if target not in dict(run.condition) and not (inherited and run.after is not None)
        }
        if any(target in links[at] and at not in wanted for at in range(len(links))):
            raise InputError(f"A condition gives {target} both an estimate and another value. Keep one.")
        options = list(dict.fromkeys(wanted.values()))
        sources.pop(target, None)
        if len(options) == 1 and options[0] in estimated:
            sources[target] = str(options[0])
        else:
            model, runs, added = _with_choice(
                model, runs, target, {at: options.index(o) for at, o in wanted.items()}, options, estimated
            )
            sources |= added
    return Job(model, tuple(runs), tuple(sources)), list(sources.values())


def model_under(model: Model, values: Mapping[str, float], computed: Mapping[str, str]) -> Model:
    """The model with these values, and with the value that it then computes for each of some parameters."""
    model = model.set(values)
    # One may depend on another, and each round settles at least one more.
    for _ in computed:
        assert isinstance(model, KineticModel)
        model = model.set({name: model.initial_values[symbol] for name, symbol in computed.items()})
    return model


def is_state(model: Model, name: str) -> bool:
    """Whether a parameter is the initial value of something that changes, which a later run inherits."""
    return kind_of(name) == Kind.Y0 or (isinstance(model, KineticModel) and name in model.variables)


def _with_choice(
    model: Model,
    runs: list[Run],
    target: str,
    chosen: dict[int, int],
    options: list[str | None],
    estimated: Collection[str],
) -> tuple[Model, list[Run], dict[str, str]]:
    """A job varies a parameter for all its runs. So the model gets one for each option, and a run chooses."""
    from netuq.formats.sbml.edits import Editor

    if not isinstance(model, KineticModel) or "." in target or model.target(target).holds:
        raise InputError(
            f"The conditions give {target} different estimated values, or a computed one. "
            "netuq can do that only for the global parameters and initial values of a kinetic model."
        )
    model, clamps = model.unclamped()
    editor, symbol = Editor(model), model.target(target).symbol
    added = {
        name: editor.parameter(f"{symbol}_from_{name}", 1.0) for name in options if name and name in estimated
    }
    formula, chooser = editor.choice(
        symbol, [added.get(o, o) if o else editor.own_formula(symbol) for o in options]
    )
    editor.start_at(symbol, formula)
    choosing = [
        replace(run, condition=run.condition + Condition.of({str(chooser): chosen.get(at, 0)}))
        for at, run in enumerate(runs)
    ]
    return (
        editor.finished().set(clamps),
        choosing if chooser else runs,
        {sid: name for name, sid in added.items()},
    )
