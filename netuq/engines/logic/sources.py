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
        self._values = np.tile([float(base[key]) for key in keys], (len(conditions), 1))
        rows = [-1 if isinstance(base[key], float) else base[key] for key in keys]
        self._rows = np.tile(np.array(rows, dtype=np.intp), (len(conditions), 1))
        columns = {key: column for column, key in enumerate(keys)}
        for at, sources in enumerate(conditions):
            for key in sources.keys() & columns.keys():
                self._values[at, columns[key]] = source = sources[key]
                self._rows[at, columns[key]] = -1 if isinstance(source, float) else source

    def table(self, samples: Floats, cases: range) -> Floats:
        """Some cases. `samples` is the bank turned over, with a row per sample."""
        table = np.empty((len(cases), self._rows.shape[1]))
        _fill(self._values, self._rows, samples, cases.start, table)
        return table


@kernel
def _fill(values: Floats, rows: NDArray[np.intp], samples: Floats, first: int, table: Floats) -> None:
    for case in range(len(table)):
        condition, sample = divmod(first + case, len(samples))
        for column in range(table.shape[1]):
            row = rows[condition, column]
            table[case, column] = values[condition, column] if row < 0 else samples[sample, row]
