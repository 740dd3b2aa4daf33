import contextlib
import datetime
import zipfile

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from netuq import limits
from netuq.errors import InputError
from netuq.formats.archives import open_archive
from netuq.formats.tables.note_columns import with_notes
from netuq.formats.tables.reader import read_table

EXPECTED = [("NA", 1.5), ("None", 1.223), ("Protéine", -0.002)]


def contents(source):
    table = read_table(source, required=["id", ("value", "measurement")])
    return [(row.name("id"), row.number("value")) for row in table]


def text_file(folder, text, name="table.csv"):
    (folder / name).write_bytes(text.encode())
    return folder / name


def workbook(folder, rows, **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for address, value in cells.items():
        book.active[address] = value
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def ods(folder, rows):
    """Rows as (repeats, cells), and cells as (repeats, text or None)."""
    filled = 'office:value-type="string"'
    body = "".join(
        f'<table:table-row table:number-rows-repeated="{height}">'
        + "".join(
            f'<table:table-cell table:number-columns-repeated="{width}" {filled if text else ""}>'
            f"{f'<text:p>{text}</text:p>' if text else ''}</table:table-cell>"
            for width, text in cells
        )
        + "</table:table-row>"
        for height, cells in rows
    )
    with zipfile.ZipFile(folder / "table.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<root><table:table table:name="one">{body}</table:table></root>')
    return folder / "table.ods"


@pytest.mark.parametrize(
    "text",
    [
        "id,value\nNA,1.5\nNone,1.223\nProtéine,-2e-3\n",
        "\ufeffid;value\r\nNA;1,5\r\nNone;1,223\r\nProtéine;-0,002",
        '# id,value\n"NA" , "1.5" \nNA,NA\nNone\u200b,1.223\nProtéine,-0.002\n',
        'Value\n"","ID","Value..mM."\n"1","NA",1.5\n"2",NA,NA\n"3","None",1.223\n"4","Protéine",-2e-03\n',
        "id,Value_mM_\nNA,1.5\nNone,1.223\nProtéine,-0.002\n",
        "sep=|\nid|value\nNA|1.5\nNone|1.223\nProtéine|-.002\n",
        "id\tvalue\nNA\t1,5\nNone\t1,223\nProtéine\t\N{MINUS SIGN}0,002\n",
        '"id","value"\n"NA","1,5"\n"None","1,223"\n"Protéine","-0,002"\n',
        "My; title\n\n,,\n ID , Measurement (mM),\nNA\xa0, 1.5\n,,\n\nNone,1.223,\nProte\u0301ine,-0.002\n",
        'value,note,id\r1.5,,NA\r1.223,"a, b\nc",None\r-0.002,,Protéine\r',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert contents(text_file(tmp_path, text)) == EXPECTED


def test_workbooks_and_frames_agree_with_text(tmp_path):
    rows = [["NA", "1.5"], ["None", 1.223], ["Protéine", " -0.002"]]
    assert contents(workbook(tmp_path, [["Title"], [], ["ID", "Value"], [], *rows])) == EXPECTED
    frame = pd.DataFrame([*rows, [None, float("nan")]], columns=["id", "value"])
    assert contents(frame) == contents(frame.set_index("id")) == EXPECTED
    cells = [(1, [(1, str(cell)) for cell in row] + [(16_382, None)]) for row in [["id", "value"], *rows]]
    assert contents(ods(tmp_path, [*cells, (1_000_000, [(16_384, None)])])) == EXPECTED


def test_a_row_knows_its_place_and_its_notes(tmp_path):
    path = workbook(tmp_path, [], B3="id", C3="PMID", D3="why", B5="A", C5=123456)
    (row,) = read_table(path, required=["id"])
    assert row.place == f"{path}, sheet 'Sheet', row 5"
    assert row.notes == (("PMID", "123456"),)
    assert row.number("absent", default=2) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("id,size\nA,1\n", "no column is headed 'value' or 'measurement'. The header has: id, size"),
        ("id,value,Value\nA,1,2\n", "several columns are headed 'value'"),
        ("id,value\nA,1,5\n", "row 2 has more cells than the header"),
        ('id,value\nA,"1,000"\nB,0.5\n', "two ways"),
        ("id;value\nA;1.000\nB;0,5\n", "two ways"),
        ('id,value\n"A,1\nB,2\n', "quote left open"),
        ("id,value\n2-Sep,1\n", "holds the date 2-Sep"),
        ("id,value\n01. Mrz,1\n", "holds the date"),
        ("id,value\nSep-15,1\n", "holds the date"),
        ("id value\nA 1\n", "Put commas, semicolons or tabs"),
        ("id,value\nA,1,234,5\n", "more cells"),
        ('id,value\nA,"1,23.5"\n', "needs a number"),
        ("id,value\nA,01.Mar\n", "holds the date"),
        ("id,value\n#NAME?,1\n", "holds the error"),
        ("id,value\nA,\n", "'value' is empty"),
        ("id,value\nA,nan\n", "needs a number"),
        ("id,value\nA,1e999\n", "too large"),
    ],
)
def test_faults_name_their_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        contents(text_file(tmp_path, text))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([datetime.date(2024, 9, 2), 1], "holds the date 2024-09-02"),
        (["A", "#DIV/0!"], "#DIV/0!"),
        (["A", "=1+1"], "=1\\+1"),
    ],
)
def test_dates_errors_and_formulas_without_a_result_are_reported(tmp_path, row, message):
    with pytest.raises(InputError, match=message):
        contents(workbook(tmp_path, [["id", "value"], row]))


