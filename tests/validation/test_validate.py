import numpy as np
import pandas as pd
import pytest
from support import CORPUS

import netuq as nq
from netuq.validation.conventions import CALLS, Conventions, Scoring

ENGINES = ["compiled", "roadrunner"]
GROUPS = {"input-output": 9, "input-intermediate": 43, "inhibition": 82}


def experiments(*rows):
    return nq.Experiments([nq.Experiment(f"e{at}", "all", *row) for at, row in enumerate(rows, 1)])


@pytest.fixture(scope="module")
def mechano():
    return nq.load("mechano"), nq.load_experiments("mechano")


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("until", [None, 240])
def test_mechano_scores_134(mechano, engine, until):
    validation = nq.validate(*mechano, engine=engine, until=until)
    assert (validation.correct, validation.total, validation.provenance.engine) == (134, 172, engine)
    assert validation.by_group["correct"].to_dict() == GROUPS
    assert np.trace(validation.confusion) == 134 and validation.confusion.to_numpy().sum() == 172
    stretched = validation.table.query("group != 'inhibition'").set_index("readout")["treatment_level"]
    reference = {"Akt": 0.739751, "ERK12": 0.721189, "NFAT": 0.649594, "BNP": 0.238579, "CellArea": 0.335855}
    assert stretched[list(reference)].to_dict() == pytest.approx(reference, abs=1e-6)


@pytest.mark.corpus
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("name", ["cmrg_MTv29.xlsx", "tan2017_mechanosignaling.xlsx"])
def test_the_published_workbooks_score_134(cli, name, engine):
    command = ("validate", CORPUS / "netflux" / name, "mechano", "--engine", engine, "--json")
    found = cli(*command, "--set", "w(Stretch)=0.7").json
    assert {group: counts["correct"] for group, counts in found["groups"].items()} == GROUPS


@pytest.mark.parametrize(
    ("options", "control", "treatment", "call"),
    [
        ({"threshold": 0.25}, 0.5, 0.75, "increase"),
        ({}, 0.5, 0.46, "no change"),
        ({}, 0.5, np.nan, "undetermined"),
        ({"rule": "relative"}, 0.5, 0.499, "decrease"),
        ({"rule": "relative"}, 0.5, 0.4996, "no change"),
        ({"rule": "relative"}, 0.0, 2e-6, "increase"),
        ({"rule": "relative"}, 1e-7, 9e-7, "no change"),
        ({"rule": "fold"}, 0.01, 0.021, "increase"),
        ({"rule": "fold"}, 0.5, 0.26, "no change"),
        ({"rule": "fold"}, 0.5, 0.0, "decrease"),
        ({"rule": "fold"}, 1e-12, 1e-9, "no change"),
        ({"rule": "relative", "threshold": 0.1}, -70.0, -69.0, "no change"),
        ({"rule": "relative", "threshold": 0.1}, -70.0, -60.0, "increase"),
        ({"rule": "fold"}, -1.0, -0.9, "no change"),
        ({"rule": "fold"}, -1.0, -3.0, "decrease"),
        ({"rule": "fold"}, -1.0, 1.0, "increase"),
        ({"rule": "fold"}, np.nan, 1.0, "undetermined"),
    ],
)
def test_rules(options, control, treatment, call):
    calls = Conventions.of(Scoring(**options)).calls(np.array([[control], [treatment]]), np.array([[0], [1]]))
    assert CALLS[calls.item()] == call


@pytest.mark.parametrize("rule", ["relative", "fold"])
@pytest.mark.parametrize("unit", [1, 1e-9])
def test_ratios_and_screens_do_not_depend_on_a_kinetic_models_unit(tmp_path, rule, unit):
    path = tmp_path / "model.ant"
    path.write_text(f"-> A; k * {unit}; A -> ; A; -> B; A; B -> ; B; A = {unit}; B = {unit}; k = 1")
    model = nq.load(path)
    rows = [("k=3", "increase"), ("k=0.3", "decrease"), ("k=1.0001", "no change")]
    experiments = nq.Experiments(tuple(nq.Experiment(k, "all", "", k, "B", seen) for k, seen in rows))
    assert nq.validate(model, experiments, rule=rule).correct == 3
    assert nq.knockdowns(model, targets="A", workers=1).influence["influence"].item() == pytest.approx(
        unit, 1e-4, 0
    )


