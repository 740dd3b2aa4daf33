"""The likelihood of a kinetic problem as generated code: the solver, the observables and the noise."""

from __future__ import annotations

import threading

import numpy as np
from numpy.typing import NDArray

from netuq.engines.kinetic.driver import Program
from netuq.engines.kinetic.graph import Level, Node
from netuq.engines.kinetic.native import MachineCode
from netuq.engines.kinetic.schedule import Schedule, Table
from netuq.engines.kinetic.system import lower
from netuq.training.problem.plan import LOG_DENSITY, Plan, Term
from netuq.training.problem.priors import Prior

# Between two stops of a run.
MOST_STEPS = 20_000
_PER_CALL = 8
_COMPILING = threading.Lock()


class LikelihoodCode:
    """A table whose first rows take a point of the sampling scale.

    The results are in the rows `total`, which is the log-likelihood, and `status`, which is 0 if every run is
    OK. `predicted` and `noise` list a row for each measurement. Raises `UnsupportedError` for a model that
    the compiled engine cannot express.
    """

    def __init__(self, plan: Plan, prior: Prior) -> None:
        table = Table()
        points, values = table.allocate(len(prior.log)), np.arange(len(prior.log))
        x = table.graph.leaf(Level.RUN)
        exponentials = table.compute([table.graph("exp", x)], {x: points[prior.log]}, int(prior.log.sum()))
        values[prior.log] = exponentials[:, 0]
        self.schedule = Schedule(plan.job, table, values[plan.sources])
        pool = np.concatenate([self.schedule.values, values, table.constant(plan.constants)])
        rows = np.empty((3, len(plan.log_slopes)), dtype=np.int64)
        for term in plan.terms:
            rows[:, term.positions] = _measurement_rows(table, term, pool)
        self.predicted, self.noise, densities = rows
        self.total = _total(table, np.concatenate([table.constant([plan.log_jacobian]), densities]))
        self.status = _total(table, self.schedule.status)
        self.step_length = table.library.length(self.schedule.stepper.routine)
        self._codes: dict[int, MachineCode] = {}

    def program(self, lanes: int, samples: int, tolerance: float, most_steps: int) -> Program:
        """Space for one thread to work on that many samples. It is of use only while this object lives."""
        with _COMPILING:
            if lanes not in self._codes:
                self._codes[lanes] = self.schedule.compile(lanes)
        return self.schedule.program(self._codes[lanes], samples, tolerance, most_steps)


def _measurement_rows(table: Table, term: Term, pool: NDArray[np.int64]) -> NDArray[np.int64]:
    """The rows of the predictions, of the noises and of the log densities, with a column per measurement."""
    graph = table.graph
    named = {symbol: graph.leaf(Level.RUN) for symbol in term.symbols}
    outputs = [lower(graph, term.prediction, named), lower(graph, term.noise, named)]
    at_points = table.compute(
        outputs, dict(zip(named.values(), pool[term.slots], strict=True)), term.slots.shape[1]
    )
    observed, predicted, noise = (graph.leaf(Level.RUN) for _ in range(3))
    known = {
        "residual": observed - predicted,
        "noise": outputs[1] if outputs[1].level == Level.NEVER else noise,
    }
    rows = {observed: table.constant(term.observed), predicted: at_points[term.points, 0]}
    rows[noise] = at_points[term.points, 1]
    densities = table.compute([lower(graph, LOG_DENSITY[term.distribution], known)], rows, len(term.points))
    return np.array([rows[predicted], rows[noise], densities[:, 0]])


def _total(table: Table, rows: NDArray[np.int64]) -> int:
    """The row of the sum of some rows."""
    leaves: list[Node] = [table.graph.leaf(Level.RUN) for _ in range(_PER_CALL)]
    while len(rows) != 1:
        padding = table.constant(np.zeros(-len(rows) % _PER_CALL if len(rows) else _PER_CALL))
        columns = np.append(rows, padding).reshape(-1, _PER_CALL).T
        sums = table.compute(
            [table.graph.total(leaves)], dict(zip(leaves, columns, strict=True)), columns.shape[1]
        )
        rows = sums[:, 0]
    return int(rows[0])
