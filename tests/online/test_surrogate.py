import numpy as np
import pytest

from allot.surrogate.gaussian_process import GaussianProcess, Points
from allot.surrogate.grid import Grid
from allot.surrogate.model import RewardModel
from allot.surrogate.rows import MOST_ROWS

RNG = np.random.default_rng(0)
POINTS = Points(RNG.random((30, 2)), RNG.normal(size=(30, 1)), np.arange(30) * 50.0)
REWARDS, NOISE = np.sin(4 * POINTS.knobs[:, 0]) + POINTS.signals[:, 0], np.full(30, 0.01)


def part(points, which):
    return Points(*(column[which] for column in points))


def test_adding_a_point_equals_fitting_with_it():
    whole, grown = GaussianProcess(2, 1), GaussianProcess(2, 1)
    whole.fit(POINTS, REWARDS, NOISE)
    grown.fit(part(POINTS, slice(29)), REWARDS[:29], NOISE[:29])
    grown.add(part(POINTS, slice(29, 30)), REWARDS[29], NOISE[29])
    asked = Points(POINTS.knobs, np.zeros((30, 1)), np.zeros(30))
    assert np.array(grown.compare(asked)) == pytest.approx(np.array(whole.compare(asked)), abs=1e-6)


def test_fitting_finds_the_knob_that_matters():
    process = GaussianProcess(2, 1)
    process.fit(POINTS, REWARDS, NOISE, improvements=30)
    gains, deviations = process.compare(
        Points(np.array([[0, 0.2], [0.4, 0.2], [0, 0.8]]), np.zeros((3, 1)), np.zeros(3))
    )
    assert gains == pytest.approx([0, np.sin(1.6), 0], abs=0.2) and deviations[0] < 1e-6 < deviations[1]


@pytest.mark.parametrize("knobs", [1, 64])
def test_memory_stays_bounded_and_keeps_the_defaults(knobs):
    rng, model = np.random.default_rng(0), RewardModel(Grid([10] * knobs, (0,) * knobs), 1)
    for step in range(500):
        setting = tuple(rng.integers(1, 10, knobs).tolist()) if step >= 8 else (0,) * knobs
        model.observe(np.ones(1), setting, setting[0] + rng.normal(), np.ones(1))
        assert len(model.rows) < 1.2 * MOST_ROWS
    assert (model.rows.settings == 0).all(1).any()


def test_a_signal_that_follows_the_knobs_is_not_taken_for_the_load():
    rng, model, signals = np.random.default_rng(0), RewardModel(Grid([5], (0,)), 2), np.ones(2)
    for step in range(160):
        load, workers = 2 + np.sin(step / 20), step // 5 % 2 * 3
        reward = load * (1 + workers) + rng.normal(0, 0.1)
        model.observe(signals, (workers,), reward, signals := np.array([reward, load + rng.normal(0, 0.05)]))
    assert model.loads == [1]
