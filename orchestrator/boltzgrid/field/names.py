"""Names for folders and accounts, which stay apart even where a file system ignores case."""

import re
from collections.abc import Set


def folder_name(dg_name: str, taken_in_lower_case: Set[str]) -> str:
    """It needs no quoting in a path, a systemd unit or a shell."""
    return unused(re.sub(r"[^A-Za-z0-9_]", "_", dg_name), {"broker", "observer", *taken_in_lower_case})


def unused(name: str, taken_in_lower_case: Set[str]) -> str:
    candidate, number = name, 1
    while candidate.lower() in taken_in_lower_case:
        number += 1
        candidate = f"{name}_{number}"
    return candidate
