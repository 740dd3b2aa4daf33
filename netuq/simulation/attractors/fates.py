"""`fates`: the probability of each phenotype, under each mutant and input."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, partial
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Option, analysis
from netuq.engines.ensemble import Ensemble
from netuq.engines.job import NOT_OK, STEADY, Batch, Job, Run, Status
from netuq.errors import InputError, counted, located
from netuq.model.base import Model, require_model
from netuq.model.conditions import Condition
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, Range, kind_of, owner_of
from netuq.model.phenotypes import Phenotype
from netuq.model.variation import Trained, design_of, variation_text
from netuq.options import (
    ConditionOption,
    EngineOption,
    LongAnalysis,
    ModelInput,
    SeedOption,
    UntilOption,
    VaryOption,
)
from netuq.results import Provenance, Result
from netuq.runtime.blocks import Arrays, choose_seed
from netuq.sampling.shares import wilson_interval
from netuq.simulation.attractors.cells import StartingAtRandom, pulse_cautions, with_input_starts

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Named = Mapping[str, str] | Sequence[str] | str
WILD_TYPE, AS_GIVEN, OTHER, UNDETERMINED = "wild type", "as given", "none of these", "undetermined"
_TIME_CONSTANTS = "loguniform(0.1, 10) * nominal"
_LISTED = 12


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fates(Result):
    """`counts` has a row for each pair of mutant and input in `cases`.

    Its columns are the `phenotypes`, then the samples with none of them, and the runs that were not OK.
    """

    model: Model
    phenotypes: Mapping[str, str]
    cases: list[tuple[str, str]]
    definitions: Mapping[str, str]
    counts: NDArray[np.int_]
    samples: int
    cautions: tuple[str, ...]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The probabilities, with a row per mutant and input, and a column per phenotype."""
        import pandas as pd

        index = pd.MultiIndex.from_tuples(self.cases, names=["mutant", "input"])
        columns = pd.Index([*self.phenotypes, OTHER, UNDETERMINED], name="phenotype")
        return pd.DataFrame(self.counts / self.samples, index, columns)

    @cached_property
    def entries(self) -> pd.DataFrame:
        """A row per mutant, input and phenotype: the probability, with its 95% interval."""
        entries = self.table.stack(future_stack=True).to_frame("probability")
        low, high = wilson_interval(entries["probability"], self.samples)
        return entries.assign(low=low, high=high)

    def summary(self) -> str:
        lines = [f"The fates of {counted(self.samples, 'simulated cell')} of {self.model.name}:"]
        for (mutant, input_), row in self.table.head(_LISTED).iterrows():
            shares = ", ".join(
                f"{name} {share:.1%}" for name, share in row.items() if share or name in self.phenotypes
            )
            lines.append(f"  {mutant if input_ == AS_GIVEN else f'{mutant}, {input_}'}: {shares}")
        if len(self.cases) > _LISTED:
            lines.append(f"  and {len(self.cases) - _LISTED:,} more")
        return "\n".join(lines)

    def methods(self) -> str:
        conventions = self.provenance.conventions
        when = "at the steady state" if conventions["until"] is None else f"at time {conventions['until']:g}"
        condition = f" under {conventions['condition']}" if conventions["condition"] else ""
        meanings = ", ".join(f"{name} ({text})" for name, text in self.phenotypes.items())
        cases = ", ".join(f"{name} ({text})" for name, text in self.definitions.items())
        return (
            f"The model was run from its initial state{condition}, for {self.samples:,} samples of "
            f"{conventions['vary']}, and read {when}. The phenotypes were {meanings}. "
            + (f"The mutants and inputs were {cases}. " if cases else "")
            + "A probability is a share of the samples, with Wilson's 95% interval."
        )

    def headline(self) -> dict[str, Any]:
        return {"samples": self.samples, "fates": self.entries.reset_index().to_dict("records")}

    def problems(self) -> list[str]:
        if not (count := int(self.counts[:, -1].sum())):
            return list(self.cautions)
        return [
            *self.cautions,
            f"{count:,} of {self.samples * len(self.cases):,} runs {NOT_OK}, "
            f"and count as {UNDETERMINED}. If the model cycles, give `until` to read each cell at a time.",
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        return {"fates": self.table, "entries": self.entries}

    def plot(self) -> Figure:
        """A panel per phenotype, with a bar for each mutant and input."""
        from netuq.plots.attractors import fates_figure

        shown = [name for name in self.table if name in self.phenotypes or self.table[name].any()]
        panels = {name: self.entries.xs(name, level="phenotype") for name in shown}
        return fates_figure(panels, f"Cell fates of {self.model.name}")


@dataclass
class FateAnalysis(LongAnalysis[Fates]):
    """Find the probability of each phenotype, under each mutant and input.

    Each simulated cell starts in the model's initial state. In a logic network it has random time constants,
    from a tenth to ten times the model's own, so that races between pathways end either way.
    """

    model: ModelInput
    _: KW_ONLY
    phenotypes: Annotated[
        Named,
        Option("A species, or a named condition such as 'Death: CASP3 | !ATP'.", flag="--phenotype"),
    ]
    mutants: Annotated[
        Named | None,
        Option(
            "A species to knock out, or a named condition such as 'RAS on: clamp(RAS)=1'.", flag="--mutant"
        ),
    ] = None
    inputs: Annotated[
        Named | None,
        Option("An input to switch on, or a named condition such as 'low: w(TNF)=0.3'.", flag="--input"),
    ] = None
    condition: ConditionOption = None
    until: UntilOption = None
    vary: VaryOption = None
    samples: Annotated[int | None, Option("How many cells to simulate for each case. Default: 1,000.")] = None
    seed: SeedOption = None
    engine: EngineOption = "auto"

    def prepare(self) -> Callable[[], Fates]:
        require_model(self.model)
        model, vary, background = self.model, self.vary, self.model.spelled_out(self.condition)
        if isinstance(vary, Trained):
            vary, background, before = vary.as_trained(self.condition, ())
            if before is not None:
                raise InputError(
                    "The training had a pre-equilibration. To do without, give vary=posterior.draws."
                )
        elif isinstance(model, LogicNetwork) and (vary is None or isinstance(vary, Mapping)):
            vary = {Kind.TAU.value: _TIME_CONSTANTS, **(vary or {})}
        if not vary:
            raise InputError(
                "Say how the cells of a kinetic model differ, as in vary={'k1': 'uniform(1, 2)'}."
            )
        if self.until is not None:
            Range(0, open=True).require("until", self.until)
        texts, phenotypes = _named("phenotypes", self.phenotypes), []
        if not texts or texts.keys() & {OTHER, UNDETERMINED}:
            raise InputError(f"Give at least one phenotype, and call none '{OTHER}' or '{UNDETERMINED}'.")
        shared = model.resolve(background).constants
        # What counts as on is the same in every mutant, and follows what all cells share.
        scaled = model.set({name: value for name, value in shared.items() if kind_of(name) == Kind.YMAX})
        for name, text in texts.items():
            with located(f"The phenotype {name}"):
                phenotypes.append(Phenotype.parse(text, scaled))
        mutants = {WILD_TYPE: Condition()} | _conditions("mutants", self.mutants, model, _knock_out)
        inputs = _conditions("inputs", self.inputs, scaled, _switch_on) or {AS_GIVEN: Condition()}
        readouts = tuple({test.readout: None for each in phenotypes for test in each.tests.values()})
        design = design_of(model, vary, samples=self.samples, seed=self.seed, default_samples=1000)
        cases, times = list(product(mutants, inputs)), (self.until or STEADY,)
        conditions = [background + inputs[input_] + mutants[mutant] for mutant, input_ in cases]
        inherited: list[str] = self.vary.problems() if isinstance(self.vary, Result) else []
        cautions = [f"In the posterior: {problem}" for problem in inherited]
        seed = getattr(design, "seed", None)
        varied = variation_text(self.vary if isinstance(self.vary, Trained) else vary)
        if isinstance(model, LogicNetwork):
            conditions = [with_input_starts(model, condition) for condition in conditions]
            cautions += pulse_cautions(model, conditions)
            if starts := model.random_starts_besides(design.names):
                seed = choose_seed(self.seed) if seed is None else seed
                design = StartingAtRandom.of(design, starts, seed)
                varied += " and the random starts of the model's file"
        runs = tuple(Run(condition, readouts, times) for condition in conditions)
        ensemble = Ensemble(Job(model, runs, design.names), design, self.engine)
        conventions = {"until": self.until, "condition": str(background) or None, "vary": varied}

        tops = {
            owner_of(name): row
            for row, name in enumerate(design.names)
            if kind_of(name) == Kind.YMAX and name not in shared
        }

        def work() -> Fates:
            blocks = ensemble.reduced(partial(_counts, readouts, phenotypes, tops), self.running)
            return Fates(
                provenance=Provenance(ensemble.engine.name, seed, conventions),
                model=model,
                phenotypes=texts,
                cases=cases,
                definitions={name: str(each) for name, each in (*mutants.items(), *inputs.items()) if each},
                counts=np.sum([block["counts"] for block in blocks], axis=0),
                samples=len(design),
                cautions=tuple(cautions),
            )

        return work


fates = analysis(FateAnalysis, "fates")


def _counts(
    readouts: tuple[str, ...],
    phenotypes: list[Phenotype],
    tops: dict[str, int],
    samples: Any,
    batch: Batch,
    _start: int,
) -> Arrays:
    """`tops` gives the row of the samples that holds a species' ymax."""
    ok = batch.status == Status.OK
    levels = dict(
        zip(readouts, batch.values.reshape(len(ok), len(readouts), ok.shape[1]).swapaxes(0, 1), strict=True)
    )
    sampled = {species: samples[row] for species, row in tops.items()}
    holds = [ok & phenotype.holds(levels, sampled) for phenotype in phenotypes]
    return {"counts": np.sum([*holds, ok & ~np.any(holds, axis=0), ~ok], axis=2).T}


def _named(what: str, given: Named | None) -> dict[str, str]:
    """Texts by name. One without 'NAME:' in front is its own name."""
    if isinstance(given, Mapping):
        return {
            str(name): str(text if isinstance(text, str) else Condition.of(text))
            for name, text in given.items()
        }
    found: dict[str, str] = {}
    for entry in [given] if isinstance(given, str) else given or ():
        name, colon, text = str(entry).partition(":")
        if not colon or "=" in name or "(" in name:
            name = text = str(entry)
        if name.strip() in found:
            raise InputError(f"Two {what} are called '{name.strip()}'. Rename one.")
        found[name.strip()] = text.strip()
    return found


def _conditions(
    what: str, given: Named | None, model: Model, of_species: Callable[[Model, str], dict[str, float]]
) -> dict[str, Condition]:
    found = {}
    for name, text in _named(what, given).items():
        with located(f"In the {what}, {name}"):
            parts = [text] if _is_named_condition(model, text) else [part.strip() for part in text.split(";")]
            species = [
                part for part in parts if part and "=" not in part and not _is_named_condition(model, part)
            ]
            label = (
                f"{name} knockout" if species == parts and name == text and of_species is _knock_out else name
            )
            each = (
                (of_species(model, part) if part in species else part for part in parts)
                if species
                else [text]
            )
            found[label] = sum(map(model.spelled_out, each), Condition())
            model.resolve(found[label])
    return found


def _is_named_condition(model: Model, text: str) -> bool:
    """A species wins over a condition of the same name."""
    return isinstance(model, LogicNetwork) and text in model.conditions and not model.has_name(text)


def _knock_out(model: Model, species: str) -> dict[str, float]:
    """A gene that cannot reach a level reaches no higher one."""
    if not isinstance(model, LogicNetwork) or model.levels_of(species):
        return {Kind.CLAMP.of(species): 0.0}
    levels = model.levels_beside(species)
    return {Kind.CLAMP.of(level): 0.0 for level in levels[levels.index(model.readout(species)) :]}


def _switch_on(model: Model, species: str) -> dict[str, float]:
    """A gene at one level is above all the lower ones too."""
    if not isinstance(model, LogicNetwork):
        raise InputError(f"Give the input its value, as in '{species}=1'.")
    if not (levels := model.levels_of(species)):
        levels = model.levels_beside(species)
        levels = levels[: levels.index(model.readout(species)) + 1]
    return {Kind.CLAMP.of(level): model.parameter(Kind.YMAX.of(level)).value or 1.0 for level in levels}
