import numpy as np
import pandas as pd
import pytest
from support import SHARED

import netuq as nq
from netuq.formats.tables.design import load_design
from netuq.model.parameters import Parameter

NETWORK = nq.LogicNetwork.from_rules(["=> A", "A => B", "A & B => C"])


def design(folder, text):
    (folder / "design.csv").write_text(text)
    return load_design(folder / "design.csv", NETWORK)


@pytest.mark.parametrize(
    "text",
    [
        "run,w(A),n(2),dose (mM),code\n1,0.5,1.223,0.25,007\n2,1,3,2,a\n",
        'run,w(A),n(2),dose (mM),code\n1,"0,5","1,223","0,25",007\n2,1,3,2,a\n',
        "run\tw(A)\tn(2)\tdose (mM)\tcode\n1\t0.5\xa0\t1.223\t0.25\t007\n\xa0\n2\t1\t3\t2\ta\n",
        '"Two\nlines"\r\n\r\nrun,w(A),n(2),dose (mM),code\r\n1,0.5,1.223,0.25,007,\r\n2,1,3,2,a,\r\n',
        '"Two\nlines"\r\n\r\nrun,w(A),n(2),dose (mM),code\r\n1,0.5,1.223,0.25,007\r\n2,1,3,2,a\r\n',
        '"run","w.A.","n_r2_","dose (mM)","code"\n1,0.5,1.223,0.25,"007"\n2,1,3,2,"a"\n',
        "# run,w_r1,n(2) [-],dose (mM),code\n1,0.5,1.223,0.25,007\nNaN,NaN,NaN,NaN,NaN\n2,1,3,2,a\n",
        "My design\n\nrun; W(r1) ;N (R2);dose (mM);code\n1;0,5;1,223;0,25;007\n;;;;\n2; 1;3e0;2;a\n",
    ],
)
def test_names_values_and_labels(tmp_path, text):
    draws = design(tmp_path, text)
    assert draws.names == ("w(r1)", "n(r2)")
    assert draws.values.tolist() == [[0.5, 1.223], [1, 3]]
    assert draws.labels == {"run": (1, 2), "dose (mM)": (0.25, 2), "code": ("007", "a")}


def test_one_column_of_decimal_commas(tmp_path):
    assert design(tmp_path, "w(A)\n0,5\n1\n").values.tolist() == [[0.5], [1]]
    assert design(tmp_path, "n(2)\n1.125\n").values.tolist() == [[1.125]]


def test_a_switch_may_be_true_or_false():
    assert load_design(pd.DataFrame({"switch(C)": [True, False]}), NETWORK).values.tolist() == [[1], [0]]


def test_a_parameter_of_the_study_is_no_label():
    frame = pd.DataFrame({"Threshold": [0.1], "w(A)": [1]})
    assert load_design(frame, NETWORK, [Parameter("threshold", "threshold", 0, 0.05)]).labels == {}


def test_a_mistyped_kinetic_parameter_is_no_label():
    frame = pd.DataFrame({"run": [1], "a1": [2.0], "a22": [3.0]})
    with pytest.raises(nq.InputError, match="name no parameter: a22"):
        load_design(frame, nq.load("cascade"))
    draws = load_design(frame.rename(columns={"a22": "a22 label"}), nq.load("cascade"))
    assert draws.labels == {"run": (1,), "a22 label": (3,)}


def test_frames_workbooks_and_text_give_the_same_draws(tmp_path):
    values = np.random.default_rng(1).uniform(size=(600, 2))
    frame = pd.DataFrame(values, columns=["w(r2)", "EC50(r3)"]).rename_axis("run")
    frame.to_csv(tmp_path / "design.csv")
    frame.to_excel(tmp_path / "design.xlsx")
    for source in (frame, frame.astype(str), tmp_path / "design.csv", tmp_path / "design.xlsx"):
        draws = load_design(source, NETWORK)
        assert draws.values == pytest.approx(values, rel=0, abs=1e-15)
        assert draws.labels == {"run": tuple(range(600))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("w(r2),w(r22)\n1,1\n", r"column 'w\(r22\)': Unknown reaction.*Did you mean r2"),
        ("w(r2),wt(r3)\n1,1\n", "Unknown kind of parameter 'wt'"),
        ("w(r2),n\n1,1\n", "column 'n': 'n' is not a parameter"),
        ("w(A),w(1)\n1,1\n", r"Column 1 sets w\(r1\) too"),
        ("w(r2),w.r22.\n1,1\n", r"column 'w\.r22\.'"),
        ("w(r2),A\n1,1\n", "name no parameter: A"),
        ('tau(A)\n"1,000"\n500\n', "two ways"),
        ("a,b\n1,1\n", "no column is headed by a parameter"),
        ("w(A)\n", "no row below"),
        ("w(A),n(2)\n1,1\n\n1,-1\n", r"row 4, column 'n\(2\)': n\(r2\) must be above 0"),
        ("w(A),n(2)\n1,nan\n", "row 2: .*needs a number"),
        ("w(A),n(2)\n1,inf\n", "row 2, column"),
        ("w(A),n(2)\n1,2\n0,5,2\n", "row 3 has more cells"),
        ("w(A),n(2)\n0,5,2\n", "row 2 has more cells"),
        ("w(A),n(2)\n1,1_0\n", "row 2: .*needs a number"),
        ("w(A),n(2)\n1\n", r"row 2: Column 'n\(2\)' is empty"),
        ("w(A);n(2)\n0,5;1.000\n", "two ways"),
        ("switch(C)\n0\n0.5\n1\n", "row 3.*must be 0 or 1"),
    ],
)
def test_faults_name_row_and_column(tmp_path, text, message):
    with pytest.raises(nq.InputError, match=message):
        design(tmp_path, text)


def test_a_gap_in_a_frame_is_refused():
    with pytest.raises(nq.InputError, match=r"row 2: Column 'w\(A\)' is empty"):
        load_design(pd.DataFrame({"w(A)": [1, None], "run": [1, 2]}), NETWORK)


@pytest.mark.corpus
def test_the_archived_runs_load():
    network = nq.load(SHARED / "corpus" / "netflux" / "cmrg_MTv29.xlsx")
    path = SHARED / "reference" / "archived_runs" / "EC50.csv"
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(load_design(path, network).to_frame()[expected.columns], expected)
