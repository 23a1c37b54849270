"""The one image that all services share, and a folder from which to build it.

A deployment carries a copy of the installed boltzgrid, so it needs neither the checkout nor a published
package, and its image runs the very code that wrote it.
"""

import re
import shutil
import sys
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import tomli_w

import boltzgrid
import boltzgrid_broker
import boltzgrid_node

USER_ID = 10001
#: By Python's minor version, since a library's pinned version may not exist for another.
PYTHON_IMAGES = {11: "3.11.13", 12: "3.12.11", 13: "3.13.7", 14: "3.14.0"}
_PACKAGES = {"node": boltzgrid_node, "broker": boltzgrid_broker, "orchestrator": boltzgrid}

_DOCKERFILE = """\
# Written by `boltzgrid deploy`.
FROM python:{python}-slim-bookworm

# The broker shares this image, because its supervisor needs Python.
RUN apt-get update \\
    && apt-get install --yes --no-install-recommends 'mosquitto=2.0.11-*' \\
    && rm -r /var/lib/apt/lists \\
    && useradd --uid {user} --no-create-home boltzgrid

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY node node
COPY broker broker
COPY orchestrator orchestrator
RUN pip install --no-cache-dir --constraint constraints.txt .

# OpenBLAS's threads would not survive a supervisor's fork.
ENV PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
USER {user}:{user}
CMD ["boltzgrid", "--help"]
"""
_DOCKERIGNORE = """\
# Only the source goes into the image: no results, and no secrets.
*
!pyproject.toml
!constraints.txt
!README.md
!node
!broker
!orchestrator
**/__pycache__
"""


def dockerfile(python_minor: int) -> str:
    return _DOCKERFILE.format(python=PYTHON_IMAGES[min(python_minor, max(PYTHON_IMAGES))], user=USER_ID)


def write_build_context(folder: Path) -> None:
    for parent, package in _PACKAGES.items():
        shutil.copytree(
            package.__path__[0],
            folder / parent / package.__name__,
            ignore=shutil.ignore_patterns("__pycache__"),
        )
    project = {
        "build-system": {"requires": ["hatchling"], "build-backend": "hatchling.build"},
        "project": {
            "name": "boltzgrid",
            "version": boltzgrid.__version__,
            "license": "MIT",
            "dependencies": _requirements("boltzgrid"),
            "scripts": {each.name: each.value for each in metadata.distribution("boltzgrid").entry_points},
        },
        "tool": {"hatch": {"build": {"packages": [f"{p}/{m.__name__}" for p, m in _PACKAGES.items()]}}},
    }
    files = {
        "Dockerfile": dockerfile(sys.version_info.minor),
        ".dockerignore": _DOCKERIGNORE,
        "pyproject.toml": tomli_w.dumps(project),
        "constraints.txt": "".join(f"{name}=={version}\n" for name, version in _installed_versions()),
    }
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


def _requirements(distribution: str) -> list[str]:
    return [line for line in metadata.requires(distribution) or [] if not re.search(r"\bextra *==", line)]


def _installed_versions() -> list[tuple[str, str]]:
    """Of all that boltzgrid needs, directly or not."""
    versions: dict[str, str] = {}
    wanted = _requirements("boltzgrid")
    while wanted:
        # What only another platform needs is not installed.
        with suppress(metadata.PackageNotFoundError):
            found = metadata.distribution(re.split(r"[^\w.-]", wanted.pop())[0])
            if found.name not in versions:
                versions[found.name] = found.version.partition("+")[0]
                wanted += _requirements(found.name)
    return sorted(versions.items())
