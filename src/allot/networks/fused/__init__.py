"""Quick forms of the layers for the CPU. Torch multiplies the matrices, and one compiled pass does all between them.

At Allot's sizes, torch's own layers spend most of their time on calls, on passes over memory and on tanh.
They remain what a GPU and an export use, and what tests compare these with.
"""

import torch
from torch import Tensor


def applies_to(values: Tensor) -> bool:
    return values.is_cpu and values.dtype is torch.float32 and not torch.compiler.is_compiling()
