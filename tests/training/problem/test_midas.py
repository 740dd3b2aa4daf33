"""CellNOpt's data tables, and the problem that one makes with its network."""

import json

import pytest
from click.testing import CliRunner
from support import CORPUS, hill

import netuq as nq
from netuq.cli.app import app

NETWORK = "EGF 1 Ras\nTNF 1 Ras\nRas 1 Erk\n"
CLEAN = "TR:HeLa:CellLine,TR:EGF,TR:TNF,TR:Rasi,DA:Erk,DV:Erk\n1,1,0,0,10,0.9\n1,0,1,1,10,0.1\n"
PUBLIC = [
    ("ToyPKNMMB", "ToyDataMMB", None, 126),
    ("PKN-ToyPCB", "MD-ToyPCB", None, 60),
    ("PKN-ToyPB", "MD-ToyPB", None, 960),
    ("PKN-ExtLiverPCB", "LiverDataDREAMMIDAS", None, 330),
    ("PKN-LiverMSB2009", "MD-LiverMSB2009", None, 1425),
    ("PKN-EGFR-ErbB_PCB2009", "MD-EGFR-ErbB_PCB2009", "HepG2", 462),
    ("PKN-EGFR-ErbB_PCB2009", "MD-EGFR-ErbB_PCB2009", "PriHu", 462),
]


@pytest.fixture
def load(tmp_path):
    def from_text(text, network=NETWORK, **options):
        (tmp_path / "network.sif").write_text(network)
        (tmp_path / "data.csv").write_text(text)
        return nq.load_problem(tmp_path / "network.sif", midas=tmp_path / "data.csv", **options)

    return from_text


def rules(problem):
    weights = (problem.model.parameter(name) for name in problem.names if name.startswith("w("))
    return {problem.model.reactions[weight.index].rule: weight.name for weight in weights}


def test_a_stimulus_drives_its_species_and_an_inhibitor_holds_it_at_zero(load):
    problem = load(CLEAN)
    table = nq.likelihood(problem, {rules(problem)["EGF => Ras"]: 0.6}).table
    assert table["predicted"].tolist() == pytest.approx([hill(0.6), 0], abs=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "TR:EGF:Stimuli,TR:TNF:Stimuli,TR:Rasi:Inhibitors,DA:ALL,DV:Erk\n1,0,0,10,0.9\n0,1,1,10,0.1\n",
        "Run 4\n\ntr:tnf;tr:egf;TR:Ras:Inhibitors;TR:NOINHIB;da:erk ;dv:erk \n;1;;1;10;0,9\n1;;1;;10;0,1\n",
        "ID:well,TR.EGF,TR.TNF,TR.Rasi,DA.Erk,DV.Erk\nA1,1,NA,NA,10,0.9\nA2,0,1,1,10,0.1\nA3,1,1,1,10,NaN\n",
    ],
)
def test_other_spellings_give_the_same_measurements(load, text):
    assert load(text).data == load(CLEAN).data


def test_the_network_decides_what_a_final_i_means(load):
    text = "TR:{},DA:ALL,DV:Erk\n1,10,0.5\n"
    assert load(text.format("Gi"), "Gi 1 Erk").data.rows[0].condition.startswith("w(")
    both = "Gi 1 Erk\nG 1 Erk"
    with pytest.raises(nq.InputError, match="'TR:Gi:Stimuli' or 'TR:Gi:Inhibitors'"):
        load(text.format("Gi"), both)
    assert load(text.format("Gi:Stimuli"), both).data.rows[0].condition.startswith("w(")
    assert load(text.format("Gi:Inhibitors"), both).data.rows[0].condition == "clamp(G)=0"


def test_cell_lines_are_never_pooled(load):
    text = "TR:A:CellLine,TR:B:CellLine,TR:EGF,DA:ALL,DV:Erk\n1,,1,10,0.9\n,1,1,10,0.2\n"
    with pytest.raises(nq.InputError, match="--cell-line A"):
        load(text)
    assert [row.value for row in load(text, cell_line="B").data] == [0.2]


