"""One model loaded into libRoadRunner, and how it is stepped through time."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import numpy as np
import roadrunner
from numpy.typing import NDArray

from netuq.engines.job import Status
from netuq.errors import InputError
from netuq.formats.sbml.settable import Settable
from netuq.model.signals import Piece

Vector = NDArray[np.float64]
Kept = TypeVar("Kept", bound="Simulator")

# Between two outputs of a time course, and within one window of the approach to a steady state.
_MOST_STEPS = 5_000_000
_MOST_STEPS_TO_SETTLE = _MOST_STEPS_FOR_FAINT = 100_000
_LEAST_STEPS_FOR_FAINT = 2_000
_KEPT_SIMULATORS = 8
_simulators: OrderedDict[Hashable, Any] = OrderedDict()
_lock = threading.RLock()


class Tolerances(NamedTuple):
    """The solver's error in each step. `atol` is multiplied by each state's scale, or by these `scales`.

    A `wary` run also takes steps so short that it sees every divisor change.
    """

    rtol: float
    atol: float
    scales: tuple[float, ...] = ()
    wary: bool = False


class RunEnded(Exception):
    """A run failed or did not settle. The message says how. It may succeed with the `finer` tolerances."""

    def __init__(self, status: Status, reason: str, finer: Tolerances | None = None) -> None:
        super().__init__(reason)
        self.status, self.finer = status, finer


@contextmanager
def exclusively() -> Iterator[None]:
    """Keep other threads from the shared simulators, and libRoadRunner from the terminal."""
    with _lock:
        level = roadrunner.Logger.getLevel()
        roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
        try:
            yield
        finally:
            roadrunner.Logger.setLevel(level)


def kept(structure: Hashable, make: Callable[[], Kept]) -> Kept:
    """The simulator of a structure, which is loaded unless it was among the last few in use."""
    simulator: Kept = _simulators.pop(structure, None) or make()
    _simulators[structure] = simulator
    if len(_simulators) > _KEPT_SIMULATORS:
        _simulators.popitem(last=False)
    return simulator


def load(text: str, *, initial_values: bool) -> Any:
    """A RoadRunner for SBML text. Code that sets initial values takes long to compile, so it is optional."""
    options = roadrunner.LoadSBMLOptions()
    options.mutableInitialConditions = initial_values
    options.conservedMoieties = False
    options.noDefaultSelections = True
    # Otherwise libRoadRunner keeps the code of every model that it has ever loaded.
    options.recompile = True
    # Optimising takes longer than most jobs, and makes a run hardly any faster.
    options.setLLJitOptimizationLevel(options.NONE)
    runner = roadrunner.RoadRunner()
    try:
        # Unlike `load`, this does not make an attribute for each ID, nor warn of those that it cannot make.
        runner._load(text, options)
    except RuntimeError as error:
        raise InputError(f"libRoadRunner cannot load the model: {_plain(error)}") from None
    return runner


class Simulator(ABC):
    """A loaded model. A subclass starts a run, and this class carries it to its end."""

    def __init__(self, settable: Settable, *, initial_values: bool) -> None:
        self.settable = settable
        self.runner = load(settable.text, initial_values=initial_values)
        self.model, self.integrator = self.runner.model, self.runner.integrator
        self._selections: Sequence[str] | None = None
        self._tolerances: Tolerances | None = None
        self._positions = {sid: at for at, sid in enumerate(self.model.getGlobalParameterIds())}
        self.size = len(self.runner.getRatesOfChange())
        self.states = [self.model.getStateVectorId(at) for at in range(self.size)]
        self.scales = np.ones(self.size)
        self._piece = self.indices(settable.piece)

    def indices(self, parameters: Sequence[str]) -> NDArray[np.int32]:
        """The positions of some global parameters."""
        return np.array([self._positions[sid] for sid in parameters], dtype=np.int32)

    @abstractmethod
    def settle(self, start: float) -> None:
        """Integrate from a time until nothing changes any more, or raise `RunEnded`."""

    @abstractmethod
    def state(self) -> Any:
        """What a later run needs in order to carry on from here."""

    def prepare(self, selections: Sequence[str], tolerances: Tolerances) -> None:
        """Choose what is read, and how exactly."""
        if selections != self._selections:
            self.runner.timeCourseSelections = list(selections) or ["time"]
            self._selections = selections
        if tolerances != self._tolerances:
            self.integrator.setValue("relative_tolerance", tolerances.rtol)
            self.run_scales = np.array(tolerances.scales or self.scales)
            if self.size:
                self.integrator.setValue("absolute_tolerance", (tolerances.atol * self.run_scales).tolist())
            self._most_steps = self._most_steps_for_faint() if tolerances.scales else _MOST_STEPS
            self._limit_steps(self._most_steps)
            self._tolerances = tolerances

    def follow(self, pieces: Sequence[Piece], times: Vector, steady: bool) -> Vector:
        """The selections at each time, and then at the steady state if that is asked for."""
        try:
            rows = self._follow(pieces, times)
            if steady:
                self._settle(pieces[-1].stop)
                rows.append(self.runner.getSelectedValues()[None])
        except RuntimeError as error:
            reason = f"the solver stopped near time {self.model.getTime():g} ({_plain(error)})"
            finer = None if "TOO_MUCH_WORK" in str(error) else self._tolerances_after_failure()
            raise RunEnded(Status.FAILED, reason, finer) from None
        return np.concatenate(rows) if len(rows) > 1 else rows[0]

    def advance(self, start: float, stop: float) -> None:
        """Carry on integrating, without a restart."""
        self.integrator.integrate(start, stop - start)

    def state_vector(self) -> Vector:
        """What the solver integrates, with species as amounts."""
        return np.array([self.model.getValue(sid) for sid in self.states])

    def is_finite(self) -> bool:
        """Whether all that the solver integrates is still a number."""
        return bool(np.isfinite(self.state_vector()).all())

    def finer_tolerances(self, found: Vector) -> Tolerances | None:
        """Those with which to repeat the run that just gave these selections, if it cannot be trusted."""
        return None

    def _tolerances_after_failure(self) -> Tolerances | None:
        """Those with which a run that the solver gave up deserves a second attempt."""
        return None

    def jacobian(self) -> Vector:
        """The derivative of each state's rate by each state, by one-sided differences that stay in range."""
        columns, rates = [], self.runner.getRatesOfChange()
        for sid, scale in zip(self.states, self.scales, strict=True):
            value = self.model.getValue(sid)
            step = -1e-7 * value if abs(value) > 1e-3 * scale else 1e-10 * scale
            self.model.setValue(sid, value + step)
            columns.append((self.runner.getRatesOfChange() - rates) / step)
            self.model.setValue(sid, value)
        return np.array(columns).reshape(self.size, self.size).T

    def _follow(self, pieces: Sequence[Piece], times: Vector) -> list[Vector]:
        """Integrate over all pieces, and give the selections at the times, in blocks of rows."""
        rows = []
        for piece in pieces:
            self._enter(piece)
            inside = times[times >= piece.start] if piece.start else times
            rows.append(self._through(piece, inside if piece is pieces[-1] else inside[inside < piece.stop]))
        return rows

    def _enter(self, piece: Piece) -> None:
        if len(self._piece):
            self.model.setGlobalParameterValues(self._piece, np.array([piece.stop, *piece.coefficients]))

    def _through(self, piece: Piece, times: Vector) -> Vector:
        """Integrate over a piece, and give the selections at some times within it."""
        # The solver cannot take a first step that is lost in the rounding of time.
        soon = piece.start * (1 + 1e-14) + 1e-20 * piece.stop + 1e-100
        if piece.stop <= soon:
            self.integrator.restart(piece.start)
            return np.tile(self.runner.getSelectedValues(), (len(times), 1))
        early = int(times.searchsorted(soon, "right"))
        grid = [piece.start, *times[early:].tolist()]
        rows = np.asarray(self.runner.simulate(times=grid if grid[-1] == piece.stop else [*grid, piece.stop]))
        # libRoadRunner writes its next results over these.
        return rows[: len(grid)].copy() if early == 1 else rows[[0] * early + list(range(1, len(grid)))]

    def _most_steps_for_faint(self) -> int:
        """A faint state that is rounding noise uses them all up, and a large model's steps are dear."""
        return max(_LEAST_STEPS_FOR_FAINT, int(_MOST_STEPS_FOR_FAINT / max(1, self.size / 70) ** 2))

    def _limit_steps(self, steps: int) -> None:
        self._step_limit = steps
        self.integrator.setValue("maximum_num_steps", steps)

    def _settle(self, start: float) -> None:
        self._limit_steps(_MOST_STEPS_TO_SETTLE)
        try:
            self.integrator.restart(start)
            self.settle(start)
        except RuntimeError as error:
            if "TOO_MUCH_WORK" not in str(error):
                raise
            raise RunEnded(Status.UNSETTLED, f"it still moves at time {self.model.getTime():g}") from None
        finally:
            self._limit_steps(self._most_steps)


def _plain(error: RuntimeError) -> str:
    """libRoadRunner's message without the C++ function that raised it."""
    return " ".join(str(error).split(", at ")[0].split("; In ")[0].split())[:400]
