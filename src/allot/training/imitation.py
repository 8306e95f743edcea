"""Teaching a network to make a rule's moves, so that learning starts from there."""

import copy

import numpy as np

from allot.agents.agent import GradientAgent
from allot.agents.losses import log_softmax
from allot.agents.optimiser import Optimiser
from allot.envs.simulated import SimulatedStream
from allot.evaluation.playing import RuleActor, next_moves
from allot.networks.packing import pack

UPDATES, LEARNING_RATE = 400, 0.01
DOUBT = 0.1  # the share of its choices that the network keeps for other moves, so that it can still explore


def imitate(agent: GradientAgent, envs: SimulatedStream, rule: RuleActor) -> None:
    """One update for each step that the rule takes in all lanes. A move that no slot offers teaches nothing."""
    network = copy.deepcopy(agent.network)  # with an optimiser of its own
    optimiser = Optimiser(network, max_gradient_norm=1.0)
    optimiser.average = agent.optimiser.average
    memory = network.empty_memory(envs.size)
    for update in range(UPDATES):
        moves, mask = next_moves(rule, envs), envs.observation.mask
        output = network(pack(envs.observation, network.device), memory, agent.tensor(envs.first[None].copy()))
        is_rules = (envs.batch.moves == moves[:, None]) & mask
        target = ((1 - DOUBT) * is_rules + DOUBT * mask / mask.sum(1, keepdims=True)) * is_rules.any(1, keepdims=True)
        log_policy = log_softmax(agent.logits(output.scores))
        loss = -(agent.tensor(target.astype(np.float32)) * log_policy).sum(1).mean()
        optimiser.descend(loss, LEARNING_RATE * (1 - update / UPDATES))
        memory = output.memory.detach()
        envs.make_moves(moves)
        envs.look()
    agent.take_weights(optimiser.weights)
    envs.finished()
    envs.first[:] = True  # the agent's memory starts here
