"""The XML of GINsim's files."""

from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from netuq.errors import InputError
from netuq.formats.sbml.document import decode_xml, root_element


def parse_xml(content: bytes) -> Element:
    """The outermost element. Namespaces are not resolved, as GINsim does not always declare them."""
    text = decode_xml(content).lstrip()
    # This refuses entities, deep nesting and damage.
    root_element(text)
    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.Parse(text, True)
    return builder.close()


def level_of(element: Element, attribute: str, default: int | None = None) -> int:
    """An attribute that holds a level."""
    text = element.get(attribute, "").strip()
    if not text and default is not None:
        return default
    if not (text.isdecimal() and len(text) < 10):
        raise InputError(f"The {attribute} of a {element.tag} must be a whole number, not '{text[:20]}'.")
    return int(text)
