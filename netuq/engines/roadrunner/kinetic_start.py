"""Starts runs of a kinetic model on libRoadRunner."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import cached_property

from netuq.engines.job import Run
from netuq.engines.roadrunner.kinetic import Ending, KineticSimulator
from netuq.engines.roadrunner.simulator import kept
from netuq.engines.roadrunner.switching import SwitchingSimulator
from netuq.errors import InputError, listed
from netuq.formats.sbml.settable import Driven, Settable, settable_kinetic
from netuq.formats.sbml.switches import may_switch
from netuq.model.kinetic.handover import carried_variables
from netuq.model.kinetic.model import KineticModel
from netuq.model.kinetic.switches import exponent_symbols
from netuq.model.maths import symbols
from netuq.model.signals import Piece


class KineticStarter:
    """Turns the values of a run into a simulator that stands at its start. See `Tolerances` for `wary`."""

    def __init__(self, model: KineticModel, wary: bool = False) -> None:
        self.model, self.wary = model, wary
        self._selections: dict[tuple[str, ...], list[str]] = {}

    def start(
        self, run: Run, sample: Mapping[str, float], first: Piece, after: Ending | None
    ) -> tuple[KineticSimulator, list[str]]:
        """The simulator for a sample and a run, and its selections. `after` is the state to start from."""
        model, constants = self.model, run.condition.constants
        driven = {model.target(name).symbol: signal.form for name, signal in run.condition.signals.items()}
        initial: dict[str, float] = {}
        held: dict[str, float] = {}
        for name, value in {**dict(model.changes), **sample, **constants}.items():
            symbol, holds = model.target(name)
            if symbol not in driven and not math.isnan(value):
                (held if holds else initial)[symbol] = value
        initial |= held
        if missing := self._without_value - initial.keys() - driven.keys():
            raise InputError(f"{model.name} gives no value for {listed(sorted(missing))}. Set one.")
        plain, exponents = model.equations.plain_values, self._exponents
        targets = frozenset(symbol for symbol in initial if symbol not in plain or symbol in exponents)
        structure = (model.sbml, self.wary, bool(initial), targets, frozenset(held), *driven.items())
        simulator = kept(structure, lambda: self._load(bool(initial), targets, held, list(driven.items())))
        if after is not None:
            carried = carried_variables(model, run.condition)
            after = after._replace(values={symbol: after.values[symbol] for symbol in carried})
        simulator.start(initial, first, after)
        if run.readouts not in self._selections:
            self._selections[run.readouts] = [simulator.selection.get(name, name) for name in run.readouts]
        return simulator, self._selections[run.readouts]

    def _load(
        self, changed: bool, targets: Collection[str], held: Collection[str], driven: Driven
    ) -> KineticSimulator:
        """A model that no run changes, and that cannot switch, is loaded from its own text as it stands."""
        model = self.model
        settable = Settable(model.sbml, {})
        if changed or driven or self.wary or may_switch(model.equations, driven):
            settable = settable_kinetic(model, targets, held, driven, self.wary)
        kind = KineticSimulator if settable.held is None else SwitchingSimulator
        return kind(model, settable, {*held, *dict(driven)})

    @cached_property
    def _exponents(self) -> set[str]:
        return exponent_symbols(self.model.equations)

    @cached_property
    def _without_value(self) -> set[str]:
        """Parameters that a rate needs, and for which the document declares no number."""
        equations = self.model.equations
        blank = {symbol for symbol, value in equations.plain_values.items() if math.isnan(value)}
        rates = [*(each.rate for each in equations.reactions), *(rate for _, rate in equations.rate_rules)]
        return blank and blank.intersection(symbol for rate in rates for symbol in symbols(rate))
