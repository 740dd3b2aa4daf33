"""What the results of all screens share: their contexts and times, and the runs that were not OK."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from netuq.engines.job import NOT_OK, STEADY, Status
from netuq.errors import counted, joined, listed, require_choice
from netuq.model.base import Model
from netuq.model.labels import species_labels
from netuq.model.logic.network import LogicNetwork
from netuq.model.outputs import outputs_of
from netuq.model.readouts import readout_name
from netuq.model.times import natural_end
from netuq.results import Result
from netuq.screens.contexts import Reading, Readings
from netuq.screens.estimates import Estimate, Floats
from netuq.validation.cautions import CAUSES
from netuq.validation.conventions import COURSE_NOISE, NOISE

if TYPE_CHECKING:
    import pandas as pd

# A sign holds if it does in this share of the samples.
SURE = 0.95
_MOST_LINES = 20
_ENDINGS = {Status.UNSETTLED: "did not settle", Status.FAILED: "failed", Status.TIED: "hung on rounding"}


def output_positions(model: Model, readouts: Sequence[str]) -> list[int]:
    """The positions of the readouts that are outputs of the model, or of all if none is."""
    outputs = set(outputs_of(model))
    return [at for at, name in enumerate(readouts) if name in outputs] or list(range(len(readouts)))


def readings_record(readings: Readings) -> dict[str, Any]:
    """The conventions that say where and when a screen was read."""
    times = ["steady state" if time == STEADY else time for time in readings.times]
    record: dict[str, Any] = {"until": times if len(times) > 1 else times[0]}
    if len(readings.backgrounds) > 1:
        return record | {"contexts": len(readings.backgrounds)}
    (background,) = readings.backgrounds.values()
    return record | {"background": str(background) or None}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScreenResult(Result):
    """The outcome of a screen. `samples` is None where nothing was varied.

    The last axis of every `Estimate` holds an equal block for each of the `readings`. `tallies` counts runs
    by perturbation (the reference first), context and `Status`. `varied` says what the samples came from, and
    `cautions` are the problems that the tallies do not show.
    """

    model: Model
    readouts: tuple[str, ...]
    readings: Readings
    samples: int | None
    tallies: NDArray[np.int_]
    varied: str
    cautions: tuple[str, ...]

    @property
    def sampled(self) -> bool:
        """Whether parameters were varied, so that entries have intervals."""
        return self.samples is not None

    @property
    def tally(self) -> NDArray[np.int_]:
        """The runs of all contexts, with a row per perturbation and a column per `Status`."""
        return np.asarray(self.tallies.sum(axis=1))

    @property
    @abstractmethod
    def run_names(self) -> Sequence[str]:
        """What to call each row of `tally`."""

    def at(self, context: str | None = None, time: float | None = None) -> Self:
        """The screen in one of its contexts, at one of its times."""
        return self._only(self.readings.find(context, time))

    def headline(self) -> dict[str, Any]:
        _, unsettled, failed, tied = self.tally.sum(axis=0).tolist()
        counts = {"runs": int(self.tally.sum()), "unsettled_runs": unsettled, "failed_runs": failed}
        return {"readouts": len(self.readouts), "samples": self.samples} | counts | {"tied_runs": tied}

    def problems(self) -> list[str]:
        effect = (
            "They are left out of means and intervals, and count against each sign."
            if self.sampled
            else "The entries that need them are empty."
        )
        sentences, tally, contexts = list(self.cautions), self.tally, list(self.readings.backgrounds)
        for status, cause in CAUSES.items():
            if count := tally[:, status].sum():
                names = self.run_names
                which = listed(names[at] for at in np.flatnonzero(tally[:, status]).tolist())
                if len(contexts) > 1:
                    hit = np.flatnonzero(self.tallies[..., status].any(axis=0))
                    which += f", in {listed(contexts[at] for at in hit)}"
                sentences.append(f"{count:,} of {tally.sum():,} runs {cause}: {which}. {effect}")
        if self._control_share(Status.UNSETTLED) > 0.5:
            sentences.append(self._remedy_for_cycles)
        return sentences

    def _control_share(self, status: Status) -> float:
        """The largest share of the reference's runs in any context that ended so."""
        return float((self.tallies[0, :, status] / self.tallies[0].sum(axis=1)).max())

    @property
    def _remedy_for_cycles(self) -> str:
        """One time would catch a cycle at some phase, and a perturbation shifts that."""
        model, name = self.model, self.readouts[self._outputs[0]]
        example = f"'area({name}, START, END) / (END - START)' with until=END"
        if isinstance(model, LogicNetwork):
            outputs = (self.readouts[at] for at in self._outputs)
            name = next((each for each in outputs if each in model.regulated_species), name)
            half = float(f"{10 * natural_end(model):.1g}")
            example = f"'area({name}, {half:g}, {2 * half:g}) / {half:g}' with until={2 * half:g}"
        return (
            f"If the model cycles, which `attractors` will show, one time catches only a phase. "
            f"Read the mean over many cycles, as in the readout {example}."
        )

    @abstractmethod
    def _brief(self) -> str:
        """The main finding of a single reading, in one line."""

    def _only(self, reading: Reading) -> Self:
        at, count = self.readings.each.index(reading), len(self.readings)
        context, readings = at // len(self.readings.times), self.readings.only(reading)
        blocks: dict[str, Any] = {
            field.name: value.block(at, count)
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), Estimate)
        }
        conventions = {**self.provenance.conventions, **readings_record(readings)}
        conventions.pop("contexts", None)
        provenance = replace(self.provenance, conventions=conventions)
        tallies = self.tallies[:, context : context + 1]
        return replace(self, provenance=provenance, readings=readings, tallies=tallies, **blocks)

    @property
    def _several(self) -> bool:
        return len(self.readings) > 1

    @cached_property
    def _by_reading(self) -> dict[Reading, Self]:
        return {reading: self._only(reading) for reading in self.readings.each}

    @property
    def _has_reference(self) -> bool:
        """Whether any run that the others are compared with is OK."""
        return bool(self.tally[0, Status.OK])

    @property
    def _why_unknown(self) -> str:
        endings = [ending for status, ending in _ENDINGS.items() if self.tally[0, status]]
        return f"because the run of {self.run_names[0]} {joined(endings, 'or')}"

    @property
    def _means(self) -> str:
        """What the means of a sampled screen are taken over. Runs that are not OK may leave few samples."""
        samples = counted(self.samples or 1, "sample")
        shares = self.tallies[..., Status.OK] / self.tallies.sum(axis=2)
        # Where no sample is left, there is no mean to mistake.
        shares = np.where(shares > 0, shares, 1).min(axis=1)
        if shares.min() >= SURE:
            return f"means over {samples}"
        fewest = f"as few as {100 * shares.min():.2g}%, for {self.run_names[shares.argmin()]}"
        return f"means over only those of {samples} that gave a result ({fewest})"

    def _overview(self, opening: str) -> str:
        """The summary of several readings, with a line for each, or of one that has no reference."""
        if not self._several:
            return f"{opening}\nNo change is known, {self._why_unknown}."
        shown = {reading: self._only(reading) for reading in self.readings.each[:_MOST_LINES]}
        lines = [
            f"  {self.readings.label(reading)}: "
            + (part._brief() if part._has_reference else f"no change is known, {part._why_unknown}")
            for reading, part in shown.items()
        ]
        if hidden := len(self.readings) - len(shown):
            lines.append(f"  and {hidden:,} more")
        return "\n".join([opening, *lines])

    def _headlines(self, of: Callable[[Self], dict[str, Any]]) -> dict[str, Any]:
        """Figures that belong to a single reading. Those of several are listed under `readings`."""
        if not self._several:
            return of(self)
        return {"readings": [reading._asdict() | of(part) for reading, part in self._by_reading.items()]}

    def _stacked(self, table_of: Callable[[Self], pd.DataFrame]) -> pd.DataFrame:
        """A table that belongs to a single reading, for each in turn."""
        import pandas as pd

        if not (levels := self.readings.levels):
            return table_of(self)
        keys = list(pd.MultiIndex.from_product(list(levels.values())))
        return pd.concat(map(table_of, self._by_reading.values()), keys=keys, names=list(levels))

    def _index(self, rows: pd.Index | None = None, *, context: bool = False) -> pd.Index:
        """Each column of an estimate, under each of some `rows`. `context` names even a single context."""
        import pandas as pd

        levels: dict[str, Sequence[object]] = {"context": list(self.readings.backgrounds)} if context else {}
        levels |= self.readings.levels | {"readout": self.readouts}
        if rows is None and len(levels) == 1:
            return pd.Index(self.readouts, name="readout")
        outer = rows if isinstance(rows, pd.MultiIndex | None) else pd.MultiIndex.from_arrays([rows])
        shape = [1 if outer is None else len(outer), *map(len, levels.values())]
        row, *codes = np.indices(shape, dtype=np.int32).reshape(len(shape), -1)
        if outer is None:
            return pd.MultiIndex(list(levels.values()), codes, names=list(levels))
        codes = [*(column[row] for column in outer.codes), *codes]
        return pd.MultiIndex([*outer.levels, *levels.values()], codes, names=[*outer.names, *levels])

    def _column(self, readout: str) -> int:
        require_choice("readout of this screen", name := readout_name(self.model, readout), self.readouts)
        return self.readouts.index(name)

    def _by_readout(self, values: NDArray[Any]) -> NDArray[Any]:
        """An estimate's values with the axes perturbation, reading and readout."""
        return values.reshape(len(values), len(self.readings), len(self.readouts))

    @cached_property
    def _outputs(self) -> list[int]:
        return output_positions(self.model, self.readouts)

    def _leading(self, values: Floats) -> list[int]:
        """The outputs, ordered by the sum of an estimate's absolute values."""
        sizes = np.nansum(np.abs(self._by_readout(values)), axis=(0, 1))
        return sorted(self._outputs, key=lambda at: -sizes[at])

    @property
    def _protocol_text(self) -> str:
        """The methods that all screens share: the contexts, the protocol and the samples."""
        conventions, backgrounds, times = (
            self.provenance.conventions,
            self.readings.backgrounds,
            self.readings.times,
        )
        background = next(iter(backgrounds.values()))
        setting = f"under the background {background}" if background else "with the model's own values"
        if len(backgrounds) > 1:
            each = [f"{name} ({condition or 'no change'})" for name, condition in backgrounds.items()]
            setting = f"in each of the contexts {joined(each)}"
        when = "the steady state" if times == (STEADY,) else f"time {joined([f'{at:g}' for at in times])}"
        start = "from the initial state"
        if conventions["protocol"] == "continued":
            start = "where a run of the background alone ended"
        text = f"Every run was made {setting}, started {start}, and was read at {when}."
        if not self.sampled:
            return text
        runs, lost = self.tally.sum(), self.tally[:, 1:].sum()
        return (
            f"{text} Each entry is the mean over {self.samples:,} samples of {self.varied}, "
            f"with a central {100 * conventions['interval']:g}% interval."
            + (f" Of {runs:,} runs, {lost:,} {NOT_OK}, and were left out." if lost else "")
        )

    @property
    def _noise_text(self) -> str:
        """The threshold behind a count of changes."""
        if not isinstance(self.model, LogicNetwork):
            return f"by more than the solver's noise, {COURSE_NOISE:g} of the control"
        noise = NOISE if self.readings.times == (STEADY,) else COURSE_NOISE
        return f"by more than the solver's noise, {noise:g}"

    @cached_property
    def _labels(self) -> dict[str, str]:
        return species_labels(self.model)

    def _label(self, readout: int) -> str:
        return self._labels.get(self.readouts[readout], self.readouts[readout])

    @property
    def _scope(self) -> str:
        samples = "" if self.samples is None else f", as {self._means}"
        return f"{counted(len(self.readouts), 'readout')} of {self.model.name}, {self.readings}{samples}"

    @property
    def _subtitle(self) -> str:
        text = str(self.readings) + (f"; {self._means}" if self.sampled else "")
        return text[0].upper() + text[1:]

    def _entry(self, estimate: Estimate, at: Any) -> str:
        """One entry in words, with its interval and the probability of its sign if it has them."""
        mean, low, high, probability = (values[at] for values in estimate)
        spread = f" ({low:+.3g} to {high:+.3g}; its sign holds in {probability:.1%} of samples)"
        return f"{mean:+.3g}{spread if self.sampled else ''}"
