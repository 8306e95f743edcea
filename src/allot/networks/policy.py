"""A trained policy: what is saved, and what decides after loading."""

import copy
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from allot.data.seen import Exposure, FileDigest
from allot.envs.interface import Observation, Spec, require_legal_actions
from allot.envs.observations import as_batch
from allot.errors import UserError
from allot.networks.build import build_network, settings_of
from allot.networks.network import Scorer
from allot.networks.packing import pack
from allot.runs import tensor_files

FORMAT_VERSION = 2


@dataclass
class Policy:
    network: Scorer
    env: dict[str, Any]  # the problem's name and settings
    feature_version: int
    rules: dict[str, Any] = field(default_factory=dict)  # as tuned beside it, and which was best on validation
    data_hash: str | None = None  # of the file it was trained on
    step: int = 0
    exposures: tuple[Exposure, ...] | None = ()  # the records of files that it has seen; None if it does not know
    _memory: Tensor | None = field(default=None, init=False, repr=False)

    def act(self, observation: Any, first: ArrayLike = False) -> Any:
        """The best legal slot for one observation, or an array of them for a batch.

        It takes an `Observation`, a dict from one of Allot's Gymnasium environments, or a bare context.
        `first`, one flag or one for each lane, says that an episode starts.
        """
        if not (isinstance(observation, Observation) and np.ndim(observation.mask) == 2):
            batch, single = as_batch(observation, self.network.spec)
            return int(self.act(batch, first)[0]) if single else self.act(batch, first)
        return self.scores(observation, first).argmax(1)

    @torch.inference_mode()
    def scores(self, observation: Observation, first: ArrayLike) -> np.ndarray:
        """[B, K], far below the rest where illegal."""
        require_legal_actions(observation.mask)
        network, lanes = self.network, len(observation.mask)
        if self._memory is None or len(self._memory) != lanes:
            self._memory = network.empty_memory(lanes)
        starts = torch.from_numpy(np.full((1, lanes), first, np.bool_)).to(network.device)
        output = network(pack(observation, network.device), self._memory, starts)
        self._memory = output.memory
        return output.scores.cpu().numpy()

    def with_weights(self, weights: dict[str, Tensor]) -> Policy:
        network = copy.deepcopy(self.network).cpu()
        network.load_state_dict(weights)
        return replace(self, network=network)

    def _content(self) -> dict[str, Any]:
        return {
            "kind": "policy",
            "format_version": FORMAT_VERSION,
            "env": self.env,
            "feature_version": self.feature_version,
            "rules": self.rules,
            "data_hash": self.data_hash,
            "step": self.step,
            "exposures": None if self.exposures is None else stored_exposures(self.exposures),
            "spec": asdict(self.network.spec),
            "network": settings_of(self.network),
            "weights": weights_of(self.network),
        }

    def encoded(self) -> bytes:
        return tensor_files.encoded(self._content())

    def save(self, path: Path | str) -> None:
        tensor_files.save(self._content(), Path(path))

    @classmethod
    def load(cls, path: Path | str) -> Policy:
        """Open a policy file, or the `policy.pt` of a run folder."""
        path = Path(path) / "policy.pt" if Path(path).is_dir() else Path(path)
        content = tensor_files.plain(tensor_files.load(path, "policy", FORMAT_VERSION))
        try:
            if content["format_version"] == 1:
                content["exposures"] = None if content["data_hash"] else []
            network = build_network(Spec(**content["spec"]), content["network"])
            network.load_state_dict(content["weights"])
            fields = (content[key] for key in ("env", "feature_version", "rules", "data_hash", "step"))
            policy = cls(network, *fields)
            policy.exposures = None if content["exposures"] is None else loaded_exposures(content["exposures"])
        except (LookupError, TypeError, RuntimeError) as error:
            cause = " ".join(str(error).split())
            raise UserError(f"{path} is damaged, or the code of its network has changed: {cause}") from None
        return policy


def stored_exposures(exposures: tuple[Exposure, ...]) -> list[list[Any]]:
    return [[*file, *map(torch.tensor, arrays)] for file, *arrays in exposures]


def loaded_exposures(stored: list[list[Any]]) -> tuple[Exposure, ...]:
    return tuple(
        Exposure(FileDigest(size, sha256), *(tensor.numpy() for tensor in tensors)) for size, sha256, *tensors in stored
    )


def weights_of(network: Scorer) -> dict[str, Tensor]:
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in network.state_dict().items()}
