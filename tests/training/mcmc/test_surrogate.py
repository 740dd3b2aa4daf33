from functools import partial

import numpy as np
import pytest

from netuq.sampling.metropolis import Walkers
from netuq.training.mcmc.proposals import RandomWalk
from netuq.training.mcmc.random_walk import Densities, Segment, Target, metropolis_steps
from netuq.training.mcmc.surrogate import quickened

STEP = partial(metropolis_steps, RandomWalk(0.0))


class Normal(Target):
    """A standard normal about `centre`. Its rough form lies `bias` further on, and costs next to nothing."""

    def __init__(self, centre=0.0, bias=0.4, cost=10**9):
        self.centre, self.bias, self.instructions, self.solves = centre, bias, cost, 0

    def __call__(self, points):
        self.solves += len(points)
        zeros = np.zeros(len(points))
        return Densities(zeros, -0.5 * (points[:, 0] - self.centre) ** 2, zeros.astype(bool))

    def work(self, points):
        return self.instructions * len(points)

    def roughened(self):
        return Normal(self.centre + self.bias, cost=1)


def test_steps_on_a_biased_rough_target_give_draws_of_the_exact_one():
    target, start = Normal(), np.zeros((200, 1))
    walkers = Walkers.start(start, 0, 0, 2.0)
    step = quickened(STEP, target, start)
    # The segment starts and ends between two draws, as a round does.
    kept = step(target, walkers, Segment(3, 2000, thin=8), np.random.default_rng(1))["kept"]
    assert kept.shape == (250, 200, 2) and target.solves < 2000 * 200 / 6
    draws, log_likelihood = kept[10:].reshape(-1, 2).T
    assert abs(draws.mean()) < 0.03 and draws.std() == pytest.approx(1, abs=0.03)
    assert log_likelihood == pytest.approx(-0.5 * draws**2)
    assert walkers.log_likelihood == pytest.approx(-0.5 * walkers.position[:, 0] ** 2)


@pytest.mark.parametrize("target", [Normal(bias=3), Normal(cost=1)])
def test_a_rough_target_that_is_far_off_or_no_quicker_is_not_used(target):
    assert quickened(STEP, target, np.zeros((4, 1))) is STEP
