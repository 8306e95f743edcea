"""The default learner and the safety around it, on the simulated services of the benchmarks."""

import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from allot.errors import UserError
from allot.online import Knob, Tuner
from allot.online.reporting import Reporter
from allot.runs.journal import read_events
from benchmarks.services import CLIFF, GOOD, POOR, SERVICES, Run, serve, tuner_for
from benchmarks.trials import policy_that_prefers
from tests.runs import ROOT

KNOBS = {"workers": Knob(range(1, 6), default=2)}


def run_of(service, steps, **settings):
    verdicts = []
    with tuner_for(service, on_policy_update=verdicts.append, on_rollback=verdicts.append, **settings) as tuner:
        run = serve(tuner, Run(service, 0), steps)
    assert "learning" not in tuner.statistics()["faults"]
    return tuner, run, verdicts


def play(tuner, steps, reward, load=lambda step: 1.0, **arguments):
    """The workers at each step. A reward of None is never recorded."""
    workers = []
    for step in range(steps):
        action = tuner.act([load(step)], **arguments)
        workers.append(action.knobs["workers"])
        if (earned := reward(workers[-1])) is not None:
            tuner.record_step([load(step)], action, earned, [load(step + 1)])
    return workers


def test_it_soon_finds_a_setting_that_follows_the_load_and_explains_it():
    tuner, run, verdicts = run_of(POOR, 1500)
    assert run.figures()["steps to 90%"] <= 200 and run.figures()["whole run"] > 0.92
    assert verdicts[-1].reason == "better" and tuner.statistics()["in_charge"] == "policy"
    low, *_, high = tuner.explain().levels
    assert low.signals["arrivals"] < 70 and low.knobs["knob1"] <= 5
    assert high.signals["arrivals"] > 130 and high.knobs["knob1"] >= 9
    assert 0 < high.interval[0] < 125 < high.interval[1]  # at a load of 140 the defaults earn about 15
    assert f"knob1 = {high.knobs['knob1']}. It gains" in str(tuner.explain())


def test_it_is_calm_at_good_defaults_and_claims_no_gain():
    tuner, run, _ = run_of(GOOD, 1000)
    assert np.mean(run.shares) > 0.96 and run.figures()["changes"] < 120
    assert tuner.statistics()["in_charge"] == "defaults"


@pytest.mark.parametrize("name", ["a cost, in thousandths", "a large offset", "readings that go missing"])
def test_the_rewards_units_and_gaps_do_not_matter(name):
    assert np.mean(run_of(SERVICES[name], 600)[1].shares[-200:]) > 0.85


def test_it_measures_a_lag():
    tuner, run, _ = run_of(SERVICES["ten steps late"], 800)
    assert 9 <= tuner.explain().lag <= 11 and np.mean(run.shares[-200:]) > 0.8


def test_it_notices_a_shift_that_no_signal_shows():
    service = replace(GOOD, peak=lambda step, load: (4, 7) if step < 400 else (2, 11))
    assert np.mean(run_of(service, 1000)[1].shares[-200:]) > 0.85  # the old best now earns 0.5


def test_a_modest_gain_must_win_a_trial_and_a_pause_keeps_it():
    verdicts = []
    with Tuner(KNOBS, ["load"], on_policy_update=verdicts.append) as tuner:
        play(tuner, 400, lambda workers: 20 - abs(workers - 4))
        tuner.pause()
        assert set(play(tuner, 50, lambda workers: 0.0)[3:]) == {4}
    (verdict,) = verdicts
    assert (verdict.reason, verdict.difference, verdict.pairs) == ("better", 2, 4)


def test_a_gain_that_fails_its_trial_is_rolled_back():
    verdicts = []
    with Tuner(KNOBS, ["load"], on_rollback=verdicts.append) as tuner:
        for _ in range(1200):
            is_misled = tuner.statistics()["on_trial"]
            play(tuner, 1, lambda workers, misled=is_misled: 18 - abs(workers - 2) if misled else 20 - abs(workers - 4))
            if verdicts:
                break
        assert verdicts[0].reason in ("worse", "no evidence") and verdicts[0].pairs >= 4
        assert (tuner.knobs, tuner.statistics()["in_charge"]) == ({"workers": 2}, "defaults")


