"""A logic network's equations as SBML core: a rate rule for each species, and a parameter for each number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import libsbml

from netuq.formats.sbml.document import Identifiers, parse_maths, xml_text
from netuq.model.logic.expression import NOT, Connective, fold, signed_species
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction
from netuq.model.parameters import DRUG_KINDS, EQUATION_KINDS, REACTION_KINDS, Kind, kind_of

# libRoadRunner's memory grows quadratically with the width of a product, and parsers recurse over its depth.
_WIDEST = 16
_DEEPEST = 12
_HILL = {
    "saturation": "lambda(p, e, (1 - e) * p / (e + (1 - 2 * e) * p))",
    # `max` and `min`, because `piecewise` makes a solver search for each crossing.
    "hill": "lambda(x, n, EC50, saturation(min(max(x, 0), 1)^n, EC50^n))",
}


class Symbols:
    """The SBML ID of each part of a network. Species keep their own wherever SBML allows it.

    A drug has a parameter only where the network has a dose of it, or where it is among the `settable` names.
    """

    def __init__(self, network: LogicNetwork, settable: Iterable[str] = ()) -> None:
        widths = {len(reaction.reactants) for reaction in network.reactions}
        self.identifiers = Identifiers([*_HILL, *(name for k in widths for name in _mean_functions(k))])
        self.species = self.identifiers.assign(network.species_ids)
        self.compartment = self.identifiers.fresh("cell")
        self.reactions = [reaction.id or str(at + 1) for at, reaction in enumerate(network.reactions)]
        owners = dict.fromkeys(REACTION_KINDS, self.reactions) | dict.fromkeys(EQUATION_KINDS, self.species)
        self.parameters: dict[str, list[str]] = {
            kind: [self.identifiers.fresh(f"{kind}_{owner}") for owner in names]
            for kind, names in owners.items()
        }
        dosed = {(kind, at) for at, species in enumerate(network.species) for kind in species.drugs}
        dosed |= {(kind_of(name), network.parameter(name).index) for name in drug_names(settable)}
        self.drugs = {
            (kind, at): self.identifiers.fresh(f"{kind}_{self.species[at]}") for kind, at in sorted(dosed)
        }

    def of(self, kind: str, index: int) -> str:
        """The ID that holds a parameter. That of an initial value or a clamp is the species' own."""
        if kind in DRUG_KINDS:
            return self.drugs[kind, index]
        return self.parameters.get(kind, self.species)[index]


def drug_names(names: Iterable[str]) -> tuple[str, ...]:
    """Those of some parameters' names that are doses of drugs, once each and in order."""
    return tuple(sorted(name for name in set(names) if kind_of(name) in DRUG_KINDS))


@dataclass
class Mathematics:
    """Function definitions, assignment rules and rate rules, as formulas by ID."""

    functions: dict[str, str] = field(default_factory=lambda: dict(_HILL))
    assignments: dict[str, str] = field(default_factory=dict)
    rates: dict[str, str] = field(default_factory=dict)


def build(network: LogicNetwork, symbols: Symbols) -> Any:
    """The network as a libSBML document, without the annotation."""
    document = libsbml.SBMLDocument(3, 2)
    model = document.createModel(Identifiers(symbols.identifiers.taken).fresh(network.name))
    model.setName(xml_text(network.name))
    compartment = model.createCompartment()
    compartment.initDefaults()
    compartment.setId(symbols.compartment)
    compartment.setSize(1)
    for sid, species in zip(symbols.species, network.species, strict=True):
        element = model.createSpecies()
        element.setId(sid)
        element.setName(xml_text(species.name or species.id))
        element.setCompartment(symbols.compartment)
        element.setHasOnlySubstanceUnits(False)
        element.setBoundaryCondition(False)
        element.setConstant(False)
        element.setInitialConcentration(float(species.y0 if species.clamp is None else species.clamp))
    for kind, sids in symbols.parameters.items():
        parts: Iterable[object] = network.reactions if kind in REACTION_KINDS else network.species
        for sid, part in zip(sids, parts, strict=True):
            add_parameter(model, sid).setValue(float(getattr(part, kind)))
    for key, sid in symbols.drugs.items():
        add_parameter(model, sid).setValue(network.value_at(*key))
    maths = mathematics(network, symbols)
    for sid, formula in maths.functions.items():
        function = model.createFunctionDefinition()
        function.setId(sid)
        function.setMath(parse_maths(formula))
    for sid, formula in maths.assignments.items():
        add_parameter(model, sid, constant=False)
        _fill(model.createAssignmentRule(), sid, formula)
    for sid, formula in maths.rates.items():
        _fill(model.createRateRule(), sid, formula)
    return document


def add_parameter(model: Any, sid: str, *, constant: bool = True) -> Any:
    """Add a global parameter to a libSBML model, and return it."""
    parameter = model.createParameter()
    parameter.setId(sid)
    parameter.setConstant(constant)
    return parameter


def mathematics(network: LogicNetwork, symbols: Symbols) -> Mathematics:
    """`dy/dt = (ymax * drive - y) / tau` for each species, and 0 for a clamped one."""
    writer = _Writer(network, symbols)
    for at, species in enumerate(network.species):
        sid = symbols.species[at]
        ymax, tau = (symbols.parameters[kind][at] for kind in EQUATION_KINDS)
        if species.clamp is None:
            writer.maths.rates[sid] = f"({ymax} * {writer.drive(species.id)} - {sid}) / {tau}"
        else:
            writer.maths.rates[sid] = "0"
    return writer.maths


def _fill(rule: Any, sid: str, formula: str) -> None:
    rule.setVariable(sid)
    rule.setMath(parse_maths(formula))


