"""Splits of experiments in which no perturbation stands on both sides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from netuq.errors import InputError, listed, require_choice, require_count
from netuq.model.base import Model
from netuq.model.conditions import Condition
from netuq.model.parameters import owner_of
from netuq.model.perturbations import Perturbation, is_stimulus, target_of
from netuq.model.signals import Dosing
from netuq.runtime.blocks import block_generator
from netuq.validation.assay import Assay


class Split(NamedTuple):
    """Masks over the experiments. A row is in neither if it shares a knockdown with one that is held out."""

    training: NDArray[np.bool_]
    held_out: NDArray[np.bool_]


class Perturbed(NamedTuple):
    """The species and reactions that a row knocks down, and all that it perturbs, those included."""

    knockdowns: frozenset[str]
    targets: frozenset[str]


def perturbations(assay: Assay) -> list[Perturbed]:
    """What each experiment perturbs: whatever differs between its conditions, or is knocked down in either.

    Beside a knockdown, an input's weight is only the stimulus under which it is studied, and does not count.
    """
    found = {pair: _perturbation(assay.model, *pair) for pair in {row[:2] for row in assay.resolved}}
    return [found[row[:2]] for row in assay.resolved]


def splits(assay: Assay, folds: int | None, groups: Sequence[str], seed: int) -> list[Split]:
    """Hold out the rows of these groups, or of all if none is named: at once, or in that many folds.

    Rows that share a target share a fold. Such sets go in a random order, each to the smallest fold so far.
    """
    for group in groups:
        require_choice("group", group, assay.experiments.groups)
    scored = np.array([not groups or row.group in groups for row in assay.experiments])
    each, fold_of = perturbations(assay), np.where(scored, 0, -1)
    if folds is not None:
        require_count("folds", folds, least=2)
        units = _units(each, np.flatnonzero(scored).tolist())
        if folds > len(units):
            names = ["+".join(sorted({t for at in unit for t in each[at].targets})) for unit in units]
            remedy = (
                f"Use at most {len(units)}" if len(units) > 1 else "Hold out a whole group, without folds"
            )
            raise InputError(
                f"{folds} folds need as many separate perturbations, but the rows to hold out have "
                f"{len(units)}: {listed(names)}. {remedy}."
            )
        sizes = np.zeros(folds, dtype=int)
        for at in block_generator(seed).permutation(len(units)):
            fold_of[units[at]] = smallest = sizes.argmin()
            sizes[smallest] += len(units[at])
    return [_split(each, fold_of == fold) for fold in range(folds or 1)]


def _split(each: list[Perturbed], held_out: NDArray[np.bool_]) -> Split:
    hidden = {name for row in np.flatnonzero(held_out) for name in each[row].knockdowns}
    training = ~held_out & [hidden.isdisjoint(row.knockdowns) for row in each]
    if not training.any():
        raise InputError(
            "No row is left to train on, once these and all that share their knockdowns are held out. "
            "Give `folds` (--folds 5), to hold out a part of them at a time."
        )
    return Split(training, held_out)


def _units(each: list[Perturbed], rows: list[int]) -> list[list[int]]:
    """The sets of rows that shared targets connect."""
    graph = nx.Graph((row, target) for row in rows for target in each[row].targets or [""])
    return sorted(sorted(n for n in part if isinstance(n, int)) for part in nx.connected_components(graph))


def _stated(model: Model, condition: Condition) -> Condition:
    """The condition with the values that it gives the parameters of its signals written into them."""
    own = model.lacking(condition.signal_parameters)
    return model.with_numbers(condition, varied=own)


def _perturbation(model: Model, control: Condition, treatment: Condition) -> Perturbed:
    knockdowns = Perturbation(control).knockdowns(model) | Perturbation(treatment).knockdowns(model)
    targets = set(knockdowns)
    control, treatment = (_stated(model, condition) for condition in (control, treatment))
    for name, value in control + treatment:
        if isinstance(value, Dosing):
            if dict(control).get(name) != dict(treatment).get(name):
                targets.add(owner_of(name))
            continue
        parameter = model.parameter(name)
        before, after = (dict(condition).get(name, parameter.value) for condition in (control, treatment))
        if before != after and not (knockdowns and is_stimulus(model, parameter)):
            targets.add(target_of(model, parameter))
    return Perturbed(frozenset(knockdowns), frozenset(targets))
