"""Training the weights and gates of a network on qualitative outcomes."""

import time
from functools import partial

import numpy as np
from harness import SHARED, duration, heading, limit_row, ratio_row, row, seconds

import netuq as nq
from netuq.training.likelihood.batched import Likelihood

PRIORS = {"vary": {"w": "uniform(0.8, 1)"}, "gates": 0.1, "seed": 1}


def timed(*arguments, **options) -> tuple[nq.Posterior, float]:
    start = time.perf_counter()
    return nq.train(*arguments, **PRIORS, **options), time.perf_counter() - start


def move_row(name: str, *arguments, **options) -> None:
    """One move, with all the sampler's work, beside the engine's likelihood of all experiments."""
    _, overhead = timed(*arguments, steps=12, workers=1, **options)
    posterior, taken = timed(*arguments, steps=72, workers=1, **options)
    whole, points = Likelihood(posterior.problem, "compiled"), np.tile(posterior.values[:64], (2, 1))
    ours = (taken - overhead) / (posterior.evaluations * 60 / 72)
    peer = seconds(partial(whole.at_values, points)) / len(points)
    ratio_row(f"{name}: a move on one core, against simulating every condition", ours, peer)


def main() -> None:
    heading("Training on outcomes")
    mechano = nq.load("mechano"), nq.load_experiments("mechano")
    timed(*mechano, steps=12)
    posterior, taken = timed(*mechano, steps=300, workers=2)
    limit_row("mechano: 124 weights and the 45 of 52 gates that can matter, 300 steps", taken, 60)
    row("Its largest R-hat", f"{posterior.rhat.max():.3f}", "below 1.05", posterior.rhat.max() < 1.05)
    posterior, taken = timed(*mechano, workers=2)
    reached = f"R-hat {posterior.rhat.max():.3f} and an effective sample size of {posterior.ess.min():,.0f}"
    row("The same with default settings", f"{duration(taken)}, to {reached}")
    move_row("mechano", *mechano)
    if (corpus := SHARED / "corpus").is_dir():
        network = nq.load(corpus / "netflux" / "logirx_hypertrophy.xlsx")
        rows = nq.load_experiments(corpus / "validation" / "logirx_gold_standard.xlsx", control="first")
        move_row("Hypertrophy, with a loop, at time 40", network, rows, rule="relative", until=40)


if __name__ == "__main__":
    main()
