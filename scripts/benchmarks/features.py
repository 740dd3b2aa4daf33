"""What features of curves cost, beside the time course of the same species at 101 points."""

import time
from functools import partial

from harness import duration, heading, row

import netuq as nq


def cpu_seconds(work, repeats):
    work()
    taken = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        taken.append(time.process_time() - start)
    return min(taken)


def cost_row(what, features, course):
    measured = f"{duration(features)} against {duration(course)}: {features / course:.1f} times the cost"
    row(what, measured, "at most 2 times", features <= 2 * course)


def main():
    cascade, oscillator = nq.load("cascade"), nq.load("oscillator")
    rates = {"a1": "uniform(1, 4)", "d2": "uniform(2, 5)", "a4": "uniform(5, 15)"}
    pulse, dose = {"S": "pulse(1, 2)"}, "K1=bolus(0.5, at=1, every=4, count=3)"
    usual = ("peak", "time_of_peak", "area", "time_to_half")
    cases = [
        ("cascade, a pulse", cascade, "K4", usual, rates, {"until": 12, "signals": pulse}),
        ("cascade, three doses", cascade, "K4", usual, rates, {"until": 12, "condition": dose}),
        (
            "oscillator",
            oscillator,
            "x3",
            ("period", "amplitude"),
            {"k1": "uniform(0.2, 0.4)"},
            {"until": 100},
        ),
        (
            "mechano",
            nq.load("mechano"),
            "Akt",
            usual,
            {"n": "uniform(1.2, 2)"},
            {"until": 20, "condition": "w(Stretch)=0.7"},
        ),
    ]
    heading("Features against a time course, in CPU time on one core")
    for title, model, species, kinds, vary, options in cases:
        features = [f"{kind}({species})" for kind in kinds]
        single = partial(nq.simulate, model, **options)
        times = (cpu_seconds(partial(single, readouts=names), 20) for names in (features, species))
        cost_row(f"{title}: one simulation", *times)
        study = partial(nq.uq.outputs, model, vary=vary, samples=4000, seed=1, workers=1, **options)
        ours = cpu_seconds(partial(study, readouts=features), 2)
        course = cpu_seconds(partial(study, readouts=species, points=101), 2)
        cost_row(f"{title}: 4,000 samples", ours, course)


if __name__ == "__main__":
    main()
