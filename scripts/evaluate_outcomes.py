"""The held-out and the calibration figures of docs/outcomes.md.

python scripts/evaluate_outcomes.py mechano|hypertrophy|calibration [--steps N] [--edges E] [--seeds 1 2 3]
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

import netuq as nq
from netuq.model.experiments import OUTCOMES

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"
# These were fixed before any held-out row was scored. Do not tune them to the figures below.
PRIORS = {"vary": {"w": "uniform(0.8, 1)"}, "gates": 0.1}
FOLDS, SEEDS = 5, (1, 2, 3)


def table_score(experiments, rows: pd.DataFrame, calls: pd.Series, keys: list[str]) -> float:
    """The held-out log score of a table of reports by the untrained call, with 1 added to each cell."""
    every, logs = experiments.to_frame().assign(call=calls), []
    for at, fold in rows["fold"].items():
        others = every.drop(rows.index[rows["fold"] == fold])
        alike = others.loc[(others[keys] == every.loc[at, keys]).all(axis=1), "observed"]
        logs.append(np.log(((alike == every.at[at, "observed"]).sum() + 1) / (len(alike) + 3)))
    return np.mean(logs)


def held_out(network, experiments, seeds, scoring, **options) -> None:
    """Print the scores of each seed, beside those of the tables on the same folds."""
    calls = nq.validate(network, experiments, **scoring).table["predicted"]
    for seed in seeds:
        start = time.process_time()
        posterior = nq.train(network, experiments, **PRIORS, folds=FOLDS, seed=seed, **scoring, **options)
        rows = posterior.held_out.table
        print(f"\nSeed {seed}, {time.process_time() - start:.0f} s of CPU\n{posterior.summary()}")
        print(f"Largest R-hat of a fold: {rows['fold_rhat'].max():.3f}")
        for keys in (["group"], ["call"], ["call", "group"]):
            print(f"A table by {' and '.join(keys)}: {table_score(experiments, rows, calls, keys):.3f}")
        print(posterior.reliability.round(3), flush=True)


def mechano(seeds=SEEDS, **options) -> None:
    held_out(nq.load("mechano"), nq.load_experiments("mechano"), seeds, {}, hold_out="inhibition", **options)


def hypertrophy(seeds=SEEDS, **options) -> None:
    network = nq.load(CORPUS / "netflux" / "logirx_hypertrophy.xlsx")
    experiments = nq.load_experiments(CORPUS / "validation" / "logirx_gold_standard.xlsx", control="first")
    held_out(network, experiments, seeds, {"rule": "relative", "threshold": 0.001, "until": 40}, **options)


def calibration(trials: int = 30, **options) -> None:
    """Draw weights and switches of mechano from the prior, simulate its experiments' reports, and train."""
    network, experiments = nq.load("mechano"), nq.load_experiments("mechano")
    priors = PRIORS["vary"] | {"switch": f"bernoulli({PRIORS['gates']})"}
    problem, found = (
        nq.Problem(network, outcomes=nq.Outcomes(experiments, alpha=0.05, beta=0.4), priors=priors),
        [],
    )
    for trial in range(trials):
        generator = np.random.default_rng(trial)
        point = problem.prior.natural(problem.prior.quantile(generator.random(len(problem.names))))
        truth = dict(zip(problem.names, point, strict=True))
        levels = nq.validate(network.set(truth), experiments)
        control, treatment = levels.control[:, None], levels.treatment[:, None]
        chances = problem.reports.probabilities(control, treatment, problem.reports.nominal)[..., 0].T
        rows = [
            replace(row, observed=generator.choice(OUTCOMES, p=p))
            for row, p in zip(experiments, chances, strict=True)
        ]
        posterior = nq.train(
            problem.replace(outcomes=problem.outcomes.with_rows(rows)), seed=trial, **options
        )
        gates = posterior.gates.assign(trial=trial)
        found.append(gates.assign(switched=[truth[f"switch({gate})"] for gate in gates.index]))
        print(f"Trial {trial + 1}: largest R-hat of a gate {gates['rhat'].max():.3f}", flush=True)
    table = pd.concat(found)
    bins = pd.cut(table["probability"], [0, 0.02, 0.08, 0.15, 0.5, 0.9, 1], include_lowest=True)
    table["variance"] = table["probability"] * (1 - table["probability"])
    sums = table.groupby(bins, observed=True).agg(
        gates=("trial", "size"),
        expected=("probability", "sum"),
        switched=("switched", "sum"),
        variance=("variance", "sum"),
    )
    print(sums.assign(sd=np.sqrt(sums.pop("variance"))).round(1))


if __name__ == "__main__":
    studies = {study.__name__: study for study in (mechano, hypertrophy, calibration)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--steps", type=int, help="Of each chain. Default: until training converges.")
    parser.add_argument("--edges", type=float, help="Also search all pairs, for about so many missing edges.")
    parser.add_argument("--seeds", type=int, nargs="+")
    parser.add_argument("--workers", type=int)
    arguments = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    studies[arguments.pop("study")](**arguments)
