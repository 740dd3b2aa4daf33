"""A time course as SED-ML Level 1 Version 3."""

from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, SubElement

from netuq.errors import warn
from netuq.formats.sbml.document import trusted_document, xml_text
from netuq.formats.sbml.logic import Symbols
from netuq.model.base import Model, readout_names
from netuq.model.logic.network import LogicNetwork
from netuq.model.times import even_times

_CVODE = "KISAO:0000019"
# The relative and the absolute tolerance, and the most steps.
_SETTINGS = {"KISAO:0000209": "1e-10", "KISAO:0000211": "1e-12", "KISAO:0000415": "5000000"}
_LISTS = {
    "species": "listOfSpecies",
    "parameter": "listOfParameters",
    "compartment": "listOfCompartments",
    "reaction": "listOfReactions",
}


def time_course(
    model: Model, text: str, source: str, until: float, points: int, readouts: Iterable[str] | None
) -> Element:
    """The experiment that simulates, reports and plots the model, whose SBML `text` is the file `source`."""
    end = even_times(until, points)[-1]
    # A multi-valued gene is in the SBML only as the species of its levels.
    wanted = (model.levels_of(name) or (model.readout(name),) for name in readout_names(readouts))
    names = [id_ for ids in wanted for id_ in ids] or model.default_readouts
    sids = (
        dict(zip(model.species_ids, Symbols(model).species, strict=True))
        if isinstance(model, LogicNetwork)
        else {}
    )
    document = trusted_document(text)
    namespaces = {
        "xmlns": "http://sed-ml.org/sed-ml/level1/version3",
        "xmlns:sbml": document.getSBMLNamespaces().getURI(),
    }
    root = Element("sedML", namespaces, level="1", version="3")
    span = {"initialTime": "0", "outputStartTime": "0", "outputEndTime": repr(float(end))}
    course = SubElement(
        SubElement(root, "listOfSimulations"),
        "uniformTimeCourse",
        span,
        id="course",
        numberOfPoints=str(points - 1),
    )
    settings = SubElement(SubElement(course, "algorithm", kisaoID=_CVODE), "listOfAlgorithmParameters")
    for term, value in _SETTINGS.items():
        SubElement(settings, "algorithmParameter", kisaoID=term, value=value)
    SubElement(
        SubElement(root, "listOfModels"),
        "model",
        id="model",
        language="urn:sedml:language:sbml",
        source=source,
    )
    SubElement(
        SubElement(root, "listOfTasks"),
        "task",
        id="task",
        modelReference="model",
        simulationReference="course",
    )
    variables = [("time", {"symbol": "urn:sedml:symbol:time"})]
    for name in names:
        sid = sids.get(name, name)
        variables.append((name, {"target": _target(document.getModel(), sid)}))
    _add_outputs(root, variables)
    return root


def _target(model: Any, sid: str) -> str:
    """The XPath of a symbol."""
    kind = next(kind for kind in _LISTS if getattr(model, f"get{kind.title()}")(sid) is not None)
    # Tellurium does not evaluate the path. It reports a concentration if that has the word "species", and
    # the plain value if it has "parameter". To other tools, this predicate changes nothing.
    if kind == "species":
        is_concentration = not model.getSpecies(sid).getHasOnlySubstanceUnits()
        if is_concentration and "parameter" in sid:
            warn(f"Tellurium will report the amount of {sid}, as its ID has the word 'parameter'.")
        misread = not is_concentration
    else:
        misread = "species" in sid
    predicate = "[not(@parameter)]" if misread else ""
    return f"/sbml:sbml/sbml:model/sbml:{_LISTS[kind]}/sbml:{kind}{predicate}[@id='{sid}']"


def _add_outputs(root: Element, variables: list[tuple[str, dict[str, str]]]) -> None:
    generators, outputs = SubElement(root, "listOfDataGenerators"), SubElement(root, "listOfOutputs")
    columns = SubElement(SubElement(outputs, "report", id="table"), "listOfDataSets")
    curves = SubElement(SubElement(outputs, "plot2D", id="figure"), "listOfCurves")
    for at, (name, reference) in enumerate(variables):
        # Tellurium pastes a label into Python code.
        label = "".join(c if c.isalnum() or c in "+-./() " else "_" for c in xml_text(name))
        generator = SubElement(generators, "dataGenerator", id=f"data{at}", name=label)
        SubElement(
            SubElement(generator, "listOfVariables"),
            "variable",
            reference,
            id=f"value{at}",
            taskReference="task",
        )
        SubElement(
            SubElement(generator, "math", xmlns="http://www.w3.org/1998/Math/MathML"), "ci"
        ).text = f"value{at}"
        SubElement(columns, "dataSet", id=f"column{at}", label=label, dataReference=f"data{at}")
        if at:
            axes = {
                "logX": "false",
                "logY": "false",
                "xDataReference": "data0",
                "yDataReference": f"data{at}",
            }
            SubElement(curves, "curve", axes, id=f"curve{at}", name=label)
