"""The texts of Mosquitto's three files. Nothing here touches a disk."""

from collections.abc import Collection
from pathlib import PurePath

from boltzgrid_broker.access import MAX_PACKET_BYTES, Account
from boltzgrid_broker.passwords import hash_password

CONFIG, _PASSWORDS, _ACL = "mosquitto.conf", "mosquitto.passwords", "mosquitto.acl"


def files(
    accounts: Collection[Account],
    host: str,
    port: int,
    folder: str = "",
    max_packet_bytes: int = MAX_PACKET_BYTES,
) -> dict[str, str]:
    """Each file's text by its name. With no `folder`, Mosquitto must be started where they are.

    `CONFIG` comes first, and ends in its one listener's section, so that TLS options can be appended.
    """
    config = [
        # Otherwise root becomes the user `mosquitto`, who cannot read the other two files.
        "user root",
        "allow_anonymous false",
        f"password_file {PurePath(folder, _PASSWORDS)}",
        f"acl_file {PurePath(folder, _ACL)}",
        f"max_packet_size {max_packet_bytes}",
        "set_tcp_nodelay true",
        "persistence false",
        "log_dest stderr",
        "log_type error",
        "log_timestamp false",
        f"listener {port} {host}",
        # Otherwise any account could evict a DG by connecting with its client id.
        "use_username_as_clientid true",
    ]
    passwords = [f"{account.username}:{hash_password(account.password)}" for account in accounts]
    acl = []
    for account in accounts:
        acl += [f"user {account.username}", *(f"topic read {topic}" for topic in account.reads)]
        acl += [f"topic write {topic}" for topic in account.writes]
    return {CONFIG: _text(config), _PASSWORDS: _text(passwords), _ACL: _text(acl)}


def _text(lines: list[str]) -> str:
    for line in lines:
        if "\n" in line:
            raise ValueError(f"Mosquitto cannot read the line break in {line!r}: use a name without one")
    return "".join(f"{line}\n" for line in lines)
