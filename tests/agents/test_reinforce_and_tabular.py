import itertools
import json
from pathlib import Path

import numpy as np
import pytest
import torch

from allot.agents.experience import pick
from allot.agents.returns import peer_baseline
from allot.agents.tabular import q_learning
from allot.errors import UserError
from allot.evaluation.playing import play
from allot.networks.policy import Policy
from tests.runs import TINY, allot, learner_of, score_of, trained


def column(*values, kind):
    return np.array(values, kind)[:, None]


def updated(q, keys, mask, terminated=False, closing=False):
    """One step with action 0 and reward 0, at step size 1 and discount 0.9."""
    flags = column(terminated, kind=bool), column(closing, kind=bool)
    q, masks = np.array(q, np.float32), np.array([[[True, True]], [mask]])
    q_learning(q, column(*keys, kind=int), masks, column(0, kind=int), column(0, kind=np.float32), *flags, 1.0, 0.9)
    return q[keys[0], 0]


def test_a_tabular_target_ignores_illegal_actions():
    assert updated([[5, 5], [1, 100]], (0, 1), [True, False]) == pytest.approx(0.9)


def test_an_ending_bootstraps_nothing_even_when_its_key_is_a_live_states():
    assert updated([[5, 100]], (0, 0), [True, True], terminated=True) == 0
    assert updated([[5, 100]], (0, 0), [True, True], closing=True) == 5


def test_a_table_values_an_endless_state_past_its_time_limit():
    learner = trained("env=gym env.id=Endless-v0 env.kwargs.discrete=true agent=tabular agent.discount=0.9 steps=2000")
    assert learner.agent.network.q.max().item() == pytest.approx(10, abs=0.01)


def test_ties_are_broken_at_random_in_training():
    agent = learner_of("env=strategy agent=tabular agent.epsilon=0").agent
    actions = agent.choose(np.zeros((3000, 3), np.float32), np.ones((3000, 3), bool), 0.0)
    assert np.bincount(actions) == pytest.approx([1000] * 3, abs=100)


def test_a_table_solves_a_lake_and_exports_with_its_encoding(in_tmp):
    settings = "env.validation_instances=2 env.test_instances=2 steps=12000"
    allot(f"train env=gym env.id=FrozenLake-v1 env.kwargs.is_slippery=false agent=tabular {settings} run_dir=run")
    results, table = (json.loads(Path("run", name).read_text()) for name in ("results.json", "table.json"))
    assert (results["scores"]["policy"], results["unseen_states"]) == (1, 0)
    assert len(table["buckets"][0]["values"]) == 16 and table["actions"] == [0, 1, 2, 3]
    assert max(next(state["q"] for state in table["states"] if state["buckets"] == [0])) == pytest.approx(
        0.95**5, abs=0.01
    )


def test_evaluation_counts_the_states_a_table_never_saw(in_tmp):
    allot(f"train {TINY['tabular']} steps=64 run_dir=run")
    assert json.loads(Path("run/results.json").read_text())["unseen_states"] > 0.5
    assert 20 < Policy.load("run").network.seen.sum() <= 72


@pytest.mark.parametrize("settings", ["agent=tabular", "env=gym agent=tabular", "env=strategy network=table"])
def test_a_pair_that_cannot_work_is_refused(settings):
    with pytest.raises(UserError, match="table"):
        learner_of(settings)


def test_the_peer_baseline_on_paper():
    # Two groups of two lanes. With no discount, every step's advantage is the lane's total less its peer's.
    reward = np.array([[1.0, 4, 100, 0], [2, 8, 0, 0]])
    returns = reward[::-1].cumsum(0)[::-1]
    assert (returns - peer_baseline(returns, reward, 2)).tolist() == [[-9, 9, 100, -100]] * 2


def test_samples_share_an_instance_and_each_lane_plays_one_episode():
    learner = learner_of("experiment=ordering_reinforce agent.envs=12 agent.samples=4")
    for _ in range(2):
        assert sorted(learner.iterate().episodes["lane"]) == list(range(12))
        keys = learner.envs.batch.tickets["key"].reshape(3, 4)
        assert (keys == keys[:, :1]).all() and len(set(keys[:, 0])) == 3


def test_only_the_first_episode_of_a_gymnasium_lane_counts():
    learner = learner_of("env=gym env.id=Counter-v0 agent=reinforce agent.envs=4 agent.samples=2")
    assert sorted(learner.iterate().episodes["return"]) == [2, 2, 3, 3]
    assert learner.step == 10


@pytest.mark.parametrize(
    ("probe", "settings"),
    [
        ("Bandit", "agent.envs=1 steps=250"),  # a batch of one episode
        ("Bandit", "agent.samples=1 steps=800"),
        ("Cue", "network.gru=16 agent.envs=32 steps=30000 agent.learning_rate=0.005"),
    ],
)
def test_reinforce_learns(probe, settings):
    assert score_of(trained(f"env=gym env.id={probe}-v0 agent=reinforce agent.learning_rate=0.02 {settings}")) >= 0.95


@pytest.mark.parametrize("agent", ["reinforce", "tabular"])
def test_no_illegal_action_is_taken(agent):
    learner = trained(f"env=gym env.id=Strict-v0 env.kwargs.discrete=true agent={agent} steps=3000")
    problem = learner.problem  # the first legal action pays most
    assert (
        score_of(learner)
        == play(problem, lambda seen, _: seen.mask.argmax(1), problem.source.test.tickets)["return"].mean()
    )


@pytest.mark.parametrize(("depends_on", "orderings"), [([], 24), (["a"], 12)])
def test_orderings_have_exact_and_unequal_probabilities(depends_on, orderings, in_tmp):
    items = [{"id": name, "value": 10 + 9 * rank, "effort": 4 - rank, "risk": 0.1} for rank, name in enumerate("abcd")]
    items[3]["depends_on"] = depends_on
    budgets = [10] * 6 + [11, 12, 13, 14]  # training meets one roadmap
    roadmaps = [{"roadmap_id": str(at), "items": items, "budget": budget} for at, budget in enumerate(budgets)]
    Path("set.json").write_text(json.dumps(roadmaps))
    learner = learner_of("env=ordering agent=reinforce env.data=set.json curriculum=fixed agent.envs=8000")
    agent = learner.agent
    with torch.no_grad():
        agent.network.candidates.score.weight *= 200
    agent.collect(learner.envs, 0.0)
    cells = agent.last_rollout()
    log_policy = agent.network(*agent.inputs(cells)).scores.log_softmax(1).detach().numpy()
    chances = np.exp(
        log_policy[np.arange(cells.size), pick(agent.experience.action, cells.ravel())].reshape(4, -1).sum(0)
    )
    orders = learner.envs.batch.states.items["position"][:, :4]
    distinct, first, counts = np.unique(orders, axis=0, return_index=True, return_counts=True)
    allowed = [order for order in itertools.permutations(range(4)) if not depends_on or order[0] < order[3]]
    assert len(allowed) == orderings and list(map(tuple, distinct)) == allowed
    assert chances[first].sum() == pytest.approx(1) and chances.max() > 2 * chances.min()
    assert counts / 8000 == pytest.approx(chances[first], abs=0.015)
