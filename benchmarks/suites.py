"""What `benchmarks.learning` can run."""

from typing import NamedTuple


class Row(NamedTuple):
    overrides: str
    files: tuple[str, ...] = ()  # scored whole with `allot evaluate`
    levels: tuple[str, ...] = ()  # and these other levels of the generator


AGENTS = ("dqn", "ppo")
SCHEDULING_SETS = tuple(f"reference/scheduling/{level}.jsonl" for level in ("easy", "medium", "hard"))
LOGS = {"chronus": "chronus_slo.csv", "alibaba": "alibaba_pods.csv"}
PRESETS = ("cartpole", "acrobot", "mountaincar", "lunarlander", "cartpole_memory")

ROADMAP_SETS = tuple(f"reference/ordering/items{size}.jsonl" for size in (10, 20, 60))
WAFERS = "env.data={data}/data/wafers/wm811k_train.npz env.budget=0.25 env.objective=catch_rate"
WAFERS += " env.validation_instances=1500"
ARRIVALS = {"genai": "alibaba_genai.csv", "azure": "azure_llm_code.csv"}
STRATEGY = "experiment=strategy_tabular steps=6000000"
# Short and equal budgets, to set the agents side by side.
PAIRS = {
    "scheduling": "steps=300000",
    "inspection": "steps=150000 env.size=24 env.no_pattern=0.3 env.budget=0.25 env.objective=catch_rate",
    "ordering": "steps=300000 env.level=small",
    "strategy": "steps=600000",
    "autotune": "steps=400000 env.episode_steps=240",
}

SUITES = {
    "scheduling": {agent: Row(f"agent={agent}", SCHEDULING_SETS) for agent in AGENTS},
    "scheduling_best": {"ppo": Row("experiment=scheduling_best", SCHEDULING_SETS)},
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
    "inspection": {
        "wm811k": Row(f"experiment=inspection_gru {WAFERS}", ("data/wafers/wm811k_val.npz",)),
        "lots": Row("experiment=inspection_gru"),
        "no_gru": Row("experiment=inspection_gru network.gru=0"),
        "no_curriculum": Row("experiment=inspection_gru curriculum=fixed curriculum.randomised=1"),
        "classic": Row("experiment=inspection_gru_classic"),
    },
    "ordering": {"reinforce": Row("experiment=ordering_reinforce", ROADMAP_SETS, ("small", "large"))},
    "strategy": {
        "tabular": Row("experiment=strategy_tabular"),
        **{
            f"without_{action}": Row(f"experiment=strategy_tabular env.without=[{action}]")
            for action in ("scout", "adapt", "bluff")
        },
    },
    "curricula": {name: Row(f"{STRATEGY} curriculum={name}") for name in ("fixed", "phases", "adaptive")},
    "tables": {name: Row(f"env=gym env.id={name} agent=tabular") for name in ("Taxi-v4", "FrozenLake-v1")},
    "pairs": {
        f"{env}_{agent}": Row(f"env={env} agent={agent} validate_every=0.25 {settings}")
        for env, settings in PAIRS.items()
        for agent in (*AGENTS, "reinforce", *["tabular"] * (env == "strategy"))
    },
    "autotune": {
        name: Row(f"experiment=autotune_{name} env.data={{data}}/data/arrivals/{file}")
        for name, file in ARRIVALS.items()
    },
}
