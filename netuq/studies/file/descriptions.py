"""What a report's methods say of a study's inputs."""

from __future__ import annotations

from collections.abc import Iterator

import netuq as nq
from netuq.errors import listed
from netuq.model.base import Model
from netuq.model.maths import Formula, to_infix
from netuq.model.parameters import REACTION_KINDS
from netuq.studies.folder.manifest import assignments

# Of a formula or a condition that the methods spell out.
_LONGEST = 120


def problem_methods(problem: nq.Problem) -> Iterator[str]:
    """What the likelihood rests on, which no analysis states."""
    observables = [
        f"{name} as {_short(each.formula)}"
        + ("" if each.noise is None else f" with {each.distribution} noise of {_short(each.noise)}")
        + ("" if each.transformation == "lin" else f" on the {each.transformation} scale")
        for name, each in problem.unscaled_readings.items()
        if name in problem.data.observables
    ]
    if observables:
        yield f"The problem {problem.name} modelled the measurements of {listed(observables)}."
    if any(row.sd is not None for row in problem.data):
        yield "A measurement with its own standard deviation had that as its noise."
    if problem.signals:
        yield f"Its inputs were {assignments(dict(problem.signals))}."
    conditions = {name: assignments(given) for name, given in problem.conditions.items()}
    if named := [f"{name} ({text})" for name, text in conditions.items() if 0 < len(text) <= _LONGEST]:
        yield f"Its conditions included {listed(named)}."


def _short(formula: Formula) -> str:
    return text if len(text := to_infix(formula)) <= _LONGEST else "its given formula"


def _shared_values(model: Model) -> str:
    """Those that every regulated reaction has. A Boolean model's file lacks them."""
    reactions = model.reactions if isinstance(model, nq.LogicNetwork) else ()
    values = {
        kind: {getattr(each, kind) for each in reactions if not each.is_input} for kind in REACTION_KINDS
    }
    shared = [f"{kind}={min(found):g}" for kind, found in values.items() if len(found) == 1]
    return f"; {', '.join(shared)} in each regulated reaction" if shared else ""


def described(value: object) -> str:
    """An input as the subject of a sentence."""
    if isinstance(value, nq.LogicNetwork | nq.KineticModel):
        kind = "logic network" if value.kind == "logic" else "kinetic model"
        size = f"{len(value.species_ids)} species, {len(value.reactions)} reactions"
        return f"the {kind} {value.name} ({size}{_shared_values(value)})"
    if isinstance(value, nq.Experiments):
        return f"{len(value)} experimental outcomes ({value.name})"
    if isinstance(value, nq.Problem):
        return f"{described(value.model)} with {len(value.data)} measurements"
    return ""
