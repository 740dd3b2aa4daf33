"""`netuq likelihood`, `netuq train` and `netuq predict`."""

from pathlib import Path
from typing import Annotated

import typer

import netuq as nq
from netuq.cli.groups import Running, Working, grouped
from netuq.cli.options import (
    EngineOption,
    JsonOption,
    OutputOption,
    SetOption,
    pairs,
    report,
)
from netuq.cli.outcome_options import Qualitative
from netuq.cli.simulating import SignalOption, signal_texts
from netuq.overwriting import note_output

app = typer.Typer()


@app.command()
def likelihood(
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM",
            help="A PEtab YAML file, a problem file, or a bundled name such as cascade-k4.",
        ),
    ],
    settings: SetOption = None,
    engine: EngineOption = "auto",
    outputs: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Work out the log-likelihood of a problem's data at the nominal values."""
    report(nq.likelihood(nq.load_problem(problem), ";".join(settings or ()), engine=engine), outputs, as_json)


@app.command()
@grouped
def train(
    *,
    problem: Annotated[
        str,
        typer.Argument(
            metavar="PROBLEM|MODEL",
            help="A PEtab YAML file, a problem file or a bundled problem; with --experiments, a model.",
        ),
    ],
    outcomes: Qualitative,
    chains: Annotated[int | None, typer.Option(help="How many chains to run.")] = None,
    steps: Annotated[
        int | None, typer.Option(help="Steps of each chain, with warm-up. Default: until it converges.")
    ] = None,
    warmup: Annotated[int | None, typer.Option(help="Steps of each chain to discard.")] = None,
    thin: Annotated[int | None, typer.Option(help="Keep every so many steps.")] = None,
    sampler: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="adaptive, metropolis, tempering or, for outcomes, componentwise."),
    ] = None,
    step: Annotated[
        float | None, typer.Option(help="The step of the sampler 'metropolis'. Default: 0.2.")
    ] = None,
    ess: Annotated[int, typer.Option(help="The effective sample size to reach.")] = 1000,
    budget: Annotated[int | None, typer.Option(help="The most proposals to make, without --steps.")] = None,
    start: Annotated[
        str | None, typer.Option(metavar="prior|median|nominal", help="Where chains start.")
    ] = None,
    best_model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the best draw as SBML, or a network as .xlsx.")
    ] = None,
    ensemble: Annotated[Path | None, typer.Option(metavar="DIR", help="Save 100 draws as SBML.")] = None,
    condition: Annotated[
        str | None,
        typer.Option(help="The condition of --best-model and --ensemble, if the data have several."),
    ] = None,
    settings: SetOption = None,
    running: Running,
    outputs: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Train a problem, or a model on qualitative outcomes. Save the posterior with -o FILE.nc."""
    from netuq.training.mcmc.samplers import Metropolis
    from netuq.training.posterior.fitted_models import require_no_ensemble
    from netuq.training.posterior.scenarios import as_measured

    # Refuse these now, and not after the work.
    if step is not None and sampler != "metropolis":
        raise nq.InputError("--step is the fixed step of --sampler metropolis. The others find their own.")
    if best_model:
        note_output(best_model)
    subject, experiments = outcomes.subject(problem, settings)
    logic = isinstance(getattr(subject, "model", subject), nq.LogicNetwork)
    if best_model and best_model.suffix.lower() not in (".xml", ".sbml", *[".xlsx"] * logic):
        workbook = ", or in .xlsx for a Netflux workbook" * logic
        raise nq.InputError(f"--best-model writes SBML, so {best_model} must end in .xml{workbook}.")
    if ensemble:
        require_no_ensemble(ensemble)
    if condition is not None and not (best_model or ensemble):
        raise nq.InputError("--condition is that of a saved model. Give --best-model or --ensemble with it.")
    if (best_model or ensemble) and isinstance(subject, nq.Problem):
        subject.setting(as_measured(subject, condition)[0])
    posterior = nq.train(
        subject,
        experiments,
        sampler=sampler if step is None else Metropolis(step),
        chains=chains,
        steps=steps,
        warmup=warmup,
        thin=thin,
        ess=ess,
        budget=budget,
        start=start,
        **running.options,
        **outcomes.options,
    )
    report(posterior, outputs, as_json)
    if best_model:
        posterior.best_model(condition=condition).save(best_model)
    if ensemble:
        posterior.save_models(ensemble, condition=condition)


@app.command()
@grouped
def predict(
    *,
    posterior: Annotated[Path, typer.Argument(metavar="POSTERIOR", help="A file from train -o FILE.nc.")],
    until: Annotated[
        float | None,
        typer.Option(help="The end time, or inf for the steady state. Default: that of the measurements."),
    ] = None,
    points: Annotated[int, typer.Option(help="How many even times to report, counting 0 and the end.")] = 101,
    signals: SignalOption = None,
    scale: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FACTOR", help="Multiply a parameter in every draw. Repeatable."),
    ] = None,
    condition: Annotated[str | None, typer.Option(help="A condition of the problem, or assignments.")] = None,
    preequilibration: Annotated[str | None, typer.Option(help="Start from this one's steady state.")] = None,
    readouts: Annotated[
        list[str] | None,
        typer.Option("--readout", help="A variable or a formula. Repeatable. Default: every species."),
    ] = None,
    observables: Annotated[
        bool, typer.Option("--observables", help="Report the problem's observables.")
    ] = False,
    reference: Annotated[str | None, typer.Option(metavar="MODEL", help="A model to compare with.")] = None,
    level: Annotated[float, typer.Option(help="The share of draws inside the band.")] = 0.8,
    samples: Annotated[int, typer.Option(help="How many draws to use.")] = 2000,
    working: Working,
    engine: EngineOption = "auto",
    outputs: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Predict trajectories, with bands, from a saved posterior."""
    from netuq.model.times import even_times

    loaded = nq.load_posterior(posterior)
    end = max((row.time for row in loaded.problem.data), default=0.0) if until is None else until
    prediction = loaded.predict(
        [end] if end == float("inf") else even_times(end, points),
        signals=signal_texts(signals),
        scale=pairs("--scale", scale),
        condition=condition,
        preequilibration=preequilibration,
        readouts=readouts,
        observables=observables,
        reference=reference,
        level=level,
        samples=samples,
        engine=engine,
        **working.options,
    )
    report(prediction, outputs, as_json)
