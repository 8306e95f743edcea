"""Whole agents on probe environments."""

import numpy as np
import pytest
import torch

from allot.agents.experience import pick
from allot.envs.interface import Observation
from allot.errors import NotFiniteError, UserError
from allot.evaluation.playing import RuleActor, play
from allot.networks.packing import pack
from allot.networks.player import Player
from allot.networks.policy import Policy
from tests.probes import Cue, Strict
from tests.runs import TINY, learner_of, score_of, trained

QUICK = {
    "dqn": "agent=dqn agent.rollout=4 agent.updates=2 agent.batch=64 agent.learn_from=64 agent.replay=2048"
    " agent.target_rate=0.2 agent.reward_scale=1",
    "ppo": "agent=ppo agent.rollout=12 agent.epochs=3 agent.batch=96",
}
both_agents = pytest.mark.parametrize("agent", QUICK)


def on(probe, agent, more=""):
    return f"env=gym env.id={probe}-v0 {QUICK[agent]} agent.envs=16 agent.learning_rate=0.01 network.hidden=[32] {more}"


def first_value(learner):
    agent = learner.agent
    observation = Observation(np.ones((1, 1), np.float32), np.zeros((1, 2, 0), np.float32), np.ones((1, 2), bool))
    output = agent.network(
        pack(observation, torch.device("cpu")), agent.network.empty_memory(1), torch.ones(1, 1).bool()
    )
    if hasattr(agent, "returns"):
        return (output.value * agent.returns.deviation() + agent.returns.mean).item()
    return agent.q_values(output, 0.0).max().item()


@both_agents
def test_a_time_limit_is_not_an_ending(agent):
    hard_targets = "agent.temperature=0" if agent == "dqn" else ""
    assert first_value(trained(on("Endless", agent, f"steps=9000 agent.discount=0.9 {hard_targets}"))) == pytest.approx(
        10, abs=0.5
    )


@both_agents
def test_no_stored_transition_runs_from_an_ending_to_a_reset(agent):
    experience = trained(on("Counter", agent, "steps=300")).agent.experience
    cells = experience.cells(np.arange(experience.oldest, experience.time + 1)[:, None], np.arange(16))
    counts, real = pick(experience.context, cells)[..., 0], ~pick(experience.closing, cells[:-1])
    assert (counts[1:] == counts[:-1] + 1)[real].all()
    assert set(counts[:-1][~real]) == {2, 3}
    assert (pick(experience.first, cells) == (counts == 0)).all()


@both_agents
def test_steps_count_decisions_and_not_resets(agent):
    learner = learner_of(on("Bandit", agent))
    learner.iterate()
    assert learner.step == 16 * learner.agent.settings.rollout / 2


@both_agents
@pytest.mark.parametrize("masks", ["info", "method", "key"])
def test_no_illegal_action_is_ever_taken(agent, masks, tmp_path):
    epsilon = "agent.epsilon=1" if agent == "dqn" else ""
    learner = learner_of(on("Strict", agent, f"env.kwargs.masks={masks} {epsilon}"))
    with torch.no_grad():
        learner.agent.network.actions.bias[0] = 1000
    while learner.step < 600:
        learner.iterate()
    assert score_of(learner) > 0
    learner.policy().save(tmp_path / "policy.pt")
    env = Strict(masks)
    player = Player(Policy.load(tmp_path), env)
    for seed in range(20):
        action = player.act(*env.reset(seed=seed), first=True)
        assert env.legal[action] and (action == 0) == env.legal[0]


@both_agents
def test_no_legal_action_before_an_ending_is_a_clear_error(agent):
    learner = learner_of(on("Strict", agent, "env.kwargs.dead_end=true"))
    for attempt in (learner.iterate, lambda: score_of(learner)):
        with pytest.raises(UserError, match="no legal action"):
            attempt()


@both_agents
def test_memory_is_trained_and_the_caller_keeps_none(agent, tmp_path):
    assert score_of(trained(on("Cue", agent, "steps=3000"))) < 0.65
    trained(on("Cue", agent, "steps=12000 network.gru=16")).policy().save(tmp_path / "policy.pt")
    env, right = Cue(), 0
    player = Player(Policy.load(tmp_path), env)
    for seed in range(100):
        observation, info = env.reset(seed=seed)
        for step in range(6):
            observation, reward, _, _, info = env.step(player.act(observation, info, first=step == 0))
        right += reward
    assert right >= 95


@pytest.mark.parametrize("separate", [False, True])
def test_replayed_memory_equals_memory_when_acting(separate):
    settings = f"network.gru=8 network.separate_value={separate} agent.burn_in=4 agent.sequence=5 agent.n_step=2"
    learner = learner_of(on("Uneven", "dqn", f"{settings} agent.replay=480 agent.batch=20000"))
    agent, acted = learner.agent, []
    for _ in range(12):  # the weights stay frozen; the ring wraps after 30 steps
        agent.collect(learner.envs, 0.0)
        acted += [agent.q_values(output, 0.0) for output in agent.outputs]
        if len(acted) < 7:
            continue
        starts, lanes = agent.sample()
        assert starts.min() == (0 if len(acted) <= 30 else len(acted) - 30 + 4)  # first steps are trained too
        assert starts.max() == len(acted) - 5 - 2 + 1
        steps = np.full(5 * len(lanes), 1)
        q, later_q, _ = agent.q_along_sequences(starts, lanes, steps, 0.0)
        times = (starts + np.arange(5)[:, None]).ravel()
        assert torch.allclose(q, torch.stack(acted)[times, np.tile(lanes, 5)], atol=1e-5)
        assert torch.allclose(later_q, torch.stack(acted)[times + 1, np.tile(lanes, 5)], atol=1e-5)


