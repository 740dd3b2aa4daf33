"""The answer with which a report opens: whether parameters, logic or data matter most."""

from statistics import median
from typing import NamedTuple

from netuq.errors import joined
from netuq.results import Uncertainty
from netuq.studies.folder.manifest import Manifest

# Another seed can swap two sources whose shifts are this close.
_CLOSE = 0.9


class Source(NamedTuple):
    """The cases of one source of uncertainty, and the name of the analysis that they come from."""

    name: str
    analysis: str
    cases: list[Uncertainty]

    @property
    def shift(self) -> float:
        """That of the middle case, so that one extreme assumption does not decide the answer."""
        return median(case.shift for case in self.cases)

    def __str__(self) -> str:
        shifts = sorted(100 * case.shift for case in self.cases)
        text = f"{100 * self.shift:.1f} percentage points"
        if len(shifts) == 1:
            return text
        return f"{text} in the middle one of {len(shifts)} cases ({shifts[0]:.1f} to {shifts[-1]:.1f})"


class Verdict(NamedTuple):
    """The sources from the most to the least important, and what to say of them."""

    sources: list[Source]
    sentences: list[str]


def verdict_of(manifest: Manifest) -> Verdict | None:
    """From the first analysis that varies each source alone. It takes at least two sources to compare."""
    found: dict[str, Source] = {}
    for record in manifest.analyses:
        for name in dict.fromkeys(case.source for case in record.uncertainties):
            cases = [case for case in record.uncertainties if case.source == name]
            found.setdefault(name, Source(name, record.name, cases))
    if len(found) < 2:
        return None
    first, *others = sources = sorted(found.values(), key=lambda source: -source.shift)
    if first.shift == 0:
        return Verdict(sources, ["In the middle case of each source of uncertainty, accuracy does not move."])
    moves = f"moves the share of experiments that are predicted correctly by {first}."
    rest = [f"Uncertainty in the {source.name} moves it by {source}." for source in others]
    if close := [source.name for source in others if source.shift >= _CLOSE * first.shift]:
        opening = f"Uncertainties in the {joined([first.name, *close])} matter about equally."
        return Verdict(sources, [opening, f"Uncertainty in the {first.name} {moves}", *rest])
    sentences = [f"Uncertainty in the {first.name} matters most.", f"It {moves}", *rest]
    rival = max((case for source in others for case in source.cases), key=lambda case: case.shift)
    if rival.shift > first.shift:
        sentences.append(
            f"That depends on what is assumed: under '{rival.label}', the {rival.source} would come first."
        )
    else:
        sentences.append("The order holds for the amount of each uncertainty that this study assumes.")
    return Verdict(sources, sentences)
