"""`attractors`: the stable states and cycles that random starts reach."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from netuq import limits
from netuq.analysis import Option, analysis
from netuq.engines.job import Job, Run
from netuq.errors import InputError, listed, require_count
from netuq.model.base import Model, require_model
from netuq.model.conditions import Condition
from netuq.model.kinetic.model import KineticModel
from netuq.model.logic.network import LogicNetwork
from netuq.model.parameters import Kind, Range, kind_of, owner_of, split_name
from netuq.model.perturbations import sources_of, steady_symbols
from netuq.model.variation import Trained, design_of, distributions_of, sample_count, variation_text
from netuq.options import ConditionOption, LongAnalysis, ModelInput, SeedOption, VaryOption
from netuq.results import Provenance, Result
from netuq.runtime.blocks import Arrays, block_generator, choose_seed, run_blocks
from netuq.sampling.designs import Design
from netuq.sampling.distributions import Distribution
from netuq.simulation.attractors.boolean import Comparison, has_boolean_parameters, reached_from
from netuq.simulation.attractors.flows import Floats, Flow, LogicFlow
from netuq.simulation.attractors.known import Attractor, Known, packed, unpacked
from netuq.simulation.attractors.matching import matched
from netuq.simulation.attractors.result import Attractors
from netuq.simulation.attractors.search import FAILED, NEUTRAL, UNSETTLED, Search
from netuq.simulation.attractors.trap_spaces import TrapSpaces, trap_spaces

_STARTS_PER_BLOCK = 2500
# A design's own streams count from 0.
_STREAM = 2**20
_MOST_BOOLEAN = 200
_SECONDS_UNASKED, _SECONDS_ASKED = 3.0, 60.0
# In a logic network, attractors of two parameter sets are not the same if a species differs by more.
_SAME_WITHIN = 0.6


@dataclass
class AttractorAnalysis(LongAnalysis[Attractors]):
    """Find the stable states and cycles of a model, and the share of random starts that reaches each.

    A network from a Boolean file is also compared with its Boolean fixed points and trap spaces. With `vary`,
    each attractor gets the probability that it exists.
    """

    model: ModelInput
    _: KW_ONLY
    samples: Annotated[
        int | None, Option("How many starts. Default: 1,000, or with `vary` 200 for each parameter set.")
    ] = None
    starts: Annotated[
        Mapping[str, str | Distribution] | None,
        Option(
            "Where a species starts, as in 'A=uniform(0, 5)', or all do, as in 'y0=uniform(0, 5)'. A kinetic "
            "model needs this. In a logic network the default is from 0 to ymax.",
            flag="--start",
            metavar="NAME=DISTRIBUTION",
        ),
    ] = None
    condition: ConditionOption = None
    vary: VaryOption = None
    parameter_sets: Annotated[int, Option("How many parameter sets to draw from `vary`.")] = 200
    boolean: Annotated[
        bool | None,
        Option(
            "Compare with the Boolean model. Default: if weights, ymax and clamps are 0 or 1, with no drug."
        ),
    ] = None
    time_limit: Annotated[
        float | None,
        Option(
            "Seconds to wait for the Boolean model's attractors. Default: 3, or 60 if `boolean` is given."
        ),
    ] = None
    seed: SeedOption = None

    def prepare(self) -> Callable[[], Attractors]:
        require_model(self.model)
        require_count("parameter_sets", self.parameter_sets)
        condition, vary, seed = self.model.spelled_out(self.condition), self.vary, choose_seed(self.seed)
        if isinstance(vary, Trained):
            vary, trained, _ = vary.as_trained(condition or None, self.model.resolve(condition).constants)
            condition = trained + condition
        if condition.signals:
            raise InputError(
                f"Attractors need constant inputs. Give {listed(condition.signals)} a number in `condition`."
            )
        model, design = self.model.set(condition), None
        # A job refuses a model that has no steady state within reach.
        Job(model, (Run(Condition(), ()),))
        if vary:
            count = self.parameter_sets
            design = design_of(model, vary, samples=count, seed=seed, default_samples=count)
        samples = sample_count(self.samples, 1000 if design is None else 200)
        total = samples * (1 if design is None else len(design))
        limits.require_within("The number of starts", total, limits.SAMPLES)
        ranges = _ranges(model, self.starts)
        starts = ", ".join(f"{name} ~ {spread}" for name, spread in (self.starts or {}).items())
        conventions = {
            "starts": starts or "uniform from 0 to ymax, with each input at its level",
            "condition": str(condition) or None,
            "vary": None if design is None else variation_text(self.vary),
        }
        fixed = self.model.resolve(_without_families(self.model, condition)).constants
        plan = _Plan(model, ranges, design, fixed, samples, seed, self._seconds(model, design))
        return partial(self._attractors, plan, conventions)

    def _seconds(self, model: Model, design: Design | None) -> float:
        """How long the Boolean side may take, which is 0 if it is left out."""
        if self.time_limit is not None:
            Range(0, 1e6, open=True).require("time_limit", self.time_limit)
        if not isinstance(model, LogicNetwork) or design is not None:
            if self.boolean:
                raise InputError(
                    "Only a logic network without `vary` can be compared with its Boolean model."
                )
            return 0.0
        if self.boolean is None and (self.time_limit or has_boolean_parameters(model)):
            return self.time_limit or _SECONDS_UNASKED
        return (self.time_limit or _SECONDS_ASKED) if self.boolean else 0.0

    def _attractors(self, plan: _Plan, conventions: dict[str, str | None]) -> Attractors:
        model, flow, boolean = plan.model, plan.flow(), None
        with ThreadPoolExecutor(1) as pool:
            if plan.seconds and isinstance(model, LogicNetwork):
                boolean = pool.submit(trap_spaces, model, plan.seconds, _MOST_BOOLEAN)
            sets = self._searched(plan, flow)
        spaces: TrapSpaces | None = None if boolean is None else boolean.result()
        if spaces is not None and isinstance(flow, LogicFlow):
            # A basin can be too small for any random start to hit.
            sets[0].count(reached_from(flow, spaces.spaces))
        found, counts = _joined(flow, sets)
        comparison = None
        if spaces is not None and isinstance(flow, LogicFlow) and isinstance(model, LogicNetwork):
            comparison = Comparison.of(model, flow, spaces, found)
        labels = {"unsettled": UNSETTLED, "failed": FAILED, "neutral": NEUTRAL}
        cautions: list[str] = self.vary.problems() if isinstance(self.vary, Result) else []
        return Attractors(
            provenance=Provenance(flow.engine, plan.seed, conventions),
            model=model,
            setting=plan.fixed | _computed_from_starts(model),
            names=flow.names,
            attractors=found,
            counts=counts,
            samples=plan.samples,
            undetermined={
                name: sum(tally.counts.get(at, 0) for tally in sets) for name, at in labels.items()
            },
            varied=plan.design is not None,
            tops=flow.tops if isinstance(flow, LogicFlow) else None,
            comparison=comparison,
            cautions=tuple(f"In the posterior: {problem}" for problem in cautions),
        )

    def _searched(self, plan: _Plan, flow: Flow) -> list[_Tally]:
        """What the starts of each parameter set reach."""
        count = 1 if plan.design is None else len(plan.design)
        blocks = [(at, first) for at in range(count) for first in range(0, plan.samples, _STARTS_PER_BLOCK)]
        width, tallies = len(flow.names), [_Tally(flow) for _ in range(count)]
        probes = np.empty((0, width))
        if plan.design is not None:
            # Each set is also started on the model's own attractors, whose basins may have shrunk there.
            search = Search(flow)
            search.follow(plan.starts(flow, _STARTS_PER_BLOCK // 2, count, 0))
            probes = np.reshape([each.state for each in search.known.attractors[: plan.samples]], (-1, width))
        task, threads = partial(_block, plan, flow, probes), flow.engine == "compiled"
        results = run_blocks(task, blocks, self.running, label="Following starts", threads=threads)
        for (at, _), result in zip(blocks, results, strict=True):
            tallies[at].count(unpacked(result["attractors"]), result["labels"])
        return tallies


attractors = analysis(AttractorAnalysis, "attractors")


class _Plan(NamedTuple):
    """`fixed` has the parameters that the condition sets, whatever the design says."""

    model: Model
    ranges: dict[str, Distribution]
    design: Design | None
    fixed: dict[str, float]
    samples: int
    seed: int
    seconds: float

    def flow(self) -> Flow:
        varied = [name for name in (self.design.names if self.design else ()) if name not in self.fixed]
        if isinstance(self.model, LogicNetwork):
            return LogicFlow(self.model, varied)
        from netuq.simulation.attractors.kinetic import KineticFlow

        assert isinstance(self.model, KineticModel)
        return KineticFlow(self.model, self.ranges, varied)

    def starts(self, flow: Flow, count: int, *block: int) -> Floats:
        shares = block_generator(self.seed, _STREAM, *block).random((count, len(flow.names)))
        starts = flow.spread(shares) if isinstance(flow, LogicFlow) else np.tile(flow.initial, (count, 1))
        for name, spread in self.ranges.items():
            column = flow.names.index(name)
            starts[:, column] = spread.quantile(shares[:, column])
        return flow.admissible(starts)


def _block(plan: _Plan, flow: Flow, probes: Floats, block: tuple[int, int]) -> Arrays:
    at, first = block
    if plan.design is not None:
        free = [name not in plan.fixed for name in plan.design.names]
        flow = flow.at(plan.design.block(at, at + 1)[free, 0])
    starts, search = plan.starts(flow, min(_STARTS_PER_BLOCK, plan.samples - first), at, first), Search(flow)
    labels = search.follow(np.vstack([starts, flow.admissible(probes)]))[: len(starts)]
    found, labels = search.without_neutral(labels)
    return {"attractors": packed(found, len(flow.names)), "labels": labels}


class _Tally:
    """The attractors of one parameter set, and how many starts have each label."""

    def __init__(self, flow: Flow) -> None:
        self.known = Known(flow)
        self.counts: dict[int, int] = {}

    def count(self, found: list[Attractor], labels: Sequence[int] | Floats = ()) -> None:
        numbers = [self.known.add(attractor) for attractor in found]
        for label, count in zip(*np.unique(np.asarray(labels, dtype=int), return_counts=True), strict=True):
            number = numbers[label] if label >= 0 else int(label)
            self.counts[number] = self.counts.get(number, 0) + int(count)


def _joined(flow: Flow, sets: list[_Tally]) -> tuple[list[Attractor], np.typing.NDArray[np.int_]]:
    """The attractors of all sets, each as the median of its kind, and the counts of `Attractors`."""
    width = len(flow.names)
    tables = [packed(tally.known.attractors, width) for tally in sets]
    groups = [list(range(len(tables[0])))]
    if len(sets) > 1:
        described = [
            (flow.measured(table[:, :width]), np.sign(np.nan_to_num(table[:, -1], nan=1))) for table in tables
        ]
        groups = matched(described, _SAME_WITHIN if isinstance(flow, LogicFlow) else np.inf)
    members: dict[int, list[Floats]] = {}
    counts = np.full((len(sets), len(set().union(*groups))), -1)
    for at, (tally, table) in enumerate(zip(sets, tables, strict=True)):
        for number, group in enumerate(groups[at]):
            counts[at, group] = tally.counts.get(number, 0)
            members.setdefault(group, []).append(table[number])
    order = np.argsort(-np.maximum(counts, 0).sum(axis=0), kind="stable")
    return unpacked(np.array([_typical(members[group]) for group in order])), counts[:, order]


def _typical(rows: list[Floats]) -> Floats:
    """The medians of packed attractors, among those that have a period if any has."""
    regular = [row for row in rows if not np.isnan(row[-1])] or rows
    return regular[0] if len(regular) == 1 else np.asarray(np.median(regular, axis=0))


def _ranges(model: Model, starts: Mapping[str, str | Distribution] | None) -> dict[str, Distribution]:
    """The distribution of each variable that has one."""
    if starts is not None and not isinstance(starts, Mapping):
        raise InputError("Give the starts by species, as in starts={'A': 'uniform(0, 5)'}.")
    given = {
        name if name.strip() == Kind.Y0 or split_name(name) else Kind.Y0.of(name): spread
        for name, spread in (starts or {}).items()
    }
    if wrong := [name for name in given if name.strip() != Kind.Y0 and kind_of(name) != Kind.Y0]:
        raise InputError(f"`starts` takes species. To vary {listed(wrong)}, use `vary`.")
    ranges = (
        {owner_of(name): spread for name, spread in distributions_of(model, given).items()} if given else {}
    )
    if not isinstance(model, KineticModel):
        return ranges
    from netuq.simulation.attractors.kinetic import state_variables

    states, named = state_variables(model), {owner_of(name) for name in given}
    if idle := [name for name in ranges if name in named and name not in states]:
        raise InputError(f"Nothing changes {listed(idle)}, so it is no part of a start. Set it or vary it.")
    if not (ranges := {name: spread for name, spread in ranges.items() if name in states}):
        raise InputError(
            f"A kinetic model needs ranges for its starts. Give them for all species, as in "
            f"starts={{'y0': 'uniform(0, 10)'}} or --start 'y0=uniform(0,10)', "
            f"or for some of {listed(states)}."
        )
    return ranges


def _without_families(model: Model, condition: Condition) -> Condition:
    """The condition with a family, such as `n`, replaced by its members."""
    each = []
    for name, value in condition:
        is_gene = model.levels_of(owner_of(name))
        each += [(name, value)] if is_gene else [(member.name, value) for member in model.select(name)]
    return Condition(tuple(each))


def _computed_from_starts(model: Model) -> dict[str, float]:
    """The constants that a kinetic model would compute anew from another start, and the search holds."""
    if not isinstance(model, KineticModel):
        return {}
    steady = steady_symbols(model)
    return {
        model.parameter(symbol).name: model.initial_values[symbol]
        for symbol, _ in model.equations.initial_assignments
        if symbol in steady and symbol in model.ids and sources_of(model, symbol, Condition()) - steady
    }
