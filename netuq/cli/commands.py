"""Makes the command of an analysis from its declaration."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from inspect import cleandoc
from pathlib import Path
from typing import Any, get_args

import click

import netuq as nq
from netuq.analysis import Analysis, Keyword, keywords, result_type
from netuq.catalogue import ANALYSES
from netuq.cli.inputs import kinds_of, read_input, reading_options
from netuq.cli.texts import option_for, value_of
from netuq.errors import InputError
from netuq.overwriting import note_output, require_room_for_result
from netuq.results import Result, result_suffix

JSON = click.Option(["--json", "json"], is_flag=True, help="Print one JSON object in place of the summary.")
_OUTPUT = click.Option(
    ["--output", "-o"],
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Save the table (.csv, .tsv), all tables (.xlsx), the arrays or a posterior (.nc), or the figure "
    "(.png, .pdf, .svg). Repeatable.",
)
_POSTERIOR = click.Option(["--posterior"], metavar="FILE", help="Take the parameters from a saved posterior.")
# Where experiments are an option, they may also follow the model, as in the commands that need them.
_EXPERIMENTS = click.Argument(["experiments_argument"], metavar="[EXPERIMENTS]", required=False)
# A script may pass these to any command. Where nothing is simulated or drawn at random, they do nothing.
SHARED = [click.Option(["--engine"], hidden=True), click.Option(["--seed"], hidden=True)]


def command_for(name: str, declaration: type[Analysis[Result]]) -> click.Command:
    """The command that reads an analysis's inputs, runs it, and reports its result."""
    exports = [
        click.Option([f"--{key.replace('_', '-')}"], type=Path, metavar=option.metavar, help=option.help)
        for key, (option, *_) in declaration.exports.items()
    ]
    exports += [
        click.Option([f"--{key}"], metavar=option.metavar, help=option.help)
        for export in declaration.exports.values()
        for key, option in export.options.items()
    ]
    parameters: dict[str | None, click.Parameter] = {}
    for parameter in [*_parameters(declaration), *exports, _OUTPUT, JSON, *SHARED]:
        parameters.setdefault(parameter.name, parameter)
    return click.Command(
        name,
        params=list(parameters.values()),
        callback=partial(_run, declaration),
        help="\n\n".join([cleandoc(declaration.__doc__ or ""), *_arguments_explained(declaration)]),
    )


def _arguments_explained(declaration: type[Analysis[Result]]) -> Iterator[str]:
    for name, keyword in keywords(declaration).items():
        if earlier := _earlier_analysis(keyword):
            yield from _arguments_explained(earlier)
        elif keyword.required and keyword.positional:
            yield f"{keyword.option.metavar or name.upper()}: {keyword.option.help}"


def _parameters(declaration: type[Analysis[Result]]) -> Iterator[click.Parameter]:
    for name, keyword in keywords(declaration).items():
        if earlier := _earlier_analysis(keyword):
            yield from _parameters(earlier)
        elif keyword.required and keyword.positional:
            metavar = keyword.option.metavar or name.upper()
            yield click.Argument([name], metavar=metavar, nargs=-1 if _item_of(keyword) else 1, required=True)
        else:
            yield option_for(name, keyword)
            if keyword.positional and "Experiments" in kinds_of(keyword):
                yield _EXPERIMENTS
        if _takes_posterior(name, keyword):
            yield _POSTERIOR
    for keyword in keywords(declaration).values():
        if keyword.positional or "Experiments" in kinds_of(keyword):
            yield from reading_options(keyword)


