"""Starts runs of a logic network on libRoadRunner."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from netuq.engines.job import SETTLE_WITHIN_TAUS, SETTLED_BELOW, Run, Status
from netuq.engines.roadrunner.simulator import RunEnded, Simulator, Vector, kept
from netuq.errors import InputError
from netuq.formats.sbml.logic import Symbols
from netuq.formats.sbml.settable import settable_network
from netuq.model import maths
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import DRUG_KINDS, EQUATION_KINDS, REACTION_KINDS, SPECIES_KINDS_AND_CLAMP, Kind
from netuq.model.signals import Piece

# The kind and position of a parameter, and the form of the signal that drives it.
Drive = tuple[str, int, maths.Formula]
_KINDS = (*REACTION_KINDS, *EQUATION_KINDS)


class LogicSimulator(Simulator):
    """A network's wiring. A clamp is an infinite tau, so it needs no simulator of its own."""

    def __init__(self, network: LogicNetwork, drives: Sequence[Drive], drugs: Sequence[str]) -> None:
        free = replace(network, species=tuple(replace(each, clamp=None) for each in network.species))
        symbols = Symbols(free, drugs)
        sids, self._drugs = symbols.parameters, list(symbols.drugs)
        driven = {symbols.of(kind, index): form for kind, index, form in drives}
        super().__init__(settable_network(free, symbols, list(driven.items())), initial_values=False)
        self.species = symbols.species
        parameters = [sid for kind in _KINDS for sid in sids[kind]] + list(symbols.drugs.values())
        self._set = np.array([sid not in driven for sid in parameters])
        self._parameters = self.indices(parameters)[self._set]
        self._free = np.array([sid not in driven for sid in self.species])
        positions = {sid: at for at, sid in enumerate(self.model.getFloatingSpeciesIds())}
        self._floating = np.array(
            [positions[sid] for sid in self.species if sid not in driven], dtype=np.int32
        )
        tau_of = dict(zip(self.species, sids[Kind.TAU], strict=True))
        self._taus = self.indices([tau_of[sid] for sid in self.states])

    def start(self, numbers: Mapping[str, Vector]) -> None:
        """Set every parameter and every species, from the values of each kind."""
        doses = [numbers[kind][index] for kind, index in self._drugs]
        parameters, state = np.concatenate([*(numbers[kind] for kind in _KINDS), doses]), numbers[Kind.Y0]
        self.model.setGlobalParameterValues(self._parameters, parameters[self._set])
        if self.size:
            self.model.setFloatingSpeciesConcentrations(self._floating, state[self._free])

    def state(self) -> Vector:
        """The value of every species."""
        return np.array([self.model.getValue(sid) for sid in self.species])

    def settle(self, start: float) -> None:
        taus = self.model.getGlobalParameterValues(self._taus) if self.size else np.empty(0)
        taus[np.isinf(taus)] = 0
        elapsed, limit = 0.0, SETTLE_WITHIN_TAUS * taus.max(initial=0)
        while not (worst := np.abs(self.runner.getRatesOfChange() * taus).max(initial=0)) < SETTLED_BELOW:
            if math.isnan(worst):
                raise RunEnded(Status.FAILED, "a rate is not a number")
            if elapsed >= limit:
                raise RunEnded(Status.UNSETTLED, f"it still moves at time {start + limit:g}")
            later = min(max(1.25 * elapsed, elapsed + 4 * taus.max()), limit)
            self.advance(start + elapsed, start + later)
            elapsed = later

    def jacobian(self) -> Vector:
        moving = (
            np.isfinite(self.model.getGlobalParameterValues(self._taus)) if self.size else np.empty(0, bool)
        )
        return super().jacobian().compress(moving, axis=0).compress(moving, axis=1)


