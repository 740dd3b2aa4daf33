"""A result replaces an earlier result, and nothing else."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT

import netuq as nq

NETWORK = nq.LogicNetwork.from_rules(["=> A", "A => B"]).set("w(A)=0.7")
POSTERIOR = ROOT / "tests" / "training" / "format_1" / "measurements.nc"


@pytest.fixture(autouse=True)
def _empty_folder_and_cache(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NETUQ_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="module")
def course():
    return nq.simulate(NETWORK, 2, points=3)


def noisy(course):
    return next(iter(course.tables().values())) + 1 / 30


USERS_FILES = {
    "model.xlsx": lambda path, _: NETWORK.save(path),
    "model.csv": lambda path, _: NETWORK.save(path),
    "model_species.tsv": lambda path, _: NETWORK.save(path),
    "experiments.csv": lambda path, _: nq.save_experiments(nq.load_experiments("mechano"), path),
    "typed.csv": lambda path, _: path.write_text("time,A,B\n0,0,0\n1,0.4,0.2\n2,0.6,0.4\n"),
    "noisy.csv": lambda path, course: noisy(course).to_csv(path),
    "noisy.xlsx": lambda path, course: noisy(course).to_excel(path, engine="xlsxwriter"),
    "design.CSV": lambda path, _: pd.DataFrame({"w(A)": [1 / 3]}).to_csv(path, index=False),
    "plate.json": lambda path, _: path.write_text('{"A1": 0.3}'),
}


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_result_never_replaces_a_model_or_data(course, name):
    path = Path(name)
    USERS_FILES[name](path, course)
    before = {file: file.read_bytes() for file in Path().iterdir()}
    with pytest.raises(nq.InputError, match="another name"):
        course.save(path)
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


def test_a_command_is_refused_before_its_work(cli, monkeypatch):
    NETWORK.save("mine.xlsx")
    monkeypatch.setattr(nq.knockdowns.declaration, "run", None)
    finished = cli("knockdowns", "mechano", "-o", "mine.xlsx")
    assert (finished.code, "mine.xlsx" in finished.err, nq.load("mine.xlsx").species_ids) == (
        2,
        True,
        ("A", "B"),
    )


def test_a_command_that_is_refused_after_its_work_keeps_the_result(cli, course, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    NETWORK.save("model.xml")
    noisy(course).to_csv("data.csv")
    finished = cli("simulate", "model.xml", "-o", "data.csv")
    assert (finished.code, len(pd.read_csv("data.csv"))) == (2, 3)
    assert len(pd.read_csv(re.search(r"result is in (.*)\.", finished.err)[1])) == 101


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.xlsx", "out.json"])
def test_any_result_replaces_an_earlier_one(course, name):
    sizes = []
    for result in (course, nq.info(NETWORK), course):
        result.save(name)
        sizes.append(Path(name).stat().st_size)
    assert abs(sizes[0] - sizes[2]) < 8 < abs(sizes[0] - sizes[1])


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.json"])
def test_an_analysis_replaces_its_result_from_another_computer(course, name):
    course.save(name)
    before = Path(name).read_bytes()
    shutil.rmtree("cache")
    nq.simulate(NETWORK.set("w(A)=0.9"), 2, points=5).save(name)
    assert Path(name).read_bytes() != before


@pytest.mark.parametrize("use", [nq.load_measurements, lambda path: path.write_text("time,A,B\n0,1,2\n")])
def test_a_result_that_was_edited_or_read_as_data_is_data(course, use):
    course.save("out.csv")
    use(Path("out.csv"))
    with pytest.raises(nq.InputError, match="another name"):
        nq.info(NETWORK).save("out.csv")


def test_only_a_posterior_replaces_a_posterior():
    posterior = nq.load_posterior(shutil.copy(POSTERIOR, "out.nc"))
    posterior.save("out.nc")
    study = nq.uq.outputs(NETWORK, vary={"w": "uniform(0.8, 1)"}, samples=8, seed=1, workers=1)
    with pytest.raises(nq.InputError, match="another name"):
        study.save("out.nc")
    assert (nq.load_posterior("out.nc").samples == posterior.samples).all()


@pytest.mark.parametrize(
    "save", [NETWORK.save, lambda path: nq.save_experiments(nq.load_experiments("mechano"), path)]
)
def test_a_model_or_experiments_replace_only_their_own_kind(save):
    Path("data.csv").write_text("time,A\n0,1\n")
    with pytest.raises(nq.InputError, match="another kind of table"):
        save("data.csv")
    assert Path("data.csv").read_text() == "time,A\n0,1\n"
    save("own.csv")
    save("own.csv")


def test_no_option_of_a_command_saves_over_what_it_read(cli):
    nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C"]).save("model.xml")
    Path("seen.csv").write_text("treatment,readout,observed\nw(A)=0,C,decrease\n")
    before = Path("model.xml").read_bytes()
    finished = cli(
        "uq", "gate-combinations", "model.xml", "seen.csv", "--workers=1", "--save-model=model.xml"
    )
    assert ("is an input" in finished.err, Path("model.xml").read_bytes()) == (True, before)


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
@pytest.mark.parametrize("name", ["mine.txt", "mine.zip", "mine.xml"])
def test_a_model_spares_data_under_a_suffix_that_models_share(name):
    Path("mine.txt").write_text("time\tB\n1\t0.5\n")
    shutil.make_archive("mine", "zip", base_dir="mine.txt")
    Path("mine.xml").write_text('<plate><well name="A1">0.5</well></plate>')
    before = Path(name).read_bytes()
    with pytest.raises(nq.InputError, match="would be lost"):
        NETWORK.save(name)
    assert Path(name).read_bytes() == before
    Path(name).unlink()
    NETWORK.save(name)
    nq.LogicNetwork.from_rules(["=> C", "C => D"]).save(name)
    assert nq.load(name).species_ids == ("C", "D")
