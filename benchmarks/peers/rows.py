"""What is timed. Each library's own words for it are in its `with_` module."""

from dataclasses import dataclass

ALLOT, COLD, IMPORTS = "Allot", "Allot, nothing compiled yet", "Importing Lightning and MLflow"
SB3, CONTRIB, SBX, REJAX, TORCHRL = "Stable-Baselines3", "sb3-contrib", "SBX", "rejax", "TorchRL"
DDP, PLAIN_SB3 = "Allot, `hardware=ddp`", "Stable-Baselines3 on `make_vec_env`"
CARTPOLE, LUNAR_LANDER, SCHEDULING = "CartPole-v1", "LunarLander-v3", "allot/Scheduling-v0"
WIDTH = 64
# For DQN, in steps. The replay is small for the sake of rejax, which slows down as it grows.
REPLAY, LEARN_FROM, TARGET_EVERY = 10_000, 1_024, 1_024


@dataclass(frozen=True, kw_only=True)
class Row:
    title: str
    agent: str
    peers: tuple[str, ...]
    seconds: float = 3  # of training in a run, at most
    runs: int = 3
    env: str = CARTPOLE


@dataclass(frozen=True, kw_only=True)
class Speed(Row):
    """Steps a second, at equal work."""

    envs: int
    rollout: int
    epochs: int
    batch: int
    weights: int  # that one pass through the networks multiplies by

    @property
    def operations(self) -> float:
        """Of matrix products, for a step. A backward pass counts as two forward ones; DQN adds one for its target."""
        learning = 3 * self.epochs if self.agent != "dqn" else 4 * self.batch / (self.envs * self.rollout)
        return 2 * self.weights * (1 + learning)


@dataclass(frozen=True, kw_only=True)
class Race(Row):
    """Seconds to a score, each library with its own settings."""

    preset: str  # Allot's
    score: float | None  # None for the best that the peer reaches, and also the tuned rule's
    episodes: int = 20  # that judge a policy
    judge_every: float  # a share of the library's own budget of steps
    peer_runs: int | None = None


@dataclass(frozen=True, kw_only=True)
class Start(Row):
    """Seconds from the command to its first update."""


def _perceptron(outputs: int) -> int:
    return 4 * WIDTH + WIDTH * WIDTH + WIDTH * outputs


def _zoo_race(agent: str, env: str, score: float, judge_every: float, runs: int) -> Race:
    return Race(
        title=f"{agent.upper()} to {score} on {env}",
        agent=agent,
        peers=(SB3,),
        env=env,
        preset=f"experiment={env.partition('-')[0].lower()}",
        score=score,
        judge_every=judge_every,
        seconds=90,
        runs=runs,
    )


ROWS: dict[str, Row] = {
    "start": Start(title="Command to first update", agent="dqn", peers=(IMPORTS, COLD), env=SCHEDULING),
    "ppo": Speed(
        title="PPO", agent="ppo", peers=(DDP, PLAIN_SB3, SB3, SBX, REJAX, TORCHRL),
        envs=256, rollout=32, epochs=2, batch=2048, weights=_perceptron(2) + _perceptron(1),
    ),
    "dqn": Speed(
        title="DQN", agent="dqn", peers=(PLAIN_SB3, SB3, SBX, REJAX, TORCHRL),
        envs=64, rollout=1, epochs=1, batch=256, weights=_perceptron(2),
    ),
    "recurrent": Speed(
        title="Recurrent PPO", agent="recurrent", peers=(DDP, CONTRIB),
        envs=128, rollout=32, epochs=2, batch=1024, weights=4 * WIDTH + 6 * WIDTH * WIDTH + 2 * WIDTH * 3,
    ),
    "cartpole_ppo": _zoo_race("ppo", CARTPOLE, 475, judge_every=0.025, runs=3),
    "cartpole_dqn": _zoo_race("dqn", CARTPOLE, 475, judge_every=0.025, runs=3),
    "scheduling": Race(
        title="PPO on scheduling `medium`", agent="ppo", peers=(CONTRIB,), env=SCHEDULING, preset="env=scheduling",
        score=None, episodes=512, judge_every=0.01, seconds=300, peer_runs=1,
    ),
    "lunarlander_ppo": _zoo_race("ppo", LUNAR_LANDER, 200, judge_every=0.05, runs=1),
    "lunarlander_dqn": _zoo_race("dqn", LUNAR_LANDER, 200, judge_every=0.05, runs=1),
}  # fmt: skip
