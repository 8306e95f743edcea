"""`allot export`: a policy as an ONNX model, or a tuned rule in the form that its problem deploys."""

import os
import sys
from pathlib import Path

from allot.errors import UserError
from allot.evaluation.choice import POLICY
from allot.evaluation.rule_book import RuleBook
from allot.evaluation.saved import Saved
from allot.networks.policy import Policy
from allot.problems.protocols import Deploys, RuleToDeploy
from allot.problems.registry import as_of_today, problem_class
from allot.runs.files import disk_faults_explained
from allot.runs.ownership import Output, single_file
from allot.settings import Settings, nearest
from allot.workflows.policies import PolicySource, followed, load_saved

ONNX = "onnx"


class ExportSettings(Settings):
    policy: PolicySource
    format: str
    rule: str | None
    out: str | None


@disk_faults_explained()
def export(settings: ExportSettings) -> Path:
    return _export_model(settings) if settings.format == ONNX else _export_rule(settings)


def _export_model(settings: ExportSettings) -> Path:
    out = Path(settings.out or "policy.onnx").expanduser()
    if out.suffix != ".onnx":
        raise UserError(f"out={out} must end in .onnx, as in out=policy.onnx. For a folder of settings, give format=.")
    output = single_file(out, "export")
    policy = load_saved(settings.policy)
    if not isinstance(policy, Policy):
        raise UserError(
            f"{settings.policy} holds tuned rules, and no policy to write as a model. `allot train` makes one."
            f"{_offer_format(policy)}"
        )
    name, _ = followed(policy, settings.rule)
    if name != POLICY and settings.rule is not None:
        raise UserError(f"rule={name} is not a network, so it has no ONNX form. Leave it out.{_offer_format(policy)}")
    if name != POLICY:  # programs that ask for a model rely on getting one
        print(f"The rule {name} is recommended, not the policy. This model is the policy.{_offer_format(policy)}")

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


def _export_rule(settings: ExportSettings) -> Path:
    saved = load_saved(settings.policy)
    problem = problem_class(saved.env["name"])
    if not isinstance(problem, Deploys) or problem.deploys_as != settings.format:
        formats = [ONNX, *([problem.deploys_as] if isinstance(problem, Deploys) else [])]
        raise UserError(
            f"format={settings.format} does not apply to env={saved.env['name']}, which exports as "
            f"{' or '.join(formats)}.{nearest(settings.format, formats)}"
        )
    out = Path(settings.out or settings.format).expanduser()
    if out.suffix == ".onnx":
        raise UserError(f"format={settings.format} writes a folder. Name one, as in out={settings.format}.")

    chosen = _rule_to_deploy(saved, settings)
    files, notes = problem.deployment(chosen)
    output = Output(out, f"export format={settings.format}")
    output.write(files)
    output.remove(set(output.own_files()) - set(files))  # of another rule, exported here before
    print(chosen.reason, *notes, f"Written to {out}: {', '.join(files)}", sep="\n")
    return out


def _rule_to_deploy(saved: Saved, settings: ExportSettings) -> RuleToDeploy:
    rules = saved.rules
    if not rules.get("deployment"):
        evaluate = f"allot evaluate env={saved.env['name']} env.data={saved.env.get('data') or 'FILE'} out=advice"
        raise UserError(
            f"This was saved by an earlier Allot, without what format={settings.format} needs. "
            f"Run `{evaluate}`, and then export policy=advice."
        )
    cannot = f"format={settings.format} cannot run a policy"
    if settings.rule == POLICY:
        raise UserError(f"rule=policy: {cannot}. Leave rule= out for the best rule that keeps the guards.")
    rules_alone = RuleBook(saved.env, rules, saved.data_hash, ())  # so that no message offers rule=policy
    name, reason = followed(rules_alone, settings.rule)
    if name == POLICY:
        name = rules["proposed"]
        reason = (
            f"The policy is recommended, but {cannot}. In its place this follows the rule {name}, "
            "which validation chose among the rules that keep the guards."
        )
    return RuleToDeploy(
        name=name,
        parameters=rules["parameters"][name],
        reason=reason,
        warnings=tuple(rules.get("warnings", {}).get(name, ())),
        was_asked_for=settings.rule is not None,
        source=settings.policy if isinstance(settings.policy, str) else "RUN",
        settings=as_of_today(saved.env),
        facts=rules["deployment"],
    )


def _offer_format(saved: Saved) -> str:
    if not saved.rules.get("deployment"):
        return ""
    problem = problem_class(saved.env["name"])
    return f" To export a rule, give format={problem.deploys_as}." if isinstance(problem, Deploys) else ""
