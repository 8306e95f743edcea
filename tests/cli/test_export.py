"""`allot export`. Tracing takes seconds, so each network here has several of the parts."""

import json
import sys
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch

if sys.version_info >= (3, 15):
    pytest.importorskip("onnxruntime", reason="it has no build for this Python")

import onnxruntime

import allot
from allot.envs.interface import Observation, Spec
from allot.networks.build import build_network
from allot.networks.export_check import check_export
from allot.networks.network import Output, Scorer
from allot.networks.policy import Policy
from allot.problems.registry import make_problem
from tests import runs

pytestmark = pytest.mark.usefixtures("in_tmp")
SMALL = {"hidden": [8], "candidate_width": 8}


def policy_of(spec, **changes):
    """Its weights are large and its normaliser has moved, so that every part shows in the choice."""
    network = build_network(spec, changes if "table" in changes else runs.config_of("")["network"] | SMALL | changes)
    generator = torch.Generator().manual_seed(0)
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor.copy_(torch.randn(tensor.shape, generator=generator) / 3)
    if network.normaliser is not None:
        network.normaliser.variance.abs_()
    return Policy(network, {"name": "test"}, 1)


def test_a_recurrent_model_plays_the_policys_episodes_with_any_number_of_slots(capsys):
    policy = policy_of(make_problem("scheduling").spec, gru=4, normalise=True, layer_norm=True, separate_value=True)
    policy.save(Path("policy.pt"))
    runs.allot("export policy=policy.pt out=models/policy.onnx")
    assert "action_mask [lanes, slots], memory [lanes, 8]" in capsys.readouterr().out
    assert str(runs.ROOT).encode() not in Path("models/policy.onnx").read_bytes()

    session = onnxruntime.InferenceSession("models/policy.onnx")
    facts = session.get_modelmeta().custom_metadata_map
    assert json.loads(facts.pop("feature_names"))[0] == "is_deferral" and "free_gpus" in facts.pop("context_names")
    assert facts == {"problem": "test", "feature_version": "1", "step": "0"}
    envs, memory = gymnasium.make_vec("allot/Scheduling-v0", 3, slots=200), np.zeros((3, 8), np.float32)
    (observation, _), first, ended, episodes = envs.reset(seed=0), np.ones(3, bool), np.zeros(3, bool), 0
    while episodes < 6:
        memory[first] = 0
        inputs = observation | {"action_mask": observation["action_mask"].astype(bool), "memory": memory}
        action, memory = session.run(["action", "next_memory"], inputs)
        assert action.tolist() == policy.act(observation, first).tolist()
        first, (observation, _, ended, _, _) = ended, envs.step(action)
        episodes += ended.sum()


@pytest.mark.parametrize(
    ("spec", "settings", "contexts"),
    [
        (Spec(243, 3, 0, True, (9, 9, 3), 255.0), {"conv": 2}, np.random.default_rng(0).integers(256, size=(5, 243))),
        (Spec(5, 3, buckets=(("cell", tuple("abcde")),)), {"table": True}, np.eye(5)),
    ],
    ids=["conv", "table"],
)
def test_with_fixed_actions_a_model_never_takes_its_favourite_when_that_is_masked(spec, settings, contexts):
    policy, contexts = policy_of(spec, **settings), contexts.astype(np.float32)
    mask = np.arange(3) != policy.act(contexts)[:, None]
    model = allot.export(policy).read_bytes()
    (action,) = onnxruntime.InferenceSession(model).run(["action"], {"context": contexts, "action_mask": mask})
    assert mask[range(5), action].all()
    assert action.tolist() == policy.act(Observation(contexts, np.zeros((5, 3, 0)), mask)).tolist()

    next(iter(policy.network.state_dict().values())).add_(0.01)
    with pytest.raises(allot.UserError, match="differs from the policy"):
        check_export(model, policy.network)


class Branching(Scorer):
    def __init__(self):
        super().__init__(Spec(2, 2), None)
        self.layer = torch.nn.Linear(2, 2)

    def forward(self, packed, memory, first):
        scores = self.layer(packed.context) if packed.context.sum() > 0 else packed.context
        return Output(scores, scores[:, 0], memory)


def test_what_cannot_be_exported_gets_a_message_and_no_file(monkeypatch):
    policy = Policy(Branching(), {"name": "test"}, 1)
    with pytest.raises(allot.UserError, match="must end in .onnx"):
        allot.export(policy, out="policy.pt")
    with pytest.raises(allot.UserError, match="cannot export Branching"):
        allot.export(policy)
    monkeypatch.delitem(sys.modules, "allot.networks.export_check")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(allot.UserError, match=r"needs onnxruntime.*\[export\]"):
        allot.export(policy)
    assert not list(Path().iterdir())
