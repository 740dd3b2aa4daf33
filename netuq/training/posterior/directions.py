"""Stiff and sloppy directions of a posterior, after Grabowski et al. 2023."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from numpy.typing import NDArray

from netuq.analysis import Analysis, Option, analysis
from netuq.errors import InputError, listed
from netuq.results import Result
from netuq.training.posterior.draws import PosteriorInput

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

STIFF_BELOW = 1.5
# The data made a direction stiff if its spread is below this share of the prior's.
_NARROWED_BELOW = 0.5
NOT_COUNTED = "Stiff directions are not counted, because the chains have not converged."
_SHARES = np.linspace(0.0005, 0.9995, 1000)[:, None]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StiffDirections(Result):
    """The principal components of the natural logarithms of the parameters, the stiffest first.

    A component with variance v has the principal multiplicative deviation exp(sqrt(v)), and is stiff if that
    is below `threshold` and the data have at least halved its spread. `len()` counts the stiff ones. Chains
    that have not `converged` show where they happened to be, so the summary and headline give no count.
    `logs` has a row per draw, and `prior_variances` are those of each logarithm under the prior. Parameters
    in `left_out` have draws that are not above 0.
    """

    names: tuple[str, ...]
    logs: NDArray[np.float64]
    prior_variances: NDArray[np.float64]
    threshold: float = STIFF_BELOW
    left_out: tuple[str, ...] = ()
    converged: bool = True

    def __len__(self) -> int:
        return int(self._stiff.sum())

    @property
    def _prior_spreads(self) -> NDArray[np.float64]:
        return np.asarray(np.sqrt(self.prior_variances @ self._components[1] ** 2))

    @cached_property
    def _stiff(self) -> NDArray[np.bool_]:
        narrowed = self._components[0] < _NARROWED_BELOW * self._prior_spreads
        return np.asarray((self.deviations < self.threshold) & narrowed)

    @cached_property
    def _components(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        variances, vectors = np.linalg.eigh(covariance(self.logs))
        return np.sqrt(variances.clip(0)), _signed(vectors)

    @property
    def deviations(self) -> NDArray[np.float64]:
        """Every principal multiplicative deviation, the smallest first."""
        return np.exp(self._components[0])

    @property
    def directions(self) -> pd.DataFrame:
        """The stiff components: a unit column each, with a row per parameter."""
        return self._frame(self._components[1][:, self._stiff])

    @cached_property
    def sparse_basis(self) -> pd.DataFrame:
        """Another orthonormal basis of the stiff subspace, with few large entries: the varimax rotation
        (Kaiser 1958). Each column is a product of powers of parameters that the data determine."""
        return self._frame(_signed(varimax(self.directions.to_numpy())))

    def summary(self) -> str:
        if not self.converged:
            return NOT_COUNTED
        head = (
            f"{len(self)} of {len(self.names)} directions are stiff. Principal multiplicative deviations: "
            f"{listed((f'{factor:.3g}' for factor in self.deviations), 12)} (stiff below {self.threshold:g})."
        )
        products = [f"  {_product(column)}" for _, column in self.sparse_basis.iloc[:, :12].items()]
        if given := int((self.deviations < self.threshold).sum()) - len(self):
            head += f" {given} more are as narrow, but mostly by their priors, and do not count."
        return "\n".join([head, *(["Well determined, roughly:", *products] if products else [])])

    def methods(self) -> str:
        return (
            "Stiff directions are the principal components of the log parameters whose multiplicative "
            f"deviation is below {self.threshold:g} [Grabowski], and whose spread the data at least halved."
        )

    def headline(self) -> dict[str, Any]:
        return {"stiff_directions": len(self) if self.converged else None, "deviations": self.deviations}

    def tables(self) -> dict[str, pd.DataFrame]:
        import pandas as pd

        columns = {"deviation": self.deviations, "prior": np.exp(self._prior_spreads), "stiff": self._stiff}
        index = pd.RangeIndex(1, len(self.names) + 1, name="direction")
        deviations = pd.DataFrame(columns, index=index)
        return {"deviations": deviations, "directions": self.directions, "sparse_basis": self.sparse_basis}

    def problems(self) -> list[str]:
        found = [] if self.converged else [f"{NOT_COUNTED} Train for longer."]
        if self.left_out:
            found.append(f"These have draws that are not above 0, and are left out: {listed(self.left_out)}.")
        return found

    def plot(self) -> Figure:
        """The principal multiplicative deviations, beside the prior's along the same directions."""
        from netuq.plots.directions import deviations_figure

        return deviations_figure({"posterior": self.tables()["deviations"]}, self.threshold)

    def figures(self) -> dict[str, Figure]:
        from netuq.plots.directions import basis_figure

        bases = {"Stiff directions": self.directions, "Sparse basis": self.sparse_basis}
        return {"deviations": self.plot()} | ({"directions": basis_figure(bases)} if len(self) else {})

    def _frame(self, vectors: NDArray[np.float64]) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(vectors, pd.Index(self.names, name="parameter"), range(1, vectors.shape[1] + 1))


