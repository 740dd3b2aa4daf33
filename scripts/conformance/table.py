"""Makes docs/formats/conformance.md from the public models in ../shared/corpus.

python scripts/conformance/table.py [--log FILE [--so-far]]

With a log, an interrupted run goes on where it stopped. The log also holds each check's CPU time.
"""

import argparse
import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import attractors
import other_tools
from boolean_files import STATES, TOLERANCE, TOO_LARGE, UNTIL, examine

import sbml

ROOT = Path(__file__).resolve().parents[2]
CORPUS = ROOT.parent / "shared" / "corpus"
BOOLEAN, ALL = ("qual", "bnet"), ("qual", "bnet", "netflux")
# A claim, the check that shows it, and the folders that it is about.
CLAIMS = [
    ("An SBML-qual file that loads also simulates", "simulates", ("qual",)),
    ("A bnet or SIF file that loads also simulates", "simulates", ("bnet",)),
    ("The drive equals the Boolean function, as biodivine-aeon reads the file", "biodivine-aeon", BOOLEAN),
    (
        "The same against libSBML's reading, for multi-valued files and others that aeon refuses",
        "libSBML",
        BOOLEAN,
    ),
    ("Workbook to SBML core to workbook keeps rules, parameters and trajectories", "via core", ALL),
    ("Workbook to SBML-qual to workbook does too", "via qual", ALL),
    ("bnet to SBML-qual to bnet keeps each function, without the annotation", "bnet again", ALL),
    ("The SBML core and SBML-qual that netuq writes pass libSBML's consistency check", "consistent", ALL),
    ("Plain libRoadRunner simulates that SBML core to the same numbers", "plain", ALL),
    ("The compiled engine gives the same numbers", "compiled", ALL),
    ("Where a network is too large for libRoadRunner, its course solves its equations", "by definition", ALL),
]
METHOD = f"""Logic networks are simulated to time {UNTIL} from a random state, and numbers
are the same if they agree to {TOLERANCE:g}.
The drive is that of the written SBML, as libRoadRunner evaluates it in {STATES} random 0/1 states.
Networks whose rules hold over {TOO_LARGE:,} species and operators skip libRoadRunner, which had not
loaded one after ten minutes. They run on the compiled engine, and NumPy evaluates their drive.
Free inputs have no function to compare, and nor have files with only signs. biodivine-aeon takes
an input's ID in MathML for the input's species, so its threshold is written into the text that aeon gets.
The CSV files in `corpus/bnet` are CellNOpt's measurements, and hold no model."""


def corpus_files() -> list[str]:
    """The path of each file within the corpus, the smallest first."""
    files = [file for folder in ALL for file in (CORPUS / folder).rglob("*.*") if file.name != "SOURCES.tsv"]
    return [
        file.relative_to(CORPUS).as_posix() for file in sorted(files, key=lambda file: file.stat().st_size)
    ]


def examined(log: Path | None, names: list[str]) -> dict[str, dict]:
    """The outcome for each file in the log, and for each of these."""
    lines = log.read_text(encoding="utf-8").splitlines() if log and log.exists() else []
    results = dict(map(json.loads, lines))
    for name in names:
        if name not in results:
            results[name] = examine(CORPUS / name)
            if log:
                with log.open("a", encoding="utf-8") as stream:
                    print(json.dumps([name, results[name]]), file=stream)
    return dict(sorted(results.items()))


def rows(results: dict[str, dict]) -> Iterator[tuple[str, str]]:
    """Each claim, and for how many files it holds."""
    for folder in BOOLEAN:
        found = [result for name, result in results.items() if name.startswith(folder)]
        loaded = sum("checks" in result for result in found)
        yield (
            f"Files in `corpus/{folder}` load",
            f"{loaded} of {len(found)}; the others are refused, as listed below",
        )
    for claim, check, folders in CLAIMS:
        outcomes = {
            name: result["checks"][check]
            for name, result in results.items()
            if name.startswith(folders) and check in result.get("checks", ())
        }
        failed = [f"`{name}`" for name, outcome in outcomes.items() if outcome is not True]
        yield (
            claim,
            f"{len(outcomes) - len(failed)} of {len(outcomes)}" + f"; not {', '.join(failed)}" * bool(failed),
        )


def page(results: dict[str, dict]) -> str:
    """The table, how it was measured, and each refusal."""
    tools = ", ".join(
        f"{name} {version(name)}" for name in ("libroadrunner", "python-libsbml", "biodivine-aeon")
    )
    claims = [*rows(results), *sbml.rows(), *attractors.rows(), *other_tools.rows()]
    lines = ["# Conformance", "", f"Made by `python scripts/conformance/table.py`, with {tools}.", ""]
    lines += ["| Claim | Files |", "|---|---|", *(f"| {claim} | {count} |" for claim, count in claims)]
    if waiting := [f"`{name}`" for name in corpus_files() if name not in results]:
        lines += [
            "",
            f"These {len(waiting)} files were not examined, and are in no count: {', '.join(waiting)}.",
        ]
    lines += ["", METHOD, "", "## Refused files", "", "| File | Message |", "|---|---|"]
    for name, result in results.items():
        if "refused" in result and name.startswith(BOOLEAN):
            message = result["refused"].removeprefix(f"{Path(name).name}: ").replace("<", "&lt;")
            lines.append(f"| `{name}` | {message} |")
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--log", type=Path)
    parser.add_argument("--so-far", action="store_true", help="use the log as it stands")
    arguments = parser.parse_args()
    results = examined(arguments.log, [] if arguments.so_far else corpus_files())
    (ROOT / "docs/formats/conformance.md").write_text(page(results), encoding="utf-8")


if __name__ == "__main__":
    main()
