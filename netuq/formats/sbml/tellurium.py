"""Hands a model to Tellurium."""

from typing import Any

from netuq.errors import MissingExtraError
from netuq.formats.sbml.core import to_sbml
from netuq.model.base import Model


def to_tellurium(model: Model) -> Any:
    """The model with its changes, as the simulator that `tellurium.loadSBMLModel` gives."""
    try:
        import tellurium
    except ImportError as error:
        raise MissingExtraError(
            f"Tellurium cannot be imported ({error}). Install netuq[tellurium]."
        ) from None
    return tellurium.loadSBMLModel(to_sbml(model))
