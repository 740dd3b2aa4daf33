"""Problem files and PEtab's YAML are read as study files are."""

import pytest

import netuq as nq


@pytest.fixture
def problem(tmp_path):
    def load(text):
        (tmp_path / "model.ant").write_text("NO' = -a1 * NO; ON' = 1; NO = 1; ON = 0; a1 = 1")
        (tmp_path / "data.csv").write_text("time,NO,ON\n1,0.5,1\n")
        (tmp_path / "problem.yaml").write_text(f"model: model.ant\nmeasurements: data.csv\n{text}")
        return nq.load_problem(tmp_path / "problem.yaml")

    return load


def test_names_are_no_booleans_and_numbers_are_decimal(problem):
    loaded = problem("noise: 1e-1\nonly: [NO]\nset: {a1: 010}\nconditions: {on: {a1: 010}}")
    assert (loaded.data.observables, loaded.model.parameter("a1").value, loaded.noise) == (("NO",), 10, 0.1)
    assert dict(loaded.settings["on"].condition) == {"a1": 10}


def test_merged_mappings_yield_to_earlier_ones(problem):
    loaded = problem("noise: 1\nconditions: {a: &a {a1: 2}, b: &b {a1: 3, ON: 4}, c: {<<: [*a, *b]}, d: {}}")
    assert (loaded.conditions["c"], loaded.conditions["d"]) == ({"a1": 2, "ON": 4}, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("noise: 1\nnoise: 2", "line 4: 'noise' is given twice"),
        ("priors:\n  a1: uniform(0, 1)\n  a1: uniform(0, 2)", "line 5: 'a1' is given twice"),
        ("format_version: 1\nparameter_file: a.tsv\nparameter_file: b.tsv", "given twice"),
        ("conditions:\n  low:\n  high: a1=2", "condition 'low' is empty"),
    ],
)
def test_nothing_is_dropped(problem, text, message):
    with pytest.raises(nq.InputError, match=message):
        problem(text)
