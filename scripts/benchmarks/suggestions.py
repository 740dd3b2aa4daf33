"""Ranking the next experiment, and what following the advice is worth."""

from dataclasses import replace
from functools import partial

import numpy as np
from harness import duration, heading, limit_row, process, row, seconds

import netuq as nq

WEIGHTS = "uniform(0.8, 1)"


def width(posterior) -> str:
    """The geometric mean of the log-parameters' principal standard deviations, and the stiff directions."""
    directions = posterior.stiff_directions()
    return f"width {np.exp(np.log(np.log(directions.deviations)).mean()):.2f}, {len(directions)} stiff"


def main() -> None:
    heading("Suggestions")
    pairs = partial(nq.suggest, nq.load("mechano"), vary={"w": WEIGHTS}, samples=1000, seed=1)
    limit_row("mechano: 8,836 knockdown and readout pairs, 1,000 draws", seconds(pairs), 5)
    taken, _ = process("-m", "netuq", "suggest", "mechano", "--vary", f"w={WEIGHTS}")
    limit_row("The same as a command", taken, 5)
    problem = nq.load_problem("cascade-k4")
    posterior = nq.train(problem, seed=1)
    readings = partial(nq.suggest, posterior, replicates=3, seed=1)
    row("cascade-k4: 48 readings and 4 time series, 4,000 draws", duration(seconds(readings, 2)))
    row("cascade-k4: its posterior", width(posterior))
    series = readings().table.query("points > 1")
    for which, (_, candidate) in zip(("best", "worst"), series.iloc[[0, -1]].iterrows(), strict=True):
        planned = nq.Measurements([replace(old, observable=candidate["readout"]) for old in problem.data])
        new = nq.simulate_measurements(problem.replace(measurements=planned), seed=2)
        what = f"Trained on the {which} series too ({candidate['readout']}, {candidate['gain']:.1f} bits)"
        row(what, width(posterior.train_again(new, seed=1)))


if __name__ == "__main__":
    main()
