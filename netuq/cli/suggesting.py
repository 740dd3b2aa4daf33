"""`netuq suggest`."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import typer

import netuq as nq
from netuq.cli.groups import Reporting, Running, SamplesOption, UntilOption, VaryOption, grouped
from netuq.cli.options import DialectOption, EngineOption, SetOption, load_model, pairs
from netuq.cli.screening import Targeting
from netuq.cli.simulating import signal_texts

app = typer.Typer()


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@dataclass
class Asking:
    """The options that go to `suggest` as they are."""

    narrow: Annotated[str | None, _option("NAME", "Rank by the narrowing of this readout's prediction.")] = (
        None
    )
    narrow_under: Annotated[str | None, _option("CONDITION", "The condition of that prediction.")] = None
    narrow_at: Annotated[list[float] | None, _option("T", "A time of that prediction. Repeatable.")] = None
    replicates: Annotated[int | None, _option("N", "How often each reading is taken. Default: 1.")] = None
    noise: Annotated[str | None, _option("SD", "The noise of a reading. Default: the problem's.")] = None
    rule: Annotated[str | None, _option("absolute|relative|fold", "What counts as a change.")] = None
    threshold: Annotated[float | None, _option("X", "Of the rule.")] = None
    until: UntilOption = None
    protocol: Annotated[str | None, _option("fresh|continued", "Where a perturbed run starts.")] = None
    alpha: Annotated[float | None, _option("A", "The chance of reporting a change where there is none.")] = (
        None
    )
    beta: Annotated[float | None, _option("B", "The chance of missing a real change.")] = None
    samples: SamplesOption = None
    engine: EngineOption = "auto"


@app.command()
@grouped
def suggest(
    *,
    source: Annotated[
        str,
        typer.Argument(
            metavar="POSTERIOR|MODEL",
            help="A file from train -o FILE.nc, or a model with --vary.",
        ),
    ],
    readout: Annotated[
        list[str] | None, _option("NAME", "What may be read. Repeatable. Default: all.")
    ] = None,
    time: Annotated[
        list[float] | None, _option("T", "A time to read at. Repeatable. Default: the data's.")
    ] = None,
    signal: Annotated[list[str] | None, _option("NAME=SIGNAL", "A signal to try. Repeatable.")] = None,
    condition: Annotated[
        list[str] | None, _option("C", "A named condition or assignments to try. Repeatable.")
    ] = None,
    targeting: Targeting,
    background: Annotated[
        list[str] | None, _option("NAME=VALUE", "A condition of every run. Repeatable.")
    ] = None,
    vary: VaryOption = None,
    experiments: Annotated[str | None, _option("FILE", "Mark the pairs that these experiments hold.")] = None,
    control: Annotated[
        str | None, _option("first|untouched", "The control of a Netflux sheet's rows.")
    ] = None,
    asking: Asking,
    settings: SetOption = None,
    dialect: DialectOption = None,
    running: Running,
    report: Reporting,
) -> None:
    """Rank the next experiment by its expected information gain.

    For a network, the candidates are pairs of a knockdown and a readout. For the posterior of a kinetic model
    they are observables, times, signals and conditions.
    """
    trained = source.lower().endswith(".nc")
    if not (trained or vary):
        raise nq.InputError("Give a posterior from `netuq train ... -o FILE.nc`, or a model with --vary.")
    if trained and (settings or dialect):
        raise nq.InputError("A posterior holds its model as trained. Use --background or --condition.")
    signals: dict[str, list[str]] = {}
    for text in signal or ():
        ((name, given),) = signal_texts([text]).items()
        signals.setdefault(name, []).append(given)
    given_options = {
        "readouts": readout,
        "times": time,
        "signals": signals,
        "conditions": condition,
        "background": ";".join(background or ()),
        "vary": pairs("--vary", vary),
        "experiments": experiments and nq.load_experiments(experiments, control=control),
    }
    options = {name: one or None for name, one in given_options.items()} | asdict(asking) | targeting.options
    loaded = nq.load_posterior(source) if trained else load_model(source, settings, dialect)
    report(nq.suggest(loaded, **options, **running.options))
