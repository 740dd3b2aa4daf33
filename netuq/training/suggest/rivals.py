"""The rival revisions of a network, as draws between which an experiment can decide."""

from typing import Any

import numpy as np

from netuq.errors import InputError, require_count
from netuq.sampling.draws import Draws
from netuq.training.revising.ranking import RevisionRanking
from netuq.training.suggest.knockdowns import KnockdownRanking
from netuq.validation.trials import trial_network

_DRAWS = 200


def between_rivals(ranking: RevisionRanking, options: dict[str, Any]) -> KnockdownRanking:
    """Each draw is one revision, or the unrevised network, as often as its probability says."""
    if "vary" in options:
        raise InputError("The rival revisions are what is uncertain. Leave out vary.")
    count = options.get("samples", _DRAWS)
    require_count("samples", count, least=2)
    shares = np.cumsum([ranking.unrevised, *ranking.table["probability"]])
    ranks = np.searchsorted(shares / shares[-1], (np.arange(count) + 0.5) / count)
    rivals = np.unique(ranks[ranks > 0])
    if len(set(ranks)) < 2:
        raise InputError("One revision, or the unrevised network, has no rival left to be told apart from.")
    network, names, values = trial_network(ranking.network, [ranking.revisions[rank - 1] for rank in rivals])
    columns = np.column_stack([[network.parameter(name).value for name in names], values])
    # Errors are by batches of consecutive draws, so those must not be sorted.
    drawn = np.random.default_rng(0).permutation(np.searchsorted(rivals, ranks, side="right"))
    settings: dict[str, Any] = ranking.outcomes.settings() | {"experiments": ranking.outcomes.experiments}
    if options.get("rule") not in (None, settings["rule"]):
        # A threshold belongs to its rule.
        settings["threshold"] = None
    return KnockdownRanking(network, vary=Draws(names, columns.T[drawn]), **settings | options)
