import shlex

import pandas as pd
import pytest

import netuq as nq

SMALL = "--vary 'w[Calcium]=uniform(0.6,1)' --seed 1"
TWO = "--vary 'w(r1)=uniform(0.6,1)' --vary 'n(r2)=uniform(1,3)' --seed 1"


@pytest.fixture
def uq(cli):
    def run(text, *more):
        command, *options = shlex.split(text)
        subject = ["mechano"] * (1 if command.startswith("output") else 2)
        return cli("uq", command, *subject, *options, *more)

    return run


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"parameters {SMALL} --samples 50 --method sobol", {"samples": 50, "failed": 0}),
        (
            "gates --and-to-or 0.5 --or-to-and 0 --samples 4000 --seed 1",
            {"samples": 4000, "mean": 0.624, "sd": 0.043},
        ),
        ("gate-combinations --among MLP", {"samples": 2, "mean": 134.5 / 172}),
        ("gate-regression --samples 100 --seed 1", {"samples": 100}),
        ("edits --kind switch", {"edits": 52, "nominal_correct": 134}),
        ("data --alpha 0.05 --beta 0.4 --group inhibition", {"mean": 0.66356, "sd": 0.02284}),
        (f"combined {SMALL} --and-to-or 0.1 --samples 50", {"samples": 50}),
        ("plane --over 'w(Stretch)=0.1:0.7' --over threshold=0.05:0.09 --points 2", {"highest": 134 / 172}),
        (f"sensitivity {SMALL} --samples 50", {"samples": 50}),
        (f"sensitivity {TWO} --method morris --samples 6", {"samples": 18}),
        (f"outputs {SMALL} --samples 20", {"samples": 20, "failed": 0}),
        (f"outputs {SMALL} --samples 20 --until 5 --points 4 --readout Ca", {"samples": 20}),
        (f"output-sensitivity {TWO} --method sobol --samples 8", {"samples": 32}),
        (f"output-sensitivity {TWO} --samples 8 --until 5 --points 3 --readout Akt", {"samples": 8}),
        (f"output-sensitivity {TWO} --samples 8 --readout Stretch", {"samples": 8}),
    ],
)
def test_each_command_reports_and_saves(uq, tmp_path, text, expected):
    found = uq(text, "--json", "-o", tmp_path / "table.csv", "-o", tmp_path / "figure.svg").json
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.003)
    assert len(pd.read_csv(tmp_path / "table.csv"))
    assert "<svg" in (tmp_path / "figure.svg").read_text()


def test_cases_are_options_or_distributions(uq, tmp_path):
    cases = (
        "--case 'method=mcmc; samples=30' --case 'w=uniform(0.2,1)' --case 'switch=MLP,ET1; threshold=0.5'"
    )
    found = uq(f"compare {SMALL} --samples 40 {cases} --json", "-o", tmp_path / "figure.png").json
    assert [case["samples"] for case in found["cases"].values()] == [30, 40, 40]
    assert [case["mean"] > 0.6 for case in found["cases"].values()] == [True, False, False]
    assert len(found["tests"]) == 3


def test_the_best_network_is_saved(uq, tmp_path):
    done = uq("gate-combinations --among MLP --among HDAC --save-model", tmp_path / "best.xml")
    assert "135 of 172, with MLP switched" in done.out
    assert nq.validate(nq.load(tmp_path / "best.xml"), nq.load_experiments("mechano")).correct == 135


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("parameters", "Say what to vary"),
        (f"parameters {SMALL} --method sobel", "Did you mean sobol"),
        (f"parameters {SMALL} --samples 0", "at least 1"),
        ("gates --and-to-or 1.5", "and_to_or is a probability"),
        ("gates --or-to-and nan", "or_to_and is a probability"),
        ("gates --switch ERK21", "Did you mean ERK12"),
        ("gates --among Stretch", "Unknown gate"),
        ("gates --method chaos", "Unknown method"),
        ("gates --vary 'switch(Ca)=bernoulli(0.1)'", "Leave one of them out"),
        ("gate-combinations --among all", "45, and netuq's limit is 26"),
        ("gate-regression --samples 20", "at least 21"),
        ("gate-regression --probability 1", "cannot be 0 or 1"),
        ("edits --kind deletions", "Did you mean deletion"),
        ("data --group inhibitor", "Did you mean inhibition"),
        ("combined --beta 2", "beta is a probability"),
        ("combined --and-to-or 0 --alpha 0 --beta 0", "Nothing is uncertain"),
        (f"compare {SMALL} --case method=sobol", "at least two"),
        (f"compare {SMALL} --case method=sobol --case treshold=0.1", "Did you mean threshold"),
        ("plane --over w=0:1", "two axes"),
        ("plane --over w=0:2 --over n=1:2", "w must be from 0 to 1"),
        ("plane --over w=0.5 --over n=1:2", "low and then a high"),
        (f"sensitivity {SMALL} --second-order", "method sobol"),
        (f"sensitivity {SMALL} --by modules", "Did you mean module"),
        (f"sensitivity {SMALL} --method morris --samples 1000000", "fewer trajectories"),
        (f"outputs {SMALL} --readout Akkt", "Did you mean Akt"),
        (f"outputs {SMALL} --points 5", "`until` and `points`"),
        (f"outputs {SMALL} --samples 50000000", "fewer samples"),
    ],
)
def test_bad_input_is_refused_before_any_sample_is_run(uq, monkeypatch, text, message):
    monkeypatch.delattr("netuq.engines.ensemble.Ensemble.run")
    monkeypatch.delattr("netuq.engines.ensemble.Ensemble.reduced")
    done = uq(text)
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_bad_rate_of_error_is_refused(uq):
    done = uq("data --alpha -0.1")
    assert (done.code, done.out) == (2, "")
    assert "alpha is a probability" in done.err


def test_a_count_may_be_a_power_of_ten_and_a_wrong_suffix_costs_no_work(cli, tmp_path, monkeypatch):
    command = ("uq", "parameters", "mechano", "mechano", "--vary", "w=uniform(0.8,1)", "--samples", "1e2")
    assert cli(*command, "--json").json["samples"] == 100
    monkeypatch.delattr("netuq.uq.accuracy.plans.Plan.run")
    assert "has only tables" in cli(*command, "-o", tmp_path / "out.nc").err
