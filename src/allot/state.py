"""Saved state. It is tensors and plain data, so loading runs no code, and a file is never half written."""

import os
import pickle
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from allot.errors import UserError

if TYPE_CHECKING:
    from torch import Tensor


def snapshot(arrays: Iterable[np.ndarray]) -> list["Tensor"]:
    """Arrays of any type as tensors of their bytes, sharing their memory."""
    import torch  # here and below: simulators import this module, and must not pay for torch until they save

    return [torch.from_numpy(_bytes_of(array)) for array in arrays]


def restore(arrays: Iterable[np.ndarray], saved: Iterable["Tensor"]) -> None:
    for array, tensor in zip(arrays, saved, strict=True):
        _bytes_of(array)[:] = tensor.numpy()


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.frombuffer(array, np.uint8) if array.size else np.zeros(0, np.uint8)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` in one step: a kill or a full disk leaves the old file whole."""
    if path.exists() and not path.is_file():
        raise UserError(f"Could not write {path}: it is a folder or a device. Name a file.")
    partial = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, RuntimeError) as error:  # torch reports a failed write as a RuntimeError
        with suppress(OSError):
            partial.unlink()
        raise UserError(f"Could not write {path}: {error.__context__ or error}") from None


def save(content: dict[str, Any], path: Path) -> None:
    import torch

    with replacing(path) as file:
        torch.save(content, file)


def load(path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    """Read a file that `save` wrote, and check that it is the expected kind in a format this release knows."""
    import torch

    if not path.is_file():
        raise UserError(f"There is no {kind} at {path}.")
    try:
        content = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, OSError, RuntimeError, EOFError, LookupError, ValueError):
        content = None
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise UserError(f"{path} is not an Allot {kind}, or it is damaged.")
    check_format(path, content["format_version"], newest_format)
    return content


def check_format(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise UserError(f"{path} has format {version}, from a newer Allot. Upgrade to open it.")
