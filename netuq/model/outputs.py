"""Where the pathways of a network end."""

from netuq.model.base import Model
from netuq.model.logic.network import LogicNetwork


def outputs_of(model: Model) -> list[str]:
    """The species that are regulated, and regulate no other. A kinetic model has none."""
    if not isinstance(model, LogicNetwork):
        return []
    regulated = [reaction for reaction in model.reactions if not reaction.is_input]
    regulators = {token for each in regulated for token in each.left_side if token != each.product}
    ends = {reaction.product for reaction in regulated} - regulators
    return [species for species in model.species_ids if species in ends]
