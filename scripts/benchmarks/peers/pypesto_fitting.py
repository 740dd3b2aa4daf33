"""Fits or profiles a PEtab problem with pyPESTO, AMICI and Fides. It runs in the peers' own environment.

Usage: python pypesto_fitting.py CACHE_FOLDER PROBLEM.yaml OUTPUT.json fit SECONDS
       python pypesto_fitting.py CACHE_FOLDER PROBLEM.yaml OUTPUT.json profile [PARAMETER ...]

A fit makes random starts until so many CPU seconds have passed. Profiles start at the published optimum.
"""

import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
import pypesto.optimize
import pypesto.profile
from pypesto_likelihood import petab_importer


def fit(problem: pypesto.Problem, seconds: float) -> dict:
    generator, found, start = np.random.default_rng(1), [], time.process_time()
    while time.process_time() - start < seconds:
        problem.set_x_guesses([problem.get_full_vector(generator.uniform(problem.lb, problem.ub))])
        result = pypesto.optimize.minimize(problem, optimizer(), n_starts=1, progress_bar=False)
        found.append(-result.optimize_result.fval[0])
    return {"seconds": time.process_time() - start, "log_likelihoods": found}


def profile(problem: pypesto.Problem, published: np.ndarray, names: list[str]) -> dict:
    inside = np.clip(published, problem.lb + 1e-6, problem.ub - 1e-6)
    problem.set_x_guesses([problem.get_full_vector(inside)])
    result = pypesto.optimize.minimize(problem, optimizer(), n_starts=1, progress_bar=False)
    positions = [problem.x_names.index(name) for name in names] or problem.x_free_indices
    start = time.process_time()
    result = pypesto.profile.parameter_profile(
        problem, result, optimizer(), profile_index=positions, progress_bar=False
    )
    seconds, curves = time.process_time() - start, {}
    for at in positions:
        path = result.profile_result.list[0][at]
        values = {"lin": np.array, "log": np.exp, "log10": lambda x: 10**x}[problem.x_scales[at]](
            path.x_path[at]
        )
        curves[problem.x_names[at]] = {
            "values": values.tolist(),
            "log_likelihoods": (-path.fval_path).tolist(),
        }
    return {"seconds": seconds, "curves": curves}


def optimizer() -> pypesto.optimize.Optimizer:
    return pypesto.optimize.FidesOptimizer(verbose=logging.CRITICAL)


def main() -> None:
    cache, path, output, task, *rest = sys.argv[1:]
    importer = petab_importer(Path(cache), Path(path))
    problem = importer.create_problem(
        objective=importer.create_objective_creator().create_objective(verbose=False)
    )
    logging.disable(logging.CRITICAL)
    if task == "fit":
        found = fit(problem, float(rest[0]))
    else:
        found = profile(problem, np.array(importer.petab_problem.x_nominal_free_scaled), rest)
    Path(output).write_text(json.dumps(found))


if __name__ == "__main__":
    main()
