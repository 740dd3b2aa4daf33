"""The methods of a report: what was analysed, what each result says of itself, and by which tools."""

from __future__ import annotations

import re
from collections.abc import Iterator

from netuq.errors import joined
from netuq.studies.folder.manifest import Manifest, Record, assignments, reading_options
from netuq.studies.report.sources import SOURCES

_CITATION = re.compile(rf"\[({'|'.join(SOURCES)})\]")
_SCORING = re.compile(
    r"Each experiment was simulated under [^.]*\. A readout counted .*? Treated runs started [^.]*\."
)


def methods_of(manifest: Manifest) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they and the study cite."""
    done = [record for record in manifest.analyses if record.status == "done"]
    references = set(manifest.references)

    def cite(match: re.Match[str]) -> str:
        references.add(SOURCES[match[1]].reference)
        return f"({SOURCES[match[1]].citation})"

    setup, tools = (" ".join(part(manifest, done)) for part in (_setup, _tools))
    # A heading is the user's own text, and cites nothing.
    parts = [("", setup), *_analyses(done), ("", tools)]
    text = "\n".join(heading + _CITATION.sub(cite, text) for heading, text in parts if text)
    return text.splitlines(), sorted(references)


def _setup(manifest: Manifest, done: list[Record]) -> Iterator[str]:
    # The first of each source is the study's own, and later ones are parts or variants of it.
    described = {(given.role, given.source): given.description for given in reversed(manifest.inputs)}
    subjects = list(dict.fromkeys(filter(None, reversed(described.values()))))
    if subjects:
        yield f"We used netuq {manifest.versions['netuq']} to analyse {joined(subjects)}."
    if any("logic network" in subject for subject in subjects):
        form = ", in their mean-normalised form" if _dialects(done) == {"mean-normalised"} else ""
        yield f"The network was written as logic-based Hill differential equations{form} [Kraeutler]."
    yield from dict.fromkeys(given.methods for given in manifest.inputs if given.methods)


def _dialects(records: list[Record]) -> set[str]:
    return {dialect for record in records if (dialect := record.conventions.get("dialect"))}


def _analyses(done: list[Record]) -> Iterator[tuple[str, str]]:
    """A heading and a paragraph for each analysis, or for several that were done in the same way."""
    titles: dict[str, list[str]] = {}
    for record in done:
        if record.methods:
            titles.setdefault(" ".join([record.methods, *_own_inputs(record, done)]), []).append(record.title)
    scoring = ""
    for text, shared in titles.items():
        heading = "; ".join(dict.fromkeys(shared))
        if found := _SCORING.search(text):
            text = text.replace(scoring, "Experiments were scored as above.") if found[0] == scoring else text
            scoring = found[0]
        yield f"{heading} " if heading.endswith(("?", "!", ".")) else f"{heading}. ", text


def _own_inputs(record: Record, done: list[Record]) -> Iterator[str]:
    """How an analysis's inputs differ from those of the study."""
    fitted = {other.name: f"the best model of '{other.title}'" for other in done if other.model}
    model, experiments = (
        record.options.get("model", record.options.get("network")),
        record.options.get("experiments"),
    )
    for subject, given in (("model was", model), ("experiments were those of", experiments)):
        if file := given.get("file") if isinstance(given, dict) else given:
            yield f"The {subject} {fitted.get(file, file)}."
    problem = record.options.get("problem")
    if problem and problem not in [other.name for other in done]:
        yield f"The problem was {assignments(problem)}."
    if isinstance(model, dict) and (options := reading_options(model)):
        yield f"The model was read with {options}."
    if len(_dialects(done)) > 1 and _dialects([record]) == {"mean-normalised"}:
        yield "The equations were in their mean-normalised form."
    if record.settings:
        yield f"The model was set to {record.settings}."
    if isinstance(experiments, dict) and (groups := experiments.get("groups")):
        yield f"Only these groups were used: {groups if isinstance(groups, str) else joined(groups)}."


def _tools(manifest: Manifest, done: list[Record]) -> Iterator[str]:
    roadrunner = f"libRoadRunner {manifest.versions.get('libroadrunner', '')} [Welsh]"
    engines = {"compiled": "netuq's compiled engine", "roadrunner": roadrunner}
    named = " ".join(record.engine or "" for record in done)
    if used := [words for name, words in engines.items() if name in named]:
        yield f"The equations were solved by {joined(used)}."
    if seeds := sorted({record.seed for record in done if record.seed is not None}):
        subject = "seed was" if len(seeds) == 1 else "seeds were"
        yield f"The random {subject} {joined(list(map(str, seeds)))}."
