"""Attractors from random starts, against a libRoadRunner loop over as many starts."""

import sys
import time
from functools import partial

import numpy as np
from harness import SHARED, duration, heading, limit_row, ratio_row, row

import netuq as nq
from netuq.engines.roadrunner.engine import bare_roadrunner
from netuq.model.logic.boolean import boolean_function

STARTS, PEER_STARTS, PEER_UNTIL = 10_000, 100, 100
CLOCK = time.process_time if "--cpu" in sys.argv else time.perf_counter
MODELS = {
    "pyboolnet/krumsiek_myeloid.bnet": False,
    "bbm/023_MAMMALIAN-CELL-CYCLE-2006.bnet": False,
    "pyboolnet/jaoude_thdiff.bnet": True,
    "bbm/194_VULVAR-PRECURSOR-CELLS.bnet": True,
}


def timed(work) -> float:
    start = CLOCK()
    work()
    return CLOCK() - start


def plain_loop(runner) -> None:
    """It only integrates each start for a fixed time. It checks nothing, and groups nothing."""
    names = runner.getRateRuleIds()
    for start in np.random.default_rng(0).random((PEER_STARTS, len(names))):
        runner.reset()
        runner.setValues(names, start)
        runner.simulate(0, PEER_UNTIL, 2)


def main() -> None:
    heading("Attractors")
    for name, is_large in MODELS.items():
        network = nq.load(SHARED / "corpus" / "bnet" / name)
        inputs = [id_ for id_ in network.species_ids if boolean_function(network, id_) is None]
        levels = np.random.default_rng(0).integers(2, size=len(inputs))
        network = network.set({f"w({id_})": level for id_, level in zip(inputs, levels, strict=True)})
        search = partial(nq.attractors, network, samples=STARTS, seed=1)
        found = search(boolean=False).headline()
        kinds = "{steady_states} steady, {cycles} cycles".format_map(found)
        label = f"{network.name} ({len(network.species)} species; {kinds})"
        peer = timed(partial(plain_loop, bare_roadrunner(network))) * STARTS / PEER_STARTS
        ours = timed(partial(search, boolean=False, workers=1))
        ratio_row(
            f"{label}: {STARTS:,} starts on one core, against libRoadRunner (from {PEER_STARTS})",
            ours,
            peer,
            20,
        )
        both_sides = timed(partial(search, workers=2))
        if is_large:
            limit_row("The same on two cores, with the Boolean comparison", both_sides, 5)
        else:
            row("The same on two cores, with the Boolean comparison", duration(both_sides))


if __name__ == "__main__":
    main()
