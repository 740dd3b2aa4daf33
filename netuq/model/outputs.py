"""Where the pathways of a network end."""

from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork


def outputs_of(model: Model) -> list[str]:
    """The species that are regulated, and regulate no other. A kinetic model has none."""
    if not isinstance(model, LogicNetwork):
        return []
    regulators, regulated, edges = set(), set(), model.candidate_edges
    for reaction in model.reactions:
        # A candidate edge is a whole reaction, or one reactant. Neither is part of the network yet.
        own = [reactant for reactant in reaction.reactants if reactant[0] not in edges]
        if own and not any(len(each) == 1 and each[0] in edges for each in reaction.reactants):
            regulated.add(reaction.product)
            regulators |= {token for reactant in own for token in reactant} - {reaction.product}
    ends = regulated - regulators
    return [species for species in model.species_ids if species in ends]


def own_species(model: Model) -> list[str]:
    """All but those that stand for a training's candidate edges."""
    edges = model.candidate_edges if isinstance(model, LogicNetwork) else ()
    return [species for species in model.species_ids if species not in edges]
