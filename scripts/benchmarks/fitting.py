"""Best fits and profiles beside pyPESTO with AMICI and Fides, both on one core and timed by CPU time.

    python scripts/benchmarks/fitting.py --peers PYTHON [--seconds 60] [--only fit|profile] [NAME ...]

PYTHON is as in `training.py`. The peer makes random starts for that many seconds, and netuq for a sixth.
A hit is a start that ends at most 0.1 below the published optimum. Most of netuq's starts go on from earlier
ones, so a hit counts only once for all starts that go back to the same random point. Both sides profile every
parameter of Boehm from its best fit. Neither side's compiling is timed.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import SHARED, heading, ratio_row, row

import netuq as nq
from netuq.training.optimisation.multistart import Search
from netuq.training.optimisation.optima import HIT

CORPUS = SHARED / "corpus" / "petab"
TARGET = 20


def problem_file(name: str) -> Path:
    return next(
        path for folder in ("benchmarks", "harder") for path in (CORPUS / folder).glob(f"{name}*/*.yaml")
    )


def uninformed(path: Path) -> tuple[nq.Problem, float]:
    """The problem with its nominal values in the middle of their bounds, and the published log-likelihood."""
    problem = nq.load_problem(path)
    objective = problem.objective(tolerance=1e-9)
    middle = problem.prior.natural(objective.bounds.mean(axis=1))
    published = objective.log_likelihood(objective.nominal)
    return problem.set(dict(zip(problem.names, middle.tolist(), strict=True))), published


def pypesto(python: Path, path: Path, *task: object) -> dict:
    script = Path(__file__).parent / "peers" / "pypesto_fitting.py"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "peer.json"
        command = [
            python.absolute(),
            script,
            python.absolute().parents[1] / "models",
            path,
            output,
            *map(str, task),
        ]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        if done.returncode:
            raise SystemExit(done.stderr[-3000:])
        return json.loads(output.read_text())


def fits(name: str, python: Path, seconds: float) -> None:
    path = problem_file(name)
    problem, published = uninformed(path)
    objective = problem.objective()
    next(Search(objective, seed=0).rounds({"workers": 1}))
    start = time.process_time()
    for found in Search(objective, seed=1, starts=10**6).rounds({"workers": 1}):
        if (taken := time.process_time() - start) > seconds / 6:
            hits = len(np.unique(found.families[found.end_values > published - HIT]))
            break
    peer = pypesto(python, path, "fit", seconds)
    theirs = int((np.array(peer["log_likelihoods"]) > published - HIT).sum())
    what = f"{name}: {hits} hits in {len(found.ends):,} starts"
    what += f", against {theirs} in {len(peer['log_likelihoods'])}"
    if hits and theirs:
        ratio_row(f"{what}; time for a hit", taken / hits, peer["seconds"] / theirs, TARGET)
    else:
        row(what, f"no ratio, from {taken:.0f} s against {peer['seconds']:.0f} s", f"{TARGET} times")


def profiles(python: Path) -> None:
    path = problem_file("Boehm")
    best = nq.fit(uninformed(path)[0], seed=1, workers=1)
    start = time.process_time()
    nq.profile(best, seed=1, workers=1)
    taken = time.process_time() - start
    ratio_row("Boehm: all 9 profiles", taken, pypesto(python, path, "profile")["seconds"], TARGET)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="PYTHON", required=True)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--only", choices=["fit", "profile"])
    parser.add_argument("names", nargs="*", default=["Boehm"], metavar="NAME")
    options = parser.parse_args()
    heading("Fits and profiles, against pyPESTO with AMICI and Fides")
    for name in options.names if options.only != "profile" else ():
        fits(name, options.peers, options.seconds)
    if options.only != "fit":
        profiles(options.peers)


if __name__ == "__main__":
    main()
