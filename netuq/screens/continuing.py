"""The condition of a run that goes on from where a run of its background ended."""

from collections.abc import Collection

from netuq.errors import InputError, listed
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.maths import symbols
from netuq.model.parameters import Kind, kind_of
from netuq.model.perturbations import sources_of, steady_symbols


def continuing(model: Model, background: Condition, change: Condition, varied: Collection[str]) -> Condition:
    """The background and the change, without the initial values that the first run has left behind.

    What a kinetic model computes at its start and then keeps is what it would be in a fresh run.
    """
    steady = steady_symbols(model) if isinstance(model, KineticModel) else frozenset()
    left = {name for name, _ in background if kind_of(name) == Kind.Y0 and _symbol(name) not in steady}
    later = Condition(tuple(pair for pair in background if pair[0] not in left)) + change
    if not (isinstance(model, KineticModel) and model.equations.initial_assignments):
        return later
    whole, kept = background + change, {}
    own = model.lacking(whole.signal_parameters)
    given = {name: value for name, value in whole.constants.items() if name not in own}
    unfixed = [name for name in (*varied, *whole.signals) if name not in given]
    decided = set(map(_symbol, [*given, *unfixed]))
    for symbol, _ in model.equations.initial_assignments:
        # A species would be carried over despite the change, and a constant computed without those values.
        causes = dict(change) if symbol in model.variables else left
        if symbol not in steady or symbol in decided or not causes:
            continue
        if (sources := sources_of(model, symbol, whole)).isdisjoint(map(_symbol, causes)):
            continue
        if open_ := [name for name in unfixed if _symbol(name) in sources]:
            raise InputError(
                f"The model computes {symbol} at its start, from {listed(open_)} among others, so a run "
                f"cannot go on from another. Give {symbol} a value, or start each run afresh."
            )
        kept[symbol] = model.set(given).initial_values[symbol]
    return later + model.resolve(kept)


def only_initial(model: Model, background: Condition, change: Condition) -> list[str]:
    """The parameters of a change that give species their initial values, and do nothing else."""
    if not isinstance(model, KineticModel):
        return [name for name, _ in change if kind_of(name) == Kind.Y0]
    equations, steady = model.equations, steady_symbols(model)
    others = Condition(tuple(pair for pair in background if pair[0] not in dict(change)))
    formulas = [*equations.definitions().values(), *dict(equations.rate_rules).values()]
    for event in equations.events:
        formulas += [event.trigger, *dict(event.assignments).values(), event.delay or 0.0]
    lasting = {*equations.compartments, *(name for each in formulas for name in symbols(each))} & steady
    lasting.update(*(sources_of(model, symbol, others) for symbol in list(lasting)))
    starting = set(model.variables) - steady
    starting.update(*(sources_of(model, symbol, others) for symbol in list(starting)))
    return [
        name
        for name in change.constants
        if kind_of(name) != Kind.CLAMP
        and _symbol(name) in starting
        and not (_symbol(name) in lasting and _symbol(name) in steady)
    ]


def _symbol(name: str) -> str:
    return KineticModel.target(name).symbol
