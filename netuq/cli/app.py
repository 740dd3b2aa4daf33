"""The `netuq` command."""

import atexit
import gc
import io
import sys
import warnings
from itertools import groupby
from pkgutil import resolve_name

import click

from netuq.catalogue import ANALYSES, Entry
from netuq.errors import NetuqError, NetuqWarning, SimulationError, unknown
from netuq.overwriting import separate_command

# The commands that are not analyses.
_TOOLS = {
    "convert": Entry("Files and studies", "netuq.cli.models:convert", "Write a model in another format"),
    "draw": Entry("Files and studies", "netuq.cli.models:draw", "Draw a network"),
    "init": Entry("Files and studies", "netuq.cli.studies:init", "Start a study file"),
    "run": Entry("Files and studies", "netuq.cli.studies:run", "Run a study file, and write its report"),
}
# By the words that are typed, such as "uq gate-combinations".
COMMANDS = {
    name.replace(".", " ").replace("_", "-"): entry
    for name, entry in (ANALYSES | _TOOLS).items()
    if entry.has_command
}


class _Commands(click.Group):
    """Makes a command only when it is called, so that the list of them imports no analysis."""

    @property
    def _entries(self) -> dict[str, Entry]:
        prefix = "" if self is app else f"{self.name} "
        return {words.removeprefix(prefix): COMMANDS[words] for words in COMMANDS if words.startswith(prefix)}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(dict.fromkeys(words.split()[0] for words in self._entries))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        entry = self._entries.get(cmd_name)
        if entry is None:
            return _Commands(cmd_name) if cmd_name in self.list_commands(ctx) else None
        if cmd_name in _TOOLS:
            tool: click.Command = resolve_name(entry.path)
            return tool
        from netuq.cli.commands import command_for

        return command_for(cmd_name, entry.declaration)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.list_commands(ctx):
            raise unknown("command", args[0], [*self.list_commands(ctx), *self._entries])
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:
            # As shells expect. Click would exit with 1, which means a failed simulation.
            ctx.exit(130)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for purpose, entries in groupby(self._entries.items(), key=lambda item: item[1].purpose):
            with formatter.section(purpose):
                formatter.write_dl([(words, entry.title) for words, entry in entries])


@click.group(
    cls=_Commands, context_settings={"max_content_width": 110, "help_option_names": ["--help", "-h"]}
)
@click.version_option(package_name="netuq", message="netuq %(version)s")
def app() -> None:
    """Logic-based Hill ODEs and kinetic models of cell signalling, and how far they can be trusted.

    Add --help to a command for its options.
    """


def _show_warning(message: Warning | str, *_place: object, **_more: object) -> None:
    click.echo(f"Warning: {message}", err=True)


def main(arguments: list[str] | None = None) -> None:
    """Run a command. Bad input exits with 2, and a failed simulation with 1."""
    if arguments is None:
        # The process is ours. Imports make so many objects that looking for garbage would take a sixth of it.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # As in netuq's files. On Windows a pipe would take a code page that lacks Greek letters.
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    with warnings.catch_warnings(), separate_command():
        warnings.simplefilter("default", NetuqWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="netuq")
        except NetuqError as error:
            click.echo(f"Error: {error}", err=True)
            sys.exit(1 if isinstance(error, SimulationError) else 2)
