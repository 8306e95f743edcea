import gymnasium
import numpy as np
import pytest

from allot.curricula.curriculum import Levels
from allot.curricula.phases import Phases
from allot.envs.interface import Mix, episode_dtype
from allot.errors import UserError
from allot.problems.registry import make_problem
from tests.runs import TINY, learner_of

LEVELS = Levels(("easy", "medium", "hard"), judged=1, can_randomise=True)


def phases(**named):
    return Phases(Phases.Settings.checked({"phases": named, "gate_episodes": 4}), LEVELS, schedule_steps=1000)


def episodes(phase, *scores):
    rows = np.zeros(len(scores), episode_dtype(()))
    rows["phase"], rows["score"] = phase, scores
    return rows


def test_phases_advance_by_steps_or_shares():
    curriculum = phases(a={"level": "easy", "steps": 50}, b={"level": "hard", "randomised": 0.7, "steps": 0.1}, c={})
    seen = {}
    for step in range(10, 300, 10):
        curriculum.report(episodes(0), step)
        seen.setdefault((curriculum.phase, curriculum.mix), step)
    assert seen == {
        ("a", Mix((1, 0, 0), 0, 0)): 10,
        ("b", Mix((0, 0, 1), 0.7, 1)): 50,
        ("c", Mix((0, 1, 0), 0, 2)): 150,
    }


def test_older_episodes_do_not_open_a_newer_gate():
    curriculum = phases(a={"gate": 0.5}, b={"gate": 0.5}, c={})
    for batch, phase in [
        (episodes(0, 1, 1, 1), "a"),  # too few
        (episodes(0, 0), "b"),
        (episodes(0, 1, 1, 1, 1), "b"),  # begun under a
        (episodes(1, 0, 0, 0, 1), "b"),
        (episodes(1, 1), "c"),
    ]:
        curriculum.report(batch, 1)
        assert curriculum.phase == phase


@pytest.mark.parametrize(
    ("named", "message"),
    [
        ({"a": {"level": "impossible"}}, "phases.a.level=impossible is not one of"),
        ({"a": {}, "b": {}}, "phases.a needs steps or a gate"),
        ({"a": {"steps": 5}}, "phases.a is the last"),
    ],
)
def test_phases_that_cannot_work_are_refused(named, message):
    with pytest.raises(UserError, match=message):
        phases(**named)


def test_every_lane_switches_at_its_next_reset_and_evaluation_stays_fixed():
    learner = learner_of(
        f"{TINY['ppo']} curriculum.phases.warmup.steps=200 curriculum.phases.varied.level=hard steps=99999"
    )
    validation = learner.problem.source.validation.copy()
    while learner.curriculum.phase == "warmup":
        learner.iterate()
    ended = np.concatenate([learner.iterate().episodes for _ in range(25)])
    for lane in range(8):
        older, *newer = ended[ended["lane"] == lane][["level", "phase"]].tolist()
        assert older == (0, 0) and set(newer) == {(2, 1)}
    assert np.array_equal(validation, learner.problem.source.validation)


def test_a_mix_arrives_under_gymnasium_wrappers():
    env = gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.make("allot/Scheduling-v0"))
    for level, jobs in ((0, 10), (2, 40)):
        env.set_wrapper_attr("mix", Mix.only(level, 3))
        env.reset(seed=0)
        terminated = False
        while not terminated:
            _, _, terminated, _, info = env.step(0)
        assert info["missed"] == jobs


def test_judging_instances_depend_on_no_seed_and_are_never_trained_on():
    problem = make_problem("scheduling")
    trained_on = problem.training_envs(1000, 0, Mix((0, 1, 0))).batch.tickets
    source = problem.source
    keys = np.concatenate([part["key"] for part in (trained_on, source.tuning, source.validation, source.test.tickets)])
    assert len(set(keys)) == len(keys)
    assert np.array_equal(
        learner_of(f"{TINY['ppo']} seed=5 env.test_instances=512").problem.source.test.tickets,
        problem.source.test.tickets,
    )


def test_adaptive_weights_on_paper():
    curriculum = learner_of("env=strategy agent=tabular steps=1000").curriculum
    assert curriculum.mix.level_weights == pytest.approx(np.array([35, 48, 25]) / 108)
    played = episodes(0, 1, 0.2, 1, 1, 0, 1, 1)
    played["level"] = [0, 2, 0, 0, 2, 0, 0]
    curriculum.report(played, 400)
    scores = [1 - 0.5 * 0.9**5, 0.5, (0.5 * 0.9 + 0.02) * 0.9]  # 0.70, 0.5 and 0.423
    weights = np.array([20, 60 * 1.2 * (1 + 1.25 * 0.15), 20 * (1 + 1.25 * 0.227)])
    assert curriculum.phase == "middle"
    assert list(curriculum.metrics().values()) == pytest.approx([*weights / weights.sum(), *scores])
    curriculum.report(played[:0], 800)
    assert curriculum.phase == "late"


def test_levels_are_drawn_by_their_weights():
    levels = make_problem("strategy").training_envs(4000, 0, Mix((1, 0, 3))).batch.tickets["level"]
    assert np.bincount(levels) / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.02)


@pytest.mark.parametrize(
    ("settings", "message"), [("env=gym", "several levels"), ("curriculum.boost=[1]", "boost needs")]
)
def test_an_adaptive_curriculum_that_cannot_work_is_refused(settings, message):
    with pytest.raises(UserError, match=message):
        learner_of(f"curriculum=adaptive {settings}")
