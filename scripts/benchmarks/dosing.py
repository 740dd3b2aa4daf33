"""A model with dosing events, in a study and in training, beside a loop over a loaded libRoadRunner.

    python scripts/benchmarks/dosing.py

Each figure is CPU time for one run, on one core. libRoadRunner has its default tolerances. A study has
netuq's own, and training the one that it chooses for itself. Errors are medians.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from harness import heading, ratio_row

import netuq as nq
from netuq.engines.job import Job, Run
from netuq.engines.kinetic.engine import CompiledKineticEngine
from netuq.engines.roadrunner.engine import bare_roadrunner
from netuq.training.likelihood.compiled import CompiledTarget

# An oral drug with two compartments and saturable clearance, which lowers the production of a marker.
MODEL = """
gut -> plasma; ka * gut
plasma -> tissue; q * (plasma - tissue / 3)
plasma -> ; vmax * plasma / (km + plasma)
-> marker; kout * (1 - plasma / (ic50 + plasma))
marker -> ; kout * marker
gut = 0; plasma = 0; tissue = 0; marker = 1
ka = 1; q = 0.3; vmax = 20; km = 40; kout = 0.1; ic50 = 15
"""
DOSING = {
    "Twenty doses by the clock": "species due = 0.5; at (time >= due): gut = gut + 100, due = due + 12",
    "A dose whenever the level falls": "gut = 100; at (plasma < 10): gut = gut + 100",
}
NOMINAL = {"ka": 1, "q": 0.3, "vmax": 20, "km": 40, "kout": 0.1, "ic50": 15}
TIMES = np.linspace(0, 240, 25)
SAMPLES, PEER_SAMPLES, NOISE = 32_768, 100, 0.05


def cpu_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def loop(
    model: nq.KineticModel, rtol: float = 1e-6, atol: float = 1e-12
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from rows of parameters to the marker's time courses."""
    runner = bare_roadrunner(model, rtol=rtol, atol=atol)
    runner.timeCourseSelections = ["[marker]"]
    positions = np.array(list(map(runner.model.getGlobalParameterIds().index, NOMINAL)), dtype=np.int32)

    def courses(rows: np.ndarray) -> np.ndarray:
        found = []
        for values in rows:
            runner.reset()
            runner.model.setGlobalParameterValues(positions, values)
            found.append(np.asarray(runner.simulate(0, TIMES[-1], len(TIMES)))[:, 0])
        return np.array(found)

    return courses


def error(found: np.ndarray, exact: np.ndarray) -> float:
    return float(np.median(np.abs(found / exact - 1).max(axis=1)))


def compare(title: str, model: nq.KineticModel) -> None:
    generator = np.random.default_rng(1)
    nominal = np.array([list(NOMINAL.values())], dtype=float)
    rows = nominal * np.exp(generator.normal(0, 0.1, (SAMPLES, len(NOMINAL))))
    few, courses = rows[:PEER_SAMPLES], loop(model)
    exact, peers = loop(model, 1e-12, 1e-14)(few), courses(few)
    peer = cpu_seconds(lambda: courses(few)) / PEER_SAMPLES

    design = pd.DataFrame(rows, columns=list(NOMINAL))
    options = {"design": design, "readouts": "marker", "times": TIMES, "workers": 1}
    study = cpu_seconds(lambda: nq.uq.outputs(model, **options)) / SAMPLES
    job = Job(model, (Run(nq.Condition.of(None), ("marker",), tuple(TIMES)),), tuple(NOMINAL))
    ours = error(CompiledKineticEngine(job).run(few.T).values.T, exact)
    ratio_row(f"{title}: a study (error {ours:.0e} against {error(peers, exact):.0e})", study, peer, 25)
    # The tightest of these at which the loop is still the less accurate.
    loops = [loop(model, rtol) for rtol in (1e-9, 1e-8, 1e-7)]
    matched = next((tight for tight in loops if error(tight(few), exact) >= ours), courses)
    what = f"The same, against a loop of like accuracy (error {error(matched(few), exact):.0e})"
    ratio_row(what, study, cpu_seconds(lambda: matched(few)) / PEER_SAMPLES, 25)

    observed = courses(nominal)[0] + generator.normal(0, NOISE, len(TIMES))
    priors = {name: f"lognormal({np.log(value)}, 1)" for name, value in NOMINAL.items()}
    problem = nq.Problem(model, pd.DataFrame({"time": TIMES, "marker": observed}), priors=priors, noise=NOISE)
    points = problem.prior.scaled(design[list(problem.names)].to_numpy()[:2048])
    target = CompiledTarget(problem.plan, problem.prior).refined(points[:16])

    def log_likelihood(found: np.ndarray) -> np.ndarray:
        return -(((found - observed) / NOISE) ** 2 + np.log(2 * np.pi * NOISE**2)).sum(axis=1) / 2

    ours = np.median(np.abs(target(points[:PEER_SAMPLES]).log_likelihood - log_likelihood(exact)))
    theirs = np.median(np.abs(log_likelihood(peers) - log_likelihood(exact)))
    what = f"{title}: a likelihood in training (error {ours:.0e} against {theirs:.0e})"
    ratio_row(what, cpu_seconds(lambda: target(points)) / len(points), peer, 25)


def main() -> None:
    heading("Dosing events")
    with tempfile.TemporaryDirectory() as folder:
        for title, dosing in DOSING.items():
            path = Path(folder, "dosing.ant")
            path.write_text(f"{MODEL}{dosing}\n")
            compare(title, nq.load(path))


if __name__ == "__main__":
    main()
