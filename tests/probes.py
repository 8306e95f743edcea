"""Tiny Gymnasium environments, one ability each."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Probe(gymnasium.Env):
    observation_space = spaces.Box(-np.inf, np.inf, (1,))
    action_space = spaces.Discrete(2)
    discrete = False

    def __init__(self, discrete=False):
        if discrete:
            self.discrete, self.observation_space = True, spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        assert seed is None or seed < 2**32, "NumPy's older generators would refuse this seed"
        self.time = 0
        return self.start()

    def start(self):
        return self.seen(0), {}

    def seen(self, *values):
        return int(values[0]) if self.discrete else np.array(values, np.float32)


class Endless(Probe):
    """One state and reward 1. Only a time limit ends it."""

    def start(self):
        return self.seen(1), {}

    def step(self, action):
        return self.seen(1), 1.0, False, False, {}


class Counter(Probe):
    """Counts to 2 or 3, as its seed is even or odd."""

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.length = 2 + seed % 2
        return super().reset(seed=seed)

    def step(self, action):
        self.time += 1
        return self.seen(self.time), 1.0, self.time == self.length, False, {}


class Bandit(Probe):
    """The observation names the action that pays."""

    def start(self):
        self.right = self.np_random.integers(2)
        return self.seen(2 * self.right - 1), {}

    def step(self, action):
        return self.seen(0), float(action == self.right), True, False, {}


class Strict(Probe):
    """Raises on an illegal action. Action 0 would pay most and is seldom legal; at the ending none is."""

    action_space = spaces.Discrete(4)

    def __init__(self, masks="info", dead_end=False, discrete=False):
        super().__init__(discrete)
        self.masks, self.dead_end = masks, dead_end
        if masks == "key":
            self.observation_space = spaces.Dict(observation=Probe.observation_space, action_mask=spaces.MultiBinary(4))
        if masks == "method":
            self.action_masks = lambda: self.legal.tolist()

    def start(self):
        self.legal = np.zeros(4, np.int8)
        if self.time < (2 if self.dead_end else 4):
            self.legal[self.np_random.choice(4, 2, p=[0.1, 0.3, 0.3, 0.3])] = 1
        if self.masks == "key":
            return {"observation": self.seen(self.time), "action_mask": self.legal}, {}
        return self.seen(self.time), {"action_mask": self.legal.tolist()} if self.masks == "info" else {}

    def step(self, action):
        assert self.legal[action], "illegal action"
        self.time += 1
        observation, info = self.start()
        return observation, 3.0 - action, self.time == 4, False, info


class Cue(Probe):
    """A cue at step 0 is asked for at step 5. Two distracting actions are masked at random."""

    observation_space = spaces.Box(-1, 1, (3,))
    action_space = spaces.Discrete(4)

    def start(self):
        self.cue = self.np_random.integers(2)
        return self.seen(2 * self.cue - 1, 0, 0), self.info()

    def info(self):
        distractors = self.np_random.random(2) < (0.5 if self.time < 5 else 0)
        return {"action_mask": np.array([True, True, *distractors])}

    def step(self, action):
        self.time += 1
        reward = float(self.time == 6 and action == self.cue)
        return self.seen(0, self.time == 5, self.np_random.uniform(-1, 1)), reward, self.time == 6, False, self.info()


class Uneven(Probe):
    """Episodes of 1, 3 and 20 steps, with random observations."""

    def start(self):
        self.length = self.np_random.choice([1, 3, 20])
        return self.seen(self.np_random.normal()), {}

    def step(self, action):
        self.time += 1
        return self.seen(self.np_random.normal()), self.np_random.normal(), self.time == self.length, False, {}


class Poisoned(Probe):
    """Gives a NaN in one field from its `after`th step on."""

    def __init__(self, field="reward", after=100):
        self.field, self.left = field, after

    def step(self, action):
        self.time, self.left = self.time + 1, self.left - 1
        values = {"observation": 0.0, "reward": 0.0} | ({self.field: np.nan} if self.left < 0 else {})
        return self.seen(values["observation"]), values["reward"], self.time == 5, False, {}


class Keyed(Bandit):
    """Needs a key, which it repeats in its complaints."""

    def __init__(self, api_key, fails=False):
        if api_key != "s3cr3t-value":
            raise ValueError(f"the key {api_key} is wrong")
        self.complaint = fails and f"no answer from https://example.org/?k={api_key}"

    def step(self, action):
        if self.complaint:
            raise ConnectionError(self.complaint)
        return super().step(action)


class Corner(Probe):
    """A picture with one bright half. The action that names it pays."""

    observation_space = spaces.Box(0, 255, (12, 12, 3), np.uint8)

    def start(self):
        self.right = self.np_random.integers(2)
        image = self.np_random.integers(0, 60, (12, 12, 3), np.uint8)
        image[:, 6 * self.right : 6 * self.right + 6, 1] += 150
        return image, {}

    def step(self, action):
        return np.zeros((12, 12, 3), np.uint8), float(action == self.right), True, False, {}


for probe in (*Probe.__subclasses__(), Keyed):
    gymnasium.register(f"{probe.__name__}-v0", probe, max_episode_steps=5 if probe is Endless else 100)
