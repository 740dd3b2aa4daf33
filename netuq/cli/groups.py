"""Groups of options that a command takes as one argument, so that each option is declared once."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, is_dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import netuq as nq
from netuq.cli.options import (
    DialectOption,
    EngineOption,
    JsonOption,
    ModelArgument,
    OutputOption,
    SeedOption,
    SetOption,
    WorkersOption,
    load_model,
    pairs,
    report,
)

if TYPE_CHECKING:
    from netuq.model.base import Model
    from netuq.model.experiments import Experiments
    from netuq.results import Result

UntilOption = Annotated[
    float | None, typer.Option(metavar="T", help="Read at this time. Default: the steady state.")
]
VaryOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=DISTRIBUTION",
        help="A family, module or parameter, as in 'w=uniform(0.8,1)'. Repeatable.",
    ),
]
PosteriorOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take the parameters from a saved posterior.")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at tcp://HOST:PORT.")
]
SamplesOption = Annotated[int | None, typer.Option(metavar="N", help="How many samples to draw.")]


def varied(vary: list[str] | None, posterior: Path | None) -> Any:
    """What `--vary` or `--posterior` gives, if either does."""
    if vary and posterior:
        raise nq.InputError("Give --vary or --posterior, not both.")
    return nq.load_posterior(posterior) if posterior else pairs("--vary", vary) or None


@contextmanager
def offering_to_resume() -> Iterator[None]:
    """After Ctrl-C, say that the work so far is kept."""
    try:
        yield
    except KeyboardInterrupt:
        typer.echo("Interrupted. Run the same command to resume.", err=True)
        raise typer.Exit(130) from None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass argument as options of the command."""
    parameters = inspect.signature(command, eval_str=True).parameters
    groups: dict[str, Any] = {
        name: one.annotation for name, one in parameters.items() if is_dataclass(one.annotation)
    }
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @wraps(command)
    def regrouped(**values: Any) -> None:
        made = {
            name: group(**{field: values.pop(field) for field in fields[name]})
            for name, group in groups.items()
        }
        if not (folder := next((one.checkpoint for one in made.values() if isinstance(one, Working)), None)):
            return command(**made, **values)
        from netuq.runtime.blocks import checkpointed

        # Around the whole command, so that the work outlasts a failure to save its result.
        with offering_to_resume(), checkpointed(folder):
            return command(**made, **values)

    flat = [field for name, one in parameters.items() for field in fields.get(name, {name: one}).values()]
    regrouped.__annotations__ = {one.name: one.annotation for one in flat}
    regrouped.__signature__ = inspect.Signature([one.replace(kind=one.KEYWORD_ONLY) for one in flat])  # type: ignore[attr-defined]
    return regrouped


@dataclass
class Subject:
    """MODEL, and the options that change it."""

    model: ModelArgument
    settings: SetOption = None
    dialect: DialectOption = None

    def load(self) -> "Model":
        return load_model(self.model, self.settings, self.dialect)


@dataclass
class Scoring:
    """EXPERIMENTS, and how they are scored."""

    experiments: Annotated[
        str, typer.Argument(metavar="EXPERIMENTS", help="A table of experiments, or a bundled name.")
    ]
    group: Annotated[
        list[str] | None, typer.Option(metavar="G", help="Use only this group of experiments. Repeatable.")
    ] = None
    rule: Annotated[
        str | None,
        typer.Option(
            metavar="absolute|relative|fold", help="What counts as a change. A Netflux sheet needs it."
        ),
    ] = None
    threshold: Annotated[
        float | None, typer.Option(metavar="X", help="Of the rule. Defaults: 0.05, 0.001 and 2.")
    ] = None
    until: UntilOption = None
    control: Annotated[
        str | None,
        typer.Option(
            metavar="first|untouched", help="The control of a Netflux row that sets several weights."
        ),
    ] = None
    protocol: Annotated[
        str,
        typer.Option(
            metavar="fresh|continued", help="Start the treatment afresh, or where the control ended."
        ),
    ] = "fresh"
    engine: EngineOption = "auto"

    def load(self) -> "Experiments":
        experiments = nq.load_experiments(self.experiments, control=self.control)
        return experiments.group(*self.group) if self.group else experiments

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("rule", "threshold", "until", "protocol", "engine")}


@dataclass
class Working:
    """Where a long command does its work. `grouped` opens the checkpoint."""

    workers: WorkersOption = None
    scheduler: SchedulerOption = None
    checkpoint: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Keep finished work here, so that the same command can resume."),
    ] = None

    @property
    def options(self) -> dict[str, Any]:
        return {"workers": self.workers, "executor": self.scheduler}


@dataclass
class Running(Working):
    """The options of long commands that draw random numbers."""

    seed: SeedOption = None

    @property
    def options(self) -> dict[str, Any]:
        return {"seed": self.seed, **super().options}


@dataclass
class Reporting:
    """Where a result goes."""

    outputs: OutputOption = None
    as_json: JsonOption = False

    def __call__(self, result: "Result") -> None:
        report(result, self.outputs, self.as_json)
