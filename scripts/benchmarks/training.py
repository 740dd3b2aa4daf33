"""Training, beside a libRoadRunner loop and pyPESTO with AMICI.

    python scripts/benchmarks/training.py [--peers PYTHON]

PYTHON is that of an environment with `pypesto[amici,petab]`. AMICI compiles each model on the first run,
which takes minutes, and keeps it in that environment's folder `models`. In each comparison netuq runs on one
core, at the loosest tolerance at which its log-likelihoods are at least as accurate as the peer's.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from harness import SHARED, duration, heading, limit_row, process, ratio_row, row, seconds

import netuq as nq
from netuq.engines.roadrunner.engine import RoadRunnerEngine, bare_roadrunner
from netuq.training.likelihood.batched import Likelihood
from netuq.training.likelihood.compiled import CompiledTarget
from netuq.training.mcmc.convergence import diagnose

CASCADE = SHARED / "reference" / "cascade_petab" / "problem.yaml"
BENCHMARKS = SHARED / "corpus" / "petab" / "benchmarks"


def matched_tolerance(problem: nq.Problem, points: np.ndarray, peers: np.ndarray) -> tuple[float, str]:
    """The tolerance that is as accurate as the peer's log-likelihoods at these points, and both errors."""
    referee = Likelihood(problem, "roadrunner")
    referee.engine = RoadRunnerEngine(problem.plan.job, rtol=1e-13, atol=1e-18)
    exact = referee(points).log_likelihood
    # A point on a bound can leave its prior by rounding, so errors are compared by their median.
    theirs = np.median(np.abs(peers - exact))
    for tolerance in 10.0 ** -np.arange(4, 12):
        found = CompiledTarget(problem.plan, problem.prior, tolerance)(points).log_likelihood
        ours = np.median(np.abs(found - exact))
        if ours <= theirs:
            break
    return float(tolerance), f"error {ours:.0e} against {theirs:.0e}"


def likelihoods() -> None:
    problem = nq.load_problem(CASCADE)
    points = problem.prior.scaled(nq.train(problem, seed=1).values[::16])
    runner = bare_roadrunner(problem.model, rtol=1e-5, atol=1e-8)
    runner.timeCourseSelections = ["[K4]"]
    positions = np.array(list(map(runner.model.getGlobalParameterIds().index, problem.names)), dtype=np.int32)
    times, observed = np.array([[row.time, row.value] for row in problem.data]).T
    at, constant = times.astype(int), -len(times) * np.log(0.3 * np.sqrt(2 * np.pi))

    def loop() -> np.ndarray:
        found = []
        for values in np.exp(points):
            runner.reset()
            runner.model.setGlobalParameterValues(positions, values)
            residuals = observed - np.log10(0.001 + np.asarray(runner.simulate(0, 11, 12))[at, 0])
            found.append(constant - residuals @ residuals / (2 * 0.3**2))
        return np.array(found)

    tolerance, errors = matched_tolerance(problem, points, loop())
    peer, target = seconds(loop) / len(points), CompiledTarget(problem.plan, problem.prior, tolerance)
    ours = seconds(lambda: target(points), 10) / len(points)
    ratio_row(f"A cascade likelihood, against a libRoadRunner loop ({errors})", ours, peer, 25)
    taken, posterior = timed(problem, tolerance, steps=50_000)
    ratio_row("The same with all the work of training counted in", taken / posterior.evaluations, peer)


def timed(problem: nq.Problem, tolerance: float, **options: object) -> tuple[float, nq.Posterior]:
    """A whole training on one core, once the model is compiled."""
    found = []
    settings = {"seed": 1, "workers": 1, "tolerance": tolerance} | options
    nq.train(problem, **settings | {"steps": 30})
    return seconds(lambda: found.append(nq.train(problem, **settings)), 1), found[0]


def pypesto(python: Path, path: Path, steps: int) -> tuple[nq.Problem, float, str, dict[str, np.ndarray]]:
    """The problem, the matched tolerance with both errors, and what pyPESTO's run wrote."""
    script = Path(__file__).parent / "peers" / "pypesto_sampling.py"
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "peer.npz"
        command = [python, script, path, python.parents[1] / "models", str(steps), output]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"}
        )
        if done.returncode:
            raise SystemExit(done.stderr[-3000:])
        peer = dict(np.load(output))
    problem = nq.load_problem(path)
    order = [
        peer["names"].tolist().index(name.removeprefix("y0(").removesuffix(")")) for name in problem.names
    ]
    points = problem.prior.scaled(peer["values"][:, order])
    return problem, *matched_tolerance(problem, points, peer["log_likelihood"]), peer


def against_pypesto(python: Path) -> None:
    steps = 40_000
    problem, tolerance, errors, peer = pypesto(python, CASCADE, steps)
    theirs = peer["seconds"] / diagnose(peer["samples"][None, steps // 4 :])[0].min()
    taken, posterior = timed(problem, tolerance)
    ratio_row(
        f"An effective sample of the cascade, against pyPESTO ({errors})",
        taken / posterior.ess.min(),
        theirs,
        100,
    )
    for name in ("Boehm", "Crauste", "Elowitz", "Fujita"):
        (path,) = BENCHMARKS.glob(f"{name}*/*.yaml")
        problem, tolerance, errors, peer = pypesto(python, path, 1000)
        # The peer's own method, and then the default, whose steps cost more and go much further.
        for sampler in ("adaptive", "mixture"):
            taken, _ = timed(problem, tolerance, sampler=sampler, steps=1000, chains=16, start="nominal")
            what = f"A step of `{sampler}` on {name}, against pyPESTO ({errors})"
            ratio_row(what, taken / 16_000, peer["seconds"] / 1000, 5)


def commands() -> None:
    train = ("-m", "netuq", "train", "cascade-k4", "--seed", 1, "--workers", 2)
    short = (*train, "--steps", 30)
    with tempfile.TemporaryDirectory() as folder:
        empty = {"NETUQ_CACHE_DIR": folder, "NUMBA_CACHE_DIR": folder}
        first, again = (process(*short, environment=empty)[0] for _ in range(2))
    limit_row("First compilation of the cascade and of every kernel", first - again, 15)
    row("A training of 30 steps, warm", duration(again))
    process(*train, "--steps", 30, "--chains", 8)
    limit_row("`netuq train cascade-k4` to convergence, warm, on two cores", process(*train)[0], 10)
    paper = ("--sampler", "metropolis", "--chains", 8, "--steps", 1_500_000, "--thin", 1000)
    taken, megabytes = process(*train, *paper)
    limit_row("The paper's 12 million steps, on two cores", taken, 60)
    row("Their peak memory", f"{megabytes:.0f} MB", "under 500 MB", megabytes < 500)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, metavar="PYTHON")
    peers = parser.parse_args().peers
    heading("Training")
    likelihoods()
    if peers:
        against_pypesto(peers.absolute())
    else:
        row("Against pyPESTO", "not measured: give `--peers PYTHON`")
    commands()


if __name__ == "__main__":
    main()
