"""Whether gradients, best fits, profiles and posteriors are right, always from uninformed nominal values.

    python scripts/evaluate_fitting.py [--only gradients|profiles|fits|training]
        [--peers PYTHON] [--whole] [NAME ...]

NAME is the start of a public PEtab problem's name. PYTHON has pyPESTO, as in `benchmarks/training.py`.
A fit runs on one core until it reaches the published optimum, or with `--whole` until it stops by itself.
Its limit in CPU seconds is that of two cores. libRoadRunner then works out the likelihood of its best point.
Training runs with its defaults on one core, and is interrupted at the CPU seconds of two minutes on two.
"""

import argparse
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import chi2, norm

import netuq as nq
from netuq.training.optimisation.multistart import Search
from netuq.training.optimisation.optima import HIT

sys.path.insert(0, str(Path(__file__).parent / "benchmarks"))
from fitting import CORPUS, problem_file, pypesto, uninformed
from harness import heading, row

FALL = chi2.ppf(0.95, 1) / 2
CPU_SECONDS = {"benchmarks": 2 * 60, "harder": 2 * 600}
CPU_SECONDS_OF_TRAINING = 2 * 120
# With more species, each exact difference takes many seconds, so a few parameters are drawn for the check.
LARGE, PARAMETERS_OF_LARGE = 100, 8


def gradient_error(path: Path) -> float:
    """At the likeliest of some draws. Where the likelihood is tiny, rounding leaves differences no digits."""
    problem, generator = nq.load_problem(path), np.random.default_rng(1)
    objective = problem.objective(tolerance=1e-10)
    large, names = len(problem.model.species_ids) > LARGE, objective.names
    shares = generator.uniform(0.3, 0.7, (7 if large else 64, len(names)))
    points = objective.prior.quantile(np.vstack([np.full(len(names), 0.5), shares]))
    checked = generator.choice(names, PARAMETERS_OF_LARGE, replace=False).tolist() if large else names
    return objective.check_gradient(points[objective.log_likelihood(points).argmax()], checked).error.max()


def gradients(what: str, paths: list[Path]) -> None:
    error = np.max(list(map(gradient_error, paths)))
    what = f"Gradient of {what}, against extrapolated differences"
    row(what, f"relative error {error:.0e}", "0.001", bool(error < 1e-3))


def closed_form() -> None:
    """On a log scale, decay is a straight line, whose intercept and slope have exactly quadratic profiles."""
    times, noise = np.arange(1.0, 9), 0.2
    logs = 1 - 0.3 * times + np.random.default_rng(1).normal(0, noise, len(times))
    with TemporaryDirectory() as folder:
        Path(folder, "decay.ant").write_text("A -> ; k * A; A = 1; k = 1")
        model = nq.load(Path(folder, "decay.ant"))
    problem = nq.Problem(
        model,
        pd.DataFrame({"observable": "y", "time": times, "value": np.exp(logs)}),
        observables={"y": nq.Observable("gain * A", noise, transformation="log")},
        priors={"gain": "loguniform(0.001, 1000)", "k": "uniform(0, 2)"},
    )
    design = np.column_stack([np.ones(len(times)), -times])
    best = np.linalg.lstsq(design, logs)[0]
    reach = noise * np.sqrt(2 * FALL * np.diag(np.linalg.inv(design.T @ design)))
    found = problem.prior.scaled(nq.profile(problem, seed=1, workers=1).table[["low", "high"]].to_numpy().T)
    error = np.abs((found - [best - reach, best + reach]) / reach).max()
    row(
        "Profiles of a decay, against the closed form",
        f"limits off by {error:.0e} half-widths",
        "0.01",
        error < 0.01,
    )


def against_pypesto(python: Path) -> None:
    path = problem_file("Boehm")
    ours = nq.profile(uninformed(path)[0], seed=1, workers=1)
    errors, same_sides = [], True
    for name, curve in pypesto(python, path, "profile")["curves"].items():
        logs, falls = np.log(curve["values"]), ours.fit.log_likelihood - np.array(curve["log_likelihoods"])
        for side, outermost in (("low", 0), ("high", -1)):
            limit = ours.intervals[name][side]
            same_sides &= (limit is None) == (falls[outermost] < FALL - 0.05)
            if limit is not None:
                errors.append(abs(np.interp(np.log(limit), logs, falls) - FALL))
    measured = f"at our {len(errors)} limits its log-likelihood differs by at most {max(errors):.3f}"
    measured += "; the same sides are open" if same_sides else "; other sides are open"
    row("Profiles of Boehm, against pyPESTO's", measured, "0.05", bool(same_sides and max(errors) < 0.05))


