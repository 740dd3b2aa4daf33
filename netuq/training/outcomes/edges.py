"""Candidate edges in training. Each has a species of its own, whose clamp of 0 or 1 leaves it out or in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from netuq.errors import InputError
from netuq.model.base import Model
from netuq.model.logic.editing import unused_id
from netuq.model.logic.expression import NOT, Expression, combined, signed_species
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import CANDIDATE_EDGES, Reaction, Species
from netuq.model.logic.revisions import MARK, Revision, usual_kinetics
from netuq.model.parameters import Kind
from netuq.sampling.distributions import Distribution
from netuq.training.problem.problem import Problem


def require_edges_fit(model: Model) -> LogicNetwork:
    """The model, if it can take candidate edges."""
    if not isinstance(model, LogicNetwork):
        raise InputError(f"{model.name} is a kinetic model. Only a logic network takes candidate edges.")
    if model.dialect != "netflux":
        raise InputError(f"Edges cannot be trained in the {model.dialect} dialect. Rank them with `revise`.")
    if indicators(model):
        raise InputError(
            f"{model.name} holds candidate edges already. Start from the posterior's best_model()."
        )
    return model


def with_edges(problem: Problem, revisions: Sequence[Revision]) -> Problem:
    """The problem with these additions to train too. The `prior` of each is its prior odds.

    The gates of their targets are no longer trained, because a switch would rewire the candidates as well.
    """
    network = require_edges_fit(problem.model)
    targets = {revision.target for revision in revisions}
    priors = {
        each.name: each.prior
        for each in problem.stated
        if not (each.switch and network.species_of(network.parameter(each.name)) in targets)
    }
    model, clamps = with_indicators(network, revisions)
    for name, revision in zip(clamps, revisions, strict=True):
        priors[name] = Distribution("bernoulli", revision.prior / (1 + revision.prior))
    return problem.replace(model=model, priors=priors)


def with_indicators(network: LogicNetwork, revisions: Sequence[Revision]) -> tuple[LogicNetwork, list[str]]:
    """The network with these additions left out, and the clamp that puts each in."""
    species, reactions, (n, ec50) = list(network.species), list(network.reactions), usual_kinetics(network)
    for number, revision in enumerate(revisions, start=1):
        taken = {part.id for part in species} | {reaction.id for reaction in reactions}
        name = f"edge_{number}"
        while name in taken:
            name += "_"
        species.append(Species(name, revision.label(network), CANDIDATE_EDGES, clamp=0.0))
        if (at := revision.reaction) is None:
            id_, reactants = unused_id(taken, len(reactions) + 1), (revision.literal, (name,))
            reactions.append(Reaction(id_, reactants, revision.target, revision.weight, n, ec50))
        else:
            if_present = combined("or", [(name, NOT), revision.literal])
            reactions[at] = replace(reactions[at], reactants=(*reactions[at].reactants, if_present))
    clamps = [Kind.CLAMP.of(each.id) for each in species[len(network.species) :]]
    return replace(network, species=tuple(species), reactions=tuple(reactions)), clamps


def _with_trained_edges(model: Model, trained: Model) -> Model:
    """The model with the candidate edges of a posterior's, so that the draws of that posterior fit it."""
    if not indicators(trained) or indicators(model):
        return model
    assert isinstance(trained, LogicNetwork)
    rules = [reaction.rule for reaction in settled(trained).reactions]
    if not (isinstance(model, LogicNetwork) and [reaction.rule for reaction in model.reactions] == rules):
        raise InputError("The posterior holds candidate edges. Give the network that it was trained from.")
    old = (
        replace(own, reactants=its.reactants)
        for own, its in zip(model.reactions, trained.reactions, strict=False)
    )
    species = (*model.species, *indicators(trained).values())
    return replace(model, species=species, reactions=(*old, *trained.reactions[len(rules) :]))


def fit_to_posterior(arguments: dict[str, Any]) -> None:
    """Give the model among the arguments of an analysis any candidate edges of the posterior in `vary`."""
    for key in arguments.keys() & {"model", "network"}:
        arguments[key] = _with_trained_edges(arguments[key], arguments["vary"].problem.model)


def indicators(model: Model) -> dict[str, Species]:
    """The species that stand for candidate edges, by ID. The name of each describes its edge."""
    return model.candidate_edges if isinstance(model, LogicNetwork) else {}


def edge_of(network: LogicNetwork, indicator: str) -> tuple[str, str, int]:
    """The source, the target and the sign of a candidate."""
    reaction = next(each for each in network.reactions if indicator in each.left_side)
    term = next(reactant for reactant in reaction.reactants if indicator in reactant)
    ((source, sign),) = signed_species(reaction.reactants[0] if term == (indicator,) else _literal(term))
    return source, reaction.product, sign


def settled(network: LogicNetwork) -> LogicNetwork:
    """The network without its indicators, and with those candidates that are in, marked as revisions."""
    present = {name: bool(species.clamp) for name, species in indicators(network).items()}
    reactions = []
    for reaction in network.reactions:
        own = tuple(term for term in reaction.reactants if term[0] not in present)
        optional = [term for term in reaction.reactants if term[0] in present]
        chosen = [term for term in optional if present[str(term[0])]]
        if optional and len(optional[0]) == 1:
            reactions += [replace(reaction, reactants=own, notes=((MARK, "added"),))] if chosen else []
        elif chosen:
            notes = ((MARK, f"changed from {replace(reaction, reactants=own).rule}"), *reaction.notes)
            reactions.append(replace(reaction, reactants=(*own, *map(_literal, chosen)), notes=notes))
        else:
            reactions.append(replace(reaction, reactants=own))
    species = tuple(each for each in network.species if each.id not in present)
    return replace(network, species=species, reactions=tuple(reactions))


def _literal(if_present: Expression) -> Expression:
    """What stands between `NOT indicator` and the closing OR."""
    return if_present[2:-1]
