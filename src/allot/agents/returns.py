"""Returns over arrays of steps [T, B].

A step that `terminated` is followed by nothing. A `closing` step is no transition: it only shows the last
observation of an episode that was cut short, and a return that reaches it bootstraps from there.
"""

import numpy as np

from allot.compiling import compiled


@compiled(nogil=True)
def n_step_returns(
    reward: np.ndarray,
    terminated: np.ndarray,
    closing: np.ndarray,
    times: np.ndarray,
    lanes: np.ndarray,
    n: int,
    discount: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each (time, lane) of a ring: G = Σ_{k<m} γ^k r_{t+k}, the weight γ^m of the value at t + m, and m.

    m is n, or less where the episode ends. After a termination the weight is 0.
    """
    returns, weights = np.zeros(len(times), np.float32), np.ones(len(times), np.float32)
    steps = np.zeros(len(times), np.int64)
    for index, lane in enumerate(lanes):
        for ahead in range(n):
            time = (times[index] + ahead) % len(reward)
            if closing[time, lane]:
                break
            returns[index] += weights[index] * reward[time, lane]
            weights[index] *= discount
            steps[index] += 1
            if terminated[time, lane]:
                weights[index] = 0.0
                break
    return returns, weights, steps


@compiled(nogil=True)
def generalised_advantages(
    reward: np.ndarray, value: np.ndarray, terminated: np.ndarray, closing: np.ndarray, discount: float, trace: float
) -> np.ndarray:
    """A_t = δ_t + γλ A_{t+1}, with δ_t = r_t + γ V_{t+1} − V_t. `value` is [T + 1, B]."""
    steps, lanes = reward.shape
    advantages = np.zeros((steps + 1, lanes), np.float32)
    for time in range(steps - 1, -1, -1):
        for lane in range(lanes):
            if not closing[time, lane]:
                ahead = 0.0 if terminated[time, lane] else value[time + 1, lane] + trace * advantages[time + 1, lane]
                advantages[time, lane] = reward[time, lane] + discount * ahead - value[time, lane]
    return advantages[:steps]


def peer_baseline(returns: np.ndarray, reward: np.ndarray, peers: int) -> np.ndarray:
    """b_t = mean over the other lanes of its group of (P_t + G_t), less its own P_t, where P_t is the reward before t.

    It is what a lane must still earn to match its peers, and depends on none of its own later actions.
    Groups are runs of `peers` lanes. All [T, B].
    """
    before = reward.cumsum(0) - reward
    totals = (before + returns).reshape(len(reward), -1, peers)
    return ((totals.sum(2, keepdims=True) - totals) / (peers - 1)).reshape(reward.shape) - before
