"""Numbers that change as training goes on."""

from typing import Any

from pydantic import Field, NonNegativeFloat, model_validator

from allot.settings import Settings, Share


class Schedule(Settings):
    """A straight line from `start` to `end` over the first `over` of training. A plain number is a constant."""

    start: NonNegativeFloat
    end: NonNegativeFloat
    over: float = Field(gt=0, le=1)

    @model_validator(mode="before")
    @classmethod
    def _constant(cls, value: Any) -> Any:
        return {"start": value, "end": value, "over": 1} if isinstance(value, int | float) else value

    def at(self, progress: float) -> float:
        return self.start + (self.end - self.start) * min(progress / self.over, 1.0)


class Chance(Schedule):
    start: Share
    end: Share
