import numpy as np
import pytest

from allot.envs.interface import Mix
from allot.envs.simulator import lane_of
from allot.evaluation.rules import tune_rules
from allot.problems.registry import make_problem
from allot.problems.strategy.features import ONE_HOT, SIZES
from allot.problems.strategy.state import ADAPT, ATTACK, BLUFF, GATHER, HIGH, LOW, NO_HINT, NOOP, SCOUT, TURNS
from tests.runs import score_of, trained

HARVEST, WAR = 0, 1


def game_with(opponent=(), **fields):
    """An easy game under the harvest rule, with no shift to come."""
    problem = make_problem("strategy", level="easy_frontier_probe")
    envs = problem.episodes(problem.source.test.tickets[:1])
    state = lane_of(envs.batch.states, 0)
    for name, value in ({"rule": HARVEST, "next_rule": HARVEST} | fields).items():
        state.game[name] = value
    for name, value in dict(opponent).items():
        state.opponents[0][name] = value
    return envs, state


def play(envs, action):
    return envs.make_moves(np.array([action])).reward[0]


def test_the_active_rule_multiplies_payoffs():
    assert [play(game_with(rule=rule)[0], GATHER) for rule in (HARVEST, WAR)] == [1.8, 0.6]


@pytest.mark.parametrize(("defence", "reward"), [(0, 3 * 1.8), (1, -1)])
def test_an_attack_takes_what_is_unguarded(defence, reward):
    envs, state = game_with({"resources": 3, "defence": defence}, rule=WAR)
    assert play(envs, ATTACK) == reward and state.game.resources == 0


@pytest.mark.parametrize(("hinted_rule", "edge"), [(WAR, 4), (3, 0)])
def test_adapting_pays_only_when_the_hint_was_true(hinted_rule, edge):
    envs, state = game_with(hint=HIGH, hinted_rule=hinted_rule, next_rule=WAR)
    play(envs, ADAPT)
    assert (state.game.rule, state.game.edge, state.game.intel) == (WAR, edge, 0)
    assert play(envs, GATHER) == pytest.approx(0.6 * (1.8 if edge else 1))


def test_costs_are_masks_and_an_illegal_move_is_a_noop():
    envs, state = game_with(resources=0, intel=0)
    envs.look()
    assert np.flatnonzero(~envs.observation.mask[0]).tolist() == [ATTACK, ADAPT, BLUFF]
    assert play(envs, ATTACK) == 0 and state.history[0].action == NOOP


def test_a_player_sees_no_hidden_figure():
    envs, state = game_with()
    envs.look()
    before = envs.observation.context.copy()
    state.game.next_rule, state.opponents[0].resources, state.opponents[0].defence = WAR, 4, 2
    envs.look()
    assert np.array_equal(before, envs.observation.context)


@pytest.mark.parametrize("level", range(3))
def test_random_play_keeps_every_invariant(level):
    envs, rng = make_problem("strategy").training_envs(500, 0, Mix.only(level, 3, 0.5)), np.random.default_rng(0)
    games, opponents = envs.batch.states.game, envs.batch.states.opponents[:, 0]
    shifted, fogged = {NO_HINT: [], LOW: [], HIGH: []}, []
    for _ in range(TURNS - 1):
        groups = np.split(envs.observation.context[:, :ONE_HOT], np.cumsum(SIZES)[:-1], axis=1)
        assert all((group.sum(1) == 1).all() for group in groups)
        hints, rules, actions = (
            games["hint"].copy(),
            games["rule"].copy(),
            (envs.observation.mask + rng.random((500, 7))).argmax(1),
        )
        assert not envs.step(actions).terminated.any()
        assert min(games[name].min() for name in ("resources", "defence", "intel")) >= 0 <= opponents["resources"].min()
        assert (games["target"] != games["ally"]).all()
        wrong = opponents["seen_resources"] != opponents["resources"]
        assert not wrong[actions == SCOUT].any()
        fogged += wrong.tolist()
        for hint, outcomes in shifted.items():
            outcomes += (games["rule"] != rules)[hints == hint].tolist()
    assert envs.step(np.zeros(500, int)).terminated.all()
    assert np.mean(shifted[NO_HINT]) < np.mean(shifted[LOW]) < np.mean(shifted[HIGH]) and np.mean(fogged) > 0.05
    assert ((scores := envs.finished()["score"]) >= 0).all() and (scores <= 1).all()


def test_a_table_beats_every_rule():
    learner = trained("experiment=strategy_tabular steps=1000000")
    assert score_of(learner) > max(tune_rules(learner.problem)["validation"].values()) + 2
