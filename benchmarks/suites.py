"""What `benchmarks.learning` can run."""

from typing import NamedTuple


class Row(NamedTuple):
    overrides: str
    files: tuple[str, ...] = ()  # scored whole with `allot evaluate`


AGENTS = ("dqn", "ppo")
SCHEDULING_SETS = tuple(f"reference/scheduling/{level}.jsonl" for level in ("easy", "medium", "hard"))
LOGS = {"chronus": "chronus_slo.csv", "alibaba": "alibaba_pods.csv"}
PRESETS = ("cartpole", "acrobot", "mountaincar", "lunarlander", "cartpole_memory")

SUITES = {
    "scheduling": {agent: Row(f"agent={agent}", SCHEDULING_SETS) for agent in AGENTS},
    "logs": {
        f"{log}_{agent}": Row(f"experiment={log} agent={agent} env.data={{data}}/data/jobs/{file}")
        for log, file in LOGS.items()
        for agent in AGENTS
    },
    "gym_presets": {f"{name}_{agent}": Row(f"experiment={name} agent={agent}") for name in PRESETS for agent in AGENTS},
    "gym_defaults": {
        f"{name}_{agent}": Row(f"env=gym env.id={name} agent={agent}")
        for name in ("CartPole-v1", "Taxi-v4")
        for agent in AGENTS
    },
}
