"""Which settings a resumed run may change."""

from typing import Any

from allot.errors import UserError
from allot.plugins import HOW_TO_NAME, is_trusted
from allot.problems.registry import check_stored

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
ABSENT = object()


def resumed_config(stored: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """The stored config with what the user typed. Any other key may be repeated, but only with the value it had."""
    typed = {override.lstrip("+~").partition("=")[0] for override in given["overrides"]} - {"resume"}
    for key in sorted(typed):
        if key == "hardware":
            stored[key] = given[key] | {"threads": stored[key]["threads"]}
            continue
        if key in CHANGEABLE or key.startswith("hardware."):
            *parents, name = key.split(".")
            _lookup(stored, parents)[name] = _lookup(given, [*parents, name])
            continue
        path = ["choices", key] if key in given["choices"] else key.split(".")
        if key == "run_dir" or _lookup(stored, path) != _lookup(given, path):
            raise UserError(
                f"{key} cannot change when a run is resumed; only {', '.join(CHANGEABLE)} can. "
                "To train on from a policy with other settings, begin a new run with start_from=."
            )
    check_stored(stored["env"], {key.removeprefix("env."): None for key in typed})
    for group in ("agent", "curriculum", "network"):
        # A file must not choose code to import, so the user names a class from outside Allot again, or its plugin.
        target = stored[group].get("_target_")
        if target in (None, given[group].get("_target_")) or target.startswith(("allot.agents.", "allot.curricula.")):
            continue
        if not is_trusted(target):
            raise UserError(
                f"This run uses code from outside Allot. If you trust it, add {group}._target_={target} "
                f"or, for a plugin, {HOW_TO_NAME}."
            )
    return stored | {"overrides": given["overrides"]}


def _lookup(config: Any, path: list[str]) -> Any:
    for name in path:
        config = config.get(name, ABSENT) if isinstance(config, dict) else ABSENT
    return config
