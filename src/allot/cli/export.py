"""`allot export`"""

import os
from pathlib import Path
from typing import Any

from allot.cli.policies import PolicySource, load_policy
from allot.errors import UserError
from allot.runs import files
from allot.settings import Settings


class ExportSettings(Settings):
    policy: PolicySource
    out: str


def main(config: dict[str, Any]) -> Path:
    settings = ExportSettings.checked(config)
    out = Path(settings.out).expanduser()
    if out.suffix != ".onnx":
        raise UserError(f"out={out} must end in .onnx, as in out=policy.onnx.")
    policy = load_policy(settings.policy)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads it as it starts
    try:
        from allot.networks.export import to_onnx
        from allot.networks.export_check import check_export

        model = to_onnx(policy)
    except ModuleNotFoundError as error:
        raise UserError(f"Export needs {error.name}. Install Allot with its extra: pip install '.[export]'") from None
    checked = check_export(model, policy.network)
    with files.replacing(out) as file:
        file.write(model)

    for title, shapes in (("Inputs", checked.inputs), ("Outputs", checked.outputs)):
        print(f"{title}:", ", ".join(f"{name} [{', '.join(map(str, shape))}]" for name, shape in shapes.items()))
    print(
        f"On {checked.observations} random observations in onnxruntime, its largest difference from the policy is "
        f"{checked.largest_error:.1g}.\nThe model is in {out}"
    )
    return out
