"""What results say of runs that did not end well, and of the posterior that they sampled."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import NOT_OK, NOT_OK_REMEDY, TIE_REMEDY, Status
from netuq.results import Result

CAUSES = {
    Status.UNSETTLED: "did not settle (give `until` to read at a time)",
    Status.FAILED: "failed",
    Status.TIED: f"hung on rounding, at the balance of a switch ({TIE_REMEDY})",
}


def undetermined_problems(undetermined: NDArray[Any], what: str = "samples") -> list[str]:
    """The caution for samples that have an undetermined experiment, if any has."""
    if not (failed := np.count_nonzero(undetermined)):
        return []
    return [
        f"In {failed:,} of {undetermined.size:,} {what} a run {NOT_OK}. "
        f"Its experiments count as undetermined and not correct. {NOT_OK_REMEDY}"
    ]


def posterior_cautions(source: object) -> list[str]:
    """The problems of a posterior, such as chains that disagree, pass to whatever uses its draws."""
    return (
        [f"In the posterior: {problem}" for problem in source.problems()]
        if isinstance(source, Result)
        else []
    )
