import subprocess
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env

from allot.envs.interface import Mix
from allot.envs.spaces import Translator
from allot.errors import UserError
from allot.networks.player import Player
from allot.networks.policy import Policy
from allot.problems.registry import make_problem
from tests.runs import ROOT, TINY, allot, learner_of, trained

every_problem = pytest.mark.parametrize(
    "name", sorted(name for name in gymnasium.registry if name.startswith("allot/"))
)


@every_problem
def test_gymnasiums_checker_passes_and_the_picture_follows_play(name):
    env = gymnasium.make(name, render_mode="rgb_array")
    check_env(env.unwrapped, skip_render_check=True)
    _, info = env.reset(seed=0)
    before = env.render()
    env.step(np.flatnonzero(info["action_mask"])[-1])
    assert before.dtype == np.uint8 and before.shape[2] == 3 and not np.array_equal(before, env.render())


@every_problem
def test_the_vector_form_resets_in_the_step_after_an_ending(name):
    envs = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(name, 4))
    _, info = envs.reset(seed=0)
    ended, episodes = np.zeros(4, bool), 0
    while episodes < 8:
        observation, reward, terminated, _, info = envs.step(info["action_mask"].argmax(1))
        assert observation in envs.observation_space and info["action_mask"].any(1).all()
        assert not reward[ended].any() and not terminated[ended].any()
        ended, episodes = terminated, episodes + terminated.sum()


@every_problem
def test_maskable_ppo_trains_unchanged(name):
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MultiInputPolicy", gymnasium.make(name), n_steps=64, n_epochs=1, seed=0).learn(128)
    buffer = model.rollout_buffer
    assert buffer.action_masks[np.arange(64), buffer.actions.astype(int).ravel()].all()


def test_one_option_makes_a_step_one_tick_and_an_illegal_slot_costs_five():
    env = gymnasium.make("allot/Scheduling-v0", every_tick=True, data=str(ROOT / "examples/scenarios/let_one_go.yaml"))
    env.reset(seed=0)
    steps = [env.step(63 if tick == 0 else 0) for tick in range(8)]
    assert [step[1] for step in steps] == [-5.5, -0.5, -0.5, -0.5, -0.5, -0.5, -8.5, -24]
    assert [step[2] for step in steps] == [False] * 7 + [True] and steps[-1][4]["invalid_actions"] == 1


def test_a_scheduling_policy_plays_the_gymnasium_environment():
    env = gymnasium.make("allot/Scheduling-v0")
    player, (observation, info), first = Player(learner_of(TINY["ppo"]).policy(), env), env.reset(seed=1), True
    while "missed" not in info:
        observation, _, _, _, info = env.step(player.act(observation, info, first))
        first = False
    assert info["invalid_actions"] == 0 and info["completed"] + info["missed"] == 20


@pytest.mark.parametrize(
    "space",
    [
        spaces.Discrete(3, start=-1),
        spaces.Box(-1, 1, (2, 3), np.float64),
        spaces.Box(0, 255, (2, 9, 8), np.uint8),
        spaces.MultiDiscrete([2, 3]),
        spaces.Tuple([spaces.Discrete(2), spaces.Dict(a=spaces.Box(0, 1, (2,)), b=spaces.MultiBinary(3))]),
        spaces.Dict(action_mask=spaces.MultiBinary(2), a=spaces.Discrete(4), b=spaces.Box(0, 1, ())),
        spaces.Text(4),
    ],
    ids=str,
)
def test_single_and_vector_observations_flatten_alike(space):
    space.seed(0)
    translator, samples = Translator(space, spaces.Discrete(2)), [space.sample() for _ in range(3)]
    batch = gymnasium.vector.utils.concatenate(space, samples, gymnasium.vector.utils.create_empty_array(space, 3))
    contexts = translator.contexts(batch, 3)
    assert contexts.shape == (3, translator.spec.context)
    assert np.array_equal(contexts, [translator.context(sample) for sample in samples])


def test_several_choices_at_once_become_slots_with_a_joint_mask():
    translator = Translator(spaces.Discrete(1), spaces.MultiDiscrete([2, 3], start=[0, 5]))
    legal = translator.mask(0, {"action_mask": [0, 1, 1, 0, 1]})
    assert translator.actions[legal].tolist() == [[1, 5], [1, 7]]
    with pytest.raises(UserError, match="needs 5 entries"):
        translator.mask(0, {"action_mask": [1, 1]})


def test_an_unsupported_observation_space_is_named():
    with pytest.raises(UserError, match="Sequence"):
        Translator(spaces.Sequence(spaces.Discrete(2)), spaces.Discrete(2))


def test_an_environments_own_vector_form_is_used():
    envs = make_problem("gym", id="CartPole-v1", max_episode_steps=3).training_envs(2, 0, Mix())
    for _ in range(3):
        outcome = envs.step(np.zeros(2, int))
    assert type(envs.vector).__name__ == "CartPoleVectorEnv" and envs.closing.all() and not outcome.terminated.any()


def test_workers_give_what_one_process_does():
    settings = "env=gym env.id=tests.probes:Strict-v0 env.kwargs.masks=method agent=ppo agent.envs=2 steps=200"
    here, workers = (trained(f"{settings} env.vectorise={mode}") for mode in ("in_process", "workers"))
    workers.envs.close()
    assert here.agent.optimiser.weights.equal(workers.agent.optimiser.weights)


def test_workers_play_an_environment_that_a_script_without_a_guard_defines(in_tmp):
    (in_tmp / "script.py").write_text(
        "import gymnasium, numpy\n"
        "from allot.envs.interface import Mix\n"
        "from allot.problems.registry import make_problem\n"
        "print('started', flush=True)\n"
        "gymnasium.register('Inner-v0', 'gymnasium.envs.classic_control:CartPoleEnv')\n"
        "gymnasium.register('Mine-v0', lambda: gymnasium.make('Inner-v0').unwrapped)\n"
        "envs = make_problem('gym', id='Mine-v0', vectorise='workers').training_envs(2, 0, Mix())\n"
        "envs.step(numpy.zeros(2, int))\n"
        "envs.close()\n"
    )
    script = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (script.returncode, script.stdout) == (0, "started\n"), script.stderr


def test_normalisation_is_saved_in_the_policy_and_a_module_id_reopens(in_tmp):
    settings = "env=gym env.id=tests.probes:Counter-v0 network.normalise=true agent=ppo agent.envs=2 agent.rollout=12"
    allot(f"train {settings} steps=200 validate_every=200 run_dir=run")
    assert Policy.load("run").network.normaliser.mean.item() == pytest.approx(1.25)
    allot("train resume=run steps=300")
    allot("evaluate policy=run")
