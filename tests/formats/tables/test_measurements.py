import math

import pandas as pd
import pytest

import netuq as nq

WANTED = [("A", 0, 1.5), ("A", 0, 1.25), ("B", 0, 2), ("A", 2, 3), ("B", math.inf, 4)]


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "data.csv").write_text(text, encoding="utf-8")
        return nq.load_measurements(tmp_path / "data.csv")

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        "time,variable,replicate,value\n0,A,1,1.5\n0,A,2,1.25\n0,B,1,2\n2,A,1,3\n2,B,1,NA\ninf,B,1,4\n",
        "Run 3\n\nObservable;Time (h);Measurement\nA;0;1,5\nA;0;1,25\nB;0;2\n\nA;2;3\nB;Steady state;4\n",
        "time,A,A,B\n0,1.5,1.25,2\n2,3,,\nsteady,,n/a,4\n",
        "t,A rep1,A_rep2,B (a.u.),notes\n0,1.5,1.25,2,first\n2,3,,NaN,\ninf,,,4,\n",
        ",time,A,A.1,B\n0,0,1.5,1.25,2\n1,2,3,,\n2,inf,,,4\n",
        "...1,Time..h.,sample,A,B\n1,0,S1,1.5,NA\n2,0,S2,1.25,2\n3,2,S1,3,NA\n4,Inf,S1,NA,4\n",
        ",rep 1,rep 2\ntime_min,A (mM) rep1,A (mM) rep2,B\n0,1.5,1.25,2\n2,3,,\ninf,,,4\n",
        "time,replicate,A,B\n0,1,1.5,\n0,2,1.25,2\n2,1,3,\ninf,1,,4\n",
    ],
)
def test_long_and_wide_tables_give_the_same_measurements(read, text):
    assert [(row.observable, row.time, row.value) for row in read(text)] == WANTED


def test_conditions_and_standard_deviations(read):
    wide = read("time,condition,preequilibration,A,A sd,B\n1,k=2,rest,5,0.5,6\n")
    assert wide.rows == (
        nq.Measurement("A", 1, 5, "k=2", "rest", 0.5),
        nq.Measurement("B", 1, 6, "k=2", "rest"),
    )
    assert nq.load_measurements(wide.to_frame()) == wide


@pytest.mark.parametrize(
    ("headers", "wanted"),
    [
        ("Nav1.5,Nav1.7", [("Nav1.5", 1, None), ("Nav1.7", 2, None)]),
        ("Akt (total),Akt (pS473)", [("Akt (total)", 1, None), ("Akt (pS473)", 2, None)]),
        ("A,A (SEM)", [("A", 1, 2)]),
        ("A,SEM", [("A", 1, 2)]),
        ("A (uM),A [µmol/l]", [("A", 1, None), ("A", 2, None)]),
        ("A (mean),A (std)", [("A", 1, 2)]),
        ("Akt (nM),AKT.sd (nM)", [("Akt", 1, 2)]),
        ("A,A sd,A,A sd", [("A", 1, 2), ("A", 3, 4)]),
        ("A rep1,A rep2,sd A", [("A", 1, 3), ("A", 2, 3)]),
        ("A (x),A (y),A (y) sd", [("A (x)", 1, None), ("A (y)", 2, 3)]),
        ("Input,Output,sd", [("Input", 1, 3), ("Output", 2, 3)]),
    ],
)
def test_only_columns_that_nothing_tells_apart_are_replicates(read, headers, wanted):
    values = ",".join("1234"[: headers.count(",") + 1])
    assert [(row.observable, row.value, row.sd) for row in read(f"time,{headers}\n0,{values}")] == wanted


def test_a_frame_may_have_its_time_as_the_index():
    frame = pd.DataFrame({"A": [1.0, math.nan]}, index=pd.Index([3, math.inf], name="time"))
    assert nq.load_measurements(frame).rows == (nq.Measurement("A", 3, 1),)


