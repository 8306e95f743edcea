"""Policies, checkpoints and tuner state. They hold only tensors and plain data, so loading runs no code."""

import io
import pickle
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from allot.errors import UserError
from allot.runs.files import check_format, replacing

if TYPE_CHECKING:
    from torch import Tensor

_FOLDER_FLAG = 0x10  # of a zip member; torch would skip its content, and leave a tensor unfilled


def snapshot(arrays: Iterable[np.ndarray]) -> list[Tensor]:
    """Arrays of any type as tensors of their bytes, sharing their memory."""
    import torch  # here and below: simulators import this module, and must not pay for torch until they save

    return [torch.from_numpy(_bytes_of(array)) for array in arrays]


def restore(arrays: Iterable[np.ndarray], saved: Iterable[Tensor]) -> None:
    for array, tensor in zip(arrays, saved, strict=True):
        _bytes_of(array)[:] = tensor.numpy()


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return np.frombuffer(array, np.uint8) if array.size else np.zeros(0, np.uint8)


def plain(content: Any) -> Any:
    """The same data in Python's own types, without NumPy's numbers or subclasses of text."""
    if isinstance(content, Mapping):
        return {plain(key): plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return list(map(plain, content)) if isinstance(content, list) else tuple(map(plain, content))
    if isinstance(content, np.generic):
        return content.item()
    return str(content) if isinstance(content, str) else content


def write(content: dict[str, Any], file: BinaryIO) -> None:
    """It refuses content that could be saved, but never loaded again."""
    import torch
    from torch.utils.serialization import config

    try:
        with config.patch({"save.compute_crc32": True}):  # type: ignore[attr-defined]
            torch.save(plain(content), file)
    except RuntimeError as error:  # torch's word for a failed write
        raise error.__context__ if isinstance(error.__context__, OSError) else error from None
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        foreign = [str(error)]
    else:
        file.seek(0)
        foreign = torch.serialization.get_unsafe_globals_in_checkpoint(file)
    if foreign:
        raise UserError(
            f"The {content['kind']} could not be loaded again, because it holds {', '.join(sorted(foreign))}. "
            "Saved state may hold only tensors, numbers, text, lists and dicts."
        )


def encoded(content: dict[str, Any]) -> bytes:
    file = io.BytesIO()
    write(content, file)
    return file.getvalue()


def save(content: dict[str, Any], path: Path) -> None:
    with replacing(path) as file:
        write(content, file)


def load(path: Path, kind: str, newest_format: int) -> dict[str, Any]:
    """Read a file that `save` wrote, and check that it is whole, of the expected kind and in a known format."""
    import torch

    if not path.is_file():
        raise UserError(f"There is no {kind} at {path}.")
    try:
        with path.open("rb") as file, torch.serialization.safe_globals(_numpy_numbers()):
            is_whole = _checksums_hold(file)
            file.seek(0)
            content = torch.load(file, map_location="cpu", weights_only=True) if is_whole else None
    except PermissionError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except Exception:  # a damaged archive or pickle may raise nearly anything
        content = None
    if not isinstance(content, dict) or content.get("kind") != kind:
        raise UserError(f"{path} is not an Allot {kind}, or it is damaged.")
    check_format(path, content.get("format_version"), newest_format)
    return content


def _checksums_hold(file: BinaryIO) -> bool:
    """Torch writes a checksum for each part of its archive, but does not check it."""
    with zipfile.ZipFile(file) as archive:
        return archive.testzip() is None and not any(part.external_attr & _FOLDER_FLAG for part in archive.infolist())


def _numpy_numbers() -> list[Any]:
    """Format 1 kept the NumPy numbers that a plugin gave it."""
    rebuild_scalar = np.int64(0).__reduce__()[0]
    return [rebuild_scalar, np.dtype, *(type(np.dtype(code)) for code in "?bBhHiIlLqQfd")]
