"""`netuq info`, `netuq convert` and `netuq draw`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import netuq as nq
from netuq.cli.options import (
    DialectOption,
    JsonOption,
    ModelArgument,
    OutputOption,
    SetOption,
    load_model,
    report,
)

app = typer.Typer()

_IMPORTED = "of the reactions made from Boolean functions or signed edges"
# Every command that takes a model accepts --engine, though these simulate nothing.
UnusedEngine = Annotated[str, typer.Option(hidden=True)]


@app.command()
def info(
    model: ModelArgument,
    settings: SetOption = None,
    dialect: DialectOption = None,
    engine: UnusedEngine = "auto",
    outputs: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Describe a model, and check it for likely mistakes."""
    report(nq.info(load_model(model, settings, dialect)), outputs, as_json)


@app.command()
def convert(
    source: Annotated[str, typer.Argument(metavar="IN", help="A model file, or a bundled name.")],
    target: Annotated[
        Path,
        typer.Argument(
            metavar="OUT",
            help="Its suffix gives the format: .xml, .xlsx, .csv, .bnet, .sif, .ant, .graphml, .omex.",
        ),
    ],
    format: Annotated[str | None, typer.Option(help="Another format for OUT, such as sbml-qual.")] = None,
    as_logic: Annotated[
        bool, typer.Option("--as-logic", help="Approximate a kinetic model by a logic network.")
    ] = False,
    settings: SetOption = None,
    dialect: DialectOption = None,
    w: Annotated[float | None, typer.Option("--w", help=f"The weight {_IMPORTED}. Default: 1.")] = None,
    n: Annotated[float | None, typer.Option("--n", help="Their Hill coefficient. Default: 1.4.")] = None,
    ec50: Annotated[float | None, typer.Option("--EC50", "--ec50", help="Their EC50. Default: 0.5.")] = None,
    one_reaction_per_edge: Annotated[
        bool, typer.Option("--one-reaction-per-edge", help="Read a signed graph as Netflux does.")
    ] = False,
    engine: UnusedEngine = "auto",
    as_json: JsonOption = False,
) -> None:
    """Write a model in another format, and say what that format cannot hold."""
    from netuq.formats.registry import written_files
    from netuq.results import to_json

    files = written_files(target, format)
    given = {"w": w, "n": n, "EC50": ec50, "one_reaction_per_edge": one_reaction_per_edge or None}
    options: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    model = nq.load(source) if as_logic else None
    if model is not None and isinstance(model, nq.KineticModel):
        model = model.to_logic(**options).with_dialect(dialect or "netflux")
    elif model is None or options or dialect:
        model = nq.load(source, dialect=dialect, **options)
    lost = model.set(";".join(settings or ())).save(target, format=format)
    facts = {"path": str(target), "files": list(map(str, files)), "lost": lost}
    typer.echo(to_json(facts) if as_json else f"Wrote {' and '.join(map(str, files))}.")


@app.command()
def draw(
    model: ModelArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A .png, .pdf or .svg file.")
    ],
    around: Annotated[
        list[str] | None, typer.Option(metavar="SPECIES", help="Draw only its neighbourhood. Repeatable.")
    ] = None,
    depth: Annotated[int, typer.Option(help="How many steps the neighbourhood reaches.")] = 1,
    settings: SetOption = None,
    engine: UnusedEngine = "auto",
) -> None:
    """Draw a network, or the neighbourhood of a species."""
    from netuq.errors import require_choice
    from netuq.plots.style import save_figure
    from netuq.results import FIGURE_SUFFIXES

    require_choice(f"suffix of {output}:", output.suffix.lower(), FIGURE_SUFFIXES)
    save_figure(nq.draw(load_model(model, settings), around=around, depth=depth), output)
    typer.echo(f"Wrote {output}.")
