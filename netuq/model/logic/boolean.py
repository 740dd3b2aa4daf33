"""From Boolean functions and signed graphs to a logic network, and back to Boolean functions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import count
from typing import TypedDict, Unpack

from netuq.errors import listed, unknown, warn
from netuq.model.logic.expression import FALSE, TRUE, Expression, combined, negated, operands, simplified
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species
from netuq.model.parameters import LOGIC_RANGES, REACTION_KINDS

# A source, a target and a sign: 1, -1, or 0 for neither. The source may be a gate over several species.
Edge = tuple[str | Expression, str, int]
# The least whole n at which no fixed point of the public models is unstable: see docs/formats/boolean.md.
BOOLEAN_N = 4.0


class HillOptions(TypedDict, total=False):
    """The parameters that imported reactions get, in place of w 1, n 4 and EC50 0.5."""

    w: float
    n: float
    EC50: float


def from_functions(
    species: Iterable[Species | str],
    functions: Mapping[str, Expression],
    *,
    name: str = "network",
    **options: Unpack[HillOptions],
) -> LogicNetwork:
    """A network with one reaction for each top-level OR term of each species' function.

    A species without a function is a free input: it gets an input reaction whose weight is its `y0`.
    The constant 1 is an input reaction of weight 1, and the constant 0 is no reaction.
    """
    for kind, value in options.items():
        if kind not in REACTION_KINDS:
            raise unknown("import option for a file with Boolean functions:", kind, REACTION_KINDS)
        LOGIC_RANGES[kind].require(kind, value)  # type: ignore[arg-type]
    options.setdefault("n", BOOLEAN_N)
    parts = tuple(Species(part) if isinstance(part, str) else part for part in species)
    reactions: list[Reaction] = []
    # With a species called r1, w(r1) must still be its input.
    taken = {part.id for part in parts}
    unused = (id_ for number in count(1) if (id_ := f"r{number}") not in taken)
    for part in parts:
        free = part.id not in functions
        for term in map(simplified, [TRUE] if free else operands(functions[part.id], "or")):
            if term == FALSE:
                continue
            reaction = Reaction(next(unused), tuple(operands(term, "and")), part.id, **options)
            if reaction.is_input:
                reaction = replace(reaction, w=min(part.y0, 1.0) if free else 1.0)
            reactions.append(reaction)
    return LogicNetwork(parts, tuple(reactions), name)


def from_signed_graph(
    species: Iterable[Species | str],
    edges: Iterable[Edge],
    *,
    name: str = "network",
    one_reaction_per_edge: bool = False,
    **options: Unpack[HillOptions],
) -> LogicNetwork:
    """A network from `(source, target, sign)` edges, by the rule of `signed_functions`.

    A species that no signed edge reaches is a free input, whose weight is its `y0`.
    Netflux's reading, with a reaction for each edge, has Netflux's n.
    """
    if one_reaction_per_edge:
        options.setdefault("n", Reaction.n)
    return from_functions(species, signed_functions(edges, one_reaction_per_edge), name=name, **options)


def signed_functions(edges: Iterable[Edge], one_reaction_per_edge: bool = False) -> dict[str, Expression]:
    """For each target, (OR of its activators) AND NOT (each inhibitor).

    With `one_reaction_per_edge` it is Netflux's rule: the OR of each activator and of NOT each inhibitor.
    An edge of sign 0 is left out, with a warning.
    """
    regulators: dict[str, list[tuple[Expression, int]]] = {}
    unsigned = []
    for source, target, sign in dict.fromkeys(edges):
        if sign:
            term = (source,) if isinstance(source, str) else source
            regulators.setdefault(target, []).append((term if sign > 0 else negated(term), sign))
        else:
            unsigned.append(f"{source} to {target}")
    if unsigned:
        warn(f"Influences that neither only activate nor only inhibit were left out: {listed(unsigned)}.")
    functions = {}
    for target, terms in regulators.items():
        enough = [term for term, sign in terms if sign > 0 or one_reaction_per_edge]
        needed = [term for term, sign in terms if sign < 0 and not one_reaction_per_edge]
        functions[target] = combined("and", [combined("or", enough), *needed] if enough else needed)
    return functions


def boolean_function(network: LogicNetwork, species: str) -> Expression | None:
    """The OR of a species' reactions, or None for a free input, which stays at its `input_level`.

    An input reaction or a clamp is on from 0.5 up. A reaction of weight 0 and a species with ymax 0 are off.
    """
    node = network.species[network.species_index(species)]
    reactions = [network.reactions[at] for at in network.producers[node.id]]
    if node.clamp is not None:
        return TRUE if node.clamp >= 0.5 else FALSE
    if node.ymax == 0:
        return FALSE
    if reactions and all(reaction.is_input for reaction in reactions):
        switches_on = node.y0 < 1 and any(reaction.w == 1 for reaction in reactions)
        return TRUE if switches_on else None
    active = (reaction for reaction in reactions if (reaction.w >= 0.5 if reaction.is_input else reaction.w))
    return combined("or", (reaction.left_side for reaction in active))


def input_level(network: LogicNetwork, species: str) -> int:
    """1 if a species has an input reaction with a weight of at least 0.5, and else 0."""
    reactions = (network.reactions[at] for at in network.producers[species])
    return int(any(reaction.is_input and reaction.w >= 0.5 for reaction in reactions))
