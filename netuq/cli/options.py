"""Options that several commands share, and how a command reports its result."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import netuq as nq
from netuq.overwriting import require_room_for_result

if TYPE_CHECKING:
    from netuq.model.base import Model
    from netuq.results import Result


def _writable(paths: list[Path] | None) -> list[Path] | None:
    """Refuse an unknown suffix, an impossible place or a file of the user's now, and not after the work."""
    from netuq.results import result_suffix

    for path in paths or ():
        result_suffix(path)
        whole = path.absolute()
        nearest = next(one for one in (whole, *whole.parents) if os.access(one, os.F_OK))
        if nearest.is_dir() == (nearest == whole) or not os.access(nearest, os.W_OK):
            raise nq.InputError(f"Cannot write {path}. Name a file in a folder that you may write to.")
        require_room_for_result(path)
    return paths


ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a bundled name.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="NAME=VALUE", help="Change a parameter, as in 'w(Stretch)=0.7'. Repeatable."
    ),
]
DialectOption = Annotated[
    str | None, typer.Option(metavar="netflux|mean-normalised", help="The equations of a logic network.")
]
EngineOption = Annotated[str, typer.Option(metavar="auto|roadrunner|compiled", help="The simulator.")]
SeedOption = Annotated[int | None, typer.Option(help="The random seed. Without one, a new one is reported.")]
WorkersOption = Annotated[int | None, typer.Option(help="How many cores to use. Default: all.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object in place of the summary.")]
OutputOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--output",
        "-o",
        metavar="FILE",
        callback=_writable,
        help="Save the table (.csv, .tsv), all tables (.xlsx) or the figure (.png, .pdf, .svg). Repeatable.",
    ),
]


def load_model(model: str, settings: list[str] | None, dialect: str | None = None) -> Model:
    """The model that MODEL, `--set` and `--dialect` describe."""
    return nq.load(model, dialect=dialect).set(";".join(settings or ()))


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option."""
    found = {}
    for text in texts or ():
        name, equals, value = text.rpartition("=")
        if not equals:
            raise nq.InputError(f"{option} takes NAME=VALUE, but '{text}' has no '='.")
        found[name.strip()] = value.strip()
    return found


def report(result: Result, outputs: list[Path] | None, as_json: bool) -> None:
    """Save a result where asked, and print it."""
    for path in outputs or ():
        result.save(path)
    typer.echo(result.to_json() if as_json else repr(result))
