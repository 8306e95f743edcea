"""One training run from start, or resume, to verdict."""

import os
import shlex
from typing import Any, cast

from rich.console import Console

from allot import plugins
from allot.agents.agent import GradientAgent
from allot.errors import Interrupted, NotFiniteError, UserError
from allot.evaluation.contest import hold_contest
from allot.evaluation.results import Results
from allot.evaluation.rules import TunedRules, tune_rules
from allot.evaluation.terminal import print_notes, print_results
from allot.networks.table import QTable
from allot.reports.report import write_report
from allot.runs.files import write_file
from allot.tracking.journal import Journal
from allot.tracking.provenance import flattened
from allot.training.folder import RunFolder
from allot.training.learner import Learner
from allot.training.tracking import close_journal, open_journal


def train(
    learner: Learner, folder: RunFolder, config: dict[str, Any], console: Console, saved: dict[str, Any] | None = None
) -> Results:
    """`config` is only recorded. `saved` is the resume checkpoint to go on from."""
    with folder:
        folder.save_config(config)
        journal = _open_journal(learner, folder, config)
        status = "FAILED"
        try:
            results = _learn_and_judge(learner, folder, journal, console, saved)
            status = "FINISHED"
            return results
        except (Interrupted, KeyboardInterrupt):
            status = "KILLED"
            console.print(f"Stopped at step {learner.step:,}. To go on:\n  {_resume_command(folder)}")
            raise
        except NotFiniteError as error:
            raise UserError(
                f"Training stopped near step {learner.step:,}: the {error} is not finite. "
                f"The last good checkpoint is kept in {folder.checkpoints}."
            ) from None
        finally:
            learner.envs.close()
            close_journal(journal, status, learner.settings.tracking, console)


def _open_journal(learner: Learner, folder: RunFolder, config: dict[str, Any]) -> Journal:
    params = flattened({key: value for key, value in config.items() if key != "overrides"})
    tags = {"overrides": " ".join(config.get("overrides", ())), "data.sha256": learner.problem.source.data_hash}
    return open_journal(folder.path, params, tags, learner.settings.tracking)


def _learn_and_judge(
    learner: Learner, folder: RunFolder, journal: Journal, console: Console, saved: dict[str, Any] | None
) -> Results:
    problem, settings = learner.problem, learner.settings
    if saved:
        learner.load_state_dict(saved.pop("learner"))
    what = f"{type(learner.agent).__name__} on {problem.settings.name}"
    console.print(f"Training {what} from step {learner.step:,} to {settings.steps:,}, in {folder.path}")
    print_notes(console, (*problem.notes, *problem.source.test.notes))
    learner.rules = learner.rules or dict(tune_rules(problem))

    # Lightning takes seconds to import: by now the user's mistakes are found, and MLflow loads alongside.
    from allot.training.callbacks import Checkpoints, Metrics, PhaseLog, Stop, Validation
    from allot.training.module import fit
    from allot.training.progress import ProgressDisplay

    validation, stop = Validation(learner, folder, journal), Stop(learner)
    if saved:
        validation.load_state_dict(saved["validation"])
    if learner.step < settings.steps:
        logs = Metrics(learner, journal), PhaseLog(learner, journal)
        display = ProgressDisplay(learner, validation, console)
        fit(learner, [*logs, validation, Checkpoints(learner, validation, folder), display, stop])
    if stop.signal is not None:
        raise Interrupted(stop.signal)

    learner.policy().save(folder.checkpoints / "final.pt")
    policy, score = validation.final_choice()
    folder.save_best(policy)
    if isinstance(policy.network, QTable):
        write_file(folder.path / "table.json", policy.network.as_json())
    results = hold_contest(problem, policy, cast(TunedRules, learner.rules), problem.source.test)
    write_file(folder.path / "results.json", results.as_json())
    write_report(problem, policy, results, folder.path, run=folder.path)
    journal.metrics({f"test/{name}": score for name, score in results.scores.items()}, learner.step)
    journal.metrics({"speed/training_seconds": stop.seconds}, learner.step)
    journal.tags({"verdict": results.verdict, "policy_step": policy.step})

    console.print(
        f"Reached step {learner.step:,} in {stop.seconds:,.0f} s. "
        f"The policy is that of step {policy.step:,}, the best on validation ({problem.metric.show(score)})."
    )
    if isinstance(learner.agent, GradientAgent) and not learner.agent.optimiser.updates:
        console.print("The run ended before its first update, so this policy is untrained. Give it more steps.")
    print_results(console, results)
    console.print(f"\nThe policy, its results and its checkpoints are in {folder.path}")
    return results


def _resume_command(folder: RunFolder) -> str:
    keys = {"resume": str(folder.path), "plugins": os.environ.get(plugins.VARIABLE)}
    return "allot train " + " ".join(f"{key}={shlex.quote(value)}" for key, value in keys.items() if value)