def _run(declaration: type[Analysis[Result]], /, **values: Any) -> None:
    given = {name: value for name, value in values.items() if value not in (None, ())}
    if (file := given.get("experiments_argument")) and given.setdefault("experiments", file) != file:
        raise InputError("Give the experiments once: after the model, or with --experiments.")
    exports = {given[key]: export for key, export in declaration.exports.items() if key in given}
    # A file that cannot be written is refused now, and not after the work.
    for path in values["output"]:
        _require_writable(path)
    for path in exports:
        note_output(path)
    analysis = _analysis(declaration, given)
    if getattr(analysis, "experiments", True) is None and (idle := given.keys() & {"group", "control"}):
        raise InputError(f"--{min(idle)} says how to read experiments. Give them with --experiments.")
    for path in values["output"]:
        _require_arrays(path, result_type(declaration))
    options = {
        path: {key: given[key] for key in each.options if key in given} for path, each in exports.items()
    }
    for name, export in declaration.exports.items():
        for key in export.options:
            if key in given and not any(key in taken for taken in options.values()):
                raise InputError(f"--{key} only says what to export. Add --{name.replace('_', '-')}.")
    for path, export in exports.items():
        if export.check:
            export.check(analysis, path, **options[path])
    with _checkpointed(given.get("checkpoint")):
        result: Any = analysis.run()
        for path in values["output"]:
            result.save(path)
        if values["json"]:
            click.echo(result.to_json())
        elif declaration.prints_table and not values["output"]:
            result.to_csv(sys.stdout)
        else:
            click.echo(repr(result))
        for path, export in exports.items():
            export.save(result, path, **options[path])


def _analysis(declaration: type[Analysis[Result]], given: Mapping[str, Any]) -> Analysis[Result]:
    arguments: dict[str, Any] = {}
    for name, keyword in keywords(declaration).items():
        if earlier := _earlier_analysis(keyword):
            arguments[name] = _analysis(earlier, given).run()
        elif _takes_posterior(name, keyword) and "posterior" in given:
            if name in given:
                raise InputError("Give --vary or --posterior, not both.")
            arguments[name] = nq.load_posterior(given["posterior"])
        elif name in given:
            arguments[name] = _argument(name, keyword, given)
    if "posterior" in given and "vary" in arguments:
        from netuq.training.outcomes.edges import fit_to_posterior

        fit_to_posterior(arguments)
    return declaration(**arguments)


def _argument(name: str, keyword: Keyword, given: Mapping[str, Any]) -> Any:
    if item := _item_of(keyword):
        sources = {Path(source).stem: source for source in given[name]}
        if len(sources) < len(given[name]):
            sources = {source: source for source in given[name]}
        return {label: read_input(item, source, given) for label, source in sources.items()}
    if kinds_of(keyword) and str not in keyword.types:
        return read_input(keyword, given[name], given)
    return value_of(name, keyword, given[name])


def _earlier_analysis(keyword: Keyword) -> type[Analysis[Result]] | None:
    """A validation is not kept in a file, so a command that takes one makes it first."""
    names = [getattr(kind, "__name__", "") for kind in keyword.types]
    return ANALYSES["validate"].declaration if names == ["Validation"] else None


def _item_of(keyword: Keyword) -> Keyword | None:
    """The keyword of each input, where one takes several by name."""
    item = Keyword(get_args(keyword.types[0])[-1:])
    return item if kinds_of(item) else None


def _takes_posterior(name: str, keyword: Keyword) -> bool:
    return name == "vary" and any(getattr(kind, "__name__", "") == "HasDraws" for kind in keyword.types)


def _require_arrays(path: Path, kind: type[Result]) -> None:
    if result_suffix(path) == ".nc" and kind.arrays is Result.arrays:
        raise InputError(f"This result has only tables, so {path} must end in .csv or .xlsx.")


def _require_writable(path: Path) -> None:
    result_suffix(path)
    whole = path.absolute()
    nearest = next(place for place in (whole, *whole.parents) if os.access(place, os.F_OK))
    if nearest.is_dir() == (nearest == whole) or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}. Name a file in a folder that you may write to.")
    require_room_for_result(path)


@contextmanager
def _checkpointed(folder: str | None) -> Iterator[None]:
    """The checkpoint spans the whole command, so that the work outlasts a failure to save its result."""
    if folder is None:
        yield
        return
    from netuq.runtime.blocks import checkpointed

    with offering_to_resume(), checkpointed(folder):
        yield


@contextmanager
def offering_to_resume() -> Iterator[None]:
    """After Ctrl-C, say that the work so far is kept."""
    try:
        yield
    except KeyboardInterrupt:
        click.echo("Interrupted. Run the same command to resume.", err=True)
        raise