@pytest.mark.parametrize("typed", ["1,234.5", "1.234,5", "1\xa0234,5", "1'234.5"])
def test_grouped_digits(tmp_path, typed):
    assert contents(text_file(tmp_path, f'id,value\nOct-4,"{typed}"\n')) == [("Oct-4", 1234.5)]


def test_a_second_table_is_never_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "two.xlsx") as writer:
        pd.DataFrame({"read me": ["first"]}).to_excel(writer, sheet_name="about")
        pd.DataFrame(columns=["id", "value"]).to_excel(writer, sheet_name="template")
        pd.DataFrame({"id": ["A"], "value": [1], "sd": [1]}).to_excel(writer, sheet_name="day 1")
        pd.DataFrame({"id": ["B"], "value": [1]}).to_excel(writer, sheet_name="day 2")
    with pytest.raises(InputError, match=r"'day 1', row 1, heads a table, and so does .*'day 2'"):
        read_table(tmp_path / "two.xlsx", required=["id", "value"], optional=["sd"])
    stacked = text_file(tmp_path, "id,value\nA,1\n\nid,value,sd\nB,1,1\n")
    with pytest.raises(InputError, match=r"row 4, heads a table, and so does .*row 1"):
        read_table(stacked, required=["id", "value"], optional=["sd"])


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path, [["id", "value"], ["A", 1], [None, 2], ["B", 3]]))
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "table.xlsx")
    # This helper writes a cell's repeats into the tag, so a span can follow them.
    spanning = ('1" table:number-rows-spanned="2', "A")
    rows = [[(1, "id"), (1, "value")], [spanning, (1, "1")], [(1, None), (1, "2")], [(1, "B"), (1, "3")]]
    for path in (tmp_path / "table.xlsx", ods(tmp_path, [(1, row) for row in rows])):
        assert contents(path) == [("A", 1), ("A", 2), ("B", 3)]
        assert [row.repeats("id") for row in read_table(path, required=["id"])] == [False, True, False]


def test_other_files_are_refused(tmp_path):
    (tmp_path / "latin.csv").write_bytes("id,value\né,1\n".encode("cp1252"))
    whole = workbook(tmp_path, [["id", "value"]]).read_bytes()
    (tmp_path / "cut.xlsx").write_bytes(whole[: len(whole) // 2])
    text_file(tmp_path, "<html></html>", "page.xls")
    faults = {
        "latin.csv": "UTF-8",
        "cut.xlsx": "damaged",
        "page.xls": "not a workbook",
        "no.csv": "Cannot read",
    }
    for name, message in faults.items():
        with pytest.raises(InputError, match=message):
            contents(tmp_path / name)


def test_a_huge_range_is_refused_before_it_is_filled(tmp_path):
    with pytest.raises(InputError, match="reaches row 1,048,576 and column 16,384"):
        contents(workbook(tmp_path, [["id", "value"]], XFD1048576="stray"))
    with pytest.raises(InputError, match="reaches row 90,000 and column 1,000"):
        contents(ods(tmp_path, [(90_000, [(1_000, "x")])]))


@pytest.mark.parametrize("limit", ["TABLE_BYTES", "TABLE_CELLS", "FILE_BYTES", "UNPACKED_BYTES"])
def test_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 3)
    text = text_file(tmp_path, "id,value\nA,1\n")
    with pytest.raises(InputError, match="limit is 3"):
        contents(text if limit.startswith("TABLE") else workbook(tmp_path, [["id", "value"]]))


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(InputError, match="line longer"):
        contents(text_file(tmp_path, "id,value" + "," * limits.LINE_CHARACTERS))


@pytest.mark.parametrize("name", ["../up.xml", "/root.xml", "C:\\drive.xml", "a\\..\\..\\up.xml"])
def test_an_archive_may_not_lead_outside_itself(tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr(name, "")
    with pytest.raises(InputError, match="outside"), open_archive(tmp_path / "a.zip"):
        pass


@given(st.lists(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy")), max_size=5), max_size=5))
def test_notes_keep_their_order_when_headers_repeat(notes):
    header, *rows = with_notes(["id"], [([1], tuple(one)) for one in notes])
    assert [[pair for pair in zip(header[1:], row[1:], strict=True) if pair[1]] for row in rows] == notes


@given(st.sampled_from(["", "id,value\n", "id;value\n"]), st.text(',;\t"\r\n 01.e-A\x00é') | st.text())
def test_any_text_gives_rows_or_an_input_error(tmp_path, header, body):
    with contextlib.suppress(InputError):
        assert all(name and value == value for name, value in contents(text_file(tmp_path, header + body)))


@given(st.data())
def test_a_damaged_workbook_gives_rows_or_an_input_error(tmp_path, data):
    if not (tmp_path / "table.xlsx").exists():
        workbook(tmp_path, [["id", "value"], ["A", 1]])
    with (
        zipfile.ZipFile(tmp_path / "table.xlsx") as whole,
        zipfile.ZipFile(tmp_path / "b.xlsx", "w") as damaged,
    ):
        victim = data.draw(st.sampled_from(whole.namelist()))
        for name in whole.namelist():
            content = whole.read(name)
            if name == victim:
                at = data.draw(st.integers(0, len(content)))
                content = content[:at] + data.draw(st.binary(max_size=3)) + content[at + 2 :]
            damaged.writestr(name, content)
    with contextlib.suppress(InputError):
        assert len(contents(tmp_path / "b.xlsx")) <= 1
