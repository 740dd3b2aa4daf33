import subprocess
import sys

import pytest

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


def test_ctrl_c_exits_as_shells_expect(cli, monkeypatch):
    def interrupt(*_arguments, **_options):
        raise KeyboardInterrupt

    monkeypatch.setattr("netuq.load", interrupt)
    assert cli("validate", "mechano", "mechano").code == 130