def test_an_inhibiting_edge_may_act_alone_or_block_an_activator(load):
    with pytest.warns(nq.NetuqWarning, match="not estimated: Erk => Fos"):
        problem = load("TR:EGF,DA:ALL,DV:Erk\n1,10,0.5\n", "EGF 1 Erk\nAkt -1 Erk\nErk 1 Fos")
    assert set(rules(problem)) == {"EGF => Erk", "!Akt => Erk", "EGF & !Akt => Erk"}


def test_a_run_starts_from_rest(load):
    problem = load("TR:EGF,DA:ALL,DV:GSK3\n1,0,1\n1,10,0\n", "EGF -1 GSK3")
    assert nq.likelihood(problem).table["predicted"].tolist() == pytest.approx([1, 0], abs=1e-5)


def test_raw_values_take_a_scale_and_an_offset(load):
    problem = load("TR:EGF,DA:ALL,DV:Erk\n0,10,200\n1,10,3000\n")
    table = nq.likelihood(problem, {"scale_Erk": 2800, "offset_Erk": 200}).table
    assert table["predicted"].tolist() == pytest.approx([200, 3000], rel=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TR:EGFF,DA:ALL,DV:Erk\n1,1,1", "Column 'TR:EGFF'.*EGF"),
        ("TR:EGF,DA:ALL,DV:p38\n1,1,1", "Column 'DV:p38'"),
        ("TR:EGF,DA:Ras,DV:Erk\n1,1,1", "Add 'DA:Erk'"),
        ("TR:EGF,TR:egf,DA:ALL,DV:Erk\n1,1,1,1", "same as column 1"),
        ("TR:Rasi,DA:ALL,DV:Erk\n1,1,1\n0.5,1,1", "row 3.*one level"),
        ("TR:EGF,DA:ALL,DV:Erk\n1,,1", "row 2: Column 'DA:ALL' is empty"),
    ],
)
def test_bad_files_name_the_place(load, text, message):
    with pytest.raises(nq.InputError, match=message):
        load(text)


def test_one_command_finds_the_edge_that_the_data_support(load, tmp_path):
    problem = load("TR:EGF,TR:TNF,DA:ALL,DV:Erk\n" + "1,0,10,0.97\n1,0,10,1.01\n0,1,10,0.03\n0,1,10,0\n" * 2)
    arguments = [
        "train",
        tmp_path / "network.sif",
        "--midas",
        tmp_path / "data.csv",
        "--seed",
        1,
        "--workers",
        1,
    ]
    result = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    found = json.loads(result.stdout)["parameters"]
    assert found[rules(problem)["EGF => Ras"]]["mean"] > 0.9
    assert found[rules(problem)["TNF => Ras"]]["mean"] < 0.15


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore:These rules reach no measured species")
@pytest.mark.parametrize(("network", "data", "cell_line", "count"), PUBLIC)
def test_public_files_train_with_their_networks(network, data, cell_line, count):
    folder = CORPUS / "bnet" / "cellnopt"
    problem = nq.load_problem(folder / f"{network}.sif", midas=folder / f"{data}.csv", cell_line=cell_line)
    assert len(problem.data) == count
    posterior = nq.train(problem, steps=40, chains=4, seed=1, workers=1)
    assert posterior.log_likelihood.min() > -float("inf")


def test_a_command_exports_the_network_under_a_condition(load, tmp_path):
    load(CLEAN)
    files = ["fit", str(tmp_path / "network.sif"), "--midas", str(tmp_path / "data.csv"), "--starts", "2"]
    export = ["--best-model", str(tmp_path / "best.xml"), "--workers", "1", "--seed", "1"]
    refused = CliRunner().invoke(app, [*files, *export])
    assert "--condition" in str(refused.exception) and not refused.stdout
    assert "Add --best-model" in str(CliRunner().invoke(app, [*files, "--condition", ""]).exception)
    assert CliRunner().invoke(app, [*files, *export, "--condition", "w(EGF)=1"]).exit_code == 0
    assert nq.steady_state(nq.load(tmp_path / "best.xml"))["Erk"] == pytest.approx(0.9, abs=0.01)
