"""An export means what the original meant, and keeps what the original held."""

import re
import subprocess
import sys
import warnings
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import libsbml
import pytest
from support import CORPUS

import netuq as nq

LAYOUT = (Path(__file__).parent / "samples" / "qual_layout.xml").read_text()
# A has two levels, and is an input.
LEVELS = re.sub(r'(?s)<qual:transition qual:id="tr_A">.*?</qual:transition>', "", LAYOUT).replace(
    'qual:maxLevel="1">', 'qual:maxLevel="2">'
)


def loaded(folder, text):
    (folder / "in.xml").write_text(text)
    return nq.load(folder / "in.xml")


def without_record(path):
    """The logic as other tools see it."""
    text = re.sub("(?s)<netuq:network.*</netuq:network>", "", path.read_text(encoding="utf-8"))
    path.with_name("plain.xml").write_text(text, encoding="utf-8")
    return nq.load(path.with_name("plain.xml"))


@pytest.mark.parametrize(
    ("text", "change", "rules", "starts"),
    [
        (LAYOUT, "", ["=> A", "!A => B"], [0, 0]),
        (LAYOUT, "n(r2)=3; y0(B)=1", ["=> A", "!A => B"], [0, 1]),
        (LAYOUT, "ymax(B)=0", ["=> A"], [0, 0]),
        (LAYOUT, "clamp(B)=1", ["=> A", "=> B"], [0, 1]),
        (LAYOUT, "w(A)=0.7", ["=> A", "!A => B"], [1, 0]),
        (LEVELS, "w(A_1)=1", ["=> A_1", "!(A_1 & !A_2) => B"], [0, 0, 0]),
        (LEVELS, "w(A_1)=0.8; w(A_2)=0.8", ["=> A_1", "=> A_2", "!(A_1 & !A_2) => B"], [1, 1, 0]),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
@pytest.mark.filterwarnings("error::netuq.NetuqWarning")
def test_sbml_qual_keeps_its_layout_and_references(tmp_path, text, change, rules, starts):
    network, path = loaded(tmp_path, text).set(change), tmp_path / "out.xml"
    for _ in range(2):
        assert network.save(path, format="sbml-qual") == []
        assert nq.load(path) == network
        network = nq.load(path)
    plain = without_record(path)
    assert [reaction.rule for reaction in plain.reactions] == rules
    assert [species.y0 for species in plain.species] == starts
    document = libsbml.readSBMLFromFile(str(path))
    glyph = document.getModel().getPlugin("layout").getLayout(0).getAdditionalGraphicalObject(0)
    assert (glyph.getBoundingBox().getX(), document.getNumErrors()) == (123, 0)
    assert "uniprot:P01133" in path.read_text()


def test_references_that_libsbml_does_not_know_are_kept(tmp_path):
    rdf = re.search("(?s)<annotation>.*?</annotation>", LAYOUT)[0].replace("#mA", "#m")
    nested = '<bqmodel:own><rdf:Bag><rdf:li rdf:resource="tag:inner"/></rdf:Bag></bqmodel:own></rdf:Bag>'
    rdf = rdf.replace("bqbiol:is", "bqmodel:own").replace("</rdf:Bag>", nested)
    text = LAYOUT.replace('name="network">', f'metaid="m">{rdf}')
    loaded(tmp_path, text).save(tmp_path / "out.xml", format="sbml-qual")
    saved = (tmp_path / "out.xml").read_text()
    assert (saved.count("tag:inner"), saved.count("uniprot:P01133")) == (1, 2)


def test_new_logic_goes_into_the_original_document(tmp_path):
    network = loaded(tmp_path, LEVELS)
    reaction = nq.Reaction("r3", (("A_2",), ("B",)), "B")
    network = replace(network, reactions=(*network.reactions[:2], reaction))
    assert network.save(tmp_path / "out.xml", format="sbml-qual") == []
    assert without_record(tmp_path / "out.xml").reactions[-1].rule == "A_2 & B => B"
    assert "generalGlyph" in (tmp_path / "out.xml").read_text()


@pytest.mark.parametrize(
    ("name", "format"), [("out.xml", None), ("out.bnet", None), ("out.xml", "sbml-qual")]
)
def test_a_lost_layout_is_reported(tmp_path, name, format):
    # No level of A is at least 2 without being at least 1.
    network = loaded(tmp_path, LEVELS).set("w(A_2)=1")
    with pytest.warns(nq.NetuqWarning, match="layout, references"):
        network.save(tmp_path / name, format=format)
    assert nq.load(tmp_path / name).parameter("w(A_2)").value == 1


@pytest.mark.corpus
@pytest.mark.parametrize("folder", ["casq", "cellcollective", "ginsim_multivalued", "path2models"])
def test_public_models_keep_their_layouts_and_references(tmp_path, folder):
    files = sorted((CORPUS / "qual" / folder).glob("*ml"), key=lambda file: file.stat().st_size)[:4]
    assert files
    for file in files:
        with warnings.catch_warnings(action="ignore"):
            network = nq.load(file).set({"tau": 2})
            assert network.save(tmp_path / "out.xml", format="sbml-qual") == []
            assert nq.load(tmp_path / "out.xml") == network
        before, after = (path.read_text(encoding="utf-8") for path in (file, tmp_path / "out.xml"))
        for pattern in (r'rdf:resource="([^"]+)"', r'<(?:\w+:)?generalGlyph\b[^>]*\bid="([^"]+)"'):
            assert set(re.findall(pattern, before)) <= set(re.findall(pattern, after))


@pytest.mark.parametrize("name", ["rate of nuclear import", "import", "(" * 5000, "end of model m"], ids=len)
def test_a_display_name_in_antimony_is_only_text(antimony, tmp_path, name):
    model = antimony(f'A -> ; k * A; A = 1; k = 2\nk is "{name}"\nA is "nuclear import"\n')
    with warnings.catch_warnings(action="ignore"):
        model.save(tmp_path / "out.ant")
    assert nq.load(tmp_path / "out.ant").species_names == ("nuclear import",)


TELLURIUM = """
import sys, numpy as np
from tellurium.sedml.tesedml import executeCombineArchive
(found,) = executeCombineArchive(sys.argv[1], createOutputs=False).values()
last = [found["dataGenerators"][f"data{at}"].ravel()[-1] for at in (1, 2, 3)]
assert np.allclose(last, [6 / np.e, 3 / np.e, 1]), last
"""


@pytest.mark.skipif(not find_spec("tellurium"), reason="needs the tellurium extra")
def test_tellurium_reports_amounts_and_concentrations_as_netuq_does(antimony, tmp_path):
    model = antimony(
        "compartment c = 2; substanceOnly species species_1 in c; species B in c; species_1 = 6; B = 3\n"
        "species_1 -> ; species_1; B -> ; c * B; species_clock = 0; species_clock' = 1"
    )
    nq.save_archive(model, tmp_path / "a.omex", until=1, readouts=["species_1", "B", "species_clock"])
    command = [sys.executable, "-c", TELLURIUM, tmp_path / "a.omex"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