def test_a_change_must_repay_its_cost():
    for cost, best in ((None, 5), (1000, 2)):
        with Tuner(KNOBS, ["load"], change_cost=cost) as tuner:
            assert np.median(play(tuner, 90, lambda workers: 10 + workers)[-20:]) == best


def test_it_respects_the_mask():
    with Tuner(KNOBS, ["load"]) as tuner:
        assert max(play(tuner, 100, float, mask=[True, True, False])) == 2


@pytest.mark.parametrize(("service", "reason"), [(CLIFF, "worse"), (SERVICES["cliff with NaN"], "no feedback")])
def test_an_outage_is_left_at_once_and_remembered(service, reason):
    tuner, run, verdicts = run_of(service, 400)
    assert 0 < run.figures()["in outage"] <= 8 and {verdict.reason for verdict in verdicts} == {reason}
    (avoided,) = tuner.explain().avoided
    assert avoided.knobs == {"knob0": [5, 6]} and avoided.reason == reason
    assert avoided.signals["arrivals"][0] < 100 < avoided.signals["arrivals"][1]


@pytest.mark.parametrize("learner", [{}, {"epsilon": 0.5}], ids=["model", "dqn"])
@pytest.mark.parametrize("outage", [math.nan, None, 0.0], ids=["NaN", "never recorded", "nothing earned"])
def test_either_learner_leaves_an_outage(learner, outage):
    with Tuner(KNOBS, ["load"], **learner) as tuner:
        workers = play(tuner, 450, lambda workers: outage if workers > 2 else 10.0 + workers)
    assert 0 < sum(count > 2 for count in workers) <= 12


def test_an_outage_that_outlasts_its_cause_is_not_held_against_other_settings():
    rng, workers, down_until = np.random.default_rng(0), [], 0
    with Tuner(KNOBS, ["load"]) as tuner:
        for step in range(150):
            action = tuner.act([1])
            workers.append(action.knobs["workers"])
            down_until = step + 25 if workers[-1] == 5 else down_until
            tuner.record_step([1], action, 0 if step < down_until else rng.normal(10 + workers[-1], 0.2), [1])
    crash = workers.index(5)
    assert len(set(workers[crash + 3 : crash + 26])) == 1 and np.median(workers[-50:]) == 4


@pytest.mark.parametrize("glitch", [1e4, -1e4])
def test_one_absurd_reward_does_not_hide_a_later_outage(glitch):
    with Tuner(KNOBS, ["load"]) as tuner:
        play(tuner, 6, lambda workers: 10.0 + workers)
        play(tuner, 1, lambda workers: glitch)
        workers = play(tuner, 150, lambda workers: 0.0 if workers == 5 else 10.0 + workers)
    assert tuner.statistics()["faults"] == {"glitch": 1} and tuner.statistics()["reward_scale"] < 20
    assert workers.count(5) <= 4 and [avoided.knobs for avoided in tuner.explain().avoided] == [{"workers": [5]}]


def test_large_rewards_that_last_or_recur_are_believed():
    for rewards, glitches in (([1] * 10 + [1000] * 10, 1), (([1] * 10 + [500]) * 10, 2), ([0] * 10 + [1], 0)):
        with Tuner(KNOBS, ["load"]) as tuner:
            for reward in rewards:
                tuner.record_step([1], tuner.act([1]), reward, [1])
        assert tuner.statistics()["steps"] == len(rewards) - glitches


