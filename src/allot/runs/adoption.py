"""Folders without a ledger: those of format 1, and those that were copied without their hidden files."""

from pathlib import Path

from allot.runs import names
from allot.runs.journal import read_start
from allot.runs.outcomes import is_sweep
from allot.runs.ownership import Output, writer_of

# The files that users are apt to replace or edit, each with what stands near its start when Allot has written it.
SIGNATURES = {
    names.RESULTS: b'"higher_is_better"',
    names.REPORT: b"img-src data:; style-src 'unsafe-inline'; base-uri 'none'",
    names.PICTURE: b"Software\0Matplotlib",
    names.COMPARISON_PAGE: b"<title>Allot: ",
    names.COMPARISON_LATEX: b"\\begin{table}\n\\centering\\footnotesize",
    names.PER_SEED: b"problem,metric,group,seed,test,",
}
WRITTEN_WITHIN_SECONDS = 60  # of each other; one that is later than that has been edited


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
        output, files = Output(folder, "evaluate"), [*names.RESULT_FILES, names.RULES]
    else:
        return
    output.adopt(_as_written(folder, files))
    output.adopt(names.TRACKING_FILES, any_content=True)


def _as_written(folder: Path, files: list[str]) -> list[str]:
    signed = {name: (folder / name).stat().st_mtime for name in files if _is_signed(folder, name)}
    untouched = {name for name, time in signed.items() if time <= min(signed.values()) + WRITTEN_WITHIN_SECONDS}
    return [name for name in files if name not in SIGNATURES or name in untouched]


def _is_signed(folder: Path, name: str) -> bool:
    if name not in SIGNATURES or not (folder / name).is_file():
        return False
    with (folder / name).open("rb") as file:
        return SIGNATURES[name] in file.read(4096)


def _figures(folder: Path, kind: str) -> list[Path]:
    return [path for suffix in ("svg", "pdf") for path in folder.glob(f"figures/*_{kind}.{suffix}")]
