"""`netuq convert` and `netuq draw`."""

from pathlib import Path
from typing import Any

import click

import netuq as nq
from netuq.cli.commands import JSON, SHARED
from netuq.cli.inputs import DIALECT, SET
from netuq.errors import require_choice
from netuq.formats.registry import written_files
from netuq.results import FIGURE_SUFFIXES, to_json


@click.command(params=[SET, DIALECT, JSON, *SHARED])
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT", type=Path)
@click.option("--format", metavar="NAME", help="Another format for OUT, such as sbml-qual.")
@click.option("--as-logic", is_flag=True, help="Approximate a kinetic model by a logic network.")
@click.option("--w", type=float, help="The weight of reactions made from Boolean functions. Default: 1.")
@click.option("--n", type=float, help="Their Hill coefficient. Default: 4, or 1.4 with --as-logic.")
@click.option("--EC50", "--ec50", "EC50", type=float, help="Their EC50. Default: 0.5.")
@click.option(
    "--one-reaction-per-edge", is_flag=True, default=None, help="Read signed edges as Netflux does."
)
def convert(source: str, target: Path, format: str | None, as_logic: bool, **values: Any) -> None:
    """Write a model in another format, and say what that format cannot hold.

    The suffix of OUT gives the format: .xml, .xlsx, .csv, .bnet, .sif, .ant, .graphml or .omex.
    """
    files, dialect = written_files(target, format), values["dialect"]
    importing = ("w", "n", "EC50", "one_reaction_per_edge")
    options = {name: values[name] for name in importing if values[name] is not None}
    model = nq.load(source) if as_logic else None
    if model is not None and isinstance(model, nq.KineticModel):
        model = model.to_logic(**options).with_dialect(dialect or "netflux")
    elif model is None or options or dialect:
        model = nq.load(source, dialect=dialect, **options)
    lost = model.set(";".join(values["set"])).save(target, format=format)
    facts = {"path": str(target), "files": list(map(str, files)), "lost": lost}
    click.echo(to_json(facts) if values["json"] else f"Wrote {' and '.join(map(str, files))}.")


@click.command(params=[SET, *SHARED])
@click.argument("model")
@click.option("--output", "-o", type=Path, required=True, metavar="FILE", help="A .png, .pdf or .svg file.")
@click.option("--around", multiple=True, metavar="SPECIES", help="Draw only its neighbourhood. Repeatable.")
@click.option("--depth", default=1, help="How many steps the neighbourhood reaches. Default: 1.")
def draw(model: str, output: Path, around: tuple[str, ...], depth: int, **values: Any) -> None:
    """Draw a network, or the neighbourhood of a species."""
    from netuq.plots.style import save_figure

    require_choice(f"suffix of {output}:", output.suffix.lower(), FIGURE_SUFFIXES)
    network = nq.load(model).set(";".join(values["set"]))
    save_figure(nq.draw(network, around=around or None, depth=depth), output)
    click.echo(f"Wrote {output}.")
