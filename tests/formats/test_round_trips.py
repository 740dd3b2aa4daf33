"""One table of networks and one of routes drive the round trips of every format."""

from collections import Counter
from dataclasses import replace

import libsbml
import numpy as np
import pytest
import roadrunner
from support import random_network

import netuq as nq
from netuq.model.logic.boolean import boolean_function
from netuq.model.logic.expression import simplified

pytestmark = pytest.mark.filterwarnings("ignore::netuq.NetuqWarning")


def awkward_names():
    ids = ["gene_Nkx2-5", "TAU", "time", "NA", "CA2", "Ca2", "14_3_3", "NF\u03baB", "NOTCH1"]
    species = [nq.Species(id_, f'=<b>"{id_}" &amp; é</b>', "+module", tau=1 / 3) for id_ in ids]
    chain = [nq.Reaction(f"r{at}", ((ids[at - 1],),), ids[at], w=0.1 + 0.2) for at in range(1, len(ids))]
    return nq.LogicNetwork(species, [nq.Reaction("r1", (), ids[0]), *chain])


NETWORKS = {
    "mechano": lambda: nq.load("mechano").set("w(Stretch)=0.7"),
    "flat": lambda: random_network(1, nested=False),
    "nested": lambda: random_network(2),
    "awkward names": awkward_names,
    "repeats": lambda: nq.LogicNetwork.from_rules(["=> A", "A => B", "A => B", "!B & B => B", "!C => A"]),
    "clamped": lambda: random_network(3, nested=False).set("clamp(S1)=0.4; ymax(S2)=0"),
    "mean-normalised": lambda: random_network(4, nested=False, dialect="mean-normalised"),
}
FILES = {
    "netflux": "m.xlsx",
    "tables": "m.csv",
    "sbml": "m.xml",
    "sbml-qual": "q.xml",
    "bnet": "m.bnet",
    "sif": "m.sif",
}
FILES["combine"] = "m.omex"
# What a table cannot hold, it reports.
BEYOND_TABLES = ("nested", "clamped", "mean-normalised")
EXACT = [
    (case, route)
    for route in (
        "sbml",
        "sbml-qual",
        "combine",
        "netflux",
        "tables",
        "netflux sbml netflux",
        "netflux sbml-qual netflux",
    )
    for case in NETWORKS
    if case not in BEYOND_TABLES or route in ("sbml", "sbml-qual", "combine")
]


def through(network, route, folder):
    for format in route.split():
        network.save(folder / FILES[format], format=format)
        network = nq.load(folder / FILES[format])
    return network


@pytest.mark.parametrize(("case", "route"), EXACT)
def test_the_same_network_comes_back(tmp_path, case, route):
    network = NETWORKS[case]()
    again = through(network, route, tmp_path)
    assert replace(again, name=network.name) == network


@pytest.mark.parametrize("case", BEYOND_TABLES)
@pytest.mark.parametrize("format", ["netflux", "tables", "bnet", "sif"])
def test_a_loss_is_reported(tmp_path, case, format):
    network = NETWORKS[case]()
    lost = network.save(tmp_path / FILES[format])
    assert lost or replace(nq.load(tmp_path / FILES[format]), name=network.name) == network


@pytest.mark.parametrize("route", ["bnet", "bnet sbml-qual bnet", "bnet sbml bnet"])
@pytest.mark.parametrize("case", ["flat", "nested", "repeats", "clamped"])
def test_each_boolean_function_comes_back(tmp_path, case, route):
    network = NETWORKS[case]()
    again = through(network, route, tmp_path)
    for id_ in network.species_ids:
        before, after = (boolean_function(one, id_) for one in (network, again))
        assert (before and simplified(before)) == (after and simplified(after))


@pytest.mark.parametrize("case", ["mechano", "flat", "awkward names"])
def test_flat_rules_come_back_through_sif(tmp_path, case):
    def regulated(network):
        return {(one.product, frozenset(one.reactants)) for one in network.reactions if one.reactants}

    network = NETWORKS[case]()
    again = through(network, "sif", tmp_path)
    assert regulated(again) == regulated(network)
    assert Counter(again.species_ids) == Counter(network.species_ids)


@pytest.mark.parametrize("case", NETWORKS)
@pytest.mark.parametrize("format", ["sbml", "sbml-qual"])
def test_written_sbml_is_consistent(tmp_path, case, format):
    NETWORKS[case]().save(tmp_path / "m.xml", format=format)
    document = libsbml.readSBMLFromFile(str(tmp_path / "m.xml"))
    document.setConsistencyChecks(libsbml.LIBSBML_CAT_UNITS_CONSISTENCY, False)
    document.checkConsistency()
    found = map(document.getError, range(document.getNumErrors()))
    assert [one.getMessage() for one in found if one.getSeverity() >= libsbml.LIBSBML_SEV_ERROR] == []


@pytest.mark.parametrize("case", ["flat", "nested", "clamped", "awkward names"])
def test_other_simulators_get_the_same_trajectory(tmp_path, case):
    network = NETWORKS[case]()
    expected = nq.simulate(network, until=10, points=11).values
    network.save(tmp_path / "m.xml")
    runner = roadrunner.RoadRunner(str(tmp_path / "m.xml"))
    document = libsbml.readSBMLFromFile(str(tmp_path / "m.xml"))
    columns = [one.getId() for one in document.getModel().getListOfSpecies()]
    np.testing.assert_allclose(np.array(runner.simulate(0, 10, 11, columns)), expected, atol=1e-4)
    network.save(tmp_path / "m.ant")
    again = nq.load(tmp_path / "m.ant")
    found = nq.simulate(again, until=10, points=11, readouts=columns).values
    np.testing.assert_allclose(found, expected, atol=1e-6)
