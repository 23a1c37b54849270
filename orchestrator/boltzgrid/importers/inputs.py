"""What all importers share: the limits on input, reading a file, and listing names in a message."""

from collections.abc import Sequence
from pathlib import Path

from boltzgrid.errors import InputError

MAX_EDGES = 500_000
MAX_FILE_MB = 100
MAX_GENERATORS = 100_000
MAX_TABLE_LINES = 2_000_000


def read_text(path: Path) -> str:
    """The file's text, with every line ending in a line feed."""
    from bs4 import UnicodeDammit

    limit = MAX_FILE_MB * 10**6
    try:
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > limit:
        raise InputError(
            f"{path}: larger than the limit of {MAX_FILE_MB} MB. Keep only the rows and columns that you use."
        )
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path}: not a text file. Save it as UTF-8 text (in a spreadsheet: CSV UTF-8).")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def check_fleet_size(size: int, source: object) -> None:
    if not 1 <= size <= MAX_GENERATORS:
        remedy = "Merge units or leave some out." if size > 0 else "Add a unit, or put one in service."
        raise InputError(f"{source}: has {size:,} generators, but 1 to {MAX_GENERATORS:,} can run. {remedy}")


def listing(names: Sequence[object], most: int = 6) -> str:
    """The first few names, and a count of the rest."""
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
