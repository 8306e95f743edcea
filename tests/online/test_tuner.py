import asyncio
import logging
import math
import shutil
import signal
import subprocess
import sys
import threading
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch

from allot.agents.optimiser import Optimiser
from allot.errors import UserError
from allot.online import Knob, Tuner, reporting
from allot.problems.autotune.state import SIGNALS
from allot.runs.journal import read_events
from benchmarks.trials import policy_that_prefers, trial
from tests.runs import ROOT, learner_of

KNOBS = {"workers": Knob(range(1, 6), default=2), "mode": Knob(["safe", "fast"], default="safe")}
DEFAULTS = {"workers": 2, "mode": "safe"}
MORE_WORKERS = policy_that_prefers("workers+", KNOBS, ["load"])


def tuner_of(**settings):
    """A DQN. It trains only when told to, and keeps its verdicts."""
    verdicts = []
    callbacks = {"on_policy_update": verdicts.append, "on_rollback": verdicts.append}
    tuner = Tuner(KNOBS, ["load"], **{"train_every_seconds": None} | callbacks | settings)
    tuner.verdicts = verdicts
    return tuner


def serve(tuner, steps, reward=lambda knobs, step: 1.0, load=lambda step: 1.0, **arguments):
    actions = []
    for step in range(steps):
        actions.append(tuner.act({"load": load(step)}, **arguments))
        tuner.record_step({"load": load(step)}, actions[-1], reward(actions[-1].knobs, step), [load(step + 1)])
    return actions