class LogicStarter:
    """Turns the values of a run into a simulator that stands at its start. Runs may set the `drugs`."""

    def __init__(self, network: LogicNetwork, drugs: Sequence[str]) -> None:
        self.network, self._drugs = network, drugs
        self._places: dict[str, tuple[str, int]] = {}
        self._selections: dict[tuple[str, ...], list[str]] = {}

    def start(
        self, run: Run, sample: Mapping[str, float], first: Piece, after: Vector | None
    ) -> tuple[LogicSimulator, list[str]]:
        """The simulator for a sample and a run, and its selections. `after` is the state to start from."""
        constants = run.condition.constants
        values = {**sample, **constants}
        drives = [(*self._place(name), signal.form) for name, signal in run.condition.signals.items()]
        switches = {name: values.pop(name) for name in list(values) if self._place(name)[0] == Kind.SWITCH}
        starter = self
        if any(switches.values()):
            starter, drives = self._switched(values, switches, drives)
            values = {}
        numbers = {kind: array.copy() for kind, array in starter._numbers.items()}
        for name, value in values.items():
            kind, index = self._place(name)
            numbers[kind][index] = value
        if after is not None:
            restarted = [index for kind, index in map(self._place, constants) if kind == Kind.Y0]
            numbers[Kind.Y0] = np.where(np.isin(np.arange(len(after)), restarted), numbers[Kind.Y0], after)
        clamped = ~np.isnan(numbers[Kind.CLAMP])
        if any(kind == Kind.TAU and clamped[index] for kind, index, _ in drives):
            raise InputError("The tau of a clamped species has no effect, so it cannot follow a signal.")
        numbers[Kind.TAU][clamped], numbers[Kind.Y0][clamped] = math.inf, numbers[Kind.CLAMP][clamped]
        simulator = kept(
            (starter._wiring, *drives), lambda: LogicSimulator(starter.network, drives, self._drugs)
        )
        simulator.start(numbers)
        if run.readouts not in self._selections:
            positions = map(self.network.species_index, run.readouts)
            self._selections[run.readouts] = [simulator.species[at] for at in positions]
        return simulator, self._selections[run.readouts]

    def _switched(
        self, values: dict[str, float], switches: dict[str, float], drives: list[Drive]
    ) -> tuple[LogicStarter, list[Drive]]:
        """The network with other gates, and the drives with the positions that their reactions have there."""
        freed = {self._place(name)[1] for name, value in values.items() if math.isnan(value)}
        species = [
            replace(species, clamp=None) if at in freed else species
            for at, species in enumerate(self.network.species)
        ]
        given = {name: value for name, value in values.items() if not math.isnan(value)}
        before = replace(self.network, species=tuple(species)).set(given)
        network = before.set(switches)
        moved = {id(reaction): at for at, reaction in enumerate(network.reactions)}
        followed = []
        for kind, index, form in drives:
            position = moved.get(id(before.reactions[index])) if kind in REACTION_KINDS else index
            if position is None:
                name = before.parameter_at(kind, index).name
                raise InputError(
                    f"{name} cannot follow a signal, because a switched gate replaces its reaction."
                )
            followed.append((kind, position, form))
        return LogicStarter(network, self._drugs), followed

    def _place(self, name: str) -> tuple[str, int]:
        if name not in self._places:
            parameter = self.network.parameter(name)
            self._places[name] = parameter.kind, parameter.index
        return self._places[name]

    @cached_property
    def _wiring(self) -> str:
        """What a simulator depends on, as text, whose hash is computed only once."""
        network = self.network
        rules = [(reaction.id, reaction.reactants, reaction.product) for reaction in network.reactions]
        dosed = [species.drugs for species in network.species]
        return repr((network.dialect, network.species_ids, rules, dosed, self._drugs))

    @cached_property
    def _numbers(self) -> dict[str, Vector]:
        owners = dict.fromkeys(REACTION_KINDS, self.network.reactions)
        parts = owners | dict.fromkeys((*SPECIES_KINDS_AND_CLAMP, *DRUG_KINDS), self.network.species)
        # None, for a species that is not clamped, becomes NaN.
        return {
            kind: np.array([getattr(part, kind) for part in some], dtype=float)
            for kind, some in parts.items()
        }
