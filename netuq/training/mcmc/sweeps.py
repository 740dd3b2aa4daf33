"""A problem as the componentwise sampler sees it, and one round of that sampler as a function of arrays."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import STEADY, UnsupportedError
from netuq.engines.logic.slices import LINES, slice_job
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

# Gates mix slowest, as their modes must travel down the ladder. So a step makes many exchanges: it moves the
# network in so many pieces, around each of which it sweeps the likelihood's own, cheap parameters so often.
_PIECES, _REPORT_SWEEPS = 8, 3
# Weights mix fastest, so a step moves half of them, but no fewer than this.
_FEWEST_WEIGHTS = 32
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
    judges where each step ends. Without a tape it judges every move.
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
            stated, own = np.split(each[:-1], [len(problem.stated)])
            self._weights, self._gates = stated[~prior.switch[stated]], switches
            self._between = [own] * _REPORT_SWEEPS if len(own) else []
            self.batch, self.cost = 32, sum(map(len, self.sweeps(block_generator(0))))
        else:
            blocks = [*filter(len, np.array_split(smooth, _MOST_BLOCKS)), *switches[:, None]]
            starts = np.cumsum([0, *map(len, blocks)])
            self.moves = self.moves._replace(members=np.concatenate(blocks), starts=starts)
            self.cost = len(blocks)

    def sweeps(self, generator: np.random.Generator) -> list[NDArray[np.intp]]:
        """The moves of a step on the tape, between each two exchanges. The reverse order is as likely."""
        weights = generator.permutation(self._weights)[: max(len(self._weights) // 2, _FEWEST_WEIGHTS)]
        sweeps = self._between.copy()
        for piece in np.array_split(generator.permutation(np.append(weights, self._gates)), _PIECES):
            sweeps += [piece, *self._between] if len(piece) else []
        return [moves[::-1].copy() for moves in reversed(sweeps)] if generator.integers(2) else sweeps

    def budget(self, points: Floats) -> int:
        if self.sliced:
            # A move of the likelihood's own parameters goes through the experiments.
            slices, moves = self.sliced.slices, np.concatenate(self.sweeps(block_generator(0)))
            lengths = np.append(np.diff(slices.ends[:, LINES]), len(slices.pairs))
            return int(_INSTRUCTIONS / (lengths.take(moves, mode="clip").mean() + _INSTRUCTIONS_PER_MOVE))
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
    """The `Step` that moves one parameter at a time."""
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
            self._exchange(self.walkers, int(self.generator.integers(2)), 1)
        elif self.target.exact:
            self._restart()
            self._sweep_on_tape(gain)
        else:
            self._sweep_and_judge(gain)

    def _sweep_on_engine(self, gain: float) -> None:
        walkers, candidate, moves = self.walkers, self._candidate, self.target.moves
        generator, count = self.generator, len(self.cold)
        order = range(self.target.cost)[:: -1 if generator.integers(2) else 1]
        candidate.position[:] = walkers.position
        for move in order:
            noise = generator.standard_normal((moves.starts[move + 1] - moves.starts[move], count))
            propose_move(moves, move, walkers, noise, candidate)
            new = (candidate.position != walkers.position).any(axis=1)
            candidate.log_likelihood[:] = walkers.log_likelihood
            candidate.log_likelihood[new] = self._judged(candidate.position, new)
            settle_move(moves, move, walkers, generator.random(count), gain, candidate)
            self.tallies[ACCEPTED] += walkers.chance / len(order)

    def _sweep_on_tape(self, gain: float) -> None:
        """After a restart, sweeps between exchanges. The reverse is as likely, so the whole is reversible.

        A state's tape fills a lane, so until the end it is the temperatures that change places.
        """
        target, walkers, memory, generator = self.target, self.walkers, self._memory, self.generator
        assert target.sliced and memory
        sweeps, parity, count = target.sweeps(generator), int(generator.integers(2)), len(self.cold)
        self._candidate.position[:] = walkers.position
        lanes = self._exchange_lanes(np.arange(count), parity, len(sweeps) + 1)
        for at, moves in enumerate(sweeps, start=1):
            run = sweep if moves[0] < len(target.sliced.slices.inputs) else sweep_reports
            noise, accepted = generator.standard_normal((len(moves), 1, count)), np.zeros(count)
            random = moves, noise, generator.random((len(moves), count))
            run(target.sliced, target.moves, memory, walkers, random, gain, self._candidate, accepted)
            self.tallies[ACCEPTED] += accepted[lanes] / target.cost
            lanes = self._exchange_lanes(lanes, parity + at, len(sweeps) + 1)
        for array in walkers:
            array[:] = array[lanes]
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

    def _exchange(self, walkers: Walkers, parity: int, per_step: int) -> None:
        refusals = np.zeros(len(self.cold))
        exchange(walkers, parity, self.generator.random(len(refusals)), refusals)
        self.tallies[REFUSED_EXCHANGE] += refusals / per_step

    def _exchange_lanes(self, lanes: NDArray[np.intp], parity: int, per_step: int) -> NDArray[np.intp]:
        """From the lane of each rung before an exchange, that after it. A rung takes its steps along."""
        walkers = self.walkers
        rungs = walkers._replace(
            position=lanes[:, None].astype(float),
            log_prior=walkers.log_prior[lanes],
            log_likelihood=walkers.log_likelihood[lanes],
            beta=walkers.beta[lanes],
        )
        self._exchange(rungs, parity, per_step)
        after = rungs.position[:, 0].astype(np.intp)
        walkers.beta[after], walkers.factor[after] = rungs.beta, walkers.factor[lanes]
        return after
