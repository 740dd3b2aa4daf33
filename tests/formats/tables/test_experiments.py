import contextlib
import csv
from collections import Counter

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS

import netuq as nq
from netuq.formats.netflux.input_codes import parse_code


def sheet(*codes, **columns):
    return pd.DataFrame({"Input Code": codes, "Output": "C", "Measurement": "Increase", **columns})


def test_the_bundled_outcomes():
    experiments = nq.load_experiments("mechano")
    assert Counter(row.group for row in experiments) == {
        "input-output": 9,
        "input-intermediate": 43,
        "inhibition": 120,
    }
    inhibition = Counter(row.observed for row in experiments.group("inhibition"))
    assert inhibition == {"decrease": 106, "no change": 10, "increase": 4}
    assert not experiments.needs_rule


def test_a_small_table_needs_only_three_columns(tmp_path):
    text = 'Treatment;Readout;Observed;Beta;PMID\n"w(A)=0,5; ymax(B)=0";NA;No_Change;0,2;12\nw(A)=1;B;;;\n'
    (tmp_path / "mine.csv").write_text(text)
    treatment = {"w(A)": 0.5, "ymax(B)": 0}
    row = nq.Experiment("e1", "all", "", treatment, "NA", "no change", beta=0.2, notes=(("PMID", "12"),))
    assert nq.load_experiments(tmp_path / "mine.csv") == nq.Experiments((row,), "mine", skipped=1)


def test_tables_as_r_writes_them(tmp_path):
    text = '"control","treatment","readout","observed","alpha"\nNA,"w(A)=1, n(2)=3","NA","up",NA\n'
    (tmp_path / "own.csv").write_text(text)
    row = nq.Experiment("e1", "all", "", "w(A)=1; n(2)=3", "NA", "increase")
    assert nq.load_experiments(tmp_path / "own.csv").rows == (row,)
    text = '"Input.Code","Output","Measurement","in.out"\n"w(1)=1;","A","Unchanged","x"\nNA,"B",NA,NA\n'
    (tmp_path / "sheet.csv").write_text(text)
    row = nq.Experiment("e1", "x", "", "w(1)=1", "A", "no change")
    assert nq.load_experiments(tmp_path / "sheet.csv").rows == (row,)


def test_merged_cells_give_each_readout_its_control_once(tmp_path):
    index = [("w(A)=1", "w(A)=0", readout, "decrease", paper) for readout in "BC" for paper in "12"]
    names = ["control", "treatment", "readout", "observed", "paper"]
    frame = pd.DataFrame({"year": 2020}, index=pd.MultiIndex.from_tuples(index, names=names))
    frame.to_excel(tmp_path / "merged.xlsx", merge_cells=True)
    rows = nq.load_experiments(tmp_path / "merged.xlsx")
    assert [(str(row.control), row.readout) for row in rows] == [("w(A)=1", "B"), ("w(A)=1", "C")]


def test_saved_experiments_load_again(tmp_path):
    extra = nq.Experiment("-1", "é", "", "n(r1)=2.5", "A", "increase", alpha=0.1, notes=(("ref", "=x"),))
    experiments = nq.Experiments((*nq.load_experiments("mechano"), extra), "out")
    nq.save_experiments(experiments, tmp_path / "out.tsv")
    assert nq.load_experiments(tmp_path / "out.tsv") == experiments


def test_a_saved_sheet_spells_out_its_controls(tmp_path):
    experiments = nq.load_experiments(sheet("w(1)=1; ymax(B)=0", Control="vehicle"))
    nq.save_experiments(experiments, tmp_path / "out.csv")
    (row,) = back = nq.load_experiments(tmp_path / "out.csv")
    assert back.needs_rule
    assert (str(row.control), row.notes) == ("w(1)=1", (("Control note", "vehicle"),))


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"observed": "up a bit"}, {}, "row 1: Unknown outcome 'up a bit'"),
        ({"treatment": "knock out A"}, {}, "row 1: 'knock out A' is not an assignment"),
        ({"treatment": ""}, {}, "row 1: Its treatment is empty"),
        ({"alpha": 2}, {}, "row 1: alpha is a probability"),
        ({"baseline": "w(A)=0"}, {}, "column 'baseline' holds assignments"),
        ({"observed": ""}, {}, "no experiment with an outcome"),
        ({}, {"control": "first"}, "states its own controls"),
        ({}, {"control": "last"}, "Unknown control"),
    ],
)
def test_faulty_tables(columns, options, message):
    frame = pd.DataFrame([{"treatment": "w(A)=1", "readout": "A", "observed": "increase"} | columns])
    with pytest.raises(nq.InputError, match=message):
        nq.load_experiments(frame, **options)


@pytest.mark.parametrize(
    ("code", "meaning"),
    [
        ("w(r1)  = .5; ymax (p38) = 0;", "w(r1)=0.5; ymax(p38)=0"),
        ("y0(A) = 1; tau(A) = 10^9;", "clamp(A)=1"),
        ("tau(A)=1e5, w(2)=1/4\ny0(A)=0 % held; off", "w(2)=0.25; clamp(A)=0"),
        ("y0(A)=1; tau(B)=1e9", "y0(A)=1; tau(B)=1000000000"),
        ("y0(A)=1; tau(A)=1e3; ec50(3)=5*10^(-1)", "y0(A)=1; tau(A)=1000; EC50(3)=0.5"),
    ],
)
def test_input_codes(code, meaning):
    assert str(parse_code(code)) == meaning


