"""Lays a network out as Netflux's two tables, which hold only flat rules and no clamp."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from netuq.errors import InputError, listed, located
from netuq.formats.netflux.reader import REACTION_VALUES, SPECIES_VALUES, Values
from netuq.formats.tables.cells import cell_text
from netuq.formats.tables.note_columns import with_notes
from netuq.model.logic.expression import flat_terms, is_literal
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction, Species
from netuq.model.logic.rules import RuleParser

Grid = list[list[object]]

# How Netflux's users hold a species still.
_FROZEN_TAU = 1e9


def netflux_tables(network: LogicNetwork) -> tuple[Grid, Grid, list[str]]:
    """The species and the reactions, each with its header first, and a sentence for each thing lost."""
    species = [
        part if part.clamp is None else replace(part, y0=part.clamp, tau=_FROZEN_TAU)
        for part in network.species
    ]
    reactions = flat_reactions(network)
    _require_readable(network.species_ids, reactions)
    if network.dialect != "netflux":
        reactions = [replace(part, notes=(("dialect", network.dialect), *part.notes)) for part in reactions]
    return (
        _grid(species, "name", [part.name for part in species], SPECIES_VALUES),
        _grid(reactions, "Rule", [part.rule for part in reactions], REACTION_VALUES),
        list(_losses(network)),
    )


def flat_reactions(network: LogicNetwork) -> list[Reaction]:
    """The reactions, with each that nests expanded into several."""
    return [flat for reaction in network.reactions for flat in _flattened(reaction)]


def _grid(parts: Sequence[Species | Reaction], header: str, texts: list[str], values: Values) -> Grid:
    return with_notes(
        ["module", "ID", header, *(names[0] for names in values.values())],
        [
            ([part.module, part.id, text, *(float(getattr(part, kind)) for kind in values)], part.notes)
            for part, text in zip(parts, texts, strict=True)
        ],
    )


def _nests(reaction: Reaction) -> bool:
    return not all(map(is_literal, reaction.reactants))


def _flattened(reaction: Reaction) -> list[Reaction]:
    if not _nests(reaction):
        return [reaction]
    with located(f"Reaction {reaction.id}, which produces {reaction.product}"):
        terms = flat_terms(reaction.left_side)
    return [
        replace(reaction, id=f"{reaction.id}_{number}" if number > 1 else reaction.id, reactants=term)
        for number, term in enumerate(terms, start=1)
    ]


def _require_readable(ids: tuple[str, ...], reactions: list[Reaction]) -> None:
    """Refuse IDs that would come back as something else."""
    if awkward := [repr(id_) for id_ in ids if not id_ or cell_text(id_) != id_]:
        raise InputError(f"A table cannot hold these IDs, so rename them: {listed(awkward)}.")
    parser = RuleParser(ids)
    for reaction in reactions:
        with located(f"The rule '{reaction.rule[:100]}' would not read back"):
            if parser.rule(reaction.rule) != (reaction.reactants, reaction.product):
                raise InputError("An ID holds an operator. Rename that species.")


def _losses(network: LogicNetwork) -> Iterator[str]:
    if nested := [reaction.id for reaction in network.reactions if _nests(reaction)]:
        yield (
            f"Netflux's rules cannot nest, so these were expanded into flat ones: {listed(nested)}. "
            "The Boolean logic is the same, but the ODE changes."
        )
    if clamped := [part.id for part in network.species if part.clamp is not None]:
        yield f"Netflux has no clamp, so these got that level as Yinit, and tau 1e9: {listed(clamped)}."
    if dosed := [part.id for part in network.species if part.drugs]:
        yield f"Netflux has no drugs, so those on these species are lost: {listed(dosed)}."
    if network.dialect != "netflux":
        yield f"Only netuq reads the column dialect. Netflux would not use the {network.dialect} equations."
