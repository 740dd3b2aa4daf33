"""How fast tables are read and written: Netflux models, experiments, and a large design."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import duration, heading, limit_row, ratio_row, row, seconds

import netuq as nq
from netuq.formats.tables.design import load_design


def chain(size):
    rules = [f"S{at - 1} & !S{at // 2} => S{at}" for at in range(1, size)]
    return nq.LogicNetwork.from_rules(["=> S0", *rules])


def main():
    heading("Tables")
    row("Load `mechano`", duration(seconds(partial(nq.load, "mechano"))))
    row("Load its experiments", duration(seconds(partial(nq.load_experiments, "mechano"))))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for suffix in (".xlsx", ".csv"):
            path = folder / f"chain{suffix}"
            chain(1_000).save(path)
            limit_row(f"Load 1,000 species from {suffix}", seconds(partial(nq.load, path)), 2)
            row(f"Save 10,000 species as {suffix}", duration(seconds(partial(chain(10_000).save, path), 1)))
            row(f"Load 10,000 species from {suffix}", duration(seconds(partial(nq.load, path), 1)))

        network = nq.load("mechano")
        names = [parameter.name for kind in ("w", "n", "EC50") for parameter in network.select(kind)]
        block = pd.DataFrame(np.random.default_rng(1).uniform(0.1, 0.9, (1_000, len(names))), columns=names)
        path = folder / "design.csv"
        with path.open("w") as stream:
            stream.writelines([",".join(names) + "\n", *[block.to_csv(header=False, index=False)] * 100])
        ours = seconds(partial(load_design, path, network), 1)
        peer = seconds(partial(pd.read_csv, path), 1)
        ratio_row("A design of 100,000 rows by 372 from CSV, against `pandas.read_csv`", ours, peer)
        frame = pd.concat([block] * 100, ignore_index=True)
        row("The same from a DataFrame", duration(seconds(partial(load_design, frame, network), 1)))


if __name__ == "__main__":
    main()
