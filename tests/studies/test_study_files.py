import contextlib
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import netuq as nq
from netuq.catalogue import ANALYSES
from netuq.formats.yaml import parse
from netuq.studies.file.forms import Reference
from netuq.studies.file.inputs import ROLES
from netuq.studies.file.plan import bundled_studies, load_study, options_of


def arguments(file, at=0):
    return load_study(file).steps[at].arguments


@pytest.mark.parametrize("name", bundled_studies())
def test_bundled_studies_are_sound(name):
    assert len(load_study(name).steps) > 5


def test_scalars_mean_what_a_biologist_means():
    text = "a: [NO, on, y, 1e5, 100_000, .5, 007, '1', true, ~, 1:30, 2024-01-01]"
    assert parse(text, "")["a"] == [
        "NO",
        "on",
        "y",
        1e5,
        100000,
        0.5,
        "007",
        "1",
        True,
        None,
        "1:30",
        "2024-01-01",
    ]


def test_escapes_give_whole_characters():
    assert parse(r'title: "\ud835\udefc"', "study")["title"] == "\U0001d6fc"
    with pytest.raises(nq.InputError, match=r"line 1: .* no character"):
        parse(r'title: "\ud835"', "study")


def test_options_become_what_the_functions_take(write):
    file = write(
        """
        - run: simulate
          times: {from: 0.1, to: 0.9, points: 9}
          readouts: NO
          signals: {NO: "pulse(1, 2)"}
        - &shared {run: uq.parameters, samples: 1e3, vary: {w: "uniform(0.8, 1)"}}
        - {<<: *shared, seed: 7}
        """
    )
    assert arguments(file)["times"] == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9]
    assert arguments(file)["readouts"] == "NO"
    assert arguments(file, 2) == arguments(file, 1) | {"seed": 7}
    assert type(arguments(file, 1)["samples"]) is int
    assert [step.name for step in load_study(file).steps] == ["simulate", "uq-parameters", "uq-parameters-2"]


def test_inputs_and_defaults_come_from_the_top_unless_an_entry_amends_them(write):
    top = "model: {file: small.csv, set: {n: 2, w(NO): 0.5}}\nexperiments: outcomes.csv\n"
    top += "defaults: {until: 5, rule: fold}"
    amended = "{run: validate, until: 9, model: {set: w(NO)=0.3}, experiments: {groups: block}}"
    entries = f"- validate\n- {amended}\n- info"
    first, second, third = (step.arguments for step in load_study(write(entries, top)).steps)
    assert (first["until"], second["until"], second["rule"], list(third)) == (5, 9, "fold", ["model"])
    assert second["model"] == first["model"].set("w(NO)=0.3") != first["model"]
    assert (len(first["experiments"]), len(second["experiments"])) == (4, 2)


def test_a_result_is_the_named_one_or_the_latest_or_made(write):
    steps = load_study(
        write("- pathways\n- {run: validate, name: late}\n- uq.data\n- {run: pathways, validation: validate}")
    ).steps
    assert [step.name for step in steps[:2]] == ["validate", "pathways"]
    taken = [steps[at].arguments["validation"] for at in (1, 3, 4)]
    assert taken == [Reference("validate"), Reference("late"), Reference("validate")]


