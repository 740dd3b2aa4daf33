import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib.util import find_spec
from itertools import pairwise

import libsbml
import numpy as np
import pytest
import roadrunner
import sbml_suite
from support import CORPUS, hill, random_network

import netuq as nq
from netuq.formats.sbml.core import to_sbml
from netuq.model.logic.expression import combined, negated

MATHML = 'xmlns="http://www.w3.org/1998/Math/MathML"'
DECAY = f"""<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level2/version4" level="2" version="4"><model id="decay">
<notes><p xmlns="http://www.w3.org/1999/xhtml">Kept notes</p></notes>
<annotation><lab:mark xmlns:lab="urn:lab">kept mark</lab:mark></annotation>
<listOfCompartments><compartment id="C" size="2"/></listOfCompartments>
<listOfSpecies><species id="A" compartment="C" initialAmount="6"/></listOfSpecies>
<listOfReactions><reaction id="R1"><listOfReactants><speciesReference species="A"/></listOfReactants>
<kineticLaw><math {MATHML}><apply><times/><ci>k</ci><ci>A</ci></apply></math>
<listOfParameters><parameter id="k" value="1"/></listOfParameters></kineticLaw></reaction></listOfReactions>
</model></sbml>"""
COMPOSED = """<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2"
xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true">
<model id="top">
<comp:listOfSubmodels><comp:submodel comp:id="sub" comp:modelRef="part"/></comp:listOfSubmodels>
</model><comp:listOfExternalModelDefinitions><comp:externalModelDefinition comp:id="part" comp:source="{}"/>
</comp:listOfExternalModelDefinitions></sbml>"""


@pytest.fixture
def load(tmp_path):
    def from_text(text, name="model.xml"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return nq.load(tmp_path / name)

    return from_text


def faults(text):
    document = libsbml.readSBMLFromString(text)
    document.checkConsistency()
    return document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) + document.getNumErrors(libsbml.LIBSBML_SEV_FATAL)


def archive(path, members):
    with zipfile.ZipFile(path, "w") as packed:
        for name, text in members.items():
            packed.writestr(name, text)
    return path


@pytest.mark.parametrize("seed", range(4))
def test_a_network_comes_back_exactly_and_runs_anywhere(load, seed):
    network = random_network(seed, nested=seed < 2, dialect="netflux" if seed < 2 else "mean-normalised")
    network = network.set("clamp(S1)=0.4")
    text = to_sbml(network)
    assert load(text) == network and not faults(text)
    plain = roadrunner.RoadRunner(text).simulate(0, 5, 6)
    assert np.array(plain)[:, 1:] == pytest.approx(nq.simulate(network, 5, points=6).values, abs=1e-4)


def test_any_text_serves_as_an_id(load):
    ids = ["time", "Ca2+", "Ca2_", "5-HT", "pi", "hill", "w_r1", "cell", 'β<&amp;>"', "NaN", "tau_time"]
    species = tuple(nq.Species(id_, name=f"{id_}\x01", notes=(("ref", "a\n]]> &lt;"),)) for id_ in ids)
    reactions = [nq.Reaction("r1", ((a,),), b) for a, b in pairwise(ids)]
    network = nq.LogicNetwork(species, (nq.Reaction("", (), "time", w=0.5), *reactions), "</x>")
    assert load(to_sbml(network)) == network and not faults(to_sbml(network))
    assert nq.steady_state(network).values == pytest.approx([0.5] * len(ids), abs=1e-6)


def test_wide_and_deep_rules(load):
    deep, expected = ("A",), hill(0.9)
    for _ in range(60):
        deep, expected = negated(combined("and", [deep, ("A",)])), 1 - expected * hill(0.9)
    wide = [nq.Reaction(f"r{at}", (("A",),), "C", w=0.002) for at in range(300)]
    reactions = (nq.Reaction("in", (), "A", w=0.9), nq.Reaction("deep", (deep,), "B"), *wide)
    network = nq.LogicNetwork(tuple(map(nq.Species, "ABC")), reactions)
    assert load(to_sbml(network)) == network
    assert nq.steady_state(network).values[1:] == pytest.approx(
        [expected, 1 - (1 - 0.002 * hill(0.9)) ** 300]
    )


def test_logic_that_would_crash_libroadrunner_is_refused():
    deep = ("A",)
    for _ in range(3000):
        deep = negated(combined("and", [deep, ("A",)]))
    with pytest.raises(nq.InputError, match="compiled"):
        nq.simulate(
            nq.LogicNetwork((nq.Species("A"),), (nq.Reaction("r1", (deep,), "A"),)), 1, engine="roadrunner"
        )


