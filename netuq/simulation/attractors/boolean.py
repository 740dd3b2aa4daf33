"""Sets a Boolean model's fixed points and minimal trap spaces beside the attractors of its ODEs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from netuq.model.logic.network import LogicNetwork
from netuq.simulation.attractors.flows import Floats, LogicFlow
from netuq.simulation.attractors.known import Attractor
from netuq.simulation.attractors.search import PUSH, Search
from netuq.simulation.attractors.trap_spaces import TrapSpaces

if TYPE_CHECKING:
    import pandas as pd

TRIED_N = (2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20)
_STARTS_PER_SPACE = 8


def has_boolean_parameters(network: LogicNetwork) -> bool:
    """Whether every weight, ymax and clamp is 0 or 1 and there is no drug, as in a Boolean file."""
    values: set[float | None] = {reaction.w for reaction in network.reactions}
    values.update(value for species in network.species for value in (species.ymax, species.clamp))
    return values <= {0, 1, None} and not any(species.drugs for species in network.species)


def keeps(attractor: Attractor, spaces: Floats, tops: Floats) -> NDArray[np.bool_]:
    """Which Boolean attractors it stands for: it lies within them, and cycles just if they do."""
    outside = ((spaces == 1) & (attractor.low <= tops / 2)) | ((spaces == 0) & (attractor.high >= tops / 2))
    return np.asarray(~outside.any(axis=1) & (np.isnan(spaces).any(axis=1) == attractor.is_cycle))


def reached_from(flow: LogicFlow, spaces: Floats) -> list[Attractor]:
    """The attractors of starts beside each fixed point, and at random in each other trap space."""
    if not len(spaces):
        return []
    rng, search = np.random.default_rng(0), Search(flow)
    starts = np.repeat(spaces, np.where(np.isnan(spaces).any(axis=1), _STARTS_PER_SPACE, 1), axis=0)
    starts = flow.tops * np.where(np.isnan(starts), rng.random(starts.shape), starts)
    search.follow(flow.pushed(starts, PUSH, rng))
    return search.known.attractors


@dataclass(frozen=True, eq=False)
class Comparison:
    """For each Boolean attractor, the ODEs' first that keeps it, or -1 and then the `least_n` that would.

    `new` has the positions of the ODEs' attractors that keep none.
    """

    boolean: TrapSpaces
    kept_by: NDArray[np.intp]
    least_n: Floats
    new: list[int]

    @classmethod
    def of(
        cls, network: LogicNetwork, flow: LogicFlow, boolean: TrapSpaces, attractors: list[Attractor]
    ) -> Comparison:
        """Compare them, and try a steeper Hill function for those that are lost."""
        spaces, new = boolean.spaces, []
        kept_by, least_n = np.full(len(spaces), -1), np.full(len(spaces), np.nan)
        # Of a kind that was sampled or not found in time, one that is not listed may still exist.
        cyclic = np.isnan(spaces).any(axis=1)
        complete = {False: boolean.fixed_points == (~cyclic).sum(), True: boolean.cyclic == cyclic.sum()}
        for at, attractor in enumerate(attractors):
            kept = keeps(attractor, spaces, flow.tops)
            kept_by[kept & (kept_by < 0)] = at
            if not kept.any() and complete[attractor.is_cycle]:
                new.append(at)
        present = min((reaction.n for reaction in network.reactions if not reaction.is_input), default=np.inf)
        for n in TRIED_N:
            lost = np.flatnonzero((kept_by < 0) & np.isnan(least_n))
            if n > present and len(lost):
                for attractor in reached_from(LogicFlow(network.set({"n": n})), spaces[lost]):
                    least_n[lost[keeps(attractor, spaces[lost], flow.tops)]] = n
        return cls(boolean, kept_by, least_n, new)

    def table(self, attractors: list[Attractor], tops: Floats) -> tuple[pd.DataFrame, Floats]:
        """A row for each Boolean attractor and each new one, and the 0, 1 or NaN of each species there."""
        import pandas as pd

        cyclic = np.isnan(self.boolean.spaces).any(axis=1)
        rows = [
            (
                "trap space" if cycles else "fixed point",
                "lost" if at < 0 else "kept",
                None if at < 0 else at + 1,
                n,
            )
            for cycles, at, n in zip(cyclic.flat, self.kept_by, self.least_n, strict=True)
        ]
        levels = list(self.boolean.spaces)
        for at in self.new:
            attractor = attractors[at]
            rows.append(("cycle" if attractor.is_cycle else "steady", "new", at + 1, np.nan))
            levels.append(np.select([attractor.low > tops / 2, attractor.high <= tops / 2], [1, 0], np.nan))
        table = pd.DataFrame(rows, columns=["kind", "verdict", "attractor", "least_n"])
        return table.astype({"attractor": "Int64"}), np.reshape(levels, (-1, len(tops)))

    def counts(self) -> dict[str, int | None]:
        """How many there are of each kind, how many were examined, and how many of those are kept."""
        cyclic, kept = np.isnan(self.boolean.spaces).any(axis=1), self.kept_by >= 0
        counts: dict[str, int | None] = {}
        for name, total, rows in (
            ("fixed_points", self.boolean.fixed_points, ~cyclic),
            ("trap_spaces", self.boolean.cyclic, cyclic),
        ):
            counts |= {
                name: total,
                f"{name}_examined": int(rows.sum()),
                f"{name}_kept": int(kept[rows].sum()),
            }
        return counts | {"new": len(self.new)}

    def sentences(self) -> list[str]:
        """What was kept, lost and gained."""
        counts, parts = self.counts(), []
        for name, words in (("fixed_points", "fixed points"), ("trap_spaces", "cyclic trap spaces")):
            if examined := counts[f"{name}_examined"]:
                sample = "" if examined == counts[name] else f" (a sample of {counts[name]:,})"
                parts.append(f"{counts[f'{name}_kept']:,} of {examined:,} {words}{sample}")
        if not parts:
            return []
        lines = [
            f"Of the Boolean model, the ODEs keep {' and '.join(parts)}. New in the ODEs: {len(self.new):,}."
        ]
        needed = self.least_n[self.kept_by < 0]
        if mended := np.isfinite(needed).sum():
            lines.append(f"An n of up to {np.nanmax(needed):g} keeps {mended:,} of the {len(needed):,} lost.")
        elif len(needed):
            lines.append(f"No higher n up to {TRIED_N[-1]} keeps what is lost.")
        return lines
