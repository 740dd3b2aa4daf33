"""The route from each experiment's perturbation to its readout, and why a wrong prediction is wrong."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.model.logic.network import LogicNetwork
from netuq.validation.assay import Assay
from netuq.validation.conventions import NOISE, UNDETERMINED
from netuq.validation.shortest_paths import Contrast, UndecidedError

REASONS = {
    "no path": "no path to the readout",
    "wrong sign": "a response in the wrong direction",
    "below threshold": "a response too weak to count",
    "unobserved change": "a change that was not observed",
    "undetermined": "a run that failed, did not settle or was tied",
}


class Route(NamedTuple):
    """How one experiment's perturbations reach its readout. None stands for no path, or no answer."""

    perturbed: str
    length: int | None
    route: str
    sign_possible: bool | None
    signed_route: str
    reason: str


def trace(
    assay: Assay, network: LogicNetwork, calls: NDArray[np.int8], changes: NDArray[np.float64]
) -> tuple[Route, ...]:
    """The route of each experiment, given what was predicted."""
    graph = network.graph()
    contrasts = {pair: Contrast(network, graph, *pair) for pair in {row[:2] for row in assay.resolved}}
    rows = zip(assay.resolved, assay.observed.tolist(), calls.tolist(), changes.tolist(), strict=True)
    return tuple(
        _route(contrasts[control, treatment], readout, network.has_name(readout), observed - 1, call, change)
        for (control, treatment, readout), observed, call, change in rows
    )


def _route(
    contrast: Contrast, readout: str, is_level: bool, observed: int, call: int, change: float
) -> Route:
    """`observed` is a sign, and `call` a position in `CALLS`. A formula may fall as its species rise."""
    shortest, signed, possible = contrast.shortest(readout), None, None
    if observed and is_level:
        try:
            signed = contrast.signed(readout, observed)
            possible = signed is not None
        except UndecidedError:
            pass
    if call == UNDETERMINED:
        reason = "undetermined"
    elif call - 1 == observed:
        reason = ""
    elif not observed:
        reason = "unobserved change"
    elif shortest is None:
        reason = "no path"
    else:
        opposed = observed * change < -NOISE
        reason = "wrong sign" if opposed or call != 1 or possible is False else "below threshold"
    return Route(
        perturbed=", ".join(contrast.pushes),
        length=len(shortest) - 1 if shortest else None,
        route=contrast.text(shortest) if shortest else "",
        sign_possible=possible,
        signed_route=contrast.text(signed) if signed else "",
        reason=reason,
    )
