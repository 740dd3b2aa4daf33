"""The libRoadRunner engine. It runs any model from its SBML, and is the referee of the compiled engines."""

from __future__ import annotations

import math
from collections import Counter
from functools import cached_property
from itertools import product
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, Batch, Engine, Job, Run, Status
from netuq.engines.roadrunner.clock_ids import without_clock_ids
from netuq.engines.roadrunner.kinetic_start import KineticStarter
from netuq.engines.roadrunner.logic import LogicStarter
from netuq.engines.roadrunner.simulator import RunEnded, Simulator, Tolerances, Vector, exclusively
from netuq.errors import InputError, SimulationError, listed
from netuq.formats.sbml.logic import drug_names
from netuq.model.base import Model
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, kind_of
from netuq.model.signals import Piece, pieces

RTOL, ATOL = 1e-10, 1e-12


class _Plan(NamedTuple):
    """A run's finite times, and the pieces of time that lead to the last of them or to a constant input."""

    times: Vector
    pieces: list[Piece]
    steady: bool


class RoadRunnerEngine(Engine):
    """Integrates with CVODE, also to a steady state: a root finder may stop on an unstable point."""

    name: ClassVar[str] = "roadrunner"
    releases_gil: ClassVar[bool] = False

    def __init__(self, job: Job, *, rtol: float = RTOL, atol: float = ATOL) -> None:
        super().__init__(job)
        if not (0 < rtol < 1 and 0 < atol < math.inf):
            raise InputError(f"rtol must lie between 0 and 1, and atol above 0, not {rtol:g} and {atol:g}.")
        self.tolerances = Tolerances(float(rtol), float(atol))

    def __getstate__(self) -> dict[str, Any]:
        return {"job": self.job, "tolerances": self.tolerances}

    def for_job(self, job: Job) -> RoadRunnerEngine:
        return RoadRunnerEngine(job, rtol=self.tolerances[0], atol=self.tolerances[1])

    def run(self, samples: NDArray[np.float64]) -> Batch:
        job, count = self.job, samples.shape[1]
        values = np.full((job.offsets[-1], count), np.nan)
        status = np.zeros((len(job.runs), count), dtype=np.int8)
        columns = [dict(zip(self._runnable.varied, column, strict=True)) for column in samples.T.tolist()]
        # A sample can change a network's structure, and a run that of a kinetic model. Each is loaded once.
        order = list(product(range(len(job.runs)), range(count)))
        if any(kind_of(name) == Kind.SWITCH for name in job.varied):
            order.sort(key=lambda pair: pair[1])
        followers = Counter(run.after for run in job.runs)
        ends: dict[tuple[int | None, int], Any] = {}
        with exclusively():
            for at, sample in order:
                after = job.runs[at].after
                if after is not None and status[after, sample]:
                    status[at, sample] = status[after, sample]
                    continue
                try:
                    found, simulator = self._one(at, columns[sample], ends.get((after, sample)))
                except RunEnded as end:
                    status[at, sample] = end.status
                    continue
                values[job.offsets[at] : job.offsets[at + 1], sample] = found.ravel()
                if followers[at]:
                    ends[at, sample] = simulator.state()
        return Batch(values, status)

    def single(self) -> Vector:
        """The first run, without a sample, by time and readout. Raises `SimulationError` with the cause.

        Unlike in a batch, a readout that a rule leaves undefined, such as 0/0 at the start, stays as NaN.
        """
        with exclusively():
            return self._first()[0]

    def is_stable(self) -> bool:
        """Whether, where the first run ends, no eigenvalue of the Jacobian has a positive real part."""
        with exclusively():
            jacobian = self._first()[1].jacobian()
        eigenvalues = np.linalg.eigvals(np.nan_to_num(jacobian, posinf=1e100, neginf=-1e100))
        # A conserved total has the eigenvalue 0, to within the error of the differences.
        noise = 1e-5 * np.abs(eigenvalues) + 1e-8 * np.abs(eigenvalues).max(initial=0)
        return not (eigenvalues.real > noise + 1e-6 * isinstance(self.job.model, LogicNetwork)).any()

    def _first(self) -> tuple[Vector, Simulator]:
        try:
            return self._one(0, {}, None, undefined_allowed=True)
        except RunEnded as end:
            raise ended(self.job.model, end.status, str(end)) from None

    def _one(
        self, at: int, sample: dict[str, float], after: Any, undefined_allowed: bool = False
    ) -> tuple[Vector, Simulator]:
        run = self.job.runs[at]
        # A clamp of NaN leaves its species free.
        if not all(
            math.isfinite(v) or (math.isnan(v) and kind_of(n) == Kind.CLAMP) for n, v in sample.items()
        ):
            raise RunEnded(Status.FAILED, "a parameter is not a finite number")
        try:
            found, simulator = self._attempt(at, sample, after, self.tolerances)
            finer = simulator.finer_tolerances(found)
        except RunEnded as end:
            if end.finer is None:
                raise
            try:
                (found, simulator), finer = self._attempt(at, sample, after, end.finer), None
            except RunEnded:
                raise end from None
        if finer:
            try:
                found, simulator = self._attempt(at, sample, after, finer)
            except RunEnded:
                if not finer.scales:
                    raise
                # What seemed a faint state was rounding noise, which no solver can follow.
                found, simulator = self._attempt(at, sample, after, self.tolerances)
        undefined = run.undefined(found)
        if undefined.any() and not (undefined_allowed and simulator.is_finite()):
            time, _ = np.argwhere(undefined)[0]
            names = listed(np.array(run.readouts)[undefined[time]])
            raise RunEnded(Status.FAILED, f"{names} is not a finite number at time {run.times[time]:g}")
        return found, simulator

    def _attempt(
        self, at: int, sample: dict[str, float], after: Any, tolerances: Tolerances
    ) -> tuple[Vector, Simulator]:
        plan = self._plans[at]
        starter = self._wary_starter if tolerances.wary else self._starter
        try:
            simulator, selections = starter.start(self._runnable.runs[at], sample, plan.pieces[0], after)
        except RuntimeError as error:
            raise RunEnded(Status.FAILED, f"it cannot be started ({error})") from None
        simulator.prepare(selections, tolerances)
        return simulator.follow(plan.pieces, plan.times, plan.steady)[:, : len(selections)], simulator

    @cached_property
    def _runnable(self) -> Job:
        return without_clock_ids(self.job.as_kinetic() if self.job.needs_equations else self.job)

    @cached_property
    def _starter(self) -> LogicStarter | KineticStarter:
        model = self._runnable.model
        assert isinstance(model, LogicNetwork | KineticModel)
        if isinstance(model, KineticModel):
            return KineticStarter(model)
        assigned = (name for run in self.job.runs for name, _ in run.condition)
        return LogicStarter(model, drug_names([*self.job.varied, *assigned]))

    @cached_property
    def _wary_starter(self) -> KineticStarter:
        model = self._runnable.model
        assert isinstance(model, KineticModel)
        return KineticStarter(model, wary=True)

    @cached_property
    def _plans(self) -> list[_Plan]:
        return [_plan(run) for run in self._runnable.runs]


