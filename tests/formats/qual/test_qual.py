import contextlib
import re
import subprocess
import sys
from importlib.util import find_spec

import libsbml
import numpy as np
import pytest
from boolean_oracles import aeon_values, drive, level_values, random_states, reference
from hypothesis import given
from hypothesis import strategies as st
from support import CORPUS, random_network

import netuq as nq

DOCUMENT = """<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1" qual:required="true"
 xmlns:qual="http://www.sbml.org/sbml/level3/version1/qual/version1"><model>
<qual:listOfQualitativeSpecies>{}</qual:listOfQualitativeSpecies>
<qual:listOfTransitions>{}</qual:listOfTransitions></model></sbml>"""


def tag(name, content="", /, **attributes):
    pairs = "".join(f' qual:{key}="{value}"' for key, value in attributes.items())
    return f"<qual:{name}{pairs}>{content}</qual:{name}>"


def species(ids, **attributes):
    return "".join(tag("qualitativeSpecies", id=id_, **attributes) for id_ in ids.split())


def mathml(formula):
    if formula.startswith("<"):
        return f'<math xmlns="http://www.w3.org/1998/Math/MathML">{formula}</math>'
    return libsbml.writeMathMLToString(libsbml.parseL3Formula(formula)).partition("?>")[2]


def transition(output, terms=(), default=0, inputs=(), **of_output):
    logic = "" if default is None else tag("defaultTerm", resultLevel=default)
    logic += "".join(tag("functionTerm", mathml(formula), resultLevel=level) for level, formula in terms)
    parts = tag("listOfInputs", "".join(tag("input", **one) for one in inputs)) if inputs else ""
    parts += tag("listOfOutputs", tag("output", qualitativeSpecies=output, **of_output))
    return tag("transition", parts + (tag("listOfFunctionTerms", logic) if logic else ""))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("qual") / "model.xml"


@pytest.fixture(scope="module")
def load(path):
    def from_parts(all_species, transitions="", **options):
        path.write_text(DOCUMENT.format(all_species, transitions))
        return nq.load(path, **options)

    return from_parts


@pytest.mark.parametrize(
    "formula", ["A >= 2", "A > 1", "1 < A", "!(A <= 1)", "!(1 >= A)", "A > 1.5", "A >= 1.5"]
)
def test_an_input_without_a_highest_level_has_the_level_that_is_asked_for(load, formula):
    assert rules(load(species("A X"), transition("X", [(1, formula)]))) == ["A_2 => X"]


def test_the_threshold_of_a_signed_edge_is_a_level_of_its_input(load):
    edge = {"qualitativeSpecies": "A", "sign": "positive", "thresholdLevel": 2}
    assert rules(load(species("A X"), transition("X", default=None, inputs=[edge]))) == ["A_2 => X"]


def rules(network, product="X"):
    return [one.rule for one in network.reactions if one.product.startswith(product)]


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("A == 1 && B == 0 || C >= 1", ["A & !B => X", "C => X"]),
        ("(A > 0 || 1 <= B) && !(C != 0)", ["(A | B) & !C => X"]),
        ("A >= theta && B < theta", ["A & !B => X"]),
        ("xor(A == 1, B == 1)", ["A & !B => X", "!A & B => X"]),
        ("A > B", ["!B & A => X"]),
        ("A && true && B >= 0", ["A => X"]),
        ("A == 2 || false", []),
    ],
)
def test_logic_comes_from_the_terms_and_never_from_the_signs(load, formula, expected):
    inputs = [{"id": "theta", "qualitativeSpecies": "A", "thresholdLevel": 1, "sign": "negative"}]
    assert (
        rules(load(species("A B C X", maxLevel=1), transition("X", [(1, formula)], inputs=inputs)))
        == expected
    )


def test_a_default_of_one_holds_where_no_term_does(load):
    assert rules(load(species("A B X"), transition("X", [(0, "A == 1 && B == 1")], 1))) == ["!(A & B) => X"]