def test_one_absurd_signal_does_not_blur_the_levels_of_load():
    rng, state = np.random.default_rng(0), [1.0]
    with Tuner(KNOBS, ["load"]) as tuner:
        for step in range(400):
            action, load = tuner.act(state), 1 + step // 50 % 2 * 3
            reward = rng.normal(20 - abs(action.knobs["workers"] - load), 0.2)
            following = 1e6 if step == 70 else (1 + (step + 1) // 50 % 2 * 3) * rng.normal(1, 0.03)
            tuner.record_step(state, action, reward, state := [following])
    assert [level.knobs["workers"] for level in tuner.explain().levels] == [1, 4]


@pytest.mark.parametrize("seed", range(4))
def test_the_way_back_to_a_promoted_policys_knobs_is_no_collapse(seed):
    knobs, verdicts = {"workers": Knob(range(1, 9), default=1)}, []
    policy, callbacks = (
        policy_that_prefers("workers+", knobs, ["load"]),
        {"on_policy_update": verdicts.append, "on_rollback": verdicts.append},
    )
    with Tuner(knobs, ["load"], start_from=policy, epsilon=0, seed=seed, **callbacks) as tuner:
        workers = play(tuner, 250, lambda workers: 10.0 if workers == 8 else 1.0)
    assert [verdict.reason for verdict in verdicts] == ["better"] and workers[-1] == 8


def test_avoided_values_are_listed_in_their_declared_order():
    with Tuner({"workers": Knob(range(1, 6), default=4)}, ["load"]) as tuner:
        play(tuner, 60, lambda workers: math.nan if workers < 4 else 10.0)
    assert "It avoids workers = 1 to 3" in str(tuner.explain())


def test_a_policy_on_trial_that_gives_no_feedback_is_rolled_back():
    verdicts, policy = [], policy_that_prefers("workers+", KNOBS, ["load"])
    with Tuner(KNOBS, ["load"], start_from=policy, epsilon=0, on_rollback=verdicts.append) as tuner:
        workers = play(tuner, 100, lambda workers: math.nan if workers == 5 else 1.0)
    assert [verdict.reason for verdict in verdicts] == ["no feedback"] and workers.count(5) == 2 and workers[-1] == 2


def test_a_setting_is_avoided_only_under_the_load_at_which_it_failed():
    service = replace(
        GOOD,
        load=lambda step: 1.5 if step // 60 % 2 else 0.5,
        peak=lambda step, load: (4, 4),
        is_outage=lambda setting, load: load > 1 and setting[1] < 6,
        gives_nan=True,
    )
    _, run, _ = run_of(service, 1200)
    workers = np.array(run.settings)[-480:, 1].reshape(-1, 2, 60)
    assert np.median(workers[:, 0]) <= 5 and np.median(workers[:, 1]) >= 6 and run.figures()["in outage"] < 40


def test_defaults_that_breach_a_limit_are_left_and_the_user_is_told(caplog):
    _, run, _ = run_of(SERVICES["defaults past a limit"], 500)
    assert run.breaches < 80 and np.mean(run.shares[-200:]) > 0.85
    assert "latency is often past its limit" in caplog.text


@pytest.mark.parametrize("learner", ["model", "dqn"])
def test_where_every_setting_breaches_it_takes_the_least_breach_over_the_reward(learner):
    with Tuner(KNOBS, ["latency"], limits={"latency": 1}, learner=learner) as tuner:
        state, seen = [5.0], []
        for _ in range(200):
            action = tuner.act(state)
            seen.append(workers := action.knobs["workers"])
            tuner.record_step(state, action, 10 - workers, state := [2.0 + (workers - 4) ** 2])
        assert np.mean(np.array(seen[-100:]) == 4) > 0.8 and tuner.statistics()["state"] == "seeking"


@pytest.mark.parametrize("learner", ["model", "dqn"])
def test_shadow_mode_learns_from_what_others_do(learner):
    rng, workers = np.random.default_rng(0), 2
    with Tuner(KNOBS, ["load"], shadow=True, learner=learner) as tuner:
        for _ in range(300):
            workers = int(np.clip(workers + rng.choice([-1, 0, 0, 1]), 1, 5))
            assert play(tuner, 1, lambda count: 10 - abs(count - 4), knobs={"workers": workers}) == [workers]
        tuner.train_now()
        assert [tuner.act([1], knobs={"workers": count}).recommended["workers"] for count in (3, 4, 5)] == [4, 4, 4]


def test_beliefs_and_hazards_survive_a_restart_and_reach_the_journal(tmp_path, monkeypatch):
    monkeypatch.setattr("allot.runs.journal.Journal.start_uploading", lambda *_: None)
    with Tuner(KNOBS, ["load"], folder=tmp_path, tracking=True) as first:
        play(first, 100, lambda workers: math.nan if workers == 5 else 10.0 + workers)
    before, after = first.explain(), Tuner(KNOBS, ["load"], folder=tmp_path).explain()
    assert after.avoided == before.avoided != []
    assert [level.gain for level in after.levels] == pytest.approx([level.gain for level in before.levels], rel=0.2)
    events = read_events(tmp_path)[0]
    assert any("It avoids workers = 5" in event.get("tags", {}).get("mlflow.note.content", "") for event in events)
    logged = {name for event in events for name in event.get("metrics", ())}
    assert {"belief/level_1/knobs/workers", "belief/level_1/gain_low", "belief/avoided"} <= logged


def test_a_stored_tuner_keeps_its_learner_and_overrides_nothing_in_silence(tmp_path, caplog):
    policy = policy_that_prefers("workers+", KNOBS, ["load"])
    with Tuner(KNOBS, ["load"], {"served": 1}, folder=tmp_path):
        pass
    assert Tuner(KNOBS, ["load"], {"served": 1}, folder=tmp_path, epsilon=0.5).statistics()["learner"] == "model"
    assert "For epsilon to apply" in caplog.text
    with pytest.raises(UserError, match="does not go with start_from"):
        Tuner(KNOBS, ["load"], {"served": 1}, folder=tmp_path, start_from=policy)
    with pytest.raises(UserError, match="holds a tuner with reward"):
        Tuner(KNOBS, ["load"], {"served": 2}, folder=tmp_path)


def test_a_new_start_from_goes_on_trial_once(tmp_path):
    trials = []
    for action in ("workers+", "workers+", "workers-"):
        policy = policy_that_prefers(action, KNOBS, ["load"])
        with Tuner(KNOBS, ["load"], folder=tmp_path, start_from=policy, epsilon=0, trial_episodes=1) as tuner:
            play(tuner, 2, lambda workers: 1.0)
            trials.append(tuner.statistics()["on_trial"])
            play(tuner, 110, lambda workers: 1.0)
    assert trials == [True, False, True]
    assert Tuner(KNOBS, ["load"], folder=tmp_path).statistics()["learner"] == "dqn"


def test_a_failed_start_frees_the_folder(tmp_path, monkeypatch):
    tuner = Tuner(KNOBS, ["load"], folder=tmp_path, tracking=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Reporter, "open_journal", lambda *_: 1 / 0)
        tuner.start()
    with Tuner(KNOBS, ["load"], folder=tmp_path) as other:
        assert other.statistics()["running"] and not tuner.statistics()["running"]


def test_a_folder_that_cannot_be_made_is_a_user_error(tmp_path):
    (tmp_path / "state").touch()
    with pytest.raises(UserError, match="cannot be the tuner's folder"):
        Tuner(KNOBS, ["load"], folder=tmp_path / "state").start()


def test_a_stored_model_still_opens(tmp_path):
    folder = shutil.copytree(ROOT / "tests/data/stored_tuners/format2_model", tmp_path / "state")
    with Tuner(KNOBS, ["load"], folder=folder) as tuner:
        assert (tuner.statistics()["in_charge"], tuner.knobs) == ("policy", {"workers": 4})
        assert tuner.explain().avoided[0].knobs == {"workers": [5]}
        assert tuner.explain().levels[0].gain == pytest.approx(2, abs=0.2)
        assert 5 not in play(tuner, 50, lambda workers: 10.0 + workers)
