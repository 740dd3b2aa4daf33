"""The options that several `netuq uq` commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

import netuq as nq
from netuq.cli.groups import PosteriorOption, SamplesOption, UntilOption, VaryOption, varied
from netuq.cli.options import EngineOption
from netuq.cli.simulating import ReadoutOption, SignalOption, signal_texts

OrderOption = Annotated[int, typer.Option(metavar="N", help="The degree of a chaos expansion.")]
MethodOption = Annotated[
    str,
    typer.Option(metavar="NAME", help="How to sample: monte-carlo, sobol, latin-hypercube, mcmc or chaos."),
]
AndToOrOption = Annotated[
    float | None, typer.Option(metavar="P", help="The probability that an AND gate becomes an OR.")
]
OrToAndOption = Annotated[
    float | None, typer.Option(metavar="P", help="The probability that an OR gate becomes an AND.")
]
AmongOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KIND|GATE",
        help="The gates that may switch: and, or, all, every-and, every, or repeated names.",
    ),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user gave, so that the library's defaults stand for the rest."""
    return {name: value for name, value in options.items() if value is not None}


def number(option: str, text: str) -> float:
    """A number that stood inside an option's text."""
    try:
        return float(text)
    except ValueError:
        raise nq.InputError(f"{option} needs a number where it has '{text}'.") from None


@dataclass
class Varying:
    """What varies, and how often."""

    vary: VaryOption = None
    posterior: PosteriorOption = None
    samples: SamplesOption = None

    @property
    def options(self) -> dict[str, Any]:
        return {"vary": varied(self.vary, self.posterior)} | given(samples=self.samples)


@dataclass
class Sampling:
    """How the samples are drawn, or where they stand."""

    method: MethodOption = "monte-carlo"
    order: OrderOption = 3
    training_samples: Annotated[
        int | None, typer.Option(metavar="N", help="The samples that fit an expansion. Default: 3 a term.")
    ] = None
    design: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table with a column per parameter.")
    ] = None


@dataclass
class Errors:
    """The rates of error in the data."""

    alpha: Annotated[
        float | None,
        typer.Option(
            metavar="A", help="The probability of reporting a change where there is none. Default: 0.05."
        ),
    ] = None
    beta: Annotated[
        float | None,
        typer.Option(metavar="B", help="The probability of missing a real change. Default: 0.4."),
    ] = None
    prevalence: Annotated[
        float | None,
        typer.Option(metavar="P", help="The probability of a real change before its report. Default: Cao's."),
    ] = None


@dataclass
class Reading:
    """What is read of a model."""

    readouts: ReadoutOption = None
    until: UntilOption = None
    points: Annotated[
        int | None, typer.Option(metavar="N", help="Read at this many even times up to --until.")
    ] = None
    signals: SignalOption = None
    engine: EngineOption = "auto"

    @property
    def options(self) -> dict[str, Any]:
        return vars(self) | {"signals": signal_texts(self.signals)}
