"""What all screens share: their options, the runs, and the account of those that were not OK."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.analysis import Option
from netuq.engines.job import STEADY
from netuq.errors import InputError, counted, listed
from netuq.model.base import Model, require_model
from netuq.model.conditions import ConditionLike
from netuq.model.labels import species_labels
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Range, name_list
from netuq.model.perturbations import Perturbation
from netuq.model.variation import Trained, design_of, variation_text
from netuq.options import EngineOption, ReadoutsOption, SeedOption, UntilOption, VaryOption
from netuq.results import Provenance, Result
from netuq.runtime.blocks import Arrays, RunOptions, run_blocks, worker_count
from netuq.sampling.designs import Design
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.runs import VALUES_PER_PART, ScreenRuns, Summarise
from netuq.screens.targets import Intervention, Targeting
from netuq.validation.assay import varies
from netuq.validation.cautions import CAUSES, posterior_cautions
from netuq.validation.conventions import COURSE_NOISE, NOISE, Conventions, Scoring, unit_of

# A sign holds if it does in this share of the samples.
SURE = 0.95
# How many arrays of one part's size, or of the result's, are alive at once.
_COPIES = 8
# A kinetic model's noise is a share of each level, but does not vanish with it.
_LEAST_LEVEL = 1e-4


BackgroundOption = Annotated[
    ConditionLike, Option("A condition of every run, the control too.", metavar="NAME=VALUE")
]


@dataclass(kw_only=True)
class ScreenOptions:
    """What every screen reads, under which conditions, and with which uncertainty."""

    readouts: ReadoutsOption = None
    background: BackgroundOption = None
    until: UntilOption = None
    protocol: Annotated[
        str, Option("Start each run afresh, or where the background's run ended.", metavar="fresh|continued")
    ] = "fresh"
    vary: VaryOption = None
    samples: Annotated[int | None, Option("How many samples to draw of what is varied. Default: 1,000.")] = (
        None
    )
    seed: SeedOption = None
    interval: Annotated[float, Option("The share of samples within an interval.", metavar="P")] = 0.95
    engine: EngineOption = "auto"


class Reference(NamedTuple):
    """The levels, by readout and sample, with which all others are compared, and how to sum that up."""

    levels: Floats
    interval: float
    noise: Floats | float

    def estimate(self, values: Floats) -> Floats:
        """The stacked `Estimate` of values whose last axes are readout and sample."""
        return np.stack(Estimate.of(values, self.interval, self.noise))


class Screen:
    """A model under a background, with its readouts and samples, ready for a list of perturbations.

    A posterior in `vary` brings the signals and the condition of its training, but for what is `dosed`.
    """

    def __init__(
        self, model: Model, options: ScreenOptions, running: RunOptions, dosed: Collection[str] = ()
    ) -> None:
        require_model(model)
        self.model, self._options, self._running = model, options, running.copy()
        self._timing = Conventions.of(Scoring(until=options.until, protocol=options.protocol))
        self.continued = self._timing.protocol == "continued"
        if isinstance(posterior := options.vary, Trained):
            training = posterior.as_trained(options.background, dosed)
            if training.before is not None and self._timing.until:
                raise InputError(
                    "The training started from a pre-equilibration, which a screen does not. Leave `until` "
                    "out, or start from the model's own initial values with vary=posterior.draws."
                )
            options = replace(options, vary=training.draws, background=training.condition)
        self.background = model.resolve(options.background)
        named = options.readouts
        names = model.species_ids if named is None else map(model.readout, name_list("readouts", named))
        self.readouts = tuple(dict.fromkeys(names))
        if not self.readouts:
            raise InputError(f"{model.name} has no species. Name the readouts.")
        self.interval = options.interval
        Range(0, 1, open=True).require("interval", self.interval)
        self._design = _design_of(model, options)
        self._varied = () if self._design is None else self._design.names
        self._count = 1 if self._design is None else len(self._design)
        self._tallies: list[NDArray[np.int_]] = []

    def intervention(self, targeting: Targeting) -> Intervention:
        """That way of perturbing a target, under this screen's background and protocol."""
        scale, clamp = targeting.scale, targeting.clamp
        return Intervention(self.model, self.background, set(self._varied), self.continued, scale, clamp)

    def require_room(self, perturbations: int, kept: int = 1) -> None:
        """Refuse a screen too large for memory. Of `kept` perturbations, every sample is held to the end."""
        limits.require_within("The number of perturbations", perturbations, limits.SCREENED, "Choose fewer.")
        remedy, size = "Choose fewer readouts, targets or samples.", len(self.readouts)
        for values in (_COPIES * perturbations * size, (_COPIES + 2 * kept) * size * self._count):
            limits.require_within("The number of values to hold at once", values, limits.KEPT_VALUES, remedy)

    def prepare(self, perturbations: Sequence[Perturbation]) -> None:
        """Check every perturbation, and simulate nothing. The first is the one that all are compared with."""
        self._refuse_idle_variation(perturbations)
        engine, time = self._options.engine, self._timing.time
        total = len(perturbations) * self._count
        self._runs = ScreenRuns(
            self.model, self.background, self.readouts, time, self.continued, self._design, engine, total
        )
        self._first = perturbations[0]
        spaced = np.unique(np.linspace(0, len(perturbations) - 1, 8).astype(int))
        self._probe = self._runs.ensemble([perturbations[at] for at in spaced])
        # A machine with many cores would otherwise hold too many parts at once.
        room = limits.KEPT_VALUES // (4 * max(VALUES_PER_PART, len(self.readouts) * self._count))
        self._running["workers"] = min(worker_count(self._running), room)

    @property
    def runs(self) -> ScreenRuns:
        """What the runs share, once they are prepared."""
        return self._runs

    def reference(self) -> Reference:
        """Check the engine, and run the first perturbation."""
        self._probe.check()
        (levels,) = self.levels([self._first])
        if isinstance(self.model, LogicNetwork):
            return Reference(levels, self.interval, NOISE if self._timing.time == STEADY else COURSE_NOISE)
        least = _LEAST_LEVEL * unit_of(self.model)
        return Reference(levels, self.interval, COURSE_NOISE * (np.abs(levels) + least))

    def levels(self, perturbations: Sequence[Perturbation]) -> Floats:
        """Every value, with axes perturbation, readout and sample. A run that is not OK gives NaN."""
        return np.concatenate([part["levels"] for part in self.summaries(perturbations, _whole)])

    def summaries(self, perturbations: Sequence[Perturbation], summarise: Summarise) -> Iterator[Arrays]:
        """`summarise` of each part, in order. It runs on the workers, so it must pickle."""
        threads = self._probe.engine.releases_gil
        task, parts = partial(self._runs.run, summarise), list(self._runs.parts(perturbations, threads))
        for summary in run_blocks(task, parts, self._running, label="Screening", threads=threads):
            self._tallies.append(summary.pop("tally"))
            yield summary

    def record(self, **conventions: object) -> dict[str, Any]:
        """The fields of a `ScreenResult`, once the runs are made."""
        made = {
            "until": self._timing.until or "steady state",
            "protocol": self._timing.protocol,
            "background": str(self.background) or None,
            "interval": None if self._design is None else self.interval,
            "dialect": getattr(self.model, "dialect", None),
        }
        seed, vary = getattr(self._design, "seed", None), self._options.vary
        return {
            "provenance": Provenance(self._probe.engine.name, seed, conventions | made),
            "model": self.model,
            "readouts": self.readouts,
            "samples": None if self._design is None else self._count,
            "tally": np.concatenate(self._tallies),
            "varied": variation_text(vary),
            "cautions": tuple(posterior_cautions(vary)),
        }

    def _refuse_idle_variation(self, perturbations: Sequence[Perturbation]) -> None:
        """A family or a posterior may include what every run sets, if something else is left to vary."""
        always = set.intersection(*({name for name, _ in each.condition} for each in perturbations))
        idle = [name for name in self._varied if name in always or name in dict(self.background)]
        vary = self._options.vary
        selections = [self.model.select(name) for name in vary] if isinstance(vary, Mapping) else []
        wasted = any(all(member.name in idle for member in members) for members in selections)
        if idle and (wasted or len(idle) == len(self._varied)):
            raise InputError(
                f"Every run sets {listed(idle)}, so varying it would change nothing. Vary something else."
            )


