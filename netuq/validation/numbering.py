"""Keeps a switched network fit for experiments that name its reactions by number, as in `w(12)`."""

from collections.abc import Iterable, Mapping
from typing import TypeVar, cast

from netuq.model.base import Model
from netuq.model.experiments import Experiment
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import revised, switches
from netuq.model.parameters import Kind, kind_of, split_name

AnyModel = TypeVar("AnyModel", bound=Model)


def set_in_place(model: AnyModel, values: Mapping[str, float], experiments: Iterable[Experiment]) -> AnyModel:
    """As `model.set(values)`. If a switch would renumber a reaction that is named, each keeps its row."""
    if not isinstance(model, LogicNetwork):
        return model.set(values)
    plain = {name: value for name, value in values.items() if kind_of(name) != Kind.SWITCH}
    chosen = (model.gate(model.parameter(name)) for name in values if name not in plain and values[name])
    gates = [gate for gate in chosen if not gate.inert]
    last = _last_numbered(experiments)
    if all(last <= min(gate.regulated) for gate in gates):
        return model.set(values)
    # A switched OR merges all its reactants, whatever the switches of its inner ANDs.
    merged = {gate.species for gate in gates if gate.kind == "or"}
    outer = (gate for gate in gates if not (gate.label and gate.species in merged))
    return cast(AnyModel, revised(model.set(plain), switches(outer)))


def _last_numbered(experiments: Iterable[Experiment]) -> int:
    names = {name for row in experiments for name, _ in (*row.control, *row.treatment)}
    parts = filter(None, map(split_name, names))
    return max(
        (int(owner) for kind, owner in parts if kind.lower() in ("w", "n", "ec50") and owner.isdecimal()),
        default=0,
    )
