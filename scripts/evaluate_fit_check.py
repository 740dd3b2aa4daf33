"""Counts how often the check of the fit flags a right and a wrong cascade, over 100 simulated data sets.

python scripts/evaluate_fit_check.py
"""

import netuq as nq

# Each problem, and the one whose model makes its data.
SOURCES = {
    "cascade-k4": "cascade-k4",
    "cascade-all": "cascade-all",
    "cascade-two-step-k4": "cascade-k4",
    "cascade-no-feedback-k4": "cascade-k4",
}
SEEDS = range(1000, 1100)


def main() -> None:
    for name, source in SOURCES.items():
        problem, truth, flagged, converged = nq.load_problem(name), nq.load_problem(source), 0, 0
        for seed in SEEDS:
            simulated = problem.replace(measurements=nq.simulate_measurements(truth, seed=seed))
            posterior = nq.train(simulated, seed=seed, workers=1, progress=False)
            converged += posterior.converged
            flagged += bool(posterior.check(engine="compiled", workers=1, progress=False).flagged)
        # Chains that have not converged flag nothing.
        print(
            f"{name}: {converged} of {len(SEEDS)} trainings converged, and {flagged} were flagged", flush=True
        )


if __name__ == "__main__":
    main()
