"""What `attractors` returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, counted, listed
from netuq.model.base import Model
from netuq.model.kinetic.model import KineticModel
from netuq.model.labels import species_labels
from netuq.model.logic.network import LogicNetwork
from netuq.results import Result
from netuq.sampling.shares import Z_95, wilson_interval
from netuq.simulation.attractors.known import Attractor

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from netuq.simulation.attractors.boolean import Comparison

_LISTED = 8
_UNDETERMINED = {
    "unsettled": "reached neither a steady state nor a cycle. They may drift, grow or settle very slowly",
    "failed": "failed, as when a level grows without bound. Narrow the ranges of the starts",
    "neutral": "ended where a push neither dies away nor grows, so where they end depends on where they "
    "began. The model has a continuum of steady states or of cycles",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Attractors(Result):
    """Stable states and cycles, the most often reached first.

    `counts` has a row per parameter set and a column per attractor: how many of the set's `samples` starts
    reached it, or -1 if it was not found there. `tops` is each species' full level, in a logic network.
    `setting` has the values that the search gave the model.
    """

    model: Model
    setting: dict[str, float]
    names: tuple[str, ...]
    attractors: list[Attractor]
    counts: NDArray[np.int_]
    samples: int
    undetermined: dict[str, int]
    varied: bool
    tops: NDArray[np.float64] | None
    comparison: Comparison | None
    cautions: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.attractors)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per attractor, with each species' level. That of a cycle is its mean over a period."""
        import pandas as pd

        shares = np.maximum(self.counts, 0) / self.samples
        share = shares.mean(axis=0)
        low, high = wilson_interval(share, self._starts)
        columns: dict[str, Any] = {
            "kind": ["cycle" if each.is_cycle else "steady" for each in self.attractors]
        }
        if self.varied:
            # The starts of one parameter set are not independent, so the spread between sets counts too.
            error = Z_95 * shares.std(axis=0) / max(len(shares) - 1, 1) ** 0.5
            low, high = np.clip(share - error, 0, low), np.clip(share + error, high, 1)
            exists = (self.counts >= 0).mean(axis=0)
            least, most = wilson_interval(exists, len(shares))
            columns |= {"probability": exists, "probability_low": least, "probability_high": most}
        columns |= {"share": share, "share_low": low, "share_high": high}
        columns["period"] = [each.period or np.nan for each in self.attractors]
        columns["amplitude"] = [(each.high - each.low).max() for each in self.attractors]
        index = pd.RangeIndex(1, len(self) + 1, name="attractor")
        return self._beside(pd.DataFrame(columns, index), self._levels("mean"))

    @cached_property
    def ranges(self) -> pd.DataFrame:
        """A row per cycle and species: its lowest and highest level, and the amplitude between them."""
        import pandas as pd

        rows = [
            (number, name, low, high, high - low)
            for number, each in enumerate(self.attractors, start=1)
            if each.is_cycle
            for name, low, high in zip(self.names, each.low, each.high, strict=True)
        ]
        columns = ["attractor", "species", "low", "high", "amplitude"]
        return pd.DataFrame(rows, columns=columns).set_index(columns[:2])

    @cached_property
    def boolean(self) -> pd.DataFrame:
        """The Boolean attractors as `kept` or `lost`, and the ODEs' `new` ones. An empty level changes."""
        if self.comparison is None or self.tops is None:
            raise InputError("The Boolean model was not examined. Give boolean=True.")
        return self._beside(*self.comparison.table(self.attractors, self.tops))

    def start_on(self, attractor: int) -> dict[str, float]:
        """A condition that starts a simulation on that attractor, under the values of the search."""
        if attractor not in range(1, len(self) + 1):
            raise InputError(f"There is no attractor {attractor}: they count from 1 to {len(self)}.")
        ruled = dict(self.model.equations.assignment_rules) if isinstance(self.model, KineticModel) else {}
        levels = zip(self.names, self.attractors[attractor - 1].state.tolist(), strict=True)
        return self.setting | {f"y0({name})": level for name, level in levels if name not in ruled}

    def summary(self) -> str:
        cycles = sum(each.is_cycle for each in self.attractors)
        sets = f" in each of {counted(len(self.counts), 'parameter set')}" if self.varied else ""
        lines = [
            f"{self.model.name} has {counted(len(self) - cycles, 'stable state')} and "
            f"{counted(cycles, 'cycle')}, as found from {counted(self.samples, 'start')}{sets}."
        ]
        for number, row in self.table.head(_LISTED).iterrows():
            exists = f"exists in {row['probability']:.0%} of sets; " if self.varied else ""
            lines.append(
                f"  {number}: {exists}{row['share']:.1%} of starts ({row['share_low']:.1%} to "
                f"{row['share_high']:.1%}); {self._description(number - 1)}"
            )
        if len(self) > _LISTED:
            lines.append(f"  and {len(self) - _LISTED:,} more")
        return "\n".join(lines + (self.comparison.sentences() if self.comparison else []))

    def methods(self) -> str:
        conventions = self.provenance.conventions
        sets = (
            f", for each of {len(self.counts):,} parameter sets from {conventions['vary']}"
            if self.varied
            else ""
        )
        condition = f" under {conventions['condition']}" if conventions["condition"] else ""
        text = (
            f"The model was followed{condition} from {self.samples:,} random starts ({conventions['starts']})"
            f"{sets}, until each reached a steady state or a cycle that withstood a small push. A cycle was "
            "recognised by its returns to a Poincaré section. Shares have 95% intervals."
        )
        if self.comparison:
            text += (
                " The Boolean model's fixed points and minimal trap spaces came from biodivine-aeon. One was "
                "kept if an attractor of its kind lay within it, with half of ymax as the threshold."
            )
        return text

    def headline(self) -> dict[str, Any]:
        cycles = sum(each.is_cycle for each in self.attractors)
        figures = {"steady_states": len(self) - cycles, "cycles": cycles, "samples": self.samples}
        boolean = {"boolean": self.comparison.counts()} if self.comparison else {}
        return figures | self.undetermined | boolean | {"attractors": self.table.to_dict("records")}

    def problems(self) -> list[str]:
        problems = list(self.cautions)
        for name, count in self.undetermined.items():
            if count:
                problems.append(f"{count:,} of {self._starts:,} starts {_UNDETERMINED[name]}.")
        once = int((np.maximum(self.counts, 0).sum(axis=0) == 1).sum())
        if once > max(1, 0.01 * self._starts):
            problems.append(
                f"{once:,} attractors were reached by only one start each, so there are likely more, or a "
                "continuum of them. Raise `samples`."
            )
        if self.comparison and self.comparison.boolean.stopped:
            missing = "fixed points and " if self.comparison.boolean.fixed_points is None else ""
            problems.append(
                f"The Boolean model's {missing}cyclic trap spaces are not known, because "
                f"{self.comparison.boolean.stopped}. The shares of the starts do not depend on them."
            )
        return problems

    def tables(self) -> dict[str, pd.DataFrame]:
        boolean = {"boolean": self.boolean} if self.comparison else {}
        return {"attractors": self.table, "ranges": self.ranges} | boolean

    def plot(self) -> Figure:
        """The share of each attractor, beside the levels that tell them apart."""
        import pandas as pd

        from netuq.plots.attractors import attractors_figure

        names = [species_labels(self.model).get(name, name) for name in self.names]
        means, swings = self._levels("mean"), self._levels("high") - self._levels("low")
        tops = np.maximum(np.abs(self._levels("high")).max(axis=0, initial=0), 1e-12)
        tops = tops if self.tops is None else self.tops
        return attractors_figure(
            self.table,
            pd.DataFrame(means / tops, columns=names),
            swings / tops,
            f"Attractors of {self.model.name}",
            "Level, as a share of " + ("its highest" if self.tops is None else "ymax"),
        )

    @property
    def _starts(self) -> int:
        return self.samples * len(self.counts)

    def _levels(self, field: str) -> NDArray[np.float64]:
        return np.reshape([getattr(each, field) for each in self.attractors], (-1, len(self.names)))

    def _beside(self, table: pd.DataFrame, levels: NDArray[np.float64]) -> pd.DataFrame:
        """The table with a column for each species and multi-valued gene."""
        import pandas as pd

        columns = dict(zip(self.names, levels.T, strict=True))
        if isinstance(self.model, LogicNetwork):
            columns |= {gene: sum(columns[id_] for id_ in ids) for gene, ids in self.model.genes.items()}
        taken = {*table.columns, "attractor", "probability"}
        named = {f"{name} (species)" if name in taken else name: values for name, values in columns.items()}
        return pd.concat([table, pd.DataFrame(named, table.index)], axis=1)

    def _description(self, at: int) -> str:
        attractor, labels = self.attractors[at], species_labels(self.model)
        names = np.array([labels.get(name, name) for name in self.names])
        if attractor.is_cycle:
            swings = attractor.high - attractor.low
            period = "no regular period" if np.isnan(attractor.period) else f"period {attractor.period:.4g}"
            return f"a cycle with {period}, in which {names[swings.argmax()]} swings by {swings.max():.3g}"
        if self.tops is None:
            return listed(
                (f"{name} {level:.3g}" for name, level in zip(names, attractor.mean, strict=True)), 5
            )
        on = self._levels("mean") > self.tops / 2
        telling = on[at] & ~on.all(axis=0) if len(self) > 1 else on[at]
        if not on[at].any():
            return "everything is off"
        if not telling.any():
            off = ~on[at] & on.any(axis=0)
            return f"off: {listed(names[off], 6)}" if off.any() else f"on: {listed(names[on[at]], 6)}"
        return f"on: {listed(names[telling], 6)}"
