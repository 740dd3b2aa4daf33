"""Scores the samples of a design against experiments, keeping little of each."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.sampling.designs import Floats
from netuq.uq.data_errors import Reports
from netuq.validation.assay import Assay
from netuq.validation.conventions import CALLS


@dataclass(frozen=True, eq=False)
class Scorer:
    """Reduces a block to its scores. With `reports`, the last rows of a sample resample the outcomes."""

    assay: Assay
    reports: Reports | None = None

    def __call__(self, samples: Floats, batch: Batch) -> Arrays:
        from netuq.validation.kernels import tally

        observed = self.assay.observed[:, None]
        if self.reports is not None:
            samples, shares = np.split(samples, [-len(observed)])
            observed = self.reports.resampled(shares)
        calls = self.assay.calls(samples, batch)
        right = calls == observed
        counts = np.zeros((2, calls.shape[1]), dtype=np.int32)
        by_call = np.empty((len(calls), len(CALLS)), dtype=np.int64)
        tally(calls, right, counts, by_call)
        return {"counts": counts, "calls": by_call, "right": right}


class Scores(NamedTuple):
    """`correct` and `undetermined` count experiments for each sample.

    `calls` counts samples for each experiment and prediction, and `right` counts those that predict each
    experiment correctly in each batch of the design.
    """

    correct: NDArray[np.signedinteger[Any]]
    undetermined: NDArray[np.signedinteger[Any]]
    calls: NDArray[np.int64]
    right: Floats


def score(ensemble: Ensemble, scorer: Scorer, options: RunOptions, batch_size: int | None = None) -> Scores:
    """Run and score every sample of an ensemble's design."""
    assert ensemble.design is not None
    count, total = ensemble.count, len(scorer.assay.observed)
    size = batch_size or ensemble.design.batch_size
    counts = np.empty((2, count), dtype=np.min_scalar_type(-total - 1))
    calls, right = np.zeros((total, len(CALLS)), dtype=np.int64), np.zeros((total, -(-count // size)))
    start = 0
    for block in ensemble.reduced(partial(_by_batch, scorer, size, counts.dtype.str), options):
        stop, first = start + block["counts"].shape[1], start // size
        counts[:, start:stop] = block["counts"]
        calls += block["calls"]
        right[:, first : first + block["right"].shape[1]] += block["right"]
        start = stop
    return Scores(counts[0], counts[1], calls, right)


def _by_batch(scorer: Scorer, size: int, dtype: str, samples: Floats, batch: Batch, start: int) -> Arrays:
    """A block's scores in few bytes, since they may be stored or sent: `right` is summed over each batch."""
    scores, count = scorer(samples, batch), samples.shape[1]
    small = np.min_scalar_type(count)
    cuts = np.maximum(np.arange(start // size * size, start + count, size) - start, 0)
    if len(cuts) == 1:
        # Several times as fast as summing truth values.
        right = np.bitwise_count(np.packbits(scores["right"], axis=1)).sum(axis=1, dtype=small, keepdims=True)
    else:
        right = np.add.reduceat(scores["right"], cuts, axis=1, dtype=small)
    return {"counts": scores["counts"].astype(dtype), "calls": scores["calls"].astype(small), "right": right}
