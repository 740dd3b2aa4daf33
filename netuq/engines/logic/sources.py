"""Where a run takes its parameters from: a number, or a row of the bank of per-sample values."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from netuq.engines.logic.instructions import Floats
from netuq.engines.logic.tape import Key
from netuq.jit.compiling import kernel

# A float is the value itself, and an int a row of the bank.
Source = float | int


class Cases:
    """Some parameters of each condition and sample, as the integrator takes them: a row per case.

    The cases are all samples of the first condition, then of the second, and so on.
    """

    def __init__(
        self,
        keys: Sequence[Key],
        base: Mapping[Key, Source],
        conditions: Sequence[Mapping[Key, Source]],
    ) -> None:
        columns = {key: column for column, key in enumerate(keys)}
        # The base comes first. A condition holds only what it changes, however large the network.
        entries = [
            [(columns[key], source) for key, source in sources.items() if key in columns]
            for sources in ({key: base[key] for key in keys}, *conditions)
        ]
        pairs = [pair for own in entries for pair in own]
        self._width = len(keys)
        self._ends = np.cumsum([0, *map(len, entries)], dtype=np.intp)
        self._columns = np.array([column for column, _ in pairs], dtype=np.intp)
        self._values = np.array([source for _, source in pairs], dtype=float)
        rows = [-1 if isinstance(source, float) else source for _, source in pairs]
        self._rows = np.array(rows, dtype=np.intp)

    def table(self, samples: Floats, cases: range) -> Floats:
        """Some cases. `samples` is the bank turned over, with a row per sample."""
        table = np.empty((len(cases), self._width))
        _fill(self._ends, self._columns, self._values, self._rows, samples, cases.start, table)
        return table


@kernel
def _fill(
    ends: NDArray[np.intp],
    columns: NDArray[np.intp],
    values: Floats,
    rows: NDArray[np.intp],
    samples: Floats,
    first: int,
    table: Floats,
) -> None:
    for case in range(len(table)):
        condition, sample = divmod(first + case, len(samples))
        for at in range(ends[1]):
            table[case, at] = values[at] if rows[at] < 0 else samples[sample, rows[at]]
        for at in range(ends[condition + 1], ends[condition + 2]):
            table[case, columns[at]] = values[at] if rows[at] < 0 else samples[sample, rows[at]]
