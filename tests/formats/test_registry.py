import pytest

import netuq as nq
from netuq.formats.registry import FORMATS, bundled_models


def test_every_bundled_model_loads():
    assert repr(nq.load("mechano")) == "<LogicNetwork mechano: 94 species, 135 reactions>"
    assert all(nq.load(name).species_ids for name in bundled_models())


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_has_a_writer_unless_it_says_otherwise(name):
    assert hasattr(FORMATS[name].code, "write") == FORMATS[name].writable


def test_a_file_wins_over_a_bundled_name_and_a_folder_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mechano").mkdir()
    assert len(nq.load("mechano").species) == 94
    (tmp_path / "mechano").rmdir()
    (tmp_path / "mechano").write_text("A, B\n")
    assert set(nq.load("mechano", format="bnet").species_ids) == {"A", "B"}


def test_import_options_reach_a_boolean_reader(tmp_path):
    (tmp_path / "toy.BNET").write_text("A, !A\n")
    (reaction,) = nq.load(tmp_path / "toy.BNET", n=3, EC50=0.4).reactions
    assert (reaction.w, reaction.n, reaction.EC50) == (1, 3, 0.4)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("mecano", {}, "Did you mean mechano"),
        ("absent.xlsx", {}, "There is no file absent.xlsx"),
        ("", {}, "There is no file"),
        ("x" * 5000, {}, "Cannot read|no file"),
        ("toy.pdf", {}, "suffix '.pdf' is unknown"),
        ("toy.graphml", {}, "does not read it"),
        ("toy.bnet", {"one_reaction_per_edge": True}, "one_reaction_per_edge"),
        ("mechano", {"n": 2}, "not a Boolean model"),
        ("mechano", {"format": "excel"}, "Unknown format"),
        ("mechano", {"dialect": "mean"}, "Unknown dialect"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_loaded_is_explained(tmp_path, monkeypatch, source, options, message):
    monkeypatch.chdir(tmp_path)
    for name in ("toy.pdf", "toy.graphml", "toy.bnet"):
        (tmp_path / name).write_text("A, A\n")
    with pytest.raises(nq.InputError, match=message):
        nq.load(source, **options)


@pytest.mark.parametrize(("name", "message"), [("out.pdf", "unknown"), ("out.xls", "only as .xlsx")])
def test_a_refused_suffix_leaves_no_file(tmp_path, name, message):
    with pytest.raises(nq.InputError, match=message):
        nq.load("mechano").save(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_a_logic_format_refuses_a_kinetic_model(tmp_path):
    (tmp_path / "decay.ant").write_text("A -> ; k * A; A = 1; k = 2\n")
    with pytest.raises(nq.InputError, match=r"to_logic\(\) or --as-logic"):
        nq.load(tmp_path / "decay.ant").save(tmp_path / "out.xlsx")
    with pytest.raises(nq.InputError, match="only a logic network has a dialect"):
        nq.load(tmp_path / "decay.ant", dialect="netflux")
