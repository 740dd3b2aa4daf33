"""A likelihood of every public PEtab problem: in a batch beside pyPESTO with AMICI, and as a cold command.

    python scripts/benchmarks/petab_problems.py [--peers PYTHON] [--only batch|cold] [NAME ...]

PYTHON is as in `training.py`. The points lie within about 0.1% of the nominal values. Both sides run on one
core, and are timed by CPU time. netuq runs at the loosest tolerance at which its log-likelihoods are at least
as accurate as the peer's, judged by its own at a tolerance of 1e-11.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import SHARED, duration, heading, process, ratio_row, row

import netuq as nq
from netuq.training.likelihood.compiled import CompiledTarget

CORPUS = SHARED / "corpus" / "petab"
POINTS = 16
TARGETS = {"benchmarks": 60, "harder": 10}


def near_nominal(problem: nq.Problem) -> np.ndarray:
    """Points of the sampling scale, inside the prior."""
    prior, nominal = problem.prior, np.array([estimated.nominal for estimated in problem.estimated])
    values = nominal * np.exp(np.random.default_rng(1).normal(0, 0.001, (POINTS, len(nominal))))
    return prior.scaled(values).clip(prior.quantile(1e-9), prior.quantile(1 - 1e-9))


def pypesto(
    python: Path, path: Path, problem: nq.Problem, points: np.ndarray, timed: str = "value"
) -> dict[str, np.ndarray]:
    script = Path(__file__).parent / "peers" / "pypesto_likelihood.py"
    names = [name.removeprefix("y0(").removesuffix(")") for name in problem.names]
    with tempfile.TemporaryDirectory() as folder:
        given, output = Path(folder) / "points.npz", Path(folder) / "peer.npz"
        np.savez(given, names=names, values=problem.prior.natural(points))
        command = [python, script, python.parents[1] / "models", given, path, output, timed]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        if done.returncode:
            raise SystemExit(done.stderr[-3000:])
        return dict(np.load(output))


def each_likelihood(target: CompiledTarget, points: np.ndarray) -> float:
    """CPU seconds for each, in a batch of up to 256 that takes about a tenth of a second or more."""
    while True:
        # The first batch of a size may compile code of another width.
        target(points)
        start = time.process_time()
        target(points)
        taken = time.process_time() - start
        if taken > 0.1 or len(points) >= 256:
            return taken / len(points)
        points = np.vstack([points, points])


def batch(path: Path, python: Path | None) -> None:
    problem = nq.load_problem(path)
    points, name = near_nominal(problem), path.parent.name.split("_")[0]
    target = CompiledTarget(problem.plan, problem.prior)
    # Some models blow up this near their best fit, and the time of a failed run says nothing.
    points = np.resize(points[np.isfinite(target(points).log_likelihood)], points.shape)
    if python is None:
        row(name, duration(each_likelihood(target.refined(points), points)))
        return
    peer = pypesto(python, path, problem, points)
    shared = points[: len(peer["log_likelihood"])]
    exact = target.with_tolerance(1e-11)(shared).log_likelihood
    if not np.isfinite([exact, peer["log_likelihood"]]).all():
        row(name, "not compared: a run failed")
        return
    theirs = np.median(np.abs(peer["log_likelihood"] - exact))
    for tolerance in 10.0 ** -np.arange(4, 10.1, 0.5):
        target = target.with_tolerance(tolerance)
        ours = np.median(np.abs(target(shared).log_likelihood - exact))
        if ours <= theirs:
            break
    what = f"{name}, at a tolerance of {tolerance:.0e} (error {ours:.0e} against {theirs:.0e})"
    ratio_row(what, each_likelihood(target, points), float(peer["seconds"]), TARGETS[path.parents[1].name])


def cold(path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        empty = {"NETUQ_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
        taken, megabytes = process("-m", "netuq", "likelihood", path, environment=empty)
    measured = f"{duration(taken)}, {megabytes:.0f} MB"
    row(path.parent.name.split("_")[0], measured, "under 20 s and 1 GB", taken < 20 and megabytes < 1000)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="PYTHON")
    parser.add_argument("--only", choices=["batch", "cold"])
    parser.add_argument("names", nargs="*", default=[""], metavar="NAME")
    options = parser.parse_args()
    paths = [
        path
        for folder in TARGETS
        for path in sorted((CORPUS / folder).glob("*/*.yaml"))
        if path.parent.name.startswith(tuple(options.names))
    ]
    if options.only != "cold":
        heading("A likelihood in a batch" + (", against pyPESTO with AMICI" if options.peers else ""))
        for path in paths:
            batch(path, options.peers and options.peers.absolute())
    if options.only != "batch":
        heading("`netuq likelihood`, with empty caches")
        for path in paths:
            cold(path)


if __name__ == "__main__":
    main()
