"""Reads the equations of an SBML model."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import libsbml

from netuq import limits
from netuq.errors import InputError
from netuq.formats.sbml.document import own_node
from netuq.model.kinetic.equations import Equations, Event, Pool, RateLaw, in_order
from netuq.model.maths import FUNCTIONS, TIME, Formula, apply, substitute

_NAMED = (
    *(name for name in FUNCTIONS if name not in ("log10", "sqrt", "ceil")),
    *(f"{arc}{name}{h}" for arc in ("", "arc") for name in ("sec", "csc", "cot") for h in ("", "h")),
    *("ceiling", "log", "root", "power", "piecewise", "min", "max", "quotient", "rem"),
)
_OPERATORS = {
    getattr(libsbml, f"AST_{kind}"): operator
    for kind, operator in {
        **{"PLUS": "+", "MINUS": "-", "TIMES": "*", "DIVIDE": "/", "POWER": "^"},
        **{"RELATIONAL_LT": "<", "RELATIONAL_LEQ": "<=", "RELATIONAL_GT": ">", "RELATIONAL_GEQ": ">="},
        **{"RELATIONAL_EQ": "==", "RELATIONAL_NEQ": "!="},
        **{f"LOGICAL_{name.upper()}": name for name in ("and", "or", "xor", "not", "implies")},
        **{f"FUNCTION_{name.upper()}": name for name in _NAMED},
    }.items()
}
_CONSTANTS: dict[int, Formula] = {
    libsbml.AST_NAME_TIME: TIME,
    libsbml.AST_NAME_AVOGADRO: 6.02214179e23,
    libsbml.AST_CONSTANT_E: math.e,
    libsbml.AST_CONSTANT_PI: math.pi,
    libsbml.AST_CONSTANT_TRUE: 1.0,
    libsbml.AST_CONSTANT_FALSE: 0.0,
}
_NUMBERS = (libsbml.AST_INTEGER, libsbml.AST_REAL, libsbml.AST_RATIONAL)
_FEATURES = {libsbml.AST_FUNCTION_DELAY: "delays"}
# Functions that call each other can stand for a formula of any size.
_MOST_NODES_FROM_FUNCTIONS = 1_000_000


class _Unreadable(Exception):
    """Its message names the feature."""


class _MathReader:
    """Turns libSBML's trees into formulas, and notes the features for which it cannot."""

    def __init__(self, model: Any, rates: Mapping[str, Formula]) -> None:
        self.rates = rates
        self.rates_read: dict[str, None] = {}
        self.functions = {function.getId(): function for function in model.getListOfFunctionDefinitions()}
        self.unsupported: list[str] = []
        self.nodes_left = _MOST_NODES_FROM_FUNCTIONS

    def read(self, element: Any, local: Mapping[str, Formula] | None = None) -> Formula:
        """The element's mathematics, or NaN where that is unsupported."""
        names = {name: (formula, 0) for name, formula in (local or {}).items()}
        try:
            return self._node(element.getMath(), names, 0, False)[0]
        except _Unreadable as error:
            self.unsupported.append(str(error))
        except InputError:
            self.unsupported.append("malformed mathematics")
        return math.nan

    def _node(
        self, node: Any, names: Mapping[str, tuple[Formula, int]], depth: int, called: bool
    ) -> tuple[Formula, int]:
        """A formula and its height, which an argument that is passed on can raise above `depth`."""
        self.nodes_left -= called
        if node is None:
            raise _Unreadable("missing mathematics")
        node = own_node(node)
        if depth > limits.FORMULA_NESTING or (called and self.nodes_left < 0):
            raise _Unreadable("formulas of this size")
        kind = node.getType()
        if kind == libsbml.AST_NAME:
            return names.get(node.getName()) or (node.getName(), 0)
        if kind in _NUMBERS:
            return float(node.getValue()), 0
        if kind == libsbml.AST_REAL_E:
            # libSBML multiplies the two, which rounds a second time.
            mantissa = node.getMantissa()
            exact = "e" not in repr(mantissa) and math.isfinite(mantissa)
            return (float(f"{mantissa!r}e{node.getExponent()}") if exact else node.getValue()), 0
        if kind in _CONSTANTS:
            return _CONSTANTS[kind], 0
        if kind == libsbml.AST_FUNCTION_RATE_OF:
            symbol, _ = self._node(node.getChild(0), names, depth + 1, called)
            if not isinstance(symbol, str):
                raise _Unreadable("rateOf")
            self.rates_read[symbol] = None
            return self.rates.get(symbol, f"rateOf({symbol})"), 0
        if kind not in _OPERATORS and not (kind == libsbml.AST_FUNCTION and node.getName() in self.functions):
            raise _Unreadable(_FEATURES.get(kind, f"the function {node.getName()}"))
        arguments = [self._node(child, names, depth + 1, called) for child in _operands(node, kind)]
        if kind == libsbml.AST_FUNCTION:
            function = self.functions[node.getName()]
            if function.getNumArguments() != len(arguments):
                raise _Unreadable("malformed mathematics")
            bound = {function.getArgument(i).getName(): value for i, value in enumerate(arguments)}
            return self._node(function.getBody(), bound, depth + 1, True)
        height = 1 + max((height for _, height in arguments), default=0)
        if height > limits.FORMULA_NESTING:
            raise _Unreadable("formulas of this size")
        formulas = [formula for formula, _ in arguments]
        if len(formulas) == 1 and kind in (libsbml.AST_FUNCTION_LOG, libsbml.AST_FUNCTION_ROOT):
            formulas.insert(0, 10.0 if kind == libsbml.AST_FUNCTION_LOG else 2.0)
        return apply(_OPERATORS[kind], *formulas), height


