"""Other tools' readings of Boolean files, for the tests and the conformance table."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import biodivine_aeon
import libsbml
import numpy as np
from support import CORPUS, hill

import netuq as nq
from netuq.model.logic.boolean import boolean_function
from netuq.model.logic.expression import fold

# GINsim's files, and the SBML-qual files that other tools made of them.
GINSIM_TWINS = {
    "Bladder_Model": "ginsim_multivalued/ginsim_Bladder_Model",
    "SeaUrchin_model_ginsim": "ginsim_multivalued/ginsim_Flochlay_SeaUrchin_DV_model",
    "Traynard_MultiLevel_MamCC_Apr2016": "ginsim_multivalued/ginsim_Traynard_MultiLevel_MamCC_Apr2016",
    "full_network": "ginsim_multivalued/ginsim_full_network",
    "reduced_network": "ginsim_multivalued/ginsim_reduced_network",
    "gapC": "ginsim_multivalued/bbm171_DROSOPHILA-GAP-C_multivalued",
}


def drive(network, states):
    """Each species' drive, straight from its definition. `states` holds an array of values for each ID."""

    def combine(kind, terms):
        return np.prod(terms, axis=0) if kind == "and" else 1 - np.prod(1 - np.array(terms), axis=0)

    left = {id_: np.ones(len(states[id_])) for id_ in network.species_ids}
    for one in network.reactions:
        logic = fold(
            one.left_side, lambda id_, r=one: hill(states[id_], r.n, r.EC50), lambda x: 1 - x, combine
        )
        left[one.product] *= 1 - one.w * logic
    return {id_: 1 - rest for id_, rest in left.items()}


def is_on(network, species, state):
    """Whether a species is driven in one state of truth values. A species that it leaves out is off."""
    levels = {id_: np.array([float(state.get(id_, 0))]) for id_ in network.species_ids}
    return bool(drive(network, levels)[species][0] > 0.5)


def random_states(ids, count):
    """States from nearly all off to nearly all on, so that wide ANDs and ORs both take each value."""
    draws = np.random.default_rng(0).random((len(ids), count)) < np.linspace(0.05, 0.95, count)
    return dict(zip(ids, draws.astype(float), strict=True))


def aeon_values(path, states):
    """The value of each function in these states, as biodivine-aeon reads the file. None if it refuses it.

    Free inputs are left out, also those that a bnet file writes as `x, x`.
    """
    # Its parser recurses, and published brackets nest 10,000 deep.
    before = threading.stack_size(2**29)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(_aeon_values, path, states).result()
    finally:
        threading.stack_size(before)


def _for_aeon(text):
    """Without names, aeon calls each species by its ID. It would take an input's ID for the input's species,
    where the specification means its thresholdLevel, so that number is written in."""
    for element in re.findall(r"<qual:input\s[^>]*>", text):
        found = dict(re.findall(r'(\w+)="([^"]*)"', element))
        if "id" in found and "thresholdLevel" in found:
            number = f'<cn type="integer">{found["thresholdLevel"]}</cn>'
            text = re.sub(rf"<ci>\s*{found['id']}\s*</ci>", number, text)
    return re.sub(r'\squal:name="[^"]*"', "", text)


def _aeon_values(path, states):
    text, is_bnet = path.read_text(encoding="utf-8"), path.suffix in (".bnet", ".txt")
    try:
        if is_bnet:
            network = biodivine_aeon.BooleanNetwork.from_bnet(text)
        else:
            network = biodivine_aeon.BooleanNetwork.from_sbml(_for_aeon(text))
    except RuntimeError:
        return None
    rows = [dict(zip(states, map(bool, row), strict=True)) for row in zip(*states.values(), strict=True)]
    values = {}
    for name in network.variable_names():
        function = network.get_update_function(name)
        if function is not None and not (is_bnet and str(function) == name):
            expression = function.as_expression()
            values[name] = np.array([expression(row) for row in rows], dtype=float)
    return values


def level_values(path, count):
    """Random levels of an SBML-qual file as 0/1 states, and whether each target level is at least k in them.

    libSBML prints each term, and Python evaluates that text.
    """
    document = libsbml.readSBMLFromFile(str(path))
    qual, rng = document.getModel().getPlugin("qual"), np.random.default_rng(0)
    tops = {
        one.getId(): one.getMaxLevel() if one.isSetMaxLevel() else 1
        for one in qual.getListOfQualitativeSpecies()
    }
    levels = {id_: rng.integers(0, top + 1, count) for id_, top in tops.items()}
    targets = {}
    for transition in qual.getListOfTransitions():
        if not transition.isSetDefaultTerm():
            continue
        target = np.full(count, transition.getDefaultTerm().getResultLevel())
        for term in transition.getListOfFunctionTerms():
            text = libsbml.formulaToL3String(term.getMath()).replace("&&", "&").replace("||", "|")
            target[eval(re.sub("!(?!=)", "~", text), {}, levels)] = term.getResultLevel()
        targets[transition.getOutput(0).getQualitativeSpecies()] = target

    def at_least(values):
        return {
            f"{id_}_{k}" if tops[id_] > 1 else id_: (value >= k).astype(float)
            for id_, value in values.items()
            for k in range(1, tops[id_] + 1)
        }

    return at_least(levels), at_least(targets)


def reference(path, network, count):
    """The oracle's name, random states, and the values that it expects in them."""
    states = random_states(network.species_ids, count)
    if (values := aeon_values(path, states)) is not None:
        return "biodivine-aeon", states, values
    return "libSBML", *level_values(path, count)


def differences_from_twin(name):
    """The species whose function in a GINsim file differs from its twin's, in some of 2,000 random states."""
    ours = nq.load(CORPUS / "boolean" / "ginsim" / f"{name}.zginml")
    twin = nq.load(CORPUS / "qual" / f"{GINSIM_TWINS[name]}.sbml")
    if unshared := set(ours.species_ids) ^ set(twin.species_ids):
        return sorted(unshared)
    states = random_states(ours.species_ids, 2000)
    # A level is on only if the one below it is.
    for gene in {id_.rpartition("_")[0] for id_ in ours.species_ids}:
        for below, above in pairwise(ours.levels_of(gene)):
            states[above] *= states[below]
    found, expected = drive(ours, states), drive(twin, states)
    regulated = [id_ for id_ in ours.species_ids if boolean_function(ours, id_) is not None]
    return [id_ for id_ in regulated if not np.allclose(found[id_], expected[id_])]
