import pytest
import torch

from allot.agents.optimiser import Optimiser
from allot.networks import fused
from allot.networks.fused.dense import dense_stack
from allot.networks.layers import MLP, Memory
from allot.networks.packing import pack
from tests.runs import TINY, learner_of


def outputs_and_gradients(layer, *inputs):
    output = layer(*inputs)
    sources = [tensor for tensor in (*inputs, *layer.parameters()) if tensor.requires_grad]
    return output, *torch.autograd.grad((output * torch.arange(output.shape[1]).cos()).square().sum(), sources)


def assert_same_as_torch(monkeypatch, layer, *inputs):
    for parameter in layer.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    ours = outputs_and_gradients(layer, *inputs)
    with torch.no_grad():
        assert torch.equal(layer(*inputs), ours[0])
    monkeypatch.setattr(fused, "applies_to", lambda values: False)
    torch.testing.assert_close(ours, outputs_and_gradients(layer, *inputs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("activation", ["tanh", "relu"])
@pytest.mark.parametrize("inputs_learn", [False, True])
def test_the_dense_stack_agrees_with_torch(monkeypatch, activation, inputs_learn):
    torch.manual_seed(0)
    assert_same_as_torch(
        monkeypatch, MLP(5, [19, 7], activation, False), torch.randn(33, 5, requires_grad=inputs_learn)
    )


@pytest.mark.parametrize("steps", [1, 6])
def test_the_gru_agrees_with_torch(monkeypatch, steps):
    torch.manual_seed(0)
    inputs, memory = torch.randn(steps * 9, 5, requires_grad=True), torch.randn(9, 11, requires_grad=True)
    assert_same_as_torch(monkeypatch, Memory(5, 11), inputs, memory, torch.rand(steps, 9) < 0.3)


def test_the_candidates_layers_agree_with_torch(monkeypatch):
    learner = learner_of(TINY["ppo"])
    network, packed = learner.agent.network, pack(learner.envs.observation, torch.device("cpu"))
    torch.manual_seed(0)
    torch.nn.init.normal_(network.candidates.score.weight)

    def scores_and_gradients():
        scores, value, _ = network(packed, network.empty_memory(8), torch.ones(1, 8, dtype=torch.bool))
        return scores, *torch.autograd.grad(scores.logsumexp(1).sum() + value.sum(), list(network.parameters()))

    ours = scores_and_gradients()
    monkeypatch.setattr(fused, "applies_to", lambda values: False)
    torch.testing.assert_close(ours, scores_and_gradients(), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_tanh_is_close_everywhere():
    values = torch.cat([torch.linspace(-12, 12, 100_001), torch.tensor([-1e30, 1e30])])[:, None]
    ours = dense_stack(values, [torch.ones(1, 1), torch.zeros(1)], is_tanh=True)
    assert (ours - values.tanh()).abs().max() < 1e-6


def test_the_optimiser_is_adam_with_clipping():
    torch.manual_seed(0)
    ours, theirs, inputs = torch.nn.Linear(3, 2), torch.nn.Linear(3, 2), torch.randn(8, 3)
    theirs.load_state_dict(ours.state_dict())
    optimiser, adam = Optimiser(ours, 0.5), torch.optim.Adam(theirs.parameters(), 0.1, eps=1e-6)
    for _ in range(20):
        optimiser.descend(ours(inputs).square().mean(), 0.1)
        adam.zero_grad()
        theirs(inputs).square().mean().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.5)
        adam.step()
    torch.testing.assert_close(ours.weight, theirs.weight, atol=1e-4, rtol=0)