def test_the_mathematics_wins(load):
    network = nq.LogicNetwork.from_rules(["=> A", "A => B"])
    document = libsbml.readSBMLFromString(to_sbml(network))
    document.getModel().getParameter("w_r1").setValue(0.25)
    assert load(libsbml.writeSBMLToString(document)) == network.set("w(A)=0.25")
    document.getModel().getRule("B").setMath(libsbml.parseL3Formula("2 * A - B"))
    with pytest.warns(nq.NetuqWarning, match="no longer matches"):
        edited = load(libsbml.writeSBMLToString(document))
    assert edited.kind == "kinetic" and nq.steady_state(edited)["B"] == pytest.approx(0.5)


def test_a_kinetic_model_is_saved_into_its_own_document(load):
    model = load(DECAY)
    assert to_sbml(model) == DECAY
    changed = model.set({"R1.k": 1 / 3, "y0(A)": 0.1 + 0.2, "C": 4})
    text = to_sbml(changed)
    assert "Kept notes" in text and "kept mark" in text and not faults(text)
    assert load(text).initial_values == changed.initial_values
    for each in (changed, load(text)):
        assert nq.simulate(each, 12)["A"][-1] == pytest.approx(0.3 / np.e)


def test_the_declared_encoding_counts(load):
    text = DECAY.replace("UTF-8", "ISO-8859-1").replace('id="A"', 'id="A" name="µ"')
    assert load(text.encode("latin-1")).readout("µ") == "A"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DECAY[:-40], "cut off"),
        ("", "empty"),
        ("<!DOCTYPE html><html><body><p>Not found<br></body></html>", "web page"),
        ('<!DOCTYPE sbml [<!ENTITY a "aaaa">]><sbml>&a;</sbml>', "entity"),
        ("<sbml>" + "<a>" * 100_000, "limit"),
        ("<graphml/>", "not SBML"),
        ("A, B & C", "not XML"),
        (b"\x89PNG\xff", "not XML"),
        (DECAY.replace("<ci>k</ci>", "<ci>typo</ci>"), "typo"),
        (DECAY.replace('value="1"', 'value="1,5"'), "Line 9"),
        (DECAY.replace('value="1"', ""), "R1.k"),
        (DECAY.replace('id="R1"', 'id="R1" fast="true"'), "fast reactions"),
        (COMPOSED.format("../outside.xml"), "own folder"),
        (COMPOSED.format("urn:miriam:biomodels.db:1"), "own folder"),
        (COMPOSED.format("model.xml"), "itself"),
        (COMPOSED.format("absent.xml"), "absent.xml"),
    ],
    ids=range(16),
)
def test_bad_files(load, text, message):
    with pytest.raises(nq.InputError, match=message):
        nq.simulate(load(text), 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x' = -delay(x, 1); x = 1", "delays"),
        ("x = 1; 0 = x - 2", "algebraic rules"),
        ("A -> ; k *", "ine 1"),
        ('import "../other.ant"', "own folder"),
        ("<html>", "not Antimony"),
        pytest.param("A -> ; " + " + ".join(["A"] * 20_000), "operators in one formula", id="long"),
        ("", "nothing|no model"),
    ],
)
def test_bad_antimony(antimony, text, message):
    with pytest.raises(nq.InputError, match=message):
        antimony(text)


def test_submodels_are_flattened_from_a_folder_or_an_archive(load, antimony, tmp_path):
    part = to_sbml(antimony("A -> ; k * A; A = 1; k = 2"))
    load(part, "part.xml")
    packed = archive(tmp_path / "a.omex", {"m/top.xml": COMPOSED.format("part.xml"), "m/part.xml": part})
    for model in (load(COMPOSED.format("part.xml")), nq.load(packed)):
        assert nq.simulate(model.set("sub__k=1"), 1)["sub__A"][-1] == pytest.approx(1 / np.e)


def test_antimony_keeps_the_order_of_species(antimony, load, tmp_path):
    model = antimony("species Z, $Y; substanceOnly species W; species V; V -> W; V * Y; Z' = V; Y = 2; V = 1")
    model = load(to_sbml(model).replace('"Z"', '"at"'))
    model.save(tmp_path / "again.ant")
    again = nq.load(tmp_path / "again.ant")
    assert again.species_ids == ("at_", "Y", "W", "V")
    assert nq.simulate(again, 1).values == pytest.approx(nq.simulate(model, 1).values)


def test_a_sum_that_would_stall_libroadrunner_is_refused(load):
    with pytest.raises(nq.InputError, match="operands"):
        load(DECAY.replace("<ci>A</ci>", f"<apply><plus/>{'<ci>A</ci>' * 20_000}</apply>"))


def test_a_species_that_a_rule_repeats_is_computed_once(load):
    network = nq.LogicNetwork.from_rules(["=> A", "(A | B) & (A | !B) & (A | C) => C", "A => B"])
    text = to_sbml(network)
    assert text.count("<assignmentRule") == 1 and load(text) == network
    compiled, reference = (nq.simulate(network, 5, engine=name).values for name in ("compiled", "roadrunner"))
    assert compiled == pytest.approx(reference, abs=1e-6)


