"""Going on with a stored run: which settings may change, and its learner as it was."""

from typing import Any

from allot.errors import UserError
from allot.networks.policy import loaded_exposures
from allot.plugins import HOW_TO_NAME, is_trusted
from allot.problems.registry import as_of_today, check_stored
from allot.runs.folder import RunFolder
from allot.secrets import SECRETS_KEY, keep_secret, variables_in
from allot.settings import dotted, key_of, nested, overlay
from allot.training.learner import Learner
from allot.workflows.learner import TrainSettings, build_learner

CHANGEABLE = (
    "steps",
    "max_seconds",
    "validate_every",
    "checkpoint_every",
    "keep_checkpoints",
    "hardware",
    "tracking.enabled",
    "tracking.patience_seconds",
    "env.data",  # the file may have moved; its hash must be the same
)
# A run of format 1 may have read its file by a guess, which a reader now asks the user to settle.
SETTLE_A_GUESS = ("env.columns.", "env.day_first", "env.decimal_comma", "env.time_format", "env.time_zone", "env.unit")
ABSENT = object()


def resumed_settings(stored: dict[str, Any], given: TrainSettings, began_in_format_1: bool) -> TrainSettings:
    """The stored settings with what the user typed. Any other key may be repeated, but only with the value it had."""
    typed_config, stored = given.as_config(), stored | {"env": as_of_today(stored["env"])}
    stored_secrets = dotted({"env": {SECRETS_KEY: stored["env"].get(SECRETS_KEY)}})
    secrets = {key: reference for key, reference in stored_secrets.items() if variables_in(reference)}
    changes = {}
    for key in sorted(given.typed_keys - {"resume"}):
        path = ["choices", key] if key in given.choices else key.split(".")
        was_unset = _lookup(stored, path) in (None, ABSENT, "auto")
        settles_a_guess = began_in_format_1 and was_unset and key.startswith(SETTLE_A_GUESS)
        if key == "hardware":
            stored = stored | {key: typed_config[key] | {"threads": stored[key]["threads"]}}
        elif key in CHANGEABLE or key in secrets or key.startswith("hardware.") or settles_a_guess:
            changes[key] = _lookup(typed_config, path)
        elif key == "run_dir" or _lookup(stored, path) != _lookup(typed_config, path):
            raise UserError(
                f"{key} cannot change when a run is resumed; only {', '.join(CHANGEABLE)} can. "
                "To train on from a policy with other settings, begin a new run with start_from=."
            )
    check_stored(stored["env"], {key.removeprefix("env.") for key in given.typed_keys} - {SECRETS_KEY})
    _refuse_foreign_code(stored, typed_config)
    overrides = [f"{key}={secrets[key]}" if (key := key_of(each)) in secrets else each for each in given.overrides]
    config = overlay(stored, keep_secret(nested(changes), like=stored)) | {"overrides": overrides}
    return TrainSettings.checked({key: value for key, value in config.items() if key != "data_hash"})


def _refuse_foreign_code(stored: dict[str, Any], typed: dict[str, Any]) -> None:
    """A file must not choose code to import, so the user names a class from outside Allot again, or its plugin."""
    for group in ("agent", "curriculum", "network"):
        target = stored[group].get("_target_")
        if target in (None, typed[group].get("_target_")) or target.startswith(("allot.agents.", "allot.curricula.")):
            continue
        if not is_trusted(target):
            raise UserError(
                f"This run uses code from outside Allot. If you trust it, add {group}._target_={target} "
                f"or, for a plugin, {HOW_TO_NAME}."
            )


def _lookup(config: Any, path: list[str]) -> Any:
    for name in path:
        config = config.get(name, ABSENT) if isinstance(config, dict) else ABSENT
    return config


def restored_learner(
    settings: TrainSettings, folder: RunFolder, stored: dict[str, Any]
) -> tuple[Learner, dict[str, Any] | None]:
    """The learner at the last checkpoint, and the rest of that checkpoint. Nothing in the folder has changed yet."""
    checkpoint = folder.load_checkpoint()
    folder.claim_all()
    learner = build_learner(settings, loaded_exposures(checkpoint.get("inherited", [])) if checkpoint else None)
    if learner.problem.source.data_hash != stored["data_hash"]:
        raise UserError(
            f"env.data={settings.env.get('data')} is not the file this run was started on. "
            f"To train on with newer data, begin a new run with start_from={folder.path}."
        )
    if checkpoint is None:
        return learner, None

    state = checkpoint.pop("learner")
    checkpoint["other_ranks"] = state.get("other_ranks", [])
    if (processes := len(checkpoint["other_ranks"]) + 1) != learner.ranks.size:
        raise UserError(f"This run began with hardware.processes={processes}, and must go on with as many.")
    if settings.steps < min(state["step"], stored["steps"]):
        raise UserError(f"steps={settings.steps} is behind the run, which is at {state['step']:,}.")
    try:
        learner.load_state_dict(state)
    except LookupError, RuntimeError, ValueError:
        raise folder.foreign_checkpoint() from None
    return learner, checkpoint
