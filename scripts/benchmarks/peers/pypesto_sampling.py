"""Times pyPESTO's adaptive Metropolis with AMICI on a PEtab problem. It runs in the peers' own environment.

Usage: python pypesto_sampling.py PROBLEM.yaml CACHE_FOLDER STEPS OUTPUT.npz
"""

import logging
import os
import sys
import time
from pathlib import Path

import numpy as np


def main() -> None:
    path, cache, steps, output = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    # AMICI builds with the CMake and SWIG of this environment.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    import pypesto.petab
    import pypesto.sample

    name = path.parent.name
    importer = pypesto.petab.PetabImporter.from_yaml(
        str(path), output_folder=str(cache / name), model_name=name
    )
    problem = importer.create_problem(verbose=False)
    logging.disable(logging.CRITICAL)
    start = np.array(importer.petab_problem.x_nominal_free_scaled)
    np.random.seed(1)  # noqa: NPY002 (pyPESTO draws from NumPy's global state)
    sampler = pypesto.sample.AdaptiveMetropolisSampler({"show_progress": False})
    began = time.perf_counter()
    result = pypesto.sample.sample(problem, steps, sampler, x0=start).sample_result
    seconds = time.perf_counter() - began
    petab_problem, points = importer.petab_problem, result.trace_x[0]
    names = petab_problem.x_free_ids
    some = np.linspace(0, steps, 20, dtype=int)
    values = [petab_problem.unscale_parameters(dict(zip(names, points[at], strict=True))) for at in some]
    np.savez(
        output,
        seconds=seconds,
        samples=points,
        names=names,
        values=[[point[name] for name in names] for point in values],
        log_likelihood=(result.trace_neglogprior[0] - result.trace_neglogpost[0])[some],
    )


if __name__ == "__main__":
    main()
