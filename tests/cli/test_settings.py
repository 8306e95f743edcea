"""No setting does nothing: each changes the weights that training ends with, or is refused."""

from functools import cache

import pytest
import torch

from allot.errors import UserError
from allot.problems.registry import problem_names
from allot.runs.provenance import as_params
from allot.settings import CONF
from tests.runs import TINY, config_of, learner_of, trained

PHASES = "curriculum.phases.warmup.steps=0.3 curriculum.phases.warmup.gate=0.01 curriculum.gate_episodes=99"
CLIPPED = "agent.max_gradient_norm=0.01"
MORE = {
    "dqn": CLIPPED,
    "ppo": f"{CLIPPED} {PHASES} curriculum.phases.varied.steps=0.2",
    "reinforce": CLIPPED,
    "tabular": "",
}
BASE = {agent: f"{TINY[agent]} steps=1024 {MORE[agent]}" for agent in TINY}
CHOSEN = {
    "network.hidden": "[7]",
    "network.activation": "tanh",
    "network.conv": 4,
    "network.gru": 4,
    "agent.epsilon.start": 0.9,
    "agent.epsilon.over": 0.6,
    "agent.repeat": 0.5,
    "agent.epsilon.end": 0.9,
    "agent.entropy.end": 0.9,
    "agent.learning_rate_decay": 0.5,
    "agent.dueling": "mean",
    "agent.huber": 0.01,
    "agent.clip": 0.001,
    "agent.sequence": 3,
    "agent.burn_in": 1,
    "curriculum.gate_episodes": 2,
    "env.level": "hard",
    "env.slots": 3,
    "env.rewards.idle": -3,
    "env.levels.easy.arrival_spread": 1,
    "env.levels.medium.arrival_spread": 1,
}
LEARNING_KEYS = ("agent.", "network.", "curriculum.gate", "env.level", "env.rewards", "env.slots", "env.every_tick")
# These cannot show here: no policy errs, and `hard` is not trained on.
ELSEWHERE = ("agent._target_", "env.rewards.invalid", "env.levels.hard")
# These need another network or problem. Any other refusal is a fault.
REFUSED = {("dqn", "agent.repeat"), ("dqn", "agent.sequence"), ("dqn", "agent.burn_in"), ("ppo", "network.conv")}


def changes(agent):
    for key, text in as_params(config_of(BASE[agent])).items():
        if key.startswith(LEARNING_KEYS if agent == "ppo" else "agent.") and not key.startswith(ELSEWHERE):
            if key in CHOSEN or text in ("True", "False"):
                yield agent, f"{key}={CHOSEN.get(key, text == 'False')}"
            else:
                yield agent, f"{key}={float(text) / 2 if '.' in text else int(text) * 2}"


@cache
def weights(overrides):
    return torch.cat([tensor.ravel() for tensor in trained(overrides).agent.network.state_dict().values()])


@pytest.mark.parametrize(("agent", "change"), [case for agent in TINY for case in changes(agent)])
def test_a_setting_takes_effect_or_is_refused(agent, change):
    if (agent, key := change.partition("=")[0]) in REFUSED:
        with pytest.raises(UserError, match=key.split(".")[1]):
            weights(f"{BASE[agent]} {change}")
    else:
        assert not torch.equal(weights(f"{BASE[agent]} {change}"), weights(BASE[agent]))


@pytest.mark.parametrize("experiment", sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
def test_every_experiment_builds(experiment, in_tmp):
    gap = 2000 if experiment == "autotune_genai" else 9  # its episodes last a day
    rows = "".join(f"{row},{gap * row},50,200,1\n" for row in range(700))
    (in_tmp / "log.csv").write_text("job_id,submit_time,duration,expect_time_list,num_gpu\n" + rows)
    preset = (CONF / "experiment" / f"{experiment}.yaml").read_text()
    if experiment == "lunarlander":
        pytest.importorskip("Box2D")
    for agent in [""] if "/agent:" in preset else ["agent=dqn", "agent=ppo"]:
        learner = learner_of(f"experiment={experiment} {agent} {'env.data=log.csv' * ('env.data=' in preset)}")
        assert learner.iterate().first_step == 0 < learner.step


@pytest.mark.parametrize("agent", ["dqn", "ppo", "reinforce"])
@pytest.mark.parametrize("env", problem_names())
def test_every_network_agent_trains_on_every_problem(env, agent):
    learner = learner_of(
        f"env={env} agent={agent} agent.envs=8 agent.rollout=20 {'agent.learn_from=0' * (agent == 'dqn')}"
    )
    before = learner.agent.optimiser.weights.clone()
    learner.iterate()
    assert not torch.equal(before, learner.agent.optimiser.weights)
