"""The tuner's state in its folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from allot.errors import UserError
from allot.networks.policy import Policy, weights_of
from allot.online.control import Arm, Control
from allot.online.declarations import is_same
from allot.online.ledger import Ledger
from allot.online.student import Step, Student
from allot.online.trial import Trial
from allot.runs import tensor_files

FILE, FORMAT_VERSION = "tuner.pt", 1


def contents(control: Control, ledger: Ledger, unlearned: Iterable[Step]) -> dict[str, Any]:
    """What must be taken under the tuner's lock. It is quick: policies are frozen, so they can be copied afterwards."""
    return {
        "declared": control.panel.declared(),
        "arms": [arm and (arm.policy, arm.positions) for arm in (control.good, control.new)],
        "waiting": control.waiting,
        "trial": control.trial.state_dict(),
        "rng": control.rng.bit_generator.state,
        "ledger": ledger.state_dict(),
        "unlearned": list(unlearned),
    }


def completed(content: dict[str, Any], student: Student) -> dict[str, Any]:
    def weights(policy: Policy | None) -> Any:
        return policy and weights_of(policy.network)

    return content | {
        "kind": "tuner state",
        "format_version": FORMAT_VERSION,
        "arms": [arm and (weights(arm[0]), arm[1]) for arm in content["arms"]],
        "waiting": weights(content["waiting"]),
        "unlearned": list(map(tuple, content["unlearned"])),
        "network": student.agent.network.settings.model_dump(),
        "replay": student.settings.replay,
        "student": student.state_dict(),
    }


def written_at(folder: Path) -> int | None:
    return (folder / FILE).stat().st_mtime_ns if (folder / FILE).exists() else None


def read(folder: Path, declared: dict[str, Any], replay: int) -> dict[str, Any] | None:
    if not (folder / FILE).exists():
        return None
    saved = tensor_files.load(folder / FILE, "tuner state", FORMAT_VERSION)
    for name, now in (*declared.items(), ("replay", replay)):
        if not is_same(then := saved["declared"].get(name, saved["replay"]), now):
            raise UserError(f"{folder} holds a tuner with {name} {then}, not {now}. Keep those, or use a new folder.")
    return saved


def restore(saved: dict[str, Any], control: Control, ledger: Ledger, student: Student) -> None:
    """The service starts again from the last good policy's knobs. A trial goes on where it was."""

    def arm(weights: Any, positions: Any) -> Arm:
        policy = weights and student.policy(weights)
        return Arm(policy, positions if policy else control.panel.defaults)

    student.load_state_dict(saved["student"])
    ledger.load_state_dict(saved["ledger"])
    good, new = saved["arms"]
    control.good, control.new, control.trial = arm(*good), new and arm(*new), Trial(**saved["trial"])
    control.waiting = saved["waiting"] and student.policy(saved["waiting"])
    control.rng.bit_generator.state = saved["rng"]
    if not control.settings.shadow:
        control.positions = control.good.positions
        control.hand_over()
