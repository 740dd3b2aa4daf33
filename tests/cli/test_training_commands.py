import numpy as np
import pandas as pd
import pytest
from problems import DECAY, decay, posterior_of
from scipy import stats

import netuq as nq


@pytest.fixture
def problem(tmp_path):
    (tmp_path / "decay.ant").write_text(DECAY)
    (tmp_path / "data.csv").write_text("time,A\n1,1.2\n2,0.75\n")
    (tmp_path / "decay.yaml").write_text(
        "model: decay.ant\nmeasurements: data.csv\nnoise: 0.05\npriors:\n  k: lognormal(0, 1)\n"
    )
    return tmp_path / "decay.yaml"


def test_likelihood(cli, problem):
    wanted = stats.norm.logpdf([1.2, 0.75], decay([1, 2], 0.6), 0.05).sum()
    assert cli("likelihood", problem, "--set", "k=0.6", "--json").json["log_likelihood"] == pytest.approx(
        wanted
    )


def test_train_then_predict(cli, problem, tmp_path):
    saved, best, table = tmp_path / "posterior.nc", tmp_path / "best.xml", tmp_path / "bands.csv"
    trained = cli("train", problem, "--seed", 1, "-o", saved, "--best-model", best, "--json").json
    assert trained["min_ess"] >= 1000 and trained["max_rhat"] < 1.01 and trained["evaluations"] > 1000
    assert (trained["stiff_directions"], trained["problems"]) == (1, [])
    assert trained["parameters"]["k"]["mean"] == pytest.approx(np.log(0.5), abs=0.02)
    assert nq.load(best).parameter("k").value == pytest.approx(0.498, abs=0.003)
    options = ("--until", 3, "--points", 4, "--scale", "k=2", "--signal", "S=pulse(0, 9)", "--readout", "A")
    assert cli("predict", saved, *options, "--samples", 200, "--workers", 1, "-o", table).code == 0
    assert pd.read_csv(table)["median"].tolist() == pytest.approx(decay(range(4), 1, inflow=1), abs=0.02)


def test_no_result_is_saved_over_what_it_was_made_from(cli, problem, tmp_path):
    petab, saved = tmp_path / "petab.yaml", tmp_path / "posterior.nc"
    nq.load_problem(problem).save(petab)
    posterior_of(nq.load_problem(problem), [0.4, 0.5]).save(saved)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments in (
        ("likelihood", problem, "-o", tmp_path / "data.csv"),
        ("train", petab, "-o", tmp_path / "petab_measurements.tsv"),
        ("train", petab, "--best-model", tmp_path / "petab_model.xml"),
        ("predict", saved, "-o", saved),
        ("suggest", saved, "-o", saved),
    ):
        finished = cli(*arguments)
        assert finished.code == 2 and "is an input" in finished.err
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("likelihood", "cascade-k5"), "Did you mean cascade-k4"),
        (("train", "cascade-k4", "--step", "0.1"), "--sampler metropolis"),
        (("train", "cascade-k4", "--best-model", "best.csv"), "must end in .xml"),
        (("predict", "cascade-k4"), "netuq train"),
        (("train", "cascade-k4", "--ensemble", __file__), "is a file"),
    ],
)
def test_bad_input_exits_with_2(cli, arguments, message):
    finished = cli(*arguments)
    assert finished.code == 2
    assert message in finished.err


def test_experiments_may_follow_the_model_as_in_other_commands(cli, tmp_path):
    nq.LogicNetwork.from_rules(["=> A", "=> B", "A & B => C"]).save(tmp_path / "model.csv")
    (tmp_path / "rows.csv").write_text("treatment,readout,observed\nymax(A)=0,C,no change\n")
    model, rows = tmp_path / "model.csv", tmp_path / "rows.csv"
    options = ("--gates", "0.5", "--steps", "20", "--seed", "1", "--json")
    found = cli("train", model, rows, *options).json
    assert found["gates"] == cli("train", model, "--experiments", rows, *options).json["gates"]
    assert "once" in cli("train", model, rows, "--experiments", "mechano", *options).err
