"""The published library of 275 drugs on the model of cardiac hypertrophy."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SHARED, duration, heading, limit_row, process, ratio_row, row, seconds

import netuq as nq

MODEL = SHARED / "corpus" / "netflux" / "virtualscreen_hypertrophy.xlsx"
DRUGS = SHARED / "corpus" / "drugs" / "DrugsToSimulate.csv"


def main() -> None:
    if not DRUGS.is_file():
        return
    heading("Drugs")
    network, library = nq.load(MODEL), nq.load_drugs(DRUGS)
    screen = partial(nq.drugs, network, library)
    screen()
    limit_row("275 drugs in 18 contexts", seconds(partial(screen, each_input=0.1)), 3)
    one_core = partial(screen, background="w(PE)=0.1", workers=1)
    ours, peer = seconds(one_core), seconds(partial(one_core, engine="roadrunner"), 1)
    ratio_row("275 drugs in one context on one core, against the libRoadRunner engine", ours, peer)
    pairs = partial(nq.drug_pairs, network, background="w(PE)=0.1")
    limit_row("37,675 pairs", seconds(partial(pairs, library), 1), 10)
    unlike = pd.read_csv(DRUGS).assign(dose=np.linspace(0.3, 0.9, len(library)))
    row(
        "The same with a dose for each drug, so that no two act alike",
        duration(seconds(partial(pairs, unlike), 1)),
    )
    with tempfile.TemporaryDirectory() as folder:
        command = ("-m", "netuq", "drugs", MODEL, DRUGS, "--each-input", 0.1, "--aim", "lower CellArea")
        taken, _ = process(*command, "-o", Path(folder) / "changes.csv")
        row("275 drugs in 18 contexts as a command, with every species in a CSV file", duration(taken))
        taken, megabytes = process(*command, "--vary", "w=uniform(0.9, 1)", "--samples", 1000)
        measured, met = f"{duration(taken)}, {megabytes:.0f} MB", taken < 60 and megabytes < 1000
        row("275 drugs in 18 contexts as a command, 1,000 samples", measured, "60 s, 1 GB", met)


if __name__ == "__main__":
    main()
