"""The lengths of a step and of an episode, where the user leaves them open."""

from typing import NamedTuple

from allot.problems.autotune.settings import AutotuneSettings

TRAINING_END, VALIDATION_END = 0.55, 0.7  # shares of a file's time; the rest is for the test
USUAL_STEP_SECONDS, USUAL_EPISODE_STEPS = 60.0, 1440  # for generated requests, and for a file of a week or more
STEP_SECONDS = (USUAL_STEP_SECONDS, 30.0, 15.0, 10.0, 5.0, 2.0, 1.0)
WANTED_EPISODE_STEPS, FEWEST_EPISODE_STEPS = 60, 10


class Lengths(NamedTuple):
    step_seconds: float
    episode_steps: int


def lengths_for(settings: AutotuneSettings, span: float | None = None) -> Lengths:
    """The usual lengths, shortened until a file of `span` seconds has two episodes to validate on."""
    step, episode = settings.step_seconds, settings.episode_steps
    if span is not None:
        validation = (VALIDATION_END - TRAINING_END) * span
        longest = validation / (episode + 2 if episode else 2 * WANTED_EPISODE_STEPS)
        step = step or next((seconds for seconds in STEP_SECONDS if seconds <= longest), STEP_SECONDS[-1])
        steps = validation / step
        if episode is None and steps <= USUAL_EPISODE_STEPS + 2:
            episode = max(int(steps / 2) + 1, FEWEST_EPISODE_STEPS)
    return Lengths(step or USUAL_STEP_SECONDS, episode or USUAL_EPISODE_STEPS)
