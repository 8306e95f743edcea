"""Folders without a ledger: those of format 1, and those that were copied without their hidden files."""

from pathlib import Path

from allot.runs import names
from allot.runs.journal import read_start
from allot.runs.outcomes import is_sweep
from allot.runs.ownership import Output, writer_of


def is_training_run(folder: Path) -> bool:
    """Also one that has lost its checkpoints."""
    config = folder / names.CONFIG
    return config.is_file() and config.read_bytes().startswith(b"format_version:") and b"\nseed:" in config.read_bytes()


def adopt_files(folder: Path) -> None:
    """Enter into the ledger what the folder's kind shows to be Allot's."""
    if writer_of(folder, names.JOURNAL) or writer_of(folder, names.CONFIG):
        return
    start = read_start(folder) or {}
    if is_sweep(folder):
        figures = (f"figures/{path.name}" for kind in ("test_scores", "curves_by_*") for path in _figures(folder, kind))
        output, files = Output(folder, "compare"), [*names.COMPARISON_FILES, *figures]
    elif is_training_run(folder) or "agent._target_" in start.get("params", ()):
        steps = (path.relative_to(folder).as_posix() for path in folder.glob(names.step_checkpoint("[0-9]*")))
        own = names.CONFIG, names.POLICY, names.HISTORY, names.Q_TABLE, names.BEST, names.FINAL
        output, files = Output(folder, "train"), [*own, *names.RESULT_FILES, *steps]
        output.adopt([names.RESUME], any_content=True)
    elif "policy" in start.get("params", ()):
        output, files = Output(folder, "evaluate"), list(names.RESULT_FILES)
    else:
        return
    output.adopt(files)
    output.adopt(names.TRACKING_FILES, any_content=True)


def _figures(folder: Path, kind: str) -> list[Path]:
    return [path for suffix in ("svg", "pdf") for path in folder.glob(f"figures/*_{kind}.{suffix}")]
