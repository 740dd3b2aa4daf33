"""`run_study`: one file in, a folder with a report out."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from netuq.analysis import Analysis, result_type
from netuq.errors import MissingExtraError, NetuqWarning, SimulationError, located
from netuq.files import PathLike
from netuq.options import LongAnalysis
from netuq.results import Result, package_versions
from netuq.runtime.blocks import RunOptions, checkpointed, choose_seed, worker_count
from netuq.runtime.checkpoints import locked, work_hash, writing_to
from netuq.runtime.fingerprints import file_hash
from netuq.runtime.workers import WorkersLostError, connected
from netuq.sampling.draws import HasDraws
from netuq.studies.file.forms import Reference, supplies
from netuq.studies.file.plan import Step, Study, leaves, load_study, options_of
from netuq.studies.folder.drawing import Drawer, drawing
from netuq.studies.folder.manifest import Manifest, Record
from netuq.studies.folder.results import StudyResults
from netuq.studies.folder.saving import save_result
from netuq.studies.folder.workspace import Workspace, former_manifest
from netuq.studies.report.page import render_report

# A process for the figures takes a second to start, which fewer analyses would not repay.
_FEWEST_TO_DRAW_ASIDE = 6


def run_study(
    study: PathLike,
    output: PathLike,
    *,
    seed: int | None = None,
    workers: int | None = None,
    executor: Any = None,
    progress: bool | None = None,
) -> StudyResults:
    """Run a study file, or a bundled study, into the folder `output`, and write its report there.

    Run again, it resumes where it stopped, and repeats only the analyses whose inputs have changed. `seed`
    overrides the study's own; without either, the folder keeps the first one drawn. The other options are
    those of every long analysis. If a simulation fails, the rest is still run and reported before the error.
    """
    options = RunOptions(workers=workers, progress=progress)
    worker_count(options)
    cautions: list[str] = []
    with _recording_warnings(cautions):
        plan = load_study(study)
    # The report is mailed, so it names the inputs as the study does.
    cautions = [text.replace(f"{plan.file.absolute().parent}{os.sep}", "") for text in cautions]
    folder, names = Path(output).absolute(), [step.name for step in plan.steps]
    with connected(executor) as options["executor"], writing_to(folder):
        former = former_manifest(folder, names)
        seeds = (seed, plan.heading.seed, former.seed if former else None)
        given = next((candidate for candidate in seeds if candidate is not None), None)
        run = _Run(plan, folder, choose_seed(given), former, options, cautions)
        # Before the folder is made, so that a study with a fault leaves nothing behind.
        run.check()
        with locked(folder):
            if (latest := former_manifest(folder, names)) != former:
                run = _Run(plan, folder, run.seed, latest, options, cautions)
            results = run.complete()
    if failed := [record for record in results.manifest.analyses if record.status == "failed"]:
        causes = "".join(f"\n  {record.name}: {record.problems[0]}" for record in failed)
        raise SimulationError(f"Some analyses failed. The rest are in {results.report}.{causes}")
    return results


class _Run:
    """One pass over a study: what the folder already holds, and what is still to do."""

    def __init__(
        self,
        plan: Study,
        folder: Path,
        seed: int,
        former: Manifest | None,
        options: RunOptions,
        cautions: list[str],
    ) -> None:
        self.plan, self.seed, self.options = plan, seed, options
        manifest = Manifest(
            title=plan.heading.title or plan.file.stem,
            description=plan.heading.description,
            seed=seed,
            versions=package_versions() | _optional_versions(*plan.steps),
            inputs=list(plan.inputs),
            cautions=cautions,
            references=list(plan.heading.references),
            study=plan.text,
        )
        self.space = Workspace(folder, manifest, former)
        self.results: dict[str, Result] = {}
        self.cautions: dict[str, list[str]] = {step.name: [] for step in plan.steps}
        self.keys: dict[str, str] = {}
        self.reused: dict[str, Record] = {}
        for step in plan.steps:
            arguments = _mapped(self._arguments(step), self._identity)
            self.keys[step.name] = work_hash((step.run, sorted(arguments.items()), _optional_versions(step)))
            record = self.space.reusable(step.name, self.keys[step.name])
            if record and _has_files(record, step, plan.heading.figure_formats):
                self.reused[step.name] = record.model_copy(update=_labels(step))
        # A result is not stored as an object. One that a later analysis takes is made again from its blocks.
        wanted = {step.name for step in plan.steps} - self.reused.keys()
        for step in reversed(plan.steps):
            wanted.update(step.needs if step.name in wanted else ())
        self.to_run = [step for step in plan.steps if step.name in wanted]

    def check(self) -> None:
        """Run the short analyses, and prepare each long one, so that no bad input shows only after hours."""
        for step in self.to_run:
            with suppress(_NoResultError), self._within(step):
                analysis = self._analysis(step)
                if isinstance(analysis, LongAnalysis):
                    analysis.prepare()
                else:
                    self.results[step.name] = analysis.run()

    def complete(self) -> StudyResults:
        manifest = self.space.manifest
        self.space.begin(list(self.reused.values()))
        aside = worker_count(self.options) > 1 and len(self.to_run) >= _FEWEST_TO_DRAW_ASIDE
        with drawing(self.space, aside) as drawer:
            for at, step in enumerate(self.to_run):
                self._announce(f"[{at + 1}/{len(self.to_run)}] {step.title}")
                self._do(step, drawer)
                needed = {name for later in self.to_run[at + 1 :] for name in (later.name, *later.needs)}
                self.results = {name: result for name, result in self.results.items() if name in needed}
                # Blocks stay until their result is in the folder, so that a kill loses no work.
                kept = self._kept_keys() | {record.key for record in drawer.uncommitted()}
                self.space.drop_checkpoints({self.keys[done.name] for done in self.to_run[: at + 1]} - kept)
        manifest.analyses.sort(key=lambda record: list(self.keys).index(record.name))
        saved = StudyResults(self.space.folder, manifest)
        self.space.finish(render_report(saved), self._kept_keys())
        return saved

    def _do(self, step: Step, drawer: Drawer) -> None:
        record = Record(name=step.name, key=self.keys[step.name], **_labels(step))
        try:
            with checkpointed(self.space.checkpoint(record.key), keep=True):
                if step.name not in self.results:
                    with self._within(step):
                        self.results[step.name] = self._analysis(step).run()
                if step.name not in self.reused:
                    self._save(step, record, drawer)
        except _NoResultError as error:
            if step.name not in self.reused:
                self.space.commit(
                    record.model_copy(update={"status": error.status, "problems": [str(error)]})
                )

    def _save(self, step: Step, record: Record, drawer: Drawer) -> None:
        result, formats = self.results[step.name], self.plan.heading.figure_formats
        with self._within(step):
            draft = save_result(result, record, self.space.stage(step.name), step.kept, formats)
        problems = draft.record.problems
        problems += [text for text in self.cautions[step.name] if text not in problems]
        drawer.add(draft)

    @contextmanager
    def _within(self, step: Step) -> Iterator[None]:
        """Bad input names the step's line. It and lost workers stop the study, a failed run only the step."""
        with _recording_warnings(self.cautions[step.name]), located(f"{step.place} ({step.name})"):
            try:
                yield
            except (WorkersLostError, _NoResultError):
                raise
            except MissingExtraError as error:
                raise _NoResultError("left out", str(error)) from None
            except SimulationError as error:
                raise _NoResultError("failed", str(error)) from None

    def _analysis(self, step: Step) -> Analysis[Result]:
        arguments = _mapped(self._arguments(step), self._resolved)
        if isinstance(listed := arguments.get("posteriors"), list) and len(
            {each.problem.name for each in listed}
        ) < len(listed):
            # A list is labelled by its problems, which two trainings may share.
            arguments["posteriors"] = {name: self.results[name] for name in step.needs}
        if hasattr(arguments.get("vary"), "problem"):
            from netuq.training.outcomes.edges import fit_to_posterior

            fit_to_posterior(arguments)
        if issubclass(step.declaration, LongAnalysis):
            arguments |= self.options
        return step.declaration(**arguments)

    def _arguments(self, step: Step) -> dict[str, Any]:
        arguments = dict(step.arguments)
        if "seed" in options_of(step.run) and arguments.get("seed") is None:
            arguments["seed"] = self.seed
        return arguments

    def _resolved(self, value: Any) -> Any:
        if not isinstance(value, Reference):
            return value
        if value.name not in self.results:
            raise _NoResultError("left out", f"It needs {value.name}, which gave no result.")
        result: Any = self.results[value.name]
        if not value.fitted:
            return result
        # Of several conditions none is chosen, since the entry gives its own.
        return result.best_model() if result.has_one_protocol else result.best_model(condition="")

    def _identity(self, value: Any) -> Any:
        if isinstance(value, Reference):
            return self.keys[value.name], value.fitted
        return file_hash(value) if isinstance(value, Path) else value

    def _kept_keys(self) -> set[str]:
        """The analyses whose blocks outlast them: those that others take, trainings, and any that failed."""
        steps, manifest = self.plan.steps, self.space.manifest
        names = {name for step in steps for name in step.needs}
        names |= {step.name for step in steps if supplies(result_type(step.declaration), HasDraws)}
        names |= {record.name for record in manifest.analyses if record.status == "failed"}
        return {self.keys[name] for name in names}

    def _announce(self, text: str) -> None:
        wanted = self.options.get("progress")
        if sys.stderr.isatty() if wanted is None else wanted:
            from rich.console import Console

            Console(stderr=True).print(text, markup=False, highlight=False)


