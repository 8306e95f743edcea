import numpy as np
import pytest
import torch

from allot.envs.interface import Observation, Spec
from allot.networks.build import build_network
from allot.networks.layers import Memory, RunningMoments
from allot.networks.packing import MASKED, pack
from tests.runs import config_of

CPU = torch.device("cpu")
SPEC = Spec(context=3, slots=6, features=4)


def network_of(**changes):
    return build_network(SPEC, config_of("")["network"] | changes)


def observation_of(rng):
    mask = rng.random((5, 6)) < 0.6
    mask[:, 2] = True
    return Observation(rng.normal(size=(5, 3)).astype(np.float32), rng.normal(size=(5, 6, 4)).astype(np.float32), mask)


def run(network, observation):
    return network(pack(observation, CPU), network.empty_memory(5), torch.ones(1, 5).bool())


@pytest.mark.parametrize("changes", [{}, {"gru": 4, "separate_value": True, "layer_norm": True}])
def test_padding_order_and_the_number_of_slots_do_not_count(changes):
    rng, network = np.random.default_rng(0), network_of(**changes)
    context, candidates, mask = observation = observation_of(rng)
    places = rng.permutation(40)[:6]
    rubbish, wide_mask = np.full((5, 40, 4), np.nan, np.float32), np.zeros((5, 40), bool)
    rubbish[:, places], wide_mask[:, places] = np.where(mask[..., None], candidates, np.inf), mask
    plain, shuffled = run(network, observation), run(network, Observation(context, rubbish, wide_mask))
    assert torch.allclose(plain.scores, shuffled.scores[:, places], atol=1e-6)
    assert torch.allclose(plain.value, shuffled.value, atol=1e-6)
    assert (shuffled.scores[~wide_mask] == MASKED).all()


def test_pooling_and_spreading_have_the_right_gradients():
    packed = pack(observation_of(np.random.default_rng(0)), CPU)
    assert torch.autograd.gradcheck(packed.mean, packed.rows.double().requires_grad_())
    assert torch.autograd.gradcheck(packed.spread, packed.context.double().requires_grad_())


def test_no_gradient_crosses_an_episodes_start():
    inputs = torch.ones(5, 2, requires_grad=True)
    first = torch.tensor([True, False, True, False, False]).unsqueeze(1)
    Memory(2, 3)(inputs, torch.ones(1, 3), first)[-1].sum().backward()
    assert inputs.grad.any(1).tolist() == [False, False, True, True, True]


def test_running_moments_are_those_of_all_batches():
    values, moments = torch.arange(24.0).square().view(3, 4, 2), RunningMoments((2,))
    for batch in values:
        moments.observe(batch)
    assert torch.allclose(moments.mean, values.mean((0, 1)))
    assert torch.allclose(moments.variance, values.var((0, 1), correction=0))
