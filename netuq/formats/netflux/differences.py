"""Where Netflux itself would read a workbook as another model than the one that was saved."""

import keyword
import re
from collections.abc import Iterator, Sequence

from netuq.errors import listed
from netuq.model.logic.expression import signed_species
from netuq.model.logic.parts import Reaction

_MATLAB_NAME = re.compile(r"[A-Za-z]\w*", re.ASCII)
# Netflux 2 makes a Python variable of each species, beside these names of its own.
_NETFLUX_2_NAMES = ("y", "ymax", "tau", "w", "n", "EC50", "np", "dydt", "act", "inhib", "AND", "OR")


def differences(ids: Sequence[str], reactions: Sequence[Reaction]) -> Iterator[str]:
    """A sentence for each way in which Netflux misreads, or fails on, these species and flat reactions."""
    for sentence, affected in {**_in_matlab(ids, reactions), **_in_netflux_2(ids, reactions)}.items():
        if affected:
            yield f"{sentence}: {listed(dict.fromkeys(affected))}."


def _in_matlab(ids: Sequence[str], reactions: Sequence[Reaction]) -> dict[str, list[str]]:
    repeating, prefixed = [], []
    for reaction in reactions:
        reactants = list(signed_species(reaction.left_side))
        if len({name for name, _ in reactants}) < len(reactants):
            repeating.append(reaction.rule)
        activators = tuple(name for name, sign in reactants if sign > 0)
        if any(
            name.startswith(activators) and name not in activators for name, sign in reactants if sign < 0
        ):
            prefixed.append(reaction.rule)
    return {
        "Netflux counts a reactant only once in a rule, which changes these": repeating,
        "MATLAB Netflux also negates an activator whose ID is the start of an inhibitor's": prefixed,
        "MATLAB Netflux needs IDs of letters, digits and underscores, with a letter first. Rename": [
            id_ for id_ in ids if not _MATLAB_NAME.fullmatch(id_)
        ],
    }


def _in_netflux_2(ids: Sequence[str], reactions: Sequence[Reaction]) -> dict[str, list[str]]:
    reactants = [reactant for reaction in reactions for reactant in signed_species(reaction.left_side)]
    products = {reaction.product for reaction in reactions}
    unusable = [
        id_ for id_ in ids if not id_.isidentifier() or keyword.iskeyword(id_) or id_ in _NETFLUX_2_NAMES
    ]
    return {
        "Netflux 2 gives an AND the square of its weight, unlike MATLAB Netflux, which changes these": [
            reaction.rule for reaction in reactions if reaction.reactants[1:] and reaction.w not in (0, 1)
        ],
        "Netflux 2 drops a reactant that is also the product, which changes these": [
            reaction.rule for reaction in reactions if reaction.product in reaction.left_side
        ],
        "Netflux 2 takes NOT within an ID for a negation. Rename": [
            name for name, sign in reactants if "NOT" in name and sign > 0
        ],
        "Netflux 2 fails on an ID that holds AND, or that it cannot use as a Python variable. Rename": [
            *(name for name, _ in reactants if "AND" in name),
            *unusable,
        ],
        "Netflux 2 fails on a species that nothing produces. Add an input reaction of weight 0 for": [
            id_ for id_ in ids if id_ not in products
        ],
    }
