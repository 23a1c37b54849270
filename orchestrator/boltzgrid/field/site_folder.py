"""A deployment's folder as it stands, with what its user has typed into it, and the edits to make to it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array

from boltzgrid.errors import InputError
from boltzgrid.field.graph import Neighbours
from boltzgrid.field.steps import Action, SiteChange, Step
from boltzgrid.field.transaction import change_files, exclusive
from boltzgrid_node.explain import suggestion
from boltzgrid_node.standalone.config import ObserverConfig, StandaloneConfig
from boltzgrid_node.standalone.loading import parse_config

FIELD = "field"


@contextmanager
def opened(folder: Path) -> Iterator["SiteFolder"]:
    """`folder` is a field deployment, or holds one as `field/`."""
    found = next((each for each in (folder, folder / FIELD) if (each / "nodes").is_dir()), None)
    if found is None:
        raise InputError(f"{folder}: is no field deployment; give the folder that deploy --field wrote")
    with exclusive(found):
        yield SiteFolder(found)


class SiteFolder:
    """The nodes' configs are the only record of the site. Nothing is written before `save`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.broker = folder, folder / "broker"
        self.observer_path = folder / "observer" / "observer.toml"
        #: By DG name, as they were read.
        self.paths: dict[str, Path] = {}
        self.nodes: dict[str, StandaloneConfig] = {}
        self.notes: list[str] = []
        self.broker_action: Action = "reload"
        self._contents: dict[Path, bytes] = {}
        try:
            self.observer = parse_config(ObserverConfig, self.observer_path)
            configs = {p: parse_config(StandaloneConfig, p) for p in sorted(folder.glob("nodes/*/node.toml"))}
        except ValueError as error:
            raise InputError(str(error)) from None
        for path, config in configs.items():
            if self.paths.setdefault(config.name, path) != path:
                raise InputError(f"{path}: {self.paths[config.name]} is also {config.name!r}; move one away")
            self.nodes[config.name] = config
        if odd := set(self.nodes).symmetric_difference(self.observer.nodes):
            raise InputError(
                f"{folder}: {min(odd)!r} is in only one of nodes/ and observer.toml; "
                "the folder must hold every DG's config, so put it back"
            )
        self.neighbours: Neighbours = {name: self.nodes[name].neighbours for name in self.observer.nodes}
        for name, others in self.neighbours.items():
            if odd := {other for other in others if name not in self.neighbours.get(other, ())}:
                raise InputError(
                    f"{self.paths[name]}: neighbours: {min(odd)!r} does not list this DG; add it"
                )

    def node(self, name: str) -> StandaloneConfig:
        if name not in self.nodes:
            raise InputError(f"{self.folder}: has no DG {name!r}; {suggestion(name, self.nodes)}")
        return self.nodes[name]

    def read(self, path: Path) -> str:
        """With the edits so far."""
        try:
            return (self._contents.get(path) or path.read_bytes()).decode("utf-8-sig")
        except OSError as error:
            raise InputError(f"{path}: cannot be read ({error.strerror}); put it back") from None
        except UnicodeError:
            raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None

    def write(self, path: Path, text: str) -> None:
        if not path.exists() or text != self.read(path):
            self._contents[path] = text.encode()

    def set_keys(self, path: Path, values: Mapping[str, Any], table: str | None = None) -> None:
        """In a TOML file, whose comments and layout stay. None removes a key."""
        document = tomlkit.parse(self.read(path))
        keys: Any = document if table is None else document[table]
        for key, value in values.items():
            if value is None:
                keys.pop(key, None)
            elif isinstance(items := keys.get(key), Array) and table is None:
                # Members are dropped and added one by one, since each may have a comment.
                for number in reversed([n for n, item in enumerate(items) if item not in value]):
                    del items[number]
                items.extend([item for item in value if item not in items])
            elif keys.get(key) != value:
                keys[key] = value
        self.write(path, document.as_string())

    def changed_nodes(self) -> list[str]:
        changed = {path.parent for path in self._contents}
        return [name for name in self.neighbours if self.paths[name].parent in changed]

    def at_nodes(self, action: Action, *names: str) -> list[Step]:
        return [Step(action, "node", self.paths[name].parent, name) for name in names]

    def reload_broker(self) -> Step:
        return Step(self.broker_action, "broker", self.broker)

    def at_observer(self, action: Action) -> Step:
        return Step(action, "observer", self.observer_path.parent)

    def save(self, *steps: Step, moves: Mapping[Path, Path] | None = None) -> SiteChange:
        """All copies come before the first reload, so that the reloads can follow each other closely."""
        stops = [step for step in steps if step.action == "stop"]
        others = [step for step in steps if step.action != "stop"]
        change_files(self.folder, self._contents, moves or {})
        copies = [replace(step, action="copy") for step in others]
        return SiteChange([*stops, *copies, *others], list(self._contents), self.notes)