def test_inputs_constants_levels_and_names(load):
    network = load(
        species("fixed", constant="true", initialLevel=1, name="EGF") + species("absent empty one zero"),
        transition("empty", default=None) + transition("one", default=1) + transition("zero"),
    )
    weights = {one.product: one.w for one in network.reactions}
    assert weights == {"fixed": 1, "absent": 0, "empty": 0, "one": 1}
    assert (network.parameter("y0(EGF)").value, network.parameter("w(EGF)").value) == (1, 1)


def test_a_multi_valued_species_becomes_one_for_each_level(load):
    network = load(
        species("A", maxLevel=3, initialLevel=2) + species("X", name="p53"),
        transition("X", [(1, "A == 1"), (2, "A >= 2 && X <= 1")]),
    )
    assert [(one.id, one.y0) for one in network.species[:3]] == [("A_1", 1), ("A_2", 1), ("A_3", 0)]
    assert rules(network) == ["A_1 & (!X_2 | !A_2) => X_1", "A_2 & !X_2 => X_1", "A_2 & !X_2 => X_2"]
    assert network.readout("p53_2") == "X_2"


def test_levels_never_take_the_id_of_another_species(load):
    assert load(species("A", maxLevel=2) + species("A_1")).species_ids == ("A__1", "A__2", "A_1")


comparisons = st.builds(
    "({} {} {})".format,
    st.sampled_from("AB"),
    st.sampled_from(["==", "!=", "<", "<=", ">", ">="]),
    st.sampled_from("AB0123"),
)
conditions = st.recursive(
    comparisons,
    lambda inner: (
        inner.map("!{}".format) | st.builds("({} {} {})".format, inner, st.sampled_from(["&&", "||"]), inner)
    ),
    max_leaves=5,
)


@given(conditions, conditions, st.permutations([0, 1, 2]))
def test_the_drive_is_whether_the_target_level_is_reached(load, path, first, second, levels):
    terms = [(levels[0], first), (levels[1], f"{second} && !{first}")]
    network = load(species("A", maxLevel=3) + species("B X", maxLevel=2), transition("X", terms, levels[2]))
    states, expected = level_values(path, 40)
    assert_drive(network, states, expected)


@given(conditions, conditions, st.permutations([0, 1, 2]))
def test_the_drive_is_steady_between_levels_with_one_target(load, first, second, levels):
    terms = [(levels[0], first), (levels[1], f"{second} && !{first}")]
    network = load(species("A", maxLevel=3) + species("B X", maxLevel=2), transition("X", terms, levels[2]))
    grids = dict(zip("ABX", np.mgrid[0:3.1:0.5, 0:2.1:0.5, 0:1], strict=True))
    states = {id_: np.clip(grids[id_[0]] - int(id_[2]) + 1, 0, 1).ravel() for id_ in network.species_ids}
    for id_ in ("X_1", "X_2"):
        table = drive(network, states)[id_].reshape(7, 5)
        for lines in (table[:, ::2], table[::2].T):
            alike = np.isclose(lines[:-1:2], lines[2::2])
            assert lines[1::2][alike] == pytest.approx(lines[2::2][alike])


def test_cases_are_rewritten_so_that_no_regulator_counts_twice(load):
    cases = ["(A == 1 && C == 1)", "(A == 2 && C == 1)", "(A == 0 && B == 1 && C == 1)"]
    either = transition("X", [(1, " || ".join([*cases, *(case.replace("C", "D") for case in cases)]))])
    network = load(species("A", maxLevel=2) + species("B C D X"), either)
    halfway = {id_: np.array([0.5 * (id_ != "A_2")]) for id_ in network.species_ids}
    assert drive(network, halfway)["X"] == pytest.approx(0.75 * 0.75)


def test_a_response_does_not_dip_between_levels_and_an_edit_is_saved_as_written(load, tmp_path):
    network = load(species("A", maxLevel=2) + species("X"), transition("X", [(1, "A == 1 || A == 2")]))
    curve = nq.dose_response(network, "A", doses=[1, 1.5, 2], readouts="X", workers=1)
    assert curve.table["X"].tolist() == pytest.approx([1, 1, 1])
    edited = network.change_reaction("A_1 => X", rule="A_1 & !A_2 => X").add_reaction("A_2 => X")
    for each in (network.set("n=3"), edited):
        each.save(tmp_path / "copy.xml", format="sbml-qual")
        assert nq.load(tmp_path / "copy.xml") == each


