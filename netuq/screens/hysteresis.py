"""A dose response swept up and then down, each dose starting where the one before it ended."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import Batch, Job, Run, Status
from netuq.errors import InputError
from netuq.model.perturbations import Perturbation
from netuq.runtime.blocks import Arrays, RunOptions
from netuq.screens.continuing import continuing, only_initial
from netuq.screens.estimates import Floats
from netuq.screens.runs import ScreenRuns

if TYPE_CHECKING:
    import pandas as pd

# The two sweeps differ where their gap is above this share of the readout's highest level, and above noise.
_APART, _NOISE = 0.01, 1e-6


@dataclass(frozen=True, eq=False)
class Sweeps:
    """By dose and readout: the mean level on the way `up` and `down`, and the share of samples that differ.

    `undetermined` counts the runs that were not OK, or that followed such a run.
    """

    doses: Floats
    readouts: tuple[str, ...]
    up: Floats
    down: Floats
    apart: Floats
    undetermined: int

    def table(self) -> pd.DataFrame:
        """A row per dose and readout."""
        import pandas as pd

        index = pd.MultiIndex.from_product([self.doses, self.readouts], names=["dose", "readout"])
        columns = {"up": self.up, "down": self.down, "share_apart": self.apart}
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()}, index)

    def switches(self) -> pd.DataFrame:
        """A row for each range of doses in which a readout's sweeps differ, in half the samples or more.

        A sweep flips at the first dose beyond the range. That is NaN if it does not within the doses.
        """
        import pandas as pd

        beyond, rows = np.concatenate([[np.nan], self.doses, [np.nan]]), []
        for at, readout in enumerate(self.readouts):
            edges = np.flatnonzero(np.diff(self.apart[:, at] >= 0.5, prepend=False, append=False))
            for first, end in edges.reshape(-1, 2):
                gap = np.abs(self.down - self.up)[first:end, at].max()
                rows.append((readout, beyond[end + 1], beyond[first], gap))
        table = pd.DataFrame(rows, columns=["readout", "flips_up_at", "flips_down_at", "largest_gap"])
        return table.set_index("readout").sort_values("largest_gap", ascending=False, kind="stable")

    def sentences(self) -> list[str]:
        """Where the readouts with the widest gaps flip."""
        switches = self.switches()
        if switches.empty:
            where = " where both are known" if self.undetermined else ""
            return [f"The sweeps up and down agree{where}, so these doses show no hysteresis."]
        lines = ["The sweeps up and down differ:"]
        for row in switches.head(3).itertuples():
            back = f"flips back by {row.flips_down_at:g} on the way down"
            if np.isnan(row.flips_down_at):
                back = "does not flip back"
            lines.append(f"  {row.Index} flips by dose {row.flips_up_at:g} on the way up, and {back}")
        return lines


def sweeping(runs: ScreenRuns, perturbations: Sequence[Perturbation]) -> Ensemble:
    """A chain of runs from the lowest dose to the highest, and back."""
    if len(runs.backgrounds) * len(runs.times) > 1:
        raise InputError("A sweep takes one context and one time. Make a dose response for each.")
    if only_initial(runs.model, runs.backgrounds[0], perturbations[0].condition):
        raise InputError(
            "A sweep starts each dose where the last one ended, so it cannot dose an initial value. "
            "Dose a parameter of a rate, or a clamp."
        )
    (background,), varied = runs.backgrounds, () if runs.design is None else runs.design.names
    chain = [Run(background, runs.readouts, runs.times)] if runs.continued else []
    for perturbation in (*perturbations, *perturbations[-2::-1]):
        dose = perturbation.condition
        condition = continuing(runs.model, background, dose, varied) if chain else background + dose
        chain.append(Run(condition, runs.readouts, runs.times, len(chain) - 1 if chain else None))
    job = Job(runs.model, tuple(chain), varied)
    return Ensemble(job, runs.design, runs.engine)


def swept(ensemble: Ensemble, doses: Floats, running: RunOptions) -> Sweeps:
    """Make the runs of `sweeping`."""
    readouts = ensemble.job.runs[0].readouts
    totals: dict[str, NDArray[np.float64]] = {}
    for block in ensemble.reduced(partial(_sums, len(doses), len(readouts)), running, "Sweeping"):
        totals = {name: totals.get(name, 0) + values for name, values in block.items()}
    with np.errstate(invalid="ignore"):
        up, down = totals["levels"] / totals["known"]
        apart = totals["apart"] / totals["known"][1]
    return Sweeps(doses, readouts, up, down, apart, int(totals["undetermined"].sum()))


def _sums(doses: int, readouts: int, _samples: Floats, batch: Batch, _start: int) -> Arrays:
    levels = batch.values.reshape(len(batch.status), readouts, -1)[1 - 2 * doses :]
    both = np.stack([levels[:doses], levels[::-1][:doses]])
    highest = np.nanmax(np.abs(levels), axis=0, initial=0)
    noise = _NOISE * np.minimum(highest.max(axis=0), 1)
    return {
        "levels": np.nansum(both, axis=-1),
        "known": (~np.isnan(both)).sum(axis=-1),
        "apart": (np.abs(both[0] - both[1]) > _APART * highest + noise).sum(axis=-1),
        "undetermined": (batch.status != Status.OK).sum(axis=1),
    }
