"""A progress bar on a terminal; a plain line at each validation when the output is piped."""

import time

from lightning.pytorch import LightningModule, Trainer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from allot.training.callbacks import Validation
from allot.training.learner import Iteration, Learner
from allot.training.module import IterationCallback

REDRAW_SECONDS = 0.25


class ProgressDisplay(IterationCallback):
    def __init__(self, learner: Learner, validation: Validation, console: Console) -> None:
        self.learner, self.validation, self.console = learner, validation, console
        columns = (
            BarColumn(None),
            TaskProgressColumn(),
            TimeRemainingColumn(True),
            TextColumn("{task.description}", markup=False),
        )
        self._bar = Progress(*columns, console=console, auto_refresh=False, disable=not console.is_terminal)
        self._task = self._bar.add_task("", total=learner.settings.steps, completed=learner.step)
        self._first_step, self._drawn = learner.step, 0.0

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._started = time.monotonic()
        self._bar.start()

    def after(self, iteration: Iteration) -> None:
        latest, step = self.validation.latest, self.learner.step
        if self.console.is_terminal:
            if time.monotonic() - self._drawn > REDRAW_SECONDS:
                self._draw()
        elif latest and latest.step == step:
            self.console.print(f"step {step:>10,}  {time.monotonic() - self._started:4.0f} s  {self._status()}")

    def on_train_end(self, trainer: Trainer, module: LightningModule) -> None:
        self._draw()
        self._stop()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self._stop()

    def _stop(self) -> None:
        if self.console.is_terminal:
            self._bar.stop()

    def _draw(self) -> None:
        self._bar.update(self._task, completed=self.learner.step, description=self._status(), refresh=True)
        self._drawn = time.monotonic()

    def _status(self) -> str:
        learner, show = self.learner, self.learner.problem.metric.show
        speed = (learner.step - self._first_step) / (time.monotonic() - self._started)
        score = show(self.validation.score_of(self.validation.latest)) if self.validation.latest else "-"
        rule = learner.rules["best"]
        against = f"{rule} {show(learner.rules['validation'][rule])}"
        return f"{speed:,.0f} steps/s  {learner.curriculum.phase}  validation {score} vs {against}"
