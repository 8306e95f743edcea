"""`allot export`: a policy as an ONNX model."""

import os
import sys
from pathlib import Path

from allot.errors import UserError
from allot.runs.files import disk_faults_explained
from allot.runs.ownership import single_file
from allot.settings import Settings
from allot.workflows.policies import PolicySource, load_policy


class ExportSettings(Settings):
    policy: PolicySource
    out: str


@disk_faults_explained()
def export(settings: ExportSettings) -> Path:
    out = Path(settings.out).expanduser()
    if out.suffix != ".onnx":
        raise UserError(f"out={out} must end in .onnx, as in out=policy.onnx.")
    output = single_file(out, "export")
    policy = load_policy(settings.policy)
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # onnxruntime reads it as it starts
    try:
        from allot.networks.export import to_onnx
        from allot.networks.export_check import check_export

        model = to_onnx(policy)
    except ModuleNotFoundError as error:
        if sys.version_info >= (3, 15):
            raise UserError(
                "ONNX export needs Python 3.14 for now, because onnxruntime has no build for a later one. "
                "Install Allot there with pip install '.[export]', and export this same policy."
            ) from None
        raise UserError(f"Export needs {error.name}. Install Allot with its extra: pip install '.[export]'") from None
    checked = check_export(model, policy.network)
    output.write({out.name: model})

    for title, shapes in (("Inputs", checked.inputs), ("Outputs", checked.outputs)):
        print(f"{title}:", ", ".join(f"{name} [{', '.join(map(str, shape))}]" for name, shape in shapes.items()))
    print(
        f"On {checked.observations} random observations in onnxruntime, its largest difference from the policy is "
        f"{checked.largest_error:.1g}.\nThe model is in {out}"
    )
    return out
