"""Reads the files that a command names: models, experiments, problems and posteriors."""

from collections.abc import Mapping
from typing import Any

import click

import netuq as nq
from netuq.analysis import Keyword
from netuq.errors import InputError

# By the name of the class, so that a command imports only what it reads.
_KINDS = ("Problem", "Posterior", "Model", "Experiments")

SET = click.Option(
    ["--set", "set"],
    multiple=True,
    metavar="NAME=VALUE",
    help="Change a parameter, as in 'w(Stretch)=0.7'. Repeatable.",
)
DIALECT = click.Option(
    ["--dialect"], metavar="netflux|mean-normalised", help="The equations of a logic network."
)
_GROUP = click.Option(["--group"], multiple=True, metavar="NAME", help="Use only this group. Repeatable.")
CONTROL = click.Option(
    ["--control"], metavar="first|untouched", help="The control of a Netflux row that sets several weights."
)
_MIDAS = click.Option(
    ["--midas"], metavar="FILE", help="CellNOpt's data for a network, which then stands in for the problem."
)
_CELL_LINE = click.Option(["--cell-line"], metavar="NAME", help="The cell line to read from the MIDAS file.")
_READING = {
    "Model": [SET, DIALECT],
    "Problem": [SET, _MIDAS, _CELL_LINE],
    "Experiments": [_GROUP, CONTROL],
    "Posterior": [],
}


def kinds_of(keyword: Keyword) -> list[str]:
    """The kinds of input that a keyword takes, if it is one."""
    names = {getattr(kind, "__name__", "") for kind in keyword.types}
    if names & {"Estimates", "PosteriorDraws"}:
        names.add("Posterior")
    return [kind for kind in _KINDS if kind in names]


def reading_options(keyword: Keyword) -> list[click.Option]:
    """The options that say how its file is read."""
    return [option for kind in kinds_of(keyword) for option in _READING[kind]]


def read_input(keyword: Keyword, source: str, given: Mapping[str, Any]) -> Any:
    """The input in a file, under the options that were `given`."""
    kinds, changes = kinds_of(keyword), ";".join(given.get("set", ()))
    if "Experiments" in kinds:
        experiments = nq.load_experiments(source, control=given.get("control"))
        return experiments.group(*given["group"]) if "group" in given else experiments
    if kinds == ["Posterior"] or ("Posterior" in kinds and source.lower().endswith(".nc")):
        _refuse(
            given, ["set", "dialect", "midas", "cell_line"], "A posterior holds its model as it was trained"
        )
        return nq.load_posterior(source)
    if "Posterior" in kinds and "vary" not in given:
        raise InputError("Give a posterior from `netuq train ... -o FILE.nc`, or a model with --vary.")
    if "Problem" not in kinds or ("Model" in kinds and "experiments" in given):
        _refuse(given, ["midas", "cell_line"], "The experiments are this model's data")
        return nq.load(source, dialect=given.get("dialect")).set(changes)
    _refuse(given, ["dialect", "group", "control"], "A problem holds its own model and data")
    try:
        problem = nq.load_problem(source, midas=given.get("midas"), cell_line=given.get("cell_line"))
    except InputError as error:
        if "Model" not in kinds or "midas" in given or source.lower().endswith((".yaml", ".yml")):
            raise
        raise InputError(
            f"{error} To train a model, add --experiments EXPERIMENTS or --midas FILE."
        ) from None
    return problem.set(changes) if changes else problem


def _refuse(given: Mapping[str, Any], names: list[str], reason: str) -> None:
    for name in names:
        if name in given:
            raise InputError(f"{reason}, so it takes no --{name.replace('_', '-')}.")
