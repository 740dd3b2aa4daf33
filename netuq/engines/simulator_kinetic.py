"""Starts runs of a kinetic model on libRoadRunner."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping
from functools import cached_property

import numpy as np

from netuq.engines.job import SETTLED_BELOW, Run, Status
from netuq.engines.simulator import RunEnded, Simulator, Tolerances, Vector, kept
from netuq.errors import InputError, listed
from netuq.formats.sbml_settable import Driven, Settable, settable_kinetic, with_values
from netuq.model.kinetic import KineticModel
from netuq.model.maths import symbols
from netuq.model.signals import Piece

# A kinetic model states no time scale. It is watched until at least the first time, or the second if it
# has a clock of its own, and is unsettled at the last.
_EARLIEST, _EARLIEST_WITH_CLOCK, _LATEST = 1e3, 1e7, 1e13
# A state that never gets above this many absolute tolerances is faint, and gets a scale of its own.
_FAINT = 1e5
_LEAST_SCALE = 1e-15


class KineticSimulator(Simulator):
    """A kinetic model. Unless it is `changed`, it is loaded from its own text as it stands."""

    def __init__(
        self,
        model: KineticModel,
        changed: bool,
        targets: Collection[str],
        held: Collection[str],
        driven: Driven,
    ) -> None:
        settable = settable_kinetic(model, targets, held, driven) if changed else Settable(model.sbml, {})
        super().__init__(settable, initial_values=True)
        equations = model.equations
        self.selection = {pool.id: f"[{pool.id}]" for pool in equations.species if not pool.is_amount}
        ruled = dict((*equations.assignment_rules, *driven))
        # Compartments come first, because their size turns a concentration into an amount.
        self._variables = sorted(model.variables, key=lambda symbol: symbol not in equations.compartments)
        self._free = [symbol for symbol in self._variables if symbol not in ruled and symbol not in held]
        self._declared: dict[str, float] = {}
        self._assigned: dict[str, float] = {}
        has_clock = "symbols/time" in model.sbml or bool(equations.events)
        self._earliest = _EARLIEST_WITH_CLOCK if has_clock else _EARLIEST
        self._volumes = self._state_volumes(model)
        self.scales = self._scales()
        reacting = {species for one in equations.reactions for species, _ in one.stoichiometry}
        self._reacting = np.array([sid in reacting for sid in self.states], dtype=bool)
        self._state_of = {self.selection.get(sid, sid): at for at, sid in enumerate(self.states)}
        # libRoadRunner's reset leaves delayed events waiting, so that they would fire in the next run.
        self._resets = re.search(r"<(\w+:)?delay\b", model.sbml) is None

    def start(self, values: Mapping[str, float], first: Piece, carried: Mapping[str, float]) -> None:
        """Go to time 0 with these initial values, then overwrite the state with what is `carried` over."""
        inputs = self.settable.inputs
        wanted = {inputs[symbol]: value for symbol, value in values.items()}
        wanted |= zip(self.settable.piece, (first.stop, *first.coefficients), strict=False)
        wanted |= zip(self.settable.next_piece, first.coefficients, strict=False)
        if self._resets:
            self._reset(wanted)
        else:
            self._load(with_values(self.settable.text, wanted), initial_values=False)
        # Simultaneous events of equal priority fire in random order.
        self.model.setRandomSeed(1)
        for symbol in self._free if carried else ():
            if symbol in carried:
                self.model.setValue(self.selection.get(symbol, symbol), carried[symbol])
        self._initial = self.state_vector()

    def _reset(self, wanted: dict[str, float]) -> None:
        if wanted != self._assigned:
            for sid in wanted.keys() - self._declared.keys():
                self._declared[sid] = self.model.getValue(f"init({sid})")
            for sid, value in ({sid: self._declared[sid] for sid in self._assigned} | wanted).items():
                self.model.setValue(f"init({sid})", value)
            self._assigned = wanted
        self.runner.resetAll()

    def state(self) -> dict[str, float]:
        """The value of every variable."""
        return {symbol: self.model.getValue(self.selection.get(symbol, symbol)) for symbol in self._variables}

    def finer_tolerances(self, found: Vector) -> Tolerances | None:
        assert self._tolerances and self._selections is not None
        (rtol, atol, _), last = self._tolerances, self.state_vector()
        least = _FAINT * atol * self.scales
        if not (last < least).any():
            return None
        if (last < -least)[self._reacting].any():
            # Rate laws have poles below 0, and the solver can step across one where the solution ends.
            return Tolerances(min(rtol, 1e-12), min(atol, 1e-14))
        peaks = np.maximum(np.abs(last), np.abs(self._initial))
        for name, peak in zip(self._selections, np.abs(found).max(axis=0).tolist(), strict=False):
            if (at := self._state_of.get(name)) is not None:
                peaks[at] = max(peaks[at], peak * self._volumes[at])
        faint = (peaks > 0) & (peaks < least)
        scales = np.where(faint, np.maximum(peaks, _LEAST_SCALE * self.scales), self.scales)
        return Tolerances(rtol, atol, tuple(scales.tolist())) if faint.any() else None

    def settle(self, start: float) -> None:
        """Go on until no state has moved by 1e-8 of its size in the last three quarters of the time."""
        elapsed, state = 0.0, self.state_vector()
        while elapsed < _LATEST:
            later = max(4 * elapsed, 1.0)
            self.advance(start + elapsed, start + later)
            elapsed, earlier, state = later, state, self.state_vector()
            if not np.isfinite(state).all():
                raise RunEnded(Status.FAILED, f"a value is not finite by time {start + elapsed:g}")
            allowed = SETTLED_BELOW * np.maximum(np.abs(state), 0.01 * self.run_scales)
            if elapsed >= self._earliest and (np.abs(state - earlier) <= allowed).all():
                return
        raise RunEnded(Status.UNSETTLED, f"it still moves at time {start + elapsed:g}")

    def _state_volumes(self, model: KineticModel) -> Vector:
        """The amount of each state at a level of 1."""
        volumes = {
            pool.id: self.model.getValue(pool.compartment)
            for pool in model.equations.species
            if not pool.is_amount
        }
        sizes: Vector = np.array([volumes.get(sid, 1.0) for sid in self.states])
        sizes[~(sizes > 0)] = 1
        return sizes

    def _scales(self) -> Vector:
        """What counts as a value of 1 for each state, so that a picomolar model is solved as exactly."""
        sizes = self._volumes
        levels = np.abs(self.state_vector()) / sizes
        if not levels.any():
            # A model that starts empty shows its scale in how fast it fills.
            levels = np.abs(self.runner.getRatesOfChange()) / sizes
        present = levels[levels > 0]
        return sizes * (min(1.0, float(np.median(present))) if len(present) else 1.0)


class KineticStarter:
    """Turns the values of a run into a simulator that stands at its start."""

    def __init__(self, model: KineticModel) -> None:
        self.model = model
        self._selections: dict[tuple[str, ...], list[str]] = {}

    def start(
        self, run: Run, sample: Mapping[str, float], first: Piece, after: Mapping[str, float] | None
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
        changed = bool(initial or driven)
        targets = frozenset(symbol for symbol in initial if symbol not in model.equations.plain_values)
        structure = (model.sbml, changed, targets, frozenset(held), *driven.items())
        simulator = kept(
            structure, lambda: KineticSimulator(model, changed, targets, list(held), list(driven.items()))
        )
        restarted = {model.target(name).symbol for name in constants} if after else ()
        simulator.start(
            initial, first, {s: value for s, value in (after or {}).items() if s not in restarted}
        )
        if run.readouts not in self._selections:
            self._selections[run.readouts] = [simulator.selection.get(name, name) for name in run.readouts]
        return simulator, self._selections[run.readouts]

    @cached_property
    def _without_value(self) -> set[str]:
        """Parameters that a rate needs, and for which the document declares no number."""
        equations = self.model.equations
        blank = {symbol for symbol, value in equations.plain_values.items() if math.isnan(value)}
        rates = [*(one.rate for one in equations.reactions), *(rate for _, rate in equations.rate_rules)]
        return blank and blank.intersection(symbol for rate in rates for symbol in symbols(rate))
