"""A model's equations as something that carries many states through time. Arrays have a row per state."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import SETTLE_WITHIN_TAUS, Status
from netuq.engines.logic import dynamics
from netuq.engines.logic.structure import Structure
from netuq.engines.logic.system import build_system
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind

Floats = NDArray[np.float64]
_TAUS_TO_ARRIVE = 20


class Flow(ABC):
    """`names` are the columns of a state. A state that could not be found is NaN."""

    names: tuple[str, ...]
    engine: str
    # The model's own initial state, for the present values.
    initial: Floats

    def at(self, values: Floats) -> Self:
        """The same flow with these values of the varied parameters."""
        flow = copy.copy(self)
        flow._take(values)
        return flow

    @abstractmethod
    def _take(self, values: Floats) -> None: ...

    @abstractmethod
    def measured(self, states: Floats) -> Floats:
        """Coordinates in which a difference of 1 is large, for every variable."""

    def normalised(self, course: Floats) -> Floats:
        """Readings over time, with each variable on a linear scale that reaches about 1."""
        return self.measured(course)

    @abstractmethod
    def admissible(self, states: Floats) -> Floats:
        """Nearby states that respect what the model holds constant."""

    @abstractmethod
    def pushed(self, states: Floats, size: float, rng: np.random.Generator) -> Floats:
        """Admissible states at up to that measured distance, in random directions."""

    @abstractmethod
    def spans(self, states: Floats) -> list[float]:
        """For how long to follow these states in each round, until they count as unsettled."""

    @abstractmethod
    def carried(self, states: Floats, span: float) -> tuple[Floats, NDArray[np.bool_]]:
        """The states after a time, and which of them are instead the proven end of their way."""

    @abstractmethod
    def courses(self, states: Floats, span: float, points: int) -> Floats:
        """Evenly spaced readings from 0 to `span`, with axes state, time and name."""

    @abstractmethod
    def settled(self, states: Floats) -> Floats:
        """The steady state that each reaches."""


class LogicFlow(Flow):
    """A logic network on the compiled solvers, which plan it once for all spans."""

    engine = "compiled"

    def __init__(self, network: LogicNetwork, varied: Sequence[str] = ()) -> None:
        self.names, self._network = network.species_ids, network
        self._varied = [(found.kind, found.index) for found in map(network.parameter, varied)]
        everyone = set(range(len(self.names)))
        self._system, order, self._keys = build_system(network, Structure.of(network), everyone, self._varied)
        self._order, self._places = np.array(order), np.argsort(order)
        regulated = network.regulated_species
        self._unregulated = [at for at, id_ in enumerate(self.names) if id_ not in regulated]
        self._take(np.array([network.value_at(*key) for key in self._varied]))

    def _take(self, values: Floats) -> None:
        given = dict(zip(self._varied, values.tolist(), strict=True))

        def of_species(kind: str) -> Floats:
            own = self._network.value_at
            return np.array([given.get((kind, at), own(kind, at)) for at in range(len(self.names))])

        self._inputs = np.array([given[key] for key in self._keys], dtype=float)
        self._clamps, taus = of_species(Kind.CLAMP), of_species(Kind.TAU)
        self._taus = taus[np.isnan(self._clamps)] if np.isnan(self._clamps).any() else taus
        self._input_tau = taus[self._unregulated].max(
            where=np.isnan(self._clamps[self._unregulated]), initial=0
        )
        self.initial = self.admissible(of_species(Kind.Y0))
        # A species that is knocked out counts as off, on the usual scale.
        self._knocked_out = of_species(Kind.YMAX) == 0
        self.tops = np.where(self._knocked_out, 1.0, of_species(Kind.YMAX))

    def spread(self, shares: Floats) -> Floats:
        """Starts from uniform numbers. An input starts where it stays, or it would act as a pulse."""
        network, shares = self._network, shares.copy()
        for levels in network.genes.values():
            # Each level of the gene is as likely as any other, and none is on without those below.
            columns, steps = list(map(network.species_index, levels)), np.arange(1, len(levels) + 1)
            shares[:, columns] = np.clip((shares[:, columns[:1]] * (len(levels) + 1) - steps + 1) / 2, 0, 1)
        starts = shares * np.where(self._knocked_out, 0, self.tops)
        if self._input_tau:
            inputs = self._unregulated
            empty = self.admissible(np.zeros((1, len(self.names))))
            starts[:, inputs] = self.carried(empty, _TAUS_TO_ARRIVE * self._input_tau)[0][:, inputs]
        return starts

    def measured(self, states: Floats) -> Floats:
        return states / np.maximum(self.tops, 1.0)

    def admissible(self, states: Floats) -> Floats:
        return np.where(np.isnan(self._clamps), states, self._clamps)

    def pushed(self, states: Floats, size: float, rng: np.random.Generator) -> Floats:
        # Toward a random state, so that a level of 0 or 1 moves inward.
        return self.admissible(states + size * (self.tops * rng.random(states.shape) - states))

    def spans(self, states: Floats) -> list[float]:
        ends = [0, *2 ** np.arange(2, 11), SETTLE_WITHIN_TAUS]
        return list(np.diff(ends) * self._taus.max())

    def carried(self, states: Floats, span: float) -> tuple[Floats, NDArray[np.bool_]]:
        ends, proven = dynamics.carried(self._system, self._start(states), span)
        return ends[:, self._places], proven

    def courses(self, states: Floats, span: float, points: int) -> Floats:
        times = np.linspace(0, span, points)
        values, status = dynamics.time_courses(self._system, self._start(states), True, times, self._places)
        values[status != Status.OK] = np.nan
        return values

    def settled(self, states: Floats) -> Floats:
        values, status = dynamics.attractors(self._system, self._start(states), False)
        values[~np.isin(status, (Status.OK, dynamics.FORCED))] = np.nan
        return values[:, self._places]

    def _start(self, states: Floats) -> dynamics.Start:
        fastest, slowest = (np.full(len(states), tau) for tau in (self._taus.min(), self._taus.max()))
        ordered = np.ascontiguousarray(states[:, self._order])
        return dynamics.Start(np.tile(self._inputs, (len(states), 1)), ordered, fastest, slowest)
