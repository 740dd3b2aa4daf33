"""On simulated dosing trials: how often `compare` prefers the model that made the data, how often the check
of the fit flags each model, and how much of a repeated trial the bands with noise cover.

python scripts/evaluate_comparison.py [TRIALS_OF_EACH_MODEL]
"""

import sys
from collections import Counter
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import netuq as nq

# A drug lowers pERK either by slowing its production or by speeding its removal.
MODEL = """
Gut -> Cp; ka * Gut;  Cp -> ; ke * Cp;  -> pERK; {production};  pERK -> ; {removal}
Gut = 0; Cp = 0; pERK = kin / kout; ka = 1.2; ke = 0.25; IC50 = 2; kin = 0.8; kout = 0.8; dose = 0
at (time >= 1): Gut = Gut + dose;  at (time >= 13): Gut = Gut + dose
"""
MECHANISMS = {
    "inhibits": {"production": "kin * IC50 / (IC50 + Cp)", "removal": "kout * pERK"},
    "stimulates": {"production": "kin", "removal": "kout * (1 + Cp / IC50) * pERK"},
}
TIMES = (1.5, 2, 3, 5, 9, 12, 14, 16, 24)
CONDITIONS = ("dose=1", "dose=5", "dose=25")
GELS = {"gel1": 1200, "gel2": 800, "gel3": 2200}


def dosing_problem(name: str, folder: Path) -> nq.Problem:
    path = folder / f"{name}.ant"
    path.write_text(MODEL.format(**MECHANISMS[name]))
    observables = {gel: nq.Observable(f"{gel}_scale * pERK", "sigma", "log") for gel in GELS}
    observables["Cp"] = nq.Observable("Cp", "sigma", "log")
    scales = {f"{gel}_scale": scale for gel, scale in GELS.items()}
    priors = dict.fromkeys(["ka", "ke", "IC50", "kout"], "lognormal(0, 1.5)") | {"sigma": "lognormal(-2, 1)"}
    rows = [
        nq.Measurement(each, time, 1.0, dose) for each, time, dose in product(observables, TIMES, CONDITIONS)
    ]
    return nq.Problem(
        nq.load(path),
        nq.Measurements(rows),
        observables=observables,
        parameters=scales | {"sigma": 0.1},
        priors=priors | dict.fromkeys(scales, "lognormal(7, 2)"),
    )


def covered(posterior: nq.Posterior, new: nq.Measurements, *, noise: bool) -> int:
    """How many of the new measurements lie inside the 80% bands."""
    table = posterior.predict(TIMES, all_conditions=True, observables=True, noise=noise, workers=1).table
    both = new.to_frame().rename(columns={"observable": "readout"}).merge(table)
    return int(both["value"].between(both["low"], both["high"]).sum())


def main(trials: int) -> None:
    with TemporaryDirectory() as folder:
        problems = {name: dosing_problem(name, Path(folder)) for name in MECHANISMS}
    counts: Counter[str] = Counter()
    for seed, (truth, _) in enumerate(product(problems, range(trials))):
        data, new = (nq.simulate_measurements(problems[truth], seed=2 * seed + repeat) for repeat in (0, 1))
        posteriors = {
            name: nq.train(problem.replace(measurements=data), seed=seed, ess=400, workers=1, progress=False)
            for name, problem in problems.items()
        }
        ranking = nq.compare(posteriors).ranking
        counts["the true model ranks first"] += int(ranking.index[0] == truth)
        counts["the other is called worse"] += int(ranking["worse"].drop(truth).sum())
        counts["the true model is called worse"] += int(ranking["worse"][truth])
        for name, posterior in posteriors.items():
            which = "the true model" if name == truth else "the other"
            counts[f"{which} converges"] += int(posterior.converged)
            counts[f"the check flags {which}"] += int(bool(posterior.check(workers=1).flagged))
        for words, noise in (("with noise", True), ("without noise", False)):
            counts[words] += covered(posteriors[truth], new, noise=noise)
    for words in ("with noise", "without noise"):
        total = 2 * trials * len(new)
        print(f"80% bands {words} cover {counts.pop(words) / total:.1%} of {total:,} new measurements")
    for words, count in counts.items():
        print(f"{words}: {count} of {2 * trials} trials")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 10)
