import subprocess
import sys

import pytest

import netuq as nq
from netuq.cli.app import COMMANDS


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("valdiate", "validate"),
        ("steady_state", "steady-state"),
        ("sensitivity", "uq sensitivity"),
        ("uq gate", "gates"),
    ],
)
def test_a_typing_error_gives_the_nearest_command(cli, typed, meant):
    done = cli(*typed.split())
    assert done.code == 2
    assert f"Did you mean {meant}" in done.err


def test_the_help_lists_every_command_and_imports_no_numerical_library():
    script = "import sys, netuq.cli.app as a; a.app(['--help'], standalone_mode=False); print(*sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert [words for words in COMMANDS if f"  {words}  " not in printed] == []
    assert not {"numpy", "pandas", "numba", "pydantic"} & set(printed.split())


@pytest.mark.parametrize("words", COMMANDS)
def test_every_command_explains_itself(cli, words):
    done = cli(*words.split(), "--help")
    assert done.code == 0
    assert done.out.startswith(f"Usage: netuq {words} ")


def test_posteriors_of_the_same_name_in_two_folders_are_both_compared(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    posterior = nq.train(nq.load_problem("cascade-k4"), steps=60, chains=2, seed=1, workers=1)
    for path in ("a/fit.nc", "b/fit.nc", "b/other.nc"):
        posterior.save(path)
    for paths, names in (("a/fit.nc b/fit.nc", "a/fit.nc b/fit.nc"), ("a/fit.nc b/other.nc", "fit other")):
        assert list(cli("compare", *paths.split(), "--no-rank", "--json").json["posteriors"]) == names.split()


def test_ctrl_c_exits_as_shells_expect(cli, monkeypatch):
    def interrupt(*_arguments, **_options):
        raise KeyboardInterrupt

    monkeypatch.setattr("netuq.load", interrupt)
    assert cli("validate", "mechano", "mechano").code == 130
