"""A kinetic model on libRoadRunner: how a run starts, how exactly it is solved, and when it has settled."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from netuq.engines.job import Status
from netuq.engines.roadrunner.simulator import RunEnded, Simulator, Tolerances, Vector
from netuq.engines.steady import RECORDED_ONLY, check_times, has_settled
from netuq.formats.sbml.settable import Settable
from netuq.model.kinetic.model import KineticModel
from netuq.model.signals import Piece

# A state that never gets above this many absolute tolerances is faint, and gets a scale of its own.
_FAINT = 1e5
_LEAST_SCALE = 1e-15


class Ending(NamedTuple):
    """Where a run ended: the value of each variable, and of each trigger that is remembered, by its event."""

    values: dict[str, float]
    triggers: dict[str, bool]


class KineticSimulator(Simulator):
    """A kinetic model without switches. The `pinned` symbols are clamped, or follow signals."""

    _faint = _FAINT

    def __init__(self, model: KineticModel, settable: Settable, pinned: Collection[str]) -> None:
        super().__init__(settable, initial_values=True)
        equations = model.equations
        self.selection = {pool.id: f"[{pool.id}]" for pool in equations.species if not pool.is_amount}
        ruled = dict(equations.assignment_rules)
        # Compartments come first, because their size turns a concentration into an amount.
        self._variables = sorted(model.variables, key=lambda symbol: symbol not in equations.compartments)
        self._free = [symbol for symbol in self._variables if symbol not in ruled and symbol not in pinned]
        self._declared: dict[str, float] = {}
        self._assigned: dict[str, float] = {}
        self._reads_time = "symbols/time" in model.sbml
        self._volumes = self._state_volumes(model)
        self.scales, self._no_thresholds = self._scales(), np.full(self.size, np.inf)
        reacting = {species for reaction in equations.reactions for species, _ in reaction.stoichiometry}
        self._reacting = np.array([sid in reacting for sid in self.states], dtype=bool)
        self._may_run_out = np.isin(self.states, list(equations.in_divisors()))
        self._state_of = {self.selection.get(sid, sid): at for at, sid in enumerate(self.states)}

    def start(self, values: Mapping[str, float], first: Piece, after: Ending | None) -> None:
        """Go to time 0 with these initial values, and then take over what is carried from an earlier run."""
        inputs = self.settable.inputs
        wanted = {inputs[symbol]: value for symbol, value in values.items()}
        wanted |= zip(self.settable.piece, (first.stop, *first.coefficients), strict=False)
        self._reset(wanted)
        if after is not None:
            # What is not carried is set again too, since its compartment may get another size.
            starts = self._variable_values() | after.values
            for symbol in self._free:
                self.model.setValue(self.selection.get(symbol, symbol), starts[symbol])
        self._peaks = np.abs(self.state_vector())
        # The least size at which each state has crossed a threshold. It must be solved finely there too.
        self._thresholds = self._no_thresholds.copy()

    def _reset(self, wanted: dict[str, float]) -> None:
        if wanted != self._assigned:
            for sid in wanted.keys() - self._declared.keys():
                self._declared[sid] = self.model.getValue(f"init({sid})")
            for sid, value in ({sid: self._declared[sid] for sid in self._assigned} | wanted).items():
                self.model.setValue(f"init({sid})", value)
            self._assigned = wanted
        self.runner.resetAll()

    def state(self) -> Ending:
        return Ending(self._variable_values(), {})

    def _variable_values(self) -> dict[str, float]:
        return {symbol: self.model.getValue(self.selection.get(symbol, symbol)) for symbol in self._variables}

    def finer_tolerances(self, found: Vector) -> Tolerances | None:
        assert self._tolerances and self._selections is not None
        (rtol, atol, *_), last = self._tolerances, self.state_vector()
        least, lowest = self._faint * atol * self.scales, last.copy()
        if found.min(initial=0.0) < 0:
            for name, low in zip(self._selections, found.min(axis=0).tolist(), strict=False):
                if (at := self._state_of.get(name)) is not None and self._may_run_out[at]:
                    lowest[at] = min(lowest[at], low * self._volumes[at])
        if not (np.minimum(lowest, self._thresholds) < least).any():
            return None
        has_fallen = lowest < -_FAINT * atol * self.scales
        # A saturated rate is the same far below 0, so the solver can step past the end of its substrate.
        wary = bool((has_fallen & self._may_run_out).any())
        if wary or (has_fallen & self._reacting).any():
            return Tolerances(min(rtol, 1e-12), min(atol, 1e-14), wary=wary)
        peaks = np.maximum(np.abs(last), self._peaks)
        for name, peak in zip(self._selections, np.abs(found).max(axis=0).tolist(), strict=False):
            if (at := self._state_of.get(name)) is not None:
                peaks[at] = max(peaks[at], peak * self._volumes[at])
        peaks = np.minimum(peaks, self._thresholds)
        faint = (peaks > 0) & (peaks < least)
        scales = np.where(faint, np.maximum(peaks, _LEAST_SCALE * self.scales), self.scales)
        return Tolerances(rtol, atol, tuple(scales.tolist())) if faint.any() else None

    def _tolerances_after_failure(self) -> Tolerances | None:
        # A state that is too faint to be followed can stray into values from which the model blows up.
        assert self._tolerances
        is_faint = self._peaks < _FAINT * self._tolerances.atol * self.scales
        scales = np.where(is_faint, _LEAST_SCALE * self.scales, self.scales)
        return self._tolerances._replace(scales=tuple(scales.tolist())) if is_faint.any() else None

    def settle(self, start: float) -> None:
        seen = [self._settling_values()]
        peaks = np.abs(seen[0])
        # A variable's own scale is no finer than that to which it is solved.
        peaks[: self.size] = np.fmax(self._peaks, self.run_scales)
        time = start
        for check, later in enumerate(check_times(start, self._reads_time).tolist()):
            self.advance(time, later)
            time = later
            if not self.is_finite():
                raise RunEnded(Status.FAILED, f"a value is not finite by time {time:g}")
            seen.append(self._settling_values())
            peaks = np.fmax(peaks, np.abs(seen[-1]))
            at_rest = check >= RECORDED_ONLY and has_settled(seen[-1], seen[-2], seen[-3], peaks).all()
            if at_rest and not self._may_move_again(seen[-1], peaks):
                return
        raise RunEnded(Status.UNSETTLED, f"it still moves at time {time:g}")

    def _settling_values(self) -> Vector:
        """The states, and then anything else that can change."""
        return self.state_vector()

    def _may_move_again(self, values: Vector, peaks: Vector) -> bool:
        """Whether the run may not be over, though it had these values at the last two checks."""
        return False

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
        if not levels.any() and "symbols/time" not in self.settable.text:
            # A model that starts empty shows its scale in how fast it fills, unless an input is yet to come.
            levels = np.abs(self.runner.getRatesOfChange()) / sizes
        present = levels[levels > 0]
        return sizes * (min(1.0, float(np.median(present))) if len(present) else 1.0)
