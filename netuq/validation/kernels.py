"""The loops that classify and count predictions. They are compiled, to keep up with the simulation."""

import math

import numpy as np
from numpy.typing import NDArray

from netuq.jit.compiling import kernel
from netuq.sampling.designs import Floats

# The positions of `RULES` and of `CALLS`.
_ABSOLUTE, _RELATIVE = range(2)
_DECREASE, _NO_CHANGE, _INCREASE, _UNDETERMINED = range(4)
# A change this near the threshold equals it. Halving ymax gives exactly 2-fold, and rounding must not decide.
_MARGIN = 1e-6


@kernel
def classify(
    values: Floats,
    rows: NDArray[np.intp],
    rule: int,
    thresholds: Floats,
    least_control: float,
    resolution: float,
    calls: NDArray[np.int8],
) -> None:
    """Fill `calls`. `rows` says where in `values` each experiment has its control and its treatment."""
    for experiment in range(len(calls)):
        controls, treatments, out = (
            values[rows[0, experiment]],
            values[rows[1, experiment]],
            calls[experiment],
        )
        for sample in range(len(out)):
            control, treatment = controls[sample], treatments[sample]
            threshold = thresholds[sample] * (1 - _MARGIN if rule == _ABSOLUTE else 1 + _MARGIN)
            change, before, after = treatment - control, abs(control), abs(treatment)
            if rule == _ABSOLUTE:
                moved = abs(change) >= threshold
            elif rule == _RELATIVE:
                moved = abs(change) > threshold * max(before, least_control)
            else:
                beyond = (after > threshold * before) | (before > threshold * after)
                moved = (beyond | (control * treatment < 0)) & (abs(change) > resolution)
            call = (_INCREASE if change > 0 else _DECREASE) if moved else _NO_CHANGE
            out[sample] = _UNDETERMINED if math.isnan(change) else call


@kernel
def tally(
    calls: NDArray[np.int8],
    right: NDArray[np.bool_],
    by_sample: NDArray[np.int32],
    by_call: NDArray[np.int64],
) -> None:
    """Count each sample's right and undetermined calls, and each experiment's calls of each kind."""
    correct, undetermined = by_sample[0], by_sample[1]
    for experiment in range(len(calls)):
        own, matches = calls[experiment], right[experiment]
        for sample in range(len(own)):
            correct[sample] += matches[sample]
            undetermined[sample] += own[sample] == _UNDETERMINED
        for call in range(by_call.shape[1]):
            count = 0
            for sample in range(len(own)):
                count += own[sample] == call
            by_call[experiment, call] = count
