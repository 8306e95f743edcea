"""`allot train`: a new run, or one that goes on."""

from pathlib import Path
from typing import NamedTuple

from allot.evaluation.results import Results
from allot.networks.policy import Policy
from allot.runs.files import disk_faults_explained
from allot.runs.folder import RunFolder, new_folder
from allot.workflows.learner import TrainSettings, build_learner
from allot.workflows.resume import CHANGEABLE, restored_learner, resumed_settings
from allot.workflows.training_run import TrainingRun


class Run(NamedTuple):
    folder: Path
    policy: Policy  # the best on validation
    results: Results  # on the test instances


@disk_faults_explained()
def train(settings: TrainSettings, run_dir: Path | None = None) -> Run:
    """Without `run_dir`, the run gets a new folder under `runs/`."""
    settings.tracking.check_store()
    if run_dir is not None:
        RunFolder(run_dir).require_empty()
    learner = build_learner(settings)
    try:
        folder = RunFolder(run_dir or new_folder(f"{settings.env['name']}_{settings.choices.get('agent')}"))
        with folder.locked():
            folder.require_empty()  # of two runs that want one folder, one wins
            results = TrainingRun(settings, learner, folder).carry_out()
    finally:
        learner.envs.close()
    return Run(folder.path, Policy.load(folder.path), results)


@disk_faults_explained()
def resume(run_dir: Path, given: TrainSettings) -> Run:
    """Of `given`, only the keys that were typed count."""
    folder = RunFolder(run_dir)
    folder.require_run()
    with folder.locked():
        config = folder.load_config(CHANGEABLE)
        settings = resumed_settings(config, given, began_in_format_1=folder.run_id is None)
        settings.tracking.check_store()
        learner, checkpoint = restored_learner(settings, folder, config)
        try:
            results = TrainingRun(settings, learner, folder, checkpoint).carry_out()
        finally:
            learner.envs.close()
    return Run(folder.path, Policy.load(folder.path), results)