@pytest.mark.parametrize(
    "code",
    [
        "disp('x')",
        "w(1)=w(2)",
        "w(1)==1",
        "w(1)=2",
        "w()=1",
        "k(1)=1",
        "tau(A)=9^9^9",
        "n(1)=1/0",
        "w(1)=0,5",
    ],
)
def test_anything_but_an_assignment_names_its_row(code):
    with pytest.raises(nq.InputError, match="row 2: "):
        nq.load_experiments(sheet("w(1)=1", code))


@given(
    st.lists(st.sampled_from([*"w()=;,.^*/-%e019 \n", "tau(A)=", "y0(A)=1;", "999"])).map("".join) | st.text()
)
def test_any_code_gives_a_condition_or_an_input_error(code):
    with contextlib.suppress(nq.InputError):
        condition = parse_code(code)
        assert parse_code(str(condition)) == condition


@pytest.mark.parametrize(
    ("code", "first", "untouched"),
    [
        ("w(1)=1", "", ""),
        ("ymax(A)=0; ymax(B)=0", "", ""),
        ("w(1)=1; ymax(A)=0", "w(1)=1", "w(1)=1"),
        ("w(1)=1; y0(A)=1; tau(A)=10^9", "w(1)=1", "w(1)=1"),
        ("w(1)=1; w(2)=1; ymax(A)=0", "w(1)=1", ""),
        ("ymax(A)=0; w(1)=1", "ymax(A)=0", ""),
    ],
)
def test_controls(code, first, untouched):
    for convention, expected in (("first", first), ("untouched", untouched)):
        experiments = nq.load_experiments(sheet(code), control=convention)
        assert (str(experiments[0].control), experiments[0].treatment) == (expected, parse_code(code))
        assert experiments.needs_rule and experiments.control == convention
    if first == untouched:
        assert str(nq.load_experiments(sheet(code))[0].control) == first
    else:
        with pytest.raises(nq.InputError, match=r"row 1: .*--control first.*--control untouched"):
            nq.load_experiments(sheet(code))


def test_a_stated_control_needs_no_convention():
    assert str(nq.load_experiments(sheet("w(1)=1; w(2)=1", Control="w(2)=1;"))[0].control) == "w(2)=1"


def test_rows_without_outcome_or_code_are_counted():
    outcomes = ["DECREASE", "No Data", None, "Increase"]
    frame = sheet("w(1)=1", "junk", "w(1)=1", None, Measurement=outcomes, category="in-out")
    with pytest.warns(nq.NetuqWarning, match="no code and were skipped: 4"):
        experiments = nq.load_experiments(frame)
    assert [(row.group, row.observed) for row in experiments] == [("in-out", "decrease")]
    assert experiments.skipped == 3


def test_a_weight_must_fit_the_input_that_its_row_names():
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A => C"]).set("w(A)=0; w(B)=0")
    fitting = [("A", "w(1)=1"), ("ligand", "w(2)=1"), ("blocker", "w(3)=0"), ("drug", "w(r3)=1")]
    for name, code in fitting:
        nq.load_experiments(sheet(code, Input=name))[0].require_stimuli(network)
    for name, code, rule in [("drug", "w(3)=1", "A => C"), ("a", "w(r2)=1", "=> B")]:
        with pytest.raises(nq.InputError, match=f"names {name}, but .* weights '{rule}'"):
            nq.load_experiments(sheet(code, Input=name))[0].require_stimuli(network)


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_published_sheets_are_read_or_refused_with_their_cause():
    with (CORPUS / "validation" / "SOURCES.tsv").open() as stream:
        models = {
            row["file"]: row["model_in_netflux_folder"] for row in csv.DictReader(stream, delimiter="\t")
        }
    refused = {}
    for name, model in models.items():
        network = nq.load(CORPUS / "netflux" / model)
        try:
            for row in nq.load_experiments(CORPUS / "validation" / name, control="first"):
                network.resolve(row.treatment), network.readout(row.readout), row.require_stimuli(network)
        except nq.InputError as error:
            refused[name] = str(error)
    assert "row 2: Unknown outcome 'HH'" in refused.pop("khalilimeybodi_toy_exp_semi.xlsx")
    assert "names Forskolin, but w(11)" in refused.pop("richardson_snm_1_1.xlsx")
    assert {name: text for name, text in refused.items() if "headed 'Input Code'" not in text} == {}
    assert all("RESULTS" in name or "table2" in name for name in refused)


def test_a_sheet_as_people_type_it():
    typed = ["↑", "↓", "↔", "Up-regulated", "lower", "n.c.", "ND", "not measured"]
    tags = ["Inhibition", "inhibition"] * 4
    table = sheet(*["Yinit(A)=1; tau(A)=1e9"] * 8, Measurement=typed, category=tags, alpha=[0.01, None] * 4)
    experiments = nq.load_experiments(table)
    assert [row.observed for row in experiments] == ["increase", "decrease", "no change"] * 2
    assert [row.alpha for row in experiments] == [0.01, None] * 3
    assert (experiments.groups, experiments.skipped) == (("Inhibition",), 2)
    assert str(experiments[0].treatment) == "clamp(A)=1"


def test_a_second_column_of_treatments_is_refused():
    own = {"control": "", "treatment": ["w(A)=1"], "readout": "C", "observed": "up"}
    for table in (
        sheet("w(1)=1;", **{"Input Code 2": "ymax(2)=0;"}),
        pd.DataFrame(own | {"treatment 2": "ymax(B)=0"}),
    ):
        with pytest.raises(nq.InputError, match=" 2' would not be read"):
            nq.load_experiments(table)
    assert len(nq.load_experiments(pd.DataFrame(own | {"treatment 2": "siRNA"}))) == 1
