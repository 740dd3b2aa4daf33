import re
import subprocess
import sys
import warnings
from dataclasses import replace

import openpyxl
import pytest
from support import CORPUS, random_network

import netuq as nq
from netuq import limits

SPECIES = [["module", "ID", "name", "Yinit", "Ymax", "tau", "tau"], ["in", "A ", "Input", 0, 1, 2, 9]]
SPECIES += [["", "NA", "", 0.5, 1, 1]]
REACTIONS = [["module", "ID", "Rule", "Weight", "n", "EC50", "PMID"], ["in", "i1", "=> A", 0.7, 1.4, 0.5]]
REACTIONS += [["", "", "", "", "", "", 111], ["", "r1", "!A+NA=>NA", 1, 2, 0.6, 222]]
FAULTY = {
    "samdarshi_combined_cpd43": r"(?s)7 problems.*row 21: Unknown species 'ERK'.*row 36: The arrow '===>'",
    "samdarshi_fibroblast": r"(?s)3 problems.*sheet 'reactions', row 83: Unknown species 'MEKK1'",
    "samdarshi_ficks": "sheet 'reactions', row 5: The arrow '===>'",
}


def workbook(folder, **sheets):
    """Written carelessly, so that `=> A` is stored as a formula."""
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in [["Title"], *rows]:
            sheet.append(row)
    book.save(folder / "toy.xlsx")
    return folder / "toy.xlsx"


def test_a_workbook_keeps_values_names_modules_and_citations(tmp_path):
    network = nq.load(workbook(tmp_path, Reactions=REACTIONS, SPECIES=SPECIES))
    assert network.name == "toy"
    assert network.species == (
        nq.Species("A", "Input", "in", tau=2, notes=(("tau", "9"),)),
        nq.Species("NA", y0=0.5),
    )
    assert [(one.id, one.rule, one.w, one.n, one.EC50, one.notes) for one in network.reactions] == [
        ("i1", "=> A", 0.7, 1.4, 0.5, (("PMID", "111"),)),
        ("r1", "!A & NA => NA", 1, 2, 0.6, (("PMID", "222"),)),
    ]


def test_every_fault_is_listed_at_once(tmp_path):
    species = [*SPECIES, ["", "A", "", 0, 1, 1], ["", "C", "", 0, 1, -1]]
    reactions = [*REACTIONS, ["", "r2", "C => B", 1, 1, 0.5], ["", "r3", "C => A", "high", 1, 0.5]]
    with pytest.raises(nq.InputError) as error:
        nq.load(workbook(tmp_path, species=species, reactions=reactions))
    assert [line.split(", ", 1)[1][:55] for line in str(error.value).splitlines()[1:]] == [
        "sheet 'species', row 5: The ID A is already that of row",
        "sheet 'species', row 6: tau(C) must be above 0, not -1.",
        "sheet 'reactions', row 6: Unknown species 'B'. Choose f",
        "sheet 'reactions', row 7: Column 'Weight' holds the tex",
    ]


def test_missing_values_take_the_defaults_and_say_so(tmp_path):
    reactions = [["Rule", "Weight"], ["=> A", 0.2], ["A => NA"], ["", 0.5]]
    with pytest.warns(nq.NetuqWarning) as caught:
        network = nq.load(workbook(tmp_path, species=SPECIES, reactions=reactions))
    assert network.reactions[1] == nq.Reaction("r2", (("A",),), "NA", 1, 1.4, 0.5)
    assert "no Rule were left out: 5" in str(caught[0].message)
    assert "Weight 1 in row 4; n 1.4 in every row" in str(caught[1].message)


def test_a_misnamed_parameter_column_is_not_replaced_by_defaults(tmp_path):
    reactions = [["module", "ID", "Rule", "Wieght", "n", "EC50"], *REACTIONS[1:]]
    with pytest.raises(nq.InputError, match="no column is headed 'Weight', and 'Wieght' holds numbers"):
        nq.load(workbook(tmp_path, species=SPECIES, reactions=reactions))


def test_an_input_is_not_switched_on_by_default(tmp_path):
    with pytest.raises(nq.InputError, match="row 3: This input has no Weight"):
        nq.load(workbook(tmp_path, species=SPECIES, reactions=[["Rule", "Weight"], ["=> A"]]))