def _operands(node: Any, kind: int) -> Iterator[Any]:
    """A node's children. libSBML nests a long sum or product in pairs, which this undoes."""
    flatten = kind in (libsbml.AST_PLUS, libsbml.AST_TIMES)
    waiting = [node]
    while waiting:
        part = waiting.pop()
        if part is node or (flatten and part.getType() == kind):
            waiting.extend(part.getChild(i) for i in reversed(range(part.getNumChildren())))
        else:
            yield part


def read_equations(model: Any) -> Equations:
    """The equations of a libSBML model. What they cannot express is listed in them, and is no error."""
    equations = _read(model, {})
    if not equations.rates_read:
        return equations
    # The rates are known only once the model has been read, and one may use another.
    rates = {f"rateOf({symbol})": equations.rate_of(symbol) for symbol in equations.rates_read}
    written: dict[str, Formula] = {}
    with suppress(InputError):
        for name, rate in in_order({name: x for name, x in rates.items() if x is not None}).items():
            written[name] = substitute(rate, written)
    if len(written) < len(rates):
        unknown = _read(model, dict.fromkeys(equations.rates_read, math.nan))
        return replace(unknown, unsupported=(*unknown.unsupported, "rateOf"))
    return _read(model, {symbol: written[f"rateOf({symbol})"] for symbol in equations.rates_read})


