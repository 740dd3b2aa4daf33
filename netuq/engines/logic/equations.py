"""A logic network's equations, written onto a tape. The SBML writer and the referee have their own."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from netuq.engines.logic.instructions import Code
from netuq.engines.logic.tape import Key, Tape
from netuq.model.logic.expression import Connective, Expression, fold, signed_species
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import DRUG_KINDS, REACTION_KINDS, Kind

# A parameter that moves is a polynomial of (CLOCK + SHIFT) * SCALE, which runs from -1 to 1 over a piece.
CLOCK, SHIFT, SCALE = ("clock", 0), ("shift", 0), ("scale", 0)


def coefficient(key: Key, power: int) -> Key:
    """The input that holds a coefficient of a parameter's polynomial. The first is the parameter's own."""
    return (f"{key[0]}^{power}", key[1]) if power else key


class _Kinetics(NamedTuple):
    """The rows of a reaction's parameters."""

    w: int
    n: int
    ec50: int


class _Drugs(NamedTuple):
    """The rows of the drugs on a species: the `shift` of its activators, and two non-competitive doses."""

    shift: int
    agonist: int
    antagonist: int


class Equations:
    """Writes species' equations on request. The `free` parameters are inputs, and all others constants.

    `levels` holds the row of each species' present value; the caller fills it in. `degrees` has the degree of
    each free parameter that moves with time.
    """

    def __init__(
        self, network: LogicNetwork, free: Collection[Key], degrees: Mapping[Key, int] | None = None
    ) -> None:
        self.network, self.free, self._degrees = network, free, degrees or {}
        self.tape = Tape()
        self.levels: dict[str, int] = {}

    def parameter(self, kind: str, index: int) -> int:
        """The row of a parameter."""
        if self._degrees.get((kind, index)):
            return self._polynomial(self._coefficients((kind, index)))
        if (kind, index) in self.free:
            return self.tape.input((kind, index))
        return self.tape.constant(self.network.value_at(kind, index))

    def target(self, index: int) -> int:
        """The value toward which a species moves: `ymax * drive`, or its clamp."""
        row = self.tape.apply(Code.MULTIPLY, self.parameter(Kind.YMAX, index), self._drive(index))
        if (Kind.CLAMP, index) in self.free:
            return self.tape.apply(Code.HOLD, self._clamped_target(index), row)
        return row if self.network.species[index].clamp is None else self.parameter(Kind.CLAMP, index)

    def _clamped_target(self, index: int) -> int:
        """A species that starts on a moving clamp stays on it if its target leads by tau times the slope."""
        tape, clamp = self.tape, self.parameter(Kind.CLAMP, index)
        if not self._degrees.get((Kind.CLAMP, index)):
            return clamp
        rows = enumerate(self._coefficients((Kind.CLAMP, index))[1:], start=1)
        slope = self._polynomial([tape.apply(Code.MULTIPLY, tape.constant(float(k)), row) for k, row in rows])
        lead = tape.combine(Code.MULTIPLY, [self.parameter(Kind.TAU, index), tape.input(SCALE), slope])
        return tape.apply(Code.ADD, clamp, lead)

    def _coefficients(self, key: Key) -> list[int]:
        return [self.tape.input(coefficient(key, power)) for power in range(self._degrees[key] + 1)]

    def _polynomial(self, coefficients: list[int]) -> int:
        tape = self.tape
        since = tape.apply(Code.ADD, tape.input(CLOCK), tape.input(SHIFT))
        position, value = tape.apply(Code.MULTIPLY, since, tape.input(SCALE)), coefficients[-1]
        for row in reversed(coefficients[:-1]):
            value = tape.apply(Code.ADD, tape.apply(Code.MULTIPLY, value, position), row)
        return value

    def _drive(self, index: int) -> int:
        tape, reactions, species = self.tape, self.network.reactions, self.network.species_ids[index]
        drugs = self._drugs(index)
        rates = {
            at: self._rate(reactions[at].reactants, self._kinetics(at), drugs)
            if reactions[at].reactants
            else self._input_rate(self.parameter(Kind.W, at), drugs)
            for at in self.network.producers[species]
        }
        for at, rate in rates.items():
            if (inner := (Kind.SWITCH, self.network.inner_switch_index(at))) in self.free:
                alone = [
                    self._rate((reactant,), self._kinetics(at), drugs) for reactant in reactions[at].reactants
                ]
                rates[at] = tape.apply(Code.PICK, self.parameter(*inner), tape.combine(Code.OR, alone), rate)
        if (Kind.SWITCH, index) not in self.free or self.network.gates[species].inert:
            return tape.combine(Code.OR, rates.values())
        # Both wirings are on the tape and each sample picks one, so a switch needs no compilation.
        gate = self.network.gates[species]
        merged = _Kinetics(
            *(tape.mean(list(rows)) for rows in zip(*map(self._kinetics, gate.regulated), strict=True))
        )
        rewired = tape.combine(
            Code.OR, [self._rate(reactants, merged, drugs) for reactants in gate.rewired(reactions)]
        )
        original = tape.combine(Code.OR, [rates.pop(at) for at in gate.regulated])
        picked = tape.apply(Code.PICK, self.parameter(Kind.SWITCH, index), rewired, original)
        return tape.combine(Code.OR, [*rates.values(), picked])

    def _kinetics(self, reaction: int) -> _Kinetics:
        return _Kinetics(*(self.parameter(kind, reaction) for kind in REACTION_KINDS))

    def _drugs(self, index: int) -> _Drugs | None:
        raising, lowering, agonist, antagonist = doses = [self.parameter(kind, index) for kind in DRUG_KINDS]
        if set(doses) == {self.tape.zero}:
            return None
        return _Drugs(self._shifted(raising, lowering, -1), agonist, antagonist)

    def _shifted(self, row: int, shift: int, sign: int) -> int:
        tape = self.tape
        if shift == tape.zero:
            return row
        return tape.apply(Code.ADD, row, tape.apply(Code.MULTIPLY, tape.constant(float(sign)), shift))

    def _bound(self, term: int, drugs: _Drugs) -> int:
        """A term under the non-competitive drugs."""
        tape = self.tape
        if drugs.antagonist == tape.zero:
            return tape.apply(Code.OR, term, drugs.agonist)
        free = tape.apply(Code.NOT, drugs.antagonist)
        return tape.apply(Code.MULTIPLY, tape.apply(Code.OR, term, drugs.agonist), free)

    def _input_rate(self, weight: int, drugs: _Drugs | None) -> int:
        tape = self.tape
        if drugs is None:
            return weight
        if drugs.shift != tape.zero:
            shifted = tape.apply(Code.MAXIMUM, self._shifted(weight, drugs.shift, 1), tape.zero)
            weight = tape.apply(Code.MINIMUM, shifted, tape.one)
        return self._bound(weight, drugs)

    def _rate(self, reactants: tuple[Expression, ...], kinetics: _Kinetics, drugs: _Drugs | None) -> int:
        tape = self.tape
        weighted_terms = self.network.dialect == "mean-normalised"
        odds = tape.apply(Code.ODDS, tape.apply(Code.LOG, kinetics.ec50), kinetics.n)
        # A fold meets the species in this order.
        signs = (sign for reactant in reactants for _, sign in signed_species(reactant))

        def activation(species: str) -> int:
            level = self.levels[species]
            if drugs is not None:
                level = self._shifted(level, drugs.shift, next(signs))
            value = tape.apply(Code.HILL, tape.apply(Code.LOG, level), kinetics.n, odds)
            return tape.apply(Code.MULTIPLY, kinetics.w, value) if weighted_terms else value

        def combine(kind: Connective, operands: list[int]) -> int:
            return tape.combine(Code.MULTIPLY if kind == "and" else Code.OR, operands)

        terms = [
            fold(reactant, activation, lambda row: tape.apply(Code.NOT, row), combine)
            for reactant in reactants
        ]
        if drugs is not None:
            terms = [self._bound(term, drugs) for term in terms]
        if weighted_terms:
            return self._mean_normalised_and(terms, kinetics.w)
        return tape.combine(Code.MULTIPLY, [kinetics.w, *terms])

    def _mean_normalised_and(self, terms: list[int], weight: int) -> int:
        """max(product / mean^(k-1), smallest term), and 0 where the weight is."""
        if len(terms) == 1:
            return terms[0]
        tape = self.tape
        # The caps change no value, but keep interval bounds finite.
        mean, cap = tape.mean(terms), tape.constant(float(len(terms)))
        product = tape.combine(
            Code.MULTIPLY, [terms[0], *(tape.apply(Code.RATIO, term, mean, cap) for term in terms[1:])]
        )
        value = tape.apply(
            Code.MAXIMUM, tape.apply(Code.MINIMUM, product, tape.one), tape.combine(Code.MINIMUM, terms)
        )
        return tape.apply(Code.PICK, weight, value, tape.zero)
