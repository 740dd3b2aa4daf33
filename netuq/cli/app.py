"""The `netuq` command."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from netuq.errors import NetuqError, NetuqWarning, SimulationError
from netuq.overwriting import separate_command

# Plain help text, because Rich's would double the start-up time.
app = typer.Typer(
    help="Logic-based Hill ODEs for signalling networks, and how far they can be trusted.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _name in (
    "inspecting",
    "simulating",
    "validating",
    "uncertainty",
    "screening",
    "training",
    "suggesting",
    "studies",
):
    app.add_typer(import_module(f"netuq.cli.{_name}").app)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"netuq {version('netuq')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _show_warning(message: Warning | str, *_place: object, **_more: object) -> None:
    typer.echo(f"Warning: {message}", err=True)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, and a failed simulation with 1."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As in netuq's files. On Windows a pipe would take a code page that lacks Greek letters.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    with warnings.catch_warnings(), separate_command():
        warnings.simplefilter("default", NetuqWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="netuq")
        except NetuqError as error:
            typer.echo(f"Error: {error}", err=True)
            sys.exit(1 if isinstance(error, SimulationError) else 2)
