"""What an edit of one species does to the reactions and the conditions that name it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from statistics import median
from typing import NamedTuple

from netuq.errors import InputError
from netuq.model.conditions import Condition
from netuq.model.logic.expression import FALSE, TRUE, Expression, is_literal, operands, simplified
from netuq.model.logic.parts import Reaction
from netuq.model.parameters import split_name


class FixedInteraction(NamedTuple):
    """In a named mutant, the target takes one regulator to be on or off, as when a binding site is lost."""

    mutant: str
    regulator: str
    target: str
    on: bool


def unused_id(taken: Collection[str], first: int) -> str:
    """The first of r{first}, r{first + 1}, ... that is free."""
    return next(id_ for number in count(first) if (id_ := f"r{number}") not in taken)


def median_kinetics(reactions: Sequence[Reaction]) -> tuple[float, float]:
    """The median n and EC50 of the regulated reactions."""
    regulated = [each for each in reactions if each.reactants] or [Reaction("", (), "")]
    return median(each.n for each in regulated), median(each.EC50 for each in regulated)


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


def with_fixed(
    reactions: Sequence[Reaction], interactions: Collection[FixedInteraction]
) -> Iterator[Reaction]:
    """The reactions with a constant in place of each such regulator. One that can then never run goes."""
    for reaction in reactions:
        constants: dict[object, Expression] = {
            each.regulator: TRUE if each.on else FALSE
            for each in interactions
            if each.target == reaction.product
        }
        logic = tuple(part for token in reaction.left_side for part in constants.get(token, (token,)))
        if logic == reaction.left_side:
            yield reaction
        elif (logic := simplified(logic)) != FALSE:
            yield replace(reaction, reactants=tuple(operands(logic, "and")))


def interactions_with(
    interactions: Iterable[FixedInteraction], old: str, new: str | None
) -> tuple[FixedInteraction, ...]:
    """The interactions with another ID for a species, or without those of one that is removed."""
    ends = (
        (each, [new if end == old else end for end in (each.regulator, each.target)]) for each in interactions
    )
    return tuple(
        each._replace(regulator=regulator, target=target)
        for each, (regulator, target) in ends
        if regulator and target
    )
