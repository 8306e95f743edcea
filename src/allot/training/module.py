"""The one Lightning module. A training step is one iteration of any agent."""

import itertools
import logging
import warnings

import torch
from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment

from allot.training.learner import Iteration, Learner


class AgentModule(LightningModule):
    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.learner = learner
        self.network = learner.agent.network
        self.last: Iteration | None = None
        self._threads = torch.get_num_threads()

    def on_fit_start(self) -> None:
        torch.set_num_threads(self._threads)  # under DDP, Lightning has set a number of its own

    def configure_optimizers(self) -> None:
        """An agent brings its own."""

    def training_step(self, _iteration: int) -> None:
        self.last = self.learner.advance()


class IterationCallback(Callback):
    """A callback that hears of each finished iteration."""

    def on_train_batch_end(self, trainer: Trainer, module: AgentModule, *_: object) -> None:  # type: ignore[override]
        assert module.last is not None
        self.after(module.last)

    def after(self, iteration: Iteration) -> None:
        raise NotImplementedError


class Started(LightningEnvironment):
    """Tells Lightning that the processes exist, so that it starts none and takes no hints from Slurm."""

    def __init__(self, rank: int) -> None:
        super().__init__()
        self.rank = rank

    @property
    def creates_processes_externally(self) -> bool:
        return True

    def local_rank(self) -> int:
        return self.rank


def fit(learner: Learner, callbacks: list[Callback]) -> None:
    """Iterate until a callback sets `should_stop`."""
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    device, ranks = learner.agent.network.device, learner.ranks
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "GPU available but not used")  # hardware= decided that
        warnings.filterwarnings("ignore", ".*will run with no optimizer")
        warnings.filterwarnings("ignore", "The `srun` command is available")  # Allot starts its own processes
        warnings.filterwarnings("ignore", ".*LeafSpec.*is deprecated")  # Lightning's own use of torch
        trainer = Trainer(
            accelerator=device.type,
            devices=ranks.size,
            strategy="ddp" if ranks.size > 1 else "auto",  # the optimiser averages its one flat gradient itself
            plugins=Started(ranks.own),
            callbacks=callbacks,
            max_epochs=-1,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        trainer.fit(AgentModule(learner), itertools.count())
    learner.agent.network.to(device)  # Lightning leaves it on the CPU