def test_paths_are_relative_to_the_file(write, tmp_path, monkeypatch):
    file = write("- {run: uq.parameters, design: design.csv}")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "design.csv").write_text("w(r2)\n1\n")
    with pytest.raises(nq.InputError, match="relative to the study file"):
        load_study(file)
    (tmp_path / "design.csv").rename(file.parent / "design.csv")
    assert arguments("project/study.yaml")["design"] == file.parent / "design.csv"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ("- run: uq.parameters\n  sampels: 5", r"line 6: .*'sampels'. Did you mean samples"),
        ("- run: uq.paramters", r"line 5: .*Did you mean uq.parameters"),
        ("- rn: validate", r"line 5: an analysis needs the key 'run'"),
        ("- validate:\n    rule: fold", r"line 5: .*'- run: validate'"),
        ("- run: [validate]", r"line 5: Unknown analysis"),
        ("- run: uq.gates\n  samples: many", r"line 6: samples takes a whole number"),
        ("- run: uq.gates\n  samples: true", r"line 6: samples takes a whole number"),
        ("- run: uq.gates\n  method: sobel", r"line 6: method takes monte-carlo or sobol"),
        ("- run: uq.gates\n  workers: 2", r"line 6: a study does not say where it runs"),
        ("- run: uq.gates\n  vary: {w: uniform(0.8, 1)}", r"line 6: .*in quotes"),
        ("- run: uq.gates\n  vary:\n    w: unifrom(0, 1)", r"line 6: vary: .*uniform"),
        ("- run: uq.plane", r"line 5: 'over' is missing"),
        ("- run: uq.compare\n  cases:\n    a:\n      metod: mcmc", r"line 8: .*Did you mean method"),
        ("- run: validate\n  until: 1\n  until: 2", r"line 7: 'until' is given twice"),
        ("- run: validate\n  name: ../up", r"line 6: .*must name a folder"),
        ("- {run: info, name: a}\n- {run: info, name: A}", r"line 6: An earlier analysis is named"),
        ("- info\n- {run: pathways, validation: info}", r"line 6: validation takes the name of an earlier"),
        ("- run: info\n  model: {fiel: x.csv}", r"line 6: .*Did you mean file"),
        ("- run: info\n  model: absent.csv", r"line 6: There is no file"),
        ("- run: info\n  model: {set: ymax(D)=0}", r"line 6: Unknown species 'D'"),
        ("- run: info\n\ttitle: x", r"line 6: .*Indent with spaces"),
        ("- info\nsead: 1", r"line 6: .*Did you mean seed"),
        ("- validate\ndefaults: {untill: 1}", r"line 6: .*Did you mean until"),
        ("- {run: info, a: 1}\n- {run: info, b: 1}", r"(?s)2 problems.*line 5.*line 6"),
        ("", r"line 4: a study needs a list of analyses"),
        ("- &a [*a]", r"nests too deeply"),
        ("- " + "[" * 600, r"cannot be read as YAML"),
        # Found by the analyses themselves, but still before the long first one starts.
        (
            "- {run: uq.gates, samples: 1e8}\n- {run: knockdowns, targets: [D]}",
            r"line 6 \(knockdowns\): .*'D'",
        ),
        ("- {run: uq.gates, samples: 1e8}\n- {run: uq.data, alpha: 2}", r"line 6 \(uq-data\): .*alpha"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_names_its_line_before_any_work(write, cli, tmp_path, entries, message):
    finished = cli("run", write(entries), "-o", tmp_path / "out")
    assert finished.code == 2
    assert re.search(message, finished.err), finished.err
    assert not (tmp_path / "out").exists()


def test_a_study_never_runs_code(write, tmp_path):
    marker = tmp_path / "ran"
    for entry in (
        f"- !!python/object/apply:os.mkdir ['{marker}']",
        f"- {{run: 'os:mkdir', path: '{marker}'}}",
    ):
        with pytest.raises(nq.InputError, match="line 5"):
            load_study(write(entry))
    assert not marker.exists()


def test_aliases_cannot_blow_a_short_file_up():
    lines = ["a0: &a0 [x, x, x, x, x, x, x, x]"]
    lines += [f"a{at}: &a{at} [{', '.join([f'*a{at - 1}'] * 8)}]" for at in range(1, 12)]
    with pytest.raises(nq.InputError, match="too many values"):
        parse("\n".join(lines), "bomb")


_KEYS = sorted(
    {"run", "name", "title", "file", "set", "groups", "vary", "times", "cases", "over", "model", "to"}
)
_VALUES = st.recursive(
    st.sampled_from(
        [None, True, -1, 0.5, 10**30, "", "x", "a\0b", "~nobody/x", "mechano", "x" * 300, *ANALYSES]
    ),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=40)
@given(run=st.sampled_from(list(ANALYSES)), data=st.data())
def test_any_values_give_a_study_or_an_input_error(tmp_path_factory, run, data):
    entry = data.draw(
        st.dictionaries(st.sampled_from([*options_of(run), "run", "name"]), _VALUES, max_size=3)
    )
    top = data.draw(
        st.dictionaries(
            st.sampled_from(["seed", "defaults", "figure_formats", "title", *ROLES]), _VALUES, max_size=1
        )
    )
    file = tmp_path_factory.getbasetemp() / "any.yaml"
    file.write_text(
        json.dumps({"model": "cascade", "experiments": "mechano", "analyses": [{"run": run} | entry]} | top)
    )
    with contextlib.suppress(nq.InputError):
        assert load_study(file).steps