class _NoResultError(SimulationError):
    """An analysis gave no result, for a reason that need not stop the others."""

    def __init__(self, status: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def _optional_versions(*steps: Step) -> dict[str, str]:
    """That of chaospy, if they use it. Without it chaos cases are left out, so installing it is a change."""
    asks = "chaos" in (value for step in steps for value in leaves(step.arguments) if isinstance(value, str))
    return {"chaospy": version("chaospy")} if asks and find_spec("chaospy") else {}


def _labels(step: Step) -> dict[str, Any]:
    words = {key: getattr(step, key) for key in ("run", "title", "note", "section")}
    return words | {"options": step.written}


def _has_files(record: Record, step: Step, formats: tuple[str, ...]) -> bool:
    stems = [Path(file).stem for file in record.figures.values()]
    has_formats = all(f"{stem}.{suffix}" in record.files for stem in stems for suffix in formats)
    return has_formats and all(record.options.get(key) == step.written.get(key) for key in step.kept._fields)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Nested lists and mappings with each of their values changed."""
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(item, change) for item in value)
    return change(value)


@contextmanager
def _recording_warnings(texts: list[str]) -> Iterator[None]:
    """Add each of netuq's warnings to a list for the report, and show it the first time."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def record(message: Any, category: type[Warning], *place: Any) -> None:
            if str(message) in texts:
                return
            if issubclass(category, NetuqWarning):
                texts.append(str(message))
            show(message, category, *place)

        warnings.simplefilter("always", NetuqWarning)
        warnings.showwarning = record  # type: ignore[assignment]
        yield