def _mean_functions(k: int) -> dict[str, str]:
    """The mean-normalised AND of k terms. Dividing each by the mean keeps the product from underflowing."""
    terms = [f"x{at}" for at in range(1, k + 1)]
    listing, ratios = ", ".join(terms), " * ".join(f"({term} / m)" for term in terms)
    mean = f"max(({' + '.join(terms)}) / {k}, 1e-300)"
    return {
        f"over_mean_{k}": f"lambda(m, {listing}, m * {ratios})",
        f"mean_and_{k}": f"lambda({listing}, max(over_mean_{k}({mean}, {listing}), min({listing})))",
    }


def _shifted(level: str, sign: int, doses: dict[str, str]) -> str:
    """A reactant's level under the competitive drugs. The `sign` of an inhibitor is -1."""
    for kind, way in ((Kind.COMPETITIVE_AGONIST, sign), (Kind.COMPETITIVE_ANTAGONIST, -sign)):
        if kind in doses:
            level += f" {'+' if way > 0 else '-'} {doses[kind]}"
    return level


@dataclass
class _Term:
    """The product of some factors, or one minus it. Keeping it open lets `(a & b) & c` become one product."""

    factors: list[str]
    complemented: bool = False
    depth: int = 0

    def negated(self) -> _Term:
        return _Term(self.factors, not self.complemented, self.depth)


class _Writer:
    """Turns reactions into formulas, and moves whatever is too wide or deep into assignment rules."""

    def __init__(self, network: LogicNetwork, symbols: Symbols) -> None:
        self.network, self.symbols, self.maths = network, symbols, Mathematics()
        self._sids = dict(zip(network.species_ids, symbols.species, strict=True))
        self._identifiers = Identifiers(symbols.identifiers.taken)
        self._doses: dict[str, dict[str, str]] = {}
        for (kind, at), sid in symbols.drugs.items():
            self._doses.setdefault(network.species_ids[at], {})[kind] = sid

    def drive(self, species: str) -> str:
        terms = [self._rate(at, self.network.reactions[at]) for at in self.network.producers[species]]
        return self._text(self._combine("or", terms))

    def _rate(self, position: int, reaction: Reaction) -> _Term:
        w, n, ec50 = (self.symbols.parameters[kind][position] for kind in REACTION_KINDS)

        mentions, doses = Counter(reaction.left_side), self._doses.get(reaction.product, {})
        if doses and reaction.is_input:
            return self._bound(_Term([f"min(max({_shifted(w, 1, doses)}, 0), 1)"]), doses)
        # A fold meets the species in this order.
        signs = (sign for _, sign in signed_species(reaction.left_side))

        # A large rule names each species hundreds of times, and every call is compiled on its own.
        @cache
        def hill_of(species: str, level: str) -> str:
            call = f"hill({level}, {n}, {ec50})"
            return self._named(call) if mentions[species] > 2 else call

        def hill(species: str) -> str:
            level = self._sids[species]
            return hill_of(species, _shifted(level, next(signs), doses) if doses else level)

        if self.network.dialect == "netflux" or reaction.is_input:
            logic = [
                self._bound(
                    fold(reactant, lambda species: _Term([hill(species)]), _Term.negated, self._combine),
                    doses,
                )
                for reactant in reaction.reactants
            ]
            return self._combine("and", [_Term([w]), self._combine("and", logic)])
        terms = [
            f"({'1 - ' if reactant[-1] == NOT else ''}{w} * {hill(str(reactant[0]))})"
            for reactant in reaction.reactants
        ]
        terms = [self._text(self._bound(_Term([term]), doses)) for term in terms]
        if len(terms) == 1:
            return _Term(terms)
        self.maths.functions |= _mean_functions(len(terms))
        # A weight lies in [0, 1], so its ceiling is 0 at 0 and otherwise 1.
        return _Term([f"ceil({w})", f"mean_and_{len(terms)}({', '.join(terms)})"])

    def _bound(self, term: _Term, doses: dict[str, str]) -> _Term:
        """A reactant's term under the non-competitive drugs."""
        if agonist := doses.get(Kind.NONCOMPETITIVE_AGONIST):
            term = self._combine("or", [term, _Term([agonist])])
        if antagonist := doses.get(Kind.NONCOMPETITIVE_ANTAGONIST):
            term = self._combine("and", [term, _Term([antagonist]).negated()])
        return term

    def _combine(self, kind: Connective, terms: list[_Term]) -> _Term:
        if kind == "or":
            return self._combine("and", [term.negated() for term in terms]).negated()
        if len(terms) == 1:
            return terms[0]
        closed = [self._factor(term) if term.complemented else term for term in terms]
        # Growing the first list in place keeps a chain of 10,000 brackets linear.
        factors = closed[0].factors if closed else []
        factors.extend(factor for term in closed[1:] for factor in term.factors)
        return _Term(factors, depth=max((term.depth for term in closed), default=0))

    def _factor(self, term: _Term) -> _Term:
        text = self._text(term)
        return _Term([text], depth=term.depth + 1) if term.depth < _DEEPEST else _Term([self._named(text)])

    def _text(self, term: _Term) -> str:
        factors = term.factors
        while len(factors) > _WIDEST:
            groups = (factors[at : at + _WIDEST] for at in range(0, len(factors), _WIDEST))
            factors = [self._named(" * ".join(group)) for group in groups]
        product = " * ".join(factors) or "1"
        return f"(1 - {product})" if term.complemented else product

    def _named(self, formula: str) -> str:
        sid = self._identifiers.fresh(f"term_{len(self.maths.assignments) + 1}")
        self.maths.assignments[sid] = formula
        return sid
