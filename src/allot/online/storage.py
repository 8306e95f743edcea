"""The tuner's state in its folder."""

import copy
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from allot.errors import UserError
from allot.networks.build import build_network
from allot.networks.network import Scorer
from allot.networks.policy import Policy, weights_of
from allot.online.control import Arm, Control
from allot.online.declarations import Panel, is_same
from allot.online.dqn_learner import DQNLearner, Step
from allot.online.ledger import Ledger
from allot.online.trial import Trial
from allot.runs import tensor_files
from allot.surrogate.climber import Climber

FILE, FORMAT_VERSION = "tuner.pt", 2
MODEL = "model"  # stands for the model, where an arm has no network


def contents(control: Control, ledger: Ledger, unlearned: Iterable[Step]) -> dict[str, Any]:
    """What must be taken under the tuner's lock. Policies are frozen, so they can be copied afterwards."""
    beliefs = {"climber": control.climber.state_dict(), "safety": control.safety.state_dict()}
    return {
        "learner": control.learner,
        "arms": [arm and (arm.policy, arm.positions) for arm in (control.good, control.new)],
        "waiting": control.waiting,
        "trial": control.trial.state_dict(),
        "challenges": (control.challenges, control.next_challenge),
        "beliefs": _converted(beliefs, np.ndarray, torch.tensor),
        "rng": control.rng.bit_generator.state,
        "ledger": ledger.state_dict(),
        "unlearned": list(unlearned),
    }


def write(folder: Path, content: dict[str, Any], dqn: DQNLearner | None) -> None:
    """`content` is that of `contents`, with what the tuner was declared with."""

    def stored(policy: Policy | Climber | None) -> Any:
        if isinstance(policy, Policy):
            return {"network": policy.network.settings.model_dump(), "weights": weights_of(policy.network)}
        return policy and MODEL

    content = content | {
        "kind": "tuner state",
        "format_version": FORMAT_VERSION,
        "arms": [arm and (stored(arm[0]), arm[1]) for arm in content["arms"]],
        "waiting": stored(content["waiting"]),
        "unlearned": list(map(tuple, content["unlearned"])),
        "dqn": dqn and {"network": dqn.agent.network.settings.model_dump(), "state": dqn.state_dict()},
    }
    tensor_files.save(content, folder / FILE)


def written_at(folder: Path) -> int | None:
    return (folder / FILE).stat().st_mtime_ns if (folder / FILE).exists() else None


def read(folder: Path, declared: dict[str, Any]) -> dict[str, Any] | None:
    """What was learned holds only for the same knobs, signals and reward."""
    if not (folder / FILE).exists():
        return None
    saved = tensor_files.load(folder / FILE, "tuner state", FORMAT_VERSION)
    if saved["format_version"] == 1:
        saved = _from_format_1(saved)
    for name, then in saved["declared"].items():
        now = declared[name]
        if not (then == now if name == "reward" else is_same(then, now)):
            raise UserError(f"{folder} holds a tuner with {name} {then}, not {now}. Keep those, or use a new folder.")
    return saved


def _from_format_1(saved: dict[str, Any]) -> dict[str, Any]:
    """It had only the DQN, and recorded neither the reward's weights nor `start_from`."""

    def policy(weights: Any) -> Any:
        return weights and {"network": saved["network"], "weights": weights}

    return saved | {
        "learner": "dqn",
        "declared": saved["declared"] | {"replay": saved["replay"]},
        "start_from": None,
        "arms": [arm and (policy(arm[0]), arm[1]) for arm in saved["arms"]],
        "waiting": policy(saved["waiting"]),
        "dqn": {"network": saved["network"], "state": saved["student"]},
    }


def restore(saved: dict[str, Any], control: Control, ledger: Ledger, blank: Scorer) -> None:
    """The service starts again from the last good policy's knobs. A trial goes on where it was."""
    panel = control.panel

    def policy(stored: Any) -> Any:
        if stored is None or stored == MODEL:
            return stored and control.climber
        network = network_like(stored["network"], blank, panel)
        return Policy(network, panel.declared(), 1).with_weights(stored["weights"])

    def arm(stored: Any, positions: Any) -> Arm:
        return Arm(policy(stored), positions if stored else panel.defaults)

    ledger.load_state_dict(saved["ledger"])
    if "beliefs" in saved:
        beliefs = _converted(saved["beliefs"], torch.Tensor, torch.Tensor.numpy)
        control.climber.load_state_dict(beliefs["climber"])
        control.safety.load_state_dict(beliefs["safety"])
        control.challenges, control.next_challenge = saved["challenges"]
    good, new = saved["arms"]
    control.good, control.new, control.trial = arm(*good), new and arm(*new), Trial(**saved["trial"])
    control.waiting = policy(saved["waiting"])
    control.rng.bit_generator.state = saved["rng"]
    if not control.settings.shadow:
        control.positions = control.good.positions
        control.hand_over()


def network_like(settings: dict[str, Any], blank: Scorer, panel: Panel) -> Scorer:
    """Drawing weights borrows torch's global generator, so a copy of the blank network serves wherever it can."""
    return copy.deepcopy(blank) if settings == blank.settings.model_dump() else build_network(panel.spec, settings)


def fingerprint(policy: Policy) -> str:
    weights = weights_of(policy.network).values()
    return hashlib.sha256(b"".join(tensor.numpy().tobytes() for tensor in weights)).hexdigest()


def _converted(content: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """The same data, with each array of one kind converted to the other."""
    if isinstance(content, dict):
        return {key: _converted(value, kind, convert) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return type(content)(_converted(value, kind, convert) for value in content)
    return convert(content) if isinstance(content, kind) else content
