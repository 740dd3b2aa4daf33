"""Scoring every new edge of the hypertrophy network, beside a loop over `validate`."""

import time

from harness import SHARED, heading, limit_row, ratio_row

import netuq as nq


def main() -> None:
    heading("Revising a network")
    if not (corpus := SHARED / "corpus").is_dir():
        return
    network = nq.load(corpus / "netflux" / "logirx_hypertrophy.xlsx")
    rows = nq.load_experiments(corpus / "validation" / "logirx_gold_standard.xlsx", control="first")
    nq.revise(network, rows, rule="relative", kinds="switch")
    for when, until in (("the steady state", None), ("time 40", 40)):
        start = time.perf_counter()
        ranking = nq.revise(network, rows, rule="relative", until=until, kinds="edge", workers=2)
        count, taken = len(ranking.table), time.perf_counter() - start
        limit_row(f"{count:,} signed edges on {len(rows)} rows, at {when}", taken, 20)
        ranks, start = range(1, count, count // 10), time.perf_counter()
        for rank in ranks:
            nq.validate(ranking.model(rank), rows, rule="relative", until=until)
        ratio_row(
            "One edge, against validating it", taken / count, (time.perf_counter() - start) / len(ranks)
        )


if __name__ == "__main__":
    main()
