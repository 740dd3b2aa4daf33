"""The rows of the conformance table for SBML core. Run it to print them alone."""

import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import roadrunner

import netuq as nq

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
import compiled_suite
import sbml_suite

CASCADE_RULES = ["=> S", "S & !K4 => K1", "K1 => K2", "K2 => K3", "K3 => K4"]


def rows() -> list[tuple[str, str]]:
    """Each claim, and what was found."""
    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        models = [
            sbml_suite.judge_biomodel(path)
            for path in sorted((sbml_suite.CORPUS / "sbml_core").glob("*.xml"))
        ]
        cases = [(case.judge(folder), bare_passes(case, folder)) for case in sbml_suite.cases().values()]
        compiled = [compiled_suite.outcome(case, folder) for case in sbml_suite.cases().values()]
        verdicts = [verdict for accepted, verdict in compiled if accepted]
        rules = [reaction.rule for reaction in nq.load("cascade").to_logic().reactions]
    return [
        ("Files in `corpus/sbml_core` load, and simulate as in plain libRoadRunner", tally(models)),
        (
            "SBML Test Suite time courses that plain libRoadRunner passes",
            tally([case for case, bare in cases if bare]),
        ),
        ("Those that it does not pass", tally([case for case, bare in cases if not bare])),
        (
            "Those of both kinds that the compiled engine accepts, with or without events",
            f"{verdicts.count(compiled_suite.MATCHES)} of {len(verdicts)} pass",
        ),
        (
            "`to_logic()` gives the rules of the cascade with feedback",
            "yes" if rules == CASCADE_RULES else f"no: {rules}",
        ),
    ]


def bare_passes(case: sbml_suite.Case, folder: str) -> bool:
    """Whether libRoadRunner passes a case on its own, at netuq's tolerances."""
    selections = [f"[{name}]" if name in case.names("concentration") else name for name in case.variables]
    try:
        runner = roadrunner.RoadRunner(str(case.write(folder)))
        runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-10, 1e-12
        return case.accepts(np.array(runner.simulate(0, float(case.times[-1]), len(case.times), selections)))
    except RuntimeError:
        return False


def tally(outcomes: list[str]) -> str:
    """How many passed, how many were wrong, and why the others were refused."""
    counts = Counter(outcomes)
    text = f"{counts.pop('passed', 0)} of {len(outcomes)} pass, {counts.pop('wrong', 0)} wrong"
    return (
        text
        + "; refused by name: " * bool(counts)
        + ", ".join(f"{name} ({n})" for name, n in counts.most_common())
    )


if __name__ == "__main__":
    for claim, found in rows():
        print(f"| {claim} | {found} |")
