"""The fixed points and minimal trap spaces of a network's Boolean functions."""

import json
import subprocess
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from netuq.model.logic.boolean import boolean_function, input_level, simplified
from netuq.model.logic.expression import FALSE, TRUE, to_text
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
    names = {id_: f"v{at}" for at, id_ in enumerate(network.species_ids)}
    functions = {}
    for id_, name in names.items():
        function = boolean_function(network, id_)
        if function is None:
            function = TRUE if input_level(network, id_) else FALSE
        text = to_text(simplified(function), names.__getitem__)
        functions[name] = {"1": "true", "0": "false"}.get(text, text)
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
    levels = {"0": 0.0, "1": 1.0, "*": np.nan}
    rows = [[levels[symbol] for symbol in space] for answer in answers for space in answer["spaces"]]
    fixed_points, cyclic, *_ = [*(answer["count"] for answer in answers), None, None]
    return TrapSpaces(np.reshape(rows, (-1, len(names))), fixed_points, cyclic, stopped)
