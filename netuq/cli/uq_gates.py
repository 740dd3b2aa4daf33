"""`netuq uq gates`, `gate-combinations`, `gate-regression` and `edits`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import netuq as nq
from netuq.cli.groups import Reporting, Running, Scoring, Subject, grouped
from netuq.cli.uq_options import AmongOption, AndToOrOption, OrToAndOption, Varying, given

app = typer.Typer()

SaveModelOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Save the most accurate network, in the format of the suffix."),
]


@app.command()
@grouped
def gates(
    *,
    subject: Subject,
    scoring: Scoring,
    and_to_or: AndToOrOption = None,
    or_to_and: OrToAndOption = None,
    among: AmongOption = None,
    switch: Annotated[
        list[str] | None, typer.Option(metavar="GATE", help="Always switch this gate. Repeatable.")
    ] = None,
    varying: Varying,
    method: Annotated[
        str, typer.Option(metavar="NAME", help="monte-carlo, sobol, latin-hypercube or mcmc.")
    ] = "monte-carlo",
    save_model: SaveModelOption = None,
    running: Running,
    report: Reporting,
) -> None:
    """Validation accuracy with gates switched.

    A probability that is left out is 0, unless both are and there is no --switch: then both are 0.5.
    """
    own = given(and_to_or=and_to_or, or_to_and=or_to_and, among=among, switch=switch, method=method)
    study = nq.uq.gates(
        subject.load(), scoring.load(), **own, **varying.options, **scoring.options, **running.options
    )
    report(study)
    if save_model:
        study.model(study.best["sample"].iloc[0]).save(save_model)


@app.command()
@grouped
def gate_combinations(
    *,
    subject: Subject,
    scoring: Scoring,
    among: AmongOption = None,
    save_model: SaveModelOption = None,
    running: Running,
    report: Reporting,
) -> None:
    """Every combination of switches (default: the AND gates)."""
    study = nq.uq.gate_combinations(
        subject.load(), scoring.load(), **given(among=among), **_unseeded(running), **scoring.options
    )
    report(study)
    if save_model:
        study.model(study.best["sample"].iloc[0]).save(save_model)


@app.command()
@grouped
def gate_regression(
    *,
    subject: Subject,
    scoring: Scoring,
    among: AmongOption = None,
    probability: Annotated[float, typer.Option(metavar="P", help="The probability of each switch.")] = 0.5,
    false_discovery_rate: Annotated[
        float, typer.Option(metavar="Q", help="Of Benjamini and Hochberg's correction.")
    ] = 0.05,
    varying: Varying,
    running: Running,
    report: Reporting,
) -> None:
    """Regress accuracy on switches (default: the AND gates)."""
    own = (
        given(among=among, probability=probability, false_discovery_rate=false_discovery_rate)
        | varying.options
    )
    report(nq.uq.gate_regression(subject.load(), scoring.load(), **own, **scoring.options, **running.options))


@app.command()
@grouped
def edits(
    *,
    subject: Subject,
    scoring: Scoring,
    kind: Annotated[str, typer.Option(metavar="switch|deletion|all", help="Which edits to try.")] = "all",
    among: AmongOption = None,
    running: Running,
    report: Reporting,
) -> None:
    """Rank each single gate switch and reaction deletion."""
    report(
        nq.uq.edits(
            subject.load(),
            scoring.load(),
            **given(kind=kind, among=among),
            **_unseeded(running),
            **scoring.options,
        )
    )


def _unseeded(running: Running) -> dict[str, Any]:
    """The options for a study in which nothing is random."""
    return given(**running.options | {"seed": None})
