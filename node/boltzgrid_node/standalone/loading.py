"""From a file that someone typed to a config that works, or to a ValueError that says what to change."""

import logging
import os
import stat
import tomllib
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from boltzgrid_node.algorithms.registry import ALGORITHMS, find_algorithm
from boltzgrid_node.config import PASSWORD_VARIABLE, Settings
from boltzgrid_node.explain import explain
from boltzgrid_node.standalone.config import FieldLogin, ObserverConfig, StandaloneConfig
from boltzgrid_node.wire.login import tls_context
from boltzgrid_node.wire.topics import topic_level

MAX_FILE_BYTES = 2**20
#: The user name of an observer whose config gives none.
OBSERVER = "observer"
_Model = TypeVar("_Model", bound=Settings)

log = logging.getLogger(__name__)


def load_node(path: Path) -> StandaloneConfig:
    """Files that the config names are relative to its own folder."""
    config = parse_config(StandaloneConfig, path)
    plugin = config.plugin and path.parent / config.plugin.expanduser()
    try:
        find_algorithm("bbdrd", plugin)
    except Exception as error:  # A plugin is the user's code, and may raise anything.
        raise ValueError(f"{path}: plugin: cannot load {plugin}: {error}") from None
    if config.algorithm not in ALGORITHMS:
        raise ValueError(f"{path}: algorithm: is unknown; use one of {', '.join(ALGORITHMS)}, or give plugin")
    if unknown := config.tuning.parameters.keys() - ALGORITHMS[config.algorithm].parameters.keys():
        raise ValueError(
            f"{path}: tuning.parameters.{min(unknown)}: {config.algorithm} has none such; remove it"
        )
    login = _complete(config.broker, path, topic_level(config.name), _client_id(config.grid, config.name))
    return config.model_copy(update={"plugin": plugin, "broker": login})


def load_observer(path: Path) -> ObserverConfig:
    config = parse_config(ObserverConfig, path)
    client_id = _client_id(config.grid, "watch", config.broker.username or OBSERVER)
    return config.model_copy(update={"broker": _complete(config.broker, path, OBSERVER, client_id)})


def _client_id(*names: str) -> str:
    """A broker evicts whoever has the same id. No encoded name holds a colon, so other names give another."""
    return ":".join(map(topic_level, names))


def _complete(login: FieldLogin, path: Path, default_user: str, default_id: str) -> FieldLogin:
    password = os.environ.get(PASSWORD_VARIABLE) or None
    if login.password_file is not None:
        password = _read_password(path.parent / login.password_file.expanduser(), path)
    username = login.username or (default_user if password else None)
    login = login.model_copy(
        update={
            "username": username,
            "password": password,
            "client_id": login.client_id or default_id,
            "ca_file": login.ca_file and path.parent / login.ca_file.expanduser(),
        }
    )
    try:
        tls_context(login)
    except OSError as error:
        raise ValueError(
            f"{path}: broker.ca_file: cannot use {login.ca_file}: {error.strerror}; give a certificate in PEM"
        ) from None
    return login


def _read_password(file: Path, config_path: Path) -> str:
    try:
        password = _read_text(file).strip("\r\n")
    except ValueError as error:
        # Its name is not repeated, in case the password itself was typed there.
        reason = str(error).removeprefix(f"{file}: ")
        raise ValueError(f"{config_path}: broker.password_file: {reason}") from None
    if len(password.splitlines()) != 1:
        raise ValueError(f"{file}: should hold the password alone, on one line")
    if file.stat().st_mode & stat.S_IROTH:
        log.warning("%s: any user can read this password; give it mode 0600", file)
    return password


def _read_text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    except UnicodeError:
        raise ValueError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    if len(text) > MAX_FILE_BYTES:
        raise ValueError(f"{path}: is larger than 1 MiB; check the path")
    return text


def parse_config(model: type[_Model], path: Path) -> _Model:
    """The file alone, without those that it names."""
    try:
        tables = tomllib.loads(_read_text(path))
        if "generators" in tables:
            raise ValueError(f"{path}: is a scenario; write its nodes' configs with boltzgrid deploy --field")
        if "nodes" in tables and "name" not in tables and model is StandaloneConfig:
            raise ValueError(f"{path}: is an observer's config, for boltzgrid watch; give a DG's node.toml")
        if "neighbours" in tables and model is ObserverConfig:
            raise ValueError(f"{path}: is a DG's config, for boltzgrid node; give observer/observer.toml")
        return model.model_validate(tables)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(
            f"{path}: is not valid TOML: {error}; use straight quotes, plain spaces and a decimal point"
        ) from None
    except ValidationError as error:
        schema = model.model_json_schema()
        keys = {key for table in (schema, *schema["$defs"].values()) for key in table["properties"]}
        raise ValueError(f"{path}: {explain(error, model, tables, all_keys=keys)}") from None
