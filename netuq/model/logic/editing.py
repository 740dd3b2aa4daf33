"""What an edit of one species does to the reactions and the conditions that name it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import count

from netuq.errors import InputError
from netuq.model.conditions import Condition
from netuq.model.logic.expression import is_literal
from netuq.model.logic.parts import Reaction
from netuq.model.parameters import split_name


def unused_id(taken: Collection[str], first: int) -> str:
    """The first of r{first}, r{first + 1}, ... that is free."""
    return next(id_ for number in count(first) if (id_ := f"r{number}") not in taken)


def renamed(reaction: Reaction, old: str, new: str) -> Reaction:
    """The reaction with another ID for a species."""
    reactants = tuple(tuple(new if token == old else token for token in each) for each in reaction.reactants)
    return replace(
        reaction, reactants=reactants, product=new if reaction.product == old else reaction.product
    )


def without_species(reactions: Sequence[Reaction], species: str) -> Iterator[Reaction]:
    """Each AND loses that reactant. A reaction goes if it produces the species, or has no reactant left."""
    for reaction in reactions:
        if reaction.product == species:
            continue
        if any(species in each and not is_literal(each) for each in reaction.reactants):
            raise InputError(
                f"{species} stands within brackets in reaction {reaction.id}, '{reaction.rule[:80]}'. "
                "Change that rule first."
            )
        kept = tuple(each for each in reaction.reactants if species not in each)
        if kept or reaction.is_input:
            yield replace(reaction, reactants=kept)


def with_owners(condition: Condition, owners: dict[str, str | None]) -> Condition:
    """The condition with other names for some species or reactions. What is assigned to None is dropped."""
    assignments = []
    for name, value in condition:
        kind, owner = split_name(name) or ("", "")
        if owner not in owners:
            assignments.append((name, value))
        elif owners[owner] is not None:
            assignments.append((f"{kind}({owners[owner]})", value))
    return Condition(tuple(assignments))
