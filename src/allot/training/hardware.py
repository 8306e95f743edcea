"""Choosing the device and the number of threads."""

import os

import torch

from allot.errors import UserError
from allot.networks.network import Network, Scorer
from allot.training.settings import HardwareSettings

MOST_USEFUL_THREADS = 4  # the matrices are too small to keep more busy
LARGE_BATCH = 1024  # steps in an update


def move_to_hardware(network: Scorer, settings: HardwareSettings, batch: int, rank: int) -> None:
    """Simulators run on the CPU, so `auto` moves only convolutional networks to a GPU."""
    gpus, has_conv = torch.cuda.device_count(), isinstance(network, Network) and network.settings.conv
    has_gpu = gpus >= settings.processes
    if settings.device == "gpu" and not has_gpu:
        raise UserError(
            f"hardware=gpu needs a CUDA or ROCm device for each process, and torch {torch.__version__} finds "
            f"{gpus or 'none'}. Use hardware=cpu."
        )
    if settings.device == "gpu" or (settings.device == "auto" and has_gpu and has_conv):
        network.to(f"cuda:{rank}")
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    cores = max(cores // settings.processes, 1)
    has_large_matrices = network.spec.features or has_conv or batch >= LARGE_BATCH
    torch.set_num_threads(settings.threads or (min(cores, MOST_USEFUL_THREADS) if has_large_matrices else 1))
