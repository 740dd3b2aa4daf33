"""A training problem that is a linear regression, so that its best fit and its profiles have closed forms."""

import numpy as np
from problems import kinetic, rows

import netuq as nq

TIMES = np.arange(1.0, 9)
LOGS = 1 - 0.3 * TIMES + np.random.default_rng(1).normal(0, 0.2, len(TIMES))
DESIGN = np.column_stack([np.ones(len(TIMES)), -TIMES])
PRIORS = {"gain": "loguniform(0.001, 1000)", "k": "uniform(0, 2)"}


def regression(formula="gain * A / 2", noise="sigma", **priors):
    """On the log scale, a straight line with intercept ln gain and slope -k."""
    data = rows(*(("y", time, np.exp(log)) for time, log in zip(TIMES, LOGS, strict=True)))
    observables = {"y": nq.Observable(formula, noise, "log")}
    of_noise = {"sigma": "loguniform(0.001, 10)"} if noise == "sigma" else {}
    return nq.Problem(kinetic(), data, observables=observables, priors=PRIORS | of_noise | priors)
