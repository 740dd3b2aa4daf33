"""The search for missing edges that a training makes, in each fold too."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netuq.errors import InputError, listed
from netuq.model.logic.revisions import Candidate, Revision, additions
from netuq.model.parameters import DRUG_KINDS, kind_of
from netuq.runtime.blocks import RunOptions
from netuq.training.outcomes.edges import require_edges_fit, with_edges
from netuq.training.problem.problem import Problem

# Candidates close loops together that none closes alone, so each further one slows every move.
MOST_SAMPLED = 12
# Among more than that, one is sampled only if its posterior odds reach this when it is tried alone.
_LEAST_ODDS = 0.002


def candidate_revisions(
    problem: Problem, candidates: Sequence[Candidate] | None, expected: float
) -> list[Revision]:
    """Each way to add these edges, or any. Their `prior` odds share out the number that is `expected`."""
    if isinstance(expected, bool) or not (isinstance(expected, int | float) and 0 < expected < np.inf):
        raise InputError(f"edges is how many you expect to be missing: a number above 0, not {expected!r}.")
    network = require_edges_fit(problem.model)
    # A drug or a switch acts on every reactant of its target, and so would on a candidate that is left out.
    assigned = {name for run in problem.assay.job.runs for name, _ in run.condition}
    # A trained gate does not count, since it gives way to the candidates.
    trained_drugs = {name for name in problem.names if kind_of(name) in DRUG_KINDS}
    taken = network.drugged_or_switched(assigned | trained_drugs)
    found = [each for each in additions(network, candidates) if each.target not in taken]
    if not found:
        raise InputError(
            "No candidate is left: the network has each already, or a drug acts on its target, or an "
            "experiment switches that."
        )
    total = sum(each.prior for each in found)
    return [replace(each, prior=expected * each.prior / total) for each in found]


def searched(
    problem: Problem, revisions: Sequence[Revision], engine: str, running: RunOptions
) -> tuple[Problem, list[str]]:
    """The problem with those revisions to train that its own outcomes support, and what to say of it."""
    if not revisions:
        return problem, []
    chosen, sentences = list(revisions), []
    if len(revisions) > MOST_SAMPLED:
        from netuq.training.revising.evidence import weigh

        assert problem.outcomes
        network = require_edges_fit(problem.model)
        evidence = weigh(network, problem.outcomes, revisions, engine=engine, running=running).evidence
        log_odds = np.nan_to_num(evidence, nan=-np.inf) + np.log([each.prior for each in revisions])
        count = int((log_odds > np.log(_LEAST_ODDS)).sum())
        best = np.argsort(-log_odds, kind="stable")[: np.clip(count, 1, MOST_SAMPLED)]
        chosen = [revisions[at] for at in best]
        if count > MOST_SAMPLED:
            sentences.append(
                f"{count:,} of the {len(revisions):,} ways to add an edge have some support, and only the "
                f"best {MOST_SAMPLED} were sampled. Their probabilities are too high if others are rivals. "
                "`revise` ranks them all."
            )
    extended = with_edges(problem, chosen)
    if dropped := [name for name in problem.names if name not in extended.names]:
        sentences.append(f"These gates have candidate edges, so they were not trained: {listed(dropped)}.")
    return extended, sentences
