"""Kill a run 20 times at random moments, resume it each time, and compare its weights with an undisturbed run's.

python -m benchmarks.kills [KEY=VALUE...]
"""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from allot.networks.policy import Policy
from benchmarks.learning import run_allot

ALLOT = [sys.executable, "-u", "-c", "from allot.cli.main import main; main()"]
KILLS = 20
# Checkpoints come so often that many kills land inside one, and the replay wraps many times.
SETTINGS = "agent=dqn network.gru=16 steps=120000 agent.envs=32 agent.replay=4096 agent.batch=64 agent.learn_from=512"
SETTINGS += " checkpoint_every=256 validate_every=0.02 env.validation_instances=16 tracking.enabled=false"


def kill_once(arguments: list[str], rng: random.Random) -> None:
    with subprocess.Popen([*ALLOT, "train", *arguments], stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout is not None
        if not any(line.startswith("step") for line in process.stdout):
            sys.exit("The run ended before it could be killed. Raise steps=.")
        time.sleep(rng.uniform(0, 0.3))
        process.send_signal(rng.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
        process.communicate()


def main() -> None:
    settings, rng = [*SETTINGS.split(), *sys.argv[1:]], random.Random(0)
    with TemporaryDirectory() as scratch:
        whole, killed = Path(scratch, "whole"), Path(scratch, "killed")
        run_allot("train", *settings, f"run_dir={whole}")
        for kill in range(KILLS):
            kill_once([f"resume={killed}"] if kill else [*settings, f"run_dir={killed}"], rng)
        run_allot("train", f"resume={killed}")
        for name in ("checkpoints/final.pt", "policy.pt"):
            ours, theirs = (Policy.load(run / name).network.state_dict() for run in (whole, killed))
            if not all(torch.equal(ours[key], theirs[key]) for key in ours):
                sys.exit(f"After {KILLS} kills, {name} differs from the undisturbed run's.")
    print(f"After {KILLS} kills, the final and the chosen weights equal the undisturbed run's.")


if __name__ == "__main__":
    main()
