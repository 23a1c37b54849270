"""The texts of Mosquitto's three files. Nothing here touches a disk."""

import re
from collections.abc import Collection
from pathlib import PurePath

from boltzgrid_broker.access import MAX_PACKET_BYTES, Account
from boltzgrid_broker.passwords import hash_password

CONFIG, PASSWORDS, ACL = "mosquitto.conf", "mosquitto.passwords", "mosquitto.acl"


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
        f"password_file {PurePath(folder, PASSWORDS)}",
        f"acl_file {PurePath(folder, ACL)}",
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
        acl += [f"user {account.username}", *_rights(account)]
    return {CONFIG: _text(config), PASSWORDS: _text(passwords), ACL: _text(acl)}


class AccountFiles:
    """Edits `PASSWORDS` and `ACL`. Every line that a change does not concern stays as it is."""

    def __init__(self, passwords: str, acl: str) -> None:
        self._passwords, self._acl = passwords.splitlines(), acl.splitlines()

    def texts(self) -> dict[str, str]:
        return {PASSWORDS: _text(self._passwords), ACL: _text(self._acl)}

    def hash_of(self, username: str) -> str | None:
        line = self._password_line(username)
        return None if line is None else self._passwords[line].partition(":")[2]

    def set_hash(self, username: str, password_hash: str) -> None:
        if (line := self._password_line(username)) is None:
            self._passwords.append(f"{username}:{password_hash}")
        else:
            self._passwords[line] = f"{username}:{password_hash}"

    def change_rights(self, before: Account | None, after: Account) -> None:
        """Rights that `before` does not list were added by someone else, and stay."""
        had, has = _rights(before) if before else [], _rights(after)
        if had != has:
            section = self._section(after.username)
            lines = self._acl[section] or [f"user {after.username}"]
            kept = [line for line in lines if line in has or line not in had]
            self._acl[section] = kept + [line for line in has if line not in had and line not in kept]

    def remove(self, username: str) -> None:
        if (line := self._password_line(username)) is not None:
            del self._passwords[line]
        section = self._section(username)
        self._acl[section] = [line for line in self._acl[section] if not re.match(r"\s*(user|topic)\s", line)]

    def _password_line(self, username: str) -> int | None:
        return next((n for n, line in enumerate(self._passwords) if line.startswith(f"{username}:")), None)

    def _section(self, username: str) -> slice:
        """From the user's line in the ACL to its last topic; an empty one at the end if it has none."""
        words = [line.split() for line in self._acl]
        if ["user", username] not in words:
            return slice(len(words), None)
        first = last = words.index(["user", username])
        for number in range(first + 1, len(words)):
            if words[number][:1] == ["user"]:
                break
            if words[number][:1] == ["topic"]:
                last = number
        return slice(first, last + 1)


def allowing_packets(config: str, size: int) -> str:
    """`CONFIG`, with its limit on packets raised to `size` if it is lower."""
    return re.sub(r"(?m)^(max_packet_size +)(\d+)", lambda at: f"{at[1]}{max(int(at[2]), size)}", config)


def _rights(account: Account) -> list[str]:
    return [*(f"topic read {t}" for t in account.reads), *(f"topic write {t}" for t in account.writes)]


def _text(lines: list[str]) -> str:
    for line in lines:
        if "\n" in line:
            raise ValueError(f"Mosquitto cannot read the line break in {line!r}: use a name without one")
    return "".join(f"{line}\n" for line in lines)