def _read(model: Any, rates: Mapping[str, Formula]) -> Equations:
    maths = _MathReader(model, rates)
    values: dict[str, Formula] = {}
    compartments = {element.getId(): element for element in model.getListOfCompartments()}
    for name, compartment in compartments.items():
        values[name] = compartment.getSize() if compartment.isSetSize() else 1.0
    species = [_pool(element, model, compartments, values) for element in model.getListOfSpecies()]
    parameters = {element.getId(): _value(element) for element in model.getListOfParameters()}
    reactions = [_rate_law(element, maths, parameters) for element in model.getListOfReactions()]
    rules = [rule for rule in model.getListOfRules() if rule.isSetMath()]
    assignments = [element for element in model.getListOfInitialAssignments() if element.isSetMath()]
    triggered = [e for e in model.getListOfEvents() if e.isSetTrigger() and e.getTrigger().isSetMath()]
    events = [_event(element, maths) for element in triggered]
    present = {
        "algebraic rules": any(rule.isAlgebraic() for rule in rules),
        "fast reactions": any(r.isSetFast() and r.getFast() for r in model.getListOfReactions()),
        "submodels": (comp := model.getPlugin("comp")) is not None and comp.getNumSubmodels(),
        "flux balance constraints": model.getPlugin("fbc") is not None,
    }
    return Equations(
        tuple(species),
        tuple(compartments),
        tuple(parameters),
        tuple((values | parameters).items()),
        tuple(reactions),
        tuple((rule.getVariable(), maths.read(rule)) for rule in rules if rule.isAssignment()),
        tuple((rule.getVariable(), maths.read(rule)) for rule in rules if rule.isRate()),
        tuple((element.getSymbol(), maths.read(element)) for element in assignments),
        tuple(dict.fromkeys([*(name for name, found in present.items() if found), *maths.unsupported])),
        tuple(events),
        tuple(maths.rates_read),
    )


def _event(event: Any, maths: _MathReader) -> Event:
    def optional(element: Any) -> Formula | None:
        return maths.read(element) if element is not None and element.isSetMath() else None

    trigger = event.getTrigger()
    assignments = [element for element in event.getListOfEventAssignments() if element.isSetMath()]
    return Event(
        event.getId(),
        maths.read(trigger),
        tuple((element.getVariable(), maths.read(element)) for element in assignments),
        trigger.getInitialValue(),
        trigger.getPersistent(),
        event.getUseValuesFromTriggerTime(),
        optional(event.getPriority()),
        optional(event.getDelay()),
    )


def _value(parameter: Any) -> float:
    return float(parameter.getValue()) if parameter.isSetValue() else math.nan


def _pool(species: Any, model: Any, compartments: dict[str, Any], values: dict[str, Formula]) -> Pool:
    name, size = species.getId(), species.getCompartment()
    point = size in compartments and compartments[size].getSpatialDimensionsAsDouble() == 0
    is_amount = species.getHasOnlySubstanceUnits() or point
    if species.isSetInitialAmount():
        amount = species.getInitialAmount()
        values[name] = amount if is_amount else apply("/", amount, size)
    elif species.isSetInitialConcentration():
        concentration = species.getInitialConcentration()
        values[name] = apply("*", concentration, size) if is_amount else concentration
    else:
        values[name] = 0.0
    fixed = species.getBoundaryCondition() or species.getConstant()
    return Pool(
        name, size, is_amount, fixed, species.getConversionFactor() or model.getConversionFactor() or 1.0
    )


def _rate_law(reaction: Any, maths: _MathReader, parameters: dict[str, float]) -> RateLaw:
    law, rate = reaction.getKineticLaw(), None
    if law is not None:
        local = {}
        for parameter in map(law.getParameter, range(law.getNumParameters())):
            local[parameter.getId()] = f"{reaction.getId()}.{parameter.getId()}"
            parameters[local[parameter.getId()]] = _value(parameter)
        rate = maths.read(law, local) if law.isSetMath() else None
    stoichiometry: list[tuple[str, Formula]] = []
    for references, sign in ((reaction.getListOfReactants(), "-"), (reaction.getListOfProducts(), "+")):
        for reference in references:
            number = reference.getStoichiometry() / reference.getDenominator()
            coefficient: Formula = 1.0 if math.isnan(number) else number
            if reference.isSetStoichiometryMath():
                coefficient = maths.read(reference.getStoichiometryMath())
            elif reference.isSetId() and reference.getLevel() > 2:
                parameters[reference.getId()] = 1.0 if math.isnan(number) else number
                coefficient = reference.getId()
            stoichiometry.append((reference.getSpecies(), apply(sign, coefficient)))
    return RateLaw(reaction.getId(), 0.0 if rate is None else rate, tuple(stoichiometry))
