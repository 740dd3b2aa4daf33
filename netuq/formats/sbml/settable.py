"""SBML for a simulator that is loaded once and run many times: whatever a run sets is a global parameter."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from netuq import limits
from netuq.formats.sbml import logic as sbml_logic
from netuq.formats.sbml.document import Identifiers, maths_node, to_text
from netuq.formats.sbml.kinetic import (
    assign,
    editable_document,
    element_of,
    hold_concentration,
    named_references,
    release,
)
from netuq.formats.sbml.switches import HeldSwitches, hold_switches, may_switch
from netuq.model import maths
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.expression import Expression, fold
from netuq.model.logic.network import LogicNetwork

# libRoadRunner's compiler recurses through the rules, and would overflow its stack.
_DEEPEST_LOGIC = 300
# Pairs of a symbol and the `Signal.form` that takes its place.
Driven = Sequence[tuple[str, maths.Formula]]


@dataclass(frozen=True)
class Settable:
    """SBML text, and the IDs of the parameters through which it is steered.

    `inputs` gives the parameter that holds a symbol's initial value. `piece` is the parameter for the end of
    the current piece of time, and then those for the signals' coefficients on it. A model with switches or
    events has them `held`.
    """

    text: str
    inputs: dict[str, str]
    piece: tuple[str, ...] = ()
    held: HeldSwitches | None = None


def settable_network(network: LogicNetwork, symbols: sbml_logic.Symbols, driven: Driven) -> Settable:
    """A network's equations. Its parameters are those of `symbols`."""
    deepest = max((_alternations(reaction.left_side) for reaction in network.reactions), default=0)
    what = "For libRoadRunner, the depth to which AND, OR and NOT alternate in a rule"
    limits.require_within(what, deepest, _DEEPEST_LOGIC, "Use the engine 'compiled'.")
    document = sbml_logic.build(network, symbols)
    model, identifiers = document.getModel(), Identifiers(symbols.identifiers.taken)
    piece: tuple[str, ...] = ()
    if driven:
        end, clock = _add_clock(model, identifiers)
        piece = (end, *_drive(model, identifiers, driven, clock))
    return Settable(to_text(document), {}, piece)


def _alternations(expression: Expression) -> int:
    """How deep an expression nests, not counting brackets that mean nothing, as in `(a & b) & c`."""

    def combine(kind: str, terms: list[tuple[str, int]]) -> tuple[str, int]:
        return kind, max((depth + (inner != kind) for inner, depth in terms), default=0)

    return fold(expression, lambda _: ("", 0), lambda term: ("not", term[1]), combine)[1]


def settable_kinetic(
    model: KineticModel, targets: Collection[str], held: Collection[str], driven: Driven, wary: bool = False
) -> Settable:
    """A kinetic model with inputs for `targets` and its plain values. `held` symbols stay at theirs.

    Every initial value becomes an initial assignment, since libRoadRunner keeps a species' amount, and not
    its declared concentration, when a compartment is given another size.
    """
    document = editable_document(model)
    sbml, equations = document.getModel(), model.equations
    parts = (named_references(sbml), sbml.getListOfFunctionDefinitions(), sbml.getListOfEvents())
    others = [element.getId() for part in parts for element in part]
    identifiers = Identifiers([*dict(equations.values), *model.reactions, *others, sbml.getId()])
    plain, inputs, promoted = equations.plain_values, {}, {}
    computed = dict(equations.initial_assignments + equations.assignment_rules)
    _free_stoichiometries(sbml, identifiers)
    for symbol in held:
        release(sbml, symbol)
    for symbol, value in equations.values:
        if "." in symbol:
            inputs[symbol] = promoted[symbol] = promote(sbml, symbol, identifiers, value)
        elif symbol in plain and sbml.getParameter(symbol) is not None:
            inputs[symbol] = symbol
            # libRoadRunner loads no parameter without a value, though a run may give it one.
            if not sbml.getParameter(symbol).isSetValue():
                sbml.getParameter(symbol).setValue(value)
        elif symbol in plain or symbol in targets:
            inputs[symbol] = _new_parameter(sbml, identifiers, f"initial_{symbol}", plain.get(symbol, 1.0))
            initialise(sbml, symbol, inputs[symbol], replacing=symbol in computed)
        elif symbol not in computed:
            initialise(sbml, symbol, value, replacing=False)
    for symbol in held:
        hold_concentration(sbml, symbol, inputs[symbol])
    switches = wary or may_switch(equations, driven, targets)
    driven = [(promoted.get(symbol, symbol), form) for symbol, form in driven]
    if not (driven or switches):
        return Settable(to_text(document), inputs)
    for symbol, _ in driven:
        release(sbml, symbol)
    end, clock = _add_clock(sbml, identifiers)
    given = {promoted.get(symbol, symbol) for symbol in targets}
    held_switches = hold_switches(sbml, identifiers, driven, clock, given, wary) if switches else None
    piece = (end, *_drive(sbml, identifiers, driven, clock))
    return Settable(to_text(document), inputs, piece, held_switches)


