"""The one screen behind knockdowns, drugs, pairs and doses: its options, and the making of its runs."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq import limits
from netuq.analysis import Option
from netuq.engines.job import STEADY
from netuq.errors import InputError, listed
from netuq.model.base import Model, require_model
from netuq.model.conditions import Condition, ConditionLike
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.outputs import own_species
from netuq.model.parameters import Kind, Parameter, Range, kind_of, name_list
from netuq.model.perturbations import Perturbation
from netuq.model.readouts import FEATURE_NOISE, has_feature, missing_sentences, readout_name
from netuq.model.signal_ranges import own_parameters
from netuq.model.variation import Trained, design_of, variation_text
from netuq.options import EngineOption, ReadoutsOption, SeedOption, VaryOption
from netuq.results import Provenance
from netuq.runtime.blocks import Arrays, RunOptions, run_blocks, worker_count
from netuq.sampling.designs import Design, GivenDesign
from netuq.sampling.draws import Draws
from netuq.screens.contexts import contexts_of, parse_contexts, readings_of, times_of
from netuq.screens.continuing import only_initial
from netuq.screens.estimates import Estimate, Floats
from netuq.screens.results import readings_record
from netuq.screens.runs import VALUES_PER_PART, Part, ScreenRuns, Summarise
from netuq.screens.targets import Intervention, Targeting
from netuq.validation.assay import varies
from netuq.validation.cautions import posterior_cautions
from netuq.validation.conventions import COURSE_NOISE, NOISE, unit_of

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
    contexts: Annotated[
        Mapping[str, ConditionLike] | None,
        Option(
            "Repeat the screen under each of these named conditions, on top of the background.",
            flag="--context",
            metavar="'NAME: CONDITION'",
            parse=parse_contexts,
        ),
    ] = None
    each_input: Annotated[
        float | None,
        Option("Add a context for each input in turn at this weight, and one for the baseline.", metavar="W"),
    ] = None
    until: Annotated[
        float | Sequence[float] | None,
        Option("Read at this time, or at each of several. Default: the steady state.", metavar="T"),
    ] = None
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
    """The levels, by column and sample, with which all others are compared, and how to sum that up."""

    levels: Floats
    interval: float
    noise: Floats | float

    def estimate(self, values: Floats) -> Floats:
        """The stacked `Estimate` of values whose last axes are column and sample."""
        return np.stack(Estimate.of(values, self.interval, self.noise))


class Screen:
    """A model in its contexts, with its readouts and samples, ready for a list of perturbations.

    A posterior in `vary` brings the signals and the condition of its training, but for what is `dosed`.
    """

    def __init__(
        self, model: Model, options: ScreenOptions, running: RunOptions, dosed: Collection[str] = ()
    ) -> None:
        require_model(model)
        self.model, self._options, self._running = model, options, running.copy()
        times, self.continued = times_of(options.until, options.protocol), options.protocol == "continued"
        if isinstance(posterior := options.vary, Trained):
            training = posterior.as_trained(options.background, dosed)
            if training.before is not None and times != (STEADY,):
                raise InputError(
                    "The training started from a pre-equilibration, which a screen does not. Leave `until` "
                    "out, or start from the model's own initial values with vary=posterior.draws."
                )
            options = replace(options, vary=training.draws, background=training.condition)
        self.background = model.resolve(options.background)
        contexts = contexts_of(model, options.contexts, options.each_input)
        self.readings = readings_of(model, options.background, contexts, times, options.each_input)
        self.backgrounds = tuple(map(model.resolve, self.readings.backgrounds.values()))
        named = options.readouts
        names = (
            own_species(model)
            if named is None
            else map(partial(readout_name, model), name_list("readouts", named))
        )
        self.readouts = tuple(dict.fromkeys(names))
        if not self.readouts:
            raise InputError(f"{model.name} has no species. Name the readouts.")
        self.interval = options.interval
        Range(0, 1, open=True).require("interval", self.interval)
        self.own = {parameter.name: parameter for parameter in own_parameters(model, *self.backgrounds)}
        self._design = _design_of(model, options, list(self.own.values()))
        self.varied = () if self._design is None else self._design.names
        self._count = 1 if self._design is None else len(self._design)
        self._cautions: list[str] = []
        self._tallies: list[NDArray[np.int_]] = []
        self._absent = np.zeros(len(self.readouts), dtype=bool)

    def intervention(self, targeting: Targeting) -> Intervention:
        """That way of perturbing a target, in this screen's contexts."""
        scale, clamp = targeting.scale, targeting.clamp
        return Intervention(self.model, self.backgrounds, set(self.varied), scale, clamp)

    def require_room(self, perturbations: int, kept: int = 1) -> None:
        """Refuse a screen too large for memory. Of `kept` perturbations, every sample is held to the end."""
        limits.require_within("The number of perturbations", perturbations, limits.SCREENED, "Choose fewer.")
        remedy, size = (
            "Choose fewer readouts, contexts, targets or samples.",
            len(self.readouts) * len(self.readings),
        )
        for values in (_COPIES * perturbations * size, (_COPIES + 2 * kept) * size * self._count):
            limits.require_within("The number of values to hold at once", values, limits.KEPT_VALUES, remedy)

    def prepare(self, perturbations: Sequence[Perturbation]) -> None:
        """Check every perturbation, and simulate nothing. The first is the one that all are compared with."""
        self._refuse_idle_variation(perturbations)
        if self.continued and (scaled := next((each.scaled for each in perturbations if each.scaled), None)):
            raise InputError(
                f"Under the continued protocol, {scaled[0][0].name} cannot be both varied and scaled by "
                f"{scaled[0][1]:g}. Use the fresh protocol, or leave it out of what is varied."
            )
        if self.continued and isinstance(self.model, KineticModel):
            set_ = Condition.of({name: 0.0 for each in perturbations for name, _ in each.condition_in(0)})
            initial = only_initial(self.model, self.backgrounds[0], set_)
            if idle := [name for name in initial if kind_of(name) != Kind.Y0]:
                self._cautions.append(
                    f"Under the continued protocol {listed(idle)} can have no effect, since the model uses "
                    "that only for initial values. Use the fresh protocol."
                )
        engine, times = self._options.engine, self.readings.times
        total = len(perturbations) * len(self.backgrounds) * self._count
        self._runs = ScreenRuns(
            self.model, self.backgrounds, self.readouts, times, self.continued, self._design, engine, total
        )
        self._first = perturbations[0]
        spaced = np.unique(np.linspace(0, len(perturbations) - 1, 8).astype(int))
        self._probe = self._runs.ensemble([perturbations[at] for at in spaced])
        # A machine with many cores would otherwise hold too many parts at once.
        room = limits.KEPT_VALUES // (4 * max(VALUES_PER_PART, self._runs.columns * self._count))
        self._running["workers"] = min(worker_count(self._running), room)

    @property
    def runs(self) -> ScreenRuns:
        """What the runs share, once they are prepared."""
        return self._runs

    def reference(self) -> Reference:
        """Check the engine, and run the first perturbation."""
        self._probe.check()
        (levels,) = self.levels([self._first])
        noise: Floats | float = NOISE if self.readings.times == (STEADY,) else COURSE_NOISE
        if not isinstance(self.model, LogicNetwork):
            noise = COURSE_NOISE * (np.abs(levels) + _LEAST_LEVEL * unit_of(self.model))
        if any(features := list(map(has_feature, self.readouts))):
            noise = noise + np.where(
                np.resize(features, len(levels))[:, None], FEATURE_NOISE * np.abs(levels), 0
            )
        return Reference(levels, self.interval, noise)

    def levels(self, perturbations: Sequence[Perturbation]) -> Floats:
        """Every value, with axes perturbation, column and sample. A run that is not OK gives NaN."""
        return np.concatenate([part["levels"] for part in self.summaries(perturbations, _whole)])

    def levels_under(self, condition: Condition) -> Floats:
        """The control's levels, by column and sample, with this condition in place of every context."""
        design, lost = self._design, self.own.keys() - condition.signal_parameters
        if design is not None and lost.intersection(design.names):
            # A parameter of a signal exists only where that signal does.
            rows = [row for row, name in enumerate(design.names) if name not in lost]
            names = tuple(design.names[row] for row in rows)
            design = GivenDesign(names, Draws(names, design.block(0, len(design))[rows].T))
        runs = replace(self._runs, backgrounds=(condition,), design=design)
        levels = runs.run(_whole, Part(0, [Perturbation()]))["levels"][0]
        return np.tile(levels, (len(self.backgrounds), 1))

    def summaries(self, perturbations: Sequence[Perturbation], summarise: Summarise) -> Iterator[Arrays]:
        """`summarise` of each part, in order. It runs on the workers, so it must pickle."""
        threads = self._probe.engine.releases_gil
        task, parts = partial(self._runs.run, summarise), list(self._runs.parts(perturbations, threads))
        for summary in run_blocks(task, parts, self._running, label="Screening", threads=threads):
            self._tallies.append(summary.pop("tally"))
            self._absent |= summary.pop("absent")
            yield summary

    def record(self, **conventions: object) -> dict[str, Any]:
        """The fields of a `ScreenResult`, once the runs are made."""
        made = {
            "protocol": self._options.protocol,
            "background": str(self.background) or None,
            "interval": None if self._design is None else self.interval,
            "dialect": getattr(self.model, "dialect", None),
        }
        effect = "The entries that need it are empty, or leave those samples out."
        absent = missing_sentences(compress(self.readouts, self._absent), "in some runs", effect)
        seed, vary = getattr(self._design, "seed", None), self._options.vary
        return {
            "provenance": Provenance(
                self._probe.engine.name, seed, conventions | made | readings_record(self.readings)
            ),
            "model": self.model,
            "readouts": self.readouts,
            "samples": None if self._design is None else self._count,
            "readings": self.readings,
            "tallies": np.concatenate(self._tallies),
            "varied": variation_text(vary),
            "cautions": (*posterior_cautions(vary), *self._cautions, *absent),
        }

    def _refuse_idle_variation(self, perturbations: Sequence[Perturbation]) -> None:
        """A family or a posterior may include what every run sets, if something else is left to vary."""
        always = set.intersection(*({name for name, _ in each.condition} for each in perturbations))
        always |= set.intersection(*({name for name, _ in each} for each in self.backgrounds))
        idle = [name for name in self.varied if name in always]
        vary = self._options.vary
        selectors = map(str.strip, vary if isinstance(vary, Mapping) else ())
        selections = [
            (self.own[name],) if name in self.own else self.model.select(name) for name in selectors
        ]
        wasted = any(all(member.name in idle for member in members) for members in selections)
        if idle and (wasted or len(idle) == len(self.varied)):
            raise InputError(
                f"Every run sets {listed(idle)}, so varying it would change nothing. Vary something else."
            )


def _design_of(model: Model, options: ScreenOptions, extra: Sequence[Parameter]) -> Design | None:
    vary, samples = options.vary, options.samples
    if not varies(vary) and samples is None:
        return None
    given = {} if vary is None else vary
    return design_of(model, given, samples=samples, seed=options.seed, default_samples=1000, extra=extra)


def _whole(levels: Floats, _place: slice) -> Arrays:
    return {"levels": levels}
