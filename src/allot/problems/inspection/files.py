"""Wafer maps from a user's file of any format, or from a folder of such files."""

from collections import defaultdict
from pathlib import Path

from allot.data.formats import TABLE_SUFFIXES
from allot.data.seen import files_in
from allot.data.text import counted, format_suffix, shortened
from allot.errors import UserError
from allot.problems.inspection.die_table import read_die_table
from allot.problems.inspection.dies import Dies, dies_of, joined, maps_of, with_outline
from allot.problems.inspection.grids import looks_like_grid, read_grids
from allot.problems.inspection.maps import Maps, read_npz
from allot.problems.inspection.settings import InspectionSettings
from allot.problems.inspection.stdf import read_stdf
from allot.problems.inspection.strays import is_stray

STDF_SUFFIXES = (".stdf", ".std")
GRID_SUFFIXES = (".map", ".asc", ".grid")  # a .txt file may hold a grid or a table
SUFFIXES = (".npz", *STDF_SUFFIXES, *GRID_SUFFIXES, *TABLE_SUFFIXES)
MOST_FILES = 20_000
MOST_NOTES = 12  # of a folder's files
_KINDS = "STDF (.stdf), a grid of characters (.txt or .map), a row for each die (.csv or another table) or maps (.npz)"


def read_maps(path: Path, settings: InspectionSettings) -> Maps:
    dies = _read(path, settings)
    if settings.outline is not None:
        outline = Path(settings.outline).expanduser()
        if not outline.exists():
            raise UserError(f"env.outline={outline}: there is no such file. Give a whole wafer of the same product.")
        dies = with_outline(dies, _read(outline, settings), outline)
    return maps_of(dies, path, settings.repeats == "any_failure")


def _read(path: Path, settings: InspectionSettings) -> Dies:
    return _read_folder(path, settings) if path.is_dir() else _read_file(path, settings)[0]


def _read_file(path: Path, settings: InspectionSettings) -> tuple[Dies, int]:
    """The dies, and when their testing began: a Unix time, or 0 if the format does not say."""
    suffix = format_suffix(path)
    if suffix in STDF_SUFFIXES:
        return read_stdf(path, settings.pass_bins)
    if suffix == ".npz":
        return dies_of(read_npz(path)), 0
    if suffix in GRID_SUFFIXES or (suffix == ".txt" and looks_like_grid(path)):
        return read_grids(path, settings.grid, settings.pass_bins), 0
    if suffix in TABLE_SUFFIXES:
        chosen = settings.columns.model_dump()
        return read_die_table(path, chosen, settings.pass_bins, settings.spelling(), settings.repeats), 0
    raise UserError(f"{path} is not a kind of file that can be read. Give {_KINDS}, or a folder of such files.")


def _read_folder(folder: Path, settings: InspectionSettings) -> Dies:
    paths = [path for path in files_in(folder) if format_suffix(path) in SUFFIXES]
    if not paths:
        raise UserError(f"The folder {folder} has no file of wafers directly in it. Each may be {_KINDS}.")
    if len(paths) > MOST_FILES:
        raise UserError(f"The folder {folder} has more than {MOST_FILES:,} files of wafers, the limit. Keep a part.")
    parts: dict[Path, tuple[int, Dies]] = {}
    files_by_note = defaultdict(list)
    for path in paths:
        try:
            dies, began = _read_file(path, settings)
        except UserError as error:
            none_is_left = not parts and path == paths[-1]
            if none_is_left or not is_stray(path, settings.columns.model_dump()):
                raise UserError(f"{error} If the file holds no wafers, move it out of the folder.") from None
            continue
        parts[path] = (began, _named_after(path, dies))
        for note in dies.notes:
            files_by_note[note].append(path.name)

    notes = [f"{counted(len(parts), 'file')} in {folder}."]
    if others := sorted(path.name for path in set(folder.iterdir()).difference(parts) if path.name[0] != "."):
        notes.append(f"Not read, being folders or other kinds of file: {shortened(', '.join(others), 300)}.")
    for note, names in list(files_by_note.items())[:MOST_NOTES]:
        notes.append(note if len(names) == len(parts) else f"In {shortened(', '.join(names))}: {note}")
    if len(files_by_note) > MOST_NOTES:
        notes.append(f"There are {len(files_by_note) - MOST_NOTES:,} more notes. Give a file alone to see its own.")
    return joined([dies for _, dies in sorted(parts.values(), key=lambda part: part[0])], notes)


def _named_after(path: Path, dies: Dies) -> Dies:
    """Without both a lot and a name, wafers of two files are never the same wafer."""
    wafers = [
        wafer
        if wafer.name.startswith(path.name) or (wafer.lot and wafer.name)
        else wafer._replace(name=f"{path.name}:{wafer.name}".removesuffix(":"))
        for wafer in dies.wafers
    ]
    return dies._replace(wafers=wafers)