def test_a_column_that_may_hold_conditions_is_never_pooled(read):
    with pytest.raises(nq.InputError, match=r"rows 2 and 3.*'dose'"):
        read("time,observable,dose,value\n1,A,1,5\n1,A,10,6\n")
    with pytest.warns(nq.NetuqWarning, match="no effect: 'strain'"):
        assert len(read("time,observable,strain,value\n1,A,x,5\n2,A,x,6\n")) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hour,A\n1,2\n", "no column is headed 'time'"),
        ("time,value\n1,2\n", "'observable'"),
        ("time,observable,level\n1,A,2\n", "'value'"),
        ("time,A\n1,low\n2,1\n", "row 2: Column 'A' holds the text 'low'"),
        ("time,A\n,1\n", "row 2: Column 'time' is empty"),
        ("time,A\n-inf,1\n", "row 2"),
        ("time,A\n-1,1\n", "row 2: A time must be 0 or later"),
        ("time,A,sd\n1,1,0\n", "row 2: A standard deviation"),
        ("time,A,\n1,1,2\n", "column 3 has values but no header"),
        ("time,strain,A\n1,wild,1\n1,mutant,2\n", "rows 2 and 3 differ in the unknown column 'strain'"),
        ("time,dose,A\n1,1,1\n1,10,2\n", "unknown column 'dose'"),
        ("time,sample,A\n1,WT1,1\n1,KO1,2\n", "unknown column 'sample'"),
        ("time,observable,value,unit\n1,A,1,mM\n2,A,900,uM\n", "in one unit"),
        ("time,observable,value,sd (%)\n1,A,100,5\n", "in percent"),
        (",rest,,drug,\ntime,A,B,A,B\n1,1,2,3,4\n", "row 1 tells the columns of A apart"),
        ("time,A,time.1,B\n1,1,2,2\n", "several columns are headed 'time'"),
        ("time,A,sd,B\n1,1,2,2\n", "stands between observables"),
        ("time,A (x),A (y),A sd\n1,1,2,2\n", "unclear whose"),
        ("time,2-Sep\n1,1\n", "header of column 2 holds the date"),
        ("time,time unit,A\n1,h,1\n30,min,2\n", "time is 'h' in .*row 2, but 'min' in .*row 3"),
        ("time,time unit,condition,A\n1,h,a,1\n30,min,b,2\n", "unit of time"),
        ("time (h),time unit,A\n1,min,1\n", "unit of time"),
        ("time,condition,A,unit\n1,a,1,mM\n1,b,900,uM\n", "in one unit"),
        ("time,A (nM),A (uM)\n1,1000,1\n", "unit of A is 'nM'"),
        ("time,A (nM),A sd (uM)\n1,1000,1\n", "is in uM"),
        ("time,observable,value,sd,SEM\n1,A,1,2,1\n", "both 'sd' and 'SEM'"),
        ("time,A,A,A sd,A sem\n1,1,1,2,1\n", "a standard deviation and a standard error"),
        ("time,A\n1,\n", "no measured value"),
    ],
)
def test_bad_tables_name_the_place(read, text, message):
    with pytest.raises(nq.InputError, match=message):
        read(text)


@pytest.mark.filterwarnings("ignore:.*have no effect")
@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ("time (h),A\n1,1", "time (min),B\n60,1", "unit of time is 'h'"),
        ("Time..h.,A\n1,1", "time,A,time unit\n60,1,minutes", "but 'min'"),
        ("time,A (nM)\n1,1000", "time,A (uM)\n2,1", "unit of A is 'nM'"),
        ("time,A [nM] rep1\n1,1000", "time,observable,value (uM)\n2,A,1", "unit of A is 'nM'"),
        ("time,A,dose\n1,1,1", "time,A,Dose\n1,2,10", "column 'dose' is '1'"),
    ],
)
def test_tables_that_conflict_are_not_pooled(read, first, second, message):
    with pytest.raises(nq.InputError, match=message):
        read(first) + read(second)


def test_tables_that_agree_are_joined_however_they_spell_it(read):
    texts = [
        "time (h),A (µM),B (nM)\n1,1,1",
        "Time [Hours],A (umol/L)\n2,1",
        "TIME POINT,A (UM)\n3,1",
        "t,observable,value,unit,time unit\n4,A,1,uM,hr",
    ]
    assert [row.time for row in sum(map(read, texts), nq.Measurements())] == [1, 1, 2, 3, 4]


def test_a_standard_error_is_the_noise_of_its_mean(read):
    assert read("time,observable,value,SEM\n1,A,5,0.2\n").rows == (nq.Measurement("A", 1, 5, sd=0.2),)


@pytest.mark.parametrize("column", ["condition", "preequilibration", "gel"])
@pytest.mark.parametrize("rows", ["0,wt,1\n5,,2\n0,ko,3\n5,,4", "5,wt,1\n5,,2\n5,,2\n5,ko,3\n5,,4\n5,,4"])
def test_labels_on_only_the_first_row_of_each_block_are_refused(read, column, rows):
    with pytest.raises(nq.InputError, match=f"row 3: column '{column}' is empty below 'wt'"):
        read(f"time,{column},A\n{rows}\n")


def test_a_single_label_above_empty_cells_is_read_with_a_warning(read):
    with pytest.warns(nq.NetuqWarning, match="counts for its own row alone"):
        assert [row.condition for row in read("time,condition,A\n0,ko,1\n5,,2\n").rows] == ["ko", ""]


@pytest.mark.parametrize(
    "rows", ["5,a,1\n5,,2\n5,b,3\n5,,4", "0,a,1\n0,,2\n5,,2\n5,a,3\n9,,4", "0,,1\n5,,2\n5,a,3\n5,b,4"]
)
def test_controls_may_stand_among_treated_rows(read, rows):
    found = [row.condition for row in read(f"time,condition,A\n{rows}\n").rows]
    assert found == [line.split(",")[1] for line in rows.splitlines()]