def test_a_missing_sheet_is_named(tmp_path):
    with pytest.raises(nq.InputError, match="no sheet 'reactions', only 'Sheet', 'species'"):
        nq.load(workbook(tmp_path, species=SPECIES))


@pytest.mark.parametrize("suffix", [".xlsx", ".csv", ".tsv"])
def test_a_round_trip_is_exact(tmp_path, suffix):
    network = random_network(1, nested=False)
    notes = (("ref", "=HYPERLINK(1)"), ("ref", 'a, "b";\nc'), ("tau", "<r>&</r>"))
    extra = (nq.Species("Ca2+", "@é", "1", notes=notes), nq.Species("None", notes=notes[1:]))
    reaction = nq.Reaction("", (("Ca2+",), ("None",)), "Ca2+")
    network = replace(network, species=network.species + extra, reactions=(*network.reactions, reaction))
    with warnings.catch_warnings(action="ignore"):
        lost = network.save(tmp_path / f"random1{suffix}")
    assert all(sentence.startswith(("Netflux 2", "MATLAB", "Netflux counts")) for sentence in lost)
    assert nq.load(tmp_path / f"random1{suffix}") == network


def test_the_workbook_has_netflux_layout_and_no_formula(tmp_path):
    nq.LogicNetwork.from_rules(["=> A", "!A => B"]).save(tmp_path / "out.xlsx")
    book = openpyxl.load_workbook(tmp_path / "out.xlsx")
    headers = ["module", "ID", "name", "Yinit", "Ymax", "tau", "type", "location", "references"]
    assert [cell.value for cell in book["species"][2]] == headers
    assert [cell.value for cell in book["reactions"][2]] == ["module", "ID", "Rule", "Weight", "n", "EC50"]
    assert [cell.value for cell in book["reactions"][3]] == [None, "r1", "=> A", 1, 1.4, 0.5]
    assert book["reactions"]["C3"].data_type == "s"


def test_what_a_workbook_cannot_hold_is_reported(tmp_path):
    network = nq.LogicNetwork.from_rules(["A & !(B & !C) => D"]).set("clamp(A)=0.5")
    with pytest.warns(nq.NetuqWarning):
        nested, clamp, _ = network.save(tmp_path / "out.xlsx")
        dialect, *_ = nq.load("mechano", dialect="mean-normalised").save(tmp_path / "dialect.xlsx")
    assert "the ODE changes" in nested and "clamp" in clamp and "mean-normalised" in dialect
    back = nq.load(tmp_path / "out.xlsx")
    assert [(one.id, one.rule) for one in back.reactions] == [("r1", "A & !B => D"), ("r1_2", "A & C => D")]
    assert (back.species[0].y0, back.species[0].tau) == (0.5, 1e9)


