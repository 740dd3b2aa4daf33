"""The result of `revise`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import NOT_OK
from netuq.errors import InputError, counted, listed
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.revisions import EDGE, Revision, revised
from netuq.results import Result
from netuq.sampling.designs import Floats
from netuq.training.outcomes.outcomes import Outcomes
from netuq.training.revising.evidence import CONFIRMED, Weighed

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# The data support a revision if they leave the unrevised network less probable than this.
DOUBT = 0.05
_SHOWN, _DRAWN = 5, 15
# Less evidence than this reads as 0.0.
_NEGLIGIBLE = 0.05


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RevisionRanking(Result):
    """`table` has a row per revision, the most probable first, and `groups` one per set that predict alike.

    `evidence` is the natural logarithm of the factor by which a revision makes the outcomes more probable.
    Probabilities suppose that at most one revision is right, and start from even odds that none is.
    """

    network: LogicNetwork
    outcomes: Outcomes
    tried: tuple[Revision, ...]
    weighed: Weighed

    @cached_property
    def revisions(self) -> tuple[Revision, ...]:
        """In the order of `table`."""
        return tuple(self.tried[at] for at in self._order)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The index is the rank. Experiments are named for the revisions whose evidence is above 0."""
        import pandas as pd

        network, order, weighed, revisions = self.network, self._order, self.weighed, self.revisions
        right = np.unpackbits(weighed.right[order], axis=1, count=len(weighed.base)).view(bool)
        mended, broken, evidence = right & ~weighed.base, ~right & weighed.base, weighed.evidence[order]
        ids = np.array([row.id for row in self.outcomes.experiments], dtype=object)

        def named(marks: NDArray[np.bool_]) -> list[str]:
            return [
                "; ".join(ids[row]) if gain > 0 else "" for row, gain in zip(marks, evidence, strict=True)
            ]

        columns = {
            "source": [each.source for each in revisions],
            "target": [each.target for each in revisions],
            "sign": [each.sign for each in revisions],
            "rule": [each.rule(network) for each in revisions],
            "kind": [each.kind for each in revisions],
            "revision": [each.label(network) for each in revisions],
            "evidence": evidence,
            "prior": [each.prior for each in revisions],
            "probability": self._probabilities[1:][order],
            "group": pd.factorize(weighed.pattern[order])[0] + 1,
            "correct": right.sum(axis=1),
            "mended": mended.sum(axis=1),
            "broken": broken.sum(axis=1),
            "undetermined": weighed.undetermined[order],
            "mends": named(mended),
            "breaks": named(broken),
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(1, len(order) + 1, name="rank"))

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The best of each set of revisions that make the same call in every experiment, with their number.

        Its `probability` is that of the whole set.
        """
        shared = ["rank", "revision", "evidence", "correct", "mended", "broken", "mends", "breaks"]
        groups = self.table.reset_index().groupby("group")
        return groups[shared].first().assign(members=groups.size(), probability=groups["probability"].sum())

    @property
    def unrevised(self) -> float:
        """The probability that the network as it stands is right, against every revision that was tried."""
        return float(self._probabilities[0])

    @property
    def supported(self) -> bool:
        """Whether the data call for a revision, allowing for how many were tried."""
        return self.unrevised < DOUBT

    def model(self, *ranks: int) -> LogicNetwork:
        """The network after the revisions of these ranks, or else the best, with each change marked."""
        return revised(self.network, [self.revisions[self._position(rank)] for rank in ranks or (1,)])

    def experiments(self, rank: int = 1) -> pd.DataFrame:
        """The experiments that the revision of this rank mends or breaks."""
        base = self.weighed.base
        right = np.unpackbits(self.weighed.right[self._order[self._position(rank)]], count=len(base)) > 0
        table = self.outcomes.experiments.to_frame().assign(effect=np.where(right, "mended", "broken"))
        return table[right != base]

    def summary(self) -> str:
        lines = [self._verdict]
        for group in self._favoured(_SHOWN).itertuples():
            alike = self.table["revision"][self.table["group"] == group.Index].iloc[1:]
            effects = (
                f"{verb} {count}" + (f" ({listed(names.split('; '), 4)})" if count else "")
                for verb, count, names in (
                    ("mends", group.mended, group.mends),
                    ("breaks", group.broken, group.breaks),
                )
            )
            lines += [
                f"  {group.rank}. {group.revision}",
                *([f"     or, with the same calls: {listed(alike, 3)}"] if len(alike) else []),
                f"     evidence {group.evidence:.1f}, probability {group.probability:.3f}",
                *(f"     {effect}" for effect in effects),
            ]
        return "\n".join(lines)

    def finding(self) -> str:
        best = (
            f"  {group.revision}: mends {group.mended} and breaks {group.broken}, with probability "
            f"{group.probability:.2f}"
            + (f", shared with {group.members - 1:,} that make the same calls" if group.members > 1 else "")
            for group in self._favoured(3).itertuples()
        )
        return "\n".join([self._verdict, *best])

    def methods(self) -> str:
        kinds = ", ".join(f"{kind} {count:,}" for kind, count in self.table["kind"].value_counts().items())
        weights = [each.weight for each in self.tried if each.kind == EDGE]
        new = f" A new reaction had the weight {weights[0]:g}, and the median n and EC50." if weights else ""
        rates = "given as alpha {:g} and beta {:g}".format(*self.outcomes.given_rates)
        if len(self.weighed.values):
            rates = "learnt from the unrevised network"
        return (
            f"Single revisions of the network were simulated ({kinds}), after Khalilimeybodi et al. (2020)."
            f"{new} Each was weighed by its likelihood ratio against the unrevised network, with error rates "
            f"that were {rates}. The unrevised network had a prior probability of one half, and the "
            f"revisions shared the rest by their prior weights. {self.outcomes.conventions.method}"
        )

    def headline(self) -> dict[str, Any]:
        return {
            "revisions": len(self.tried),
            "total": len(self.weighed.base),
            "nominal_correct": int(self.weighed.base.sum()),
            "unrevised": self.unrevised,
            "supported": self.supported,
            "best": self.table.head(CONFIRMED).reset_index().to_dict("records"),
        }

    def problems(self) -> list[str]:
        best = self.table.head(CONFIRMED)
        if not len(lost := best[(best["undetermined"] > 0) & (best["evidence"] > 0)]):
            return []
        return [
            f"Under some of the best revisions a run {NOT_OK}, which counts against them: "
            f"{listed(lost['revision'], 3)}."
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"revisions": self.table, "groups": self.groups}

    def plot(self) -> Figure:
        """The evidence for the best groups, beside the experiments that each mends and breaks."""
        from netuq.plots.revisions import revisions_figure

        favoured = self._favoured(_DRAWN)
        shown = favoured if len(favoured) else self.groups.head(_DRAWN)
        return revisions_figure(shown, len(self.tried), self.unrevised)

    @property
    def _verdict(self) -> str:
        base = self.weighed.base
        verdict = (
            "The data call for a revision" if self.supported else "The data do not establish any of them"
        )
        chance = "below 0.001" if self.unrevised < 0.001 else f"of {self.unrevised:.2g}"
        return (
            f"Tried {counted(len(self.tried), 'single revision')} of a network that predicts {base.sum()} of "
            f"{len(base)} experiments.\n{verdict}: the unrevised network keeps a probability {chance}."
        )

    def _favoured(self, most: int) -> pd.DataFrame:
        # Those that change no call are most of the revisions, and would be probable by their number alone.
        groups = self.groups
        acts = (groups["mended"] + groups["broken"] > 0) | (groups["rank"] == 1)
        return groups[acts & (groups["evidence"] > _NEGLIGIBLE)].head(most)

    @cached_property
    def _probabilities(self) -> Floats:
        """That of the unrevised network, and then those of the revisions as they were tried."""
        priors = np.array([each.prior for each in self.tried])
        logs = np.append(0.0, self.weighed.evidence + np.log(priors / priors.sum()))
        return np.asarray(np.exp(logs - np.logaddexp.reduce(logs)))

    @cached_property
    def _order(self) -> NDArray[np.intp]:
        # Rounded, so that the solver's error does not order revisions that are equal.
        score = (self.weighed.evidence + np.log([each.prior for each in self.tried])).round(6)
        return np.argsort(-score, kind="stable")

    def _position(self, rank: int) -> int:
        if not (isinstance(rank, Integral) and 1 <= rank <= len(self.tried)):
            raise InputError(f"A rank is a whole number from 1 to {len(self.tried)}, not {rank!r}.")
        return rank - 1
