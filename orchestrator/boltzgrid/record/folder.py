"""The names in a run's folder, and how a new one is claimed."""

import errno
import itertools
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from boltzgrid.errors import InputError, RunError

SCENARIO, SUMMARY, CHECKSUMS, REPORT = "scenario.toml", "summary.json", "checksums.json", "report.html"
TABLES = TRACE, MESSAGES = "trace.parquet", "messages.parquet"
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def new_folder(name: str, parent: Path = Path("runs")) -> Path:
    """Make a folder under `parent` that no other run has."""
    stem = time.strftime("%Y%m%d-%H%M%S-") + re.sub(r"[^\w-]+", "-", name).strip("-")[:40]
    folder, attempts = parent / stem, itertools.count(2)
    while True:
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError:
            folder = parent / f"{stem}-{next(attempts)}"
        except OSError as error:
            raise refusal(folder, error) from None


def claim(folder: Path) -> None:
    """Reserve a new or empty folder, also against another run that starts at the same moment."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise FileExistsError
        (folder / SCENARIO).touch(exist_ok=False)
    except FileExistsError:
        raise occupied(folder) from None
    except OSError as error:
        raise refusal(folder, error) from None


def report_path(chosen: str | Path | None, folder: Path | None) -> Path:
    return (folder or Path()) / REPORT if chosen is None else Path(chosen)


def damaged(folder: Path | None, name: str, how: str) -> InputError:
    return InputError(f"{folder}: {name} {how}; copy the run's whole folder again, or rerun its {SCENARIO}")


def occupied(folder: Path) -> InputError:
    return InputError(f"{folder}: exists and is not empty, and is never overwritten; choose a new --out")


def refusal(path: Path, error: OSError, remedy: str = "choose another folder with --out") -> Exception:
    """A path that cannot be written to is bad input, unless it is room that is lacking."""
    if error.errno in NO_ROOM:
        return RunError(cannot_write(path, error))
    return InputError(f"{path}: {error.strerror}; {remedy}")


def cannot_write(path: Path, error: OSError) -> str:
    cause = os.strerror(error.errno) if error.errno else str(error)
    remedy = "raise the limit on file size (ulimit -f)" if error.errno == errno.EFBIG else "make room"
    return f"{path}: cannot be written ({cause}); {remedy}, or choose another place with --out"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Where to write `path`, so that a reader, or a kill, finds the old content or the new, never a part."""
    partial = path.with_suffix(".partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)