@pytest.mark.parametrize(
    ("notes", "headers"),
    [
        (["PMID"], ["type", "location", "references", "PMID"]),
        (["Type", "gene"], ["Type", "location", "references", "gene"]),
        (["references"], ["type", "location", "references"]),
    ],
)
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_notes_leave_columns_g_to_i_to_what_matlab_netflux_reads_there(tmp_path, notes, headers):
    species = (nq.Species("A", notes=tuple((header, f"my {header}") for header in notes)),)
    nq.LogicNetwork(species, (nq.Reaction("r1", (), "A"),)).save(tmp_path / "out.xlsx")
    assert [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx")["species"][2]][6:] == headers
    assert nq.load(tmp_path / "out.xlsx").species == species


@pytest.mark.parametrize(
    ("rules", "weight", "expected"),
    [
        (["A & !B => C"], 1, []),
        (["A => C"], 0.8, []),
        (["A & B => C"], 0.8, ["Netflux 2 .* square .*: A & B => C"]),
        (["A & C => C"], 1, ["Netflux 2 drops .*: A & C => C"]),
        (["A => NOTCH1", "NOTCH1 => C"], 1, ["Netflux 2 takes NOT .*: NOTCH1"]),
        (["A => NOTCH1", "!NOTCH1 => C"], 1, []),
        (["A => HAND2", "HAND2 => C"], 1, ["Netflux 2 fails .*: HAND2"]),
        (["A => tau"], 1, ["Netflux 2 fails .*: tau"]),
        (["A => Nkx2-5"], 1, ["MATLAB Netflux needs .*: Nkx2-5", "Netflux 2 fails .*: Nkx2-5"]),
        (["D => C"], 1, ["Netflux 2 fails .* nothing produces.*: D"]),
        (["=> AB", "A & !AB => C"], 1, ["MATLAB Netflux also negates .*: A & !AB => C"]),
        (["A & A => C"], 1, ["Netflux counts a reactant only once"]),
    ],
)
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_saving_says_where_netflux_would_compute_something_else(tmp_path, rules, weight, expected):
    lost = nq.LogicNetwork.from_rules(["=> A", "=> B", *rules]).set({"w": weight}).save(tmp_path / "out.xlsx")
    assert len(lost) == len(expected) and all(map(re.match, expected, lost))


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv"])
def test_too_large_an_expansion_is_refused_and_nothing_is_written(tmp_path, name):
    rule = " & ".join(f"(a{at} | b{at})" for at in range(60)) + " => C"
    (tmp_path / name).write_text("old")
    with pytest.raises(nq.InputError, match=f"produces C.*limit is {limits.EXPANDED_RULES:,}"):
        nq.LogicNetwork.from_rules([rule]).save(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_ids_that_would_read_back_as_logic_are_refused(tmp_path):
    species = tuple(map(nq.Species, ["A", "B", "A & B"]))
    network = nq.LogicNetwork(species, (nq.Reaction("r1", (("A",), ("B",)), "A"),))
    with pytest.raises(nq.InputError, match="would not read back"):
        network.save(tmp_path / "out.xlsx")


@pytest.mark.parametrize(
    ("saved", "files"),
    [
        ("x.csv", ["x.csv", "x_species.csv"]),
        ("x_species.tsv", ["x_reactions.tsv", "x_species.tsv"]),
        ("x - Reactions.csv", ["x - Reactions.csv", "x - species.csv"]),
        ("species.csv", ["reactions.csv", "species.csv"]),
    ],
)
def test_either_file_of_a_pair_or_its_folder_loads(tmp_path, saved, files):
    network = nq.load("mechano")
    network.save(tmp_path / saved)
    assert sorted(path.name for path in tmp_path.iterdir()) == files
    for source in (tmp_path, *tmp_path.iterdir()):
        assert replace(nq.load(source), name="mechano") == network


def test_half_a_pair_and_an_unclear_pair_are_refused(tmp_path):
    nq.load("mechano").save(tmp_path / "x.csv")
    (tmp_path / "x_reactions.csv").write_bytes((tmp_path / "x.csv").read_bytes())
    with pytest.raises(nq.InputError, match="several files could hold the reactions"):
        nq.load(tmp_path / "x_species.csv")
    (tmp_path / "x_species.csv").unlink()
    with pytest.raises(nq.InputError, match=r"Add x_species\.csv"):
        nq.load(tmp_path / "x.csv")


def test_reading_files_needs_neither_pandas_nor_numpy(tmp_path):
    code = (
        "import sys, netuq as nq; from netuq.formats.tables.reader import read_table;"
        "list(read_table(sys.argv[1], required=['Rule'])); assert 'numpy' not in sys.modules;"
        "nq.load(sys.argv[1]); nq.load('mechano'); nq.load_experiments('mechano');"
        "assert 'pandas' not in sys.modules"
    )
    path = workbook(tmp_path, species=SPECIES, reactions=REACTIONS)
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore:.*Netflux's defaults")
def test_published_workbooks_load_and_survive_a_round_trip(tmp_path):
    paths = [path for path in (CORPUS / "netflux").rglob("*.xls*") if path.stem not in FAULTY]
    assert len(paths) > 60
    for path in paths:
        network = nq.load(path)
        network.save(tmp_path / f"{path.stem}.xlsx")
        assert nq.load(tmp_path / f"{path.stem}.xlsx") == network


@pytest.mark.corpus
@pytest.mark.parametrize("name", FAULTY)
def test_faulty_workbooks_name_sheet_row_and_cause(name):
    with pytest.raises(nq.InputError, match=FAULTY[name]):
        nq.load(CORPUS / "netflux" / f"{name}.xlsx")


@pytest.mark.corpus
def test_the_bundled_network_is_the_published_one():
    def facts(network):
        reactions = {
            (frozenset(one.reactants), one.product, one.w, one.n, one.EC50) for one in network.reactions
        }
        return reactions, {(one.id, one.y0, one.ymax, one.tau) for one in network.species}

    published = nq.load(CORPUS / "netflux" / "cmrg_MTv29.xlsx").set("w(Stretch)=0.7")
    assert facts(nq.load("mechano")) == facts(published)


def load_pair(folder, species, reactions):
    (folder / "species.csv").write_text(species, encoding="utf-8")
    (folder / "reactions.csv").write_text(reactions, encoding="utf-8")
    return nq.load(folder)


@pytest.mark.parametrize("header", ["Wieght", "strength", ""])
def test_a_misnamed_column_is_noticed_wherever_it_stands(tmp_path, header):
    with pytest.raises(nq.InputError, match="no column is headed 'Weight'"):
        load_pair(tmp_path, "ID,Yinit,Ymax,tau\nA,0,1,1", f"Rule,{header},n,EC50\n=> A,0.1,1.4,0.5")


def test_citations_and_row_numbers_are_not_taken_for_a_misnamed_column(tmp_path):
    with pytest.warns(nq.NetuqWarning, match="tau 1"):
        load_pair(tmp_path, "No,ID,Yinit,Ymax,PMID\n1,A,0,1,2934234", "Rule,w\n=> A,1")


def test_typeset_headers(tmp_path):
    network = load_pair(tmp_path, "ID,y₀,Ymax,τ\nA,0.2,1,5", "Rule,w,n,EC₅₀\nA => A,1,2,0.3")
    assert (network.species[0].y0, network.species[0].tau, network.reactions[0].EC50) == (0.2, 5, 0.3)


def test_saving_spares_the_species_of_another_pair(tmp_path):
    first = random_network(1, nested=False)
    first.save(tmp_path / "x_reactions.csv")
    with pytest.raises(nq.InputError, match=r"belongs to x_reactions\.csv"):
        random_network(2, nested=False).save(tmp_path / "x.csv")
    assert nq.load(tmp_path / "x_species.csv").species == first.species


def test_saving_spares_a_file_that_was_not_named(tmp_path):
    (tmp_path / "x_species.csv").write_text("mine")
    with pytest.raises(nq.InputError, match=r"also replace x_species\.csv"):
        random_network(1, nested=False).save(tmp_path / "x.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_saving_spares_the_other_sheets_of_a_workbook(tmp_path):
    path = workbook(tmp_path, species=SPECIES, reactions=REACTIONS, validation=[["Output"]])
    with pytest.raises(nq.InputError, match="would delete its sheets validation"):
        nq.load(path).save(path)
    path = workbook(tmp_path, species=SPECIES, reactions=REACTIONS)
    nq.load(path).set("w(A)=0.1").save(path)
    assert nq.load(path).reactions[0].w == 0.1


@pytest.mark.parametrize("name", ["mechano.xlsx", "mechano.csv"])
def test_the_dialect_survives(tmp_path, name):
    network = nq.load("mechano", dialect="mean-normalised")
    with pytest.warns(nq.NetuqWarning, match="Only netuq"):
        network.save(tmp_path / name)
    assert nq.load(tmp_path / name) == network


def test_a_rule_merged_over_its_citations_counts_once(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path, species=SPECIES, reactions=REACTIONS))
    clean = nq.load(tmp_path / "toy.xlsx")
    for column in "ABCDEF":
        book["reactions"].merge_cells(f"{column}3:{column}4")
    book.save(tmp_path / "toy.xlsx")
    assert nq.load(tmp_path / "toy.xlsx") == clean


def test_a_pair_as_r_writes_it(tmp_path):
    species = '"","ID","Yinit","Ymax","tau"\n"1","NA",0,1,2\n"2",NA,NA,NA,NA\n'
    network = load_pair(
        tmp_path, species, '"Rule","Weight","n","EC50","PMID"\n"=> NA",0.5,NA,NA,NA\nNA,NA,NA,NA,7'
    )
    assert (network.species_ids, [one.w for one in network.reactions]) == (("NA",), [0.5])


def test_a_rule_in_another_column_is_not_lost(tmp_path):
    with pytest.raises(nq.InputError, match="row 3 has a rule outside"):
        load_pair(tmp_path, "ID,Yinit,Ymax,tau\nA,0,1,1", "ID,Rule,w\nr1,=> A,1\nA => A")
