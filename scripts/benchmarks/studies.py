"""Times a bundled study from a cold cache, and what checkpoints and Dask add.

python scripts/benchmarks/studies.py [SECONDS]

SECONDS is the length of the study that runs locally and on Dask. A shorter one is harder on Dask.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import duration, heading, limit_row, process, row, seconds

import netuq as nq

VARY = {"w": "uniform(0.8, 1)", "n": "uniform(1, 3)", "EC50": "uniform(0.4, 0.6)"}


def study(samples, **options):
    given = nq.load("mechano"), nq.load_experiments("mechano")
    return nq.uq.parameters(*given, vary=VARY, samples=samples, seed=1, **options)


def training(**options):
    return nq.train(nq.load_problem("cascade-k4"), steps=20_000, seed=1, workers=2, **options)


def overhead_row(what, plain, other, limit):
    extra = other / plain - 1
    row(
        what,
        f"{duration(other)} against {duration(plain)}: {extra:+.1%}",
        f"under {limit:.0%}",
        extra < limit,
    )


def bundled(folder):
    cold = {"NUMBA_CACHE_DIR": str(folder / "numba"), "NETUQ_CACHE_DIR": str(folder / "netuq")}
    command = "-m", "netuq", "run", "cao2020", "-o", folder / "cao2020", "--workers=2"
    taken, megabytes = process(*command, environment=cold)
    limit_row("`netuq run cao2020` from a cold cache, report included", taken, 90)
    row("Its peak memory", f"{megabytes:.0f} MB")
    row("The same command again, with nothing to repeat", duration(process(*command, environment=cold)[0]))


def checkpoints(folder):
    works = {f"{count:,} samples": partial(study, count, workers=2) for count in (10**6, 5 * 10**6)}
    for what, work in (works | {"training": training}).items():
        # In turns, so that a drift in the machine's speed meets both. The middle pair by their ratio counts.
        turns = [[seconds(partial(work, checkpoint=place), 1) for place in (None, folder)] for _ in range(9)]
        overhead_row(f"A checkpoint for {what}", *sorted(turns, key=lambda pair: pair[1] / pair[0])[4], 0.05)


def dask(length):
    from distributed import LocalCluster

    samples = round(500_000 * length / seconds(lambda: study(500_000, workers=2), 1), -5)
    local = seconds(lambda: study(int(samples), workers=2), 1)
    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **where) as cluster:
        # The workers are new, so their imports count.
        far = seconds(lambda: study(int(samples), executor=cluster.scheduler_address), 1)
    overhead_row(f"Two Dask workers over two local ones, {samples:,.0f} samples", local, far, 0.15)


def memory(folder):
    command = "-m", "netuq", "uq", "parameters", "mechano", "mechano", "--vary=w=uniform(0.8,1)"
    few, many = (
        process(*command, f"--samples={samples}", f"--checkpoint={folder}")[1]
        for samples in (10**5, 3 * 10**6)
    )
    row("Peak memory for 100,000 samples and for 3,000,000", f"{few:.0f} MB and {many:.0f} MB")


def main():
    heading("Studies, checkpoints and Dask")
    with tempfile.TemporaryDirectory() as name:
        bundled(Path(name))
        checkpoints(Path(name) / "checkpoint")
        memory(Path(name) / "checkpoint")
    dask(float(sys.argv[1]) if sys.argv[1:] else 60)


if __name__ == "__main__":
    main()
