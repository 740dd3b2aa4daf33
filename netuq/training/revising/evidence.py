"""The evidence for each revision: how much more probable it makes the reported outcomes."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import EDGE, REACTANT, Revision
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.sampling.designs import Floats
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.outcomes.reports import Reports
from netuq.validation.conventions import UNDETERMINED
from netuq.validation.trials import Rows, Trials, revised_calls

# So many of the best revisions are run again as networks of their own, which finds the runs that are tied.
CONFIRMED = 10
# A control, and a treatment for a clear decrease, no change and a clear increase under any rule.
_CLEAR = 1e3, (0.0, 1e3, 1e9)


class Weighed(NamedTuple):
    """Each array has a row per revision, and `base` says which experiments the unrevised network gets right.

    `evidence` is the logarithm of a likelihood ratio. `right` holds a packed bit for each experiment.
    Revisions with the same calls have the same `pattern`.
    """

    evidence: Floats
    right: NDArray[np.uint8]
    undetermined: NDArray[np.intp]
    pattern: NDArray[np.uint64]
    base: NDArray[np.bool_]
    values: Floats
    engine: str


def weigh(
    network: LogicNetwork,
    outcomes: Outcomes,
    revisions: Sequence[Revision],
    engine: str = "auto",
    running: RunOptions | None = None,
) -> Weighed:
    """The evidence for each revision, under the likelihood that suits the unrevised network best."""
    assay = outcomes.assay(network)
    ensemble = Ensemble(assay.job, engine=engine)
    batch = ensemble.run()
    control, treatment = (levels[:, 0] for levels in assay.levels(batch))
    base = assay.calls(ensemble.samples(0, 1), batch)[:, 0]
    reports, trials = Reports(outcomes, network), Trials(assay, engine)
    values = reports.fitted(control, treatment)
    # A run that does not settle explains no report, so it counts as the least fitting call.
    floor = reports.log_probabilities(_CLEAR[0], np.tile(_CLEAR[1], (len(base), 1)), values).min(axis=1)
    logs = np.fmax(reports.log_probabilities(control[:, None], treatment[:, None], values)[:, 0], floor)
    reduce = partial(_weighed, reports, values, floor, logs, base)
    found = trials.reduced(revisions, reduce, running or {})
    log_prior = np.log([revision.prior for revision in revisions])
    confirmed = np.array([revision.kind not in (EDGE, REACTANT) for revision in revisions])
    while True:
        best = np.argsort(-found["evidence"] - log_prior, kind="stable")[:CONFIRMED]
        if not len(pending := best[~confirmed[best] & (found["evidence"][best] > 0)]):
            break
        for at in pending:
            for name, value in reduce(*trials.alone(revisions[at])).items():
                found[name][at] = value[0]
        confirmed[pending] = True
    return Weighed(**found, base=base == assay.observed, values=values, engine=ensemble.engine.name)


def _weighed(
    reports: Reports,
    values: Floats,
    floor: Floats,
    base_logs: Floats,
    base_calls: NDArray[np.int8],
    rows: Rows,
    control: Floats,
    treatment: Floats,
) -> Arrays:
    logs = np.fmax(reports.log_probabilities(control, treatment, values, rows[:, None]), floor[rows, None])
    calls = revised_calls(reports.outcomes.conventions, base_calls, rows, control, treatment)
    digests = b"".join(hashlib.blake2b(each.tobytes(), digest_size=8).digest() for each in calls)
    return {
        "evidence": (logs - base_logs[rows, None]).sum(axis=0),
        "right": np.packbits(calls == reports.observed, axis=1),
        "undetermined": (calls == UNDETERMINED).sum(axis=1),
        "pattern": np.frombuffer(digests, dtype=np.uint64),
    }
