"""Says which attractors of different parameter sets are the same one, moved."""

import numpy as np

from netuq.simulation.attractors.flows import Floats

_FORBIDDEN = 1e12


def matched(sets: list[tuple[Floats, Floats]], reach: float) -> list[list[int]]:
    """A group for each attractor of each set, given their measured means and whether they cycle.

    The sets with the most attractors come first, and found the groups. Each further set is paired with the
    groups at the least total distance. One founds a group if none of its kind is left within `reach`.
    """
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    members: list[list[int]] = [[] for _ in sets]
    sums, sizes, kinds = np.empty((0, sets[0][0].shape[1])), np.empty(0), np.empty(0)
    for at in sorted(range(len(sets)), key=lambda at: -len(sets[at][0])):
        points, cycling = sets[at]
        centres, groups = sums / sizes[:, None], np.full(len(points), -1)
        apart = (cycling[:, None] != kinds) | (cdist(points, centres, "chebyshev") > reach)
        rows, columns = linear_sum_assignment(np.where(apart, _FORBIDDEN, cdist(points, centres)))
        groups[rows] = np.where(apart[rows, columns], -1, columns)
        new = groups < 0
        groups[new] = len(sizes) + np.arange(new.sum())
        sums, sizes = np.vstack([sums, 0 * points[new]]), np.append(sizes, np.zeros(new.sum()))
        kinds = np.append(kinds, cycling[new])
        sums[groups] += points
        sizes[groups] += 1
        members[at] = groups.tolist()
    return members
