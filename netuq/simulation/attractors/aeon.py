"""Asks biodivine-aeon for a Boolean model's fixed points, and then for its other minimal trap spaces.

This file runs as a program, because only a process can be stopped at a time limit wherever it is. It reads
a request as JSON, and prints a line of JSON for each answer as soon as it has it.
"""

import json
import sys
from itertools import islice
from typing import Any


def _report(found: Any, names: list[str], most: int) -> None:
    """How many there are, and all of them or a seeded sample, as texts of 0, 1 and * for a free species."""
    count = found.cardinality()
    chosen = found.items() if count <= most else islice(found.sample_items(seed=0), most)
    symbols = {False: "0", True: "1", None: "*"}
    spaces = {"".join(symbols[space[name]] for name in names) for space in chosen}
    print(json.dumps({"count": count, "spaces": sorted(spaces)}), flush=True)


def main() -> None:
    """Answer the request on standard input."""
    import biodivine_aeon as aeon

    request = json.load(sys.stdin)
    names, most = list(request["functions"]), request["most"]
    text = "\n".join(f"{name}, {function}" for name, function in request["functions"].items())
    # By default aeon refuses a function that names a species without depending on it.
    network = aeon.BooleanNetwork.from_bnet(text).remove_regulation_constraints()
    _report(aeon.FixedPoints.symbolic_vertices(aeon.AsynchronousGraph(network)), names, most)
    context = aeon.SymbolicSpaceContext(network)
    graph = aeon.AsynchronousGraph(network, context)
    spaces = aeon.TrapSpaces.minimal_symbolic(context, graph).spaces()
    _report(spaces.minus(context.mk_exactly_k_free_spaces(0)), names, most)


if __name__ == "__main__":
    main()