def test_a_file_with_only_signs(load):
    signs = {"A": "positive", "B": "positive", "C": "negative", "D": "unknown"}
    edges = "".join(
        transition("X", default=None, inputs=[{"qualitativeSpecies": id_, "sign": sign}])
        for id_, sign in signs.items()
    )
    with pytest.warns(nq.NetuqWarning, match="D to X"):
        assert rules(load(species("A B C D X"), edges)) == ["(A | B) & !C => X"]
        assert len(rules(load(species("A B C D X"), edges, one_reaction_per_edge=True))) == 3


def test_mathml_nests_without_recursion(load):
    formula = "<apply><not/><apply><and/><ci>A</ci>" * 1000 + "<ci>X</ci>" + "</apply></apply>" * 1000
    assert len(load(species("A X"), transition("X", [(1, formula)])).reactions[1].left_side) == 3001


@pytest.mark.parametrize(
    ("all_species", "transitions", "message"),
    [
        (species("A X"), transition("X", [(1, "AA == 1")]), "at line .*Unknown species 'AA'"),
        (species("A X"), transition("Y", [(1, "A == 1")]), "Unknown species 'Y'"),
        (species("A X"), transition("X", [(1, "A + X > 1")]), "'plus' is not supported"),
        (species("A X"), transition("X", [(1, "time > 1")]), "'time' is not supported"),
        (species("A X"), transition("X", [(1, "<nonsense/>")]), "not valid MathML"),
        (species("A X"), transition("X", [(1, "<apply><or/><ci>A</ci><odd/></apply>")]), "not valid MathML"),
        (species("A X"), transition("X", [(1, "<ci>A</ci><ci>X</ci>")]), "not valid MathML"),
        (species("A X"), transition("X", [("high", "A == 1")]), "resultLevel"),
        (species("A X", maxLevel=1), transition("X", [(2, "A == 1")]), "above its maxLevel"),
        (species("A X"), transition("X", transitionEffect="production"), "Petri net"),
        (species("A X"), transition("X", [(1, f"xor({', '.join('A' * 40)})")]), "XOR"),
        (species("A", maxLevel=10**9), "", "highest level of A"),
        (species("A", initialLevel="high"), "", "initialLevel"),
        (species("A"), transition("A", [(1, "A")]).replace("functionTerm", "functionterm"), "spelling"),
        (species("A A"), "", "its own ID"),
        ("", "", "no qualitative species"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_fault_is_named(load, all_species, transitions, message):
    with pytest.raises(nq.InputError, match=message):
        load(all_species, transitions)


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    network = nq.LogicNetwork.from_rules(["=> A", "=> B", "A & !B => C-1", "B => C-1", "C-1 => D"])
    network = network.set("w(A)=0.8; w(B)=0; n(r3)=2; n(r4)=3; EC50(r5)=0.3; tau(C-1)=7")
    network.save(file := tmp_path_factory.mktemp("qual") / "written.xml", format="sbml-qual")
    return network, file.read_text()


def test_edited_logic_wins_and_other_values_stay(written, path):
    path.write_text(re.sub(r"<apply><not/>(.*?</apply>)</apply>", r"\1", written[1]))
    with pytest.warns(nq.NetuqWarning, match="own logic is used for C-1"):
        network = nq.load(path)
    assert [(one.rule, one.n) for one in network.reactions[2:]] == [
        ("B => C-1", 3),
        ("C-1 => D", 1.4),
        ("A & B => C-1", 4),
    ]
    assert [network.parameter(name).value for name in ("w(A)", "EC50(r5)", "tau(C-1)")] == [0.8, 0.3, 7]


def test_an_edited_input_level_wins(written, path):
    path.write_text(
        written[1].replace('qual:name="B" qual:initialLevel="0"', 'qual:name="B" qual:initialLevel="1"')
    )
    with pytest.warns(nq.NetuqWarning, match="for B"):
        assert nq.load(path).parameter("w(B)").value == 1


def test_logic_under_a_damaged_root_is_not_an_empty_kinetic_model(written, path):
    path.write_text(written[1].replace('version="1"', 'version=""', 1))
    with pytest.raises(nq.InputError, match="does not declare"):
        nq.load(path)


def test_a_damaged_record_is_reported(written, path):
    path.write_text(written[1].replace("reactants", "reagents"))
    with pytest.raises(nq.InputError, match="damaged"):
        nq.load(path)
    path.write_text(re.sub("(?s)<netuq:network.*</netuq:network>", "", written[1]))
    assert rules(nq.load(path), "C") == ["A & !B => C_1", "B => C_1"]


@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
@given(st.data())
def test_any_damage_gives_a_model_or_an_input_error(written, path, data):
    pieces = re.split(r'(<[^<>]*/>|(?<=")[\w.]+(?=")|(?<=>)\w+(?=<))', written[1])
    places = st.integers(0, len(pieces) // 2 - 1).map(lambda at: 2 * at + 1)
    for at in data.draw(st.lists(places, min_size=1, max_size=4)):
        pieces[at] = data.draw(st.sampled_from(["", "-1", "2", "NaN", "<xor/>", "<implies/>", *pieces[1::2]]))
    path.write_text("".join(pieces))
    with contextlib.suppress(nq.InputError):
        assert nq.load(path).species_ids


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("name", "format"), [("out.sbml", "sbml-qual"), ("out.bnet", "bnet")])
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_aeon_reads_what_is_written_as_the_same_logic(tmp_path, seed, name, format):
    network = random_network(seed)
    network = network.set({f"w({at + 1})": 1 for at in range(len(network.reactions))})
    network.save(tmp_path / name, format=format)
    states = random_states(network.species_ids, 50)
    assert_drive(network, states, aeon_values(tmp_path / name, states))


@pytest.mark.skipif(not find_spec("libsedml"), reason="needs the tellurium extra")
def test_reading_survives_the_import_of_libsedml(load, path):
    load(species("A X"), transition("X", [(1, "A == 0 && X == 1")]))
    code = f"import libsbml, libsedml, netuq; print(netuq.load({str(path)!r}).reactions[1].rule)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "!A & X => X"


def assert_drive(network, states, expected):
    found = drive(network, states)
    assert expected
    for id_, values in expected.items():
        np.testing.assert_allclose(found[id_], values, atol=1e-12, err_msg=id_)


def sample_of_corpus():
    """Every writer's files, and every tenth of the large collection that one writer made."""
    folders = [one for kind in ("qual", "bnet") for one in sorted((CORPUS / kind).glob("*/"))]
    files = (
        one for folder in folders for one in sorted(folder.iterdir())[:: 10 if folder.name == "bbm" else 1]
    )
    without_logic = re.compile(r"path2models|PKN-|\.csv|\.sif")
    return [one for one in files if not without_logic.search(str(one))]


@pytest.mark.corpus
@pytest.mark.parametrize("file", sample_of_corpus(), ids=lambda file: file.name)
def test_public_files_have_the_logic_that_other_tools_read(file):
    network = nq.load(file)
    assert_drive(network, *reference(file, network, 16)[1:])


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")
def test_public_files_with_only_signs():
    network = nq.load(CORPUS / "qual/path2models/hsa04115.sbml.xml")
    assert rules(network, "qual_CASP3") == ["qual_CASP9 => qual_CASP3", "qual_CASP8 => qual_CASP3"]
    assert "Raf & !Akt => Mek" in rules(nq.load(CORPUS / "bnet/cellnopt/ToyPKNMMB.sif"), "Mek")


@pytest.mark.corpus
def test_sbml_that_went_through_an_html_tidier_is_refused_for_that():
    with pytest.raises(nq.InputError, match="SBML wrapped in"):
        nq.load(CORPUS / "qual/cellnopt/PKN-ToyMMB.xml")