def test_an_archive_takes_one_readout(tmp_path):
    nq.save_archive(nq.load("cascade"), tmp_path / "a.omex", until=1, readouts="K4")
    assert b"@id='K4'" in zipfile.ZipFile(tmp_path / "a.omex").read("simulation.sedml")


def test_antimony_keeps_the_equations(tmp_path):
    network = random_network(1)
    network = replace(
        network, species=(replace(network.species[0], name='x"; S1 = 7 //'), *network.species[1:])
    )
    with pytest.warns(nq.NetuqWarning, match="kinetic"):
        network.save(tmp_path / "a.ant")
    again = nq.simulate(nq.load(tmp_path / "a.ant"), 5, readouts=network.species_ids)
    assert again.values == pytest.approx(nq.simulate(network, 5).values, abs=1e-7)


def test_archives(tmp_path):
    network = random_network(0)
    network.save(tmp_path / "a.omex")
    assert nq.load(tmp_path / "a.omex") == network
    two = {"a.xml": DECAY, "b.xml": DECAY.replace('"A"', '"B"').replace(">A<", ">B<")}
    manifest = {"manifest.xml": '<omexManifest><content location="./b.xml" master="true"/></omexManifest>'}
    assert nq.load(archive(tmp_path / "b.omex", two | manifest)).species_ids == ("B",)
    for members, message in [(two, "several"), ({"a.txt": ""}, "no SBML"), ({"../a.xml": DECAY}, "outside")]:
        with pytest.raises(nq.InputError, match=message):
            nq.load(archive(tmp_path / "c.omex", members))


TELLURIUM = """
import sys, {}
import numpy as np, netuq as nq
from tellurium.sedml.tesedml import executeCombineArchive
network = nq.LogicNetwork.from_rules(["=> A-1", "A-1 & !B => B"])
for model in network, nq.load("cascade").set("a1=5"):
    nq.save_archive(model, sys.argv[1], until=6, points=7)
    ours = nq.simulate(model, 6, points=7)
    assert np.allclose(nq.simulate(nq.load(sys.argv[1]), 6, points=7).values, ours.values)
    (found,) = executeCombineArchive(sys.argv[1], createOutputs=False).values()
    for at, name in enumerate(["time", *ours.readouts]):
        assert np.allclose(found["dataGenerators"][f"data{{at}}"].ravel(), ours[name], atol=1e-8), name
    assert np.allclose(model.to_tellurium().simulate(0, 6, 7)[:, -1], ours.values[:, -1], atol=1e-4)
"""


@pytest.mark.skipif(not find_spec("tellurium"), reason="needs the tellurium extra")
@pytest.mark.parametrize("order", ["libsbml, tellurium", "tellurium, libsbml"])
def test_tellurium_gives_the_same_numbers_in_either_import_order(tmp_path, order):
    command = [sys.executable, "-c", TELLURIUM.format(order), tmp_path / "a.omex"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, timeout=300)
    assert done.returncode == 0, done.stderr


@pytest.mark.corpus
def test_biomodels_agree_with_plain_libroadrunner():
    outcomes = [sbml_suite.judge_biomodel(path) for path in sorted((CORPUS / "sbml_core").glob("*.xml"))]
    assert set(outcomes) == {"passed", "fast reactions", "flux balance constraints"}
    assert outcomes.count("passed") == 37


@pytest.mark.corpus
def test_the_test_suite_passes_or_is_refused_by_name(tmp_path):
    outcomes = {number: case.judge(tmp_path) for number, case in sbml_suite.cases().items()}
    assert {
        number: one for number, one in outcomes.items() if one not in ("passed", *sbml_suite.FEATURES)
    } == {}
    assert list(outcomes.values()).count("passed") == 1062


@pytest.mark.corpus
@pytest.mark.filterwarnings("ignore")
def test_a_changed_model_runs_like_its_saved_file(tmp_path, load):
    rng = np.random.default_rng(0)
    for case in list(sbml_suite.cases().values())[::6]:
        if "RandomEventExecution" in case.tags or case.judge(tmp_path) != "passed":
            continue
        model = case.load(tmp_path)
        free = sorted(dict(model.equations.values).keys() - dict(model.equations.assignment_rules).keys())
        values = {name: 1.137 * model.initial_values[name] for name in free if rng.random() < 0.4}
        values |= {f"clamp({name})": 0.731 for name in model.species_ids if rng.random() < 0.1}
        changed = model.set({name: value for name, value in values.items() if np.isfinite(value)})
        expected = case.simulate(load(to_sbml(changed)))
        assert np.allclose(case.simulate(changed), expected, atol=1e-9, equal_nan=True), (case.number, values)
