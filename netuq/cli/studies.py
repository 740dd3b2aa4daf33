"""`netuq run` and `netuq init`."""

from pathlib import Path
from typing import Any

import click

import netuq as nq
from netuq.analysis import keywords
from netuq.cli.commands import JSON, offering_to_resume
from netuq.cli.inputs import CONTROL, DIALECT, SET
from netuq.cli.texts import option_for, value_of
from netuq.options import LongAnalysis
from netuq.validation.conventions import Scoring

_RUNNING = {name: keywords(LongAnalysis)[name] for name in ("workers", "executor", "progress")}


@click.command(params=[*(option_for(*item) for item in _RUNNING.items()), JSON])
@click.argument("study")
@click.option("--output", "-o", type=Path, metavar="DIR", help="The result folder. Default: STUDY-results.")
@click.option("--seed", type=int, metavar="N", help="The random seed, in place of the study's own.")
def run(study: str, output: Path | None, seed: int | None, json: bool, **values: Any) -> None:
    """Run a study file or a bundled study, and write its report. Run again, it resumes."""
    running = {
        name: value_of(name, _RUNNING[name], text) for name, text in values.items() if text is not None
    }
    with offering_to_resume():
        results = nq.run_study(study, output or f"{Path(study).stem}-results", seed=seed, **running)
    click.echo(results.to_json() if json else repr(results))


@click.command(params=[SET, DIALECT, CONTROL, option_for("rule", keywords(Scoring)["rule"])])
@click.argument("source", metavar="MODEL|PROBLEM")
@click.option("--experiments", metavar="FILE", help="Your experiments, or a Netflux validation sheet.")
@click.option("--output", "-o", type=Path, default=".", metavar="DIR", help="Where to write.")
def init(source: str, output: Path, set: tuple[str, ...], **options: Any) -> None:
    """Write a starter study for a model or a problem. Without --experiments, a model gets a template too."""
    from netuq.studies.file.starter import write_starter

    study, *others = write_starter(source, output, settings="; ".join(set), **options)
    files = " and ".join(map(str, [study, *others]))
    click.echo(f"Wrote {files}. Next: netuq run {study} -o {output / 'results'}")
