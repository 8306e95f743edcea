"""One training run, from its start or its checkpoint to the verdict."""

import os
import shlex
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

from rich.console import Console

from allot import plugins
from allot.agents.agent import GradientAgent
from allot.errors import Interrupted, NotFiniteError, UserError
from allot.evaluation.contest import hold_contest
from allot.evaluation.results import Results
from allot.evaluation.rules import TunedRules
from allot.networks.policy import Policy
from allot.networks.table import QTable
from allot.reports.report import report_files
from allot.reports.terminal import make_console, print_notes, print_results
from allot.runs import names
from allot.runs.folder import RunFolder
from allot.runs.history import History
from allot.runs.tracking import OpenRun, open_run
from allot.secrets import Secret
from allot.settings import dotted
from allot.training.learner import Learner
from allot.workflows.followers import followers
from allot.workflows.learner import TrainSettings


@dataclass
class TrainingRun:
    settings: TrainSettings
    learner: Learner
    folder: RunFolder
    checkpoint: dict[str, Any] | None = None  # what is left of it once the learner is restored
    home: Path | None = None  # of the default MLflow store
    uploads_itself: bool = True  # a sweep has one uploader for all its jobs
    console: Console = field(default_factory=make_console)

    def carry_out(self) -> Results:
        learner, config = self.learner, self._config()
        tracking = self.settings.tracking
        if not self.uploads_itself:
            tracking = tracking.model_copy(update={"enabled": False})
        history = History.read(self.folder.path).rewound_to(learner.step)
        history.metric = learner.problem.metric.name
        params = {key: value for key, value in config.items() if key != "overrides"}
        tags = {"overrides": " ".join(self.settings.overrides), "data.sha256": config["data_hash"]}
        others = (self.checkpoint or {}).pop("other_ranks", [])

        self.folder.save_config(config)
        self.folder.adopt([names.HISTORY])  # it has been read, or is damaged
        with (
            open_run(self.folder, tracking, params, tags, self.console.print, history, self.home) as run,
            followers(learner.ranks, self.settings, others) if learner.ranks.size > 1 else nullcontext(),
        ):
            try:
                return self._judge(run, self._learn(run))
            except Interrupted, KeyboardInterrupt:
                self.console.print(f"Stopped at step {learner.step:,}. To go on:\n  {self._resume_command()}")
                raise
            except NotFiniteError as error:
                raise UserError(
                    f"Training stopped near step {learner.step:,}: the {error} is not finite. "
                    f"The last good checkpoint is kept in {self.folder.path / names.CHECKPOINTS}."
                ) from None

    def _config(self) -> dict[str, Any]:
        config, source = self.settings.as_config(), self.learner.problem.source
        if source.file is not None:  # so that a resume works from any folder
            config["env"] = config["env"] | {"data": str(source.file.path.resolve())}
        return config | {"data_hash": source.data_hash}

    def _learn(self, run: OpenRun) -> Policy:
        learner, console, steps = self.learner, self.console, self.settings.steps
        problem = learner.problem
        what = f"{type(learner.agent).__name__} on {problem.settings.name}"
        console.print(f"Training {what} from step {learner.step:,} to {steps:,}, in {self.folder.path}")
        print_notes(console, (*problem.notes, *problem.source.test.notes))
        if not learner.rules:
            learner.begin()

        # Lightning takes seconds to import: by now the user's mistakes are found, and MLflow loads alongside.
        from allot.training.callbacks import Checkpoints, Metrics, PhaseLog, Stop, Validation
        from allot.training.module import fit
        from allot.training.progress import ProgressDisplay

        validation, stop = Validation(learner, self.folder, run), Stop(learner)
        if self.checkpoint:
            validation.load_state_dict(self.checkpoint["validation"])
        if learner.step < steps:
            logs = Metrics(learner, run), PhaseLog(learner, run)
            checkpoints = Checkpoints(learner, validation, self.folder, run)
            fit(learner, [*logs, validation, checkpoints, ProgressDisplay(learner, validation, console), stop])
            run.log({"speed/training_seconds": stop.seconds}, learner.step)
        if stop.signal is not None:
            raise Interrupted(stop.signal)

        self.folder.write({names.FINAL: learner.policy().encoded()})
        policy, score = validation.final_choice()
        console.print(
            f"Reached step {learner.step:,} in {stop.seconds:,.0f} s. "
            f"The policy is that of step {policy.step:,}, the best on validation ({problem.metric.show(score)})."
        )
        if isinstance(learner.agent, GradientAgent) and not learner.agent.optimiser.updates:
            console.print("The run ended before its first update, so this policy is untrained. Give it more steps.")
        return policy

    def _judge(self, run: OpenRun, policy: Policy) -> Results:
        problem, history = self.learner.problem, run.history
        assert history is not None
        self.folder.save_best(policy.encoded())  # it is kept even if scoring or drawing fails
        results = hold_contest(problem, policy, cast(TunedRules, policy.rules), problem.source.test)
        policy = replace(policy, rules=results.tested_rules)
        files = {names.RESULTS: results.as_json()}
        if isinstance(policy.network, QTable):
            files[names.Q_TABLE] = policy.network.as_json()
        self.folder.save_outcome(policy.encoded(), files)
        history.policy_step = policy.step
        run.log({f"test/{name}": score for name, score in results.scores.items()}, self.learner.step)
        run.tag({"verdict": results.verdict, "recommended": results.recommended, "policy_step": policy.step})
        self.folder.write(report_files(problem, policy, results, history, self.folder.path))

        print_results(self.console, results)
        self.console.print(f"\nThe policy, its results and its checkpoints are in {self.folder.path}")
        return results

    def _resume_command(self) -> str:
        """It repeats what a saved file may not say: secrets, and the names of code to import."""
        env = dotted(self.settings.env, "env.")
        keys = {"resume": str(self.folder.path), "plugins": os.environ.get(plugins.VARIABLE)}
        keys |= {key: value for key, value in env.items() if isinstance(value, Secret)}
        if ":" in str(env.get("env.id")):
            keys["env.id"] = env["env.id"]
        return "allot train " + " ".join(f"{key}={shlex.quote(value)}" for key, value in keys.items() if value)
