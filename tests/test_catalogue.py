"""Every option of every analysis can be given from Python, on the command line and in a study file."""

import inspect
import json
from pkgutil import resolve_name

import pytest
from support import command

import netuq as nq
from netuq.analysis import keywords, result_type
from netuq.catalogue import ANALYSES
from netuq.studies.file.plan import load_study

# A study is told where to run when it is started, and its folder is its checkpoint.
NOT_IN_STUDIES = {"workers", "executor", "checkpoint", "progress"}
# A validation is not kept in a file, so a command takes the options that make one.
NOT_IN_COMMANDS = {"validation"}
# These are entries of a study, and in Python and the command line a form of another analysis.
FORM_OF = {
    "compare_posteriors": "compare",
    "train_outcomes": "train",
    "suggest_measurements": "suggest",
    "suggest_knockdowns": "suggest",
}
INPUTS = {"model", "experiments", "problem", "reference"}

each_analysis = pytest.mark.parametrize("name", ANALYSES)


def declared(name):
    return keywords(ANALYSES[name].declaration)


def options(name):
    return {key for key, keyword in declared(name).items() if not (keyword.positional and keyword.required)}


@each_analysis
def test_python_has_every_option_as_a_real_keyword(name):
    function = resolve_name(ANALYSES[FORM_OF.get(name, name)].path)
    assert options(name) <= inspect.signature(function).parameters.keys()
    assert [key for key, keyword in declared(name).items() if not keyword.option.help] == []


@each_analysis
def test_the_command_has_every_option(name):
    assert ANALYSES[name].has_command == (name not in FORM_OF)
    found = command(FORM_OF.get(name, name).replace(".", " ").replace("_", "-"))
    shown = [parameter for parameter in found.params if not getattr(parameter, "hidden", False)]
    wanted = options(name) if name in FORM_OF else declared(name).keys() - NOT_IN_COMMANDS
    assert wanted <= {parameter.name for parameter in shown}
    flags = [flag for parameter in found.params for flag in parameter.opts]
    assert len(flags) == len(set(flags))


@each_analysis
def test_a_study_file_has_every_option(name, tmp_path):
    """Given a value that suits no option, each says what it takes."""
    nq.LogicNetwork.from_rules(["=> A", "A => B"]).save(tmp_path / "model.csv")
    (tmp_path / "rows.csv").write_text("control,treatment,readout,observed\nw(A)=0,,B,increase\n")
    inputs = {"model": "model.csv", "experiments": "rows.csv"}
    if "problem" in declared(name):
        inputs["problem"] = "cascade-k4"
    wanted = options(name) - NOT_IN_STUDIES - INPUTS
    entry = {"run": name} | {key: [[[[]]]] for key in [*wanted, "figures"]}
    entry |= dict.fromkeys(options(name) & {"reference"}, "model.csv")
    (tmp_path / "study.yaml").write_text(json.dumps(inputs | {"analyses": ["train_outcomes", entry]}))
    with pytest.raises(nq.InputError) as refusal:
        load_study(tmp_path / "study.yaml")
    assert [key for key in wanted if f" {key} takes " not in str(refusal.value)] == []
    assert "only from Python" not in str(refusal.value)


@each_analysis
def test_the_type_of_the_result_is_public(name):
    public = [getattr(package, key) for package in (nq, nq.uq) for key in package.__all__]
    assert result_type(ANALYSES[name].declaration) in public


def test_every_public_analysis_is_in_the_catalogue():
    public = [getattr(package, key) for package in (nq, nq.uq) for key in package.__all__]
    declarations = {function.declaration for function in public if hasattr(function, "declaration")}
    assert len(declarations) > 20
    assert declarations <= {entry.declaration for entry in ANALYSES.values()}
