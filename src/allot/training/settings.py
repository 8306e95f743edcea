"""The settings of a run as a whole. The defaults are in `conf/train.yaml` and `conf/hardware/`."""

from typing import Literal

from pydantic import Field, PositiveInt

from allot.runs.tracking import TrackingSettings
from allot.settings import PositiveNumber, Settings


class HardwareSettings(Settings):
    device: Literal["auto", "cpu", "gpu"]
    threads: PositiveInt | None
    processes: int = Field(1, ge=1, le=256)


class RunSettings(Settings):
    seed: int = Field(ge=0, lt=2**63)
    steps: PositiveInt
    schedule_steps: PositiveInt
    max_seconds: PositiveNumber | None
    validate_every: PositiveNumber
    checkpoint_every: PositiveNumber
    keep_checkpoints: PositiveInt
    start_from: str | None
    hardware: HardwareSettings
    tracking: TrackingSettings

    def in_steps(self, every: float) -> int:
        """A count as it is, or a number below 1 as a share of training."""
        return max(round(every * self.schedule_steps if every < 1 else every), 1)
