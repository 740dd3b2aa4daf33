"""Where a kinetic model switches: the one analysis that every engine follows.

A solver takes long steps while nothing happens, and so passes over whatever starts and ends inside one. Each
term that can do that has a *gap*, and the solver must stop where the gap passes through 0:

- a `jump`: a comparison, `floor` or `ceil` (and so modulo);
- a `bend`: `abs`, `min` or `max`;
- a `centre` of a smooth pulse or step, such as that of a Gaussian, of `tanh` or of a steep Hill function.

A switch's *position* is the sign of its gap. For a `periodic` one, which switches at every whole number, it
is the gap itself if that is whole, and otherwise the half between the whole numbers on either side. The
analysis rewrites the equations in terms of positions. While those are held, nothing in the model jumps, and
a window such as `abs(time - 4.5) < 0.5` has gaps that are straight lines.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from itertools import permutations, product
from typing import Literal, NamedTuple

from netuq.model.kinetic.equations import Equations, Event
from netuq.model.kinetic.terms import Line, Power, Term, combined, constant, state
from netuq.model.maths import COMPARISONS, TIME, Apply, Formula, apply, evaluate, fold, parts, symbols

Kind = Literal["jump", "bend", "centre"]
# Times that differ by less than this share are the same instant, reached by different roundings.
SAME_INSTANT = 4e-15
# An event piles up, as the bounces of a ball do, once its intervals have shrunk steadily to this share.
PILED_UP, LEAST_SHRINKINGS = 1e-5, 4
MOST_EVENTS_AT_AN_INSTANT = 10_000
# From this exponent on, a power is steep, and so a Hill function of a state counts as a step.
_STEEP = 8.0
# exp(u) has its shoulder near the first of these, and a pulse of it rises from nothing near the second.
_SHOULDER, _FOOT = -1.0, -30.0
_MARGIN = 0.25
# Above this, what peaks at 1 is much like a parabola, whose top a solver can foresee.
_NEAR_PEAK = 0.9


class Switch(NamedTuple):
    """A place where the gap `left - right` passes through 0, or through any whole number if `periodic`.

    `name` is the symbol of its position. The sides are in the rewritten equations' symbols, which include the
    positions of earlier switches. `gap` is the same in the model's own symbols. If the switch is `foreseen`,
    that is a formula of the time and of constants alone. `line` is the gap, if that is straight between
    other switches. A solver that stops within a few times the `margin` of a centre has stopped near enough.
    Where the formula of constants `matters` is 0, as for daily doses of 0, the switch can change nothing.
    Where `active` is 0, a wave is multiplied by 0 until another switch or an event, and needs no stops.
    """

    name: str
    kind: Kind
    left: Formula
    right: Formula
    gap: Formula
    periodic: bool
    foreseen: bool
    line: Line | None
    margin: float = 0.0
    matters: Formula = 1.0
    active: Formula = 1.0


class Switching(NamedTuple):
    """The `switches` on which rates and triggers depend, each after those inside it.

    In `equations`, their positions decide the rates, the rules and the triggers. `has_clock` says whether a
    rate or a trigger reads the time other than through switches that are straight lines.
    """

    switches: tuple[Switch, ...]
    equations: Equations
    has_clock: bool


def position(gap: Formula, periodic: bool) -> Formula:
    """The position of a switch that has this gap."""
    if periodic:
        return apply("*", 0.5, apply("+", apply("floor", gap), apply("ceil", gap)))
    return apply("piecewise", 1.0, apply(">", gap, 0.0), -1.0, apply("<", gap, 0.0), gap)


def find_switches(
    equations: Equations,
    held: Collection[str] = (),
    driven: Iterable[tuple[str, Formula]] = (),
    given: Collection[str] = (),
) -> Switching:
    """Analyse a model in which runs may clamp the `held` symbols, and signals of some forms drive others.

    Runs may also set the `given` symbols. Only those among `exponent_symbols` need be named.
    """
    return _Analysis(equations, held, driven, given).result()


def exponent_symbols(equations: Equations) -> set[str]:
    """The symbols in exponents. Their values decide whether a power is steep."""
    formulas = [*equations.definitions().values(), *dict(equations.rate_rules).values()]
    formulas += [event.trigger for event in equations.events]
    return {
        symbol
        for formula in formulas
        for part in parts(formula)
        if isinstance(part, Apply) and part.operator == "^"
        for symbol in symbols(part.arguments[1])
    }


class _Analysis:
    def __init__(
        self,
        equations: Equations,
        held: Collection[str],
        driven: Iterable[tuple[str, Formula]],
        given: Collection[str],
    ) -> None:
        self.equations, self.held = equations, set(held)
        self.fixed = {s: x for s, x in equations.plain_values.items() if s not in held and s not in given}
        self.switches: dict[object, Switch] = {}
        self.terms: dict[str, Term] = {}
        self.noted: list[Mapping[str, Formula]] = []
        # A wave inside the gap of another switch needs its stops, whatever multiplies that switch.
        self.sides: list[Term] = []
        self.driven: dict[str, bool] = {}
        for symbol, form in driven:
            self.driven[symbol] = self.driven.get(symbol, False) or TIME in parts(form)

    def result(self) -> Switching:
        equations = self.equations
        changes, definitions = equations.amount_rates(), equations.definitions()
        rates = [*changes.values(), *(rate for _, rate in equations.rate_rules)]
        assigned = {symbol for event in equations.events for symbol, _ in event.assignments}
        for symbol in assigned.union(self.driven):
            self.terms[symbol] = self.overridden(
                symbol, replace(constant(symbol), changes=True, foreseen=False)
            )
        integrated = changes | dict(equations.rate_rules)
        following = set(integrated)
        for symbol, formula in definitions.items():
            if not following.isdisjoint(symbols(formula)):
                following.add(symbol)
        for symbol, rate in integrated.items():
            # A state whose rate reads no state can be a clock, and sets no limit on the size of a step.
            self.terms[symbol] = replace(state(symbol), timed=following.isdisjoint(symbols(rate)))
        ruled = {*definitions, *dict(equations.rate_rules)}
        sizes = {p.id: p.compartment for p in equations.species if not p.is_amount and p.id not in ruled}
        for species, size in sizes.items():
            if size in ruled:
                self.terms[species] = state(species)
            elif size in assigned:
                self.terms.setdefault(species, replace(constant(species), changes=True, foreseen=False))

        roots = [*rates, *(event.trigger for event in equations.events), *sizes.values()]
        needed = _needed(roots, definitions)
        frozen = dict(definitions)
        for symbol in filter(needed.__contains__, definitions):
            term = self.read(definitions[symbol])
            frozen[symbol] = term.frozen
            self.terms[symbol] = self.named(symbol, term)

        # Events read rules too, and a compartment's size dilutes what is in it.
        read = [formula for event in equations.events for _, formula in event.assignments]
        read += [event.priority or 0.0 for event in equations.events] + [
            e.delay or 0.0 for e in equations.events
        ]
        direct = {*_needed(read, definitions), *sizes.values(), *(r.id for r in equations.reactions)}
        used = [self.terms[symbol] for symbol in definitions if symbol in needed and symbol in direct]

        def rewritten(formula: Formula, truth: bool = False) -> Formula:
            used.append(self.truth(self.read(formula)) if truth else self.read(formula))
            return used[-1].frozen

        events: list[Event] = [e._replace(trigger=rewritten(e.trigger, True)) for e in equations.events]
        rate_rules = tuple((symbol, rewritten(rate)) for symbol, rate in equations.rate_rules)
        reactions = tuple(
            r._replace(rate=frozen[r.id], stoichiometry=tuple((s, rewritten(n)) for s, n in r.stoichiometry))
            for r in equations.reactions
        )
        rules = tuple((symbol, frozen[symbol]) for symbol, _ in equations.assignment_rules)
        matters = _either((term.inside, 1.0) for term in used)
        active = _either((term.waves, 1.0) for term in (*used, *self.sides))
        switches = tuple(
            s._replace(matters=matters.get(s.name, 1.0), active=active.get(s.name, 1.0))
            for s in self.switches.values()
        )
        has_clock = any(term.timed for term in used) or any(
            switch.line is None and TIME in parts(switch.gap) for switch in switches
        )
        result = replace(
            equations,
            reactions=reactions,
            assignment_rules=rules,
            rate_rules=rate_rules,
            events=tuple(events),
        )
        return Switching(switches, result, has_clock)

    def named(self, symbol: str, term: Term) -> Term:
        """The term of a symbol that a rule defines."""
        if not (term.changes or symbol in self.driven):
            return constant(symbol)
        term = replace(term, frozen=symbol, live=term.live if term.foreseen else symbol)
        if symbol in self.held or symbol in self.driven:
            line = None if term.moves else Line(symbol, 0.0)
            term = replace(term, live=symbol, line=line, changes=True, foreseen=False)
        return self.overridden(symbol, term)

    def overridden(self, symbol: str, term: Term) -> Term:
        # A signal brings its own stops, so to the model it is like a state.
        return replace(term, line=None, of_state=True) if self.driven.get(symbol) else term

    def read(self, formula: Formula) -> Term:
        term: Term = fold(formula, lambda leaf: self.terms.get(leaf) or constant(leaf), self.operate)
        return term

    def operate(self, operator: str, *terms: Term) -> Term:
        earlier = len(self.noted)
        result = self.with_switches(operator, *terms)
        if len(self.noted) == earlier and not any(term.inside for term in terms):
            return result
        found = [*zip((term.inside for term in terms), _gates(operator, terms), strict=True)]
        noted = _either((switch, 1.0) for switch in self.noted[earlier:])
        still = [term.frozen for term in terms if operator == "*" and not term.moves]
        waves = [(term.waves, apply("and", *still) if still else 1.0) for term in terms]
        if operator in ("sin", "cos", "tan") and terms[0].line is not None:
            waves.append((dict.fromkeys(noted, 1.0), 1.0))
        return replace(result, inside=_either([*found, (noted, 1.0)]), waves=_either(waves))

    def with_switches(self, operator: str, *terms: Term) -> Term:
        if operator == "time":
            return Term(TIME, TIME, Line(0.0, 1.0), changes=True, timed=True)
        if operator in ("and", "or", "not"):
            terms = tuple(map(self.truth, terms))
        elif operator == "piecewise":
            terms = tuple(self.truth(term) if at % 2 else term for at, term in enumerate(terms))
        result = combined(operator, *terms)
        if not result.moves:
            return result
        if operator in COMPARISONS:
            side = self.switch("jump", terms[0], terms[1])
            return replace(combined(operator, side, constant(0.0)), live=result.live)
        if operator in ("floor", "ceil"):
            level = self.switch("jump", terms[0], constant(0.0), periodic=True)
            return replace(combined(operator, level), live=result.live)
        if operator == "abs":
            return self.bend(result, constant(0.0), terms[0], terms[0], combined("neg", terms[0]))
        if operator in ("min", "max"):
            return reduce(lambda a, b: self.extreme(operator, a, b), terms)
        return self.with_centres(operator, terms, result)

    def truth(self, term: Term) -> Term:
        return self.operate("!=", term, constant(0.0)) if term.moves else term

    def extreme(self, operator: str, a: Term, b: Term) -> Term:
        result = combined(operator, a, b)
        if not result.moves:
            return result
        return self.bend(result, a, b, *((a, b) if operator == "min" else (b, a)))

    def bend(self, result: Term, left: Term, right: Term, below: Term, above: Term) -> Term:
        """A term that is `below` while left < right. Only a straight one is rewritten, to keep it so."""
        side = self.switch("bend", left, right)
        if left.line is None or right.line is None:
            return result
        chosen = combined("piecewise", below, combined("<", side, constant(0.0)), above)
        return replace(chosen, live=result.live)

    def with_centres(self, operator: str, terms: tuple[Term, ...], result: Term) -> Term:
        """Note the centres of a smooth term.

        The time can pass through anything unseen. A state is followed closely enough by the control of the
        error, unless the term is narrow beside the state's own size: it holds a difference or a steep power.
        """
        first, last, zero = terms[0], terms[-1], constant(0.0)
        if operator in ("sin", "cos", "tan"):
            quarters = combined("*", constant(2 / math.pi), first)
            self.switch("centre", quarters, zero, periodic=True, margin=0.02)
        elif operator == "exp" or (operator == "^" and last.moves and not first.moves):
            exponent = last if operator == "exp" else combined("*", combined("ln", first), last)
            if exponent.timed or exponent.crosses:
                self.switch("centre", exponent, constant(_SHOULDER), margin=_MARGIN)
            if exponent.timed and exponent.line is None and not exponent.bases:
                self.switch("centre", exponent, constant(_FOOT), margin=_MARGIN)
            if exponent.powers:
                self.note_overtaking(exponent, constant(1.0))
            result = replace(result, exponents=(exponent,))
        elif operator in ("tanh", "arctan", "cosh"):
            if first.timed or first.crosses:
                self.switch("centre", first, zero, margin=_MARGIN)
            if first.powers:
                self.note_overtaking(first, constant(1.0))
        elif operator == "^" and first.moves:
            bases = (*result.bases, first) if first.crosses else result.bases
            result = replace(result if last.moves else self.with_power(result, first, last), bases=bases)
        elif operator in ("*", "/", "neg"):
            result = self.with_factors(operator, terms, result)
        elif operator == "+" and len(terms) > 1:
            self.note_sum(terms)
            if any(self.nominal(term.frozen) < 0 for term in terms if not term.moves):
                result = replace(result, crosses=True)
        inverse = operator == "^" and not self.nominal(last.frozen) > 0
        if operator in ("exp", "tanh", "arctan", "cosh") or inverse:
            narrow = result.bases
        else:
            narrow = last.bases if operator == "/" else tuple(base for base in result.bases if base.timed)
        for base in narrow:
            self.switch("centre", base, zero)
        return replace(result, bases=()) if len(narrow) == len(result.bases) > 0 else result

    def with_power(self, result: Term, base: Term, exponent: Term) -> Term:
        """A steep power of something that peaks near 1, as sin(t)^100 does, is a pulse."""
        power = Power(base, exponent, self.steepness(exponent))
        if power.steep == 0:
            return replace(result, power=power, powers=base.powers)
        if base.turns:
            shoulder = combined("exp", combined("/", constant(_SHOULDER), exponent))
            for level in (shoulder, constant(_NEAR_PEAK)):
                self.switch("centre", combined("abs", base), level, when=power.steep)
        return replace(result, power=power, powers=(*base.powers, power))

    def steepness(self, exponent: Term) -> Formula:
        """The condition on constants under which a power is steep. It is 0 or 1 if no run can change that."""
        if exponent.changes:
            return 1.0
        condition = apply(">=", apply("abs", exponent.frozen), _STEEP)
        if all(symbol in self.fixed for symbol in symbols(condition)):
            return float(evaluate(condition, self.fixed))
        return condition

    def with_factors(self, operator: str, terms: tuple[Term, ...], result: Term) -> Term:
        """A product. With a steep power and an exponential, as in t^n exp(-t), it peaks where t is n."""
        if operator == "*" and sum(term.crosses for term in terms) > 1:
            result = replace(result, bases=(*result.bases, *(term for term in terms if term.crosses)))
        for rising, falling in permutations(terms, 2):
            for power, exponent in product(rising.powers, falling.exponents):
                peak = combined("abs", power.exponent)
                self.switch("centre", combined("abs", exponent), peak, margin=_MARGIN, when=power.steep)
        divisor = terms[-1]
        if operator == "/" and divisor.moves and not (divisor.powers or divisor.exponents):
            # It levels off, as a Hill function does.
            return result
        powers = {id(power): power for term in terms for power in term.powers}
        exponents = {id(exponent): exponent for term in terms for exponent in term.exponents}
        return replace(result, powers=tuple(powers.values()), exponents=tuple(exponents.values()))

    def note_sum(self, terms: tuple[Term, ...]) -> None:
        """A sum turns from flat to steep where a steep power in it overtakes the rest."""
        for at, term in enumerate(terms):
            others = terms[:at] + terms[at + 1 :]
            if term.power and not any(other.moves for other in others):
                base, exponent, steep = term.power
                if base.timed or steep != 0:
                    middle = combined("^", combined("+", *others), combined("/", constant(1.0), exponent))
                    self.switch("centre", base, middle, when=1.0 if base.timed else steep)
            elif term.powers:
                rest = [other for other in others if not other.powers] or others[:1]
                if at == 0 or not all(other.powers for other in terms):
                    self.note_overtaking(term, combined("+", *rest))

    def note_overtaking(self, term: Term, rest: Term) -> None:
        """Where a term with steep factors is as large as another. Roots of both make the gap a gentle one."""
        root = combined("/", constant(1.0), combined("abs", term.powers[0].exponent))
        left, right = (combined("^", combined("abs", side), root) for side in (term, rest))
        conditions = [power.steep for power in term.powers]
        self.switch("centre", left, right, when=1.0 if 1 in conditions else apply("or", *conditions))

    def nominal(self, formula: Formula) -> float:
        """A number as the file gives it, or NaN if it is computed."""
        if isinstance(formula, Apply):
            return math.nan
        return formula if isinstance(formula, float) else self.equations.plain_values.get(formula, math.nan)

    def switch(
        self,
        kind: Kind,
        left: Term,
        right: Term,
        periodic: bool = False,
        margin: float = 0.0,
        when: Formula = 1.0,
    ) -> Term:
        """The position of the switch between these two, which matters only `when` that holds."""
        gap, key = combined("-", left, right), (kind, left.frozen, right.frozen, periodic)
        if key not in self.switches:
            name = f"switch {len(self.switches)}"
            self.switches[key] = Switch(
                name, kind, left.frozen, right.frozen, gap.live, periodic, gap.foreseen, gap.line, margin
            )
        name = self.switches[key].name
        self.noted.append({name: when})
        self.sides += left, right
        return Term(name, position(gap.live, periodic), Line(name, 0.0), changes=True, foreseen=gap.foreseen)


def _gates(operator: str, terms: tuple[Term, ...]) -> list[Formula]:
    """For each argument, a condition on constants without which it cannot change the result."""
    gates: list[Formula] = [1.0] * len(terms)
    if operator == "*":
        return [apply("and", *(term.frozen for term in terms if not term.changes))] * len(terms)
    if operator == "piecewise":
        values = [*terms[::2]]
        if not any(value.changes for value in values):
            return [apply("or", *(apply("!=", v.frozen, terms[-1].frozen) for v in values[:-1]))] * len(terms)
        for at in range(1, len(terms), 2):
            if not terms[at].changes:
                gates[at - 1] = apply("and", gates[at - 1], terms[at].frozen)
                gates[at:] = [apply("and", gates[at], apply("not", terms[at].frozen))] * (len(terms) - at)
    return gates


def _either(uses: Iterable[tuple[Mapping[str, Formula], Formula]]) -> dict[str, Formula]:
    """Each switch matters if it does in any use whose gate is open."""
    ways: dict[str, dict[int, Formula]] = {}
    for inside, gate in uses:
        for name, condition in inside.items():
            way = condition if gate == 1 else gate if condition == 1 else apply("and", condition, gate)
            ways.setdefault(name, {})[id(way)] = way
    return {
        name: 1.0 if 1 in found.values() else apply("max", *found.values()) for name, found in ways.items()
    }


def _needed(formulas: Iterable[Formula], definitions: dict[str, Formula]) -> set[str]:
    """The symbols in some formulas, and in the definitions of those, which are in order."""
    needed = {symbol for formula in formulas for symbol in symbols(formula)}
    for symbol in reversed(definitions):
        if symbol in needed:
            needed.update(symbols(definitions[symbol]))
    return needed