def _plan(run: Run) -> _Plan:
    steady, signals = run.times[-1] == STEADY, list(run.condition.signals.values())
    times = run.times[: len(run.times) - steady]
    until = max([0.0, *times[-1:], *(signal.constant_from for signal in signals if steady)])
    return _Plan(
        np.array(times, dtype=float), pieces(signals, until) if signals else [Piece(0.0, until, ())], steady
    )


def ended(model: Model, status: Status, reason: str = "") -> SimulationError:
    """The error for a single run that is not OK."""
    cause = f": {reason}" if reason else ""
    if status == Status.UNSETTLED:
        return SimulationError(
            f"{model.name} reaches no steady state{cause}. It may oscillate or grow: simulate it to see. "
            "`attractors` gives the period and the amplitude of a cycle."
        )
    return SimulationError(
        f"The simulation of {model.name} failed{cause}. Check its parameters and initial values."
    )


def bare_roadrunner(model: Model, *, rtol: float = 1e-6, atol: float = 1e-8) -> Any:
    """A new RoadRunner with the model's SBML, loaded as any user would, for comparisons.

    A network's IDs are those of `netuq.formats.sbml.logic.Symbols`, such as `w_r5` and `ymax_Akt`.
    """
    import roadrunner

    from netuq.formats.sbml.core import to_sbml

    runner = roadrunner.RoadRunner(to_sbml(model))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = rtol, atol
    return runner