def _design_of(model: Model, options: ScreenOptions) -> Design | None:
    vary, samples = options.vary, options.samples
    if not varies(vary) and samples is None:
        return None
    given = {} if vary is None else vary
    return design_of(model, given, samples=samples, seed=options.seed, default_samples=1000)


def _whole(levels: Floats, _place: slice) -> Arrays:
    return {"levels": levels}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScreenResult(Result):
    """The outcome of a screen. `samples` is None where nothing was varied.

    `tally` counts runs, with a row per perturbation, the reference first, and a column per `Status`.
    `varied` says what the samples came from, and `cautions` are the problems of a posterior.
    """

    model: Model
    readouts: tuple[str, ...]
    samples: int | None
    tally: NDArray[np.int_]
    varied: str
    cautions: tuple[str, ...]

    @property
    def sampled(self) -> bool:
        """Whether parameters were varied, so that entries have intervals."""
        return self.samples is not None

    @property
    @abstractmethod
    def run_names(self) -> Sequence[str]:
        """What to call each row of `tally`."""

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
        sentences = list(self.cautions)
        for status, cause in CAUSES.items():
            if count := self.tally[:, status].sum():
                names = self.run_names
                which = listed(names[at] for at in np.flatnonzero(self.tally[:, status]).tolist())
                sentences.append(f"{count:,} of {self.tally.sum():,} runs {cause}: {which}. {effect}")
        return sentences

    @property
    def _protocol_text(self) -> str:
        """The methods that all screens share: the background, the protocol and the samples."""
        conventions = self.provenance.conventions
        background, until = conventions["background"], conventions["until"]
        setting = f"under the background {background}" if background else "with the model's own values"
        when = "the steady state" if until == "steady state" else f"time {until:g}"
        start = "from the initial state"
        if conventions["protocol"] == "continued":
            start = "where a run of the background alone ended"
        text = f"Every run was made {setting}, started {start}, and was read at {when}."
        if not self.sampled:
            return text
        return (
            f"{text} Each entry is the mean over {self.samples:,} samples of {self.varied}, "
            f"with a central {100 * conventions['interval']:g}% interval."
        )

    @property
    def _labels(self) -> dict[str, str]:
        return species_labels(self.model)

    @property
    def _scope(self) -> str:
        samples = "" if self.samples is None else f", as means over {counted(self.samples, 'sample')}"
        return f"{counted(len(self.readouts), 'readout')} of {self.model.name}{samples}"

    def _entry(self, estimate: Estimate, at: Any) -> str:
        """One entry in words, with its interval and the probability of its sign if it has them."""
        mean, low, high, probability = (values[at] for values in estimate)
        spread = f" ({low:+.3g} to {high:+.3g}; its sign holds in {probability:.1%} of samples)"
        return f"{mean:+.3g}{spread if self.sampled else ''}"
