"""The logic network: species, the reactions between them, and their parameters by name."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from netuq.errors import InputError, listed, located, require_choice, unknown
from netuq.model.base import Model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.logic.editing import (
    FixedInteraction,
    interactions_with,
    median_kinetics,
    renamed,
    unused_id,
    with_fixed,
    with_owners,
    without_species,
)
from netuq.model.logic.expression import is_literal, signed_species
from netuq.model.logic.gates import Gate, find_gate, inner_ands, switched
from netuq.model.logic.parts import CANDIDATE_EDGES, LEVEL_OF, Reaction, Species
from netuq.model.logic.rules import RuleParser
from netuq.model.logic.starts import RandomStart, starts_with
from netuq.model.parameters import (
    DRUG_KINDS,
    LOGIC_RANGES,
    REACTION_KINDS,
    SPECIES_KINDS,
    Kind,
    Parameter,
    Range,
    kind_of,
    owner_of,
    split_name,
)
from netuq.model.signals import Signal

if TYPE_CHECKING:
    import networkx as nx

DIALECTS = ("netflux", "mean-normalised")
_KINDS = {kind.lower(): kind for kind in LOGIC_RANGES}
_Part = TypeVar("_Part", Species, Reaction)
_FAMILY = re.compile(r"\s*(\w+)\s*(?:\[(.*)\]\s*)?")


@dataclass(frozen=True, repr=False)
class LogicNetwork(Model):
    """Logic-based Hill ODEs (Kraeutler, Soltis and Saucerman 2010).

    A species' reactions combine by OR, and a reaction's reactants by AND.
    """

    kind: ClassVar[str] = "logic"

    species: tuple[Species, ...]
    reactions: tuple[Reaction, ...]
    name: str = "network"
    dialect: str = "netflux"
    # Paragraphs for the notes of its SBML, such as how it was fitted.
    notes: tuple[str, ...] = field(default=(), compare=False)
    # The SBML-qual document that it was read from, whose layout and references are kept on saving.
    qual_text: str = field(default="", compare=False)
    # The initial states and perturbations that its file names.
    named_conditions: tuple[tuple[str, Condition], ...] = field(default=(), compare=False)
    # What some of those perturbations do besides, which no parameter can express.
    fixed_interactions: tuple[FixedInteraction, ...] = field(default=(), compare=False)
    # Where its file starts a species at random. `y0` holds the likeliest state, and `fates` draws from these.
    random_starts: tuple[RandomStart, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "species", tuple(self.species))
        object.__setattr__(self, "reactions", tuple(self.reactions))
        require_choice("dialect", self.dialect, DIALECTS)
        if not self.species:
            raise InputError("A network needs at least one species.")
        counts = Counter(self.species_ids)
        if repeated := [id_ for id_, count in counts.items() if count > 1]:
            raise InputError(f"Each species needs its own ID, but these repeat: {listed(repeated)}.")
        for reaction in self.reactions:
            for token in (*reaction.left_side, reaction.product):
                if isinstance(token, str) and token not in counts:
                    raise unknown(f"species in reaction {reaction.id}:", token, counts)
            if self.dialect != "netflux" and not all(map(is_literal, reaction.reactants)):
                raise InputError(
                    f"Reaction {reaction.id} nests its logic, which the {self.dialect} dialect cannot do."
                )

    @classmethod
    def from_rules(cls, rules: Iterable[str], *, name: str = "network", dialect: str = "netflux") -> Self:
        """A network from rules such as `=> A` and `A & !B => C`, with IDs r1, r2, ... and default values."""
        parser, reactions = RuleParser(), []
        for number, rule in enumerate(
            rules.strip().splitlines() if isinstance(rules, str) else rules, start=1
        ):
            with located(f"Rule {number}"):
                reactions.append(Reaction(f"r{number}", *parser.rule(rule)))
        tokens = (token for reaction in reactions for token in (*reaction.left_side, reaction.product))
        species = tuple(Species(token) for token in dict.fromkeys(tokens) if isinstance(token, str))
        return cls(species, tuple(reactions), name, dialect)

    def __repr__(self) -> str:
        return f"<LogicNetwork {self.name}: {len(self.species)} species, {len(self.reactions)} reactions>"

    def __hash__(self) -> int:
        return hash((self.species_ids, len(self.reactions)))

    @cached_property
    def species_ids(self) -> tuple[str, ...]:
        return tuple(species.id for species in self.species)

    @property
    def species_names(self) -> tuple[str, ...]:
        return tuple(species.name for species in self.species)

    @property
    def conditions(self) -> dict[str, Condition]:
        """The conditions that its file names. Such a name can stand in place of its assignments."""
        return dict(self.named_conditions)

    def spelled_out(self, condition: ConditionLike) -> Condition:
        for each in self._fixed_by(condition):
            raise InputError(
                f"'{each.mutant}' changes the rules, which a condition cannot do. Make that mutant first, "
                f"with set('{each.mutant}') or --set."
            )
        return self._assignments(condition)

    def _fixed_by(self, condition: ConditionLike) -> list[FixedInteraction]:
        parts = self._parts(condition) if self.fixed_interactions and isinstance(condition, str) else ()
        return [each for each in self.fixed_interactions if each.mutant in parts]

    def _parts(self, text: str) -> list[str]:
        return [text] if text in self.conditions else [part.strip() for part in text.split(";")]

    def _assignments(self, condition: ConditionLike) -> Condition:
        if not (self.named_conditions and isinstance(condition, str)):
            return Condition.of(condition)
        named, spelled = self.conditions, Condition()
        for part in self._parts(condition):
            if part and part not in named and "=" not in part:
                raise unknown("condition", part, named)
            spelled += named[part] if part in named else Condition.of(part)
        return spelled

    @cached_property
    def producers(self) -> dict[str, tuple[int, ...]]:
        """For each species, the positions of the reactions that produce it."""
        positions: dict[str, list[int]] = {id_: [] for id_ in self.species_ids}
        for position, reaction in enumerate(self.reactions):
            positions[reaction.product].append(position)
        return {id_: tuple(found) for id_, found in positions.items()}

    @cached_property
    def regulated_species(self) -> frozenset[str]:
        """The products of the reactions that are no inputs."""
        return frozenset(reaction.product for reaction in self.reactions if not reaction.is_input)

    @cached_property
    def candidate_edges(self) -> dict[str, Species]:
        """The species that stand for a training's candidate edges, by ID."""
        return {species.id: species for species in self.species if species.module == CANDIDATE_EDGES}

    @cached_property
    def candidate_targets(self) -> frozenset[str]:
        """The species into which those edges lead."""
        edges = self.candidate_edges.keys()
        reactions = self.reactions if edges else ()
        return frozenset(each.product for each in reactions if not edges.isdisjoint(each.left_side))

    @cached_property
    def size(self) -> int:
        """How many species and operators the rules hold in all."""
        return sum(len(reactant) for reaction in self.reactions for reactant in reaction.reactants)

    @cached_property
    def free_taus(self) -> dict[str, float]:
        """The time constant of each species that is not clamped."""
        return {species.id: species.tau for species in self.species if species.clamp is None}

    @cached_property
    def gates(self) -> dict[str, Gate]:
        """The AND and OR gates, by species. The parameter `switch(X)=1` turns one into the other kind."""
        found = (find_gate(id_, positions, self.reactions) for id_, positions in self.producers.items())
        return {gate.species: gate for gate in found if gate is not None}

    @cached_property
    def all_gates(self) -> dict[str, Gate]:
        """`gates`, and each AND that stands beside other reactions, under a name such as `Akt:r12`."""
        inner = (inner_ands(gate, self.reactions, self._reaction_labels) for gate in self.gates.values())
        return self.gates | {gate.name: gate for gates in inner for gate in gates}

    @cached_property
    def genes(self) -> dict[str, tuple[str, ...]]:
        """Each multi-valued gene, with the species that stand for its levels, the lowest first."""
        found: dict[str, list[str]] = {}
        for species in self.species:
            if gene := dict(species.notes).get(LEVEL_OF):
                found.setdefault(gene, []).append(species.id)
        for ids in found.values():
            # A workbook may have been sorted. Levels that were given other IDs stay in their order.
            if all(id_.rpartition("_")[2].isdecimal() for id_ in ids):
                ids.sort(key=lambda id_: float(id_.rpartition("_")[2]))
        return {gene: tuple(ids) for gene, ids in found.items()}

    def species_index(self, name: str) -> int:
        if levels := self.levels_of(name):
            raise InputError(f"{name} has several levels. Here, name the species of one: {listed(levels)}.")
        return super().species_index(name)

    def levels_of(self, name: str) -> tuple[str, ...]:
        text = str(name).strip()
        if text in self._species_positions:
            return ()
        named = [
            ids for ids in self.genes.values() if self.species[self.species_index(ids[0])].name == f"{text}_1"
        ]
        return self.genes.get(text, named[0] if len(named) == 1 else ())

    def levels_beside(self, species: str) -> tuple[str, ...]:
        """All the levels of the gene of which this species is one, or else the species alone."""
        gene = dict(self.species[self.species_index(species)].notes).get(LEVEL_OF)
        return self.genes[gene] if gene else (species,)

    def readout(self, name: str) -> str:
        """The ID of a species, or of a multi-valued gene, whose level is the sum of its species."""
        levels = self.levels_of(name)
        if not levels:
            return super().readout(name)
        return dict(self.species[self.species_index(levels[0])].notes)[LEVEL_OF]

    def resolve(self, condition: ConditionLike) -> Condition:
        return super().resolve(self._by_level(condition))

    def set(self, values: ConditionLike) -> Self:
        changed = super().set(self._by_level(self._assignments(values)))
        if fixed := self._fixed_by(values):
            return replace(changed, reactions=tuple(with_fixed(changed.reactions, fixed)))
        return changed

    def _by_level(self, condition: ConditionLike) -> Condition:
        """The condition with each assignment to a multi-valued gene made to the species of its levels."""
        assignments: list[tuple[str, float | Signal]] = []
        for name, value in self.spelled_out(condition):
            kind, owner = split_name(name) or ("", "")
            levels = self.levels_of(owner)
            if not levels or isinstance(value, Signal):
                assignments.append((name, value))
            elif _kind(kind) in (Kind.CLAMP, Kind.Y0, Kind.W):
                Range(0, len(levels)).require(name, value)
                assignments += [
                    (f"{kind}({id_})", min(max(value - at, 0.0), 1.0)) for at, id_ in enumerate(levels)
                ]
            else:
                assignments += [(f"{kind}({id_})", value) for id_ in levels]
        return Condition(tuple(assignments))

    def gate(self, switch: Parameter) -> Gate:
        """The gate of a switch."""
        return self.all_gates[owner_of(switch.name)]

    def species_of(self, parameter: Parameter) -> str:
        """The species in whose equation a parameter stands."""
        if parameter.kind in REACTION_KINDS:
            return self.reactions[parameter.index].product
        if parameter.kind == Kind.SWITCH:
            return self.gate(parameter).species
        return self.species_ids[parameter.index]

    def drugged_or_switched(self, names: Iterable[str]) -> frozenset[str]:
        """The species that have a drug, and those on which a drug or a switch among these parameters acts."""
        acting = (self.parameter(name) for name in names if kind_of(name) in (Kind.SWITCH, *DRUG_KINDS))
        drugged = (species.id for species in self.species if species.drugs)
        return frozenset(drugged).union(map(self.species_of, acting))

    def inner_switch_index(self, reaction: int) -> int:
        """The `Parameter.index` of the switch of an inner AND. Those of the species' own gates come first."""
        return len(self.species) + reaction

    def graph(self) -> nx.DiGraph:
        """The signed graph. An edge has `sign` 1, -1, or 0 where it acts both ways, and its `reactions`."""
        import networkx as nx

        graph = nx.DiGraph(name=self.name)
        graph.add_nodes_from(
            (species.id, {"name": species.name, "module": species.module}) for species in self.species
        )
        signs: dict[tuple[str, str], int] = {}
        positions: dict[tuple[str, str], dict[int, None]] = {}
        for position, reaction in enumerate(self.reactions):
            for source, sign in signed_species(reaction.left_side):
                edge = source, reaction.product
                signs[edge] = sign if signs.get(edge, sign) == sign else 0
                positions.setdefault(edge, {})[position] = None
        for edge, sign in signs.items():
            graph.add_edge(*edge, sign=sign, reactions=tuple(positions[edge]))
        return graph

    def with_dialect(self, dialect: str) -> Self:
        """The same network under the `netflux` or the `mean-normalised` equations."""
        return replace(self, dialect=dialect)

    def switch(self, *gates: str) -> Self:
        """A copy in which these AND gates are OR gates, and these OR gates are AND gates."""
        return self.set({Kind.SWITCH.of(gate): 1 for gate in gates})

    def add_reaction(self, rule: str, *, id: str | None = None, **fields: Any) -> Self:
        """A copy with a further, last reaction, as in `add_reaction("A & !B => C", w=0.5)`.

        The `fields` are those of a `Reaction`: `w`, `n`, `EC50`, `module` and `notes`. Without them,
        `n` and `EC50` are the network's medians.
        """
        if id in self._reaction_positions:
            raise InputError(f"There is a reaction {id} already. Give another ID, or use change_reaction.")
        id = id or unused_id({*self._reaction_positions, *self.species_ids}, len(self.reactions) + 1)
        n, ec50 = median_kinetics(self.reactions)
        reaction = _changed(Reaction(id, *self._parser.rule(rule), n=n, EC50=ec50), fields)
        return replace(self, reactions=(*self.reactions, reaction))

    def change_reaction(self, reaction: str | int, *, rule: str | None = None, **fields: Any) -> Self:
        """A copy in which a reaction, named by its ID, number or rule, has another rule or other fields."""
        reactions, at = list(self.reactions), self.reaction_index(reaction)
        if rule is not None:
            reactants, product = self._parser.rule(rule)
            reactions[at] = replace(reactions[at], reactants=reactants, product=product)
        reactions[at] = _changed(reactions[at], fields)
        return replace(self, reactions=tuple(reactions))

    def remove_reaction(self, reaction: str | int) -> Self:
        """A copy without a reaction. The later ones move up, so `w(12)` may then mean another reaction."""
        at = self.reaction_index(reaction)
        return replace(self, reactions=self.reactions[:at] + self.reactions[at + 1 :])

    def add_species(self, id: str, **fields: Any) -> Self:
        """A copy with a further, last species. The `fields` are those of a `Species`, such as `tau`."""
        return replace(self, species=(*self.species, _changed(Species(_species_id(id)), fields)))

    def change_species(self, species: str, **fields: Any) -> Self:
        """A copy in which a species has other fields. A new `id` also goes into every rule."""
        parts, at = list(self.species), self.species_index(species)
        parts[at] = _changed(parts[at], fields)
        old, new = self.species_ids[at], _species_id(parts[at].id)
        return replace(
            self,
            species=tuple(parts),
            reactions=tuple(renamed(reaction, old, new) for reaction in self.reactions),
            named_conditions=self._named_conditions_with({old: new}),
            fixed_interactions=interactions_with(self.fixed_interactions, old, new),
            random_starts=starts_with(self.random_starts, {old: None if "y0" in fields else new}),
        )

    def remove_species(self, species: str) -> Self:
        """A copy without a species, and without the reactions that produce it or that read nothing else."""
        at = self.species_index(species)
        return replace(
            self,
            species=self.species[:at] + self.species[at + 1 :],
            reactions=tuple(without_species(self.reactions, self.species_ids[at])),
            named_conditions=self._named_conditions_with({self.species_ids[at]: None}),
            fixed_interactions=interactions_with(self.fixed_interactions, self.species_ids[at], None),
            random_starts=starts_with(self.random_starts, {self.species_ids[at]: None}),
        )

    def reaction_index(self, reaction: str | int) -> int:
        """The position, from 0, of the reaction with this ID, this number counted from 1, or this rule."""
        text = str(reaction).strip()
        if text in self._reaction_positions or ">" not in text:
            return self._reaction_index(text)
        reactants, product = self._parser.rule(text)
        found = [at for at in self.producers[product] if {*self.reactions[at].reactants} == {*reactants}]
        if not found:
            raise unknown("rule", text, [self.reactions[at].rule for at in self.producers[product]])
        if len(found) > 1:
            numbers = listed(at + 1 for at in found)
            raise InputError(f"Several reactions have the rule '{text}'. Use the number of one: {numbers}.")
        return found[0]

    @cached_property
    def _parser(self) -> RuleParser:
        return RuleParser(self.species_ids)

    def _named_conditions_with(self, owners: dict[str, str | None]) -> tuple[tuple[str, Condition], ...]:
        return tuple((name, with_owners(condition, owners)) for name, condition in self.named_conditions)

    def parameter(self, name: str) -> Parameter:
        parts = split_name(name)
        if parts is None:
            raise InputError(
                f"'{name}' is not a parameter of a logic network. Write one of w(r5), n(r5), EC50(r5), "
                "ymax(Akt), tau(Akt), y0(Akt), clamp(Akt) or switch(Akt), with your own reaction or species."
            )
        kind, owner = _kind(parts[0]), parts[1]
        if kind in REACTION_KINDS:
            return self.parameter_at(kind, self._reaction_index(owner))
        if kind == Kind.SWITCH and ":" in owner and owner not in self._species_positions:
            return self._inner_switch(owner)
        index = self._owning_species(owner)
        if kind == Kind.SWITCH and self.species_ids[index] not in self.gates:
            raise unknown("gate", owner, self.gates)
        return self.parameter_at(kind, index)

    def parameter_at(self, kind: str, index: int) -> Parameter:
        """The parameter of that kind of the reaction or species at a position, counted from 0."""
        part: Species | Reaction
        if kind in REACTION_KINDS:
            part, label = self.reactions[index], self._reaction_labels[index]
            module = part.module or self.species[self.species_index(part.product)].module
        else:
            part = self.species[index]
            label, module = part.id, part.module
        return Parameter(
            f"{kind}({label})", kind, index, self.value_at(kind, index), LOGIC_RANGES[kind], module
        )

    def value_at(self, kind: str, index: int) -> float:
        """The value of that parameter. A gate is unswitched, and the clamp of a free species is NaN."""
        parts = self.reactions if kind in REACTION_KINDS else self.species
        value = 0.0 if kind == Kind.SWITCH else getattr(parts[index], kind)
        return math.nan if value is None else float(value)

    def select(self, selector: str) -> tuple[Parameter, ...]:
        family = _FAMILY.fullmatch(selector)
        if family is None or family[1].lower() not in _KINDS:
            return (self.parameter(selector),)
        kind = _kind(family[1])
        if kind in REACTION_KINDS:
            indices = [at for at, reaction in enumerate(self.reactions) if not reaction.is_input]
        elif kind == Kind.SWITCH:
            indices = [self.species_index(id_) for id_ in self.gates]
        else:
            require_choice("family", kind, (*REACTION_KINDS, *SPECIES_KINDS))
            indices = list(range(len(self.species)))
        members = [self.parameter_at(kind, index) for index in indices]
        if family[2] is not None:
            module = family[2].strip()
            require_choice("module", module, [member.module for member in members if member.module])
            members = [member for member in members if member.module == module]
        if not members:
            raise InputError(f"The network has no parameter in the family {selector}.")
        return tuple(members)

    def signal_target(self, name: str) -> Parameter:
        """A signal named by a species drives its input reaction's weight, or else clamps the species."""
        if split_name(name) is None or name in self.species_ids:
            index = self.species_index(name)
            inputs = self._inputs_of(self.species_ids[index])
            return self.parameter(Kind.W.of(name)) if inputs else self.parameter_at(Kind.CLAMP, index)
        parameter = self.parameter(name)
        if parameter.kind in (Kind.Y0, Kind.SWITCH):
            raise InputError(f"{name} cannot change with time. Give it a number.")
        return parameter

    def _with_values(self, values: dict[str, float]) -> Self:
        parts: dict[bool, list[Any]] = {True: list(self.reactions), False: list(self.species)}
        gates = []
        for name, value in values.items():
            parameter = self.parameter(name)
            if parameter.kind != Kind.SWITCH:
                owners = parts[parameter.kind in REACTION_KINDS]
                owners[parameter.index] = replace(owners[parameter.index], **{parameter.kind: value})
            elif value:
                gates.append(self.gate(parameter))
        # Values go in first, so that a merged reaction takes the mean of the new ones.
        reactions, starts = switched(parts[True], gates), self.random_starts_besides(values)
        return replace(self, species=tuple(parts[False]), reactions=reactions, random_starts=starts)

    def random_starts_besides(self, parameters: Iterable[str]) -> tuple[RandomStart, ...]:
        """The `random_starts` of the species whose start these parameters leave open."""
        if not self.random_starts:
            return ()
        decided = (
            self.species_of(each)
            for each in map(self.parameter, parameters)
            if each.kind in (Kind.Y0, Kind.CLAMP)
            or (each.kind == Kind.W and self.reactions[each.index].is_input)
        )
        return starts_with(self.random_starts, dict.fromkeys(decided))

    @cached_property
    def _reaction_positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, reaction in enumerate(self.reactions):
            positions.setdefault(reaction.id, []).append(position)
        return positions

    @cached_property
    def _reaction_labels(self) -> list[str]:
        """Each reaction's ID, or its position where the ID would not lead back to it."""
        return [
            reaction.id
            if reaction.id and not reaction.id.isdecimal() and len(self._reaction_positions[reaction.id]) == 1
            else str(position + 1)
            for position, reaction in enumerate(self.reactions)
        ]

    def _inner_switch(self, name: str) -> Parameter:
        require_choice("gate", name, list(self.all_gates))
        (position,) = self.all_gates[name].regulated
        index, module = self.inner_switch_index(position), self.parameter_at(Kind.W, position).module
        return Parameter(Kind.SWITCH.of(name), Kind.SWITCH, index, 0.0, LOGIC_RANGES[Kind.SWITCH], module)

    def _inputs_of(self, species: str) -> list[int]:
        return [at for at in self.producers[species] if self.reactions[at].is_input]

    def _owning_species(self, owner: str) -> int:
        """A number counts the species, as in MATLAB's `ymax(12)`, unless some are called by numbers."""
        if owner.isdecimal() and not any(map(str.isdecimal, self._species_positions)):
            return _position("species", owner, len(self.species))
        return self.species_index(owner)

    def _reaction_index(self, owner: str) -> int:
        if owner.isdecimal():
            return _position("reaction", owner, len(self.reactions))
        positions = self._reaction_positions.get(owner)
        if positions is None and owner in self._species_positions:
            species = self.species_ids[self.species_index(owner)]
            positions = self._inputs_of(species)
            if not positions:
                others = listed(self._reaction_labels[at] for at in self.producers[species]) or "none"
                raise InputError(f"{owner} has no input reaction. Name one of its reactions: {others}.")
        if positions is None:
            inputs = [reaction.product for reaction in self.reactions if reaction.is_input]
            raise unknown("reaction or input species", owner, [*inputs, *self._reaction_positions])
        if len(positions) > 1:
            choices = listed(f"{at + 1} ({self.reactions[at].rule[:60]})" for at in positions)
            raise InputError(f"'{owner}' names several reactions. Use the position of one: {choices}.")
        return positions[0]


def _changed(part: _Part, fields: dict[str, Any]) -> _Part:
    known = [name for name in vars(part) if name not in ("reactants", "product")]
    for name, value in fields.items():
        require_choice(f"field of a {type(part).__name__.lower()}", name, known)
        if name in LOGIC_RANGES and not isinstance(value, Real) and (name, value) != (Kind.CLAMP, None):
            raise InputError(f"{name} must be a number, not {value!r}.")
    return replace(part, **fields)


def _species_id(id_: str) -> str:
    if not isinstance(id_, str) or not id_ or id_ != id_.strip():
        raise InputError(f"The ID of a species is a text with no space at either end, not {id_!r}.")
    return id_


def _position(what: str, number: str, count: int) -> int:
    if len(number) > 18 or not 1 <= int(number) <= count:
        raise InputError(f"There is no {what} {number}: they count from 1 to {count}.")
    return int(number) - 1


def _kind(text: str) -> str:
    if text.lower() not in _KINDS:
        raise unknown("kind of parameter", text, LOGIC_RANGES)
    return _KINDS[text.lower()]
