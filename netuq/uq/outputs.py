"""`uq.outputs`: how any model's steady states or time courses depend on uncertain parameters."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from netuq.analysis import analysis
from netuq.engines.ensemble import Ensemble, require_room
from netuq.errors import counted, listed, require_choice
from netuq.model.labels import species_labels
from netuq.model.readouts import missing_sentences, readout_name
from netuq.results import Result
from netuq.sampling.designs import Design, Floats, RandomDesign
from netuq.uq.all_or_none import share_columns
from netuq.uq.chaos import POOR_FIT, Chaos, expansion_methods, relative_error
from netuq.uq.options import DesignOptions, method_named
from netuq.uq.responses import Outputs, ReadModel
from netuq.validation.cautions import cause_sentences

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr
    from matplotlib.figure import Figure

_QUANTILES = {"q2.5": 0.025, "q25": 0.25, "median": 0.5, "q75": 0.75, "q97.5": 0.975}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OutputStudy(Result):
    """A model's outputs over samples.

    `study["Akt"]` has a row per sample, and a column per time if there are several. `values` has a row for
    each row of `table` and a column per sample, with NaN where a run did not end well or a feature does not
    exist. `failed` counts the samples that failed, did not settle or hung on rounding.
    """

    title: str
    procedure: list[str]
    response: Outputs
    design: Design
    values: Floats
    failed: int
    nominal: Floats
    held_out_errors: Floats | None
    expansion: Mapping[str, float]
    cautions: tuple[str, ...]

    def __getitem__(self, readout: str) -> Floats:
        job, run = self.response.job, self.response.run
        require_choice("readout of this study:", name := readout_name(job.model, readout), run.readouts)
        course = self.response.by_time(self.values)[:, run.readouts.index(name)].T
        return course if len(run.times) > 1 else course[:, 0]

    @property
    def samples(self) -> int:
        """How many samples were simulated."""
        return len(self.design)

    @property
    def _absent(self) -> Floats:
        """For each output, how many samples ended well and have no value for it."""
        return np.asarray(np.isnan(self.values).sum(axis=1) - self.failed)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row per time and readout: the mean, its Monte Carlo error, the spread and the nominal value."""
        import pandas as pd

        # In parts, because each statistic copies what it is given.
        parts = np.array_split(self.values, min(len(self.values), -(-self.values.size // 2**21)))
        statistics = np.concatenate([self._statistics(part) for part in parts], axis=1)
        columns = dict(zip(["mean", "standard_error", "sd", *_QUANTILES], statistics, strict=True))
        more = {"nominal": self.nominal, "failed": self.failed}
        more |= {"absent": self._absent} if self._absent.any() else {}
        checks = {} if self.held_out_errors is None else {"held_out_error": self.held_out_errors}
        shares = share_columns(self.response.by_time(self.values))
        return pd.DataFrame(self.response.labels | columns | more | checks | shares)

    def summary(self) -> str:
        run = self.response.run
        last = self.table.tail(len(run.readouts)).dropna(subset="mean").nlargest(5, "sd")
        when = f"time {run.times[-1]:g}" if "time" in last else "the steady state"
        labels = species_labels(self.response.job.model)
        spreads = listed(
            f"{labels.get(row.output, row.output)} {row.mean:.4g}"
            + (f" (sd {row.sd:.2g})" if np.isfinite(row.sd) else "")
            for row in last.itertuples()
        )
        lines = [
            f"{self.title}: {counted(self.samples, 'sample')} of {counted(len(run.readouts), 'readout')}.",
            f"The means at {when}, the most uncertain first: {spreads or 'none'}.",
        ]
        if "share_high" in self.table:
            groups = listed(
                f"{labels.get(row.output, row.output)} is near {row.high_level:.3g} in {row.share_high:.0%} "
                f"of samples and else near {round(row.low_level, 6):.3g}"
                for row in self.table.tail(len(run.readouts)).dropna(subset="share_high").itertuples()
            )
            lines.append(f"Some readouts are all or none, so that few samples lie near their mean: {groups}.")
        if self.expansion:
            lines.append(
                "The expansion has order {order} and {terms:,} terms, fitted to {training_samples:,} "
                "samples. Its held-out error is at most {relative_error:.2%} of an output's "
                "standard deviation.".format_map(self.expansion)
            )
        return "\n".join(lines)

    def methods(self) -> str:
        opening = "The model was simulated for each sampled parameter set."
        return " ".join(
            [opening, *self.procedure, *expansion_methods(self.expansion), self.response.methods()]
        )

    def headline(self) -> dict[str, Any]:
        last = self.table.tail(len(self.response.run.readouts)).set_index("output")
        figures = {
            "samples": self.samples,
            "failed": self.failed,
            "outputs": last[["mean", "standard_error", "sd"]].to_dict("index"),
        }
        return figures | ({"expansion": dict(self.expansion)} if self.expansion else {})

    def problems(self) -> list[str]:
        problems = list(self.cautions)
        for name, counts in self.table.groupby("output", sort=False)["absent"] if self._absent.any() else ():
            if count := counts.max():
                where = f"in {count:,} of {self.samples:,} samples"
                problems += missing_sentences([name], where, "Its statistics describe only the others.")
        if self.held_out_errors is not None and (poor := (self.held_out_errors > POOR_FIT).sum()):
            problems.append(
                f"The expansion fits {poor} of the outputs poorly. Raise the order, or use another method."
            )
        return problems

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"outputs": self.table}

    def arrays(self) -> xr.Dataset:
        """Every value of every sample."""
        import xarray as xr

        run = self.response.run
        values = ("time", "readout", "sample"), self.response.by_time(self.values)
        return xr.Dataset({"values": values}, coords={"time": list(run.times), "readout": list(run.readouts)})

    def plot(self) -> Figure:
        """The median and the central 50% and 95% of the most uncertain readouts, or shares if all or none."""
        from netuq.plots.spread import bands_figure, intervals_figure

        draw = bands_figure if len(self.response.run.times) > 1 else intervals_figure
        return draw(self.table, self.title)

    def _statistics(self, values: Floats) -> Floats:
        with warnings.catch_warnings():
            # An output that failed in every sample has NaN for each statistic, and `problems` says so.
            warnings.simplefilter("ignore", RuntimeWarning)
            quantile = np.nanquantile if np.isnan(values).any() else np.quantile
            moments = (
                np.nanmean(values, axis=1),
                self.design.standard_error(values),
                np.nanstd(values, axis=1, ddof=1),
            )
            return np.vstack([*moments, quantile(values, list(_QUANTILES.values()), axis=1)])


@dataclass
class OutputAnalysis(DesignOptions, ReadModel[OutputStudy]):
    """Simulate a logic or kinetic model for each of many parameter sets, with no experiments to score.

    There are 1,000 samples by default. A posterior brings the signals, the condition and the
    pre-equilibration of its training, as in `predict`.
    """

    def prepare(self) -> Callable[[], OutputStudy]:
        training = self.training_of(self.vary if self.design is None else self.design)
        source = self
        if training and self.design is None:
            source = replace(self, vary=training.draws)
        elif training:
            source = replace(self, design=training.draws)
        own = self.signal_parameters(training)
        design = source.chosen_design(self.model, 1000, own)
        response = Outputs(self, design.names, training)
        require_room(response.job, len(design))
        chaos = self.chaos(response.job, design, self.engine)
        stated = {parameter.name: parameter for parameter in own}
        values = np.array([[(stated.get(n) or self.model.parameter(n)).value] for n in design.names])
        # A signal's own parameter that was given no value is nominal at the median of its first samples.
        if unstated := [
            at for at, name in enumerate(design.names) if name in stated and np.isnan(values[at])
        ]:
            values[unstated, 0] = np.median(design.block(0, min(len(design), 1024))[unstated], axis=1)
        ensemble = Ensemble(response.job, design, self.engine)
        return partial(self._study, response, design, ensemble, chaos, values)

    def _study(
        self, response: Outputs, design: Design, ensemble: Ensemble, chaos: Chaos | None, values: Floats
    ) -> OutputStudy:
        nominal = ensemble.run(values)
        engine, errors, figures = ensemble.engine.name, None, {}
        if chaos is not None:
            fit = chaos.fit(self.running)
            fit.replace_engine(ensemble)
            errors = np.where(response.constant(fit.values), 0.0, relative_error(*fit.check()))
            engine, figures = fit.engine, {**fit.figures(), "relative_error": errors.max()}
        method = method_named(self.method) if isinstance(design, RandomDesign) else None
        measured = response.measure(ensemble, self.running)
        lost = cause_sentences(measured.causes, len(design), "The statistics describe only the others.")
        return OutputStudy(
            provenance=response.provenance(engine, getattr(design, "seed", None), method=method),
            title=self.title,
            procedure=self.sampling_methods(design),
            response=response,
            design=design,
            values=measured.values,
            failed=measured.failed,
            nominal=response.read(nominal.values[:, 0]),
            held_out_errors=errors,
            expansion=figures,
            cautions=(*self.cautions, *lost),
        )


outputs = analysis(OutputAnalysis, "outputs")
