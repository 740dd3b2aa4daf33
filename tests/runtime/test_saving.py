import errno
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import netuq as nq
from netuq.runtime import blocks

POSTERIOR = ROOT / "tests" / "training" / "format_1" / "measurements.nc"

STUDY = "uq", "parameters", "mechano", "mechano", "--vary=w=uniform(0.8,1)", "--samples=2000", "--json"


def test_a_checkpoint_outlasts_a_failure_to_save(cli, tmp_path, monkeypatch):
    def full(*_arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    def spy(task, missing, *rest):
        counts.append(len(missing))
        return compute(task, missing, *rest)

    compute, counts = blocks.computed, []
    monkeypatch.setattr(blocks, "computed", spy)
    command = *STUDY, "--checkpoint", tmp_path / "kept", "-o", tmp_path / "out.csv"
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda path, target: full() if path.suffix else path.rename(target))
        assert "No space left" in cli(*command).err
    assert sum(counts)
    counts.clear()
    assert cli(*command).json["samples"] == 2000
    assert counts == [0]
    assert [path.name for path in tmp_path.iterdir()] == ["out.csv"]


@pytest.mark.parametrize("output", ["file/out.csv", "folder.csv"])
def test_an_impossible_output_is_refused_before_the_work(cli, tmp_path, monkeypatch, output):
    (tmp_path / "file").touch()
    (tmp_path / "folder.csv").mkdir()
    monkeypatch.setattr(blocks, "computed", None)
    finished = cli(*STUDY, "-o", tmp_path / output)
    assert (finished.code, "Cannot write" in finished.err) == (2, True)


@pytest.mark.parametrize("name", ["model.xlsx", "experiments.csv"])
def test_a_result_does_not_replace_its_input(cli, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    nq.load("mechano").save("model.xlsx")
    nq.save_experiments(nq.load_experiments("mechano"), "experiments.csv")
    before = Path(name).read_bytes()
    assert "is an input" in cli("validate", "model.xlsx", "experiments.csv", "-o", tmp_path / name).err
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        "uq parameters mechano mechano --design in.csv -o in.csv",
        "uq outputs mechano -o in.csv --design in.csv",
        "uq parameters mechano mechano --posterior in.nc -o in.nc",
        "knockdowns mechano --posterior in.nc -o in.nc",
        "train mechano --experiments in.csv --gates 0.1 -o in.csv",
        "train mechano --experiments in.xlsx --gates 0.1 --best-model in.xlsx",
        "suggest mechano --vary w=uniform(0.8,1) --experiments in.csv -o in.csv",
    ],
)
def test_a_result_does_not_replace_the_file_of_an_option(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    path = Path(command.split()[-1])
    path.write_text("mine")
    finished = cli(*command.split())
    assert (finished.code, "is an input" in finished.err, path.read_text()) == (2, True, "mine")


@pytest.mark.slow
def test_a_write_that_fails_is_an_error_and_no_crash_in_any_format(tmp_path):
    pytest.importorskip("resource")
    script = """
import resource, sys, netuq as nq, netuq.plots.spread
result = nq.uq.outputs(nq.load("mechano"), vary={"w": "uniform(0.8, 1)"}, samples=50, seed=1)
posterior = nq.load_posterior(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (200, resource.RLIM_INFINITY))
for suffix in nq.results.RESULT_SUFFIXES:
    try:
        (posterior if suffix == ".nc" else result).save(f"out{suffix}")
    except nq.InputError as error:
        print(error)
"""
    finished = subprocess.run(
        [sys.executable, "-B", "-c", script, POSTERIOR], cwd=tmp_path, capture_output=True, text=True
    )
    assert (finished.returncode, finished.stderr) == (0, "")
    assert finished.stdout.count("Cannot write") == len(nq.results.RESULT_SUFFIXES)
    assert not list(tmp_path.iterdir())