def more_is(sign, level=0.0):
    return lambda knobs, step: level + sign * knobs["workers"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_it_learns_a_setting_that_follows_the_load():
    def load(step):
        return 1.0 if step // 25 % 2 else 9.0

    def reward(knobs, step):
        return -abs(knobs["workers"] - (1 if load(step) == 1 else 4))

    with tuner_of(epsilon=0.3, trial_episodes=3) as tuner:
        for _ in range(8):
            serve(tuner, 300, reward, load)
            tuner.train_now()
        tuner.pause()
        actions = serve(tuner, 50, reward, load)
    workers = [action.knobs["workers"] for action in actions]
    assert np.mean(workers[15:25]) > 3.4 and np.mean(workers[40:]) < 1.6
    assert tuner.statistics()["in_charge"] == "policy" and tuner.statistics()["faults"] == {}


def test_actions_take_one_step_within_range_and_respect_the_mask():
    with tuner_of(epsilon=1, start_from=MORE_WORKERS) as tuner:
        actions = serve(tuner, 400, mask=[name != "mode+" for name in tuner.actions])
    assert {action.knobs["workers"] for action in actions} == {1, 2, 3, 4, 5}
    assert {action.knobs["mode"] for action in actions} == {"safe"}
    assert all(abs(a.knobs["workers"] - b.knobs["workers"]) <= 1 or b.name == "restore" for a, b in pairwise(actions))


@pytest.mark.parametrize("level", [-100.0, -3.0, 10.0], ids=["negative", "near zero", "positive"])
def test_a_better_policy_is_promoted_and_a_worse_one_rolled_back_with_its_knobs(level):
    for sign, reason, workers in ((1, "better", 5), (-1, "worse", 2)):
        with tuner_of(epsilon=0, start_from=MORE_WORKERS, reward_scale=3) as tuner:
            while not tuner.verdicts:
                serve(tuner, 1, more_is(sign, level))
            (verdict,) = tuner.verdicts
            assert verdict.reason == reason and verdict.step < 150
            assert verdict.interval[0] <= verdict.difference <= verdict.interval[1]
            assert sign > 0 or tuner.knobs == DEFAULTS
            assert serve(tuner, 5)[-1].knobs["workers"] == workers


@pytest.mark.parametrize("trend", [0.01, -0.01])
def test_a_change_in_load_is_not_taken_for_a_change_in_policy(trend):
    with tuner_of(epsilon=0, start_from=MORE_WORKERS) as tuner:
        serve(tuner, 1001, lambda knobs, step: 1 + trend * step + 5 * (step > 70))
    assert [verdict.reason for verdict in tuner.verdicts] == ["no evidence"]


def test_steps_in_which_the_service_settles_do_not_count():
    history = [2, 2]

    def upset_by_more_workers(knobs, step):
        history.append(knobs["workers"])
        return knobs["workers"] - 1000 * (history[-1] > history[-3] and step > 30)

    with tuner_of(epsilon=0, start_from=MORE_WORKERS) as tuner:
        serve(tuner, 200, upset_by_more_workers)
    assert tuner.verdicts[0].reason == "better"


def test_noisy_trials():
    assert not any(trial(0.7, seed).is_promotion for seed in range(4))
    assert all(trial(1.3, seed).is_promotion for seed in range(4))


def test_a_small_loss_is_not_called_worse():
    with tuner_of(epsilon=0, start_from=MORE_WORKERS) as tuner:
        serve(tuner, 500, more_is(-1, level=100))
    assert [verdict.reason for verdict in tuner.verdicts] == ["no evidence"]


def test_without_rollback_a_policy_takes_over_untested():
    with tuner_of(epsilon=0, start_from=MORE_WORKERS, rollback=False) as tuner:
        assert serve(tuner, 5, more_is(-1))[-1].knobs["workers"] == 5
    assert [verdict.reason for verdict in tuner.verdicts] == ["untested"]


@pytest.mark.parametrize("limit", [5, (-5, None)])
def test_a_hard_limit_restores_the_defaults_at_once_and_holds_them(limit):
    with tuner_of(epsilon=1, start_from=MORE_WORKERS, limits={"load": limit}) as tuner:
        while tuner.knobs["workers"] < 5:
            serve(tuner, 1)
        past = 9 if limit == 5 else -9
        actions = [tuner.act([load], mask=[False] * 5) for load in (past, math.nan, past)]
        assert [action.knobs for action in actions] == [DEFAULTS] * 3 and actions[0].name == "restore"
        assert [(verdict.reason, verdict.signal) for verdict in tuner.verdicts] == [("limit", "load")]
        assert len({str(action.knobs) for action in serve(tuner, 30)}) > 1


def test_knobs_reported_by_the_service_do_not_undo_a_limit():
    with tuner_of(limits={"load": 5}) as tuner:
        standing = {"workers": 5, "mode": "fast"}
        assert [tuner.act([9], knobs=standing).knobs for _ in range(3)] == [DEFAULTS] * 3
    shadow = tuner_of(limits={"load": 5}, shadow=True).act([9], knobs=standing)
    assert (shadow.knobs, shadow.recommended) == (standing, DEFAULTS)


def test_a_policy_in_charge_that_passes_a_limit_is_taken_out_even_during_a_trial():
    with tuner_of(epsilon=0, start_from=MORE_WORKERS, limits={"load": 5}) as tuner:
        serve(tuner, 150, more_is(1))
        tuner.train_now()
        serve(tuner, 2)
        tuner.pause()
        serve(tuner, 10)
        assert tuner.statistics()["on_trial"] and tuner.statistics()["in_charge"] == "policy"
        tuner.act([9])
        assert tuner.statistics()["in_charge"] == "defaults"


def test_a_vetoed_walk_gives_no_evidence():
    with tuner_of(epsilon=0, start_from=MORE_WORKERS, trial_episodes=1) as tuner:
        serve(tuner, 200, more_is(1), mask=[name != "workers-" for name in tuner.actions])
    assert [(verdict.reason, verdict.pairs) for verdict in tuner.verdicts] == [("no evidence", 0)]
    assert tuner.knobs == DEFAULTS


def test_an_idle_start_does_not_fix_the_rewards_unit():
    with tuner_of(updates=1) as tuner:
        for size in (0, 1e6):
            serve(tuner, 50, lambda knobs, step, size=size: size * knobs["workers"])
            tuner.train_now()
    assert 0.5 < tuner._dqn.agent.experience.reward.max() < 5


def test_a_tuner_made_before_the_last_one_stopped_starts_from_its_final_save(tmp_path):
    with tuner_of(folder=tmp_path) as first:
        second = tuner_of(folder=tmp_path)
        serve(first, 30)
    with second:
        assert second.statistics()["steps"] == 30
    second.reset()
    assert tuner_of(folder=tmp_path).statistics()["steps"] == 0


def test_training_leaves_torchs_global_generator_alone(monkeypatch):
    with tuner_of(updates=2) as tuner:
        monkeypatch.setattr(torch, "set_rng_state", None)
        before = torch.get_rng_state()
        serve(tuner, 50)
        tuner.train_now()
        tuner.reset()
    assert torch.equal(before, torch.get_rng_state())


def test_changes_keep_their_distance():
    with tuner_of(epsilon=1, min_seconds_between_changes=60) as tuner:
        assert sum(action.name != "hold" for action in serve(tuner, 50)) == 1


def test_shadow_mode_only_recommends():
    with tuner_of(epsilon=1, shadow=True, start_from=MORE_WORKERS) as tuner:
        assert {(str(a.knobs), a.recommended["workers"]) for a in serve(tuner, 50)} == {(str(DEFAULTS), 3)}
        assert tuner.act([1], knobs={"workers": 4, "mode": "fast"}).recommended == {"workers": 5, "mode": "fast"}


def test_paused_means_no_exploring_learning_or_trial():
    with tuner_of(epsilon=1, start_from=MORE_WORKERS) as tuner:
        serve(tuner, 40)
        tuner.pause()
        actions = serve(tuner, 600, more_is(1))
        tuner.train_now()
        assert all(action.knobs == DEFAULTS for action in actions[5:])
        assert (tuner.statistics()["updates"], tuner.statistics()["steps"], tuner.verdicts) == (0, 640, [])
        tuner.resume()
        tuner.train_now()
        assert tuner.statistics()["updates"] == 200


def test_episodes_epsilon_weighted_metrics_and_reset():
    episodes = []
    with tuner_of(
        reward={"served": 1, "cost": -2}, episode_steps=4, history=3, epsilon_decay=0.1, on_episode_end=episodes.append
    ) as tuner:
        serve(tuner, 21, lambda knobs, step: {"served": step, "cost": 1, "other": 99})
        assert [episode.mean_reward for episode in episodes] == [-0.5, 3.5, 7.5, 11.5, 15.5]
        assert [episode.epsilon for episode in episodes] == pytest.approx([0.2, 0.02, 0.01, 0.01, 0.01])
        assert (tuner.episode_history(), tuner.episode_history(1), tuner.episode_history(0)) == (
            episodes[2:],
            episodes[4:],
            [],
        )
        tuner.reset()
        assert (tuner.statistics()["steps"], tuner.episode_history(), tuner.knobs) == (0, [], DEFAULTS)


@pytest.mark.parametrize("trigger", [{"train_every_steps": 40}, {"train_every_seconds": 0.05}])
def test_the_background_thread_trains_and_act_does_not_wait_for_it(trigger, monkeypatch):
    training, released, descend = threading.Event(), threading.Event(), Optimiser.descend
    with tuner_of(updates=3, **trigger) as tuner:

        def stalled(*arguments):
            training.set()
            assert released.wait(60)
            return descend(*arguments)

        monkeypatch.setattr(Optimiser, "descend", stalled)
        serve(tuner, 40)
        assert training.wait(60)
        serve(tuner, 10)
        released.set()
        wait_until(lambda: tuner.statistics()["updates"] >= 3)
    assert not any(thread.name == "allot-tuner" for thread in threading.enumerate())


def test_threads_may_share_a_tuner_and_tuners_share_nothing():
    torch_state = torch.get_rng_state()
    with tuner_of(train_every_steps=100, updates=5) as shared, tuner_of(seed=3) as bystander:
        threads = [threading.Thread(target=serve, args=[shared, 300, more_is(1)]) for _ in range(4)]
        for thread in threads:
            thread.start()
        for call in (shared.pause, shared.statistics, shared.resume, shared.start, shared.train_now) * 5:
            call()
        beside_others = serve(bystander, 100)
        for thread in threads:
            thread.join()
    assert (shared.statistics()["steps"], shared.statistics()["faults"]) == (1200, {})
    with tuner_of(seed=3) as alone:
        assert serve(alone, 100) == beside_others
    assert torch.equal(torch_state, torch.get_rng_state())


def test_bad_input_and_raising_callbacks_are_reported_and_change_nothing(caplog):
    with tuner_of(epsilon=1, episode_steps=1, on_episode_end=lambda episode: 1 / 0) as tuner:
        for state in ([math.nan], [math.inf], {"lode": 1}, ["high"], [1, 2], None):
            assert tuner.act(state).knobs == DEFAULTS
        assert tuner.act([1], mask=[True]).knobs == tuner.act([1], knobs={"workers": 99}).knobs == DEFAULTS
        serve(tuner, 3, lambda knobs, step: [math.nan, None, {"served": 1}][step])
        serve(tuner, 1)
    assert tuner.statistics()["faults"] == {"signal": 6, "argument": 2, "reward": 3, "callback": 1}
    assert tuner.statistics()["steps"] == 1 and "ZeroDivisionError" in caplog.text and "load is missing" in caplog.text


def test_a_diverging_update_is_undone_and_never_tried():
    with tuner_of(learning_rate=1e30, train_every_steps=40) as tuner:
        serve(tuner, 40, more_is(1))
        wait_until(lambda: tuner.statistics()["faults"])
        serve(tuner, 5)
        assert tuner.statistics()["faults"] == {"training": 1} and not tuner.statistics()["on_trial"]
        assert tuner._dqn.agent.optimiser.weights.abs().max() < 10


def test_state_survives_a_restart_and_a_trial_goes_on(tmp_path):
    with tuner_of(folder=tmp_path, epsilon=0, start_from=MORE_WORKERS, episode_steps=10, trial_episodes=50) as first:
        serve(first, 40, more_is(1))
        with pytest.raises(UserError, match="Another tuner"):
            tuner_of(folder=tmp_path).start()
    with tuner_of(folder=tmp_path, epsilon=0, episode_steps=10, trial_episodes=50) as second:
        assert second.episode_history() == first.episode_history() and second.knobs == DEFAULTS
        second.train_now()  # on the steps from before the restart
        assert second.statistics()["updates"] == 200
        while not second.verdicts:
            serve(second, 1, more_is(1))
        serve(second, 5, more_is(1))
    assert second.verdicts[0].reason == "better" and tuner_of(folder=tmp_path).knobs["workers"] == 5
    with pytest.raises(UserError, match="holds a tuner with signals"):
        Tuner(KNOBS, ["other"], folder=tmp_path)


def test_a_kill_during_a_save_leaves_the_last_state_and_nothing_heavy_is_imported(tmp_path):
    code = f"""
import os, signal, sys, torch
from allot.online import Knob, Tuner
def die(content, file):
    file.write(b"half")
    file.flush()
    os.kill(os.getpid(), signal.SIGKILL)
for save in (torch.save, die):
    torch.save = save
    with Tuner({{"k": Knob([1, 2], 1)}}, ["load"], folder={str(tmp_path)!r}) as tuner:
        tuner.record_step([1], tuner.act([1]), 1, [1])
        assert not {{"lightning", "mlflow", "hydra"}} & set(sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    with Tuner({"k": Knob([1, 2], 1)}, ["load"], folder=tmp_path) as tuner:
        assert tuner.statistics()["steps"] == 1


def test_verdicts_are_tracked_with_their_evidence_and_a_dead_store_is_reported(in_tmp, monkeypatch, caplog):
    Path("file").touch()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{in_tmp}/file/mlflow.db")
    monkeypatch.setattr(reporting, "PATIENCE_SECONDS", 0.1)
    caplog.set_level(logging.INFO, "allot.online")
    with tuner_of(folder="state", tracking=True, epsilon=0, start_from=MORE_WORKERS, log_every_seconds=0.1) as tuner:
        serve(tuner, 150, more_is(1))
        wait_until(lambda: "tracking" in tuner.statistics()["faults"])
    logged = {name for event in read_events(Path("state"))[0] for name in event.get("metrics", ())}
    assert {
        "promotion/better/difference",
        "promotion/better/interval_low",
        "episode/mean_reward",
        "knobs/workers",
    } <= logged
    assert "promotions 1" in caplog.text and "allot sync" in caplog.text


def test_it_starts_from_a_policy_trained_offline(tmp_path):
    learner = learner_of("env=autotune agent=dqn")
    learner.policy().save(tmp_path / "policy.pt")
    knobs = {name: Knob(values, values[0]) for name, values in learner.problem.settings.knobs}
    tuner, signals = Tuner(knobs, SIGNALS, start_from=tmp_path, shadow=True), learner.envs.batch.states.signals
    for _ in range(20):
        learner.envs.step(6 - learner.envs.observation.mask[:, ::-1].argmax(1))
        standing = {
            name: knob.values[at]
            for (name, knob), at in zip(knobs.items(), learner.envs.batch.states.positions[0], strict=True)
        }
        action = tuner.act(signals[0], knobs=standing)
        slot = learner.policy().act(learner.envs.observation)[0]
        assert [name for name in knobs if action.recommended[name] != standing[name]] == [tuner.actions[slot][:-1]][
            : int(slot > 0)
        ]
    assert np.ptp(signals) > 0
    with pytest.raises(UserError, match="trained with knobs"):
        Tuner(dict(reversed(knobs.items())), SIGNALS, start_from=tmp_path)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Knob([1, 2], default=3), "default 3 is not one of"),
        (lambda: Knob([1, 1], default=1), "different values"),
        (lambda: Tuner(KNOBS, "load"), "signals must list"),
        (lambda: tuner_of(epsilom=1), "Did you mean epsilon"),
        (lambda: tuner_of(limits={"lode": 1}), "not one of the signals"),
        (lambda: tuner_of(limits={"load": (2, 1)}), "least, most"),
        (lambda: tuner_of(replay=16), "more than replay"),
        (lambda: tuner_of(reward={"served": "much"}), "no finite number"),
        (lambda: tuner_of(on_rollback=asyncio.sleep), "plain function"),
        (lambda: tuner_of(tracking=True), "needs folder"),
        (lambda: tuner_of(learner="model"), "train_every_seconds applies only to"),
    ],
)
def test_a_wrong_declaration_is_refused(make, message):
    with pytest.raises(UserError, match=message):
        make()


@pytest.mark.parametrize(
    "stored", sorted((ROOT / "tests/data/stored_tuners").glob("format?/")), ids=lambda path: path.name
)
def test_a_dqn_stored_in_every_format_still_opens(stored, tmp_path):
    with tuner_of(folder=shutil.copytree(stored, tmp_path / "state"), replay=200, epsilon=0) as tuner:
        assert (tuner.statistics()["steps"], tuner.statistics()["updates"], len(tuner.episode_history())) == (
            150,
            200,
            1,
        )
        assert tuner.statistics()["in_charge"] == "policy" and tuner.act([1]).knobs["workers"] == 5
        tuner.train_now()
        assert tuner.statistics()["updates"] == 400
