"""What results say of doubtful experiments, of runs that did not end well, and of a posterior."""

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import TIE_REMEDY, Status
from netuq.errors import listed
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.perturbations import Perturbation, effective, is_stimulus
from netuq.results import Result
from netuq.validation.assay import Assay

NOT_CORRECT = "Its experiments count as undetermined and not correct."
CAUSES = {
    Status.UNSETTLED: "did not settle (give `until` to read at a time)",
    Status.FAILED: "failed",
    Status.TIED: f"hung on rounding, at the balance of a switch ({TIE_REMEDY})",
}


def doubtful_rows(assay: Assay) -> list[str]:
    """The experiments that probably do not say what was meant, and that still give a plausible score."""
    model, pairs = assay.model, {row[:2] for row in assay.resolved}
    changes = {each: effective(model, each, ()) for each in {each for pair in pairs for each in pair}}
    idle = {pair for pair in pairs if changes[pair[0]] == changes[pair[1]]}
    unstimulated = {pair for pair in pairs if _drops_stimulus(model, *pair)}
    doubts = {
        "The treatment equals the control in {}, so no change is predicted. Check the model's values.": idle,
        "The knockdown lacks the stimulus of its control in {}. A treatment is not added to its control, "
        "so repeat the stimulus there if the cells had it.": unstimulated,
    }
    rows = list(zip(assay.experiments, assay.resolved, strict=True))
    return [
        sentence.format(listed(row.id for row, resolved in rows if resolved[:2] in doubtful))
        for sentence, doubtful in doubts.items()
        if doubtful
    ]


def _drops_stimulus(model: Model, control: Condition, treatment: Condition) -> bool:
    if control.signals or treatment.signals:
        return False
    given = dict(treatment)
    dropped = (
        (model.parameter(name), value) for name, value in control.constants.items() if name not in given
    )
    stimulated = any(is_stimulus(model, each) and value > each.value for each, value in dropped)
    return stimulated and bool(Perturbation(treatment).knockdowns(model))


def cause_counts(status: NDArray[np.int8]) -> NDArray[np.int64]:
    """For each of `CAUSES`, how many samples have such a run. `status` has a row per run."""
    return np.array([np.count_nonzero((status == cause).any(axis=0)) for cause in CAUSES])


def cause_sentences(counts: NDArray[np.int64], samples: int, effect: str, what: str = "samples") -> list[str]:
    """A caution for each of the `cause_counts` that is above 0."""
    return [
        f"In {count:,} of {samples:,} {what} a run {cause}. {effect}"
        for cause, count in zip(CAUSES.values(), counts, strict=True)
        if count
    ]


def posterior_cautions(source: object) -> list[str]:
    """The problems of a posterior, such as chains that disagree, pass to whatever uses its draws.

    Those of a fold concern other draws.
    """
    problems = source.problems() if isinstance(source, Result) else []
    return [f"In the posterior: {problem}" for problem in problems if not problem.startswith("Fold ")]
