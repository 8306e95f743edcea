import math

import numpy as np
import pytest
import torch
from torch import tensor

from allot.agents.losses import clipped_surrogate, entropy, munchausen_bonus, next_value, soft_maximum, td_loss
from allot.agents.returns import generalised_advantages, n_step_returns
from allot.agents.sampling import NO_LEGAL_ACTION, sample_actions
from allot.agents.schedule import Schedule
from allot.networks.packing import MASKED


def column(*values, kind=np.float32):
    return np.array(values, kind)[:, None]


def flags(*values):
    return column(*values, kind=bool)


@pytest.mark.parametrize("temperature", [0.0, 0.03])
@pytest.mark.parametrize("choosing", [[1.0, 100.0], [-5.0, 7.0]], ids=["plain", "double"])
def test_an_illegal_action_never_enters_a_target(choosing, temperature):
    value = next_value(tensor([[1.0, 100.0]]), tensor([choosing]), tensor([[True, False]]), temperature)
    assert 0.9 * value.item() == pytest.approx(0.9)


def test_double_targets_choose_with_one_network_and_value_with_the_other():
    assert next_value(tensor([[1.0, 100.0]]), tensor([[3.0, 2.0]]), tensor([[True, True]])).item() == 1


def test_soft_values_on_paper():
    q = tensor([[0.0, 0.5 * math.log(3), MASKED]])  # at temperature 0.5 the policy is 1/4, 3/4
    assert soft_maximum(q, 0.5).item() == pytest.approx(0.5 * math.log(4))
    assert next_value(q, q, q > MASKED, 0.5).item() == pytest.approx(0.5 * math.log(4))
    assert munchausen_bonus(q, tensor([0]), 0.5, 0.9).item() == pytest.approx(0.9 * 0.5 * math.log(0.25))
    assert munchausen_bonus(tensor([[0.0, 50.0]]), tensor([0]), 0.5, 0.9).item() == pytest.approx(-0.9)


def test_the_surrogate_clips_only_in_the_policys_favour():
    ratio, advantage = tensor([2.0, 2.0, 0.5, 9.0]), tensor([1.0, -1.0, -1.0, 1000.0])
    loss = clipped_surrogate(ratio.log(), advantage, tensor([1.0, 1.0, 1.0, 0.0]), clip=0.2)
    assert loss.item() == pytest.approx(-(1.2 - 2.0 - 0.8) / 3)


def test_td_loss_skips_steps_of_no_weight():
    assert td_loss(tensor([0.5, 3.0, 99.0]), torch.zeros(3), tensor([1.0, 1.0, 0.0]), 1).item() == (0.125 + 2.5) / 2


@pytest.mark.parametrize("legal", [0, 1, 2, 2000])
def test_large_logits_and_few_legal_actions_stay_finite(legal):
    logits = (50 * torch.randn(4, 2000, generator=torch.Generator().manual_seed(0))).requires_grad_()
    mask = (torch.arange(2000) < legal).expand(4, -1)
    scores = logits.where(mask, MASKED)
    log_policy = scores.log_softmax(1)
    terms = [entropy(log_policy), next_value(scores, scores, mask, 0.01), soft_maximum(scores, 0.01)]
    loss = clipped_surrogate(log_policy[:, 0], torch.ones(4), torch.ones(4), 0.2) + sum(terms).sum()
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()
    assert not logits.grad[~mask].any()


@pytest.mark.parametrize(
    ("terminated", "closing", "expected"),
    [
        ((0, 0, 0, 0), (0, 0, 0, 0), (1 + 0.5 * 2 + 0.25 * 1000, 0.125, 3)),
        ((0, 1, 0, 0), (0, 0, 0, 0), (2.0, 0.0, 2)),  # an ending: the next episode's 1000 stays out
        ((0, 0, 0, 0), (0, 0, 1, 0), (2.0, 0.25, 2)),  # a time limit: the closing observation is valued
        ((0, 0, 0, 0), (1, 0, 0, 0), (0.0, 1.0, 0)),  # no transition at all
    ],
)
def test_n_step_returns_stop_where_the_episode_does(terminated, closing, expected):
    # Time 7 lies at row 3 of a ring of 4.
    arrays = (np.roll(array, -1, 0) for array in (column(1, 2, 1000, 5), flags(*terminated), flags(*closing)))
    assert tuple(part[0] for part in n_step_returns(*arrays, np.array([7]), np.array([0]), 3, 0.5)) == expected


@pytest.mark.parametrize(("terminated", "target"), [(0, 1 + 7 * 0.9), (1, 1.0)])
def test_advantages_do_not_leak_across_episodes(terminated, target):
    # The last observation is worth 7; the next episode starts at -100 and pays 1,000.
    reward, value = column(1, 0, 1000), column(0, 7, -100, 0)
    advantages = generalised_advantages(reward, value, flags(terminated, 0, 0), flags(0, 1, 0), 0.9, 0.95)
    assert advantages[:, 0] == pytest.approx([target, 0, 1100])


def test_advantages_on_paper():
    advantages = generalised_advantages(column(1, 2), column(3, 4, 8), flags(0, 0), flags(0, 0), 0.5, 0.5)
    assert advantages[:, 0].tolist() == [0 + 0.25 * 2, 2]


@pytest.mark.parametrize(
    ("temperature", "epsilon", "shares"),
    [(0, 0, [0, 0, 1]), (0, 1, [0, 0.5, 0.5]), (2, 0, [0, 0.25, 0.75]), (2, 0.5, [0, 0.375, 0.625])],
)
def test_sampling_follows_the_scores_and_never_an_illegal_favourite(temperature, epsilon, shares):
    scores, mask = (
        np.tile(np.float32([1e6, 0, 2 * math.log(3)]), (20_000, 1)),
        np.tile([False, True, True], (20_000, 1)),
    )
    actions = sample_actions(
        scores, mask, float(temperature), float(epsilon), np.random.default_rng(0).random((20_000, 2))
    )
    assert 0 not in actions
    assert np.bincount(actions) / len(actions) == pytest.approx(shares, abs=0.01)


def test_sampling_reports_an_empty_mask():
    assert (
        sample_actions(np.zeros((1, 2), np.float32), np.zeros((1, 2), bool), 1.0, 1.0, np.zeros((1, 2)))
        == NO_LEGAL_ACTION
    )


def test_a_schedule_holds_its_last_value():
    schedule = Schedule(start=1, end=0.2, over=0.5)
    assert [schedule.at(progress) for progress in (0, 0.25, 0.5, 3)] == pytest.approx([1, 0.6, 0.2, 0.2])
    assert Schedule.model_validate(0.3).at(0.7) == 0.3