def _new_parameter(
    model: Any, identifiers: Identifiers, name: str, value: float, constant: bool = True
) -> str:
    sid = identifiers.fresh(f"netuq_{name}")
    sbml_logic.add_parameter(model, sid, constant=constant).setValue(value)
    return sid


def _free_stoichiometries(model: Any, identifiers: Identifiers) -> None:
    """Give each stoichiometry with an ID or a formula a reaction of its own, whose rate it multiplies.

    libRoadRunner's reset does not compute a stoichiometry again. A parameter takes over its ID.
    """
    for reaction in list(model.getListOfReactions()):
        sides = {"Reactant": reaction.getListOfReactants(), "Product": reaction.getListOfProducts()}
        for side, reference in [
            (side, reference) for side, references in sides.items() for reference in references
        ]:
            if reference.isSetStoichiometryMath():
                symbol = _new_parameter(model, identifiers, "stoichiometry", 1.0, constant=False)
                assign(model, symbol, 1.0)
                model.getRuleByVariable(symbol).setMath(reference.getStoichiometryMath().getMath())
            elif reference.isSetId() and model.getLevel() > 2:
                symbol = reference.getId()
                parameter = sbml_logic.add_parameter(model, symbol, constant=reference.getConstant())
                parameter.setValue(reference.getStoichiometry() if reference.isSetStoichiometry() else 1.0)
            else:
                continue
            own = model.createReaction()
            own.setId(identifiers.fresh("netuq_share"))
            own.createKineticLaw().setMath(maths_node(maths.apply("*", symbol, reaction.getId())))
            single = getattr(own, f"create{side}")()
            single.setSpecies(reference.getSpecies())
            single.setStoichiometry(1)
            single.setConstant(True)
            reference.removeFromParentAndDelete()


def promote(model: Any, symbol: str, identifiers: Identifiers, value: Any) -> str:
    """Turn a reaction's own parameter into a global one."""
    reaction, _, local = symbol.partition(".")
    sid = _new_parameter(model, identifiers, symbol, value)
    element_of(model, symbol).removeFromParentAndDelete()
    model.getReaction(reaction).getKineticLaw().renameSIdRefs(local, sid)
    return sid


def initialise(model: Any, symbol: str, formula: maths.Formula, *, replacing: bool) -> None:
    """Give a symbol an initial assignment."""
    if replacing:
        model.removeInitialAssignment(symbol)
    assignment = model.createInitialAssignment()
    assignment.setSymbol(symbol)
    assignment.setMath(maths_node(formula))


def _add_clock(model: Any, identifiers: Identifiers) -> tuple[str, maths.Formula]:
    """The parameter for the end of a piece of time, and a clock that stands still from there on.

    The solver steps past the end and interpolates, so it must see nothing new there.
    """
    end = _new_parameter(model, identifiers, "piece_end", 0.0)
    if (model.getLevel(), model.getVersion()) >= (3, 2):
        return end, maths.apply("min", maths.TIME, end)
    return end, maths.parse_formula(f"time - (time - {end} + abs(time - {end})) / 2")


def _drive(model: Any, identifiers: Identifiers, driven: Driven, clock: maths.Formula) -> list[str]:
    """Let symbols follow signals. Returns the parameters for their coefficients."""
    piece: list[str] = []
    for symbol, form in driven:
        count = len(maths.symbols(form))
        names = {
            f"c{at}": _new_parameter(model, identifiers, "coefficient", 0.0, False) for at in range(count)
        }
        piece += names.values()
        formula = maths.fold(
            form,
            lambda leaf, names=names: names.get(leaf, leaf),  # type: ignore[misc]
            lambda operator, *rest: clock if operator == "time" else maths.Apply(operator, rest),
        )
        assign(model, symbol, formula)
    return piece