def best_fit(path: Path, whole: bool, seed: int) -> None:
    problem, published = uninformed(path)
    limit, start, first = CPU_SECONDS[path.parents[1].name], time.process_time(), None
    for found in Search(problem.objective(), seed).rounds({"workers": 1}):
        taken = time.process_time() - start
        if first is None and found.best > published - HIT:
            first = f"reached after {taken:.1f} CPU s and {len(found.ends):,} starts", taken
        if taken > limit or (first and not whole):
            break
    values = dict(zip(problem.names, problem.prior.natural(found.best_point).tolist(), strict=True))
    checked = nq.likelihood(problem, values, engine="roadrunner").log_likelihood
    measured = f"{found.best:.2f} (libRoadRunner {checked:.2f}), {first[0] if first else 'not reached'}"
    if whole:
        measured += f"; ended after {taken:.0f} CPU s, {'' if found.confirmed else 'not '}confirmed"
    met = bool(first and first[1] < limit and checked > published - HIT)
    row(f"Fit of {path.parent.name.split('_')[0]}", measured, f"{published:.2f} within {limit:,} CPU s", met)


def mirrored_modes(seed: int) -> None:
    """Absorption and elimination can be exchanged, with the volume times ke / ka. Only its prior differs."""
    times = np.array([0.25, 0.5, 1, 2, 4, 6, 8, 12])
    levels = 100 * 1.5 / (10 * (1.5 - 0.2)) * (np.exp(-0.2 * times) - np.exp(-1.5 * times))
    with TemporaryDirectory() as folder:
        Path(folder, "oral.ant").write_text("G -> A; ka * G; A -> ; ke * A; G = 100; A = 0; ka = 1; ke = 1")
        model = nq.load(Path(folder, "oral.ant"))
    priors = {"ka": "lognormal(0, 2)", "ke": "lognormal(0, 2)", "volume": "lognormal(2, 1)"}
    data = pd.DataFrame({"observable": "C", "time": times, "value": levels})
    problem = nq.Problem(model, data, observables={"C": "A / volume"}, priors=priors, noise=0.05)
    posterior = nq.train(problem, seed=seed, workers=1)
    heights = norm(2, 1).pdf(np.log([10, 10 * 0.2 / 1.5]))
    share, known = (posterior.values[:, 0] > posterior.values[:, 1]).mean(), heights[0] / heights.sum()
    met = bool(posterior.converged and abs(share - known) < 0.03)
    row("Training on two mirrored modes", f"one has the weight {share:.3f}", f"{known:.3f}", met)


def training(path: Path, seed: int) -> None:
    problem, start = uninformed(path)[0], time.process_time()
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS_OF_TRAINING)
    try:
        posterior = nq.train(problem, seed=seed, workers=1, progress=False)
        measured = f"R-hat {posterior.rhat.max():.3f} and ESS {posterior.ess.min():,.0f}"
        converged = posterior.converged
    except KeyboardInterrupt:
        measured, converged = "no draws", False
    signal.setitimer(signal.ITIMER_PROF, 0)
    measured += f" after {time.process_time() - start:.0f} CPU s"
    wanted = f"converged within {CPU_SECONDS_OF_TRAINING} CPU s"
    row(f"Training of {path.parent.name.split('_')[0]}", measured, wanted, converged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["gradients", "profiles", "fits", "training"], action="append")
    parser.add_argument("--peers", type=Path, metavar="PYTHON")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("names", nargs="*", metavar="NAME")
    options = parser.parse_args()
    wanted, named = (
        options.only or ["gradients", "profiles", "fits", "training"],
        list(map(problem_file, options.names)),
    )
    benchmarks, harder = (sorted((CORPUS / folder).glob("*/*.yaml")) for folder in CPU_SECONDS)
    heading("Fitting, from uninformed nominal values")
    if "gradients" in wanted:
        for path in named or benchmarks + harder:
            gradients(path.parent.name.split("_")[0], [path])
        for version in () if named else sorted((CORPUS / "test_suite").iterdir()):
            cases = sorted(version.glob("*/_????.yaml"))
            gradients(f"the {len(cases)} test cases of PEtab {version.name}", cases)
    if "profiles" in wanted:
        closed_form()
        if options.peers:
            against_pypesto(options.peers)
    if "fits" in wanted:
        for path in named or [*benchmarks, problem_file("Bachmann")]:
            best_fit(path, options.whole, options.seed)
    if "training" in wanted:
        mirrored_modes(options.seed)
        for path in named or benchmarks:
            training(path, options.seed)


if __name__ == "__main__":
    main()