@pytest.mark.parametrize("engine", ENGINES)
def test_an_unsettled_run_is_undetermined_and_stays_in_the_total(engine):
    ring = nq.LogicNetwork.from_rules(["!C => A", "!A => B", "!B => C"]).set("n=4; y0(A)=1")
    table = experiments(("", "ymax(A)=0", "B", "no change"), ("clamp(A)=1", "ymax(A)=0", "B", "increase"))
    validation = nq.validate(ring, table, engine=engine)
    assert (validation.correct, validation.total) == (1, 2)
    assert validation.table["predicted"].tolist() == ["undetermined", "increase"]
    assert "did not settle" in validation.problems()[0]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_continued_treatment_remembers_its_control(engine):
    latch = nq.LogicNetwork.from_rules(["=> S", "S => M", "M => M"]).set("n=3")
    table = experiments(("", "w(S)=0", "M", "no change"))
    scores = [
        nq.validate(latch, table, protocol=protocol, engine=engine).correct
        for protocol in ("fresh", "continued")
    ]
    assert scores == [0, 1]


def test_an_input_left_at_zero_is_an_error(cli):
    finished = cli("validate", "mechano", "mechano", "--set", "w(Stretch)=0")
    assert finished.code == 2 and "every treatment equals its control" in finished.err


def test_varying_what_every_condition_sets_is_an_error():
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    with pytest.raises(nq.InputError, match="Every condition sets"):
        nq.uq.parameters(
            network, experiments(("w(A)=0", "w(r1)=1", "B", "increase")), vary={"w(A)": "uniform(0, 1)"}
        )


def test_unknown_names_are_listed_with_their_rows(cli, tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("treatment,readout,observed\nymax(akt)=0,ERK12,decrease\nymax(Akt)=0,ERK,decrease\n")
    finished = cli("validate", "mechano", path, "-o", tmp_path / "out.csv")
    assert finished.code == 2 and not (tmp_path / "out.csv").exists()
    for expected in ("table.csv", "row 2", "Did you mean Akt", "row 3", "ERK12"):
        assert expected in finished.err


@pytest.mark.parametrize(
    "option",
    [("--rule", "ratio"), ("--threshold", "0"), ("--until", "-1"), ("--engine", "fast"), ("-o", "x.doc")],
)
def test_bad_options_exit_2(cli, option):
    finished = cli("validate", "mechano", "mechano", *option)
    assert finished.code == 2 and option[1].split(".")[-1] in finished.err


def test_the_command_saves_tables_and_a_figure(cli, tmp_path):
    outputs = [part for name in ("rows.csv", "all.xlsx", "figure.png") for part in ("-o", tmp_path / name)]
    found = cli("validate", "mechano", "mechano", "--json", *outputs).json
    assert (found["correct"], found["total"], found["conventions"]["rule"]) == (134, 172, "absolute")
    assert pd.read_csv(tmp_path / "rows.csv")["correct"].sum() == 134
    assert list(pd.read_excel(tmp_path / "all.xlsx", sheet_name=None, engine="openpyxl")) == [
        "experiments",
        "groups",
        "confusion",
        "wrong",
    ]
    assert (tmp_path / "figure.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_change_of_exactly_the_threshold_does_not_hang_on_rounding(engine):
    network = nq.LogicNetwork.from_rules(["=> A", "A & !C => B", "B => C", "B => D"])
    levels = np.round(np.arange(0.1, 0.91, 0.05), 2)
    steps = experiments(*[(f"w(A)={low}", f"w(A)={low + 0.05:.2f}", "A", "increase") for low in levels])
    halved = experiments(*[(f"w(A)={w}", f"w(A)={w}; ymax(D)=0.5", "D", "no change") for w in levels])
    assert nq.validate(network, steps, engine=engine).accuracy == 1
    assert nq.validate(network, halved, rule="fold", engine=engine).accuracy == 1
    assert nq.validate(network, halved, rule="relative", threshold=0.5, engine=engine).accuracy == 1


def test_rows_that_cannot_mean_what_they_say_are_named():
    network = nq.LogicNetwork.from_rules(["=> S", "=> T", "S => A", "A => B"]).set("w(S)=0; w(T)=0.5")
    rows = experiments(
        ("w(S)=1", "w(S)=1; ymax(A)=0", "B", "decrease"),
        ("w(S)=1", "ymax(B)=0", "A", "decrease"),
        ("", "w(T)=0.5", "T", "increase"),
        ("w(S)=1", "", "B", "decrease"),
        ("w(S)=1", "w(T)=1", "B", "decrease"),
    )
    idle, unstimulated = nq.validate(network, rows).problems()
    assert "equals the control in e3," in idle and "stimulus of its control in e2." in unstimulated


def test_a_threshold_in_percent_is_questioned(mechano):
    assert "no percentage" in nq.validate(*mechano, threshold=5).problems()[0]


def test_a_wrong_prediction_names_a_species_that_its_row_counts():
    network = nq.LogicNetwork.from_rules(["=> S", "S => A", "A => B"])
    rows = experiments(("", "ymax(2)=0", "B", "increase"), ("", "w(S)=0", "B", "increase"))
    assert nq.validate(network, rows).wrong["treatment"].tolist() == ["ymax(A)=0", "w(S)=0"]