def test_ppo_replays_what_it_did_when_acting():
    learner = learner_of(on("Uneven", "ppo", "network.gru=8"))
    agent = learner.agent
    for _ in range(3):
        agent.collect(learner.envs, 0.0)
    replayed = agent.network(*agent.inputs(agent.last_rollout()))
    assert torch.allclose(replayed.scores, torch.cat([output.scores for output in agent.outputs]), atol=1e-6)


@pytest.mark.parametrize("n_step", [1, 3])
@pytest.mark.parametrize("double", [False, True])
def test_dqn_targets_ignore_a_valuable_illegal_action(n_step, double):
    settings = f"agent.n_step={n_step} agent.double={double} agent.temperature=0 agent.munchausen=0"
    learner = learner_of(on("Strict", "dqn", settings))
    agent = learner.agent
    for _ in range(3):
        agent.collect(learner.envs, 0.0)
    agent.experience.mask[..., 0], agent.experience.action[:] = False, 1
    agent.experience.mask[..., 1] = True
    batch = agent.sample()
    before = agent.loss(*batch, 0.0)[0].item()
    with torch.no_grad():
        agent.network.actions.bias[0] = agent.target.actions.bias[0] = 100
    assert agent.loss(*batch, 0.0)[0].item() == before


@both_agents
def test_one_sample_at_a_time_still_learns(agent):
    one = "agent.envs=1 agent.rollout=1 agent.batch=1 steps=250 agent.learning_rate=0.003"
    assert score_of(trained(on("Bandit", agent, one + (" agent.learn_from=0" if agent == "dqn" else "")))) == 1


@both_agents
def test_pictures_are_learned_through_convolutions(agent):
    learner = trained(on("Corner", agent, "steps=700 agent.learning_rate=0.003"))
    assert learner.agent.network.trunk.image is not None and learner.agent.experience.context.dtype == np.uint8
    assert score_of(learner) > 0.95


@both_agents
@pytest.mark.parametrize("field", ["observation", "reward"])
def test_a_nan_is_named(agent, field):
    with pytest.raises(NotFiniteError, match=field):
        trained(on("Poisoned", agent, f"env.kwargs.field={field} env.kwargs.after=10"))


@both_agents
def test_a_diverged_loss_leaves_the_weights_alone(agent):
    learner = trained(f"{TINY[agent]} steps=256")
    before = learner.agent.optimiser.weights.clone()
    learner.agent.experience.context[:] = np.inf
    with pytest.raises(NotFiniteError, match="loss"):
        learner.agent.update(0.0)
    assert torch.equal(before, learner.agent.optimiser.weights)


@both_agents
def test_a_seed_repeats_and_zero_is_a_seed(agent):
    first, again, other = (
        trained(f"{TINY[agent]} steps=512 seed={seed}").agent.optimiser.weights for seed in (0, 0, 1)
    )
    assert torch.equal(first, again) and not torch.equal(first, other)


@both_agents
def test_scheduling_is_learned(agent):
    learner = trained(f"agent={agent} steps=60000 agent.envs=128 env.level=easy curriculum=fixed hardware.threads=1")
    problem = learner.problem
    assert score_of(learner) > problem.metric.mean(play(problem, RuleActor(2, ()), problem.source.test.tickets)) - 2


def test_replay_returns_the_candidates_it_was_given_after_wrapping_and_growing():
    learner = learner_of(f"{TINY['dqn']} agent.rollout=1 agent.replay=128")
    agent, seen = learner.agent, []
    for _ in range(70):
        _, candidates, mask = learner.envs.observation
        seen.append([candidates[lane, mask[lane]] for lane in range(8)])
        agent.collect(learner.envs, 0.0)
        experience = agent.experience
        times, lanes = np.divmod(agent.rng.integers(experience.oldest * 8, experience.time * 8, 20), 8)
        rows = experience.observations(experience.cells(times, lanes), torch.device("cpu")).rows
        assert np.array_equal(rows, np.concatenate([seen[time][lane] for time, lane in zip(times, lanes, strict=True)]))


def test_dqn_can_repeat_actions_but_never_an_illegal_one():
    trained(on("Strict", "dqn", "steps=500 agent.repeat=1"))
    experience = trained(on("Endless", "dqn", "steps=64 agent.repeat=1 agent.epsilon=1")).agent.experience
    assert (experience.action[:4] == experience.action[0]).all() and set(experience.action[0]) == {0, 1}
