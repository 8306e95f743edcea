"""rejax, which compiles the agent and gymnax's CartPole into one program."""

import time
from typing import Any

import jax
import rejax

from benchmarks.peers.rows import LEARN_FROM, REPLAY, TARGET_EVERY, WIDTH, Speed
from benchmarks.peers.timing import Job, Stopwatch, serve

STEPS_IN_A_CALL = 2**15  # so many that Python's share of the time is nothing


def agent_for(row: Speed) -> Any:
    if row.agent == "dqn":  # its network is always 64 × 64
        return rejax.DQN.create(
            env=row.env, num_envs=row.envs, batch_size=row.batch, buffer_size=REPLAY, fill_buffer=LEARN_FROM,
            ddqn=False, target_update_freq=TARGET_EVERY, polyak=0.0, agent_kwargs={"activation": "relu"},
        )  # fmt: skip
    return rejax.PPO.create(
        env=row.env, num_envs=row.envs, num_steps=row.rollout, num_epochs=row.epochs,
        num_minibatches=row.envs * row.rollout // row.batch,
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": (WIDTH, WIDTH)},
    )  # fmt: skip


def train(job: Job) -> Stopwatch:
    agent, iterations = agent_for(job.row), STEPS_IN_A_CALL // (job.row.envs * job.row.rollout)

    @jax.jit
    def advance(state: Any) -> Any:
        """The loop of `agent.train`, without its evaluations."""
        return jax.lax.fori_loop(0, iterations, lambda _, state: agent.train_iteration(state), state)

    watch = Stopwatch(job, time.time())
    state = jax.jit(agent.init_state)(jax.random.PRNGKey(job.seed))
    while not watch.is_over:
        state = jax.block_until_ready(advance(state))
        watch.updated(int(state.global_step), time.time())
    return watch


if __name__ == "__main__":
    serve(train)
