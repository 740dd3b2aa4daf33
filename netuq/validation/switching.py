"""Switches gates without bringing back a deleted reaction, or renumbering one that experiments count."""

from collections.abc import Iterable, Mapping
from typing import TypeVar, cast

from netuq.errors import listed, warn
from netuq.model.base import Model
from netuq.model.experiments import Experiment
from netuq.model.logic.gates import Gate
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import revised, runs_without_weight, switches
from netuq.model.parameters import Kind, kind_of, owner_of, split_name

AnyModel = TypeVar("AnyModel", bound=Model)


def switchable(network: LogicNetwork, gates: Iterable[Gate]) -> list[Gate]:
    """Without each OR that holds a reaction of weight 0, whose reactants the merged AND would need."""
    kept, lost = [], []
    for gate in gates:
        reactions = [network.reactions[at] for at in gate.regulated]
        acting = sum(bool(each.w) or runs_without_weight(network, each) for each in reactions)
        if gate.kind == "and" or gate.inert or acting == len(reactions):
            kept.append(gate)
        elif acting > 1:
            lost.append(gate.name)
    if lost:
        warn(
            "These ORs are not switched, because that would bring back a reaction of weight 0: "
            f"{listed(lost)}. To examine one, remove that reaction."
        )
    return kept


def set_in_place(model: AnyModel, values: Mapping[str, float], experiments: Iterable[Experiment]) -> AnyModel:
    """As `model.set(values)`. If a switch would renumber a reaction that is named, each keeps its row."""
    if not isinstance(model, LogicNetwork):
        return model.set(values)
    plain = {name: value for name, value in values.items() if kind_of(name) != Kind.SWITCH}
    chosen = (model.gate(model.parameter(name)) for name in values if name not in plain and values[name])
    gates = [gate for gate in chosen if not gate.inert]
    names = {name for row in experiments for name, _ in (*row.control, *row.treatment)}
    names = {name for name in names if (split_name(name) or ("",))[0].lower() in ("w", "n", "ec50")}
    rewired = {at for gate in gates for at in gate.regulated}
    if lost := sorted(name for name in names if any(each.index in rewired for each in model.select(name))):
        warn(
            f"The experiments set {listed(lost)}, which a switch splits or merges. The study set that before "
            "the switch, so `validate` may score this network differently."
        )
    last = max((int(owner) for owner in map(owner_of, names) if owner.isdecimal()), default=0)
    if all(last <= min(gate.regulated) for gate in gates):
        return model.set(values)
    # A switched OR merges all its reactants, whatever the switches of its inner ANDs.
    merged = {gate.species for gate in gates if gate.kind == "or"}
    outer = (gate for gate in gates if not (gate.label and gate.species in merged))
    return cast(AnyModel, revised(model.set(plain), switches(outer)))
