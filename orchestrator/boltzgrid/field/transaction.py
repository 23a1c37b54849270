"""Changes several files of a folder: all of them, or none.

New files are first written aside. The change is then a list of renames, which is put on disk before the
first is made, so that it can be undone after an error, and by the next command after a kill.
"""

import json
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from boltzgrid.errors import InputError

_WORK, _RENAMES = ".change", "renames.json"


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other commands out, and undo what one of them left unfinished."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            stack.callback(os.close, handle := os.open(folder, os.O_RDONLY))
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{folder}: another command is changing it; wait for that one") from None
        _clear_up(folder)
        yield


def change_files(folder: Path, contents: Mapping[Path, bytes], moves: Mapping[Path, Path]) -> None:
    """Write `contents`, and then make the `moves`. The caller holds the folder `exclusive`."""
    work, renames = folder / _WORK, list[tuple[Path, Path]]()
    try:
        work.mkdir(mode=0o700)
        new_folders: dict[Path, Path] = {}
        for number, (path, content) in enumerate(contents.items()):
            staged = work / f"{number}.new"
            if not path.parent.exists():
                staged = new_folders.setdefault(path.parent, staged) / path.name
                staged.parent.mkdir(mode=0o700, exist_ok=True)
            elif path.exists():
                renames += [(path.resolve(), work / f"{number}.old"), (staged, path.resolve())]
            else:
                renames.append((staged, path))
            _write(staged, content, like=path)
        renames += [*((staged, path) for path, staged in new_folders.items()), *moves.items()]
        listed = [[os.path.relpath(path.resolve(), folder.resolve()) for path in pair] for pair in renames]
        _write(work / "draft", json.dumps(listed).encode(), like=work / _RENAMES)
        (work / "draft").rename(work / _RENAMES)
        for source, target in renames:
            target.parent.mkdir(mode=0o700, exist_ok=True)
            source.rename(target)
        (work / _RENAMES).unlink()  # From here on the change stands.
    finally:
        _clear_up(folder)


def _clear_up(folder: Path) -> None:
    work = folder / _WORK
    if (work / _RENAMES).exists():
        for source, target in reversed(json.loads((work / _RENAMES).read_bytes())):
            if (folder / target).exists() and not (folder / source).exists():
                (folder / target).rename(folder / source)
        (work / _RENAMES).unlink()
    if work.exists():
        shutil.rmtree(work)


def _write(path: Path, content: bytes, like: Path) -> None:
    """It is private, unless it replaces a file that someone has given another owner or mode."""
    path.touch(mode=0o600)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if like.exists():
        shutil.copymode(like, path)
        if sys.platform != "win32" and os.geteuid() == 0:
            os.chown(path, like.stat().st_uid, like.stat().st_gid)
