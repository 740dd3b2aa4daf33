"""Runs a table of experiments on each of many revisions of a network, for `uq.edits` and `revise`.

Revisions are tried in blocks. A block is one network that holds all of its revisions at a weight of 0, and
each sample turns one of them on. It runs only the experiments that the change can alter.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from netuq.engines.ensemble import Ensemble
from netuq.engines.job import STEADY, Job
from netuq.engines.logic.structure import Structure
from netuq.model.logic.network import LogicNetwork
from netuq.model.logic.parts import Reaction
from netuq.model.logic.revisions import (
    DELETION,
    EDGE,
    REACTANT,
    SWITCH,
    Revision,
    replacements,
    revised,
    runs_without_weight,
    usual_kinetics,
)
from netuq.model.parameters import LOGIC_RANGES, REACTION_KINDS, Kind, Parameter, kind_of
from netuq.runtime.blocks import Arrays, RunOptions, run_blocks
from netuq.sampling.designs import Floats, GivenDesign
from netuq.sampling.draws import Draws
from netuq.validation.assay import Assay, parts_read
from netuq.validation.conventions import Conventions

Rows = NDArray[np.intp]
# Takes some experiments, and their levels under control and treatment with a column per revision.
# Each array that it returns has a row per revision.
Reduce = Callable[[Rows, Floats, Floats], Arrays]
# A revision costs its block a few instructions in every sample, and a block costs its planning.
_BLOCK = 128
# A block iterates over all the loops that its edges close, so those edges are tried a few at a time.
_LOOP_BLOCK = 24
# A cross-check costs far more than planning.
_CHECKED_BLOCK = 1024
# Planning holds the GIL, so this many runs repay starting processes.
_RUNS_FOR_PROCESSES = 400_000


class Trial(NamedTuple):
    """A network that behaves as the unrevised one, until its parameters `names` take a column of `values`."""

    network: LogicNetwork
    names: tuple[str, ...]
    values: Floats


def trial_network(network: LogicNetwork, revisions: Sequence[Revision]) -> Trial:
    """Each revision as weights: 0 for the reactions that it replaces, and above 0 for those it writes."""
    reactions, kinetics = list(network.reactions), usual_kinetics(network)
    extended = {each.target for each in revisions if each.kind in (EDGE, REACTANT)}
    settings: list[dict[int | str, float]] = []
    for revision in revisions:
        # A gate is another gate once it has further reactions, so there the switch is written out.
        if revision.kind == SWITCH and revision.target not in extended:
            settings.append({revision.parameter(network).name: 1.0})
            continue
        old, new = _exchange(network, revision, kinetics)
        settings.append(dict.fromkeys(old, 0.0))
        for at in old:
            reactions[at] = _stoppable(network, network.reactions[at])
        for reaction in new:
            settings[-1][len(reactions)] = reaction.w
            reactions.append(_stoppable(network, replace(reaction, id="", w=0.0)))
    trial = replace(network, reactions=tuple(reactions))
    keys = {key: row for row, key in enumerate(dict.fromkeys(key for each in settings for key in each))}
    nominal = [0.0 if isinstance(key, str) else reactions[key].w for key in keys]
    values = np.tile(np.array(nominal, dtype=float)[:, None], len(revisions))
    for column, setting in enumerate(settings):
        for key, value in setting.items():
            values[keys[key], column] = value
    names = (key if isinstance(key, str) else trial.parameter_at(Kind.W, key).name for key in keys)
    return Trial(trial, tuple(names), values)


def _assigned_parameters(assay: Assay) -> list[Parameter]:
    """What the experiments set themselves."""
    names = {name for run in assay.job.runs for name, _ in run.condition}
    return [assay.model.parameter(name) for name in names if kind_of(name) in LOGIC_RANGES]


def free_revisions(network: LogicNetwork, assay: Assay, revisions: list[Revision]) -> list[Revision]:
    """Those that leave every condition of the experiments with its meaning."""
    assigned = _assigned_parameters(assay)
    switched = {network.species_of(each) for each in assigned if each.kind == Kind.SWITCH}
    reactions = {each.index for each in assigned if each.kind in REACTION_KINDS}
    weighted = {each.index for each in assigned if each.kind == Kind.W}

    def is_free(revision: Revision) -> bool:
        if revision.target in switched:
            return False
        if revision.kind == SWITCH:
            return reactions.isdisjoint(network.gate(revision.parameter(network)).regulated)
        return revision.kind != DELETION or revision.reaction not in weighted

    return list(filter(is_free, revisions))


def revised_calls(
    conventions: Conventions, base: NDArray[np.int8], rows: Rows, control: Floats, treatment: Floats
) -> NDArray[np.int8]:
    """The calls of every experiment, with a row per revision. Those outside `rows` stay as in `base`."""
    calls, places = np.tile(base, (control.shape[1], 1)), np.arange(2 * len(rows)).reshape(2, -1)
    calls[:, rows] = conventions.calls(np.vstack([control, treatment]), places).T
    return calls


class Trials:
    """Tries revisions of the network of an assay."""

    def __init__(self, assay: Assay, engine: str = "auto") -> None:
        assert isinstance(assay.model, LogicNetwork)
        self.assay, self.network, self.engine = assay, assay.model, engine
        assigned = _assigned_parameters(self.assay)
        self._assigned = {each.index for each in assigned if each.kind in REACTION_KINDS}

    def reduced(self, revisions: Sequence[Revision], reduce: Reduce, running: RunOptions) -> Arrays:
        """`reduce` of every revision, in their order. New edges and reactants are not checked for ties."""
        order = self._blocks(revisions)
        blocks = [tuple(revisions[at] for at in part) for part in order]
        threads = (
            len(revisions) * len(self.assay.job.runs) < _RUNS_FOR_PROCESSES and self.engine != "roadrunner"
        )
        task = partial(self._reduce_block, reduce)
        parts = list(run_blocks(task, blocks, running, label="Trying revisions", threads=threads))
        back = np.argsort(np.concatenate(order))
        return {name: np.concatenate([part[name] for part in parts])[back] for name in parts[0]}

    def alone(self, revision: Revision) -> tuple[Rows, Floats, Floats]:
        """What `Reduce` takes, from the revised network itself and checked for ties."""
        part = self._part(revised(self.network, [revision], marked=False), (), [revision.target])
        if not len(part.rows):
            return part.rows, np.empty((0, 1)), np.empty((0, 1))
        control, treatment = Ensemble(part.job, engine=self.engine).run().values[part.places]
        return part.rows, control, treatment

    def _blocks(self, revisions: Sequence[Revision]) -> list[Rows]:
        """The positions of the revisions that are tried together."""
        groups: dict[tuple[int, str, int | None], list[int]] = {}
        for at, each in enumerate(revisions):
            key: tuple[int, str, int | None]
            if each.kind in (DELETION, SWITCH):
                key = _CHECKED_BLOCK, "", None
            elif each.source in self._downstream[each.target]:
                # All that lies upstream of a loop is solved with it, and that depends on the source alone.
                key = _LOOP_BLOCK, each.source, each.reaction if each.reaction in self._assigned else None
            else:
                key = _BLOCK, each.target, each.reaction
            groups.setdefault(key, []).append(at)
        # Species of a like depth stay together, so that short loops are not solved as parts of long ones.
        depth = Counter(species for reached in self._downstream.values() for species in reached)
        places = [(depth[each.target], each.target, depth[each.source], each.source) for each in revisions]
        return [
            part
            for (size, *_), members in groups.items()
            for part in np.array_split(sorted(members, key=places.__getitem__), -(-len(members) // size))
        ]

    def _reduce_block(self, reduce: Reduce, block: Sequence[Revision]) -> Arrays:
        thorough = block[0].kind in (DELETION, SWITCH)
        # A condition on a reaction would not reach the copy that holds the further reactant.
        is_assigned = block[0].kind == REACTANT and block[0].reaction in self._assigned
        # Under doses the network runs as a kinetic model, which has no switches.
        if is_assigned or (thorough and self.assay.job.needs_equations):
            parts = [reduce(*self.alone(revision)) for revision in block]
            return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        network, names, values = trial_network(self.network, block)
        part = self._part(network, names, {revision.target for revision in block})
        if not len(part.rows):
            nothing = np.empty((0, len(block)))
            return reduce(part.rows, nothing, nothing)
        ensemble = Ensemble(part.job, GivenDesign(names, Draws(names, values.T)), self.engine)
        if thorough:
            ensemble.check()
        batch = ensemble.run(values) if thorough else ensemble.engine.run(values)
        return reduce(part.rows, *batch.values[part.places])

    def _part(self, network: LogicNetwork, varied: tuple[str, ...], targets: Iterable[str]) -> _Part:
        assay, rows = self.assay, self._reached_rows(network, targets)
        read: dict[int, dict[str, int]] = {run: {} for run in np.unique(assay.runs[:, rows]).tolist()}
        named = [assay.resolved[row][2] for row in rows]
        pairs = list(zip(assay.runs[:, rows].ravel().tolist(), named * 2, strict=True))
        for run, readout in pairs:
            read[run].setdefault(readout, len(read[run]))
        position = {run: at for at, run in enumerate(read)}
        runs = (
            replace(run, readouts=tuple(readouts), after=None if run.after is None else position[run.after])
            for run, readouts in ((assay.job.runs[at], readouts) for at, readouts in read.items())
        )
        job = Job(network, tuple(runs), varied)
        places = [job.offsets[position[run]] + read[run][readout] for run, readout in pairs]
        return _Part(job, rows, np.array(places, dtype=np.intp).reshape(2, -1))

    def _reached_rows(self, network: LogicNetwork, targets: Iterable[str]) -> Rows:
        """The experiments that a change to these species of a revised network can alter."""
        assay, reached = self.assay, set[str]().union(*(self._downstream[target] for target in targets))
        in_loops = (network.species_ids[index] for index in Structure.of(network).in_loops)
        # A loop that does not settle leaves its whole run undetermined, wherever the readout lies.
        if any(run.times[-1] == STEADY for run in assay.job.runs) and not reached.isdisjoint(in_loops):
            return np.arange(len(assay.resolved))
        return np.flatnonzero([not reached.isdisjoint(species) for species in self._read])

    @cached_property
    def _read(self) -> list[set[str]]:
        return [parts_read(self.network, readout) for _, _, readout in self.assay.resolved]

    @cached_property
    def _downstream(self) -> dict[str, set[str]]:
        graph = self.network.graph()
        return {species: {species, *nx.descendants(graph, species)} for species in graph}


class _Part(NamedTuple):
    """The job of some experiments, and the `places` in its values of their controls and their treatments."""

    job: Job
    rows: Rows
    places: NDArray[np.intp]


def _exchange(
    network: LogicNetwork, revision: Revision, kinetics: tuple[float, float]
) -> tuple[Sequence[int], Sequence[Reaction]]:
    """The positions of the reactions that a revision replaces, and those that it puts in their place."""
    if revision.kind == SWITCH:
        gate = network.gate(revision.parameter(network))
        return gate.regulated, replacements(gate, network.reactions)
    if revision.reaction is None:
        return [], [Reaction("", (revision.literal,), revision.target, revision.weight, *kinetics)]
    old = network.reactions[revision.reaction]
    extended = (
        [replace(old, reactants=(*old.reactants, revision.literal))] if revision.kind == REACTANT else []
    )
    return [revision.reaction], extended


def _stoppable(network: LogicNetwork, reaction: Reaction) -> Reaction:
    """The same rate, in a form that is 0 at a weight of 0: the mean-normalised AND of a term with itself."""
    if runs_without_weight(network, reaction):
        return replace(reaction, reactants=reaction.reactants * 2)
    return reaction
