"""No setting does nothing: each changes the weights that training ends with, or is refused."""

from functools import cache

import pytest
import torch

from allot.errors import UserError
from allot.settings import CONF
from allot.tracking.provenance import flattened
from tests.runs import TINY, config_of, learner_of, trained

BASE = "steps=1024 curriculum.phases.warmup.steps=0.3 curriculum.phases.warmup.gate=0.01 curriculum.gate_episodes=99"
BASE += " agent.max_gradient_norm=0.01"
BASE += " curriculum.phases.varied.steps=0.2"
CHOSEN = {
    "network.hidden": "[7]",
    "network.activation": "tanh",
    "network.conv": 4,
    "network.gru": 4,
    "agent.epsilon.start": 0.9,
    "agent.epsilon.over": 1.0,
    "agent.repeat.start": 0.5,
    "agent.repeat.end": 0.5,
    "agent.epsilon.end": 0.9,
    "agent.entropy.end": 0.9,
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
# These cannot show here: no policy errs, `hard` is not trained on, and `repeat` is off.
ELSEWHERE = ("agent._target_", "env.rewards.invalid", "env.levels.hard", "agent.repeat.over")


def changes(agent):
    for key, text in flattened(config_of(f"{TINY[agent]} {BASE}")).items():
        if key.startswith(LEARNING_KEYS if agent == "ppo" else "agent.") and not key.startswith(ELSEWHERE):
            if key in CHOSEN or text in ("True", "False"):
                yield agent, f"{key}={CHOSEN.get(key, text == 'False')}"
            else:
                yield agent, f"{key}={float(text) / 2 if '.' in text else int(text) * 2}"


@cache
def weights(overrides):
    return trained(overrides).agent.optimiser.weights


@pytest.mark.parametrize(("agent", "change"), [case for agent in TINY for case in changes(agent)])
def test_a_setting_takes_effect_or_is_refused(agent, change):
    try:
        changed = weights(f"{TINY[agent]} {BASE} {change}")
    except UserError as error:
        assert change.partition("=")[0].split(".")[1] in str(error)
    else:
        assert not torch.equal(changed, weights(f"{TINY[agent]} {BASE}"))


@pytest.mark.parametrize("agent", TINY)
@pytest.mark.parametrize("experiment", sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
def test_every_experiment_composes(experiment, agent, in_tmp):
    rows = "".join(f"{row},{9 * row},50,200,1\n" for row in range(700))
    (in_tmp / "log.csv").write_text("job_id,submit_time,duration,expect_time_list,num_gpu\n" + rows)
    data = "env.data=log.csv" if "env.data=FILE" in (CONF / "experiment" / f"{experiment}.yaml").read_text() else ""
    if experiment == "lunarlander":
        pytest.importorskip("Box2D")
    assert type(learner_of(f"experiment={experiment} agent={agent} {data}").agent).__name__.lower() == agent
