"""Warnings for a log whose results would tell more about the pool's size or the tick than about scheduling."""

import numpy as np

from allot.data.text import counted
from allot.problems.scheduling.workload import whole_ticks

LEAST_COMPETING = 0.02  # share of jobs that find every GPU busy
MOST_LOST_TO_TICK = 0.05  # share of jobs that miss their deadline only by waiting for a tick of their own


def pressure_warnings(jobs: np.ndarray, gpus: np.ndarray, episode_jobs: int) -> list[str]:
    """Judged on consecutive episodes that start on empty GPUs, as they are played."""
    warnings = []
    fastest = whole_ticks(jobs["work"] / gpus["speed"].max())
    slack = jobs["deadline"] + 1 - jobs["arrival"] - fastest
    if (slack < 0).any():
        warnings.append(f"Even a start at once on the fastest GPU is too late for {counted((slack < 0).sum(), 'job')}.")

    competing, most_wanted = _competition(jobs, gpus, episode_jobs)
    if competing < LEAST_COMPETING:
        warnings.append(
            f"Warning: the pool is so large that next to nothing competes. {competing:.1%} of jobs arrive to find "
            f"every GPU busy; an episode wants at most {most_wanted} of {len(gpus)} at once. "
            "Lower env.gpus.count or raise env.episode_jobs."
        )

    delay = _placement_delay(jobs["arrival"], episode_jobs)
    lost = ((slack >= 0) & (delay > slack)).mean()
    cannot_fill_pool = fastest.mean() < len(gpus) and delay.mean() > 1
    if lost > MOST_LOST_TO_TICK or cannot_fill_pool:
        warnings.append(
            "Warning: the tick is so long that one placement a tick is the bottleneck. Even with unlimited GPUs, jobs "
            f"taken in order would wait {delay.mean():,.1f} ticks on average, and {lost:.1%} would miss their "
            "deadline by it. Lower env.tick_seconds, or check env.time_unit."
        )
    return warnings


def _competition(jobs: np.ndarray, gpus: np.ndarray, episode_jobs: int) -> tuple[float, int]:
    """If all jobs started on arrival: the share that find the GPUs that fit them full, and the most running at once."""
    competing = np.zeros(len(jobs), dtype=bool)
    ends = jobs["arrival"] + whole_ticks(jobs["work"] / gpus["speed"].mean())
    most_wanted, too_small = 0, -1.0
    for vram in np.unique(gpus["vram"]):
        needing = np.flatnonzero(jobs["vram"] > too_small)  # these fit only GPUs of this size or more
        changes = np.repeat([-1, 1], len(needing))  # ends first: the sort is stable, and a freed GPU can be reused
        job = np.tile(needing, 2)
        order = np.lexsort((np.concatenate([ends[needing], jobs["arrival"][needing]]), job // episode_jobs))
        running = np.cumsum(changes[order])
        competing[job[order][(changes[order] > 0) & (running > (gpus["vram"] >= vram).sum())]] = True
        most_wanted, too_small = max(most_wanted, int(running.max(initial=0))), vram
    return float(competing.mean()), most_wanted


def _placement_delay(arrival: np.ndarray, episode_jobs: int) -> np.ndarray:
    """Ticks that each job waits with unlimited GPUs, from start[i] = max(arrival[i], start[i - 1] + 1)."""
    episodes = np.pad(arrival, (0, -len(arrival) % episode_jobs)).reshape(-1, episode_jobs)
    ahead = episodes - np.arange(episode_jobs)
    return (np.maximum.accumulate(ahead, axis=1) - ahead).ravel()[: len(arrival)]
