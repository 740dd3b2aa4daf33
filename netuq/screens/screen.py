"""What all screens share: their options, the runs, and the account of those that were not OK."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.engines.job import STEADY
from netuq.errors import InputError, listed
from netuq.model.base import Model, require_model
from netuq.model.conditions import ConditionLike
from netuq.model.labels import species_labels
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Names, Range
from netuq.model.variation import Trained, Vary, design_of
from netuq.results import Provenance, Result
from netuq.runtime.blocks import Arrays, RunOptions, run_blocks, worker_count
from netuq.sampling.designs import Design
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.perturbations import Intervention, Perturbation, name_list
from netuq.screens.runs import VALUES_PER_PART, Bench, Summarise
from netuq.validation.assay import varies
from netuq.validation.cautions import CAUSES, posterior_cautions
from netuq.validation.conventions import COURSE_NOISE, NOISE, Conventions, unit_of

# A sign holds if it does in this share of the samples.
SURE = 0.95
# How many arrays of one part's size, or of the result's, are alive at once.
_COPIES = 8
# A kinetic model's noise is a share of each level, but does not vanish with it.
_LEAST_LEVEL = 1e-4


class ScreenOptions(RunOptions, total=False):
    """The options of every screen. `knockdowns` explains each."""

    readouts: Names | None
    background: ConditionLike
    until: float | None
    protocol: str
    vary: Vary | None
    samples: int | None
    seed: int | None
    interval: float
    engine: str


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

    def __init__(self, model: Model, options: ScreenOptions, dosed: Collection[str] = ()) -> None:
        require_model(model)
        own = ScreenOptions.__annotations__.keys() - RunOptions.__annotations__.keys()
        self._running = cast(RunOptions, {name: one for name, one in options.items() if name not in own})
        self.model, self._options = model, options
        self._timing = Conventions.of(
            {"until": options.get("until"), "protocol": options.get("protocol", "fresh")}
        )
        self.continued = self._timing.protocol == "continued"
        if isinstance(posterior := options.get("vary"), Trained):
            training = posterior.as_trained(options.get("background"), dosed)
            if training.before is not None and self._timing.until:
                raise InputError(
                    "The training started from a pre-equilibration, which a screen does not. Leave `until` "
                    "out, or start from the model's own initial values with vary=posterior.draws."
                )
            options = options | {"vary": training.draws, "background": training.condition}
        self.background = model.resolve(options.get("background"))
        named = options.get("readouts")
        names = model.species_ids if named is None else map(model.readout, name_list("readouts", named))
        self.readouts = tuple(dict.fromkeys(names))
        if not self.readouts:
            raise InputError(f"{model.name} has no species. Name the readouts.")
        self.interval = options.get("interval", 0.95)
        Range(0, 1, open=True).require("interval", self.interval)
        self._design = _design_of(model, options)
        self._varied = () if self._design is None else self._design.names
        self._count = 1 if self._design is None else len(self._design)
        self._tallies: list[NDArray[np.int_]] = []

    def intervention(self, scale: float | None, clamp: float | None) -> Intervention:
        """That way of perturbing a target, under this screen's background and protocol."""
        return Intervention(self.model, self.background, set(self._varied), self.continued, scale, clamp)

    def require_room(self, perturbations: int, kept: int = 1) -> None:
        """Refuse a screen too large for memory. Of `kept` perturbations, every sample is held to the end."""
        limits.require_within("The number of perturbations", perturbations, limits.SCREENED, "Choose fewer.")
        remedy, size = "Choose fewer readouts, targets or samples.", len(self.readouts)
        for values in (_COPIES * perturbations * size, (_COPIES + 2 * kept) * size * self._count):
            limits.require_within("The number of values to hold at once", values, limits.KEPT_VALUES, remedy)

    def begin(self, perturbations: Sequence[Perturbation]) -> Reference:
        """Check every perturbation and the engine, and run the first, with which all are compared."""
        self._refuse_idle_variation(perturbations)
        engine, time = self._options.get("engine", "auto"), self._timing.time
        total = len(perturbations) * self._count
        self._bench = bench = Bench(
            self.model, self.background, self.readouts, time, self.continued, self._design, engine, total
        )
        spaced = np.unique(np.linspace(0, len(perturbations) - 1, 8).astype(int))
        probe = bench.ensemble([perturbations[at] for at in spaced])
        # A machine with many cores would otherwise hold too many parts at once.
        room = limits.KEPT_VALUES // (4 * max(VALUES_PER_PART, len(self.readouts) * self._count))
        self._running["workers"] = min(worker_count(self._running), room)
        self._engine = probe.engine
        probe.check()
        (levels,) = self.levels(perturbations[:1])
        if isinstance(self.model, LogicNetwork):
            return Reference(levels, self.interval, NOISE if time == STEADY else COURSE_NOISE)
        least = _LEAST_LEVEL * unit_of(self.model)
        return Reference(levels, self.interval, COURSE_NOISE * (np.abs(levels) + least))

    def levels(self, perturbations: Sequence[Perturbation]) -> Floats:
        """Every value, with axes perturbation, readout and sample. A run that is not OK gives NaN."""
        return np.concatenate([part["levels"] for part in self.summaries(perturbations, _whole)])

    def summaries(self, perturbations: Sequence[Perturbation], summarise: Summarise) -> Iterator[Arrays]:
        """`summarise` of each part, in order. It runs on the workers, so it must pickle."""
        threads = self._engine.releases_gil
        task, parts = partial(self._bench.run, summarise), list(self._bench.parts(perturbations, threads))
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
        seed, vary = getattr(self._design, "seed", None), self._options.get("vary")
        return {
            "provenance": Provenance(self._engine.name, seed, conventions | made),
            "model": self.model,
            "readouts": self.readouts,
            "samples": None if self._design is None else self._count,
            "tally": np.concatenate(self._tallies),
            "cautions": tuple(posterior_cautions(vary)),
        }

    def _refuse_idle_variation(self, perturbations: Sequence[Perturbation]) -> None:
        """A family or a posterior may include what every run sets, if something else is left to vary."""
        always = set.intersection(*({name for name, _ in one.condition} for one in perturbations))
        idle = [name for name in self._varied if name in always or name in dict(self.background)]
        vary = self._options.get("vary")
        selections = [self.model.select(name) for name in vary] if isinstance(vary, Mapping) else []
        wasted = any(all(one.name in idle for one in members) for members in selections)
        if idle and (wasted or len(idle) == len(self._varied)):
            raise InputError(
                f"Every run sets {listed(idle)}, so varying it would change nothing. Vary something else."
            )


