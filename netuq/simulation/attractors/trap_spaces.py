"""The fixed points and minimal trap spaces of a network's Boolean functions."""

import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.model.logic.boolean import boolean_function, input_level
from netuq.model.logic.expression import FALSE, TRUE, Expression, simplified, to_text
from netuq.model.logic.network import LogicNetwork
from netuq.simulation.attractors import aeon


class TrapSpaces(NamedTuple):
    """`spaces` has a row for each, fixed points first, with NaN for a species that keeps changing.

    The two counts include those that a sample left out. One is None if its search did not end, and then
    `stopped` says why.
    """

    spaces: NDArray[np.float64]
    fixed_points: int | None
    cyclic: int | None
    stopped: str = ""


def trap_spaces(network: LogicNetwork, seconds: float, most: int) -> TrapSpaces:
    """At most so many of each kind, as far as they are found in time. Inputs stay at their levels."""
    constants, changing = _percolated(network)
    levels = np.array([constants.get(id_) == TRUE for id_ in network.species_ids], dtype=float)
    if not changing:
        return TrapSpaces(levels[None], 1, 0)
    names = {id_: f"v{at}" for at, id_ in enumerate(changing)}
    functions = {names[id_]: to_text(function, names.__getitem__) for id_, function in changing.items()}
    request = json.dumps({"functions": functions, "most": most}).encode()
    try:
        # -P keeps this folder's modules from hiding others of the same name.
        command = [sys.executable, "-P", aeon.__file__]
        ended = subprocess.run(command, input=request, capture_output=True, timeout=seconds, check=False)
        printed, stopped = ended.stdout, ""
        if ended.returncode:
            cause = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            stopped = f"biodivine-aeon failed ({cause or f'exit status {ended.returncode}'})"
    except subprocess.TimeoutExpired as late:
        printed, stopped = late.stdout or b"", f"it reached the `time_limit` of {seconds:g} s"
    answers = [json.loads(line) for line in printed.split(b"\n")[:-1]]
    meanings = {"0": 0.0, "1": 1.0, "*": np.nan}
    rows = [[meanings[symbol] for symbol in space] for answer in answers for space in answer["spaces"]]
    fixed_points, cyclic, *_ = [*(answer["count"] for answer in answers), None, None]
    spaces = np.tile(levels, (len(rows), 1))
    spaces[:, list(map(network.species_index, changing))] = np.reshape(rows, (-1, len(changing)))
    return TrapSpaces(spaces, fixed_points, cyclic, stopped)


def _percolated(network: LogicNetwork) -> tuple[dict[str, Expression], dict[str, Expression]]:
    """The species that the inputs fix, each as TRUE or FALSE, and the functions of the others without them.

    Every minimal trap space has those values, and the search is far quicker without them.
    """
    functions: dict[str, Expression] = {}
    for id_ in network.species_ids:
        function = boolean_function(network, id_)
        functions[id_] = simplified(function or (TRUE if input_level(network, id_) else FALSE))
    constants: dict[str, Expression] = {}
    while fixed := {id_: function for id_, function in functions.items() if function in (TRUE, FALSE)}:
        constants |= fixed
        functions = {id_: function for id_, function in functions.items() if id_ not in fixed}
        for id_, function in functions.items():
            if not fixed.keys().isdisjoint(function):
                tokens = (fixed[token][0] if token in fixed else token for token in function)
                functions[id_] = simplified(tuple(tokens))
    return constants, functions
