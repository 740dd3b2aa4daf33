"""The rows of the conformance table on the files of GINsim, MaBoSS and BooleanNet.

python scripts/conformance/other_tools.py    prints the rows
"""

import warnings
from collections.abc import Iterator

import numpy as np
from attractors import CORPUS, examine
from boolean_oracles import GINSIM_TWINS, differences_from_twin

import netuq as nq


def rows() -> Iterator[tuple[str, str]]:
    """Each claim, and how it fares."""
    warnings.simplefilter("ignore", nq.NetuqWarning)
    files = sorted(path for path in CORPUS.glob("boolean/*/*") if path.suffix != ".cfg")
    loaded, refusals = [], []
    for path in files:
        try:
            nq.load(path)
            loaded.append(path)
        except nq.InputError as error:
            refusals.append(f"; `{path.name}` is refused{str(error).removeprefix(str(path))}")
    yield "Models in `corpus/boolean` load", f"{len(loaded)} of {len(files)}{''.join(refusals)}"
    same = [name for name in GINSIM_TWINS if not differences_from_twin(name)]
    yield "A GINsim file has the functions of its SBML-qual twin", f"{len(same)} of {len(GINSIM_TWINS)}"
    counts = [found[0] for found in map(examine, loaded) if found]
    points, stable, cyclic, oscillating = np.sum(counts, axis=0).tolist()
    yield "Boolean fixed points of the models in `corpus/boolean` are stable", f"{stable} of {points}"
    yield "Their cyclic minimal trap spaces oscillate", f"{oscillating} of {cyclic}"


if __name__ == "__main__":
    for claim, outcome in rows():
        print(f"| {claim} | {outcome} |")