def _design_of(model: Model, options: ScreenOptions) -> Design | None:
    vary, samples = options.get("vary"), options.get("samples")
    if not varies(vary) and samples is None:
        return None
    given = {} if vary is None else vary
    return design_of(model, given, samples=samples, seed=options.get("seed"), default_samples=1000)


def _whole(levels: Floats, _place: slice) -> Arrays:
    return {"levels": levels}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScreenResult(Result):
    """The outcome of a screen. `samples` is None where nothing was varied.

    `tally` counts runs, with a row per perturbation, the reference first, and a column per `Status`.
    `cautions` are the problems of a posterior.
    """

    model: Model
    readouts: tuple[str, ...]
    samples: int | None
    tally: NDArray[np.int_]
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
    def _labels(self) -> dict[str, str]:
        return species_labels(self.model)

    @property
    def _scope(self) -> str:
        samples = "" if self.samples is None else f", as means over {counted(self.samples, 'sample')}"
        return f"{counted(len(self.readouts), 'readout')} of {self.model.name}{samples}"

    def _entry(self, estimate: Estimate, at: Any) -> str:
        """One entry in words, with its interval and the probability of its sign if it has them."""
        mean, low, high, probability = (one[at] for one in estimate)
        spread = f" ({low:+.3g} to {high:+.3g}; its sign holds in {probability:.1%} of samples)"
        return f"{mean:+.3g}{spread if self.sampled else ''}"


def counted(count: int, noun: str) -> str:
    """A number with its noun."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
