"""The objective of public PEtab problems: its accuracy, and its cost beside training's and AMICI's.

    python scripts/benchmarks/gradients.py [--peers PYTHON] [--harder] [NAME ...]

PYTHON is as in `training.py`. Times are CPU times on one core, within about 0.1% of the nominal values.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from harness import duration, heading, ratio_row, row
from petab_problems import CORPUS, near_nominal, pypesto

import netuq as nq
from netuq.engines.kinetic.driver import execute
from netuq.training.likelihood.compiled import CompiledTarget


def each_point(function: Callable[[np.ndarray], object], points: np.ndarray) -> float:
    """CPU seconds for each point, at best of three calls after one that may compile."""
    times = []
    for _ in range(4):
        start = time.process_time()
        function(points)
        times.append(time.process_time() - start)
    return min(times[1:]) / len(points)


def inside_training(target: CompiledTarget, points: np.ndarray) -> float:
    """CPU seconds for each point in the compiled loop of a sampler, which pays for no Python."""
    bound = target.loop(len(points))[1]
    group, lane = np.divmod(np.arange(len(points)), bound.program.table.shape[2])
    bound.program.table[group, : points.shape[1], lane] = points
    return each_point(lambda _: execute(bound.program, bound.wanted), points)


def measure(path: Path, python: Path | None) -> None:
    problem = nq.load_problem(path)
    objective, points = problem.objective(), near_nominal(problem)
    heading(f"{path.parent.name}, with {len(problem.names)} parameters")
    # Some models blow up this near their best fit, and the time of a failed run says nothing.
    points = points[np.isfinite(objective(points))]
    batch = np.resize(points, (128 if path.parents[1].name == "benchmarks" else 8, points.shape[1]))

    error = objective.with_tolerance(1e-10).check_gradient()["error"].max(skipna=False)
    row("Error of the gradient at the nominal values, at 1e-10", f"{error:.0e}", "under 1e-4", error < 1e-4)
    row("The same at the default tolerance", f"{objective.check_gradient()['error'].max(skipna=False):.0e}")

    training = CompiledTarget(problem.plan, problem.prior).refined(points)
    paid = inside_training(training, batch)
    for tolerance in dict.fromkeys([float(f"{training.tolerance:.0e}"), objective.tolerance]):
        taken = each_point(objective.with_tolerance(tolerance), batch)
        what = f"A value in a batch at {tolerance:.0e}, against training's at {training.tolerance:.0e}"
        row(what, f"{duration(taken)} against {duration(paid)}", "at most twice", taken <= 2 * paid)

    peer = float(pypesto(python, path, problem, points, "gradient")["seconds"]) if python else None
    for what, taken in {
        "A gradient and Gauss-Newton matrix, in a batch": each_point(objective.derivatives, batch),
        "The same, one at a time": each_point(
            lambda rows: list(map(objective.derivatives, rows)), points[:4]
        ),
    }.items():
        if peer is None:
            row(what, duration(taken))
        else:
            ratio_row(what, taken, peer)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="PYTHON")
    parser.add_argument("--harder", action="store_true", help="the large problems, which take many minutes")
    parser.add_argument("names", nargs="*", default=[""], metavar="NAME")
    options = parser.parse_args()
    for path in sorted((CORPUS / ("harder" if options.harder else "benchmarks")).glob("*/*.yaml")):
        if path.parent.name.startswith(tuple(options.names)):
            measure(path, options.peers and options.peers.absolute())


if __name__ == "__main__":
    main()
