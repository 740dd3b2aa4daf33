"""`netuq run` and `netuq init`."""

from pathlib import Path
from typing import Annotated

import typer

import netuq as nq
from netuq.cli.groups import SchedulerOption, Subject, grouped, offering_to_resume
from netuq.cli.options import JsonOption, WorkersOption

app = typer.Typer()


@app.command()
def run(
    study: Annotated[str, typer.Argument(metavar="STUDY", help="A study file, or a bundled name.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="The result folder. Default: STUDY-results."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="The random seed, in place of the study's own.")] = None,
    workers: WorkersOption = None,
    scheduler: SchedulerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run a study and write its report. Run again, it resumes."""
    folder = output or Path(f"{Path(study).stem}-results")
    with offering_to_resume():
        results = nq.run_study(study, folder, seed=seed, workers=workers, executor=scheduler)
    typer.echo(results.to_json() if as_json else repr(results))


@app.command()
@grouped
def init(
    subject: Subject,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path(),
) -> None:
    """Write a starter study for a model, and a template for its experiments."""
    from netuq.studies.file.starter import write_starter

    settings = "; ".join(subject.settings or ())
    study, experiments = write_starter(subject.model, output, settings=settings, dialect=subject.dialect)
    typer.echo(f"Wrote {study} and {experiments}. Next: netuq run {study} -o {output / 'results'}")
