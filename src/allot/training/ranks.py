"""What the processes of one run tell each other. All of them must make the same calls, in the same order."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed


class Ranks(NamedTuple):
    """Rank 0 leads: it validates, saves, tracks and decides when to stop."""

    own: int = 0
    size: int = 1

    def seed(self, seed: int) -> int:
        return int(np.random.default_rng([seed, 2, self.own]).integers(2**63)) if self.own else seed

    def average(self, values: Tensor) -> Tensor:
        """In place."""
        if self.size > 1:
            distributed.all_reduce(values)
            values /= self.size
        return values

    def from_each(self, content: Any) -> list[Any]:
        """Everyone's content, in the order of the ranks."""
        found = [content] * self.size
        if self.size > 1:
            distributed.all_gather_object(found, content)
        return found

    def to_leader(self, content: Any) -> list[Any]:
        """The same for large content, which only the leader gets."""
        found = [content] * self.size
        if self.size > 1:
            distributed.gather_object(content, None if self.own else found)
        return found

    def from_leader(self, for_each: list[Any] | None = None) -> Any:
        own = [None]
        distributed.scatter_object_list(own, for_each)
        return own[0]

    def decide(self, leaders_choice: bool = False) -> bool:
        return bool(self.average(torch.tensor(float(leaders_choice)))) if self.size > 1 else leaders_choice

    @contextmanager
    def meeting(self, folder: Path) -> Iterator[None]:
        """They find each other through a file, and talk over loopback, so no port is open to other machines."""
        os.environ["GLOO_SOCKET_IFNAME"] = socket.if_indextoname(1)
        distributed.init_process_group("gloo", (folder / "ranks").as_uri(), world_size=self.size, rank=self.own)
        try:
            yield
        finally:
            distributed.destroy_process_group()


ALONE = Ranks()
