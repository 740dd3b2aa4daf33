"""Randomly wired reaction networks, with their rates written a second time in NumPy."""

import numpy as np
from scipy.integrate import solve_ivp


class ReactionNetwork:
    """Binding, catalysis and conversion among `S0`, `S1` and so on, and a feed of `S0` that follows the time.

    Each reaction joins species at most `reach` apart. `speed` scales every catalysis.
    """

    def __init__(self, size, seed=0, reach=None):
        random = np.random.default_rng(seed)
        self.size, self.start = size, random.uniform(0.1, 1, size)
        first = np.arange(size)
        self.wires = (first + random.integers(1, reach or size, (3, 2, size))) % size
        self.constants = 10 ** random.uniform(-1, 1.5, (3, size))

    def antimony(self):
        lines = ["speed = 1", "feed: -> S0; 1 + cos(time)"]
        for i, value in enumerate(self.start):
            ((partner, bound), (enzyme, made), (changed, _)), k = self.wires[..., i], self.constants[:, i]
            lines += [
                f"S{i} = {value}",
                f"S{i} + S{partner} -> 2 S{bound}; {k[0]} * S{i} * S{partner}",
                f"S{i} -> S{made}; speed * {k[1]} * S{enzyme} * S{i} / (0.5 + S{i})",
                f"S{i} -> S{changed}; {k[2]} * S{i}",
            ]
        return "\n".join(lines)

    def course(self, times, speed=1.0):
        (partner, bound), (enzyme, made), (changed, _) = self.wires

        def rates(time, y):
            fluxes = self.constants * [y * y[partner], speed * y[enzyme] * y / (0.5 + y), y]
            targets = np.concatenate([partner, bound, made, changed, [0]])
            gains = np.concatenate([-fluxes[0], 2 * fluxes[0], fluxes[1], fluxes[2], [1 + np.cos(time)]])
            return np.bincount(targets, gains, self.size) - fluxes.sum(axis=0)

        return solve_ivp(rates, (0, times[-1]), self.start, "DOP853", times, rtol=1e-10, atol=1e-13).y.T
