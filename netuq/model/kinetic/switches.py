"""Where a kinetic model switches: the one analysis that every engine follows.

A solver takes long steps while nothing happens, and so passes over whatever starts and ends inside one. Each
term that can do that has a *gap*, and the solver must stop where the gap passes through 0:

- a `jump`: a comparison, `floor` or `ceil` (and so modulo);
- a `bend`: `abs`, `min` or `max`;
- a `centre`: a quarter of a wave, or a time around which a smooth term may act. Its gap is a straight line,
  so that a steady state can wait for it.

A smooth pulse, whatever its shape, is caught by the paces of `netuq.model.maths.paces`, which limit the step.

A switch's *position* is the sign of its gap. For a `periodic` one, which switches at every whole number, it
is the gap itself if that is whole, and otherwise the half between the whole numbers on either side. The
analysis rewrites the equations in terms of positions. While those are held, nothing in the model jumps, and
a window such as `abs(time - 4.5) < 0.5` has gaps that are straight lines.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import reduce
from typing import Literal, NamedTuple

from netuq.model.kinetic.equations import Equations, Event
from netuq.model.kinetic.terms import Line, Term, any_of, combined, constant, state
from netuq.model.maths import COMPARISONS, TIME, Apply, Formula, apply, evaluate, fold, parts, symbols
from netuq.model.maths.paces import EXPONENTIALS, STEEP, WAVES, Pace, pace_of, pace_of_steep_power

Kind = Literal["jump", "bend", "centre"]
# Times that differ by less than this share are the same instant, reached by different roundings.
SAME_INSTANT = 4e-15
# An event piles up, as the bounces of a ball do, once its intervals have shrunk steadily to this share.
PILED_UP, LEAST_SHRINKINGS = 1e-5, 4
MOST_EVENTS_AT_AN_INSTANT = 10_000
# At its very centre, a term such as x / (1 - exp(-x)) is 0 / 0.
_OFF_CENTRE = 0.0123


class Switch(NamedTuple):
    """A place where the gap `left - right` passes through 0, or through any whole number if `periodic`.

    `name` is the symbol of its position. The sides are in the rewritten equations' symbols, which include the
    positions of earlier switches. `gap` is the same in the model's own symbols. If the switch is `foreseen`,
    that is a formula of the time and of constants alone. `line` is the gap, if that is straight between
    other switches. Where the formula of constants `matters` is 0, as for daily doses of 0, the switch can
    change nothing. Where `active` is 0, a wave has no effect until another switch or an event, and needs no
    stops.
    """

    name: str
    kind: Kind
    left: Formula
    right: Formula
    gap: Formula
    periodic: bool
    foreseen: bool
    line: Line | None
    matters: Formula = 1.0
    active: Formula = 1.0


class Limit(NamedTuple):
    """A pace in the rewritten equations' symbols, which limits the step wherever `active` is not 0.

    Unless it is `of_state`, it can be followed ahead of the solver as far as the next switch. It is `timed`
    if it moves with the time or a clock.
    """

    pace: Pace
    of_state: bool
    timed: bool
    active: Formula = 1.0


class Switching(NamedTuple):
    """The `switches` on which rates and triggers depend, each after those inside it.

    In `equations`, their positions decide the rates, the rules and the triggers. `has_clock` says whether a
    rate or a trigger reads the time other than through switches that are straight lines.
    """

    switches: tuple[Switch, ...]
    equations: Equations
    has_clock: bool
    limits: tuple[Limit, ...]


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
    wary: bool = False,
) -> Switching:
    """Analyse a model in which runs may clamp the `held` symbols, and signals of some forms drive others.

    Runs may also set the `given` symbols. Only those among `exponent_symbols` need be named.
    To be `wary` is to give every divisor a pace, as a run needs that has stepped past the end of a substrate.
    """
    return _Analysis(equations, held, driven, given, wary).result()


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
        wary: bool,
    ) -> None:
        self.equations, self.held, self.wary = equations, set(held), wary
        self.fixed = {s: x for s, x in equations.plain_values.items() if s not in held and s not in given}
        self.switches: dict[object, Switch] = {}
        self.limits: dict[Pace, tuple[str, Term]] = {}
        self.terms: dict[str, Term] = {}
        self.noted: list[Mapping[str, Formula]] = []
        self.gated: set[str] = set()
        # A wave or a pace inside the gap of a switch counts, whatever multiplies that switch.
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
        clocks = _clocks(integrated, definitions)
        for symbol in integrated:
            self.terms[symbol] = replace(state(symbol), timed=symbol in clocks)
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
        active = _either((term.gated, 1.0) for term in (*used, *self.sides))
        switches = tuple(
            s._replace(matters=matters.get(s.name, 1.0), active=active.get(s.name, 1.0))
            for s in self.switches.values()
        )
        limits = tuple(
            Limit(pace, term.of_state, term.timed, _both(matters.get(name, 1.0), active.get(name, 1.0)))
            for pace, (name, term) in self.limits.items()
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
        return Switching(switches, result, has_clock, limits)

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
        return replace(term, line=None, states=term.states | {symbol}) if self.driven.get(symbol) else term

    def read(self, formula: Formula) -> Term:
        term: Term = fold(formula, lambda leaf: self.terms.get(leaf) or constant(leaf), self.operate)
        return term

    def operate(self, operator: str, *terms: Term) -> Term:
        earlier = len(self.noted)
        result = self.with_switches(operator, *terms)
        if len(self.noted) == earlier and not any(term.inside for term in terms):
            return result
        noted = _either((switch, 1.0) for switch in self.noted[earlier:])
        inside = zip((t.inside for t in terms), _gates(operator, terms, lambda t: t.changes), strict=True)
        gated = zip((t.gated for t in terms), _gates(operator, terms, lambda t: t.moves), strict=True)
        own = dict.fromkeys(filter(self.gated.__contains__, noted), 1.0)
        return replace(result, inside=_either([*inside, (noted, 1.0)]), gated=_either([*gated, (own, 1.0)]))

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
        self.note_centres(operator, terms, result)
        return self.with_paces(operator, terms, result)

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
            return replace(result, steep=1.0) if left.crosses or right.crosses else result
        chosen = combined("piecewise", below, combined("<", side, constant(0.0)), above)
        return replace(chosen, live=result.live)

    def note_centres(self, operator: str, terms: tuple[Term, ...], result: Term) -> None:
        """Note where a straight line under a curve passes 0, and where its power overtakes a constant."""
        first, last, zero = terms[0], terms[-1], constant(0.0)
        if result.of_state or result.line is not None:
            return
        if operator in WAVES and first.line is not None:
            quarters = combined("*", constant(2 / math.pi), first)
            self.gated.add(str(self.switch("centre", quarters, zero, periodic=True).frozen))
        elif operator == "+":
            moving, rest = [term for term in terms if term.moves], [term for term in terms if not term.moves]
            if len(moving) == 1 and rest and moving[0].power:
                base, exponent = moving[0].power
                middle = combined("^", combined("+", *rest), combined("/", constant(1.0), exponent))
                self.switch("centre", base, middle)
        elif operator == "/" and last.line is not None and not first.moves:
            self.switch("centre", last, first)
        elif operator not in ("-", "piecewise"):
            level = zero if operator in ("*", "^") else constant(_OFF_CENTRE)
            for term in terms:
                if term.moves and term.crosses and term.line is not None:
                    self.switch("centre", term, level)

    def with_paces(self, operator: str, terms: tuple[Term, ...], result: Term) -> Term:
        """Note the paces of a smooth operation.

        The time can pass through anything unseen. A state is followed closely enough by the control of the
        error, unless a term is narrow beside the state's own size: it holds a difference or a steep power.
        """
        first, last = terms[0], terms[-1]
        pace = pace_of(operator, *(term.frozen for term in terms))
        if operator in WAVES:
            self.limit(pace, first, float(first.line is None))
            return replace(result, steep=1.0)
        if operator in EXPONENTIALS:
            return self.with_exponential(pace, first, result)
        if operator == "^":
            return self.with_power(pace, first, last, result)
        if operator == "/":
            self.limit(pace, last, 1.0 if self.wary else _may_dip(last))
        elif pace is not None:
            self.limit(pace, first, float(first.timed))
        elif operator == "*" and sum(term.crosses for term in terms) > 1:
            return replace(result, steep=1.0)
        elif operator in ("+", "-"):
            subtracts = any(self.nominal(term.frozen) < 0 for term in terms if not term.moves)
            result = replace(result, crosses=result.crosses or subtracts)
            # A difference that holds a state twice may turn, as a square does that is multiplied out.
            if result.crosses and sum(len(term.states) for term in terms) > len(result.states):
                return replace(result, steep=1.0)
        return result

    def with_exponential(self, pace: Pace | None, exponent: Term, result: Term) -> Term:
        when = 1.0 if exponent.timed or exponent.crosses else exponent.steep
        self.limit(pace, exponent, when)
        return replace(result, steep=0.0, grows=when != 1)

    def with_power(self, pace: Pace | None, base: Term, exponent: Term, result: Term) -> Term:
        growth = pace_of_steep_power(base.frozen, exponent.frozen, base.moves)
        if not base.moves:
            return self.with_exponential(growth, exponent, result)
        steep = float(result.timed or result.crosses) if exponent.moves else self.steepness(exponent)
        self.limit(growth, result, steep)
        self.limit(pace, base, float(base.timed) if self.nominal(exponent.frozen) > 0 else _may_dip(base))
        power = (base, exponent) if base.line is not None and not exponent.moves else None
        return replace(result, steep=1.0 if base.crosses else any_of((base.steep, steep)), power=power)

    def steepness(self, exponent: Term) -> Formula:
        """The condition on constants under which a power is steep. It is 0 or 1 if no run can change that."""
        if exponent.changes:
            return 1.0
        condition = apply(">=", apply("abs", exponent.frozen), STEEP)
        if all(symbol in self.fixed for symbol in symbols(condition)):
            return float(evaluate(condition, self.fixed))
        return condition

    def limit(self, pace: Pace | None, term: Term, when: Formula) -> None:
        """Note a pace that moves as this term does, and matters only `when` that holds."""
        if pace is not None and term.moves and when != 0:
            name, _ = self.limits.setdefault(pace, (f"pace {len(self.limits)}", term))
            self.gated.add(name)
            self.noted.append({name: when})

    def nominal(self, formula: Formula) -> float:
        """A number as the file gives it, or NaN if it is computed."""
        if isinstance(formula, Apply):
            return math.nan
        return formula if isinstance(formula, float) else self.equations.plain_values.get(formula, math.nan)

    def switch(self, kind: Kind, left: Term, right: Term, periodic: bool = False) -> Term:
        """The position of the switch between these two."""
        gap, key = combined("-", left, right), (kind, left.frozen, right.frozen, periodic)
        if key not in self.switches:
            name = f"switch {len(self.switches)}"
            self.switches[key] = Switch(
                name, kind, left.frozen, right.frozen, gap.live, periodic, gap.foreseen, gap.line
            )
        name = self.switches[key].name
        self.noted.append({name: 1.0})
        self.sides += left, right
        return Term(name, position(gap.live, periodic), Line(name, 0.0), changes=True, foreseen=gap.foreseen)


def _may_dip(divisor: Term) -> Formula:
    """The condition under which a divisor needs a pace."""
    return 1.0 if divisor.timed or (divisor.grows and not divisor.crosses) else divisor.steep


def _clocks(rates: Mapping[str, Formula], definitions: dict[str, Formula]) -> set[str]:
    """The states that move, though their rates read no state that does. They set no limit on a step."""
    moving = {symbol for symbol, rate in rates.items() if rate != 0}
    following = set(moving)
    for symbol, formula in definitions.items():
        if not following.isdisjoint(symbols(formula)):
            following.add(symbol)
    return {symbol for symbol in moving if following.isdisjoint(symbols(rates[symbol]))}


def _gates(operator: str, terms: tuple[Term, ...], varies: Callable[[Term], bool]) -> list[Formula]:
    """For each argument, a condition on what does not vary, without which it cannot change the result."""
    gates: list[Formula] = [1.0] * len(terms)
    if operator == "*":
        return [apply("and", *(term.frozen for term in terms if not varies(term)))] * len(terms)
    if operator == "piecewise":
        values = [*terms[::2]]
        if not any(map(varies, values)):
            return [apply("or", *(apply("!=", v.frozen, terms[-1].frozen) for v in values[:-1]))] * len(terms)
        for at in range(1, len(terms), 2):
            if not varies(terms[at]):
                gates[at - 1] = apply("and", gates[at - 1], terms[at].frozen)
                gates[at:] = [apply("and", gates[at], apply("not", terms[at].frozen))] * (len(terms) - at)
    return gates


def _either(uses: Iterable[tuple[Mapping[str, Formula], Formula]]) -> dict[str, Formula]:
    """Each switch matters if it does in any use whose gate is open."""
    ways: dict[str, dict[int, Formula]] = {}
    for inside, gate in uses:
        for name, condition in inside.items():
            way = _both(condition, gate)
            ways.setdefault(name, {})[id(way)] = way
    return {
        name: 1.0 if 1 in found.values() else apply("max", *found.values()) for name, found in ways.items()
    }


def _both(a: Formula, b: Formula) -> Formula:
    return a if b == 1 else b if a == 1 else apply("and", a, b)


def _needed(formulas: Iterable[Formula], definitions: dict[str, Formula]) -> set[str]:
    """The symbols in some formulas, and in the definitions of those, which are in order."""
    needed = {symbol for formula in formulas for symbol in symbols(formula)}
    for symbol in reversed(definitions):
        if symbol in needed:
            needed.update(symbols(definitions[symbol]))
    return needed
