"""Scores the samples of a design against experiments, keeping little of each."""

from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch
from netuq.model.readouts import missing_sentences
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.sampling.designs import Floats
from netuq.uq.data_errors import Reports
from netuq.validation.assay import Assay
from netuq.validation.cautions import CAUSES, NOT_CORRECT, cause_counts, cause_sentences
from netuq.validation.conventions import CALLS, UNDETERMINED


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
        causes, absent = np.zeros(len(CAUSES), dtype=np.int64), np.zeros(len(calls), dtype=bool)
        if (lacking := by_call[:, UNDETERMINED] > 0).any():
            ended_well = ~batch.status[self.assay.runs[:, lacking]].any(axis=0)
            absent[lacking] = (ended_well & (calls[lacking] == UNDETERMINED)).any(axis=1)
            causes = cause_counts(batch.status)
        return {"counts": counts, "calls": by_call, "right": right, "causes": causes, "absent": absent}


class Scores(NamedTuple):
    """`correct` and `undetermined` count experiments for each sample.

    `calls` counts samples for each experiment and prediction, and `right` counts those that predict each
    experiment correctly in each batch of the design. `causes` are the `cause_counts`, and `absent` marks the
    experiments whose readout did not exist in some runs that ended well.
    """

    correct: NDArray[np.signedinteger[Any]]
    undetermined: NDArray[np.signedinteger[Any]]
    calls: NDArray[np.int64]
    right: Floats
    causes: NDArray[np.int64]
    absent: NDArray[np.bool_]

    def problems(self, assay: Assay, what: str = "samples") -> list[str]:
        """Why experiments are undetermined, if any is."""
        return cause_sentences(self.causes, len(self.correct), NOT_CORRECT, what) + self.missing(assay, what)

    def missing(self, assay: Assay, what: str = "samples") -> list[str]:
        """Which readouts were `absent`, and why."""
        readouts = (readout for _, _, readout in compress(assay.resolved, self.absent))
        return missing_sentences(readouts, f"in some {what}", NOT_CORRECT)


def score(ensemble: Ensemble, scorer: Scorer, options: RunOptions, batch_size: int | None = None) -> Scores:
    """Run and score every sample of an ensemble's design."""
    assert ensemble.design is not None
    count, total = ensemble.count, len(scorer.assay.observed)
    size = batch_size or ensemble.design.batch_size
    counts = np.empty((2, count), dtype=np.min_scalar_type(-total - 1))
    calls, right = np.zeros((total, len(CALLS)), dtype=np.int64), np.zeros((total, -(-count // size)))
    causes, absent, start = np.zeros(len(CAUSES), dtype=np.int64), np.zeros(total, dtype=bool), 0
    for block in ensemble.reduced(partial(_by_batch, scorer, size, counts.dtype.str), options):
        stop, first = start + block["counts"].shape[1], start // size
        counts[:, start:stop] = block["counts"]
        calls += block["calls"]
        causes += block["causes"]
        absent |= block["absent"]
        right[:, first : first + block["right"].shape[1]] += block["right"]
        start = stop
    return Scores(counts[0], counts[1], calls, right, causes, absent)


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
    counts, calls = scores["counts"].astype(dtype), scores["calls"].astype(small)
    return scores | {"counts": counts, "calls": calls, "right": right}