@dataclass
class StiffDirectionsAnalysis(Analysis[StiffDirections]):
    """Find the combinations of parameters that the data fix: the stiff directions, and their sparse basis."""

    posterior: PosteriorInput
    _: KW_ONLY
    threshold: Annotated[float, Option("A direction is stiff if it is fixed to within this factor.")] = (
        STIFF_BELOW
    )

    def prepare(self) -> Callable[[], StiffDirections]:
        if not self.threshold > 1:
            raise InputError(f"threshold is a factor, so it must be above 1, not {self.threshold:g}.")
        return self._directions

    def _directions(self) -> StiffDirections:
        problem, values = self.posterior.problem, self.posterior.values
        positive = (values > 0).all(axis=0) & ~problem.prior.switch
        grids = problem.prior.natural(problem.prior.quantile(_SHARES))[:, positive].T
        names = np.array(problem.names)
        return StiffDirections(
            provenance=self.posterior.provenance,
            names=tuple(names[positive].tolist()),
            logs=np.log(values[:, positive]),
            prior_variances=np.array(
                [np.log(grid[grid > 0]).var() if grid.max() > 0 else 0 for grid in grids]
            ),
            threshold=self.threshold,
            converged=self.posterior.converged,
            left_out=tuple(names[~positive].tolist()),
        )


def varimax(basis: NDArray[np.float64]) -> NDArray[np.float64]:
    """Orthonormal columns, rotated to maximise the sum of their entries' fourth powers.

    Each pair of columns is turned by its best angle in turn, which leaves a saddle where the usual iteration
    would stay on it.
    """
    basis = basis.copy()
    for _ in range(100):
        largest = 0.0
        for a, b in zip(*np.triu_indices(basis.shape[1], 1), strict=True):
            pair = basis[:, a] + 1j * basis[:, b]
            angle = float(np.angle((pair**4).sum())) / 4
            pair *= np.exp(-1j * angle)
            basis[:, a], basis[:, b], largest = pair.real, pair.imag, max(largest, abs(angle))
        if largest < 1e-6:
            break
    return basis[:, np.argsort(np.abs(basis).argmax(axis=0))] if basis.size else basis


def covariance(points: NDArray[np.float64]) -> NDArray[np.float64]:
    """That of points with a row each. It is 0 for a single point."""
    centred = points - points.mean(axis=0)
    return np.asarray(centred.T @ centred / max(len(points) - 1, 1))


def _signed(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """A direction's sign is arbitrary, so make its first sizeable entry positive."""
    if not vectors.size:
        return vectors
    first = (np.abs(vectors) > np.abs(vectors).max(axis=0) / 3).argmax(axis=0)
    return np.asarray(vectors * np.sign(vectors[first, range(vectors.shape[1])]))


def _product(direction: pd.Series) -> str:
    powers = direction / direction.abs().max()
    return " ".join(f"{name}^{power:.1f}" for name, power in powers[powers.abs() >= 0.25].items())


stiff_directions = analysis(StiffDirectionsAnalysis, "stiff_directions")
