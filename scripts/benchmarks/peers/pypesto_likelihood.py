"""Times pyPESTO's objective with AMICI on PEtab problems. It runs in the peers' own environment.

Usage: python pypesto_likelihood.py CACHE_FOLDER POINTS.npz PROBLEM.yaml OUTPUT.npz value|gradient

POINTS has the `names` of the parameters, and a row of `values` for each point, on the natural scale.
"""

import logging
import os
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

# A slow problem stops at this many seconds, after two points at least.
_ENOUGH = 1.0


def petab_importer(cache: Path, path: Path) -> Any:
    # AMICI builds with the CMake and SWIG of this environment.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    import petab.v1 as petab
    import pypesto.petab

    name, problem = path.parent.name, petab.Problem.from_yaml(str(path))
    if petab.lint.measurement_table_has_timepoint_specific_mappings(
        problem.measurement_df, allow_scalar_numeric_noise_parameters=True
    ):
        petab.flatten_timepoint_specific_output_overrides(problem)
    return pypesto.petab.PetabImporter(problem, output_folder=str(cache / name), model_name=name)


def main() -> None:
    cache, points, path, output = map(Path, sys.argv[1:5])
    orders = (0, 1) if sys.argv[5] == "gradient" else (0,)
    importer = petab_importer(cache, path)
    problem = importer.petab_problem
    # The likelihood alone: pyPESTO adds to its objective any priors that the table has.
    priors = ["objectivePriorType", "objectivePriorParameters"]
    problem.parameter_df = problem.parameter_df.drop(columns=priors, errors="ignore")
    objective = importer.create_objective_creator().create_objective(verbose=False)
    # The default of 10,000 is too few for Lang.
    objective.amici_solver.set_max_steps(10**6)
    # So that no gradient is worked out for a fixed parameter.
    free = importer.create_problem(objective=objective)
    logging.disable(logging.CRITICAL)
    given = np.load(points)
    nominal, found, seconds = dict(zip(problem.x_ids, problem.x_nominal, strict=True)), [], []
    for values in given["values"]:
        scaled = problem.scale_parameters(nominal | dict(zip(given["names"], values, strict=True)))
        point = np.array([scaled[name] for name in problem.x_free_ids])
        start = time.process_time()
        found.append(-free.objective(point, sensi_orders=orders, return_dict=True)["fval"])
        seconds.append(time.process_time() - start)
        if sum(seconds) > _ENOUGH and len(seconds) > 1:
            break
    np.savez(output, seconds=np.median(seconds), log_likelihood=found)


if __name__ == "__main__":
    main()
