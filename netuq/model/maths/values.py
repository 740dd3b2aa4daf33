"""Works formulas out with NumPy."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from netuq.errors import unknown
from netuq.model.maths.tree import FUNCTIONS, NEUTRAL, Formula, fold


def _factorial(x: Any) -> Any:
    from scipy.special import gamma

    return gamma(np.add(x, 1))


def _erfc(x: Any) -> Any:
    """For the likelihood of a censored value. SBML lacks it, so no model or observable can use it."""
    from scipy.special import erfc

    return erfc(x)


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in FUNCTIONS if name not in ("ln", "factorial")},
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power, "neg": np.negative},
    **{"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal},
    **{"!=": np.not_equal, "and": np.logical_and, "or": np.logical_or, "not": np.logical_not},
    **{"ln": np.log, "factorial": _factorial, "erfc": _erfc, "min": np.minimum, "max": np.maximum},
}


def evaluate(
    formula: Formula, values: Mapping[str, ArrayLike] | None = None, *, time: ArrayLike = 0.0
) -> NDArray[np.float64]:
    """The formula's value, broadcast as in NumPy. Where it is undefined it is NaN, without a warning."""
    known = values or {}

    def leaf(value: float | str) -> Any:
        if isinstance(value, str) and value not in known:
            raise unknown("symbol", value, known)
        return np.asarray(known[value] if isinstance(value, str) else value, dtype=float)

    def node(operator: str, *arguments: Any) -> Any:
        if operator == "time":
            result: Any = time
        elif operator == "piecewise":
            result = arguments[-1]
            for value, condition in zip(arguments[-3::-2], arguments[-2::-2], strict=True):
                result = np.where(condition != 0, value, result)
        elif operator in NEUTRAL:
            result = reduce(OPERATIONS[operator], arguments, NEUTRAL[operator])
        else:
            result = OPERATIONS[operator](*arguments)
        return np.asarray(result, dtype=float)

    with np.errstate(all="ignore"):
        return np.asarray(fold(formula, leaf, node))
