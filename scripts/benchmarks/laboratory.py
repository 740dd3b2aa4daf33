"""Training on a laboratory's own files, as whole commands: a bench sheet, and CellNOpt's toy data.

    python scripts/benchmarks/laboratory.py

Each figure is the shorter wall time of two runs, so that the code is already compiled.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import SHARED, duration, heading, row, seconds

import netuq as nq

DOSING, CELLNOPT = SHARED / "cases" / "dosing", SHARED / "corpus" / "bnet" / "cellnopt"
PROBLEM = f"""
model: {json.dumps(str(DOSING / "inhibits.ant"))}
measurements: {json.dumps(str(DOSING / "lab.xlsx"))}
batches: {{pERK: scale}}
limits: {{Cp: 0.05}}
observables:
  pERK: {{noise: sd_pERK, transformation: log}}
  Cp: {{noise: sd_Cp, transformation: log}}
priors:
  ka: lognormal(0, 1)
  ke: lognormal(-1, 1)
  IC50: lognormal(0, 2)
  kout: lognormal(0, 1)
  sd_pERK: loguniform(0.01, 1)
  sd_Cp: loguniform(0.01, 1)
"""
LIMIT = 10


def time_training(what: str, output: Path, *arguments: object) -> None:
    """Time `netuq train`, which meets its target only if it also converges."""
    command = [sys.executable, "-m", "netuq", "train", *map(str, arguments), "--seed", "1", "-o", str(output)]
    taken = seconds(lambda: subprocess.run(command, check=False, capture_output=True), repeats=2)
    converged = nq.load_posterior(output).converged
    measured = duration(taken) if converged else f"{duration(taken)}, not converged"
    row(what, measured, f"under {LIMIT} s", converged and taken < LIMIT)


def main() -> None:
    heading("A laboratory's own files")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "lab.yaml").write_text(PROBLEM, encoding="utf-8")
        time_training("Three doses, three gels and BLQ", folder / "lab.nc", folder / "lab.yaml")
        toy = CELLNOPT / "ToyPKNMMB.sif", "--midas", CELLNOPT / "ToyDataMMB.csv"
        time_training("CellNOpt's toy network and MIDAS file", folder / "toy.nc", *toy)


if __name__ == "__main__":
    main()
