"""A problem as the componentwise sampler sees it, and one round of that sampler as a function of arrays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, UnsupportedError
from netuq.engines.logic.slices import slice_job
from netuq.engines.logic.structure import Structure
from netuq.model.logic.network import LogicNetwork
from netuq.runtime.blocks import Arrays, block_generator
from netuq.sampling.metropolis import Floats, Walkers, accept, exchange
from netuq.training.likelihood.targets import EngineTarget
from netuq.training.mcmc.moves import (
    Candidate,
    Moves,
    Sliced,
    propose_move,
    restart,
    settle_move,
    sweep,
    sweep_reports,
)
from netuq.training.mcmc.proposals import NOTHING
from netuq.training.mcmc.random_walk import ACCEPTED, EVALUATED, FAILED, REFUSED_EXCHANGE, Segment
from netuq.training.problem.problem import Problem

# Gates mix slowest, so on a tape a step sweeps them this often before and after its sweep of everything.
_GATE_SWEEPS = 1
# Likewise the likelihood's own parameters, whose moves cost little.
_REPORT_SWEEPS = 5
# The default budget: instructions of a tape, with what a move costs beside its slice; or else runs.
_INSTRUCTIONS, _INSTRUCTIONS_PER_MOVE = 3 * 10**11, 200
_RUNS = {"compiled": 10_000_000, "roadrunner": 1_000_000}
# Where each move costs a whole simulation, the continuous parameters share this many.
_MOST_BLOCKS = 16
# The rounds of substitution that a tape tries for loops. It is of use if, on most of some draws of the prior,
# its log-likelihood is this close to the engine's.
_PASSES, _TRIAL_DRAWS, _CLOSE = (6, 24), 16, 0.5


class SweptTarget(EngineTarget):
    """The posterior through an engine, and where that helps also as slices of a tape: `sliced`.

    The tape is `exact` for steady states without loops. Otherwise it only leads the way, and the engine
    judges where each step ends. Without a tape it judges every move. `sweeps` has the moves of a step.
    """

    def __init__(self, problem: Problem, engine: str, refuse_ties: bool = False) -> None:
        super().__init__(problem, engine, refuse_ties)
        self.releases_gil, prior = self.likelihood.engine.releases_gil, problem.prior
        spread, each = prior.quantile(0.84) - prior.quantile(0.16), np.arange(len(prior.log) + 1)
        self.moves = Moves(each[:-1], each, prior.table, prior.log, prior.switch, 2 * spread)
        self.switches = tuple(np.flatnonzero(prior.switch).tolist())
        self.sliced, self.exact = self._tape(problem)
        smooth, switches = np.flatnonzero(~prior.switch), np.flatnonzero(prior.switch)
        if self.sliced:
            of_gates = [switches.copy()] * _GATE_SWEEPS if len(switches) else []
            stated, own = np.split(each[:-1], [len(problem.stated)])
            of_reports = [own] * _REPORT_SWEEPS if len(own) else []
            self.batch, self.sweeps = 32, [*of_reports, *of_gates, stated, *of_gates, *of_reports]
        else:
            blocks = [*filter(len, np.array_split(smooth, _MOST_BLOCKS)), *switches[:, None]]
            starts = np.cumsum([0, *map(len, blocks)])
            self.moves = self.moves._replace(members=np.concatenate(blocks), starts=starts)
            self.sweeps = [np.arange(len(blocks))]
        self.cost = sum(map(len, self.sweeps))

    def budget(self, points: Floats) -> int:
        if self.sliced:
            slices = self.sliced.slices
            return _INSTRUCTIONS // (len(slices.program) // len(slices.ends) + _INSTRUCTIONS_PER_MOVE)
        outcomes = self.likelihood.outcomes
        runs = len(self.likelihood.plan.job.runs) + (len(outcomes.assay.job.runs) if outcomes else 0)
        return _RUNS[self.likelihood.engine.name] // max(runs, 1)

    def _tape(self, problem: Problem) -> tuple[Sliced | None, bool]:
        outcomes, network = problem.outcomes, problem.model
        compiled = isinstance(network, LogicNetwork) and self.likelihood.engine.name == "compiled"
        if outcomes is None or problem.data or not (compiled and problem.stated):
            return None, False
        assay = problem.assay
        exact = outcomes.conventions.time == STEADY and not Structure(network).in_loops  # type: ignore[arg-type]
        points = problem.prior.quantile(block_generator(0).random((_TRIAL_DRAWS, len(problem.names))))
        wanted, found = None if exact else self(points).log_likelihood, np.empty(len(points))
        for passes in _PASSES:
            try:
                sliced = Sliced.of(slice_job(assay.job, assay.rows.T, passes), problem.reports)
            except UnsupportedError:
                break
            restart(sliced, self.moves, sliced.memory(len(points)), points, found)
            if wanted is None or np.median(np.abs(found - wanted)) < _CLOSE:
                return sliced, exact
        return None, False


def sweep_steps(
    target: SweptTarget, walkers: Walkers, segment: Segment, generator: np.random.Generator
) -> Arrays:
    """The `Step` that moves every parameter in turn."""
    ladders, kept = _Ladders(target, walkers, generator), []
    for step in range(segment.first, segment.first + segment.steps):
        ladders.step(0.0 if segment.learning == NOTHING else (step + 4.0) ** -0.5)
        if segment.thin and (step + 1) % segment.thin == 0:
            kept.append(np.column_stack([walkers.position, walkers.log_likelihood])[ladders.cold])
    shape = len(kept), ladders.cold.sum(), walkers.position.shape[1] + 1
    return {**walkers._asdict(), "tallies": ladders.tallies, "kept": np.reshape(kept, shape)}


class _Ladders:
    """Some whole chains, with the memory that their steps need."""

    def __init__(self, target: SweptTarget, walkers: Walkers, generator: np.random.Generator) -> None:
        self.target, self.walkers, self.generator = target, walkers, generator
        self.cold, count = walkers.beta == 1, len(walkers.beta)
        self.tallies = np.zeros((FAILED + 1, count))
        self._candidate = Candidate(np.empty_like(walkers.position), np.empty(count), np.empty(count))
        self._memory = target.sliced and target.sliced.memory(count)

    def step(self, gain: float) -> None:
        """One step, which tunes the moves if `gain` is above 0."""
        if self.target.sliced is None:
            self._sweep_on_engine(gain)
            self._exchange(int(self.generator.integers(2)), 1)
        elif self.target.exact:
            self._sweep_on_tape(gain)
        else:
            self._sweep_and_judge(gain)

    def _sweep_on_engine(self, gain: float) -> None:
        walkers, candidate, moves = self.walkers, self._candidate, self.target.moves
        order, noise, uniform = self._random(self.target.sweeps[0])
        candidate.position[:] = walkers.position
        for move, chances in zip(order, uniform, strict=True):
            propose_move(moves, move, walkers, noise, candidate)
            new = (candidate.position != walkers.position).any(axis=1)
            candidate.log_likelihood[:] = walkers.log_likelihood
            candidate.log_likelihood[new] = self._judged(candidate.position, new)
            settle_move(moves, move, walkers, chances, gain, candidate)
            self.tallies[ACCEPTED] += walkers.chance / len(order)

    def _sweep_on_tape(self, gain: float) -> None:
        """Sweeps between exchanges. The sequence is as likely as its reverse, so the whole is reversible."""
        target, walkers, memory = self.target, self.walkers, self._memory
        assert target.sliced and memory
        parity, accepted = int(self.generator.integers(2)), np.zeros(len(self.cold))
        exchanges = len(target.sweeps) + 1
        self._exchange(parity, exchanges)
        for at, moves in enumerate(target.sweeps, start=1):
            self._restart()
            self._candidate.position[:] = walkers.position
            run = sweep if moves[0] < len(target.sliced.slices.inputs) else sweep_reports
            run(
                target.sliced,
                target.moves,
                memory,
                walkers,
                self._random(moves),
                gain,
                self._candidate,
                accepted,
            )
            self._exchange(parity + at, exchanges)
        self.tallies[ACCEPTED] += accepted / target.cost
        self.tallies[EVALUATED] += target.cost

    def _sweep_and_judge(self, gain: float) -> None:
        """The surrogate transition method (Liu 2001, Monte Carlo Strategies in Scientific Computing, 9.4.3).

        A ladder sweeps on the tape. Its new state is then accepted as a whole, with the ratio of the engine's
        likelihood over the tape's at its first rung, after over before. So that rung is exact.
        """
        walkers, cold = self.walkers, self.cold
        before = Walkers(*map(np.array, walkers))
        self._restart()
        error = (before.log_likelihood - walkers.log_likelihood)[cold]
        self._sweep_on_tape(gain)
        true, nothing = self._judged(walkers.position, cold), np.zeros(len(error))
        # Tuning need not be exact, and must not cling to a start that the tape happens to underrate.
        uniform = nothing if gain else self.generator.random(len(error))
        judge = Walkers.start(nothing[:, None], nothing, error, 1.0)
        accept(judge, judge.position, nothing, true - walkers.log_likelihood[cold], uniform)
        walkers.log_likelihood[cold] = true
        refused = np.repeat(uniform >= judge.chance, len(cold) // len(error))
        for name in ("position", "log_prior", "log_likelihood"):
            getattr(walkers, name)[refused] = getattr(before, name)[refused]

    def _restart(self) -> None:
        target, walkers = self.target, self.walkers
        assert target.sliced and self._memory
        restart(target.sliced, target.moves, self._memory, walkers.position, walkers.log_likelihood)

    def _judged(self, points: Floats, wanted: NDArray[np.bool_]) -> Floats:
        """The engine's log-likelihood for some of the walkers."""
        found = self.target.likelihood(points[wanted])
        self.tallies[EVALUATED, wanted] += 1
        self.tallies[FAILED, wanted] += found.failed
        return found.log_likelihood

    def _exchange(self, parity: int, per_step: int) -> None:
        refusals = np.zeros(len(self.cold))
        exchange(self.walkers, parity, self.generator.random(len(refusals)), refusals)
        self.tallies[REFUSED_EXCHANGE] += refusals / per_step

    def _random(self, moves: NDArray[np.intp]) -> tuple[NDArray[np.intp], Floats, Floats]:
        """The moves, forward or backward; a normal number for each parameter; a uniform one for each move."""
        generator = self.generator
        return (
            moves[::-1].copy() if generator.integers(2) else moves,
            generator.standard_normal(self.walkers.position.shape),
            generator.random((len(moves), len(self.cold))),
        )
