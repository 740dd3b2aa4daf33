"""The methods of a report, made from what was really run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from netuq.studies.folder.manifest import Manifest, Record
from netuq.studies.report.wording import SENTENCES, SOURCES, joined

_CITATION = re.compile(rf"\[({'|'.join(SOURCES)})\]")
_SETTINGS = {
    "method": "The method was {}.",
    "sampler": "The sampler was {}.",
    "chains": "There were {} chains.",
    "and_to_or": "AND gates became OR with probability {}.",
    "or_to_and": "OR gates became AND with probability {}.",
    "alpha": "The rate of type I errors was {}.",
    "beta": "The rate of type II errors was {}.",
}
_NAMES = {
    "monte-carlo": "Monte Carlo",
    "mcmc": "Markov chain Monte Carlo",
    "chaos": "polynomial chaos",
    "sobol": "Sobol sampling",
    "latin-hypercube": "Latin hypercube sampling",
    "morris": "Morris screening",
    "pearson": "Pearson correlation",
}
_RULES = {
    "absolute": "a readout counted as changed if it moved by at least {}",
    "relative": "a readout counted as changed if it moved by more than {} times its control",
    "fold": "a readout counted as changed if it moved by more than {}-fold",
}


def methods_of(manifest: Manifest) -> tuple[list[str], list[str]]:
    """The paragraphs, and the references that they and the study cite."""
    done = [record for record in manifest.analyses if record.status == "done"]
    parts = [[*_setup(manifest, done), *_scoring(done)], *_analyses(done), list(_tools(manifest, done))]
    text = "\n".join(" ".join(sentences) for sentences in parts if sentences)
    cited = {SOURCES[key].reference for key in _CITATION.findall(text)}
    text = _CITATION.sub(lambda match: f"({SOURCES[match[1]].citation})", text)
    return text.splitlines(), sorted(cited.union(manifest.references))


def _setup(manifest: Manifest, done: list[Record]) -> Iterator[str]:
    # The first of each source is the study's own, and later ones are parts or variants of it.
    described = {(one.role, one.source): one.description for one in reversed(manifest.inputs)}
    subjects = list(dict.fromkeys(filter(None, reversed(described.values()))))
    if subjects:
        yield f"We used netuq {manifest.versions['netuq']} to analyse {joined(subjects)}."
    if any("logic network" in subject for subject in subjects):
        mean = ", in their mean-normalised form" * any(
            _says(one, "dialect", "mean-normalised") for one in done
        )
        yield f"The network was written as logic-based Hill differential equations{mean} [Kraeutler]."


def _analyses(done: list[Record]) -> Iterator[list[str]]:
    for run in dict.fromkeys(record.run for record in done):
        if sentence := SENTENCES.get(run):
            yield [sentence, *_details([record for record in done if record.run == run])]


def _details(records: list[Record]) -> Iterator[str]:
    """How much was sampled and from what, over all the analyses of one kind and all their cases."""
    if changes := list(dict.fromkeys(record.settings for record in records if record.settings)):
        some = "In some runs the" if not all(record.settings for record in records) else "The"
        yield f"{some} model was set to {joined(changes, 'or')}."
    facts = [one for record in records for one in _settings(record)]
    counts = sorted({int(one["samples"]) for one in facts if isinstance(one.get("samples"), int | float)})
    if counts and counts[-1] > 1:
        span = " to ".join(f"{count:,}" for count in sorted({counts[0], counts[-1]}))
        yield f"The number of samples was {span}."
    varied = (one["vary"].items() for one in facts if isinstance(one.get("vary"), dict))
    if drawn := list(dict.fromkeys(f"{name} ~ {text}" for pairs in varied for name, text in pairs)):
        yield f"The {'distribution was' if len(drawn) == 1 else 'distributions were'} {joined(drawn)}."
    for key, sentence in _SETTINGS.items():
        values = dict.fromkeys(str(one[key]) for one in facts if isinstance(one.get(key), str | float | int))
        if values:
            yield sentence.format(joined([_NAMES.get(one, one) for one in values], "or"))


def _settings(record: Record) -> list[dict[str, Any]]:
    """Those of an analysis, or of each of its cases that was not left out."""
    counted = {key: record.headline[key] for key in ("samples",) if key in record.headline}
    shared, cases = counted | record.conventions | record.options, record.options.get("cases") or {"": {}}
    left_out = [problem for problem in record.problems if "left out" in problem]
    return [
        shared | (case or {})
        for name, case in cases.items()
        if not (name and any(name in one for one in left_out))
    ]


def _scoring(done: list[Record]) -> Iterator[str]:
    ways = [_way(one) for record in done for one in _settings(record) if one.get("rule") in _RULES]
    if ways:
        usual = max(ways, key=ways.count)
        yield f"Unless stated otherwise, {usual}." if len(set(ways)) > 1 else f"A{usual[1:]}."


def _way(conventions: dict[str, Any]) -> str:
    until = conventions.get("until")
    when = f"time {until:g}" if isinstance(until, int | float) else "the steady state"
    return f"{_RULES[conventions['rule']].format(conventions.get('threshold'))}, at {when}"


def _tools(manifest: Manifest, done: list[Record]) -> Iterator[str]:
    if any(_says(one, "method", "chaos") for one in done):
        yield "Polynomial chaos expansions used chaospy [Feinberg]."
    if any(
        "sensitivity" in one.run and (_says(one, "method", "sobol") or _says(one, "method", "morris"))
        for one in done
    ):
        yield "Sensitivity indices were estimated with SALib [Herman]."
    roadrunner = f"libRoadRunner {manifest.versions.get('libroadrunner', '')} [Welsh]"
    engines = {"compiled": "netuq's compiled engine", "roadrunner": roadrunner}
    if used := [words for name, words in engines.items() if any(name in (one.engine or "") for one in done)]:
        yield f"The equations were solved by {joined(used)}."
    if seeds := sorted({record.seed for record in done if record.seed is not None}):
        subject = "seed was" if len(seeds) == 1 else "seeds were"
        yield f"The random {subject} {joined(list(map(str, seeds)))}."


def _says(record: Record, key: str, value: str) -> bool:
    return any(one.get(key) == value for one in _settings(record))
