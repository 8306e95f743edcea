"""`allot train`: from a composed config to the objects of a run."""

from contextlib import nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import torch
from hydra.core.hydra_config import HydraConfig

from allot.agents.agent import Agent
from allot.cli.followers import followers
from allot.cli.policies import load_policy
from allot.cli.resume import resumed_config
from allot.curricula.curriculum import Curriculum, Levels
from allot.errors import UserError
from allot.evaluation.results import Results
from allot.evaluation.saved import check_fit
from allot.evaluation.terminal import make_console
from allot.networks.build import build_network
from allot.networks.network import Scorer
from allot.networks.policy import Policy
from allot.plugins import class_at
from allot.problems.problem import Problem
from allot.problems.registry import changed_keys, make_problem, refuse_idle, require_trainable
from allot.training.folder import RunFolder
from allot.training.hardware import move_to_hardware
from allot.training.learner import Learner
from allot.training.ranks import Ranks
from allot.training.run import train
from allot.training.settings import RunSettings

GROUPS = ("env", "agent", "network", "curriculum")


class Run(NamedTuple):
    folder: Path
    policy: Policy  # the best on validation
    results: Results  # on the test instances


def main(config: dict[str, Any]) -> None:
    run(config, HydraConfig.get())


def run(config: dict[str, Any], hydra: Any) -> Run:
    """`hydra` is Hydra's account of the config: what was typed and chosen."""
    resume, run_dir, config = config["resume"], config["run_dir"], run_config(config, hydra)
    if resume is None:
        learner, saved = build_learner(config), None
        folder = _new_folder(run_dir, config)
    else:
        folder = RunFolder(Path(resume).expanduser())
        stored, saved = folder.load_config(), folder.load_state()
        stored_steps, config = stored["steps"], resumed_config(stored, config)
        learner = build_learner(config, resuming=saved is not None)
        if saved and learner.settings.steps < min(saved["learner"]["step"], stored_steps):
            raise UserError(
                f"steps={learner.settings.steps} is behind the run, which is at {saved['learner']['step']:,}."
            )
        if learner.problem.source.data_hash != config["data_hash"]:
            raise UserError(f"env.data={config['env']['data']} is not the file this run was started on.")
    results = train_in(folder, learner, config, saved)
    return Run(folder.path, Policy.load(folder.path), results)


def run_config(composed: dict[str, Any], hydra: Any) -> dict[str, Any]:
    """What a run records: its settings, what was typed and what was chosen, but not where it lies."""
    config = {key: value for key, value in composed.items() if key not in ("resume", "run_dir")}
    config["env"].pop("_target_", None)  # a run keeps only its problem's name
    config["overrides"] = [override.removeprefix("++") for override in hydra.overrides.task]
    config["choices"] = {group: name for group, name in hydra.runtime.choices.items() if "/" not in group}
    return config


def train_in(folder: RunFolder, learner: Learner, config: dict[str, Any], saved: dict[str, Any] | None) -> Results:
    if learner.problem.source.file is not None:
        config["env"]["data"] = str(learner.problem.source.file.path.resolve())
    config["data_hash"] = learner.problem.source.data_hash
    others = saved["learner"].pop("other_ranks", []) if saved else []
    if saved and len(others) + 1 != learner.ranks.size:
        raise UserError(f"This run began with hardware.processes={len(others) + 1}, and must go on with as many.")
    with followers(learner.ranks, config, others) if learner.ranks.size > 1 else nullcontext():
        return train(learner, folder, config, make_console(), saved)


def build_learner(config: dict[str, Any], resuming: bool = False, rank: int = 0) -> Learner:
    """Check every setting and read the data, so that a mistake is found before any run exists."""
    recorded_only = ("overrides", "choices", "data_hash")
    settings = RunSettings.checked({key: value for key, value in config.items() if key not in GROUPS + recorded_only})
    agent_class, agent_settings = _class_and_settings(config, "agent", Agent)
    curriculum_class, curriculum_settings = _class_and_settings(config, "curriculum", Curriculum)

    problem = make_problem(**config["env"])
    refuse_idle(problem, changed_keys(problem.settings))
    require_trainable(problem)
    if "network.candidate_width" in str(config.get("overrides")) and not problem.spec.features:
        raise UserError("network.candidate_width does nothing here: this problem's actions have no features.")
    torch.set_num_threads(1)  # the last bits of the first weights depend on it
    if "_target_" in config["network"]:  # the user chose it, so it may be imported; `build_network` trusts no file
        class_at(config["network"]["_target_"], Scorer, "network._target_")
    network = build_network(problem.spec, config["network"], settings.seed)
    if settings.start_from is not None and not resuming:
        _take_weights(network, settings.start_from, problem)
    ranks = Ranks(rank, settings.hardware.processes)
    move_to_hardware(network, settings.hardware, getattr(agent_settings, "batch", 0), rank)
    levels = Levels(problem.source.levels, problem.source.level, problem.can_randomise)
    curriculum = curriculum_class(curriculum_settings, levels, settings.schedule_steps)
    agent = agent_class(agent_settings, network, ranks.seed(settings.seed))
    return Learner(problem, agent, curriculum, settings, ranks)


def _class_and_settings(config: dict[str, Any], group: str, base: Any) -> tuple[Any, Any]:
    values = dict(config[group])
    chosen = class_at(values.pop("_target_", None), base, f"{group}._target_")
    return chosen, chosen.Settings.checked(values, group)


def _take_weights(network: Scorer, source: str, problem: Problem) -> None:
    policy = load_policy(source)
    if policy.env["name"] != problem.settings.name:
        raise UserError(f"start_from={source} is a policy for env={policy.env['name']}.")
    check_fit(policy, problem)
    if type(policy.network) is not type(network):
        raise UserError(f"start_from={source} has another kind of network: {type(policy.network).__name__}.")
    for key, value in policy.network.settings:
        if getattr(network.settings, key, None) != value:
            raise UserError(f"start_from={source} has another network. Add network.{key}={value}".replace(", ", ","))
    network.load_state_dict(policy.network.state_dict())


def _new_folder(run_dir: str | None, config: dict[str, Any]) -> RunFolder:
    name = f"{config['env']['name']}_{config['choices']['agent']}"
    if run_dir is None:
        return RunFolder.create(Path("runs") / f"{datetime.now():%Y-%m-%d_%H-%M-%S}_{name}", exact=False)
    return RunFolder.create(Path(run_dir).expanduser(), exact=True)
